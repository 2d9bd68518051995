//! What a replay found, before anything is judged.

use crashlane_schema::{Bucket, Decided, Fate, Lane, ReproStatus, RunId, Verdict};
use serde::{Deserialize, Serialize};

pub struct Replayed {
    /// Whether it was allowed to ask a model and run tests. If not, it is an exact replay.
    pub is_live: bool,
    /// Each setting that is not as it was, such as `prompts: 2+1f0c9a7e → 2+b33d01c4`.
    pub changes: Vec<String>,
    pub estimated_usd: f64,
    pub budget_usd: f64,
    /// By this command. Replies that were on record cost nothing.
    pub spent_usd: f64,
    pub cases: Vec<ReplayedCase>,
    /// Those that could not be replayed, or not within the budget. None is a win or a loss.
    pub skipped: Vec<Skipped>,
}

/// One stored attempt at one crash, and the same again.
pub struct ReplayedCase {
    /// `APP/CRASH-ID`, or a curated case's folder.
    pub name: String,
    pub run: RunId,
    /// What became of the original's proposal.
    pub fate: Option<Fate>,
    /// A curated case's.
    pub expected: Option<Expected>,
    pub before: Attempt,
    /// One for each repeat. None when an exact replay met a step that is not on record.
    pub after: Vec<Attempt>,
    /// The first thing that differs. `None` when every repeat is byte-identical to `before`.
    pub difference: Option<String>,
}

pub struct Attempt {
    pub work: Decided,
    /// What each agent was first told, in order. Left out when nothing differs.
    pub prompts: Vec<Prompt>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prompt {
    /// Such as `repro`, `patch` or `review`.
    pub agent: String,
    /// Such as `system`, `tools`, `evidence` or `task`.
    pub part: &'static str,
    pub text: String,
}

/// How a curated case must end. What is left out may be anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub bucket: Option<Bucket>,
    pub repro: Option<ReproStatus>,
    /// Of the fix, which there must then be.
    pub verdict: Option<Verdict>,
    pub lane: Option<Lane>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub name: String,
    pub reason: String,
}
