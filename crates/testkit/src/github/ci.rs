//! CI: statuses, check runs and workflow runs. A report's place in the list is its id in all three.

use std::sync::{Arc, Mutex};

use axum::{
    extract::State,
    http::{HeaderMap, Uri},
};
use serde_json::{Value, json};

use super::{
    Fault,
    hub::{Answer, Hub, page, refusal, text},
};

#[derive(Clone, Debug)]
pub struct Check {
    pub reporter: Reporter,
    pub commit: String,
    pub name: String,
    /// In GitHub's words: a status's `state`, or a run's `conclusion` or else its `status`.
    pub outcome: &'static str,
    pub log: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reporter {
    /// A run of the workflow of that name, with one job.
    Actions,
    /// A workflow run that has no job, as when it awaits approval.
    BareWorkflow,
    /// Another service's check run, whose log is an annotation.
    App,
    /// A commit status, whose log is its description.
    Status,
}

impl Hub {
    pub fn statuses(&mut self, commit: &str, query: &Value) -> Answer {
        if self.strikes(Fault::HidesStatuses) {
            return refusal(403, "Resource not accessible by personal access token");
        }
        let statuses = self.reports(commit, &[Reporter::Status], |id, check| {
            json!({
                "context": check.name,
                "state": check.outcome,
                "description": check.log,
                "target_url": self.web_url("runs", id),
            })
        });
        let any = |state: &str| statuses.iter().any(|status| status["state"] == state);
        let state = match () {
            () if any("failure") || any("error") => "failure",
            () if any("pending") || statuses.is_empty() => "pending",
            () => "success",
        };
        let mut answer = counted("statuses", statuses, query);
        answer.1["state"] = state.into();
        answer
    }

    pub fn check_runs(&self, commit: &str, query: &Value) -> Answer {
        let runs = self.reports(commit, &[Reporter::Actions, Reporter::App], |id, check| {
            let is_job = check.reporter == Reporter::Actions;
            let mut run = self.run_json(id);
            run["app"] = json!({ "slug": if is_job { "github-actions" } else { "other-ci" } });
            run["check_suite"] = json!({ "id": id });
            let summary = (!is_job).then(|| format!("Summary of {}", check.name));
            run["output"] = json!({ "title": null, "summary": summary, "text": null });
            run
        });
        counted("check_runs", runs, query)
    }

    pub fn workflow_runs(&self, query: &Value) -> Answer {
        let reporters = [Reporter::Actions, Reporter::BareWorkflow];
        let mut runs = self.reports(&text(query, "head_sha"), &reporters, |id, check| {
            let mut run = self.run_json(id);
            run["workflow_id"] = self.checks.iter().position(|it| it.name == check.name).into();
            run["check_suite_id"] = id.into();
            run["event"] = "pull_request".into();
            run
        });
        runs.reverse();
        counted("workflow_runs", runs, query)
    }

    pub fn jobs(&self, id: usize) -> Answer {
        let job = (self.checks[id].reporter == Reporter::Actions).then(|| self.run_json(id));
        counted("jobs", job.into_iter().collect(), &Value::Null)
    }

    pub fn annotations(&self, id: usize) -> Answer {
        let note = |level: &str, message: &str| {
            json!({
                "path": "Cart.java",
                "start_line": 7,
                "annotation_level": level,
                "message": message,
            })
        };
        (200, json!([note("failure", &self.checks[id].log), note("warning", "Deprecated")]))
    }

    pub fn log_location(&mut self, id: usize) -> Answer {
        if self.strikes(Fault::ExpiredLogs) {
            return refusal(410, "Gone");
        }
        self.headers.insert("location", format!("{}/{id}", self.storage_url).parse().unwrap());
        (302, Value::Null)
    }

    fn reports(
        &self,
        commit: &str,
        reporters: &[Reporter],
        json: impl Fn(usize, &Check) -> Value,
    ) -> Vec<Value> {
        let reports = self.checks.iter().enumerate();
        let wanted =
            reports.filter(|(_, it)| it.commit == commit && reporters.contains(&it.reporter));
        wanted.map(|(id, check)| json(id, check)).collect()
    }

    fn run_json(&self, id: usize) -> Value {
        let Check { name, outcome, .. } = &self.checks[id];
        let is_over =
            !["queued", "in_progress", "waiting", "requested", "pending"].contains(outcome);
        json!({
            "id": id,
            "name": name,
            "html_url": self.web_url("runs", id),
            "status": if is_over { "completed" } else { outcome },
            "conclusion": is_over.then_some(outcome),
        })
    }
}

/// A job's log as Actions writes it, from a host that must never see a token.
pub async fn serve_log(State(hub): State<Arc<Mutex<Hub>>>, uri: Uri, headers: HeaderMap) -> String {
    let mut hub = hub.lock().unwrap();
    if headers.contains_key("authorization") {
        hub.breaches.push("a token was sent to the host of the logs".into());
    }
    let log = &hub.checks[uri.path()[1..].parse::<usize>().unwrap()].log;
    let end = ["##[error]Process completed with exit code 1.", "Post job cleanup."];
    log.lines().chain(end).map(|line| format!("2026-01-07T03:10:00.1234567Z {line}\r\n")).collect()
}

fn counted(field: &str, items: Vec<Value>, query: &Value) -> Answer {
    (200, json!({ "total_count": items.len(), field: page(items, query) }))
}
