//! The stages that need no model: Fetcher and Classifier, over every app.

use std::{panic::resume_unwind, thread};

use anyhow::{Context, Result, ensure};
use crashlane_classifier::{Classifier, Code, EarlierFix, Rules};
use crashlane_fetcher::Fetched;
use crashlane_schema::{AppCrashes, AppName, Crash, CrashBatch, Payload, Stage, TriageBatch};
use jiff::Timestamp;
use serde_json::{Map, json};

use crate::{
    Config, Pipeline, Run, Triaged,
    config::{App, FILE},
    libraries::{keep_forgotten, set_apart, sightings},
    pipeline::failure,
};

/// Each thread lists and parses the app's files for itself, which only many crashes repay.
const MOST_THREADS: usize = 4;
const SMALLEST_SHARE: usize = 16;

impl Pipeline {
    pub async fn fetch(&self, run: &Run) -> Result<Payload<CrashBatch>> {
        let batch = self.read_sources(run).await?;
        self.keep_crashes(&batch)?;
        Ok(batch)
    }

    pub async fn classify(&self, crashes: &Payload<CrashBatch>) -> Result<Payload<TriageBatch>> {
        self.store.save(crashes)?;
        let mut batch = self.rank(crashes);
        self.select(&Run::of(crashes), &mut batch.body).await?;
        self.keep_triage(&batch)?;
        Ok(batch)
    }

    pub(crate) async fn read_sources(&self, run: &Run) -> Result<Payload<CrashBatch>> {
        ensure!(
            self.config.app_names().len() > 0,
            "no app to work on: write a {FILE} in this folder with an [apps.NAME] table, or give one report to `crashlane fix`"
        );
        let (mut batch, mut sources) =
            (CrashBatch { apps: Vec::new(), failures: Vec::new() }, Map::new());
        for name in self.config.app_names() {
            match self.read_source(name, run.time).await {
                Ok((app, fetched)) => {
                    tracing::info!(app = %name, "{name}: distinct crashes: {}", fetched.crashes.len());
                    sources.insert(
                        name.to_string(),
                        json!({ "source": app.source, "app_prefixes": app.app_prefixes, "thresholds": app.thresholds, "allow": app.allow }),
                    );
                    let Fetched { crashes, mut failures, mut census } = fetched;
                    let gap = census.as_mut().and_then(|census| census.gap.as_mut());
                    for words in failures.iter_mut().map(|it| &mut it.message).chain(gap) {
                        *words = crate::without_secrets(words);
                    }
                    batch.apps.push(AppCrashes { app: name.clone(), crashes, census });
                    batch.failures.extend(failures);
                }
                Err(error) => batch.failures.push(failure(Stage::Fetch, Some(name), None, &error)),
            }
        }
        Ok(run.payload(json!({ "apps": sources }), batch))
    }

    #[tracing::instrument(level = "error", skip_all, fields(app = %name))]
    pub(crate) async fn read_source(
        &self,
        name: &AppName,
        now: Timestamp,
    ) -> Result<(App, Fetched)> {
        let app = self.config.app(name)?;
        let source = app.source.as_ref().with_context(|| {
            format!(
                "{FILE} has no [apps.{name}.source]; add one with `kind = \"files\"` and a `path`"
            )
        })?;
        // Guessing the packages without the code would give the same crash another id. Named ones
        // are only checked against it, and the Classifier reports a repository that is out of reach.
        let workspace = self
            .workspace(name)
            .and_then(|workspace| workspace.code().map(drop).map(|()| workspace));
        let workspace = if app.app_prefixes.is_empty() { Some(workspace?) } else { workspace.ok() };
        let code = workspace.as_ref().map(|workspace| workspace.code()).transpose()?;
        let libraries = self.repositories().of_app(name, &app);
        let described = libraries.added_to(describe(name, &app, code));
        let watches = [self.watches(name, now)?, self.library_watches(name, &app, now)?].concat();
        let fetched =
            crashlane_fetcher::fetch(&described, source, &watches, now, &crate::env).await?;
        Ok((app, fetched))
    }

    /// Every crash classified and in order, with none selected yet.
    pub(crate) fn rank(&self, crashes: &Payload<CrashBatch>) -> Payload<TriageBatch> {
        let mut batch =
            TriageBatch { crashes: Vec::new(), selected: Vec::new(), failures: Vec::new() };
        let mut settings = Map::new();
        let mut classify = |name: &AppName, found| {
            let app =
                self.workspace(name).map(|it| it.app.clone()).or_else(|_| self.config.app(name));
            settings
                .extend(app.ok().map(|app| (name.to_string(), json!(app.classifier_settings()))));
            self.classify_for(name, found, crashes.time)
        };
        let mut in_libraries = Vec::new();
        // A database that cannot be read ends the run at the selection.
        let forgotten = self.store.forgotten().unwrap_or_default();
        for AppCrashes { app: name, crashes: found, .. } in &crashes.body.apps {
            let mut found = found.clone();
            keep_forgotten(name, &mut found, &forgotten);
            let theirs = set_apart(&mut found);
            let mut triaged = classify(name, found);
            in_libraries.extend(sightings(name, theirs, &mut triaged));
            batch.crashes.extend(triaged.crashes);
            batch.failures.extend(triaged.failures);
        }
        for (name, mut shared) in self.repositories().gather(in_libraries) {
            if let Err(error) = self.add_unread_apps(&name, &mut shared, &crashes.body) {
                batch.failures.push(failure(Stage::Classify, Some(&name), None, &error));
            }
            let mut triaged = classify(&name, std::mem::take(&mut shared.crashes));
            shared.mark(&mut triaged.crashes);
            batch.crashes.extend(triaged.crashes);
            batch.failures.extend(triaged.failures);
        }
        crashlane_classifier::rank(&mut batch.crashes);
        if let Err(error) = self.mark_namesakes(&mut batch.crashes) {
            batch.failures.push(failure(Stage::Classify, None, None, &error));
        }
        Run::of(crashes)
            .payload(json!({ "top": self.config.settings.top, "apps": settings }), batch)
    }

