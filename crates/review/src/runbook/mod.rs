//! Runbook: what happened before in cases like this one.
//!
//! Code finds the candidates, ranks them and says how each ended. The model only chooses among
//! them, by number, and says what each means for this fix.

mod commits;
mod documents;
mod likeness;
mod proposals;

use std::cmp::Reverse;

use anyhow::Result;
use crashlane_agent::{
    Agent, Briefing, Ending, Feedback, Task,
    variables::{self, Variables},
};
use crashlane_checkout::{EditError, PathGlobs, Snapshot};
use crashlane_schema::{Evidence, Incident, Precedent, Runbook, StepKind};
use crashlane_store::{Journal, ProposalRecord};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use self::likeness::{Likeness, Signs};
use crate::{SYSTEM_PROMPT, Subject, listing::Listing};

/// So that no one source crowds out the others.
const MOST_PER_SOURCE: usize = 4;
const MOST_INCIDENTS: usize = 3;
const DETAIL_BYTES: usize = 3000;

/// Something that happened before, and may bear on a fix.
#[derive(Serialize, Deserialize)]
pub struct Candidate {
    #[serde(flatten)]
    precedent: Precedent,
    /// What the model reads of it.
    detail: String,
    #[serde(skip)]
    score: u32,
}

impl Candidate {
    fn new(precedent: Precedent, likeness: &Likeness, detail: &str) -> Self {
        let detail = detail[..detail.floor_char_boundary(DETAIL_BYTES)].trim().to_owned();
        Self { precedent, detail, score: likeness.score() }
    }
}

/// The few that are most alike. Of equals, those that come first.
fn closest<T>(found: impl IntoIterator<Item = (Likeness, T)>) -> Vec<(Likeness, T)> {
    let mut best: Vec<(Likeness, T)> = Vec::new();
    for item in found.into_iter().filter(|(likeness, _)| likeness.is_similar()) {
        best.insert(best.partition_point(|kept| kept.0.score() >= item.0.score()), item);
        best.truncate(MOST_PER_SOURCE);
    }
    best
}

/// The most alike first. `earlier` is oldest first.
pub fn candidates(
    subject: Subject<'_>,
    earlier: &[ProposalRecord],
    runbooks: &PathGlobs,
) -> Result<Vec<Candidate>> {
    let signs = Signs::of(subject.triage, subject.fix);
    let history = commits::History::of(subject)?;
    let (mut candidates, merges) = proposals::find(subject, &signs, earlier, &history)?;
    candidates.extend(history.find(&signs, &merges)?);
    candidates.extend(documents::find(subject.target, &signs, runbooks)?);
    candidates.sort_by_key(|candidate| Reverse(candidate.score));
    Ok(candidates)
}

/// `None` when there is no candidate, and then no model is asked.
pub async fn runbook(
    agent: Agent<'_>,
    journal: &Journal,
    subject: Subject<'_>,
    candidates: &[Candidate],
) -> Result<Option<Runbook>> {
    if candidates.is_empty() {
        return Ok(None);
    }
    let request = json!({ "diff": subject.fix.diff, "candidates": candidates });
    journal.step(StepKind::Runbook, &request, choose(agent, subject, candidates)).await.map(Some)
}

async fn choose(
    agent: Agent<'_>,
    subject: Subject<'_>,
    candidates: &[Candidate],
) -> Result<Runbook> {
    let mut task = Choose { listing: Listing::new(subject.target, &subject.fix.diff)?, candidates };
    let evidence = Evidence::default();
    let (ending, bill) = agent.run(&Briefing::new(subject.triage, &evidence), &mut task).await?;
    let nothing = |why: String| {
        tracing::warn!("the runbook agent stopped: {why:?}");
        Vec::new()
    };
    let incidents = match ending {
        Ending::Accepted(incidents) => incidents,
        Ending::GaveUp(give_up) => nothing(give_up.reason),
        Ending::Stopped(reason) => nothing(reason),
    };
    Ok(Runbook { incidents, model: Some(bill) })
}

struct Choose<'a> {
    listing: Listing,
    candidates: &'a [Candidate],
}

#[derive(Deserialize)]
struct Choices {
    incidents: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    /// Counted from 1.
    number: usize,
    lesson: String,
}

impl Task for Choose<'_> {
    const NAME: &'static str = "runbook";
    const SUBMIT_TOOL: &'static str = "submit_incidents";
    const SYSTEM_PROMPT: &'static str = SYSTEM_PROMPT;
    const ONLY_READS: bool = true;
    type Code = IgnoredAny;
    type Account = Choices;
    type Accepted = Vec<Incident>;

    fn variables(&self) -> impl Variables {
        let shown = self
            .candidates
            .iter()
            .map(|it| variables::ShownIncident { precedent: &it.precedent, detail: &it.detail });
        variables::Runbook {
            changes: &self.listing.changes,
            candidates: shown.collect(),
            most: MOST_INCIDENTS,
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
        choices: Choices,
    ) -> Result<Result<Vec<Incident>, Feedback>> {
        let mut incidents: Vec<Incident> = Vec::new();
        for Choice { number, lesson } in choices.incidents.into_iter().take(MOST_INCIDENTS) {
            let chosen = number.checked_sub(1).and_then(|index| self.candidates.get(index));
            let Some(Candidate { precedent, .. }) = chosen else {
                let error = format!("number: {number} is not in 1 to {}", self.candidates.len());
                return Ok(Err(Feedback::BadArguments { error }));
            };
            if incidents.iter().all(|incident| incident.precedent != *precedent) {
                incidents.push(Incident { precedent: precedent.clone(), lesson });
            }
        }
        Ok(Ok(incidents))
    }
}
