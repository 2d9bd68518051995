//! Which of GitLab's pipelines speaks for a commit, and why it failed.

use std::sync::LazyLock;

use anyhow::Result;
use crashlane_schema::{CiState, CommitId};
use regex::Regex;
use serde::Deserialize;

use crate::forge::{
    Ci, CiFailure,
    ci::{MOST_LOGS, log_end, optional},
    rest::{Rest, unless_refused},
};

#[derive(Deserialize)]
pub struct Pipeline {
    id: u64,
    sha: CommitId,
    #[serde(rename = "ref")]
    reference: String,
    status: String,
    web_url: String,
    yaml_errors: Option<String>,
}

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<CommitId>,
}

/// A job, a trigger of another pipeline, or what an outside service reported.
#[derive(Deserialize)]
struct Status {
    id: u64,
    name: String,
    status: String,
    #[serde(default)]
    allow_failure: bool,
    target_url: Option<String>,
    description: Option<String>,
}

/// `latest` is the merge request's `head_pipeline`, which after a push is still the earlier head's.
pub async fn ci(rest: &Rest, head: &CommitId, latest: Option<Pipeline>) -> Result<Ci> {
    let pipeline = match latest {
        Some(latest) if latest.tests(head, rest).await? => Some(latest),
        _ => {
            let listed = rest.all::<Pipeline>("/pipelines", &[("sha", head.as_str())]).await;
            // A Developer is refused only where the project has turned CI/CD off.
            let newest_first = unless_refused(listed, &[403])?.unwrap_or_default();
            newest_first.into_iter().find(|pipeline| pipeline.sha == *head)
        }
    };
    let state = pipeline.as_ref().map_or(CiState::Absent, Pipeline::state);
    let failures = match pipeline {
        Some(pipeline) if state == CiState::Red => pipeline.failures(rest).await?,
        _ => Vec::new(),
    };
    Ok(Ci { state, failures })
}

impl Pipeline {
    fn state(&self) -> CiState {
        match self.status.as_str() {
            "success" => CiState::Green,
            "failed" => CiState::Red,
            "skipped" => CiState::Absent,
            _ => CiState::Pending,
        }
    }

    /// A merged-results pipeline runs on a commit that merges the head into the target branch.
    async fn tests(&self, head: &CommitId, rest: &Rest) -> Result<bool> {
        let is_merged_result = self.reference.starts_with("refs/merge-requests/")
            && !self.reference.ends_with("/head");
        if !is_merged_result {
            return Ok(self.sha == *head);
        }
        let merge: Commit = rest.get(&format!("/repository/commits/{}", self.sha)).await?;
        Ok(merge.parent_ids.contains(head))
    }

    async fn failures(self, rest: &Rest) -> Result<Vec<CiFailure>> {
        let route = format!("/repository/commits/{}/statuses", self.sha);
        let statuses = rest.all::<Status>(&route, &[("pipeline_id", &self.id.to_string())]).await;
        let failed =
            optional(statuses)?.into_iter().filter(|it| it.status == "failed" && !it.allow_failure);
        let mut failures = Vec::new();
        for Status { id, name, target_url, description, .. } in failed {
            let mut log = description.unwrap_or_default();
            // An outside service gives its own address, and GitLab keeps no log for it.
            let is_job = target_url.as_ref().is_none_or(|url| url.contains("/-/jobs/"));
            if is_job && failures.len() < MOST_LOGS {
                let trace = unless_refused(rest.tail(&format!("/jobs/{id}/trace")).await, &[404]);
                log = optional(trace)?.map_or(log, |trace| up_to_end_of_script(&trace));
            }
            let url = target_url.unwrap_or_else(|| self.web_url.clone());
            failures.push(CiFailure { name, url: Some(url), log: log_end(&log) });
        }
        if failures.is_empty() {
            let log = log_end(&self.yaml_errors.unwrap_or_default());
            failures.push(CiFailure { name: "pipeline".into(), url: Some(self.web_url), log });
        }
        Ok(failures)
    }
}

/// A runner's log goes on with its uploads after the script has failed, and marks its sections.
fn up_to_end_of_script(trace: &str) -> String {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"section_(start|end):[0-9]+:([\w.-]+)(?:\[[^\]\r]*\])?\r")
            .expect("a valid pattern")
    });
    let end = MARKS.captures_iter(trace).find(|mark| mark.extract().1 == ["end", "step_script"]);
    let end = end.map_or(trace.len(), |mark| mark.get_match().start());
    MARKS.replace_all(&trace[..end], "").into_owned()
}
