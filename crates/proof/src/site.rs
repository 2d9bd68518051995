//! A throwaway checkout of one tree, with the sandbox that its commands run in.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::CommitId;
use tempfile::TempDir;

use crate::{
    Rig,
    process::{self, End},
    runner::Invocation,
    sandbox::Grounds,
};

pub struct Site<'a> {
    rig: &'a Rig,
    grounds: Grounds,
    /// For each command.
    limit: Duration,
    _folder: TempDir,
}

impl<'a> Site<'a> {
    /// `files` are the team's own commit `head`, with or without a change that nobody trusts.
    pub fn open(rig: &'a Rig, head: &CommitId, files: &Snapshot, limit: Duration) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("crashlane-").tempdir()?;
        let mut grounds = Grounds::lay_out(folder.path())?;
        let copy = files.repo().check_out(head, files, &grounds.checkout())?;
        grounds.objects = copy.alternates()?;
        Ok(Self { rig, grounds, limit, _folder: folder })
    }

    /// Where crashlane finds what the commands wrote. They may see it under another path.
    pub fn checkout(&self) -> PathBuf {
        self.grounds.checkout()
    }

    /// How the command ended, and its standard output and error as one text.
    pub async fn run(&mut self, invocation: &Invocation) -> Result<(End, String)> {
        let command = self.rig.sandbox.command(&self.grounds, &self.rig.toolchain, invocation);
        process::run(command, self.limit).await
    }
}
