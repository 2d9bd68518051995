//! The conversation that ends in a test, and what that test shows.

use anyhow::{Result, bail};
use crashlane_agent::{
    Agent, Briefing, Diagnosis, Ending, Feedback, Scaffold, Task,
    variables::{self, Variables},
};
use crashlane_checkout::{Edit, EditError, Snapshot};
use crashlane_proof::{Broken, Change, Prover, Reproduction};
use crashlane_schema::{
    AlreadyFixed, Evidence, Findings, Obstacle, Repro, ReproStatus, ReproTest, TestId, Transcript,
    Verdict,
};
use serde::Deserialize;

use crate::already_fixed::Bisection;

/// Has the agent write a test for the crash. `shipped` judges it at the shipped commit, where
/// that differs from the target.
pub async fn reproduce(
    agent: Agent<'_>,
    prover: &Prover<'_>,
    shipped: Option<&Prover<'_>>,
    evidence: Evidence,
    basis: String,
) -> Result<Repro> {
    // No model is paid for a fix that could not be proven.
    let site = prover.triage.focus().map(|site| site.path.as_str());
    let paths: Vec<&str> = site.into_iter().chain(evidence.new_test_path.as_deref()).collect();
    if let Err(Broken { cause, output }) = prover.baseline(&paths).await? {
        if let Some(why) = prover.missing_tool()? {
            let skipped = crate::skipped(why, Findings::blocked_by(Obstacle::NoToolchain), basis);
            return Ok(Repro { evidence: Some(evidence), ..skipped });
        }
        bail!(
            "the existing tests cannot be run on the unchanged target: {cause}. They run with no \
             network or home folder; check the app's `tests` table. The runner said:\n{output}"
        );
    }

    let mut task =
        WriteTest { prover, shipped, evidence: &evidence, closest: None, transcript: None };
    let (ending, bill) = agent.run(&Briefing::new(prover.triage, &evidence), &mut task).await?;
    let transcript = task.transcript.take();
    let (best, stop, last_word) = match ending {
        Ending::Accepted(attempt) => (Some(attempt), None, Findings::default()),
        Ending::GaveUp(give_up) => {
            let reason = format!("The model gave up: {}", give_up.reason);
            (task.closest, Some(reason), give_up.findings(Obstacle::Untestable))
        }
        Ending::Stopped(reason) => {
            // A model that never got as far as a test has not earned a try without one.
            let obstacle = task.closest.as_ref().map(|_| Obstacle::Untestable);
            let findings = Findings { obstacle, ..Findings::default() };
            (task.closest, Some(format!("Repro stopped, as {reason}.")), findings)
        }
    };
    let reasons: Vec<&str> =
        stop.iter().chain(best.iter().map(|attempt| &attempt.detail)).map(String::as_str).collect();
    let mut repro = Repro {
        status: ReproStatus::NotReproduced,
        evidence: Some(evidence),
        model: Some(bill),
        ..crate::skipped(reasons.join(" "), last_word, basis)
    };
    if let Some(Attempt { status, findings, test, already_fixed, .. }) = best {
        repro.status = status;
        repro.findings = findings.updated_by(&repro.findings);
        repro.test = (status != ReproStatus::NotReproduced).then_some(test);
        repro.transcript = transcript.filter(|_| already_fixed.is_none());
        repro.already_fixed = already_fixed;
    }
    Ok(repro)
}

struct WriteTest<'a> {
    prover: &'a Prover<'a>,
    shipped: Option<&'a Prover<'a>>,
    evidence: &'a Evidence,
    /// The last flaky attempt, or else the last that was refused.
    closest: Option<Attempt>,
    transcript: Option<Transcript>,
}

#[derive(Deserialize)]
struct TestFile {
    path: Option<String>,
    content: String,
}

struct Attempt {
    status: ReproStatus,
    detail: String,
    findings: Findings,
    test: ReproTest,
    already_fixed: Option<AlreadyFixed>,
}

