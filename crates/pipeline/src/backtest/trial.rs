//! One case: the pipeline just before the fix, with a state of its own, and then its score.

use std::{fs, path::PathBuf, rc::Rc, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use crashlane_classifier::Code;
use crashlane_fetcher::{Fetched, read_reports};
use crashlane_proof::{Change, Workshop};
use crashlane_queue::{BacktestCase, Seconds, WorkScore};
use crashlane_schema::{
    AppCrashes, AppName, CrashBatch, Decided, Patched, Reproduced, Stage, StepKind, Triage, digest,
};
use crashlane_store::{Budget, Store};
use serde_json::json;

use super::{
    Backtest, Ready, Report,
    score::{Answer, Footprint},
    search::keep_trace_alone,
    source::Scene,
};
use crate::{
    Pipeline, Run, attempt::attempt_name, config::App, decide::readers_attempt, intake::describe,
    local::most_urgent, pipeline::DATABASE, progress, workspace::Workspace,
};

/// Holds a hash of what the case was last finished with.
const PAID_FOR: &str = "paid-for";
const OVER_BUDGET: &str = "the next request could pass --budget; run it again to go on";

impl Backtest {
    pub(super) async fn try_case(&mut self, ready: &Ready) -> Result<BacktestCase> {
        // Once the budget is used up, a case can end only if it needs none.
        let is_stopped = self.budget.is_exhausted();
        ensure!(!is_stopped || self.is_on_record(ready), OVER_BUDGET);
        let budget = if is_stopped { Budget::new(0.0) } else { self.budget.clone() };
        self.pipeline.budget = Some(budget.clone());

        let started = Instant::now();
        let mut unretraced = ready.app.clone();
        unretraced.symbols.clear();
        let crashes = self.read(&ready.case.report, &ready.app_name, &unretraced, None)?.crashes;
        let versions =
            Vec::from_iter(crashes.into_iter().filter_map(|it| Some(it.release?.version)));
        let Scene { code, before, after, lacking } =
            ready.source.scene(&ready.moment, &versions)?;
        let change = Change::between(&before, &after)?;
        let footprint = Footprint::of(&change, &before, &after)?;
        ensure!(!footprint.files.is_empty(), "the fix changes nothing but tests; name another");
        let real = Answer { before: &before, change, footprint };

        let working = Instant::now();
        let run = Run::starting_at(ready.moment.parent.committed);
        let triage = self.triage(ready, &run, code)?;
        let (mut seconds, mut decided) = (Seconds::default(), None);
        let earlier = self.pipeline.waits(&triage, None)?;
        if self.asks_model {
            let work = self.pipeline.work_unseen(&run, &triage).await;
            ensure!(!budget.is_exhausted(), OVER_BUDGET);
            let work = decided.insert(work?);
            if work.decision.review.as_ref().is_none_or(|review| review.model.is_some()) {
                fs::write(self.folder_of(ready).join(PAID_FOR), self.inputs(ready))?;
            }
        }
        let worked = working.elapsed().as_secs_f64();
        let all = self.pipeline.waits(&triage, None)?;
        seconds.own = (worked - (all.0 - earlier.0) - (all.1 - earlier.1)).max(0.0);

        let mut work = None;
        if let Some(decided) = &decided {
            let Decided { repro, patch, decision, .. } = decided;
            (seconds.model, seconds.builds) = self.pipeline.waits(&triage, Some(&repro.basis))?;
            let score = match &patch.fix {
                Some(fix) => {
                    Some(self.pipeline.score_patch(&triage, fix, &real, &ready.case).await?)
                }
                None => None,
            };
            let bills = decided.bills().map(|(agent, bill)| (agent.to_lowercase(), bill.clone()));
            let has_tried_patch = patch.model.is_some();
            work = Some(WorkScore {
                has_real_tests: real.change.files().any(|file| file.is_test)
                    || !ready.case.tests.is_empty(),
                repro: repro.status,
                reason: if has_tried_patch { &patch.reason } else { &repro.reason }.clone(),
                lane: score.as_ref().map(|_| decision.lane),
                patch: score,
                bills: bills.collect(),
            });
        }
        seconds.scoring = started.elapsed().as_secs_f64() - worked;
        Ok(BacktestCase {
            name: ready.name.clone(),
            app: triage.app.clone(),
            crash: triage.crash.id.clone(),
            title: triage.crash.title(),
            fix: ready.moment.fix.id.clone(),
            parent: ready.moment.parent.id.clone(),
            time: run.time,
            folder: self.folder_of(ready),
            fix_functions: real.footprint.function_names(),
            triage: real.footprint.score(&triage.suspects),
            fix_files: real.footprint.files,
            lacking,
            work,
            seconds,
        })
    }

    /// Moves the pipeline to the case's own state and code, and reads its crash there.
    fn triage(&mut self, ready: &Ready, run: &Run, code: Code) -> Result<Triage> {
        let Ready { app_name, app, .. } = ready;
        let fetched = self.read(&ready.case.report, app_name, app, Some(&code))?;
        let mut app = app.clone();
        app.rules = self.rules_then(&app, &code)?;
        let settings = json!({ "app_prefixes": app.app_prefixes });
        let database = self.database_of(ready);
        fs::create_dir_all(database.with_file_name(""))?;
        let pipeline = &mut self.pipeline;
        (pipeline.store, pipeline.workshop) = (Store::open(&database)?, Workshop::default());
        let workspace = Rc::new(Workspace::sealed(app, code));
        pipeline.workspaces.replace([(app_name.clone(), workspace)].into());

        let apps =
            vec![AppCrashes { app: app_name.clone(), crashes: fetched.crashes, census: None }];
        let crashes = run.payload(settings, CrashBatch { apps, failures: fetched.failures });
        let mut batch = pipeline.rank(&crashes);
        let failures = [crashes.body.failures.as_slice(), &batch.body.failures].concat();
        let triage = most_urgent(&batch.body.crashes, &failures)?.clone();
        if let Some(failure) = failures.first() {
            bail!("{}", failure.message);
        }
        batch.body.selected = vec![triage.key()];
        pipeline.store.save(&crashes)?;
        pipeline.store.see(&batch)?;
        Ok(triage)
    }

    pub(super) fn read(
        &self,
        report: &Report,
        name: &AppName,
        app: &App,
        code: Option<&Code>,
    ) -> Result<Fetched> {
        let path = match report {
            Report::File(path) => path.clone(),
            Report::Pasted(text) | Report::InMessage(text) => self.as_file(text)?,
        };
        let mut fetched = read_reports(&describe(name, app, code), &[path]);
        for crash in &mut fetched.crashes {
            // A file may be named after its fix.
            crash.report = None;
            if matches!(report, Report::InMessage(_)) {
                keep_trace_alone(crash);
            }
        }
        for failure in &mut fetched.failures {
            failure.message = failure.message.replace(&format!("{}/", self.copies.display()), "");
        }
        Ok(fetched)
    }

    /// A rules file in the repository is taken as it was, since today's may describe the fix.
    fn rules_then(&self, app: &App, code: &Code) -> Result<Option<PathBuf>> {
        let inside = app.rules.as_ref().zip(app.path());
        let Some(path) = inside.and_then(|(rules, root)| rules.strip_prefix(root).ok()) else {
            return Ok(app.rules.clone());
        };
        let Some(text) = code.files.read(&path.to_string_lossy())? else { return Ok(None) };
        let copy = self.copies.join("rules.toml");
        fs::write(&copy, text)?;
        Ok(Some(copy))
    }

    /// Whether an earlier backtest finished the case, and nothing that it is given has changed.
    pub(super) fn is_on_record(&self, ready: &Ready) -> bool {
        fs::read_to_string(self.folder_of(ready).join(PAID_FOR)).ok() == Some(self.inputs(ready))
    }

    fn inputs(&self, Ready { case, app, moment, .. }: &Ready) -> String {
        let report = match &case.report {
            Report::File(path) => fs::read(path).unwrap_or_default(),
            Report::Pasted(text) | Report::InMessage(text) => text.clone().into_bytes(),
        };
        let rules = app.rules.as_ref().and_then(|path| fs::read_to_string(path).ok());
        let app = (&app.app_prefixes, &app.tests, app.mode, &app.symbols, rules);
        let (commits, agent) =
            ((&moment.fix.id, &case.choice.shipped), self.pipeline.agent_settings());
        digest(&(String::from_utf8_lossy(&report), commits, app, agent))
    }

    fn folder_of(&self, ready: &Ready) -> PathBuf {
        self.folder.join("cases").join(&ready.name)
    }

    /// Where `crashlane show` looks when it is run in the case's folder.
    fn database_of(&self, ready: &Ready) -> PathBuf {
        self.folder_of(ready).join(".crashlane").join(DATABASE)
    }
}

impl Pipeline {
    /// Every stage but the one that publishes.
    async fn work_unseen(&self, run: &Run, triage: &Triage) -> Result<Decided> {
        progress::take_up(triage);
        let reproduced = Reproduced {
            triage: triage.clone(),
            repro: self.attempt_repro(run, triage, None, false).await.context("repro failed")?,
        };
        let reproduced = run.payload(self.work_settings(triage)?, reproduced);
        self.store.save(&reproduced)?;

        progress::stage(Stage::Patch);
        let patch = self.attempt_patch(run, &reproduced.body).await.context("patch failed")?;
        let patched = Patched { triage: triage.clone(), repro: reproduced.body.repro, patch };
        let patched = run.payload(self.work_settings(triage)?, patched);
        self.store.save(&patched)?;

        progress::stage(Stage::Decide);
        let lanes = json!(self.workspace(&triage.app)?.app.lanes);
        let decided = run.payload(lanes, self.decided(run, patched.body).await?);
        self.store.save(&decided)?;
        Ok(decided.body)
    }

    /// The seconds that the journal holds for models and for builds: all, or one attempt's.
    fn waits(&self, triage: &Triage, basis: Option<&str>) -> Result<(f64, f64)> {
        let attempts =
            basis.map(|it| [attempt_name(triage, it), readers_attempt(&self.agent_settings())]);
        let (mut model, mut builds) = (0.0, 0.0);
        self.store.read_journal(&triage.key(), |attempt, step| {
            let seconds = f64::from(step.milliseconds) / 1000.0;
            if attempts.as_ref().is_none_or(|wanted| wanted.iter().any(|it| it == attempt)) {
                match step.kind {
                    StepKind::Model | StepKind::Delegate => model += seconds,
                    StepKind::Tests => builds += seconds,
                    _ => {}
                }
            }
        })?;
        Ok((model, builds))
    }
}
