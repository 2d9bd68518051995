//! Cautious mode: no test shows the crash, so a patch is made only at high confidence.

use anyhow::Result;
use crashlane_agent::{
    Agent, Briefing, Diagnosis, Feedback, Task,
    variables::{self, Variables},
};
use crashlane_checkout::{EditError, Snapshot};
use crashlane_proof::{Change, Prover};
use crashlane_schema::{Evidence, Findings, Fix, Obstacle, Origin, Patch, Reproduced};
use serde::Deserialize;

use crate::{Claims, Edits, LastRefusal, needs_discussion, patched};

/// How far a patch can be checked on this machine.
#[derive(Clone, Copy)]
pub enum Check<'a> {
    Build(&'a Prover<'a>),
    /// Only by reading it, for this reason.
    Read(&'a str),
}

impl<'a> Check<'a> {
    /// With a prover, or with the reason why there is none.
    pub fn with(prover: &'a Result<Prover<'a>, &'a str>) -> Self {
        prover.as_ref().map_or_else(|why| Self::Read(why), Self::Build)
    }
}

pub async fn cautious(
    agent: Agent<'_>,
    check: Check<'_>,
    input: &Reproduced,
    evidence: &Evidence,
    target: &Snapshot,
) -> Result<Patch> {
    // No model is paid to be told that the build fails, where it fails without any patch.
    let unbuilt = match check {
        Check::Build(prover) => prover.why_unbuildable().await?,
        Check::Read(_) => None,
    };
    let check = unbuilt.as_deref().map_or(check, Check::Read);
    let mut task = WriteUnproven { check, input, target, last_refusal: LastRefusal::default() };
    let outcome = agent.run(&Briefing::new(&input.triage, evidence), &mut task).await?;
    Ok(task.last_refusal.conclude(outcome, Obstacle::LowConfidence))
}

struct WriteUnproven<'a> {
    check: Check<'a>,
    input: &'a Reproduced,
    target: &'a Snapshot,
    last_refusal: LastRefusal,
}

#[derive(Deserialize)]
struct Account {
    #[serde(flatten)]
    diagnosis: Diagnosis,
    #[serde(flatten)]
    claims: Claims,
    confidence: Confidence,
    manual_steps: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Confidence {
    Low,
    Medium,
    High,
}

impl Task for WriteUnproven<'_> {
    const NAME: &'static str = "cautious";
    const SUBMIT_TOOL: &'static str = "submit_unproven_patch";
    type Code = Edits;
    type Account = Account;
    type Accepted = Patch;

    fn variables(&self) -> impl Variables {
        let repro = &self.input.repro;
        variables::Cautious {
            is_built: matches!(self.check, Check::Build(_)),
            is_stall: self.input.triage.crash.kind.is_stall(),
            hypothesis: repro.findings.hypothesis.as_deref(),
            repro_reason: repro.model.as_ref().map(|_| repro.reason.as_str()),
        }
    }

    fn files(&self) -> &Snapshot {
        self.target
    }

    fn write(&self, Edits { edits }: Edits) -> Result<Result<Snapshot, EditError>> {
        self.target.edited(&edits, |_| false)
    }

    async fn judge(
        &mut self,
        files: Snapshot,
        account: Account,
    ) -> Result<Result<Patch, Feedback>> {
        let Account { diagnosis, claims, confidence, mut manual_steps } = account;
        // This ends the conversation: sending it back would only teach the model to say "high".
        if confidence != Confidence::High {
            let reason = format!(
                "The model is not sure enough for a change that no test checks. It would try: {}",
                claims.summary
            );
            let findings = Findings { obstacle: Some(Obstacle::LowConfidence), ..diagnosis.into() };
            return Ok(Ok(needs_discussion(reason, findings)));
        }
        manual_steps.retain(|step| !step.trim().is_empty());
        if manual_steps.is_empty() {
            return Ok(Err(Feedback::BadArguments { error: "manual_steps: empty".to_owned() }));
        }

        let Reproduced { triage, repro } = self.input;
        let (change, checked, flaky) = match self.check {
            Check::Build(prover) => {
                // A test that crashed only sometimes is still worth keeping, if the patch holds it.
                let test = repro.test.as_ref();
                let kept = test.and_then(|test| Some((&test.id, files.apply(&test.diff).ok()?)));
                let (flaky, with_test) = kept.unzip();
                let change = Change::between(self.target, &with_test.unwrap_or(files))?;
                let checked = prover.build(&change, flaky, &repro.reason).await?;
                (change, checked, flaky.cloned())
            }
            Check::Read(why) => {
                let change = Change::between(self.target, &files)?;
                let checked = crashlane_proof::inspect(&change, triage, why)?;
                (change, checked, None)
            }
        };
        let proof = match checked {
            Ok(proof) => proof,
            Err(refusal) => return Ok(Err(self.last_refusal.tell(refusal))),
        };
        let reason = format!("A cautious patch: {}.", proof.verdict.label());
        let fix = claims.about(&change, Origin::Model, proof)?;
        let fix = Fix { regression_test: flaky, manual_steps, ..fix };
        Ok(Ok(Patch { findings: diagnosis.into(), ..patched(reason, fix) }))
    }
}
