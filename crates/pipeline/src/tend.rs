//! Looks after one open proposal of crashlane's own: its branch, its CI and its lane.
//!
//! A change is recorded first and explained on the forge afterwards, with its comment last. So a
//! missing comment tells a later run what is left to do.

use anyhow::{Context, Result};
use crashlane_pr::{Ci, Description, Destination, Forge, PullRequest, Sighting, notice};
use crashlane_schema::{
    CiState, Decided, Event, EventKind, Fate, FollowUp, Lane, Patched, Payload, Proposed, Target,
};
use jiff::SignedDuration;
use serde_json::json;

use crate::{Pipeline, Run, rework::Need};

/// A CI that has not finished by then is waiting for something that only a person can give.
const CI_PATIENCE: SignedDuration = SignedDuration::from_hours(72);

pub(crate) struct Tender<'a> {
    pub pipeline: &'a Pipeline,
    pub run: &'a Run,
    pub to: &'a Destination<'a>,
    pub seen: &'a Sighting,
    pub story: &'a mut FollowUp,
}

impl<'a> Tender<'a> {
    pub async fn tend(
        mut self,
        stored: &Payload<Proposed>,
        target: Result<Option<Target>>,
    ) -> Result<()> {
        if self.story.has(EventKind::HandsOff) {
            return Ok(());
        }
        if stored.body.proposal.as_ref().is_none_or(|it| it.commit != self.seen.fix) {
            return self.follow_new_head(stored).await;
        }

        let decided = decided_after(&stored.body, self.story);
        let target = target?.context("the fix has no target")?;
        self.explain_last_change(&stored.body).await?;
        if !self.story.has(EventKind::Demoted) && self.pipeline.is_stale(&decided, &target)? {
            return self.refresh(stored, &decided, &target).await;
        }
        let Some((forge, pull)) = self.pull() else { return Ok(()) };
        // Those that could not be posted when it was opened or last changed.
        let posted = self.post_comments(&stored.body).await;
        self.follow_ci(stored, &decided, forge.ci(pull).await?, &target).await.and(posted)
    }

    /// Either a run was cut short between its push and its record, or a person has been at work.
    async fn follow_new_head(&mut self, stored: &Payload<Proposed>) -> Result<()> {
        let (store, FollowUp { key, branch, .. }) = (&self.pipeline.store, &*self.story);
        let is_own = store.was_intended(key, branch, &self.seen.fix)?;
        if let Some(pushed) = store.unpublished(key)?.filter(|_| is_own) {
            return self.replace(stored, pushed).await;
        }
        let detail = "A person has changed its branch, so crashlane leaves it alone.";
        self.note(EventKind::HandsOff, detail);
        Ok(())
    }

    async fn refresh(
        &mut self,
        stored: &Payload<Proposed>,
        decided: &Decided,
        target: &Target,
    ) -> Result<()> {
        match self.pipeline.reworked(self.run, decided, Need::Refresh(target.clone())).await? {
            None => Ok(()),
            Some(Ok(anew)) => self.replace(stored, anew).await,
            Some(Err(why)) => {
                let onto = target.commit.short();
                let why = format!("It has gone stale, and could not be moved onto {onto}. {why}");
                self.demote(&stored.body, why).await
            }
        }
    }

