//! How much of a team's attention one app may ask for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PullRequestSettings {
    /// The most to open in one run, for the app's repository.
    pub max_new: usize,
    /// The most that are open at any time in that repository.
    pub max_open: usize,
    pub analysis: AnalysisPlace,
}

/// Where a crash with no fix goes besides the queue.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnalysisPlace {
    /// Nowhere.
    Queue,
    /// An issue on the forge.
    Ticket,
    /// A pull request that changes no file.
    Draft,
}
