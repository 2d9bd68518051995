//! The five gates in order. Each tree is tested in a fresh checkout and sandbox.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_schema::{
    Caution, CautionKind, CommitId, Gate, LineBasis, Location, Proof, Scope, TestId, Triage,
    Verdict,
};
use crashlane_store::Journal;

use crate::{
    Change, Outcome, Rig, TestRun, Unavailable,
    audit::read_cautions,
    bench::Bench,
    existing_tests,
    fixed::check_fixed,
    gates::{Gates, SOUND},
    proxy,
    reproduction::{self, Reproduction},
    runner::Selection,
    soundness,
    source::tests::TestSource,
    uncalled::uncalled,
};

/// How often a crash must show, and a fix must hold.
pub const REPEATS: usize = 3;

const PROXY: &str = "The test is a proxy: it shows that the work left its caller's thread, not \
                     that the app stopped freezing.";

/// Judges changes to the target commit against one crash.
pub struct Prover<'a> {
    pub(crate) rig: &'a Rig,
    journal: &'a Journal,
    pub triage: &'a Triage,
    pub(crate) site: &'a Location,
    pub head: &'a CommitId,
    /// The tree of `head`.
    pub target: &'a Snapshot,
    /// How long a run may take before it counts as hanging.
    patience: Cell<Duration>,
}

/// A proof, with the compiler's or runner's own words if it failed.
pub struct Trial {
    pub proof: Proof,
    pub output: String,
}

/// Why the existing tests show nothing, even on the unchanged target.
pub struct Broken {
    pub cause: String,
    pub output: String,
}

/// Why a gate stayed shut.
pub struct Refusal {
    pub reason: String,
    pub output: String,
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self { reason, output: String::new() }
    }
}

/// The proof of a change that could not be tried at all.
pub fn unavailable(why: Unavailable) -> Proof {
    Proof { reasons: vec![why.0], ..Gates::default().conclude(Verdict::Skipped, false) }
}

pub(crate) fn is_assertion(failure: &str) -> bool {
    [
        "AssertionError",
        "AssertionFailedError",
        "ComparisonFailure",
        "XCTAssert",
        "Expectation failed",
    ]
    .iter()
    .any(|name| failure.contains(name))
}

impl<'a> Prover<'a> {
    /// `target` is the tree of `triage`'s target commit.
    pub fn new(
        rig: &'a Rig,
        journal: &'a Journal,
        triage: &'a Triage,
        target: &'a Snapshot,
    ) -> Result<Self> {
        let site = triage.focus().context("the crash has no place in the code")?;
        let head = &triage.target.as_ref().context("the crash has no target commit")?.commit;
        Ok(Self { rig, journal, triage, site, head, target, patience: Cell::new(rig.timeout) })
    }

    /// Runs the existing tests of the modules that hold `paths`.
    pub async fn baseline(&self, paths: &[&str]) -> Result<Result<(), Broken>> {
        Ok(self.run_baseline(&Selection::ModulesOf(paths)).await?.map(drop))
    }

    /// A cold build with every test also shows how long is too long for the runs that follow.
    pub(crate) async fn run_baseline(
        &self,
        modules: &Selection<'_>,
    ) -> Result<Result<TestRun, Broken>> {
        self.patience.set(self.rig.timeout);
        let started = self.journal.elapsed();
        let run = existing_tests::baseline(self.bench(self.target.clone()), modules).await?;
        if run.is_ok() {
            let usual = self.journal.elapsed() - started;
            self.patience.set(self.rig.timeout.min(Duration::from_secs(60) + usual * 4));
        }
        Ok(run)
    }

    /// Gates 1 and 2, and what the later gates will ask of a change that only adds `test`.
    pub async fn reproduce(&self, change: &Change, test: &TestId) -> Result<Reproduction> {
        let mut faults = self.faults(change, None)?;
        faults
            .extend(change.app_files().map(|file| format!("{} is not a test file.", file.path())));
        if !faults.is_empty() {
            return Ok(Reproduction::refused(Verdict::Unsound, faults.join(" ").into()));
        }
        let reproduction =
            self.show(change, TestSource::find(change, test)?.as_ref(), test).await?;
        Ok(match reproduction.silent_test.clone() {
            Some(reason) => Reproduction::refused(Verdict::NotFixed, reason.into()),
            None => reproduction,
        })
    }

