//! What the review and runbook agents say of a fix. Texts marked "the model's" are claims.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommitId, CrashKey, ModelUse};

/// A second reading of a patch, without its author's account of it. It can only demote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub findings: Vec<ReviewFinding>,
    /// Why the patch went unread, as a clause such as `the model refused the task`.
    pub failure: Option<String>,
    /// Null when no model was asked.
    pub model: Option<ModelUse>,
}

impl Review {
    /// Whether it read the patch and found nothing.
    pub fn assents(&self) -> bool {
        self.failure.is_none() && self.findings.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewFinding {
    /// With `line`, a place that exists once the patch is applied.
    pub path: String,
    pub line: u32,
    /// The model's account of what goes wrong there.
    pub problem: String,
}

/// The past incidents that bear on a fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Runbook {
    /// The most telling first. Empty when the model chose none, and then nothing is said.
    pub incidents: Vec<Incident>,
    pub model: Option<ModelUse>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    #[serde(flatten)]
    pub precedent: Precedent,
    /// The model's note on what it means for this fix.
    pub lesson: String,
}

/// Something like this crash that happened before. Code finds and words all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Precedent {
    pub source: PrecedentSource,
    /// A crash's title, a commit's subject or a runbook's heading: escape it.
    pub title: String,
    /// What it shares with this crash, such as `the same exception and file`.
    pub likeness: String,
    /// How it ended, as a sentence or two. Null for a runbook.
    pub ending: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PrecedentSource {
    /// A fix that crashlane proposed. `url` is its pull request.
    Proposal { crash: CrashKey, branch: String, url: Option<String> },
    /// A commit in the target's history.
    Commit { commit: CommitId },
    /// A section of one of the team's runbooks, which starts at `line`.
    Runbook { path: String, line: u32 },
}
