//! The two agents that read a finished fix: Review looks for faults, and Runbook for precedents.
//!
//! It reads the target commit, its history and earlier proposals, and talks to the model. It writes
//! to the journal, and objects to crashlane's own mirror. It changes no fix, and runs no code.

mod listing;
mod review;
mod runbook;

use crashlane_checkout::Snapshot;
use crashlane_schema::{Fix, Triage};
pub use review::{review, unreviewed};
pub use runbook::{Candidate, candidates, runbook};

/// Both agents' system prompt.
const SYSTEM_PROMPT: &str = "reader.md";

/// A fix, with the crash that it is for and the files that its diff applies to.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub triage: &'a Triage,
    pub fix: &'a Fix,
    pub target: &'a Snapshot,
}
