//! What Repro and Patch make of one crash. Texts marked "the model's" are claims, not evidence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AlreadyFixed, CommitId, Evidence, Findings, Proof, Target, TestId, Triage};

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
    #[serde(flatten)]
    pub findings: Findings,
    /// Null when it is `not_reproduced` or `skipped`.
    pub test: Option<ReproTest>,
    /// Present when `already_fixed`.
    pub already_fixed: Option<AlreadyFixed>,
    pub evidence: Option<Evidence>,
    pub model: Option<ModelUse>,
    /// The conversation that ended in the test, which Patch goes on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Transcript>,
    /// A hash of what this attempt depended on. The crash is tried again when it changes.
    pub basis: String,
}

worded_enum! {
    pub enum ReproStatus {
        Reproduced = "reproduced",
        /// For an ANR: a test shows the slow work running on its caller's thread.
        Proxy = "proxy",
        AlreadyFixed = "already_fixed",
        Flaky = "flaky",
        NotReproduced = "not_reproduced",
        Skipped = "skipped",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transcript {
    /// A hash of the model's name, the system prompt, the tools and the evidence.
    pub opening: String,
    /// What followed the evidence, with each reply in its provider's own form.
    pub turns: Vec<serde_json::Value>,
    /// The last reply's accepted call, which is still to be answered.
    pub call_id: String,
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
    #[serde(flatten)]
    pub findings: Findings,
    /// Present when `patched`. Its proof says how much was shown.
    pub fix: Option<Fix>,
    /// Another way out that passed the same gates: undoing part of the suspect commit.
    pub revert: Option<Box<Fix>>,
    pub model: Option<ModelUse>,
    /// The bill for the one attempt at its red CI.
    pub repair: Option<ModelUse>,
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
    #[serde(default)]
    pub origin: Origin,
    /// The whole change against its target commit, tests included.
    pub diff: String,
    pub files: Vec<ChangedFile>,
    /// The model's account of the change.
    pub summary: String,
    /// Fails without the fix and passes with it. Null when no test showed the crash.
    pub regression_test: Option<TestId>,
    /// Pin the behaviour around the fix.
    pub guard_tests: Vec<TestId>,
    /// The model's estimate of the regression risk.
    pub risk: Risk,
    pub risk_reason: String,
    /// The model's note on what reverting would bring back or leave behind.
    pub rollback: String,
    /// The model's steps for checking an unproven fix by hand.
    #[serde(default)]
    pub manual_steps: Vec<String>,
    pub proof: Proof,
}

impl Fix {
    /// What the diff applies to.
    pub fn target<'a>(&'a self, triage: &'a Triage) -> Option<&'a Target> {
        match &self.origin {
            Origin::Backport { release, .. } => Some(release),
            Origin::Model | Origin::Revert { .. } => triage.target.as_ref(),
        }
    }

    pub fn branch(&self, triage: &Triage) -> String {
        match self.origin {
            Origin::Backport { .. } => triage.backport_branch(),
            Origin::Model | Origin::Revert { .. } => triage.branch(),
        }
    }
}

/// Who wrote a fix. Where it is not the model, its words are crashlane's own too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Model,
    /// It undoes the part of `commit` that bears on the crash.
    Revert { commit: CommitId },
    /// It carries the team's own fix, `commit`, to a release branch.
    Backport { commit: CommitId, release: Target },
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
