//! Following each app's releases in its store: in every run, and at a person's command.

mod contents;
mod tracker;

use anyhow::{Context, Result, bail, ensure};
use crashlane_rollout::{Order, RolloutSettings, own_move, target};
use crashlane_schema::{
    AppCrashes, AppName, CrashBatch, Failure, Mover, Payload, Position, Rollout, Stage,
};
use crashlane_store::Store;
use serde::Serialize;

use self::tracker::Tracker;
pub(crate) use self::tracker::connect;
use crate::{
    Assets, Config, Pipeline, Run,
    config::FILE,
    pipeline::{DATABASE, failure},
    without_secrets,
};

/// The output of `crashlane rollout`.
#[derive(Default, Serialize)]
pub struct RolloutReport {
    pub rollouts: Vec<Payload<Rollout>>,
    pub failures: Vec<Failure>,
}

/// Reports on the rollouts of one app or of all. It moves nothing but by `order`.
pub async fn rollout(
    config: Config,
    assets: &Assets,
    (app, order): (Option<AppName>, Option<Order>),
    run: &Run,
) -> Result<RolloutReport> {
    let names = match app {
        Some(name) => vec![name],
        // An app whose table is broken may be the one that is meant.
        None => (config.app_names())
            .filter(|name| config.app(name).map_or(true, |app| app.rollout.is_some()))
            .cloned()
            .collect(),
    };
    match &names[..] {
        [] => bail!("{FILE} has no [apps.NAME.rollout]; docs/rollout.md shows one"),
        [name] => drop(config.rollout_of(name)?),
        _ => ensure!(order.is_none(), "several apps have a rollout; choose one with --app"),
    }
    let store = Store::open(&config.make_state_folder()?.join(DATABASE))?;
    let pipeline = Pipeline::with_store(config, assets, store)?;
    let mut report = RolloutReport::default();
    for name in &names {
        let mut problems = Vec::new();
        match pipeline.by_hand(run, name, order, &mut problems).await {
            Ok(rollouts) => report.rollouts.extend(rollouts),
            Err(error) if order.is_some() => return Err(error),
            Err(error) => problems.push(error),
        }
        report
            .failures
            .extend(problems.iter().map(|it| failure(Stage::Follow, Some(name), None, it)));
    }
    if order.is_some() {
        pipeline.tell_of_rollouts(run).await?;
        report.failures.extend(pipeline.store.failures(&run.id)?);
    }
    Ok(report)
}

impl Config {
    fn rollout_of(&self, name: &AppName) -> Result<RolloutSettings> {
        let lack = || format!("{FILE} has no [apps.{name}.rollout]; docs/rollout.md shows one");
        self.app(name)?.rollout.with_context(lack)
    }
}

impl Pipeline {
    /// Judges each rollout, starts or halts those that it may, and tells of a halt at once.
    pub(crate) async fn check_rollouts(&self, crashes: &Payload<CrashBatch>) -> Result<()> {
        let run = Run::of(crashes);
        let is_off = |name: &AppName| match self.config.app(name) {
            Ok(app) => app.rollout.is_none(),
            Err(_) => !self.config.app_names().any(|it| it == name),
        };
        for mut left in self.store.open_rollouts()?.into_iter().filter(|it| is_off(&it.body.app)) {
            left.body.is_over = true;
            self.store.keep_rollout(&left)?;
        }
        for name in self.config.app_names().filter(|name| !is_off(name)) {
            let source = crashes.body.apps.iter().find(|it| it.app == *name);
            let mut problems = Vec::new();
            let checked = self.by_night(&run, name, source, &mut problems).await;
            // The Fetcher has told of a table that cannot be read.
            problems.extend(checked.err().filter(|_| self.config.app(name).is_ok()));
            for problem in problems {
                let problem = problem.context("its rollout");
                self.record(&run, &failure(Stage::Follow, Some(name), None, &problem))?;
            }
            self.tell_of_rollouts(&run).await?;
        }
        Ok(())
    }

    async fn by_night(
        &self,
        run: &Run,
        name: &AppName,
        source: Option<&AppCrashes>,
        problems: &mut Vec<anyhow::Error>,
    ) -> Result<()> {
        let (tracker, rollouts) = Tracker::look(self, run, name, false).await?;
        let is_busy = rollouts.iter().any(|it| it.position.is_staged());
        for mut rollout in rollouts {
            problems.extend(tracker.assess(&mut rollout, source).await?);
            let is_blind = source.is_none() || !problems.is_empty();
            let allowed = own_move(&tracker.settings, &rollout).and_then(|to| {
                if to.is_some_and(Position::is_served) {
                    ensure!(!is_blind, "not all could be read");
                    ensure!(!is_busy, "another release is still staged");
                    self.vouch_for(&rollout)?;
                }
                Ok(to)
            });
            let remark = match allowed {
                Ok(None) => continue,
                Ok(Some(to)) => match tracker.shift(&mut rollout, to, Mover::Crashlane).await {
                    Ok(()) => continue,
                    Err(error) => {
                        let remark = format!("crashlane tried, but {error:#}.");
                        problems.push(error);
                        remark
                    }
                },
                Err(why) => format!("crashlane leaves this to a person: {why:#}."),
            };
            rollout.judgement.reasons.insert(1, without_secrets(&remark));
            tracker.keep(&rollout)?;
        }
        Ok(())
    }

    async fn by_hand(
        &self,
        run: &Run,
        name: &AppName,
        order: Option<Order>,
        problems: &mut Vec<anyhow::Error>,
    ) -> Result<Vec<Payload<Rollout>>> {
        let (tracker, mut rollouts) = Tracker::look(self, run, name, true).await?;
        // These two wait for no source and no repository.
        if !rollouts.is_empty() && !matches!(order, Some(Order::Halt | Order::Resume)) {
            let source = match self.read_source(name, run.time).await {
                Ok((_, it)) => {
                    Some(AppCrashes { app: name.clone(), crashes: it.crashes, census: it.census })
                }
                Err(error) => {
                    problems.push(error);
                    None
                }
            };
            for rollout in &mut rollouts {
                problems.extend(tracker.assess(rollout, source.as_ref()).await?);
            }
        }
        if let Some(order) = order {
            let (place, to) = target(&tracker.settings, &rollouts, order)?;
            rollouts = vec![rollouts.swap_remove(place)];
            if rollouts[0].position != to {
                tracker.shift(&mut rollouts[0], to, Mover::Command).await?;
            }
        }
        Ok(rollouts.iter().map(|it| tracker.payload(it)).collect())
    }
}
