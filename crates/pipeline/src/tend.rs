//! Looks after one open proposal of crashlane's own: its branch, its CI and its lane.

use anyhow::{Context, Result};
use crashlane_pr::{Ci, Description, Destination, Forge, PullRequest, Sighting};
use crashlane_schema::{
    CiState, Decided, EventKind, Fate, FollowUp, Lane, Patched, Payload, Proposed, Target,
};
use jiff::SignedDuration;

use crate::{Pipeline, Run};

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
        let (story, head) = (&*self.story, &self.seen.head);
        let is_as_stored = stored.body.proposal.as_ref().is_some_and(|it| it.commit == *head);
        if story.has(EventKind::HandsOff) {
            return Ok(());
        } else if !is_as_stored
            && !self.pipeline.store.was_intended(&story.key, &story.branch, head)?
        {
            let detail = "A person has changed its branch, so crashlane leaves it alone.";
            self.note(EventKind::HandsOff, detail);
            return Ok(());
        }

        let decided = decided_after(&stored.body, self.story);
        let target = target?.context("the fix has no target")?;
        // With another head than the stored one, a run was killed between its push and its record.
        let is_behind = !is_as_stored || self.pipeline.is_stale(&decided, &target)?;
        if is_behind && !self.story.has(EventKind::Demoted) {
            return self.refresh(stored, &decided, &target).await;
        }
        let Some((forge, pull)) = self.pull() else { return Ok(()) };
        self.follow_ci(stored, &decided, forge.ci(pull).await?, &target).await?;
        // Those that could not be posted when it was opened or last changed.
        crashlane_pr::post_once(forge, pull, &self.description(&decided)?.comments).await
    }

    async fn refresh(
        &mut self,
        stored: &Payload<Proposed>,
        decided: &Decided,
        target: &Target,
    ) -> Result<()> {
        let onto = target.commit.short();
        match self.pipeline.refreshed(self.run, decided, target).await? {
            Ok(patched) => {
                let label = patched.patch.fix.as_ref().map_or("", |fix| fix.proof.verdict.label());
                let detail = format!("The target changed its files. On {onto}, it is {label}.");
                self.replace(stored, patched, (EventKind::Refreshed, "Refreshed."), detail).await
            }
            Err(why) => {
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
        match ci.state {
            CiState::Green => self.mark_ready(format!("CI is green on {head}.")).await,
            CiState::Absent if !crashlane_pr::has_ci(&files)? => {
                self.mark_ready("The repository has no CI to wait for.".to_owned()).await
            }
            CiState::Red if self.story.has(EventKind::Repair) => {
                self.demote(&stored.body, format!("{red} It has had its one repair.")).await
            }
            CiState::Red => match self.pipeline.repaired(self.run, decided, &ci.failures).await? {
                Ok(patched) => {
                    let detail = format!("{red} It was mended, and passed all five gates again.");
                    self.replace(stored, patched, (EventKind::Repair, "Repaired."), detail).await
                }
                Err(why) => {
                    self.demote(&stored.body, format!("{red} {why}")).await?;
                    self.note(EventKind::Repair, "The one attempt at a repair gave no new commit.");
                    Ok(())
                }
            },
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
    async fn replace(
        &mut self,
        stored: &Payload<Proposed>,
        patched: Patched,
        (kind, lead): (EventKind, &'static str),
        detail: String,
    ) -> Result<()> {
        let (store, seen) = (&self.pipeline.store, self.seen);
        let decided = self.pipeline.decided(self.run, patched).await?;
        self.withdraw().await?;
        let place = (&seen.head, seen.pull.as_ref());
        let proposal = crashlane_pr::revise(&decided, place, self.to, store, self.run.time).await?;
        let outcome = Proposed::new(decided.clone(), Some(proposal));
        store.finish(&self.run.payload(stored.settings.clone(), outcome))?;
        self.story.ci = None;
        self.note(kind, &detail);
        let Some((forge, pull)) = self.pull() else { return Ok(()) };
        crashlane_pr::tell(forge, pull, lead, &detail).await?;
        crashlane_pr::post_once(forge, pull, &self.description(&decided)?.comments).await
    }

    async fn demote(&mut self, outcome: &Proposed, why: String) -> Result<()> {
        self.withdraw().await?;
        if let Some((forge, pull)) = self.pull() {
            let demoted = FollowUp { demotions: vec![why.clone()], ..self.story.clone() };
            forge.describe(pull, &self.description(&decided_after(outcome, &demoted))?).await?;
            crashlane_pr::tell(forge, pull, "A person must review this.", &why).await?;
        }
        self.note(EventKind::Demoted, &why);
        self.story.demotions.push(why);
        Ok(())
    }

    /// Takes back crashlane's own "ready", but never a person's.
    async fn withdraw(&mut self) -> Result<()> {
        if let Some((forge, pull)) = self.pull().filter(|_| self.is_marked()) {
            forge.set_draft(pull, true).await?;
            self.story.fate = Fate::Draft;
        }
        Ok(())
    }

    /// Whether crashlane has marked the branch's present commit as ready.
    fn is_marked(&self) -> bool {
        let turns = [EventKind::Ready, EventKind::Refreshed, EventKind::Repair, EventKind::Demoted];
        let last = self.story.events.iter().rfind(|event| turns.contains(&event.kind));
        last.is_some_and(|event| event.kind == EventKind::Ready)
    }

    fn description(&self, decided: &Decided) -> Result<Description> {
        let fix = decided.patch.fix.as_ref().context("the proposal has no fix")?;
        Ok(Description::new(decided, fix, &self.seen.head))
    }

    fn pull(&self) -> Option<(&'a dyn Forge, &'a PullRequest)> {
        self.to.forge.zip(self.seen.pull.as_ref())
    }

    fn note(&mut self, kind: EventKind, detail: impl Into<String>) {
        self.story.events.push(self.run.event(kind, detail));
    }
}

fn decided_after(outcome: &Proposed, story: &FollowUp) -> Decided {
    let mut outcome = outcome.clone();
    story.update(&mut outcome);
    let Proposed { triage, repro, patch, decision, .. } = outcome;
    Decided { triage, repro, patch, decision }
}
