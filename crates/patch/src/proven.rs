//! A fix for a crash that a test reproduces. It must pass all five gates.

use anyhow::Result;
use crashlane_agent::{
    Agent, Briefing, Feedback, Task,
    variables::{self, Variables},
};
use crashlane_checkout::{EditError, Snapshot};
use crashlane_proof::{Change, Prover, Refusal, Trial};
use crashlane_schema::{Evidence, Fix, Obstacle, Origin, Patch, Repro, ReproTest, TestId};

use crate::{Claims, Edits, LastRefusal, patched};

/// Has the agent fix the crash that `test` reproduces.
pub async fn patch(
    agent: Agent<'_>,
    prover: &Prover<'_>,
    repro: &Repro,
    (test, evidence): (&ReproTest, &Evidence),
) -> Result<Patch> {
    let mut task = WriteFix {
        judge: Judge { prover, test: &test.id, last_refusal: LastRefusal::default() },
        with_test: prover.target.apply(&test.diff)?,
        test,
        hypothesis: repro.findings.hypothesis.as_deref().unwrap_or_default(),
    };
    let outcome = agent.run(&Briefing::new(prover.triage, evidence), &mut task).await?;
    Ok(task.judge.last_refusal.conclude(outcome, Obstacle::Architectural))
}

struct WriteFix<'a> {
    judge: Judge<'a>,
    with_test: Snapshot,
    test: &'a ReproTest,
    hypothesis: &'a str,
}

impl Task for WriteFix<'_> {
    const NAME: &'static str = "patch";
    const SUBMIT_TOOL: &'static str = "submit_patch";
    const SHARED_TOOL: Option<&'static str> = Some("submit_test");
    type Code = Edits;
    type Account = Claims;
    type Accepted = Patch;

    fn variables(&self) -> impl Variables {
        // The new file's name and lines; git's header would only cost tokens.
        let diff =
            self.test.diff.find("+++ ").map_or(self.test.diff.as_str(), |at| &self.test.diff[at..]);
        variables::Patch {
            test: variables::NewTest { id: &self.test.id, diff },
            hypothesis: self.hypothesis,
            is_stall: self.judge.prover.triage.crash.kind.is_stall(),
        }
    }

    fn files(&self) -> &Snapshot {
        &self.with_test
    }

    fn write(&self, edits: Edits) -> Result<Result<Snapshot, EditError>> {
        self.judge.write(&self.with_test, edits)
    }

    async fn judge(&mut self, files: Snapshot, claims: Claims) -> Result<Result<Patch, Feedback>> {
        self.judge.prove(files, claims).await
    }
}

/// Takes a patch only if it passes all five gates with `test`, and has a guard.
pub(crate) struct Judge<'a> {
    pub prover: &'a Prover<'a>,
    pub test: &'a TestId,
    pub last_refusal: LastRefusal,
}

impl Judge<'_> {
    pub fn write(
        &self,
        files: &Snapshot,
        Edits { edits }: Edits,
    ) -> Result<Result<Snapshot, EditError>> {
        let is_ours = |path: &str| self.prover.target.has_entry(path).is_ok_and(|exists| !exists);
        files.edited(&edits, is_ours)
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
