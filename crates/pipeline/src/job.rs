//! One issue that `crashlane serve` was told of, by an alert or by a person.

use std::fmt;

use anyhow::{Context, Result};
use crashlane_fetcher::{IssueRef, fetch_alerted};
use crashlane_queue::{Notice, Topic, clip, printable};
use crashlane_schema::{AppCrashes, AppName, CrashBatch, Failure, Proposed, Triage};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    AppChoice, Asked, Fixed, Pipeline, Run, config::FILE, env, intake::describe, issue::NamedIssue,
    issue::holders, local::most_urgent, progress::decided,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const LONGEST_REASON: usize = 1000;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub app: AppName,
    /// Its id in the app's source.
    pub issue: String,
    pub hint: Option<String>,
    /// A person's request is a `fix`. An alert is held to all that a nightly run is.
    pub is_by_hand: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handled {
    /// It was taken up. The ledger has its outcome or its failure, and Slack is told.
    Done,
    /// It is finished or parked, or no nightly run would take it up.
    Passed,
    BelowThresholds,
    NoEvents,
    /// Before it reached the ledger, as when its source cannot be read.
    Failed(String),
    /// Its process died.
    Interrupted(String),
}

impl Job {
    pub fn alert(app: &AppName, issue: &IssueRef) -> Self {
        Self { app: app.clone(), issue: issue.id().to_owned(), hint: None, is_by_hand: false }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "{} issue {}", self.app, self.issue)
    }
}

impl Handled {
    pub fn failed(error: &anyhow::Error) -> Self {
        let why = crate::without_secrets(&format!("{error:#}"));
        Self::Failed(clip(&printable(&why), LONGEST_REASON))
    }
}

impl Pipeline {
    /// The issue is never taken for a file's name, as that of [`Self::fix`] may be.
    pub async fn handle(&self, run: &Run, job: &Job) -> Result<Handled> {
        let app = (job.app.clone(), self.config.app(&job.app)?);
        let issue = IssueRef::parse(&job.issue).and_then(|issue| holders(&issue, [&app]).pop());
        let issue = issue.with_context(|| format!("{FILE} no longer has a source for it"))?;
        let asked = Asked { hint: job.hint.as_deref(), retry: false };
        if !job.is_by_hand {
            return self.answer_alert(run, issue, asked).await;
        }
        let fixed = self.fix_named(run, Some(issue), &[], &AppChoice::default(), asked).await?;
        if let Fixed::Before(outcome) = fixed {
            self.notify(run, &finished_before(job, &outcome.body)).await?;
        }
        Ok(Handled::Done)
    }

    pub async fn give_up(&self, run: &Run, job: &Job, why: &str) -> Result<()> {
        let (title, text) = ("⚠ An issue could not be taken up", format!("{job}: {why}"));
        self.notify(run, &Notice { title, text, pull_request: None }).await
    }

    async fn answer_alert(
        &self,
        run: &Run,
        named: NamedIssue,
        asked: Asked<'_>,
    ) -> Result<Handled> {
        let _alone = self.lock()?;
        self.new_since.set(run.time.checked_sub(DAY).ok());
        let NamedIssue { issue, app: name, source } = named;
        let workspace = self.workspace(&name)?;
        let libraries = self.repositories().of_app(&name, &workspace.app);
        let app = libraries.added_to(describe(&name, &workspace.app, Some(workspace.code()?)));
        let fetched = match fetch_alerted(&app, &source, &issue, run.time, &env).await? {
            None => return Ok(Handled::NoEvents),
            Some(fetched) if fetched.crashes.is_empty() => return Ok(Handled::BelowThresholds),
            Some(fetched) => fetched,
        };
        let settings = json!({ "app_prefixes": app.prefixes, "thresholds": app.thresholds });
        let apps = vec![AppCrashes { app: name, crashes: fetched.crashes, census: None }];
        let crashes = run.payload(settings, CrashBatch { apps, failures: fetched.failures });

        let mut batch = self.rank(&crashes);
        let triage = most_urgent(&batch.body.crashes, &batch.body.failures)?.clone();
        self.require_library(&triage)?;
        let key = triage.key();
        batch.body.crashes.retain(|other| other.key() == key);
        if !self.has_had_its_hint(run, &triage, asked.hint, &mut batch.body.failures)? {
            self.select(run, &mut batch.body).await?;
        }
        let is_selected = !batch.body.selected.is_empty();
        let is_a_run = is_selected || !batch.body.failures.is_empty();
        if is_a_run {
            self.keep_crashes(&crashes)?;
            self.keep_triage(&batch)?;
        }
        if is_selected {
            self.work_on(run, &triage, asked).await?;
        }
        // Even if it was passed: the run that finished it may have been killed before it could tell.
        self.tell_slack(run, Topic::Crash(&key)).await?;
        Ok(if is_a_run { Handled::Done } else { Handled::Passed })
    }

    /// Whether the crash was finished or parked with a hint. A hint is part of an attempt's basis,
    /// so `select` would take such a crash for a changed one, and each alert would pay for it again.
    fn has_had_its_hint(
        &self,
        run: &Run,
        triage: &Triage,
        hint: Option<&str>,
        failures: &mut Vec<Failure>,
    ) -> Result<bool> {
        let (key, Ok(plan)) = (triage.key(), self.plan(triage)) else { return Ok(false) };
        let earlier = self.store.outcome(&key)?.and_then(|it| it.body.repro.evidence?.hint);
        for hint in [hint, earlier.as_deref()].into_iter().flatten() {
            let basis = self.basis(triage, &plan, Some(hint))?;
            if self.store.progress(&key)?.is_analysed_on(&basis)
                || self.is_parked(run, &key, &basis, failures)?
            {
                decided("passed_over", &key, "it was finished or parked with a hint");
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn finished_before(job: &Job, Proposed { triage, repro, proposal, .. }: &Proposed) -> Notice {
    let outcome = match proposal {
        Some(proposal) => format!("Its fix is {}.", proposal.branch),
        None => format!("It ended without a fix: {}", repro.reason),
    };
    Notice {
        title: "Already finished",
        text: format!("{job}: {}\n{outcome}", triage.crash.title()),
        pull_request: proposal.as_ref().and_then(|proposal| proposal.url.clone()),
    }
}
