//! Says where a run is, as log events whose fields the command line turns into progress.

use std::fmt::Display;

use crashlane_proof::Builds;
use crashlane_schema::{CrashKey, ProposalStatus, Proposed, RunId, Stage, Triage};
use tracing::Span;

pub(crate) fn stage(stage: Stage) {
    // The queue comes after the last crash.
    let place = (stage == Stage::Queue).then_some("");
    tracing::info!(stage = stage.as_str(), place);
}

/// The next crash is the `number`th of `total`.
pub(crate) fn crash(number: usize, total: usize) {
    tracing::info!(place = format!("{number}/{total}"));
}

/// As [`crash`], for all that is logged inside it, whatever other crashes say meanwhile.
pub(crate) fn at(number: usize, total: usize) -> Span {
    tracing::error_span!("place", place = format!("{number}/{total}"))
}

pub(crate) fn take_up(triage: &Triage) {
    let title = format!("{}: {}", triage.app, triage.crash.title());
    decided("taken_up", &triage.key(), format_args!("priority {}", triage.priority));
    tracing::info!(stage = Stage::Repro.as_str(), app = %triage.app, crash = %triage.crash.id, title);
}

/// Names the crash in all that is logged inside it, under any filter.
pub(crate) fn about(run: &RunId, CrashKey { app, crash }: &CrashKey) -> Span {
    tracing::error_span!("crash", %run, %app, %crash)
}

/// `decision` is one of the words that docs/operations.md lists.
pub(crate) fn decided(decision: &str, CrashKey { app, crash }: &CrashKey, why: impl Display) {
    tracing::info!(mark = "decision", decision, %app, %crash, "{why}");
}

pub(crate) fn built(builds: Option<Builds>) {
    builds.inspect(|builds| tracing::info!("{builds}"));
}

pub(crate) fn finished(Proposed { triage, repro, patch, proposal, held, .. }: &Proposed) {
    let (decision, why) = match (proposal, held) {
        (Some(it), _) => {
            let is_new = it.status == ProposalStatus::Open;
            (
                if is_new { "opened" } else { "already_proposed" },
                it.url.as_ref().unwrap_or(&it.branch),
            )
        }
        (None, Some(why)) => ("held", why),
        (None, None) => {
            ("no_fix", if patch.model.is_some() { &patch.reason } else { &repro.reason })
        }
    };
    decided(decision, &triage.key(), why);
}
