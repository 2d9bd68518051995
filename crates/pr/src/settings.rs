//! How much of a team's attention one app may ask for.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PullRequestSettings {
    /// In one run, for the app's repository.
    pub max_new: usize,
    /// At any time, in that repository.
    pub max_open: usize,
    pub analysis: AnalysisPlace,
}

/// Where a crash with no fix goes besides the queue.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnalysisPlace {
    /// Nowhere.
    Queue,
    Ticket,
    /// A pull request that changes no file.
    Draft,
}