    async fn show(
        &self,
        change: &Change,
        source: Option<&TestSource>,
        test: &TestId,
    ) -> Result<Reproduction> {
        match source {
            Some(source) if self.triage.crash.kind.is_stall() => {
                proxy::attempt(self, change, source).await
            }
            _ => reproduction::attempt(self, change, source, test).await,
        }
    }

    /// All five gates. `guards` are further tests that must pass with the change.
    pub async fn prove(&self, change: &Change, test: &TestId, guards: &[TestId]) -> Result<Trial> {
        let mut gates = Gates::default();
        let (verdict, output) = match self.pass_gates(&mut gates, change, test, guards).await? {
            Ok(verdict) => (verdict, String::new()),
            Err((verdict, refusal)) => {
                gates.fail(verdict, refusal.reason);
                (verdict, refusal.output)
            }
        };
        let (is_by_function, unbuilt) = (gates.is_by_function, gates.unbuilt.take());
        let mut proof = gates.conclude(verdict, self.is_sandboxed());
        proof.scope = Scope { callers: proof.scope.callers, ..self.rig.scope.clone() };
        if verdict == Verdict::Proxy {
            proof.reasons.push(PROXY.to_owned());
        }
        if let (true, Some(source)) = (verdict.passed(), TestSource::find(change, test)?) {
            let shared = proof.scope.callers.map_or(0, |callers| callers.matched);
            proof.scope.uncalled = uncalled(change, self.triage.on_stack().take(1 + shared));
            proof.cautions = self.cautions(change, &source, is_by_function);
            proof.cautions.extend(unbuilt.map(|path| Caution {
                kind: CautionKind::NotCompiled,
                detail: format!("The tests' build does not compile {path}, which the fix changes."),
            }));
        }
        Ok(Trial { proof, output })
    }

    async fn pass_gates(
        &self,
        gates: &mut Gates,
        change: &Change,
        test: &TestId,
        guards: &[TestId],
    ) -> Result<Result<Verdict, (Verdict, Refusal)>> {
        // The last gate goes first: it costs no build, and an edited runner must never be run.
        let source = TestSource::find(change, test)?;
        let mut faults = self.faults(change, source.as_ref())?;
        if !soundness::changes_app(change) {
            faults.push("The change leaves the app's code as it was.".to_owned());
        }
        if !faults.is_empty() {
            return Ok(Err((Verdict::Unsound, faults.join(" ").into())));
        }

        let paths = self.touched(change, source.as_ref());
        let modules = Selection::ModulesOf(&paths);
        let before = self.run_baseline(&modules).await?;

        let reproduction = self.show(change, source.as_ref(), test).await?;
        if reproduction.has_run {
            gates.pass(Gate::Ran, format!("{test} is named in a fresh report."));
        }
        let (Some(source), true) = (&source, reproduction.verdict.passed()) else {
            return Ok(Err((
                reproduction.verdict,
                Refusal { reason: reproduction.detail, output: reproduction.output },
            )));
        };
        gates.pass(Gate::SameCrash, reproduction.detail);
        gates.is_by_function = reproduction.is_by_function;
        gates.callers = reproduction.callers;

        if let Some(reason) = reproduction.silent_test {
            return Ok(Err((Verdict::NotFixed, reason.into())));
        }
        let mut fixed = self.bench(change.after.clone());
        let crashed = &reproduction.crashing_tests;
        let (detail, run) = match check_fixed(&mut fixed, change, source, crashed, guards).await? {
            Ok(passed) => passed,
            Err(refusal) => return Ok(Err((Verdict::NotFixed, refusal))),
        };
        gates.pass(Gate::Fixed, detail);
        let is_whole = self.rig.runner.filters_classes() && change.has_no_test_beyond(&run);
        let fixed = (fixed, is_whole.then_some(run));
        let usual = before.as_ref().ok().cloned();
        match self.check_existing_tests(change, &modules, before, fixed).await? {
            Ok(detail) => gates.pass(Gate::NothingBroke, detail),
            Err(refusal) => return Ok(Err((Verdict::BreaksTests, refusal))),
        }
        // Only now, so that a plain syntax error is answered in the compiler's words.
        if let Some(reason) = soundness::unreadable(change) {
            return Ok(Err((Verdict::Unsound, reason.into())));
        }
        // A fix of one file was compiled, or its test would still fail.
        if let Some(usual) = usual.filter(|_| change.app_files().count() > 1) {
            let site = Some(self.site.path.as_str());
            gates.unbuilt = self.first_unbuilt(change, &modules, &usual, site).await?;
        }
        gates.pass(Gate::Sound, SOUND.to_owned());
        Ok(Ok(reproduction.verdict))
    }

