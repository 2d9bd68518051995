//! Review: a second reading of a patch, by an agent that is told nothing that its author said.

use anyhow::Result;
use crashlane_agent::{
    Agent, Briefing, Ending, Feedback, Task,
    variables::{self, Variables},
};
use crashlane_checkout::{EditError, Snapshot};
use crashlane_schema::{Evidence, Halt, Origin, Outage, Review, ReviewFinding, StepKind, Verdict};
use crashlane_store::Journal;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{SYSTEM_PROMPT, Subject, listing::Listing};

const MOST_FINDINGS: usize = 10;

/// A review that did not take place. `why` is a clause.
pub fn unreviewed(why: impl Into<String>) -> Review {
    Review { findings: Vec::new(), failure: Some(why.into()), model: None }
}

/// Only a [`Halt`] or an [`Outage`] is an error, so that the fix waits for its review. Whatever else
/// goes wrong is in the result, as a review that does not assent.
pub async fn review(
    agent: Agent<'_>,
    journal: &Journal,
    subject: Subject<'_>,
    evidence: Option<&Evidence>,
) -> Result<Review> {
    let listing = match Listing::new(subject.target, &subject.fix.diff) {
        Ok(listing) => listing,
        Err(error) => return Ok(unreviewed(format!("the patch cannot be shown to it: {error}"))),
    };
    // Found by the patch alone: the crash's counts and the target's head move on every night.
    let request = json!({ "diff": subject.fix.diff, "changes": listing.changes });
    let read = journal.step(StepKind::Review, &request, read(agent, subject, &listing, evidence));
    read.await.or_else(|error| {
        if error.is::<Halt>() || error.is::<Outage>() {
            return Err(error);
        }
        // The error can name addresses and folders, which do not belong in a pull request.
        tracing::warn!("the review failed: {:?}", format!("{error:#}"));
        Ok(unreviewed(
            "the model could not be asked, or did not answer; the run's log has the error",
        ))
    })
}

async fn read(
    agent: Agent<'_>,
    subject: Subject<'_>,
    listing: &Listing,
    evidence: Option<&Evidence>,
) -> Result<Review> {
    // Without what only the writer of a test needs.
    let evidence =
        Evidence { nearest_test: None, test_home: None, ..evidence.cloned().unwrap_or_default() };
    let mut task = FindFaults { subject, listing, has_objected: false };
    let (ending, bill) = agent.run(&Briefing::new(subject.triage, &evidence), &mut task).await?;
    let review = match ending {
        // Else a slip in a line number could turn an objection into an assent.
        Ending::Accepted(findings) if findings.is_empty() && task.has_objected => {
            unreviewed("the model objected, but named no real place")
        }
        Ending::Accepted(findings) => Review { findings, failure: None, model: None },
        Ending::GaveUp(give_up) => unreviewed(format!("the model gave up: {}", give_up.reason)),
        Ending::Stopped(reason) => unreviewed(reason),
    };
    Ok(Review { model: Some(bill), ..review })
}

struct FindFaults<'a> {
    subject: Subject<'a>,
    listing: &'a Listing,
    has_objected: bool,
}

#[derive(Deserialize)]
struct Faults {
    /// Parsed later, so that a malformed finding still counts as an objection.
    findings: Vec<Value>,
}

impl FindFaults<'_> {
    /// What is amiss with a finding, if anything is.
    fn flaw(
        &self,
        ReviewFinding { path, line, problem }: &ReviewFinding,
    ) -> Result<Option<String>> {
        // A file that the patch deletes is a place too.
        let text = self.listing.files.text(path)?.or(self.subject.target.text(path)?);
        Ok(match text.map(|text| text.lines().count()) {
            None => Some(format!("path: no file {path:?}")),
            Some(last) if !(1..=last).contains(&(*line as usize)) => {
                Some(format!("line: {line} is not in 1 to {last}"))
            }
            Some(_) => problem.trim().is_empty().then(|| "problem: empty".to_owned()),
        })
    }
}

impl Task for FindFaults<'_> {
    const NAME: &'static str = "review";
    const SUBMIT_TOOL: &'static str = "submit_review";
    const SYSTEM_PROMPT: &'static str = SYSTEM_PROMPT;
    const ONLY_READS: bool = true;
    type Code = IgnoredAny;
    type Account = Faults;
    type Accepted = Vec<ReviewFinding>;

    fn variables(&self) -> impl Variables {
        variables::Review {
            changes: &self.listing.changes,
            is_backport: matches!(self.subject.fix.origin, Origin::Backport { .. }),
            is_built: self.subject.fix.proof.verdict != Verdict::Skipped,
        }
    }

    fn files(&self) -> &Snapshot {
        &self.listing.files
    }

    fn write(&self, _: IgnoredAny) -> Result<Result<Snapshot, EditError>> {
        Ok(Ok(self.listing.files.clone()))
    }

    async fn judge(
        &mut self,
        _: Snapshot,
        Faults { findings }: Faults,
    ) -> Result<Result<Self::Accepted, Feedback>> {
        self.has_objected |= !findings.is_empty();
        let mut findings: Vec<ReviewFinding> = match serde_json::from_value(findings.into()) {
            Ok(findings) => findings,
            Err(error) => {
                return Ok(Err(Feedback::BadArguments { error: format!("findings: {error}") }));
            }
        };
        findings.dedup();
        findings.truncate(MOST_FINDINGS);
        for (index, finding) in findings.iter_mut().enumerate() {
            finding.path = finding.path.trim_start_matches("./").to_owned();
            if let Some(flaw) = self.flaw(finding)? {
                let error = format!("findings[{index}].{flaw}");
                return Ok(Err(Feedback::BadArguments { error }));
            }
        }
        Ok(Ok(findings))
    }
}
