//! CI on GitHub, which is spread over statuses, check runs and workflow runs.

use std::{cmp::Reverse, collections::HashSet, sync::LazyLock};

use anyhow::Result;
use crashlane_schema::{CiState, CommitId};
use regex::Regex;
use serde::Deserialize;

use super::Github;
use crate::forge::{
    Ci, CiFailure,
    ci::{MOST_LOGS, log_end, optional, overall},
    http::is_refusal,
};

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

/// A check run, a workflow run or one of its jobs, which share most of their fields.
#[derive(Deserialize)]
struct Run {
    id: u64,
    name: Option<String>,
    html_url: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    // Of a check run.
    app: Option<Reporter>,
    check_suite: Option<Suite>,
    output: Option<Output>,
    // Of a workflow run.
    check_suite_id: Option<u64>,
    workflow_id: Option<u64>,
    event: Option<String>,
}

#[derive(Deserialize)]
struct Reporter {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: u64,
    annotation_level: Option<String>,
    message: Option<String>,
}

impl Status {
    fn state(&self) -> CiState {
        match self.state.as_str() {
            "success" => CiState::Green,
            "failure" | "error" => CiState::Red,
            _ => CiState::Pending,
        }
    }
}

impl Run {
    fn state(&self) -> CiState {
        match self.conclusion.as_deref().filter(|_| self.status.as_deref() == Some("completed")) {
            Some("success") => CiState::Green,
            Some("failure" | "timed_out" | "startup_failure") => CiState::Red,
            Some("skipped" | "neutral") => CiState::Absent,
            _ => CiState::Pending,
        }
    }

    fn is_red(&self) -> bool {
        self.state() == CiState::Red
    }

    fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id).or(self.check_suite_id)
    }

    /// Whether GitHub Actions ran it, and so keeps its log under the same id.
    fn is_job(&self) -> bool {
        self.output.is_none()
            || self.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"))
    }

    fn failure(&self, log: &str) -> CiFailure {
        let name = self.name.clone().unwrap_or_else(|| format!("run {}", self.id));
        CiFailure { name, url: self.html_url.clone(), log: log_end(log) }
    }
}

impl Github {
    pub(super) async fn ci_of(&self, commit: &CommitId) -> Result<Ci> {
        // The combined state is not used, as it says `pending` when there is no status at all.
        let route = self.route(format_args!("commits/{commit}/status"));
        let statuses: Vec<Status> = self.api.list(&route, &[], Some("statuses")).await?;
        let (checks, workflows) = self.runs(commit).await?;

        let mut failures = Vec::new();
        for check in checks.iter().filter(|check| check.is_red()) {
            failures.push(self.explain(check, failures.len()).await?);
        }
        let is_explained =
            |run: &Run| checks.iter().any(|it| it.is_red() && it.suite() == run.suite());
        for workflow in workflows.iter().filter(|run| run.is_red() && !is_explained(run)) {
            let route = self.route(format_args!("actions/runs/{}/jobs", workflow.id));
            let mut jobs: Vec<Run> = optional(self.api.list(&route, &[], Some("jobs")).await)?;
            jobs.retain(Run::is_red);
            failures.extend(jobs.is_empty().then(|| workflow.failure("")));
            for job in &jobs {
                failures.push(self.explain(job, failures.len()).await?);
            }
        }
        failures.extend(statuses.iter().filter(|it| it.state() == CiState::Red).map(|status| {
            let log = log_end(status.description.as_deref().unwrap_or_default());
            CiFailure { name: status.context.clone(), url: status.target_url.clone(), log }
        }));

        let runs = checks.iter().chain(&workflows).map(Run::state);
        Ok(Ci { state: overall(runs.chain(statuses.iter().map(Status::state))), failures })
    }

    /// The check runs and workflow runs that count. A workflow that is queued or awaits approval
    /// has no check run yet, and a fine-grained token may read no check run at all.
    async fn runs(&self, commit: &CommitId) -> Result<(Vec<Run>, Vec<Run>)> {
        let route = self.route(format_args!("commits/{commit}/check-runs"));
        let checks = self.api.list::<Run>(&route, &[], Some("check_runs")).await;
        let (route, query) = (self.route("actions/runs"), [("head_sha", commit.as_str())]);
        let workflows = self.api.list::<Run>(&route, &query, Some("workflow_runs")).await;
        let (mut checks, mut workflows) = match (checks, workflows) {
            (Err(error), Ok(workflows)) if is_refusal(&error, &[403]) => (Vec::new(), workflows),
            // An Enterprise Server may have no Actions.
            (Ok(checks), Err(error)) if is_refusal(&error, &[404]) => (checks, Vec::new()),
            (checks, workflows) => (checks?, workflows?),
        };

        // A workflow that started again on the same commit leaves its earlier run behind.
        workflows.sort_by_key(|run| Reverse(run.id));
        let mut seen = HashSet::new();
        let (latest, earlier): (Vec<_>, Vec<_>) = workflows
            .into_iter()
            .partition(|run| seen.insert((run.workflow_id, run.event.clone())));
        let superseded: HashSet<_> = earlier.iter().filter_map(Run::suite).collect();
        checks.retain(|check| check.suite().is_none_or(|suite| !superseded.contains(&suite)));
        Ok((checks, latest))
    }

    /// A failed check run or job, with its log or else its summary and annotations.
    async fn explain(&self, run: &Run, earlier_failures: usize) -> Result<CiFailure> {
        if earlier_failures >= MOST_LOGS {
            return Ok(run.failure(""));
        }
        if run.is_job() {
            let route = self.route(format_args!("actions/jobs/{}/logs", run.id));
            let log = optional(self.api.download(&route).await)?;
            if !log.is_empty() {
                return Ok(run.failure(&up_to_last_error(&log)));
            }
        }
        let Some(Output { title, summary, text }) = &run.output else { return Ok(run.failure("")) };
        let route = self.route(format_args!("check-runs/{}/annotations", run.id));
        let notes: Vec<Annotation> = optional(self.api.list(&route, &[], None).await)?;
        let notes = notes
            .into_iter()
            .filter(|note| note.annotation_level.as_deref() == Some("failure"))
            .filter_map(|note| {
                Some(format!("{}:{}: {}", note.path, note.start_line, note.message?))
            });
        let parts = [text, title, summary].into_iter().flatten().cloned().chain(notes);
        Ok(run.failure(&parts.collect::<Vec<_>>().join("\n")))
    }
}

/// An Actions log goes on with its clean-up after the failure, and dates every line.
fn up_to_last_error(log: &str) -> String {
    static TIMES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\x{feff}?[0-9-]{10}T[0-9:.]+Z ").expect("a valid pattern")
    });
    let end = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?));
    TIMES.replace_all(&log[..end.unwrap_or(log.len())], "").into_owned()
}
