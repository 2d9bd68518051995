//! Whole runs: the stages one after another, as a shell pipeline of `crashlane stage` has them.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use crashlane_fetcher::{fetch_issue, read_reports};
use crashlane_queue::Topic;
use crashlane_schema::{
    AppCrashes, CrashBatch, Decided, Failure, Payload, Proposed, Reproduced, Stage, Triage,
    TriageBatch,
};
use crashlane_store::Progress;
use serde::Serialize;
use serde_json::json;

use crate::{
    AppChoice, Pipeline, Run, env,
    intake::describe,
    issue::{NamedIssue, named_issue},
    local::{choose_app, most_urgent, without_library_repo},
    progress,
    spending::Spending,
};

/// How `crashlane fix` ended.
pub enum Fixed {
    Now(Payload<Proposed>),
    /// In an earlier run, and nothing that could change the outcome has changed.
    Before(Payload<Proposed>),
    Failed(Vec<Failure>),
}

/// What a person has said about one crash.
#[derive(Clone, Copy, Default)]
pub struct Asked<'a> {
    pub hint: Option<&'a str>,
    /// Whether to start afresh, however the last attempt ended, unless it was proposed.
    pub retry: bool,
}

#[derive(Serialize)]
pub struct DryRun {
    #[serde(flatten)]
    pub batch: TriageBatch,
    /// How many of the selected crashes would wait at a cap, if each try gave a fix.
    pub held_back: usize,
    pub estimated_usd: f64,
    /// The most that the run may spend.
    pub limit_usd: f64,
}

impl Pipeline {
    pub async fn run(&self, run: &Run) -> Result<()> {
        let _alone = self.lock()?;
        self.is_whole_run.set(true);
        progress::stage(Stage::Fetch);
        let crashes = self.fetch(run).await?;
        progress::stage(Stage::Follow);
        self.follow(&crashes).await?;
        progress::stage(Stage::Classify);
        let batch = self.classify(&crashes).await?;
        self.work_on_all(run, &self.take_up(&batch)?).await?;
        progress::stage(Stage::Queue);
        self.send_queue(run).await
    }

    /// What a run would take up and what failed on the way, with nothing stored or spent.
    pub async fn dry_run(&self, run: &Run) -> Result<DryRun> {
        let crashes = self.read_sources(run).await?;
        let mut batch = self.rank(&crashes).body;
        self.select(run, &mut batch).await?;
        batch.failures.splice(..0, crashes.body.failures);

        let is_free = self.model.as_ref().is_some_and(|model| model.recorded) || !self.can_repro();
        let (mut paid, mut held_back, mut rooms) = (0.0, 0, BTreeMap::new());
        for triage in batch.crashes.iter().filter(|it| batch.selected.contains(&it.key())) {
            if self.plan(triage).is_ok_and(|plan| self.may_propose(&plan)) {
                // A forge whose token is not set holds nothing back, as in `select`.
                let left = match rooms.entry(self.apps_with(&triage.app)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => {
                        let room = self.room(&run.id, &triage.app).await;
                        place.insert(room.map_or(usize::MAX, |room| room.left))
                    }
                };
                held_back += usize::from(*left == 0);
                if *left == 0 || self.is_already_proposed(triage).await.unwrap_or(false) {
                    continue;
                }
                *left -= 1;
            }
            let asks = crashlane_repro::focus(triage).is_ok() && self.kept_fix(triage)?.is_none();
            paid += f64::from(asks && !is_free);
        }
        let Spending { run, day, .. } = self.config.settings.spending;
        let limit_usd = run.min(day);
        let estimated_usd = limit_usd.min(paid * self.usual_cost()?);
        Ok(DryRun { batch, held_back, estimated_usd, limit_usd })
    }

    /// Takes the most urgent crash of one report or issue through every stage.
    pub async fn fix(
        &self,
        run: &Run,
        subject: &Path,
        choice: &AppChoice,
        asked: Asked<'_>,
    ) -> Result<Fixed> {
        let issue = named_issue(&self.config, choice, subject)?;
        self.fix_named(run, issue, &[subject.to_owned()], choice, asked).await
    }

