//! What is known of a crash's cause, and what stands between it and a proven fix.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bucket, CommitId, Triage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Findings {
    /// The model's statement of the root cause.
    pub hypothesis: Option<String>,
    /// The model's check of it: why this frame, why only some users, why now, and every sample.
    pub checks: Option<String>,
    pub obstacle: Option<Obstacle>,
    /// What to collect before anyone tries again.
    pub next_evidence: Vec<String>,
}

worded_enum! {
    /// Why a stage ended with no reproduction, or with no fix.
    pub enum Obstacle {
        /// No test here shows the crash every time. A patch can still be built.
        Untestable = "untestable",
        /// Nothing can be built on this machine.
        NoToolchain = "no_toolchain",
        LowConfidence = "low_confidence",
        /// The cause is in a library or the operating system.
        ThirdParty = "third_party",
        /// A sound fix needs a redesign, or a decision by the team.
        Architectural = "architectural",
        MissingSymbols = "missing_symbols",
        /// The target seems not to have the fault, although no test showed that.
        LikelyFixed = "likely_fixed",
        AlreadyProposed = "already_proposed",
        /// The repository has as many pull requests as its caps allow.
        Capped = "capped",
        /// The app's mode, or the code's language, allows no change.
        AnalysisOnly = "analysis_only",
    }
}

impl Findings {
    pub fn blocked_by(obstacle: Obstacle) -> Self {
        Self { obstacle: Some(obstacle), ..Self::default() }
    }

    /// What rules alone can say of a crash that no model is asked about.
    pub fn by_rules(triage: &Triage) -> Self {
        let crash = &triage.crash;
        let (obstacle, next_evidence) = if let Some(lack) = crash.lack_of_symbols() {
            (Obstacle::MissingSymbols, vec![lack])
        } else if triage.bucket == Bucket::External {
            let impact = &crash.impact;
            let spread = match impact.systems.is_empty() || impact.devices.is_empty() {
                true => "Which system versions and devices it happens on.",
                false => "Whether it began with a system update or with a library's upgrade.",
            };
            let tracker = "Whether the maker of its top frame knows it, and has released a fix.";
            let trail = "Breadcrumbs or logs of what the app last asked that code to do.";
            (Obstacle::ThirdParty, [spread, tracker, trail].map(String::from).to_vec())
        } else {
            let place = "Where its code lives: the repository, and the commit that was shipped.";
            (Obstacle::LowConfidence, vec![place.to_owned()])
        };
        Self { next_evidence, ..Self::blocked_by(obstacle) }
    }

    /// These findings, with those of a later stage wherever it has any.
    pub fn updated_by(&self, later: &Self) -> Self {
        let cause = if later.hypothesis.is_some() { later } else { self };
        let wanting = if later.next_evidence.is_empty() { self } else { later };
        Self {
            hypothesis: cause.hypothesis.clone(),
            checks: cause.checks.clone(),
            obstacle: later.obstacle.or(self.obstacle),
            next_evidence: wanting.next_evidence.clone(),
        }
    }
}

/// A test crashes at the shipped commit and passes on the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AlreadyFixed {
    /// The test passes at this commit and fails at its parent. Null if none could be singled out.
    pub commit: Option<CommitId>,
    pub subject: Option<String>,
}
