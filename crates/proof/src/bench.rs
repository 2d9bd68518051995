//! One tree on the test bench: a fresh checkout and sandbox, made only when a run is not journaled.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_schema::CommitId;
use crashlane_store::Journal;
use serde_json::json;
use tempfile::TempDir;

use crate::{
    Rig, TestRun, process,
    runner::{Invocation, Selection, junit},
    sandbox::Grounds,
};

pub struct Bench<'a> {
    rig: &'a Rig,
    journal: &'a Journal,
    head: &'a CommitId,
    files: Snapshot,
    /// For each run.
    limit: Duration,
    site: Option<(Grounds, TempDir)>,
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
            None => self.check_out().context("cannot make a checkout to test in")?,
        };
        let (grounds, _) = self.site.insert(site);
        let checkout = grounds.checkout();
        for stale in junit::find(&checkout, &invocation.reports)? {
            fs::remove_file(stale)?;
        }

        let command = self.rig.sandbox.command(grounds, &self.rig.toolchain, invocation);
        let (end, mut console) = process::run(command, self.limit).await?;
        let mut report = junit::Report::default();
        let paths = junit::find(&checkout, &invocation.reports)?;
        if paths.is_empty() {
            console
                .push_str(&format!("\nNo report matches {}.\n", invocation.reports.join(" or ")));
        }
        for path in paths {
            if let Err(error) = report.add_file(&path) {
                let name = path.strip_prefix(&checkout)?.display();
                console.push_str(&format!("\n{name} is not a readable JUnit report: {error}\n"));
            }
        }
        Ok(TestRun::new(end, report, console))
    }

    fn check_out(&self) -> Result<(Grounds, TempDir)> {
        let folder = tempfile::Builder::new().prefix("crashlane-").tempdir()?;
        let mut grounds = Grounds::lay_out(folder.path())?;
        let copy = self.files.repo().check_out(self.head, &self.files, &grounds.checkout())?;
        grounds.objects = copy.alternates()?;
        Ok((grounds, folder))
    }
}
