//! What a run amounted to, in a few lines for whatever started it. It holds no crash's title.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use crashlane_proof::Builds;
use crashlane_schema::{
    AppName, CrashId, CrashKey, EventKind, Lane, Payload, ProposalStatus, Proposed, RunId,
};
use crashlane_store::Store;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{Pipeline, Run, config::make_state_folder};

pub(crate) const RESULT_FILE: &str = "last-run.json";
const SCHEMA: &str = "run-result-v1";

#[derive(Clone, Serialize, JsonSchema)]
pub struct RunResult {
    schema: &'static str,
    pub run: RunId,
    command: RunKind,
    #[schemars(with = "String")]
    started: Timestamp,
    #[schemars(with = "String")]
    ended: Timestamp,
    pub exit_status: u8,
    /// One line.
    summary: String,
    /// Why it stopped before its end, if it did.
    pub error: Option<String>,
    /// Those that it finished or failed on.
    crashes: Vec<HandledCrash>,
    /// Of files, apps and crashes. `crashlane queue` tells each.
    failures: usize,
    /// Those in which it made or changed a branch or a pull request.
    repositories: BTreeSet<String>,
    /// The pull requests and tickets of its crashes, and the earlier ones that it changed.
    links: BTreeSet<String>,
    /// Of its live requests, in US dollars.
    cost_usd: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    Run,
    Fix,
    StageQueue,
    CiPublish,
    Serve,
}

#[derive(Clone, Serialize, JsonSchema)]
struct HandledCrash {
    app: AppName,
    crash: CrashId,
    outcome: Outcome,
    /// Null without a fix.
    lane: Option<Lane>,
    branch: Option<String>,
    url: Option<String>,
    /// If it needed any, in a `run` or `fix` that came to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    builds: Option<Builds>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Proposed,
    /// It had a proposal already, or an earlier run had finished it.
    Known,
    /// It ended without a fix.
    Analysed,
    Held,
    Failed,
}

/// Where the result of the last run in `folder` is kept.
pub fn make_result_file(folder: &Path) -> Result<PathBuf> {
    Ok(make_state_folder(folder)?.join(RESULT_FILE))
}

impl RunResult {
    /// `error` is why it stopped. Without a `store`, it stopped before it did anything.
    pub fn of(
        command: RunKind,
        run: &Run,
        store: Option<&Store>,
        exit_status: u8,
        error: Option<String>,
    ) -> Self {
        let mut result = Self {
            schema: SCHEMA,
            run: run.id.clone(),
            command,
            started: run.id.time().unwrap_or(run.time),
            ended: Timestamp::now(),
            exit_status,
            summary: String::new(),
            error,
            crashes: Vec::new(),
            failures: 0,
            repositories: BTreeSet::new(),
            links: BTreeSet::new(),
            cost_usd: 0.0,
        };
        if let Some(Err(error)) = store.map(|store| result.read(store)) {
            tracing::warn!("the run's result is incomplete: {error:#}");
        }
        result.summarised()
    }

    /// With a crash that the run was asked for, and found finished.
    pub fn with_known(mut self, outcome: &Proposed) -> Self {
        let known = HandledCrash { outcome: Outcome::Known, ..HandledCrash::of(outcome) };
        self.links.extend(known.url.clone());
        self.crashes.push(known);
        self.summarised()
    }

    /// With what `pipeline` built for each crash, which is not stored.
    pub fn with_builds(mut self, pipeline: &Pipeline) -> Self {
        for HandledCrash { app, crash, builds, .. } in &mut self.crashes {
            *builds = pipeline.builds(CrashKey { app: app.clone(), crash: crash.clone() });
        }
        self
    }

    /// As published in `schemas/`, with its name.
    pub fn schema() -> (&'static str, Value) {
        let generator = schemars::generate::SchemaSettings::default().for_serialize();
        let mut schema = generator.into_generator().into_root_schema_for::<Self>().to_value();
        schema["title"] = SCHEMA.into();
        schema["properties"]["schema"]["const"] = SCHEMA.into();
        (SCHEMA, schema)
    }