    /// The crashes of one app or library.
    fn classify_for(&self, name: &AppName, mut found: Vec<Crash>, now: Timestamp) -> Triaged {
        let mut failures = Vec::new();
        let mut fail = |error: &anyhow::Error| {
            // Follow-up has told of it.
            if !(self.is_halted(name, false) && crashlane_pr::is_shut_out(error)) {
                failures.push(failure(Stage::Classify, Some(name), None, error));
            }
        };
        // With its repository out of reach, an app's crashes are still ranked.
        let workspace = self.workspace(name).inspect_err(&mut fail).ok();
        let code = workspace.as_ref().and_then(|it| it.code().inspect_err(&mut fail).ok());
        let app =
            workspace.as_ref().map(|it| it.app.clone()).or_else(|| self.config.app(name).ok());
        let classified = app.and_then(|app| {
            // Without them, a crash that has returned would be given its old branch.
            let fixes = self.earlier_fixes(name, &mut found).inspect_err(&mut fail).ok()?;
            let earlier_fix = |crash: &Crash| fixes.get(&crash.id).cloned();
            Some(classify_app(&self.config, name, &app, code, found, earlier_fix, now))
        });
        let mut triaged = classified.unwrap_or_default();
        triaged.failures.splice(..0, failures);
        triaged
    }

    pub(crate) fn keep_crashes(&self, batch: &Payload<CrashBatch>) -> Result<()> {
        self.announce(&batch.run)?;
        self.store.save(batch)?;
        batch.body.failures.iter().try_for_each(|failure| self.record(&Run::of(batch), failure))
    }

    pub(crate) fn keep_triage(&self, batch: &Payload<TriageBatch>) -> Result<()> {
        self.store.see(batch)?;
        batch.body.failures.iter().try_for_each(|failure| self.record(&Run::of(batch), failure))
    }
}

pub(crate) fn describe<'a>(
    name: &'a AppName,
    app: &'a App,
    code: Option<&'a Code>,
) -> crashlane_fetcher::App<'a> {
    crashlane_fetcher::App {
        name,
        platform: app.platform,
        prefixes: &app.app_prefixes,
        code: code.map(|code| &code.files),
        thresholds: &app.thresholds,
        allow: &app.allow,
        symbols: &app.symbols,
        libraries: None,
    }
}

/// One app's crashes, the most urgent first.
pub(crate) fn classify_app(
    config: &Config,
    name: &AppName,
    app: &App,
    code: Option<&Code>,
    crashes: Vec<Crash>,
    earlier_fix: impl Fn(&Crash) -> Option<EarlierFix>,
    now: Timestamp,
) -> Triaged {
    let rules = Rules::load(&config.classes, app.rules.as_deref(), code.map(|code| &code.files));
    for warning in &rules.warnings {
        tracing::warn!(app = %name, "{name}: {}", crashlane_queue::printable(warning));
    }
    let fail = |crash: Option<&_>, error: &_| failure(Stage::Classify, Some(name), crash, error);
    let mut triaged = Triaged {
        crashes: Vec::new(),
        failures: rules.errors.iter().map(|error| fail(None, error)).collect(),
        warnings: rules.warnings.clone(),
    };
    let (settings, fixes) =
        (app.classifier_settings(), Vec::from_iter(crashes.iter().map(earlier_fix)));
    let classify = |share: &[Crash]| {
        let mut classifier = Classifier::new(name, &settings, &rules, code, now);
        crashes.iter().zip(&fixes).for_each(|(crash, fix)| classifier.preview(crash, fix.clone()));
        Vec::from_iter(share.iter().map(|crash| classifier.classify(crash.clone())))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let shares = crashes.chunks(crashes.len().div_ceil(cores).max(SMALLEST_SHARE));
    let results: Vec<_> = thread::scope(|scope| {
        let workers = Vec::from_iter(shares.map(|share| scope.spawn(|| classify(share))));
        let finished = workers.into_iter().map(|worker| worker.join());
        finished.flat_map(|share| share.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    });
    for (crash, result) in crashes.iter().zip(results) {
        match result {
            Ok(triage) => triaged.crashes.push(triage),
            Err(error) => triaged.failures.push(fail(Some(&crash.id), &error)),
        }
    }
    crashlane_classifier::rank(&mut triaged.crashes);
    triaged
}
