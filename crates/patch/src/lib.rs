//! The Patch stage: the smallest fix that passes all five gates, or a reason to talk first.
//!
//! It reads the target commit, talks to the model, and runs tests through the proof.

use anyhow::Result;
use crashlane_agent::{Agent, Briefing, Ending, Feedback, Task};
use crashlane_checkout::{Edit, Snapshot};
use crashlane_proof::{Change, Prover, Trial};
use crashlane_schema::{
    Evidence, Fix, Patch, PatchStatus, Repro, ReproStatus, ReproTest, Reproduced, Risk, Verdict,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// What Patch starts from, if the crash was reproduced.
pub fn reproduction(repro: &Repro) -> Option<(&ReproTest, &Evidence)> {
    repro
        .test
        .as_ref()
        .zip(repro.evidence.as_ref())
        .filter(|_| repro.status == ReproStatus::Reproduced)
}

pub fn skipped(reason: impl Into<String>) -> Patch {
    Patch { status: PatchStatus::Skipped, reason: reason.into(), fix: None, model: None }
}

/// Has the agent fix the crash that `(test, evidence)` reproduces on `target`.
pub async fn patch(
    agent: Agent<'_>,
    prover: &Prover<'_>,
    Reproduced { triage, repro }: &Reproduced,
    (test, evidence): (&ReproTest, &Evidence),
    target: &Snapshot,
) -> Result<Patch> {
    let mut task = WriteFix {
        prover,
        target,
        with_test: target.apply(&test.diff)?,
        test,
        hypothesis: repro.hypothesis.as_deref().unwrap_or_default(),
        last_refusal: String::new(),
    };
    let (ending, bill) = agent.run(&Briefing::new(triage, evidence), &mut task).await?;
    let (status, reason, fix) = match ending {
        Ending::Accepted(fix) => {
            (PatchStatus::Patched, "All five gates passed.".to_owned(), Some(fix))
        }
        Ending::GaveUp(reason) => (
            PatchStatus::NeedsDiscussion,
            format!("The model gave up: {reason}{}", task.last_refusal),
            None,
        ),
        Ending::Stopped(reason) => (
            PatchStatus::NeedsDiscussion,
            format!("Patch stopped, as {reason}.{}", task.last_refusal),
            None,
        ),
    };
    Ok(Patch { status, reason, fix, model: Some(bill) })
}

struct WriteFix<'a> {
    prover: &'a Prover<'a>,
    target: &'a Snapshot,
    with_test: Snapshot,
    test: &'a ReproTest,
    hypothesis: &'a str,
    /// A sentence to append to the reason, once a patch has been refused.
    last_refusal: String,
}

#[derive(Deserialize)]
struct Submission {
    edits: Vec<Edit>,
    summary: String,
    risk: Risk,
    risk_reason: String,
    rollback: String,
}

impl Task for WriteFix<'_> {
    const NAME: &'static str = "patch";
    const SUBMIT_TOOL: &'static str = "submit_patch";
    type Submission = Submission;
    type Accepted = Fix;

    fn variables(&self) -> impl Serialize {
        // The new file's name and lines; git's header would only cost tokens.
        let diff =
            self.test.diff.find("+++ ").map_or(self.test.diff.as_str(), |at| &self.test.diff[at..]);
        json!({ "test": { "id": self.test.id, "diff": diff }, "hypothesis": self.hypothesis })
    }

    fn files(&self) -> &Snapshot {
        &self.with_test
    }

    async fn judge(&mut self, submission: Submission) -> Result<Result<Fix, Feedback>> {
        let Submission { edits, summary, risk, risk_reason, rollback } = submission;
        let is_ours = |path: &str| self.target.has_entry(path).is_ok_and(|exists| !exists);
        let change = match self.with_test.edited(&edits, is_ours)? {
            Ok(files) => Change::between(self.target, &files)?,
            Err(error) => return Ok(Err(Feedback::BadEdit(error))),
        };
        let regression_test = self.test.id.clone();
        let mut guard_tests = change.new_tests();
        guard_tests.retain(|test| *test != regression_test);
        if guard_tests.is_empty() {
            return Ok(Err(Feedback::NoGuard { test: regression_test }));
        }

        // From the first gate, on the tests as they now stand: exactly what `verify` would run.
        let Trial { proof, output } =
            self.prover.prove(&change, &regression_test, &guard_tests).await?;
        if proof.verdict != Verdict::Proven {
            let reason = proof.reasons.join(" ");
            self.last_refusal = format!(" Its last patch was refused: {reason}");
            return Ok(Err(Feedback::Refused { reason, output }));
        }
        let (diff, files) = (change.diff()?, change.files().cloned().collect());
        Ok(Ok(Fix {
            diff,
            files,
            summary,
            regression_test,
            guard_tests,
            risk,
            risk_reason,
            rollback,
            proof,
        }))
    }
}
