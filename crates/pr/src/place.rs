//! One proposal's branch, with its pull request or the file that stands in for one.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::{Snapshot, file_name};
use crashlane_schema::{CommitId, Proposal, ProposalStatus};

use crate::{
    Description, Destination, Draft, Forge, PullRequest, PullState, branch::Branch, for_every_fix,
};

/// Where one crash's proposal stands, or will.
pub(crate) struct Place<'a> {
    pub branch: Branch<'a>,
    description_file: PathBuf,
}

impl<'a> Place<'a> {
    pub fn new(name: String, to: &Destination<'a>) -> Self {
        Self {
            description_file: to.descriptions.join(format!("{}.md", file_name(&name))),
            branch: Branch { name, mirror: to.mirror, remote: to.remote },
        }
    }

    pub async fn pull_request(&self, forge: &dyn Forge) -> Result<Option<PullRequest>> {
        let pulls = forge.pull_requests(&self.branch.name).await.map_err(for_every_fix)?;
        Ok(pulls.into_iter().min_by_key(|pull| pull.state))
    }

    pub async fn open(&self, forge: &dyn Forge, draft: &Draft<'_>) -> Result<PullRequest> {
        let pull = match forge.open_draft(draft).await.map_err(for_every_fix) {
            Ok(pull) => pull,
            Err(error) if crate::is_shut_out(&error) => return Err(error),
            // Creation has no idempotency key: the forge may have acted, or another run has.
            Err(error) => self.pull_request(forge).await.ok().flatten().ok_or(error)?,
        };
        ensure!(
            pull.state != PullState::Ready,
            "{} is ready for review, although crashlane asked for a draft; convert or close it",
            pull.url
        );
        Ok(pull)
    }

    pub fn describe(&self, description: &Description) -> Result<()> {
        self.write(&description.document())
    }

    /// The file that stands in for its pull request, if there is one.
    pub fn file(&self) -> Option<String> {
        self.description_file.is_file().then(|| self.description_file.display().to_string())
    }

    /// `edit` gives `None` to leave it as it is.
    pub fn edit_file(&self, edit: impl FnOnce(&str) -> Option<String>) -> Result<()> {
        let old = fs::read_to_string(&self.description_file).unwrap_or_default();
        edit(&old).map_or(Ok(()), |new| self.write(&new))
    }

    pub fn remove_file(&self) -> Result<()> {
        let Some(file) = self.file() else { return Ok(()) };
        fs::remove_file(&file).with_context(|| format!("cannot delete {file}"))
    }

    fn write(&self, text: &str) -> Result<()> {
        let file = &self.description_file;
        let partial = file.with_extension("partial");
        file.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&partial, text))
            .and_then(|()| fs::rename(&partial, file))
            .with_context(|| format!("cannot write {}; make its folder writable", file.display()))
    }

    /// A description names the commit that it is about.
    pub fn is_described(&self, commit: &CommitId) -> bool {
        fs::read_to_string(&self.description_file).is_ok_and(|text| text.contains(commit.short()))
    }

    pub fn compared(&self, pull: PullRequest, files: &Snapshot) -> Result<Proposal> {
        let is_open = matches!(pull.state, PullState::Draft | PullState::Ready);
        let holds_fix = is_open && self.branch.holds(&pull.head, files)?;
        Ok(self.reviewed(pull, holds_fix))
    }

    pub fn reviewed(&self, pull: PullRequest, holds_fix: bool) -> Proposal {
        let status = match pull.state {
            PullState::Draft | PullState::Ready if holds_fix => ProposalStatus::Open,
            PullState::Draft | PullState::Ready => ProposalStatus::Existing,
            PullState::Merged => ProposalStatus::Merged,
            PullState::Closed => ProposalStatus::Closed,
        };
        Proposal {
            status,
            branch: self.branch.name.clone(),
            commit: pull.head,
            url: Some(pull.url),
            repository: None,
            description_file: None,
        }
    }

    /// A branch with no pull request.
    pub fn local(&self, status: ProposalStatus, commit: CommitId) -> Proposal {
        let file = self.is_described(&commit).then(|| self.description_file.display().to_string());
        Proposal {
            status,
            branch: self.branch.name.clone(),
            commit,
            url: None,
            repository: Some(self.branch.repository()),
            description_file: file,
        }
    }
}
