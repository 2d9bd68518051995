//! The tree of tests that `xcresulttool get test-results tests` prints.

use std::collections::HashMap;

use serde::Deserialize;

use super::{DIED, json_in};
use crate::outcome::{Case, CaseStatus};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tests {
    test_nodes: Vec<Node>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    node_type: String,
    name: String,
    node_identifier: Option<String>,
    result: Option<String>,
    #[serde(default)]
    children: Vec<Node>,
}

pub fn cases(json: &str) -> serde_json::Result<Vec<Case>> {
    let tests: Tests = json_in(json)?;
    let nodes = tests.test_nodes.iter().flat_map(Node::with_descendants);
    Ok(nodes.filter(|node| node.node_type == "Test Case").map(Node::case).collect())
}

/// The bundle alone can pass a test. The console can fail one, and has a crash's last words.
pub fn merge(mut reported: Vec<Case>, printed: Vec<Case>) -> Vec<Case> {
    let mut places: HashMap<String, usize> =
        reported.iter().enumerate().map(|(at, case)| (case.label(), at)).collect();
    for case in printed {
        let Some(trace) = case.trace() else { continue };
        match places.get(&case.label()).map(|&at| &mut reported[at]) {
            Some(known) => {
                let mut traces = [trace, known.trace().unwrap_or_default()];
                traces.sort_by_key(|trace| !trace.starts_with(DIED));
                known.status = CaseStatus::Failed { trace: traces.join("\n") };
            }
            None => {
                places.insert(case.label(), reported.len());
                reported.push(case);
            }
        }
    }
    reported
}

impl Node {
    fn with_descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::with_descendants)).collect()
    }

    fn case(&self) -> Case {
        let id = self.node_identifier.as_deref().unwrap_or(&self.name);
        let id = id.split('(').next().unwrap_or(id);
        let (class, name) = id.rsplit_once('/').unwrap_or(("", id));
        let nodes = self.with_descendants();
        // A retry may pass after a repetition that failed.
        let has = |result: &str| nodes.iter().any(|node| node.result.as_deref() == Some(result));
        let status = if has("Failed") {
            let messages = nodes.iter().filter(|node| node.node_type == "Failure Message");
            let messages: Vec<&str> = messages.map(|node| node.name.as_str()).collect();
            let is_crash =
                |text: &&str| text.starts_with("Crash: ") || text.starts_with("Test crashed");
            let heading = if messages.iter().any(is_crash) { DIED } else { "The test failed." };
            CaseStatus::Failed { trace: format!("{heading}\n{}", messages.join("\n")) }
        } else if self.result.as_deref() == Some("Passed") && !has("Expected Failure") {
            CaseStatus::Passed
        } else {
            CaseStatus::Skipped
        };
        Case { class: class.replace('/', "$"), name: name.trim_matches('`').to_owned(), status }
    }
}