    async fn follow_ci(
        &mut self,
        stored: &Payload<Proposed>,
        decided: &Decided,
        ci: Ci,
        target: &Target,
    ) -> Result<()> {
        let head = self.seen.head.short();
        let jobs: Vec<&str> = ci.failures.iter().take(5).map(|job| job.name.as_str()).collect();
        let red = format!("CI failed on {head}: {}.", jobs.join(", "));
        if self.story.ci.replace(ci.state) != Some(CiState::Red) && ci.state == CiState::Red {
            self.note(EventKind::CiFailed, &red);
        }
        if decided.decision.lane != Lane::AutoApproveCandidate {
            return Ok(());
        }
        // The settings may have tightened since, and the first release had no review agent.
        let Decided { triage, repro, patch, decision } = decided.clone();
        let lanes = &self.pipeline.workspace(&triage.app)?.app.lanes;
        let today = crashlane_pr::decide(&Patched { triage, repro, patch }, decision.review, lanes);
        if today.lane != Lane::AutoApproveCandidate {
            return self.demote(&stored.body, today.reasons.join(" ")).await;
        }
        let files = self.to.mirror.snapshot(&target.commit)?;
        // A CI may keep its configuration elsewhere.
        let has_failed_ci = self.story.has(EventKind::CiFailed);
        match ci.state {
            CiState::Green => self.mark_ready(format!("CI is green on {head}.")).await,
            CiState::Absent if !has_failed_ci && !crashlane_pr::has_ci(&files)? => {
                self.mark_ready("The repository has no CI to wait for.".to_owned()).await
            }
            CiState::Red if self.story.has(EventKind::Repair) => {
                self.demote(&stored.body, format!("{red} It has had its one repair.")).await
            }
            CiState::Red => {
                match self.pipeline.reworked(self.run, decided, Need::Repair(ci.failures)).await? {
                    None => Ok(()),
                    Some(Ok(anew)) => self.replace(stored, anew).await,
                    Some(Err(why)) => {
                        let demoted = self.demote(&stored.body, format!("{red} {why}")).await;
                        if self.story.has(EventKind::Demoted) {
                            let detail = "The one attempt at a repair gave no new commit.";
                            self.note(EventKind::Repair, detail);
                        }
                        demoted
                    }
                }
            }
            _ if self.run.time.duration_since(stored.time) > CI_PATIENCE && !self.is_marked() => {
                self.demote(&stored.body, format!("CI has not passed on {head} in three days."))
                    .await
            }
            CiState::Absent | CiState::Pending => Ok(()),
        }
    }

    async fn mark_ready(&mut self, detail: String) -> Result<()> {
        // If it is a draft again since, a person wanted it so.
        let Some((forge, pull)) = self.pull().filter(|_| !self.is_marked()) else { return Ok(()) };
        forge.set_draft(pull, false).await?;
        self.story.fate = Fate::Ready;
        self.note(EventKind::Ready, detail);
        Ok(())
    }

    /// Puts a new commit on the branch. It has met no CI, so it is not ready.
    async fn replace(&mut self, stored: &Payload<Proposed>, decided: Decided) -> Result<()> {
        if !self.is_unchanged().await? {
            return Ok(());
        }
        let (store, seen, run) = (&self.pipeline.store, self.seen, self.run);
        let (kind, detail) = self.change_to(&decided, &stored.body)?;
        self.pipeline.keep_story(run, self.story)?;
        let lanes = json!(self.pipeline.workspace(&decided.triage.app)?.app.lanes);
        store.save(&run.payload(lanes, decided.clone()))?;
        if self.is_marked() {
            self.withdraw().await?;
        }
        let place = (&seen.head, seen.pull.as_ref());
        let proposal = crashlane_pr::revise(&decided, place, self.to, store, run.time)?;
        self.story.ci = None;
        self.note(kind, detail);
        self.pipeline.keep_story(run, self.story)?;
        let outcome = run.payload(stored.settings.clone(), Proposed::new(decided, Some(proposal)));
        store.finish(&outcome)?;
        self.explain_last_change(&outcome.body).await?;
        self.post_comments(&outcome.body).await
    }

    /// Another fix on the same commit is a repair, and one on another commit a refresh.
    fn change_to(&self, new: &Decided, old: &Proposed) -> Result<(EventKind, String)> {
        let fix = new.patch.fix.as_ref().context("there is no fix to put on the branch")?;
        let onto = fix.target(&new.triage).context("the fix has no target")?;
        let before = old.patch.fix.as_ref().and_then(|fix| fix.target(&old.triage));
        Ok(if before == Some(onto) {
            let red = self.last(&[EventKind::CiFailed]).map_or("CI failed.", |it| &it.detail);
            (EventKind::Repair, format!("{red} It was mended, and passed all five gates again."))
        } else {
            let (onto, label) = (onto.commit.short(), fix.proof.verdict.label());
            let detail = format!("The target changed its files. On {onto}, it is {label}.");
            (EventKind::Refreshed, detail)
        })
    }

