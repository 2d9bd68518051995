//! The Patch stage: the smallest fix, with as much proof as can be had, or a reason to talk first.
//!
//! It reads the target commit and its history, talks to the model, and runs tests through the proof.

mod cautious;
mod from_history;
mod proven;
mod recheck;
mod repair;

use anyhow::Result;
pub use cautious::{Check, cautious};
use crashlane_agent::{Ending, Feedback};
use crashlane_checkout::Edit;
use crashlane_proof::{Change, Refusal};
use crashlane_schema::{
    Findings, Fix, ModelUse, Obstacle, Origin, Patch, PatchStatus, Proof, Risk,
};
pub use from_history::{backport, no_backport, with_revert};
pub use proven::patch;
pub use recheck::recheck;
pub use repair::{FailedJob, repair};
use serde::Deserialize;

pub fn skipped(reason: impl Into<String>) -> Patch {
    Patch {
        status: PatchStatus::Skipped,
        reason: reason.into(),
        findings: Findings::default(),
        fix: None,
        revert: None,
        model: None,
        repair: None,
    }
}

fn patched(reason: impl Into<String>, fix: Fix) -> Patch {
    Patch { status: PatchStatus::Patched, fix: Some(fix), ..skipped(reason) }
}

fn needs_discussion(reason: String, findings: Findings) -> Patch {
    Patch { status: PatchStatus::NeedsDiscussion, findings, ..skipped(reason) }
}

#[derive(Deserialize)]
struct Edits {
    edits: Vec<Edit>,
}

/// What its author says of any patch.
#[derive(Deserialize)]
struct Claims {
    summary: String,
    risk: Risk,
    risk_reason: String,
    rollback: String,
}

impl Claims {
    /// A fix with no test of its own.
    fn about(self, change: &Change, origin: Origin, proof: Proof) -> Result<Fix> {
        let Self { summary, risk, risk_reason, rollback } = self;
        Ok(Fix {
            origin,
            diff: change.diff()?,
            files: change.files().cloned().collect(),
            summary,
            regression_test: None,
            guard_tests: Vec::new(),
            risk,
            risk_reason,
            rollback,
            manual_steps: Vec::new(),
            proof,
        })
    }
}

/// Remembers why the last patch was turned down, for the team to read if none gets through.
#[derive(Default)]
struct LastRefusal(String);

impl LastRefusal {
    fn tell(&mut self, Refusal { reason, output }: Refusal) -> Feedback {
        self.0 = format!(" Its last patch was refused: {reason}");
        Feedback::Refused { reason, output }
    }

    /// `usual` is the obstacle of a model that gives up without naming one.
    fn conclude(&self, (ending, bill): (Ending<Patch>, ModelUse), usual: Obstacle) -> Patch {
        let patch = match ending {
            Ending::Accepted(patch) => patch,
            Ending::GaveUp(give_up) => needs_discussion(
                format!("The model gave up: {}{}", give_up.reason, self.0),
                give_up.findings(usual),
            ),
            Ending::Stopped(reason) => needs_discussion(
                format!("Patch stopped, as {reason}.{}", self.0),
                Findings::default(),
            ),
        };
        Patch { model: Some(bill), ..patch }
    }
}