    /// Whether `test` passes on `commit`, to which `change` adds it. `None` if it does not run,
    /// or only finds another result than it expects, which is not the crash.
    pub async fn passes_at(
        &self,
        commit: &CommitId,
        change: &Change,
        test: &TestId,
    ) -> Result<Option<bool>> {
        let Some(source) = TestSource::find(change, test)? else { return Ok(None) };
        tracing::info!("running {test} at {}", commit.short());
        let files = change.after.clone();
        let mut bench = Bench::new(self.rig, self.journal, commit, files, self.patience.get());
        let run = bench.run(&Selection::Tests(&[(source.id, source.path)])).await?;
        let crash = &self.triage.crash;
        let exception = crash.app_exception();
        let shows_as_assertion = crash.kind.is_stall() || exception.is_some_and(is_assertion);
        let mut failures = run.cases_of(test).filter_map(|case| case.trace()?.lines().next());
        let is_mismatch =
            !shows_as_assertion && run.uncaught.is_empty() && failures.all(is_assertion);
        Ok(match run.outcome(test) {
            Outcome::Passed => Some(run.uncaught.is_empty()),
            Outcome::Failed if is_mismatch => None,
            Outcome::Failed => Some(false),
            _ => None,
        })
    }

    /// The files whose modules' tests a change could break.
    pub(crate) fn touched<'b>(
        &'b self,
        change: &'b Change,
        test: Option<&'b TestSource>,
    ) -> Vec<&'b str> {
        let sources = change.app_files().filter(|file| file.is_source()).map(|file| file.path());
        let others = test.map(|test| &test.path).into_iter().chain([&self.site.path]);
        sources.chain(others.map(String::as_str)).collect()
    }

    pub(crate) fn is_sandboxed(&self) -> bool {
        self.rig.sandbox.is_enforced()
    }

    async fn check_existing_tests(
        &self,
        change: &Change,
        modules: &Selection<'_>,
        before: Result<TestRun, Broken>,
        fixed: (Bench<'_>, Option<TestRun>),
    ) -> Result<Result<String, Refusal>> {
        tracing::info!("running the existing tests with the fix");
        match before {
            Ok(before) => {
                if let Some(refusal) =
                    existing_tests::new_failure(&before, fixed, &change.test_classes()).await?
                {
                    return Ok(Err(refusal));
                }
                existing_tests::compare(&before, self.bench(change.app_alone()?), modules).await
            }
            Err(Broken { cause, output }) => Ok(Err(Refusal {
                reason: format!(
                    "The existing tests cannot be run even without the change: {cause}."
                ),
                output,
            })),
        }
    }

    fn faults(&self, change: &Change, test: Option<&TestSource>) -> Result<Vec<String>> {
        let exception = self.triage.crash.app_exception();
        soundness::faults(change, Some(&*self.rig.runner), (&self.site.path, exception), test)
    }

    fn cautions(&self, change: &Change, test: &TestSource, is_by_function: bool) -> Vec<Caution> {
        let mut cautions = read_cautions(change, self.triage, test);
        if self.site.line_basis == LineBasis::Symbol {
            let detail = "The crash was matched by its function alone, as its line on the target is unknown.";
            cautions.push(Caution { kind: CautionKind::LineUnknown, detail: detail.to_owned() });
        } else if is_by_function {
            let detail =
                "The crash was matched by its function alone, as the test run named no line.";
            cautions.push(Caution { kind: CautionKind::LineUnknown, detail: detail.to_owned() });
        }
        cautions
    }

    pub(crate) fn bench(&self, files: Snapshot) -> Bench<'a> {
        Bench::new(self.rig, self.journal, self.head, files, self.patience.get())
    }
}
