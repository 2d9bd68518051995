//! A throwaway checkout of one tree, with the sandbox that its commands run in.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::CommitId;
use tokio::process::Command;

use crate::{
    Rig,
    process::{self, End},
    runner::Invocation,
    sandbox::Walls,
    scratch::Scratch,
};

pub struct Site<'a> {
    rig: &'a Rig,
    files: Snapshot,
    walls: Walls,
    /// For each command.
    limit: Duration,
    _folder: Scratch,
}

impl<'a> Site<'a> {
    /// `files` are the team's own commit `head`, with or without a change that nobody trusts.
    pub fn open(rig: &'a Rig, head: &CommitId, files: &Snapshot, limit: Duration) -> Result<Self> {
        let folder = Scratch::new()?;
        let mut walls = Walls::around(&folder.path().join("checkout"), folder.path())?;
        rig.toolchain.furnish(&mut walls);
        walls.readable.extend(files.repo().check_out(head, files, &walls.checkout)?.alternates()?);
        Ok(Self { rig, files: files.clone(), walls, limit, _folder: folder })
    }

    /// Where crashlane finds what the commands wrote. They may see it under another path.
    pub fn checkout(&self) -> PathBuf {
        self.walls.checkout.clone()
    }

    pub fn files(&self) -> &Snapshot {
        &self.files
    }

    /// How the command ended, and its standard output and error as one text.
    pub async fn run(&mut self, invocation: &Invocation) -> Result<(End, String)> {
        process::run(self.command(invocation)?, self.limit).await
    }

    /// As [`Self::run`], for output that is to be parsed.
    pub async fn run_in_full(&mut self, invocation: &Invocation) -> Result<(End, String)> {
        process::run_in_full(self.command(invocation)?, self.limit).await
    }

    fn command(&self, invocation: &Invocation) -> Result<Command> {
        let mut command =
            self.rig.sandbox.command(&self.walls, &invocation.folder, &invocation.program)?;
        command.args(&invocation.args);
        Ok(command)
    }
}
