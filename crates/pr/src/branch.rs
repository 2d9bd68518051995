//! A crash's branch: on the remote or, when there is none, in the mirror.

use anyhow::Result;
use crashlane_checkout::{Remote, Repo, Snapshot};
use crashlane_schema::CommitId;

pub struct Branch<'a> {
    pub name: String,
    pub mirror: &'a Repo,
    pub remote: Option<&'a Remote>,
}

impl Branch<'_> {
    /// Where a person finds it.
    pub fn repository(&self) -> String {
        self.remote.map_or_else(|| self.mirror.git_dir().display().to_string(), Remote::name)
    }

    pub fn head(&self) -> Result<Option<CommitId>> {
        match self.remote {
            Some(remote) => self.mirror.remote_branch(remote, &self.name),
            None => self.mirror.resolve(&self.full_name()),
        }
    }

    /// Whether `head`, a commit of this branch, has exactly these files.
    pub fn holds(&self, head: &CommitId, files: &Snapshot) -> Result<bool> {
        let is_here = || anyhow::Ok(self.mirror.resolve(head.as_str())?.is_some());
        if let Some(remote) = self.remote
            && !is_here()?
        {
            self.mirror.fetch(remote, &self.full_name())?;
        }
        Ok(is_here()? && self.mirror.snapshot(head)?.id() == files.id())
    }

    /// Moves it to `commit`, unless it has left `expected` since that was read.
    pub fn advance(&self, expected: Option<&CommitId>, commit: &CommitId) -> Result<()> {
        if expected == Some(commit) {
            return Ok(());
        }
        let Some(remote) = self.remote else {
            return self.mirror.set_ref(&self.full_name(), commit);
        };
        // A connection can drop after the remote has taken the push.
        let has_landed = || self.head().is_ok_and(|head| head.as_ref() == Some(commit));
        match self.mirror.push(remote, commit, &self.name, expected) {
            Err(error) if !crate::is_shut_out(&error) && has_landed() => Ok(()),
            pushed => pushed,
        }
    }

    fn full_name(&self) -> String {
        format!("refs/heads/{}", self.name)
    }
}