    /// The reports are read only if there is no issue.
    pub(crate) async fn fix_named(
        &self,
        run: &Run,
        issue: Option<NamedIssue>,
        reports: &[PathBuf],
        choice: &AppChoice,
        Asked { hint, retry }: Asked<'_>,
    ) -> Result<Fixed> {
        let _alone = self.lock()?;
        self.is_by_hand.set(true);
        let choice = AppChoice {
            app: issue.as_ref().map(|issue| issue.app.clone()).or(choice.app.clone()),
            ..without_library_repo(&self.config, choice)
        };
        let (name, app) = choose_app(&self.config, &choice, reports)?;
        let workspace = self.open_workspace(&name, app, choice.shipped)?;
        let libraries = self.repositories().of_app(&name, &workspace.app);
        let app = libraries.added_to(describe(&name, &workspace.app, Some(workspace.code()?)));
        let fetched = match issue {
            Some(it) => fetch_issue(&app, &it.source, &it.issue, run.time, &env).await?,
            None => read_reports(&app, reports),
        };
        let apps = vec![AppCrashes { app: name, crashes: fetched.crashes, census: None }];
        let crashes = run.payload(
            json!({ "app_prefixes": workspace.app.app_prefixes }),
            CrashBatch { apps, failures: fetched.failures },
        );

        let mut batch = self.rank(&crashes);
        let triage = most_urgent(
            &batch.body.crashes,
            &[crashes.body.failures.as_slice(), &batch.body.failures].concat(),
        )?
        .clone();
        self.store.ensure_remembered(&triage.key())?;
        self.require_library(&triage)?;
        let hint = hint.map(crashlane_fetcher::scrub);
        let progress = self.store.progress(&triage.key())?;
        if retry && progress != Progress::Proposed {
            self.force_retry(run, &triage.key())?;
        }
        if progress == Progress::Proposed
            || progress.is_analysed_on(&self.basis(
                &triage,
                &self.plan(&triage)?,
                hint.as_deref(),
            )?)
        {
            // The run that finished it may have been killed before it could bump or tell.
            self.follow_cascades(run, Some(&triage.key())).await?;
            self.tell_slack(run, Topic::Crash(&triage.key())).await?;
            return Ok(Fixed::Before(
                self.store.outcome(&triage.key())?.context("the ledger names no outcome")?,
            ));
        }
        batch.body.selected = vec![triage.key()];
        self.keep_crashes(&crashes)?;
        self.keep_triage(&batch)?;
        let outcome = self.work_on(run, &triage, Asked { hint: hint.as_deref(), retry }).await?;
        self.tell_slack(run, Topic::Crash(&triage.key())).await?;
        Ok(match outcome {
            Some(outcome) => Fixed::Now(outcome),
            None => Fixed::Failed(self.store.failures(&run.id)?),
        })
    }

    pub(crate) async fn work_on(
        &self,
        run: &Run,
        triage: &Triage,
        Asked { hint, retry }: Asked<'_>,
    ) -> Result<Option<Payload<Proposed>>> {
        // A fix that only publishing failed for is not paid for again, even if the target has moved.
        if let Some(decided) = self.kept_fix(triage)?.filter(|_| hint.is_none() && !retry) {
            if self.is_halted(&triage.app, false) {
                return Ok(None);
            }
            let lanes = json!(self.workspace(&triage.app)?.app.lanes);
            return self.propose(run.payload(lanes, decided)).await;
        }
        let Some(reproduced) = self.repro(run, triage, hint).await? else { return Ok(None) };
        self.go_on_from(reproduced).await
    }

    /// The stages after Repro.
    pub(crate) async fn go_on_from(
        &self,
        reproduced: Payload<Reproduced>,
    ) -> Result<Option<Payload<Proposed>>> {
        progress::stage(Stage::Patch);
        let Some(patched) = self.patch(reproduced).await? else { return Ok(None) };
        progress::stage(Stage::Decide);
        let Some(decided) = self.decide(patched).await? else { return Ok(None) };
        progress::stage(Stage::Pr);
        self.propose(decided).await
    }

    /// The crash's unpublished fix, unless it was made for other branches than today's.
    pub(crate) fn kept_fix(&self, triage: &Triage) -> Result<Option<Decided>> {
        let Some(kept) = self.store.unpublished(&triage.key())? else { return Ok(None) };
        let base = kept.patch.fix.as_ref().and_then(|fix| fix.target(&kept.triage));
        let base = base.and_then(|base| base.branch.as_ref());
        let target = triage.target.as_ref().and_then(|target| target.branch.as_ref());
        let workspace = self.workspace(&triage.app)?;
        let release = workspace.release_branch().and_then(|found| found.as_ref().ok());
        let has_base = base == target || release.is_some_and(|it| it.branch.as_ref() == base);
        let is_current = has_base && kept.triage.branch() == triage.branch();
        Ok((is_current && workspace.app.mode.changes_code()).then_some(kept))
    }

    /// Enters a proposal that was made elsewhere.
    pub fn receive(&self, outcome: &Payload<Proposed>) -> Result<()> {
        self.announce(&outcome.run)?;
        self.store.finish(outcome)
    }

    /// The run that the stored payloads end with.
    pub fn last_run(&self, now: jiff::Timestamp) -> Result<Run> {
        Ok(self.store.last_run()?.map_or_else(|| Run::starting_at(now), |id| Run { id, time: now }))
    }
}
