//! One tree on the test bench: a fresh checkout and sandbox, made only when a run is not journaled.

use std::time::Duration;

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_schema::CommitId;
use crashlane_store::Journal;
use serde_json::json;

use crate::{
    Rig, TestRun,
    runner::{Invocation, Selection},
    site::Site,
};

pub struct Bench<'a> {
    rig: &'a Rig,
    journal: &'a Journal,
    head: &'a CommitId,
    files: Snapshot,
    /// For each run.
    limit: Duration,
    site: Option<Site<'a>>,
    runs: u32,
}

impl<'a> Bench<'a> {
    pub fn new(
        rig: &'a Rig,
        journal: &'a Journal,
        head: &'a CommitId,
        files: Snapshot,
        limit: Duration,
    ) -> Self {
        Self { rig, journal, head, files, limit, site: None, runs: 0 }
    }

    pub async fn run(&mut self, selection: &Selection<'_>) -> Result<TestRun> {
        self.run_until(selection, |_| true).await
    }

    /// As [`Self::run`], but the journal keeps only a result that `is_final` accepts.
    pub async fn run_until(
        &mut self,
        selection: &Selection<'_>,
        is_final: impl FnOnce(&TestRun) -> bool,
    ) -> Result<TestRun> {
        let invocation = self.rig.runner.invocation(selection, &self.files)?;
        // Numbered, so that a repeat really runs.
        self.runs += 1;
        let request =
            json!({ "tree": self.files.id(), "invocation": invocation, "run": self.runs });
        let journal = self.journal;
        journal.step_if("tests", &request, self.run_live(&invocation), is_final).await
    }

    async fn run_live(&mut self, invocation: &Invocation) -> Result<TestRun> {
        let site = match self.site.take() {
            Some(site) => site,
            None => Site::open(self.rig, self.head, &self.files, self.limit)
                .context("cannot make a checkout to test in")?,
        };
        self.rig.runner.run(invocation, self.site.insert(site)).await
    }
}
