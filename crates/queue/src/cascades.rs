//! The cascades that the queue shows.

use anyhow::Result;
use crashlane_schema::{Cascade, CascadeStep, RunId};
use crashlane_store::Store;

pub(crate) const TITLE: &str = "Cascades";
pub(crate) const MEANING: &str = "merge in this order, and publish each before the next";

/// Those that wait for someone, and those that `run` ended. The last to change is first.
pub(crate) fn load(store: &Store, run: &RunId) -> Result<Vec<Cascade>> {
    let stored = store.cascades()?.into_iter().rev();
    let stored = stored.filter(|it| !run.time().is_some_and(|now| it.is_abandoned(now)));
    Ok(stored.filter(|it| it.run == *run || !it.body.is_finished()).map(|it| it.body).collect())
}

pub(crate) fn title(cascade: &Cascade) -> String {
    format!("{}: {}", cascade.key.app, cascade.title)
}

/// Where a person reads its draft.
pub(crate) fn place(step: &CascadeStep) -> Option<&str> {
    step.url.as_deref().or(step.description_file.as_deref())
}

pub(crate) fn left_to_do(cascade: &Cascade) -> impl Iterator<Item = String> {
    cascade.left_to_do.iter().map(|left| format!("{}: {}", left.repository, left.reason))
}
