//! One tree on the test bench: a fresh checkout and sandbox, made only when a run is not journaled.

use std::time::Duration;

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_schema::{CommitId, StepKind};
use crashlane_store::{
    DiskFull, Journal,
    turn::{self, Need, Stopwatch, Turn},
};
use serde_json::{Value, json};

use crate::{
    End, Rig, TestRun,
    downloads::{Fetched, fetch},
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
    /// After `site`, so that no other crash builds until that is gone.
    machine: Option<Turn>,
    runs: u32,
    options: Vec<String>,
}

impl<'a> Bench<'a> {
    pub fn new(
        rig: &'a Rig,
        journal: &'a Journal,
        head: &'a CommitId,
        files: Snapshot,
        limit: Duration,
    ) -> Self {
        Self {
            rig,
            journal,
            head,
            files,
            limit,
            site: None,
            machine: None,
            runs: 0,
            options: Vec::new(),
        }
    }

    /// With more arguments for the runner. A download gets none of them.
    pub fn with_options(self, options: Vec<String>) -> Self {
        Self { options, ..self }
    }

    pub async fn run(&mut self, selection: &Selection<'_>) -> Result<TestRun> {
        self.run_until(selection, |_| true).await
    }

    /// As [`Self::run`], but the journal keeps only a result that `is_final` accepts.
    pub async fn run_until(
        &mut self,
        selection: &Selection<'_>,
        is_final: impl Fn(&TestRun) -> bool,
    ) -> Result<TestRun> {
        let ((invocation, request), journal) = (self.next_request(selection)?, self.journal);
        let live = async {
            if self.files.id() == self.own()?.id() && matches!(selection, Selection::ModulesOf(_)) {
                self.run_shared(selection, (&invocation, &request), &is_final).await
            } else {
                self.run_live(selection, &invocation).await
            }
        };
        journal.step_if(StepKind::Tests, &request, Box::pin(live), &is_final).await
    }

    /// As [`Self::run`], where `earlier` was a run of this tree that held every test of `selection`.
    pub async fn reuse(&mut self, selection: &Selection<'_>, earlier: TestRun) -> Result<TestRun> {
        let (_, request) = self.next_request(selection)?;
        let live = async {
            self.rig.workshop.count(|builds| builds.reused += 1);
            Ok(earlier)
        };
        self.journal.step(StepKind::Tests, &request, live).await
    }

    fn next_request(&mut self, selection: &Selection<'_>) -> Result<(Invocation, Value)> {
        let mut invocation = self.rig.runner.invocation(selection, &self.files)?;
        invocation.args.extend(self.options.iter().cloned());
        // Numbered, so that a repeat really runs.
        self.runs += 1;
        let request =
            json!({ "tree": self.files.id(), "invocation": invocation, "run": self.runs });
        Ok((invocation, request))
    }

    /// The unmodified commit's own tests, which are run once for all its crashes.
    async fn run_shared(
        &mut self,
        selection: &Selection<'_>,
        (tests, request): (&Invocation, &Value),
        is_final: impl Fn(&TestRun) -> bool,
    ) -> Result<TestRun> {
        let (rig, build) = (self.rig, self.rig.build_key(self.head));
        let key = format!("{build} {:?} {request}", (rig.timeout, &rig.working_copy));
        // If its build is gone, this is the run that makes it again.
        let is_built = || !rig.keeps_builds() || rig.workshop.build(&build).is_some();
        let known = || rig.workshop.baseline(&key).filter(|(run, _)| is_final(run) && is_built());
        // Whoever has the machine may be making this very run.
        if known().is_none() {
            self.take_machine().await;
        }
        if let Some((run, time)) = known() {
            rig.workshop.count(|builds| builds.reused += 1);
            self.journal.borrow_time(time);
            return Ok(run);
        }
        let watch = Stopwatch::start();
        let run = self.run_live(selection, tests).await?;
        if is_final(&run) {
            rig.workshop.keep_baseline(key, &run, watch.elapsed());
        }
        Ok(run)
    }