impl Task for WriteTest<'_> {
    const NAME: &'static str = "repro";
    const SUBMIT_TOOL: &'static str = "submit_test";
    const SHARED_TOOL: Option<&'static str> = Some("submit_patch");
    type Code = TestFile;
    type Account = Diagnosis;
    type Accepted = Attempt;

    fn variables(&self) -> impl Variables {
        variables::Repro {
            evidence: self.evidence,
            is_stall: self.prover.triage.crash.kind.is_stall(),
            appends: self.evidence.new_test_path.as_ref().is_some_and(|path| self.appends_to(path)),
            runs_shipped: self.shipped.is_some(),
        }
    }

    fn files(&self) -> &Snapshot {
        self.prover.target
    }

    fn keep(&mut self, transcript: Transcript) {
        self.transcript = Some(transcript);
    }

    fn write(&self, TestFile { path, content }: TestFile) -> Result<Result<Snapshot, EditError>> {
        let path = path.or_else(|| self.evidence.new_test_path.clone()).unwrap_or_default();
        if self.appends_to(&path) {
            return self.files().appended(&path, &format!("\n{}\n", content.trim_end()));
        }
        let new = Scaffold::new(self.files(), self.evidence)?.file(&path, &content)?;
        self.files().edited(&[Edit { path, old: None, new }], |_| false)
    }

    async fn judge(
        &mut self,
        files: Snapshot,
        diagnosis: Diagnosis,
    ) -> Result<Result<Attempt, Feedback>> {
        let change = Change::between(self.files(), &files)?;
        let id = match <[_; 1]>::try_from(change.new_tests()) {
            Ok([id]) => id,
            Err(tests) => return Ok(Err(Feedback::TestCount { count: tests.len() })),
        };

        let Reproduction { verdict, mut detail, mut output, passes, .. } =
            self.prover.reproduce(&change, &id).await?;
        let mut already_fixed = None;
        if passes && let Some((shipped, then)) = self.at_release(&files, &id).await? {
            let release = shipped.head.short();
            if then.verdict.passed() {
                let fixed = Bisection::new(self.prover, self.files(), &files, &id);
                let guess = self.prover.triage.likely_fixed_by.as_ref();
                let fixed = fixed.find(shipped.head, self.prover.head, guess).await?;
                detail = told(&fixed, &id, release, &then.detail);
                already_fixed = Some(fixed);
            } else if !then.passes {
                detail =
                    format!("It passes on the target. At the release, {release}: {}", then.detail);
                output = then.output;
            }
        }
        let status = match verdict {
            _ if already_fixed.is_some() => ReproStatus::AlreadyFixed,
            Verdict::Proven => ReproStatus::Reproduced,
            Verdict::Proxy => ReproStatus::Proxy,
            Verdict::Flaky => ReproStatus::Flaky,
            _ => ReproStatus::NotReproduced,
        };
        let test = ReproTest { id, diff: change.diff()? };
        let findings = diagnosis.into();
        let attempt = Attempt { status, detail: detail.clone(), findings, test, already_fixed };
        let has_flaky = self.closest.as_ref().is_some_and(|it| it.status == ReproStatus::Flaky);
        match status {
            ReproStatus::NotReproduced if has_flaky => {}
            ReproStatus::NotReproduced | ReproStatus::Flaky => self.closest = Some(attempt),
            _ => return Ok(Ok(attempt)),
        }
        Ok(Err(Feedback::Refused { reason: detail, output }))
    }
}

impl WriteTest<'_> {
    /// Whether `path` is one of the files that a test must be added to, to be compiled at all.
    fn appends_to(&self, path: &str) -> bool {
        let compiled = self.evidence.test_home.iter().flat_map(|home| &home.compiled_files);
        compiled.flatten().any(|file| file == path)
    }

    /// What the test does at the shipped commit, if it can be put there.
    async fn at_release(
        &self,
        with_test: &Snapshot,
        test: &TestId,
    ) -> Result<Option<(&Prover<'_>, Reproduction)>> {
        let Some(shipped) = self.shipped else { return Ok(None) };
        let Some(files) = shipped.target.picked(self.files(), with_test, shipped.head)? else {
            return Ok(None);
        };
        tracing::info!("it passes on the target; trying the shipped commit");
        let change = Change::between(shipped.target, &files)?;
        Ok(Some((shipped, shipped.reproduce(&change, test).await?)))
    }
}

fn told(fixed: &AlreadyFixed, test: &TestId, release: &str, at_release: &str) -> String {
    let by = match (&fixed.commit, &fixed.subject) {
        (Some(commit), Some(subject)) => {
            format!("Already fixed by {}, “{subject}”: {test} passes there", commit.short())
                + " and on the target, and fails at its parent."
        }
        _ => format!(
            "Already fixed: {test} passes on the target. No single commit could be shown to be \
             the fix."
        ),
    };
    format!("{by} At the release, {release}: {at_release}")
}
