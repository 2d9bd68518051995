//! Runs stored work again, and sets what comes out beside what did.
//!
//! It only reads the store. The pipeline that it drives has a store of its own and stops at the
//! lane, so nothing can reach the ledger, a forge or Slack.

mod case;
mod choice;
mod curated;
mod difference;
mod outcome;
mod rerun;
mod retriage;
mod setup;
mod threads;

use std::{cell::RefCell, collections::BTreeSet, path::PathBuf};

use anyhow::{Result, ensure};
use crashlane_agent::provider::NO_MODEL;
use crashlane_queue::{Replayed, ReplayedCase, Skipped};
use crashlane_schema::Stage;
use crashlane_store::{Budget, Played, Store};
use tracing::{instrument::WithSubscriber, subscriber::NoSubscriber};

pub use self::choice::ReplayChoice;
use self::{
    case::Case,
    choice::Source,
    outcome::{compared, recorded},
    rerun::Rerun,
    retriage::Context,
    threads::{Finished, replay_on_every_core},
};
use crate::{
    Assets, Config, Override, Pipeline,
    pipeline::{DATABASE, connect},
    progress,
};

/// What live replays have paid for, so that one that was stopped goes on.
pub(crate) const OWN_DATABASE: &str = "replays.db";

#[derive(Clone)]
pub struct ReplayOptions {
    pub overrides: Vec<Override>,
    /// Whether a model may be asked and tests run, where the record ends.
    pub is_live: bool,
    /// The first stage to run again. Those before it keep their results.
    pub stage: Option<Stage>,
    pub repeat: Option<u32>,
    pub budget_usd: f64,
    /// Where each case is also written.
    pub export: Option<PathBuf>,
}

pub struct Replay {
    pipeline: Pipeline,
    store: Store,
    options: ReplayOptions,
    budget: Budget,
    /// Without one, each case is given the model that it had, by name alone.
    has_model: bool,
    /// The configuration without the overrides, in a live replay.
    usual: Option<Config>,
    /// The code whose existing tests have passed today.
    checked: BTreeSet<String>,
    context: RefCell<Context>,
    /// Each case, with its result once it has one.
    cases: Vec<(Source, Option<Result<ReplayedCase>>)>,
    changes: BTreeSet<String>,
    estimate: Estimate,
}

/// What is left to do once the record has answered all that it can.
#[derive(Clone, Default, serde::Serialize)]
pub struct Estimate {
    pub cases: usize,
    /// Those that need a model or a test run.
    pub live_cases: usize,
    /// The first stage that any of them runs live.
    pub from_stage: Option<Stage>,
    pub estimated_usd: f64,
    pub budget_usd: f64,
    #[serde(skip)]
    asks_model: bool,
}

impl Replay {
    /// Replays all that is on record. This is offline and free.
    pub async fn start(
        usual: &Config,
        assets: &Assets,
        choice: &ReplayChoice,
        options: ReplayOptions,
    ) -> Result<Self> {
        let open = || Self::open(usual, assets, options.clone());
        let mut replay = open()?;
        let sources = choice.sources(&replay.store)?;
        replay.estimate.cases = sources.len();
        // Curated cases may have commits to fetch, which threads would do all at once.
        let mut finished = match options.is_live || choice.cases.is_some() {
            true => Finished::default(),
            false => replay_on_every_core(&sources, open),
        };
        replay.changes = finished.changes;
        for (place, source) in sources.into_iter().enumerate() {
            let result = match finished.cases.remove(&place) {
                Some(case) => Ok(Some(case)),
                None => replay.replay(&source, false).await,
            };
            replay.cases.push((source, result.transpose()));
        }
        for name in replay.pipeline.config.repository_names() {
            let is_replayed = replay.pipeline.workspaces.borrow().contains_key(name);
            ensure!(
                is_replayed || usual.repository_names().any(|known| known == name),
                "--set names an app {name} that does not exist; check its spelling"
            );
        }
        Ok(replay)
    }

    fn open(usual: &Config, assets: &Assets, options: ReplayOptions) -> Result<Self> {
        let config = Config::load_with(&usual.folder, assets, &options.overrides)?;
        let database = config.state_folder().join(DATABASE);
        let store = if database.exists() { Store::open(&database)? } else { Store::in_memory()? };

        let usual = options.is_live.then(|| Config::load(&usual.folder, assets)).transpose()?;

        let state = config.make_state_folder()?;
        let (model, own) = match options.is_live {
            true => (connect(&config)?, Store::open(&state.join(OWN_DATABASE))?),
            false => (None, Store::in_memory()?),
        };
        let (has_model, budget) = (model.is_some(), Budget::new(options.budget_usd));
        let mut pipeline = Pipeline::with_store(config, assets, own)?;
        (pipeline.model, pipeline.budget) = (model, Some(budget.clone()));

        let estimate = Estimate { budget_usd: options.budget_usd, ..Estimate::default() };
        let (cases, changes, checked, context) = Default::default();
        Ok(Self {
            pipeline,
            store,
            options,
            budget,
            has_model,
            usual,
            checked,
            context,
            cases,
            changes,
            estimate,
        })
    }

