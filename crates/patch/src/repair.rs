//! The one attempt at a proven fix whose CI is red.

use anyhow::Result;
pub use crashlane_agent::variables::FailedJob;
use crashlane_agent::{
    Agent, Briefing, Feedback, Task,
    variables::{self, Variables},
};
use crashlane_checkout::{EditError, Snapshot};
use crashlane_proof::Prover;
use crashlane_schema::{Evidence, Fix, Obstacle, Patch, TestId};

use crate::{
    Claims,
    proven::{Judge, Submission},
};

/// The result must pass all five gates again, with `test` as its regression test.
pub async fn repair(
    agent: Agent<'_>,
    prover: &Prover<'_>,
    (fix, test): (&Fix, &TestId),
    evidence: &Evidence,
    jobs: &[FailedJob],
) -> Result<Patch> {
    let with_fix = prover.target.apply(&fix.diff)?;
    let judge = Judge::new(prover, test, &with_fix, evidence)?;
    let mut task = Repair { judge, with_fix, fix, jobs };
    let outcome = agent.run(&Briefing::new(prover.triage, evidence), &mut task).await?;
    Ok(task.judge.last_refusal.conclude(outcome, Obstacle::LowConfidence))
}

struct Repair<'a> {
    judge: Judge<'a>,
    with_fix: Snapshot,
    fix: &'a Fix,
    jobs: &'a [FailedJob],
}

impl Task for Repair<'_> {
    const NAME: &'static str = "repair";
    const SUBMIT_TOOL: &'static str = "submit_patch";
    type Code = Submission;
    type Account = Claims;
    type Accepted = Patch;

    fn variables(&self) -> impl Variables {
        variables::Repair { diff: &self.fix.diff, summary: &self.fix.summary, jobs: self.jobs }
    }

    fn files(&self) -> &Snapshot {
        &self.with_fix
    }

    fn write(&self, code: Submission) -> Result<Result<Snapshot, EditError>> {
        self.judge.write(&self.with_fix, code)
    }

    async fn judge(&mut self, files: Snapshot, claims: Claims) -> Result<Result<Patch, Feedback>> {
        if files.id() == self.with_fix.id() {
            return Ok(Err(Feedback::BadArguments { error: "edits: nothing changes".to_owned() }));
        }
        self.judge.prove(files, claims).await
    }
}
