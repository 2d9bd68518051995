//! A crash's branch: on the remote or, when there is none, in the mirror.

use anyhow::Result;
use crashlane_checkout::{Remote, Repo, Snapshot};
use crashlane_schema::{CommitId, Triage};

use crate::{cascade::commits::under_bump, is_outage, is_shut_out};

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
        Ok(self.fetch(head)? && self.mirror.snapshot(head)?.id() == files.id())
    }

    /// Whether the mirror now has `head`, a commit of this branch.
    pub fn fetch(&self, head: &CommitId) -> Result<bool> {
        let is_here = || anyhow::Ok(self.mirror.resolve(head.as_str())?.is_some());
        if let Some(remote) = self.remote
            && !is_here()?
        {
            self.mirror.fetch(remote, &self.full_name())?;
        }
        is_here()
    }

    /// The commit of `triage`'s fix: `head`, or what lies under the version bump of a library.
    pub fn fix_at(&self, head: &CommitId, triage: &Triage) -> Result<CommitId> {
        if triage.library.is_none() {
            return Ok(head.clone());
        }
        if let Some(remote) = self.remote
            && self.mirror.resolve(head.as_str())?.is_none()
        {
            // By its hash, since a merge may have deleted the branch.
            let fetched = self.mirror.fetch(remote, head.as_str());
            match fetched.or_else(|_| self.mirror.fetch(remote, &self.full_name())) {
                Err(error) if is_outage(&error) || is_shut_out(&error) => return Err(error),
                _ if self.mirror.resolve(head.as_str())?.is_none() => return Ok(head.clone()),
                _ => {}
            }
        }
        under_bump(self.mirror, head)
    }

    /// Deletes it, unless it has left `expected` since that was read.
    pub fn delete(&self, expected: &CommitId) -> Result<()> {
        let remote = self.remote.cloned().unwrap_or_else(|| self.mirror.as_remote());
        self.mirror.delete_branch(&remote, &self.name, expected)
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
            Err(error) if !is_shut_out(&error) && has_landed() => Ok(()),
            pushed => pushed,
        }
    }

    fn full_name(&self) -> String {
        format!("refs/heads/{}", self.name)
    }
}
