//! Candidates from git: crash fixes and reverts in the same files, or of the same exception.

use std::collections::HashSet;

use anyhow::{Context, Result};
use crashlane_checkout::{Commit, Repo};
use crashlane_schema::{CommitId, Precedent, PrecedentSource};

use super::{Candidate, closest, likeness::Signs};
use crate::Subject;

/// How many of the newest commits each search looks at.
const MOST_COMMITS: usize = 300;

/// The history of the branch that a fix goes to.
pub struct History<'a> {
    repo: &'a Repo,
    head: &'a CommitId,
}

impl<'a> History<'a> {
    pub fn of(Subject { triage, fix, target }: Subject<'a>) -> Result<Self> {
        let head = &fix.target(triage).context("the fix has no target")?.commit;
        Ok(Self { repo: target.repo(), head })
    }

    /// `known` commits are already told of in another way.
    pub fn find(&self, signs: &Signs<'_>, known: &[CommitId]) -> Result<Vec<Candidate>> {
        let paths = Vec::from_iter(signs.paths.iter().copied());
        let heads = std::slice::from_ref(self.head);
        let in_files = self.repo.commits_changing(heads, &paths, MOST_COMMITS)?;
        let in_file_ids: HashSet<CommitId> = in_files.iter().map(|it| it.id.clone()).collect();
        let naming =
            signs.exception.map(|it| self.repo.commits_saying(self.head, it, MOST_COMMITS));
        let is_incident = |commit: &Commit| {
            commit.is_about_a_crash() || commit.subject.to_lowercase().starts_with("revert")
        };
        let commits = in_files.into_iter().filter(is_incident);
        let commits = commits.chain(naming.transpose()?.unwrap_or_default());

        let mut seen: HashSet<CommitId> = known.iter().cloned().collect();
        let mut compared = Vec::new();
        // A merge only repeats what the commit that it brings in says.
        for commit in commits.filter(|commit| !commit.subject.starts_with("Merge ")) {
            if seen.insert(commit.id.clone()) && !commit.is_shallow_boundary {
                let message = self.repo.message(&commit.id)?;
                let mut likeness = signs.named_in(&message);
                if in_file_ids.contains(&commit.id) {
                    likeness = likeness.in_the_same_file();
                }
                compared.push((likeness, (commit, message)));
            }
        }

        let mut candidates = Vec::new();
        for (likeness, (commit, message)) in closest(compared) {
            let since = self.undoing(&commit.id)?;
            let since = since.as_deref().unwrap_or("No later commit says that it reverts it.");
            let precedent = Precedent {
                ending: Some(format!("Committed on {}. {since}", commit.committed.strftime("%F"))),
                source: PrecedentSource::Commit { commit: commit.id },
                title: commit.subject,
                likeness: likeness.words(),
            };
            candidates.push(Candidate::new(precedent, &likeness, &message));
        }
        Ok(candidates)
    }

    /// A sentence about the commit that reverted `commit`, if one did.
    pub fn undoing(&self, commit: &CommitId) -> Result<Option<String>> {
        let words = format!("This reverts commit {commit}");
        Ok(self.repo.commits_saying(self.head, &words, 1)?.pop().map(|revert| {
            format!("{} reverted it on {}.", revert.id.short(), revert.committed.strftime("%F"))
        }))
    }
}
