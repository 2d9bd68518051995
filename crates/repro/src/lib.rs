//! The Repro stage: a root-cause hypothesis, and a test that crashes as production did.
//!
//! It reads the target commit and the history since the release, talks to the model, and runs
//! tests through the proof.

mod already_fixed;
mod analysis;
mod evidence;
mod nearest_test;
mod reproduce;
mod slice;
mod trail;

pub use analysis::analyze;
use crashlane_schema::{Bucket, Findings, Location, Repro, ReproStatus, Triage};
pub use evidence::gather;
pub use reproduce::reproduce;

/// Where a model would start reading, or why none should be paid to.
pub fn focus(triage: &Triage) -> Result<&Location, String> {
    if let Some(lack) = triage.crash.lack_of_symbols() {
        Err(lack)
    } else if triage.bucket == Bucket::External {
        Err("no app code is implicated".into())
    } else {
        triage.focus().ok_or_else(|| NO_SITE.into())
    }
}

/// Where a test must crash, or why none can.
pub fn site(triage: &Triage) -> Result<&Location, String> {
    focus(triage)?;
    triage.crash_site.as_ref().ok_or_else(|| NO_SITE.into())
}

const NO_SITE: &str = "the failing code was not found on the target branch";

pub fn skipped(reason: impl Into<String>, findings: Findings, basis: String) -> Repro {
    Repro {
        status: ReproStatus::Skipped,
        reason: reason.into(),
        findings,
        test: None,
        already_fixed: None,
        evidence: None,
        model: None,
        transcript: None,
        basis,
    }
}
