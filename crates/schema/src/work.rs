//! What Repro and Patch make of one crash. Texts marked "the model's" are claims, not evidence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Evidence, Proof, TestId, Triage};

/// A crash after Repro.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reproduced {
    pub triage: Triage,
    pub repro: Repro,
}

/// A crash after Patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patched {
    pub triage: Triage,
    pub repro: Repro,
    pub patch: Patch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Repro {
    pub status: ReproStatus,
    pub reason: String,
    /// The model's statement of the root cause.
    pub hypothesis: Option<String>,
    /// The test, when it is `reproduced` or `flaky`.
    pub test: Option<ReproTest>,
    pub evidence: Option<Evidence>,
    pub model: Option<ModelUse>,
    /// A hash of what this attempt depended on. The crash is tried again when it changes.
    pub basis: String,
}

worded_enum! {
    pub enum ReproStatus {
        Reproduced = "reproduced",
        Flaky = "flaky",
        NotReproduced = "not_reproduced",
        Skipped = "skipped",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReproTest {
    pub id: TestId,
    /// Adds the test to the target commit.
    pub diff: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    pub status: PatchStatus,
    pub reason: String,
    /// Present when `patched`.
    pub fix: Option<Fix>,
    pub model: Option<ModelUse>,
}

worded_enum! {
    pub enum PatchStatus {
        Patched = "patched",
        NeedsDiscussion = "needs_discussion",
        Skipped = "skipped",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    /// The whole change against the target commit, tests included.
    pub diff: String,
    pub files: Vec<ChangedFile>,
    /// The model's account of the change.
    pub summary: String,
    /// Crashes without the fix and passes with it.
    pub regression_test: TestId,
    /// Pin the behaviour around the fix.
    pub guard_tests: Vec<TestId>,
    /// The model's estimate of the regression risk.
    pub risk: Risk,
    pub risk_reason: String,
    /// The model's note on what reverting would bring back or leave behind.
    pub rollback: String,
    pub proof: Proof,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub is_test: bool,
    pub added: u32,
    pub removed: u32,
}

worded_enum! {
    pub enum Risk {
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

/// One conversation's bill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelUse {
    pub model: String,
    /// True when the replies were played from a recording.
    pub recorded: bool,
    pub prompt_version: String,
    pub requests: u32,
    pub tokens: Tokens,
    /// Estimated at the configured prices.
    pub usd: f64,
    /// Waiting for the model and for the tests.
    pub seconds: f64,
}

/// The four counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Reasoning included.
    pub output: u64,
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.output = self.output.saturating_add(more.output);
    }
}