    fn read(&mut self, store: &Store) -> Result<()> {
        self.cost_usd = store.cost_of(&self.run)?;
        let failures = store.failures(&self.run)?;
        self.failures = failures.len();
        let mut crashes = BTreeMap::new();
        for (app, crash) in failures.into_iter().filter_map(|it| it.app.zip(it.crash)) {
            let key = CrashKey { app: app.clone(), crash: crash.clone() };
            let (outcome, (lane, branch, url, builds)) = (Outcome::Failed, Default::default());
            crashes.insert(key, HandledCrash { app, crash, outcome, lane, branch, url, builds });
        }
        for outcome in store.payloads::<Proposed>(&self.run)? {
            let handled = HandledCrash::of(&outcome.body);
            if handled.outcome == Outcome::Proposed || outcome.body.analysis_url.is_some() {
                self.note_change(&outcome);
            }
            self.links.extend(handled.url.clone());
            crashes.insert(outcome.body.triage.key(), handled);
        }
        self.crashes = crashes.into_values().collect();
        for record in store.proposals_followed_in(&self.run)? {
            let mut events = record.follow_up.iter().flat_map(|story| &story.events);
            let is_change = |kind| matches!(kind, EventKind::Ready | EventKind::Demoted);
            if events.any(|event| event.run == self.run && is_change(event.kind)) {
                self.note_change(&record.outcome);
            }
        }
        Ok(())
    }

    fn note_change(&mut self, Payload { settings, body, .. }: &Payload<Proposed>) {
        let on_forge = settings["forge"]["repo"].as_str().map(str::to_owned);
        let proposal = body.proposal.as_ref();
        self.repositories.extend(on_forge.or(proposal.and_then(|it| it.repository.clone())));
        self.links.extend(proposal.and_then(|it| it.url.clone()));
    }

    fn summarised(self) -> Self {
        let kinds = [
            (Outcome::Proposed, "proposed"),
            (Outcome::Known, "already known"),
            (Outcome::Analysed, "without a fix"),
            (Outcome::Held, "held back"),
            (Outcome::Failed, "failed"),
        ];
        let counts = Vec::from_iter(kinds.into_iter().filter_map(|(kind, words)| {
            let count = self.crashes.iter().filter(|it| it.outcome == kind).count();
            (count > 0).then(|| format!("{count} {words}"))
        }));
        let mut summary = match self.crashes.len() {
            0 => "No crash handled".to_owned(),
            1 => format!("1 crash: {}", counts.join(", ")),
            count => format!("{count} crashes: {}", counts.join(", ")),
        };
        summary += &match self.failures {
            0 => String::new(),
            1 => "; 1 failure".to_owned(),
            count => format!("; {count} failures"),
        };
        summary += &format!("; ${:.2}.", self.cost_usd);
        if let Some(error) = &self.error {
            summary += &format!(" It did not finish: {}", crashlane_queue::clip(error, 120));
        }
        Self { summary, ..self }
    }
}

impl HandledCrash {
    fn of(
        Proposed { triage, patch, decision, proposal, held, analysis_url, .. }: &Proposed,
    ) -> Self {
        Self {
            app: triage.app.clone(),
            crash: triage.crash.id.clone(),
            outcome: match proposal {
                Some(it) if it.status == ProposalStatus::Open => Outcome::Proposed,
                Some(_) => Outcome::Known,
                None if held.is_some() => Outcome::Held,
                None => Outcome::Analysed,
            },
            lane: patch.fix.as_ref().map(|_| decision.lane),
            branch: proposal.as_ref().map(|it| it.branch.clone()),
            url: proposal.as_ref().and_then(|it| it.url.clone()).or(analysis_url.clone()),
            builds: None,
        }
    }
}