    async fn take_machine(&mut self) {
        if self.machine.is_none() {
            self.machine = Some(turn::take(Need::Machine).await);
        }
    }

    async fn run_live(&mut self, selection: &Selection<'_>, tests: &Invocation) -> Result<TestRun> {
        self.take_machine().await;
        if self.site.is_none() && self.is_worth_warming()? {
            let mut own =
                Self::new(self.rig, self.journal, self.head, self.own()?, self.rig.timeout);
            own.run_supplied(selection, &self.existing_tests(selection)?).await?;
        }
        self.run_supplied(selection, tests).await
    }

    /// A commit that is tested a second time will be tested often. Its build is usually there
    /// already, but not when the journal answered for its existing tests.
    fn is_worth_warming(&self) -> Result<bool> {
        let (workshop, key) = (&self.rig.workshop, self.rig.build_key(self.head));
        Ok(self.rig.keeps_builds()
            && self.files.id() != self.own()?.id()
            && workshop.build(&key).is_none()
            && workshop.count_cold_start(&key) > 1)
    }

    /// Runs `tests` offline, and once more if they lacked something that could be downloaded.
    async fn run_supplied(
        &mut self,
        selection: &Selection<'_>,
        tests: &Invocation,
    ) -> Result<TestRun> {
        let (rig, head, own) = (self.rig, self.head, self.own()?);
        let Some(downloads) = rig.runner.downloads() else {
            return self.run_offline(selection, tests).await;
        };
        let mut trouble = match downloads.command_for_tool(&own)? {
            Some(command) => fetch(rig, head, &own, &command).await?.trouble,
            None => None,
        };

        let is_lacking = |run: &TestRun| {
            let has_failed =
                run.end != End::Exited(0) || run.cases.iter().any(|case| case.trace().is_some());
            has_failed && downloads.are_missed_by(run)
        };
        let mut run = self.run_offline(selection, tests).await?;
        if is_lacking(&run) {
            // Its daemon would only take memory, and knows nothing of what is about to arrive.
            self.site = None;
            let command = downloads.command_for(self.existing_tests(selection)?);
            let Fetched { has_run, trouble: latest } = fetch(rig, head, &own, &command).await?;
            if has_run {
                run = self.run_offline(selection, tests).await?;
            }
            trouble = latest.or(trouble);
        }
        if let Some(trouble) = trouble.filter(|_| is_lacking(&run)) {
            run.console.push_str(&format!("\n{trouble}\n"));
        }
        Ok(run)
    }

    async fn run_offline(
        &mut self,
        selection: &Selection<'_>,
        tests: &Invocation,
    ) -> Result<TestRun> {
        let site = match self.site.take() {
            Some(site) => site,
            None => Site::open(self.rig, self.head, &self.files, &selection.paths(), self.limit)
                .context("cannot make a checkout to test in")?,
        };
        let site = self.site.insert(site);
        let mut run = self.rig.runner.run(tests, site).await?;
        let words = if run.end == End::Exited(0) { "" } else { &run.console };
        // Measured while the checkout stands. If the disk has room without it, only this crash fails.
        if let Some(full) = DiskFull::behind(words, None) {
            self.site = None;
            return Err(full.into());
        }
        if run.end != End::Exited(0) {
            run.console.extend(site.gaps.iter().map(|gap| format!("\n{gap}\n")));
        }
        Ok(run)
    }

    /// Every test that the unmodified commit has in the modules of `selection`.
    fn existing_tests(&self, selection: &Selection<'_>) -> Result<Invocation> {
        self.rig.runner.invocation(&Selection::ModulesOf(&selection.paths()), &self.own()?)
    }

    fn own(&self) -> Result<Snapshot> {
        self.files.repo().snapshot(self.head)
    }
}
