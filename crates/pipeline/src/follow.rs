//! Before new work: what has become of earlier proposals.

use std::collections::HashMap;

use anyhow::Result;
use crashlane_pr::{is_outage, is_shut_out};
use crashlane_schema::{
    AppName, CommitId, CrashBatch, Event, EventKind, Fate, FollowUp, Payload, Proposal,
    ProposalStatus, Stage,
};
use crashlane_store::ProposalRecord;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tracing::Instrument;

use crate::{Pipeline, Run, manners::status_of, pipeline::failure, tend::Tender};

/// For so long, a person may reopen a closed pull request and have it counted.
const SECOND_THOUGHTS: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Pipeline {
    pub async fn follow(&self, crashes: &Payload<CrashBatch>) -> Result<()> {
        self.store.save(crashes)?;
        let run = Run::of(crashes);
        for app in self.config.repository_names() {
            if let Err(error) = self.follow_app(&run, app).await {
                self.halt_on(app, &error);
                self.record(&run, &failure(Stage::Follow, Some(app), None, &error))?;
            }
        }
        self.follow_shared(&run)?;
        self.follow_cascades(&run, None).await?;
        self.measure_effects(crashes)?;
        self.check_rollouts(crashes).await
    }

    /// A forge that cannot be read fails the app once, not each of its proposals.
    #[tracing::instrument(level = "error", skip_all, fields(%app))]
    pub(crate) async fn follow_app(&self, run: &Run, app: &AppName) -> Result<()> {
        let may_change = |record: &ProposalRecord| match &record.follow_up {
            Some(FollowUp { fate: Fate::Rejected, ended: Some(ended), .. }) => {
                run.time.duration_since(*ended) < SECOND_THOUGHTS
            }
            _ => record.is_open() && record.first_run != run.id,
        };
        for record in self.store.proposals(Some(app))?.into_iter().filter(may_change) {
            let (workspace, outcome) = (self.workspace(app)?, &record.outcome.body);
            let own = outcome.proposal.as_ref().filter(|it| it.status != ProposalStatus::Shared);
            let Some(proposal) = own else { continue };
            let (triage, fix) = (&outcome.triage, outcome.patch.fix.as_ref());
            let base = fix.map_or(triage.target.as_ref(), |fix| fix.target(triage));
            // A backport's branch may be gone, and its pull request must still get its fate.
            let target = match base.map(|base| workspace.head_in_this_run(base)).transpose() {
                // A merge that cannot be fetched for now would be taken for one with edits.
                Err(error) if is_outage(&error) || is_shut_out(&error) => return Err(error),
                target => target,
            };
            let to = workspace.destination()?;
            let known_target = target.as_ref().ok().and_then(Option::as_ref);
            let Some(seen) = crashlane_pr::observe(outcome, known_target, &to).await? else {
                continue;
            };

            let new = || FollowUp::new(triage.key(), proposal.branch.clone());
            let mut story = record.follow_up.clone().unwrap_or_else(new);
            note_fate(&mut story, seen.fate, (seen.ended, &seen.merged_as), run);
            let mut tended = Ok(());
            let may_act = workspace.app.mode.changes_code();
            if may_act && seen.fate.is_open() && proposal.status == ProposalStatus::Open {
                let tender =
                    Tender { pipeline: self, run, to: &to, seen: &seen, story: &mut story };
                let about = crate::progress::about(&run.id, &triage.key());
                tended = tender.tend(&record.outcome, target).instrument(about).await;
            }
            if record.follow_up.as_ref() != Some(&story) {
                self.keep_story(run, &story)?;
            }
            if let Err(error) = tended {
                let crash = Some(&triage.crash.id);
                self.record(run, &failure(Stage::Follow, Some(app), crash, &error))?;
                if self.halt_on(app, &error) && self.is_halted(app, false) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// A shared proposal has the fate of the one that it links to, whose app alone knows its commits.
    fn follow_shared(&self, run: &Run) -> Result<()> {
        let is_shared = |record: &ProposalRecord| status_of(record) == Some(ProposalStatus::Shared);
        let (shared, own): (Vec<_>, Vec<_>) =
            self.store.proposals(None)?.into_iter().partition(is_shared);
        let place = |it: &Proposal| (it.branch.clone(), it.url.clone(), it.repository.clone());
        // Reversed, so that the oldest of a place stays.
        let stories: HashMap<_, _> = (own.iter().rev())
            .filter_map(|it| {
                it.outcome.body.proposal.as_ref().map(place).zip(it.follow_up.as_ref())
            })
            .collect();
        for ProposalRecord { outcome, follow_up, .. } in shared {
            let Some(link) = &outcome.body.proposal else { continue };
            let Some(theirs) = stories.get(&place(link)) else { continue };
            let new = || FollowUp::new(outcome.body.triage.key(), link.branch.clone());
            let mut story = follow_up.unwrap_or_else(new);
            if story.fate != theirs.fate {
                note_fate(&mut story, theirs.fate, (theirs.ended, &theirs.merged_as), run);
                self.keep_story(run, &story)?;
            }
        }
        Ok(())
    }

    pub(crate) fn keep_story(&self, run: &Run, story: &FollowUp) -> Result<()> {
        let forge = self.config.app(&story.key.app).ok().and_then(|app| app.forge);
        self.store.follow(&run.payload(json!({ "forge": forge }), story.clone()))
    }
}

fn note_fate(
    story: &mut FollowUp,
    fate: Fate,
    (ended, merged_as): (Option<Timestamp>, &Option<CommitId>),
    run: &Run,
) {
    if story.fate == fate {
        return;
    }
    story.fate = fate;
    story.ended = (!fate.is_open()).then(|| ended.unwrap_or(run.time));
    story.merged_as = merged_as.clone();
    let (kind, detail) = match fate {
        Fate::Draft | Fate::Ready => return,
        Fate::Merged => (EventKind::Merged, "It was merged as it was."),
        Fate::MergedWithEdits => (EventKind::Merged, "It was merged with edits."),
        Fate::Rejected => (EventKind::Rejected, "It was refused, and will not be proposed again."),
    };
    run.note(story, kind, detail);
}

impl Run {
    /// Adds what this run did or found to a proposal's story, and to the log.
    pub(crate) fn note(&self, story: &mut FollowUp, kind: EventKind, detail: impl Into<String>) {
        let detail = detail.into();
        crate::progress::decided(kind.as_str(), &story.key, &detail);
        story.events.push(Event { run: self.id.clone(), time: self.time, kind, detail });
    }
}
