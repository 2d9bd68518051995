//! Says where a run is, as log events whose fields the command line turns into progress.

use crashlane_schema::{Stage, Triage};

pub(crate) fn stage(stage: Stage) {
    // The queue comes after the last crash.
    let place = (stage == Stage::Queue).then_some("");
    tracing::info!(stage = stage.as_str(), place);
}

/// The next crash is the `number`th of `total`.
pub(crate) fn crash(number: usize, total: usize) {
    tracing::info!(place = format!("{number}/{total}"));
}

pub(crate) fn take_up(triage: &Triage) {
    let title = format!("{}: {}", triage.app, triage.crash.title());
    tracing::info!(stage = Stage::Repro.as_str(), title);
}
