//! Whether a release holds the fix that crashlane once proposed for a crash.

use anyhow::Result;
use crashlane_checkout::Repo;
use crashlane_schema::{CommitId, FailedFix, FollowUp, ProposalStatus, Proposed};

use crate::effect::Change;

/// What crashlane once proposed for a crash.
#[derive(Clone)]
pub struct EarlierFix {
    pub(crate) commit: CommitId,
    merged_as: Option<CommitId>,
    /// What it did to the app's own files.
    pub(crate) change: Change,
    /// The fix's test files, and the name of the regression test that it brought.
    test: Option<(Vec<String>, String)>,
    /// The crash's next recurrence, once this fix is known to have shipped and failed.
    pub(crate) failure: Option<(u32, FailedFix)>,
}

impl EarlierFix {
    /// An open proposal counts too: the ledger does not hear of every merge, and git decides.
    pub fn of(outcome: &Proposed, follow_up: Option<&FollowUp>) -> Option<Self> {
        let (proposal, fix) = (outcome.proposal.as_ref()?, outcome.patch.fix.as_ref());
        let files = fix.iter().flat_map(|fix| &fix.files);
        let tests = Vec::from_iter(files.filter(|it| it.is_test).map(|it| it.path.clone()));
        let diff = fix.map_or("", |fix| &fix.diff);
        let name = fix.and_then(|fix| fix.regression_test.as_ref()?.method());
        // A test of that name may have been there before, as after an earlier fix.
        let lines_with = |sign: char, name: &str| {
            diff.lines().any(|line| line.starts_with(sign) && declares(line, name))
        };
        let name = name.filter(|name| lines_with('+', name) && !lines_with('-', name));
        let failure = follow_up.and_then(|story| {
            let failed = FailedFix {
                branch: proposal.branch.clone(),
                url: proposal.url.clone(),
                release: story.returned.as_ref()?.release.clone().map(|it| it.version),
                summary: fix.map(|fix| fix.summary.clone()),
                diff: fix.map(|fix| fix.diff.clone()),
            };
            Some((outcome.triage.recurrence.saturating_add(1), failed))
        });
        let is_live = matches!(proposal.status, ProposalStatus::Open | ProposalStatus::Merged);
        follow_up.map_or(is_live, |it| it.fate.is_merged() || (it.fate.is_open() && is_live)).then(
            || Self {
                commit: proposal.commit.clone(),
                merged_as: follow_up.and_then(|story| story.merged_as.clone()),
                change: Change::parse(diff, |path| !tests.iter().any(|test| test == path)),
                test: name.map(|name| (tests.clone(), name.to_owned())),
                failure,
            },
        )
    }

    /// Finds as much of the fix as `repo` has.
    pub(crate) fn traces<'a>(&'a self, repo: &'a Repo) -> Result<Traces<'a>> {
        let known = |commit: &CommitId| repo.resolve(commit.as_str());
        let merged_as = self.merged_as.as_ref().map(known).transpose()?.flatten();
        let mut as_merged = Change::default();
        if let Some(commit) = &merged_as
            && let Some(parent) = repo.resolve(&format!("{commit}^"))?
        {
            let diff = repo.snapshot(&parent)?.diff_to(&repo.snapshot(commit)?)?;
            as_merged = Change::parse(&diff, |_| true);
        }
        let commits = merged_as.into_iter().chain(known(&self.commit)?).collect();
        Ok(Traces { fix: self, repo, commits, as_merged })
    }
}

/// All that a fix can be recognised by.
pub(crate) struct Traces<'a> {
    fix: &'a EarlierFix,
    repo: &'a Repo,
    commits: Vec<CommitId>,
    /// With a reviewer's edits.
    as_merged: Change,
}

impl Traces<'_> {
    /// Being merged is not enough, since older releases go on crashing. A squash, a rebase or a
    /// cherry-pick makes another commit, but brings the same lines or the same test.
    pub fn is_in(&self, shipped: &CommitId) -> Result<bool> {
        let Self { fix, repo, commits, as_merged } = self;
        let (own, merged) =
            (fix.change.is_made_in(repo, shipped)?, as_merged.is_made_in(repo, shipped)?);
        if own == Some(true) || merged == Some(true) {
            return Ok(true);
        }
        if let Some((paths, name)) = &fix.test {
            for path in paths {
                if repo.text_at(shipped, path)?.is_some_and(|text| declares(&text, name)) {
                    return Ok(true);
                }
            }
        }
        // A fix that was reverted is still in the history.
        if merged.or(own) == Some(false) {
            return Ok(false);
        }
        for commit in commits {
            if repo.is_ancestor(commit, shipped)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn declares(text: &str, test: &str) -> bool {
    [format!(" {test}("), format!("`{test}`(")].iter().any(|it| text.contains(it))
}
