//! A fix for a crash that a test reproduces. It must pass all five gates.

use anyhow::{Context, Result};
use crashlane_agent::{
    Agent, Briefing, Feedback, Scaffold, Task,
    variables::{self, Variables},
    with_imports,
};
use crashlane_checkout::{Edit, EditError, Snapshot};
use crashlane_proof::{Change, Prover, Refusal, Trial};
use crashlane_schema::{
    Evidence, Fix, Obstacle, Origin, Patch, Repro, ReproTest, TestId, Transcript,
};
use serde::Deserialize;

use crate::{Claims, LastRefusal, patched};

/// Has the agent fix the crash that `test` reproduces.
pub async fn patch(
    agent: Agent<'_>,
    prover: &Prover<'_>,
    repro: &Repro,
    (test, evidence): (&ReproTest, &Evidence),
) -> Result<Patch> {
    let with_test = prover.target.apply(&test.diff)?;
    let judge = Judge::new(prover, &test.id, &with_test, evidence)?;
    let mut task = WriteFix { judge, with_test, test, repro, is_continued: false };
    let outcome = agent.run(&Briefing::new(prover.triage, evidence), &mut task).await?;
    Ok(task.judge.last_refusal.conclude(outcome, Obstacle::Architectural))
}

struct WriteFix<'a> {
    judge: Judge<'a>,
    with_test: Snapshot,
    test: &'a ReproTest,
    repro: &'a Repro,
    is_continued: bool,
}

impl Task for WriteFix<'_> {
    const NAME: &'static str = "patch";
    const SUBMIT_TOOL: &'static str = "submit_patch";
    const SHARED_TOOL: Option<&'static str> = Some("submit_test");
    type Code = Submission;
    type Account = Claims;
    type Accepted = Patch;

    fn variables(&self) -> impl Variables {
        // The new file's name and lines; git's header would only cost tokens.
        let diff =
            self.test.diff.find("+++ ").map_or(self.test.diff.as_str(), |at| &self.test.diff[at..]);
        variables::Patch {
            test: variables::NewTest { id: &self.test.id, diff },
            hypothesis: self.repro.findings.hypothesis.as_deref().unwrap_or_default(),
            is_continued: self.is_continued,
            is_stall: self.judge.prover.triage.crash.kind.is_stall(),
        }
    }

    fn files(&self) -> &Snapshot {
        &self.with_test
    }

    fn go_on_from(&mut self, opening: &str) -> Option<(&Transcript, &str)> {
        let transcript = self.repro.transcript.as_ref().filter(|it| it.opening == opening)?;
        self.is_continued = true;
        Some((transcript, &self.repro.reason))
    }

    fn write(&self, code: Submission) -> Result<Result<Snapshot, EditError>> {
        self.judge.write(&self.with_test, code)
    }

    async fn judge(&mut self, files: Snapshot, claims: Claims) -> Result<Result<Patch, Feedback>> {
        self.judge.prove(files, claims).await
    }
}

/// The arguments of `submit_patch` that change files.
#[derive(Deserialize)]
pub(crate) struct Submission {
    edits: Vec<AppEdit>,
    guard: Option<String>,
}

#[derive(Deserialize)]
struct AppEdit {
    /// By default, the file that fails.
    path: Option<String>,
    /// Chooses among several occurrences of `old`.
    function: Option<String>,
    old: Option<String>,
    new: String,
    #[serde(default)]
    imports: Vec<String>,
}

/// Takes a patch only if it passes all five gates with `test`, and has a guard.
pub(crate) struct Judge<'a> {
    prover: &'a Prover<'a>,
    test: &'a TestId,
    test_path: String,
    evidence: &'a Evidence,
    pub last_refusal: LastRefusal,
}

impl<'a> Judge<'a> {
    /// `with_test` has the test in place.
    pub fn new(
        prover: &'a Prover<'a>,
        test: &'a TestId,
        with_test: &Snapshot,
        evidence: &'a Evidence,
    ) -> Result<Self> {
        let change = Change::between(prover.target, with_test)?;
        let test_path = change.path_of(test).with_context(|| format!("no file declares {test}"))?;
        let test_path = test_path.to_owned();
        Ok(Self { prover, test, test_path, evidence, last_refusal: LastRefusal::default() })
    }

    pub fn write(
        &self,
        files: &Snapshot,
        Submission { edits, guard }: Submission,
    ) -> Result<Result<Snapshot, EditError>> {
        let is_ours = |path: &str| self.prover.target.has_entry(path).is_ok_and(|exists| !exists);
        let site = self.prover.triage.focus().map_or("", |site| &site.path);
        let mut files = files.clone();
        for AppEdit { path, function, old, new, imports } in edits {
            let path = path.unwrap_or_else(|| site.to_owned());
            let edited = match (function, old.filter(|old| !old.is_empty())) {
                (Some(function), Some(old)) => {
                    files.edited_within(&path, &function, (&old, &new))?
                }
                (_, old) => files.edited(&[Edit { path: path.clone(), old, new }], is_ours)?,
            };
            match edited
                .map_or_else(|error| Ok(Err(error)), |it| with_imports(it, &path, &imports))?
            {
                Ok(edited) => files = edited,
                refused => return Ok(refused),
            }
        }
        let Some(code) = guard.filter(|code| !code.trim().is_empty()) else { return Ok(Ok(files)) };
        let method = self.test.method().unwrap_or_default();
        Scaffold::new(&files, self.evidence)?.beside(&self.test_path, method, &code)
    }

    pub async fn prove(
        &mut self,
        files: Snapshot,
        claims: Claims,
    ) -> Result<Result<Patch, Feedback>> {
        let change = Change::between(self.prover.target, &files)?;
        let test = self.test.clone();
        let mut guard_tests = change.new_tests();
        guard_tests.retain(|guard| *guard != test);
        if guard_tests.is_empty() {
            return Ok(Err(Feedback::NoGuard { test }));
        }

        // From the first gate, on the tests as they now stand: exactly what `verify` would run.
        let Trial { proof, output } = self.prover.prove(&change, &test, &guard_tests).await?;
        if !proof.verdict.passed() {
            let refusal = Refusal { reason: proof.reasons.join(" "), output };
            return Ok(Err(self.last_refusal.tell(refusal)));
        }
        let fix = claims.about(&change, Origin::Model, proof)?;
        let fix = Fix { regression_test: Some(test), guard_tests, ..fix };
        Ok(Ok(patched("All five gates passed.", fix)))
    }
}
