//! Whether a crash came from a release that already held its fix.

use anyhow::Result;
use crashlane_checkout::Repo;
use crashlane_schema::{CommitId, ProposalStatus, Proposed};

/// What crashlane once proposed for a crash.
#[derive(Clone)]
pub struct EarlierFix {
    pub(crate) commit: CommitId,
    /// The fix's test files, and the name of its regression test.
    test: Option<(Vec<String>, String)>,
}

impl EarlierFix {
    /// An open proposal counts too: the ledger does not hear of every merge, and git decides.
    pub fn of(outcome: &Proposed) -> Option<Self> {
        let proposal = outcome.proposal.as_ref()?;
        let test = outcome.patch.fix.as_ref().and_then(|fix| {
            let files = fix.files.iter().filter(|file| file.is_test);
            let name = fix.regression_test.as_ref()?.method()?.to_owned();
            Some((files.map(|file| file.path.clone()).collect(), name))
        });
        matches!(proposal.status, ProposalStatus::Open | ProposalStatus::Merged)
            .then(|| Self { commit: proposal.commit.clone(), test })
    }

    /// Being merged is not enough, since older releases go on crashing. A squash or a rebase makes
    /// another commit, but brings the same test.
    pub(crate) fn is_in(&self, repo: &Repo, shipped: &CommitId) -> Result<bool> {
        if repo.resolve(self.commit.as_str())?.is_some()
            && repo.merge_base(&self.commit, shipped)?.as_ref() == Some(&self.commit)
        {
            return Ok(true);
        }
        let Some((paths, name)) = &self.test else { return Ok(false) };
        let files = repo.snapshot(shipped)?;
        let declarations = [format!(" {name}("), format!("`{name}`(")];
        for path in paths {
            if files.text(path)?.is_some_and(|text| declarations.iter().any(|it| text.contains(it)))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
