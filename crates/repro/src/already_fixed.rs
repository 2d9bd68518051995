//! Finds the commit from which on a test passes.

use std::collections::HashMap;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_proof::{Change, Prover};
use crashlane_schema::{AlreadyFixed, CommitId, TestId};

/// Each is a build. They are enough to search a few thousand commits.
const MAX_PROBES: usize = 16;

pub struct Bisection<'a> {
    prover: &'a Prover<'a>,
    target: &'a Snapshot,
    with_test: &'a Snapshot,
    test: &'a TestId,
    /// `None` where the test could not be run.
    passes: HashMap<CommitId, Option<bool>>,
}

impl<'a> Bisection<'a> {
    pub fn new(
        prover: &'a Prover<'a>,
        target: &'a Snapshot,
        with_test: &'a Snapshot,
        test: &'a TestId,
    ) -> Self {
        Self { prover, target, with_test, test, passes: HashMap::new() }
    }

    /// The test fails at `shipped` and passes at `head`. Triage's `guess` is tried first.
    pub async fn find(
        mut self,
        shipped: &CommitId,
        head: &CommitId,
        guess: Option<&CommitId>,
    ) -> Result<AlreadyFixed> {
        self.passes.extend([(shipped.clone(), Some(false)), (head.clone(), Some(true))]);
        let mut commit = match guess {
            Some(guess) if self.is_turning_point(guess).await? => Some(guess.clone()),
            _ => self.search(shipped, head).await?,
        };
        let repo = self.target.repo();
        // A merge only brings the fix; the commit that made it is on the merged branch.
        while let Some(merge) = &commit
            && let [mainline, branch] = &repo.describe(merge)?.parents[..]
            && let Some(inner) = self.search(mainline, branch).await?
        {
            commit = Some(inner);
        }
        let subject = commit.as_ref().map(|commit| repo.describe(commit)).transpose()?;
        Ok(AlreadyFixed { commit, subject: subject.map(|commit| commit.subject) })
    }

    /// Searches the first parents of `head` that `old` lacks.
    async fn search(&mut self, old: &CommitId, head: &CommitId) -> Result<Option<CommitId>> {
        let commits = self.target.repo().commits_between(old, head, &[])?;
        let parents: HashMap<_, _> =
            commits.iter().map(|commit| (&commit.id, commit.parents.first())).collect();
        let line = std::iter::successors(Some(head), |commit| *parents.get(commit)?);
        let newest_first: Vec<_> = line.filter(|commit| parents.contains_key(commit)).collect();

        let (mut passing, mut failing) = (0, newest_first.len());
        while passing + 1 < failing {
            let middle = passing.midpoint(failing);
            match self.probe(newest_first[middle]).await? {
                Some(true) => passing = middle,
                _ => failing = middle,
            }
        }
        Ok(match newest_first.get(passing) {
            Some(&commit) if self.is_turning_point(commit).await? => Some(commit.clone()),
            _ => None,
        })
    }

    async fn is_turning_point(&mut self, commit: &CommitId) -> Result<bool> {
        let parents = self.target.repo().describe(commit)?.parents;
        let Some(parent) = parents.first() else { return Ok(false) };
        Ok(self.probe(commit).await? == Some(true) && self.probe(parent).await? == Some(false))
    }

    async fn probe(&mut self, commit: &CommitId) -> Result<Option<bool>> {
        if let Some(&known) = self.passes.get(commit) {
            return Ok(known);
        } else if self.passes.len() >= MAX_PROBES + 2 {
            return Ok(None);
        }
        let files = self.target.repo().snapshot(commit)?;
        let passes = match files.picked(self.target, self.with_test, commit)? {
            Some(with_test) => {
                let change = Change::between(&files, &with_test)?;
                self.prover.passes_at(commit, &change, self.test).await?
            }
            None => None,
        };
        self.passes.insert(commit.clone(), passes);
        Ok(passes)
    }
}