    pub fn estimate(&self) -> &Estimate {
        &self.estimate
    }

    /// The cases that cannot be replayed, as far as is known yet.
    pub fn skipped(&self) -> Vec<Skipped> {
        let skipped = |(source, result): &(Source, Option<Result<_>>)| {
            let error = result.as_ref()?.as_ref().err()?;
            Some(Skipped { name: source.name(), reason: format!("{error:#}") })
        };
        self.cases.iter().filter_map(skipped).collect()
    }

    /// Does what is left, live.
    pub async fn finish(mut self) -> Result<Replayed> {
        let can_ask = self.has_model || self.pipeline.delegate.is_some();
        ensure!(can_ask || !self.estimate.asks_model, NO_MODEL);
        let mut cases = std::mem::take(&mut self.cases);
        let waiting = cases.iter_mut().filter(|(_, result)| result.is_none());
        for (index, (source, result)) in waiting.enumerate() {
            progress::crash(index + 1, self.estimate.live_cases);
            *result = self.replay(source, true).await.transpose();
        }
        self.cases = cases;
        Ok(Replayed {
            is_live: self.options.is_live,
            estimated_usd: self.estimate.estimated_usd,
            budget_usd: self.options.budget_usd,
            spent_usd: self.budget.spent(),
            skipped: self.skipped(),
            changes: self.changes.into_iter().collect(),
            cases: self.cases.into_iter().filter_map(|(_, result)| result?.ok()).collect(),
        })
    }

    /// `None` if it must wait until the replay goes live, and is then added to the estimate.
    async fn replay(&mut self, source: &Source, is_live: bool) -> Result<Option<ReplayedCase>> {
        let case = source.read(&self.store)?;
        let setup = self.set_up(&case)?;
        self.changes.extend(setup.changes.iter().cloned());
        if is_live {
            progress::take_up(&case.payload.body.triage);
        }
        let mut reruns = Vec::new();
        for draw in 0..self.options.repeat.unwrap_or(1) {
            // Offline, the stages would say that they are running tests.
            let mut rerun =
                self.rerun(&setup, draw, false).with_subscriber(NoSubscriber::new()).await;
            if let (true, Ok(Rerun { played: Played { gap: Some(_), .. }, last_stage, .. })) =
                (is_live, &rerun)
            {
                if *last_stage < Stage::Decide && !self.budget.is_exhausted() {
                    self.check_machine(&case).await?;
                }
                rerun = self.rerun(&setup, draw, true).await;
            }
            ensure!(
                !self.budget.is_exhausted(),
                "the budget of ${} ran out; run the same command again to go on",
                self.options.budget_usd
            );
            reruns.push(rerun?);
        }
        if self.options.is_live && self.add_to_estimate(&case, &reruns) {
            return Ok(None);
        }
        // Copies of one recording are no evidence of anything.
        if !reruns.iter().any(|rerun| rerun.played.has_new_reply) {
            reruns.truncate(1);
        }
        if let (Some(root), [rerun]) = (&self.options.export, &reruns[..]) {
            let folder = source.folder_in(root, &case.payload.body.triage.key());
            let anew = self.options.is_live.then(|| recorded(&setup, rerun)).flatten();
            curated::write(anew.as_ref().unwrap_or(&case), &folder)?;
        }
        Ok(Some(compared(source.name(), &setup, &reruns)))
    }

    /// Whether any of `reruns` has live work left.
    fn add_to_estimate(&mut self, case: &Case, reruns: &[Rerun]) -> bool {
        let (estimate, model) = (&mut self.estimate, self.pipeline.model.as_ref());
        let prices = self.pipeline.config.settings.model.prices;
        let mut is_unfinished = false;
        for Rerun { played, last_stage, .. } in reruns {
            let Some((kind, _)) = played.gap else { continue };
            is_unfinished = true;
            estimate.asks_model |= kind.asks_an_agent();
            estimate.from_stage = estimate.from_stage.into_iter().chain([*last_stage]).min();
            if !model.is_some_and(|model| model.recorded) {
                estimate.estimated_usd += case.cost_from(*last_stage, prices);
            }
        }
        estimate.live_cases += usize::from(is_unfinished);
        is_unfinished
    }
}