    async fn demote(&mut self, outcome: &Proposed, why: String) -> Result<()> {
        // A full disk is no fault of the fix.
        self.pipeline.store.ensure_room("")?;
        if !self.is_unchanged().await? {
            return Ok(());
        }
        self.note(EventKind::Demoted, &why);
        self.story.demotions.push(why);
        self.pipeline.keep_story(self.run, self.story)?;
        self.explain_last_change(outcome).await
    }

    /// Brings the pull request into line with the record, unless that is done.
    async fn explain_last_change(&mut self, outcome: &Proposed) -> Result<()> {
        let demotion = self.last(&[EventKind::Demoted]);
        let change = demotion.or(self.last(&[EventKind::Refreshed, EventKind::Repair]));
        let Some(Event { kind, detail, .. }) = change else { return Ok(()) };
        let lead = match kind {
            EventKind::Demoted => "A person must review this.",
            EventKind::Repair => "Repaired.",
            _ => "Refreshed.",
        };
        let (notice, description) = (notice(lead, detail), self.description(outcome)?);
        let Some((forge, pull)) = self.pull() else {
            return crashlane_pr::describe_locally(&self.story.branch, &description, self.to);
        };
        if crashlane_pr::is_posted(forge, pull, &notice).await? {
            return Ok(());
        }
        let must_withdraw = demotion.is_some() && self.is_marked();
        forge.describe(pull, &description).await?;
        if must_withdraw {
            self.withdraw().await?;
        }
        crashlane_pr::post_once(forge, pull, &[notice]).await
    }

    async fn post_comments(&self, outcome: &Proposed) -> Result<()> {
        let Some((forge, pull)) = self.pull() else { return Ok(()) };
        crashlane_pr::post_once(forge, pull, &self.description(outcome)?.comments).await
    }

    async fn withdraw(&mut self) -> Result<()> {
        if let Some((forge, pull)) = self.pull() {
            forge.set_draft(pull, true).await?;
            self.story.fate = Fate::Draft;
        }
        Ok(())
    }

    /// Whether crashlane has marked the present commit as ready. A person's mark is left alone.
    fn is_marked(&self) -> bool {
        let events = self.story.events.iter();
        let until_demoted = events.take_while(|event| event.kind != EventKind::Demoted);
        let turns = [EventKind::Ready, EventKind::Refreshed, EventKind::Repair];
        let last = until_demoted.filter(|event| turns.contains(&event.kind)).last();
        last.is_some_and(|event| event.kind == EventKind::Ready)
    }

    /// Builds and agents take long enough for a person to merge, close or commit meanwhile.
    async fn is_unchanged(&self) -> Result<bool> {
        crashlane_pr::is_unchanged(&self.story.branch, self.seen, self.to).await
    }

    fn last(&self, kinds: &[EventKind]) -> Option<&Event> {
        self.story.events.iter().rfind(|event| kinds.contains(&event.kind))
    }

    fn description(&self, outcome: &Proposed) -> Result<Description> {
        let decided = decided_after(outcome, self.story);
        let (fix, proposal) = (decided.patch.fix.as_ref().zip(outcome.proposal.as_ref()))
            .context("the proposal has no fix")?;
        Ok(Description::new(&decided, fix, &proposal.commit))
    }

    fn pull(&self) -> Option<(&'a dyn Forge, &'a PullRequest)> {
        self.to.forge.zip(self.seen.pull.as_ref())
    }

    fn note(&mut self, kind: EventKind, detail: impl Into<String>) {
        self.run.note(self.story, kind, detail);
    }
}

fn decided_after(outcome: &Proposed, story: &FollowUp) -> Decided {
    let mut outcome = outcome.clone();
    story.update(&mut outcome);
    let Proposed { triage, repro, patch, decision, .. } = outcome;
    Decided { triage, repro, patch, decision }
}
