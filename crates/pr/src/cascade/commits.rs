//! A version bump in git: a commit of its own, above any fix, which says that it is one.
//!
//! So the fix's commit stays the one that was proven, and no state is needed to tell the two apart.

use anyhow::Result;
use crashlane_checkout::{Repo, Snapshot};
use crashlane_schema::{CommitId, digest};
use jiff::Timestamp;

const TRAILER: &str = "Crashlane-Bump: ";
/// How many times a person may have brought a branch up to date.
const MOST_ABOVE_BUMP: usize = 20;

pub fn bump(
    (parent, before): (&CommitId, &Snapshot),
    after: &Snapshot,
    message: &str,
    now: Timestamp,
) -> Result<CommitId> {
    let message = format!("{message}\n\n{TRAILER}{}\n", mark(before, after)?);
    after.repo().commit(after, parent, &message, now)
}

/// The bump is kept out of it, since merging by rebase drops a merge commit.
pub fn catch_up(
    (fix, target): (&CommitId, &CommitId),
    merged: &Snapshot,
    now: Timestamp,
) -> Result<CommitId> {
    let message = format!("Merge the target, whose version has changed\n\n{TRAILER}merge\n");
    merged.repo().commit_tree(merged.id(), &[fix, target], &message, now)
}

/// `head` without the bump that crashlane has put on it.
pub fn under_bump(repo: &Repo, head: &CommitId) -> Result<CommitId> {
    let mut commit = head.clone();
    while repo.is_by_crashlane(&commit)?
        && mark_of(repo, &commit)?.is_some()
        && let Some(parent) = first_parent(repo, &commit)?
    {
        commit = parent;
    }
    Ok(commit)
}

/// The files before and after the bump under `head`, even if it was rebased, unless it was edited.
pub fn unedited_bump(repo: &Repo, head: &CommitId) -> Result<Option<(Snapshot, Snapshot)>> {
    let mut commit = head.clone();
    for _ in 0..MOST_ABOVE_BUMP {
        let Some(parent) = first_parent(repo, &commit)? else { break };
        if let Some(written) = mark_of(repo, &commit)? {
            let (before, after) = (repo.snapshot(&parent)?, repo.snapshot(&commit)?);
            return Ok((written == mark(&before, &after)?).then_some((before, after)));
        }
        commit = parent;
    }
    Ok(None)
}

fn first_parent(repo: &Repo, commit: &CommitId) -> Result<Option<CommitId>> {
    Ok(repo.describe(commit)?.parents.into_iter().next())
}

fn mark_of(repo: &Repo, commit: &CommitId) -> Result<Option<String>> {
    let message = repo.message(commit)?;
    Ok(message.lines().next_back().and_then(|line| line.strip_prefix(TRAILER)).map(Into::into))
}

fn mark(before: &Snapshot, after: &Snapshot) -> Result<String> {
    let changes = before.changes_to(after)?;
    let files = changes.iter().map(|it| Ok((&it.path, after.blob_id(&it.path)?)));
    Ok(digest(&files.collect::<Result<Vec<_>>>()?)[..16].to_owned())
}
