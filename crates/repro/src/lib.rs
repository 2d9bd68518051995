//! The Repro stage: a root-cause hypothesis, and a test that crashes as production did.
//!
//! It reads the target commit, talks to the model, and runs tests through the proof.

mod evidence;
mod nearest_test;

use anyhow::{Result, bail};
use crashlane_agent::{Agent, Briefing, Ending, Feedback, Task};
use crashlane_checkout::{Edit, Snapshot};
use crashlane_proof::{Broken, Change, Prover};
use crashlane_schema::{
    Bucket, Evidence, Location, Repro, ReproStatus, ReproTest, Triage, Verdict,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Where a test must crash, or why no model should be paid to write one.
pub fn site(triage: &Triage) -> Result<&Location, String> {
    if let Some(lack) = triage.crash.lack_of_symbols() {
        Err(lack)
    } else if triage.bucket == Bucket::External {
        Err("no app code is implicated".into())
    } else {
        let site = triage.crash_site.as_ref();
        site.ok_or_else(|| "the failing code was not found on the target branch".into())
    }
}

pub fn skipped(reason: impl Into<String>, basis: String) -> Repro {
    Repro {
        status: ReproStatus::Skipped,
        reason: reason.into(),
        hypothesis: None,
        test: None,
        evidence: None,
        model: None,
        basis,
    }
}

/// Has the agent write a test for `triage`'s crash against `target`.
pub async fn reproduce(
    agent: Agent<'_>,
    prover: &Prover<'_>,
    triage: &Triage,
    target: &Snapshot,
    hint: Option<&str>,
    basis: String,
) -> Result<Repro> {
    let site = match site(triage) {
        Ok(site) => site,
        Err(reason) => return Ok(skipped(reason, basis)),
    };
    let evidence = evidence::gather(triage, site, target, hint)?;

    // No model is paid for a fix that could not be proven.
    let paths: Vec<&str> =
        [site.path.as_str()].into_iter().chain(evidence.new_test_path.as_deref()).collect();
    if let Err(Broken { cause, output }) = prover.baseline(&paths).await? {
        bail!(
            "the existing tests cannot be run on the unchanged target: {cause}. They run with no \
             network or home folder; check the app's `tests` table. The runner said:\n{output}"
        );
    }

    let mut task = WriteTest { prover, target, evidence: &evidence, closest: None };
    let (ending, bill) = agent.run(&Briefing::new(triage, &evidence), &mut task).await?;
    let (best, stop) = match ending {
        Ending::Accepted(attempt) => (Some(attempt), None),
        Ending::GaveUp(reason) => (task.closest, Some(format!("The model gave up: {reason}"))),
        Ending::Stopped(reason) => (task.closest, Some(format!("Repro stopped, as {reason}."))),
    };
    let status = best.as_ref().map_or(ReproStatus::NotReproduced, |attempt| attempt.status);
    let reasons: Vec<&str> =
        stop.iter().chain(best.iter().map(|attempt| &attempt.detail)).map(String::as_str).collect();
    Ok(Repro {
        status,
        reason: reasons.join(" "),
        hypothesis: best.as_ref().map(|attempt| attempt.hypothesis.clone()),
        test: best.filter(|_| status != ReproStatus::NotReproduced).map(|attempt| attempt.test),
        evidence: Some(evidence),
        model: Some(bill),
        basis,
    })
}

struct WriteTest<'a> {
    prover: &'a Prover<'a>,
    target: &'a Snapshot,
    evidence: &'a Evidence,
    /// The last flaky attempt, or else the last that was refused.
    closest: Option<Attempt>,
}

#[derive(Deserialize)]
struct Submission {
    hypothesis: String,
    path: String,
    content: String,
}

struct Attempt {
    status: ReproStatus,
    detail: String,
    hypothesis: String,
    test: ReproTest,
}

impl Task for WriteTest<'_> {
    const NAME: &'static str = "repro";
    const SUBMIT_TOOL: &'static str = "submit_test";
    type Submission = Submission;
    type Accepted = Attempt;

    fn variables(&self) -> impl Serialize {
        json!({ "evidence": self.evidence })
    }

    fn files(&self) -> &Snapshot {
        self.target
    }

    async fn judge(&mut self, submission: Submission) -> Result<Result<Attempt, Feedback>> {
        let Submission { hypothesis, path, content } = submission;
        let edit = Edit { path, old: None, new: format!("{}\n", content.trim_end()) };
        let change = match self.target.edited(&[edit], |_| false)? {
            Ok(files) => Change::between(self.target, &files)?,
            Err(error) => return Ok(Err(Feedback::BadEdit(error))),
        };
        let id = match <[_; 1]>::try_from(change.new_tests()) {
            Ok([id]) => id,
            Err(tests) => return Ok(Err(Feedback::TestCount { count: tests.len() })),
        };

        let reproduction = self.prover.reproduce(&change, &id).await?;
        let status = match reproduction.verdict {
            Verdict::Proven => ReproStatus::Reproduced,
            Verdict::Flaky => ReproStatus::Flaky,
            _ => ReproStatus::NotReproduced,
        };
        let test = ReproTest { id, diff: change.diff()? };
        let attempt = Attempt { status, detail: reproduction.detail.clone(), hypothesis, test };
        if status == ReproStatus::Reproduced {
            return Ok(Ok(attempt));
        }
        if status == ReproStatus::Flaky
            || self.closest.as_ref().is_none_or(|closest| closest.status != ReproStatus::Flaky)
        {
            self.closest = Some(attempt);
        }
        Ok(Err(Feedback::Refused { reason: reproduction.detail, output: reproduction.output }))
    }
}
