//! Makes each draft what the route says: pushed and opened, withdrawn, or left alone.

use anyhow::{Context, Result};
use crashlane_pr::{CascadeDraft, DraftState};
use crashlane_schema::{AppName, BumpLeft, Cascade, CascadeStep, StepState, version_order};
use crashlane_versions::{Reason, Release, Step};

use super::{
    Pass,
    members::Member,
    route::{Need, Route, Stop, is_behind},
};
use crate::progress;

const CONFLICT: &str = "Its fix conflicts with its target, so rebase it and set its version.";
const KEPT_OPEN: &str = "It has a person's commit, so closing it is left to them.";
const REOPENED: &str = "It was withdrawn, and a person has opened it again.";

impl Pass<'_> {
    pub(super) async fn write_drafts(
        &self,
        route: &mut Route,
        members: &[Member],
    ) -> Result<Cascade> {
        let mut cascade =
            Cascade { steps: Vec::new(), left_to_do: Vec::new(), ..self.before.clone() };
        let refused = route.stops.iter().find(|stop| stop.need == Need::Refused);
        let refused = refused.map(|stop| &members[stop.member].name);
        let mut held = Vec::new();
        for stop in &mut route.stops {
            let member = &members[stop.member];
            let planned = route.plan.steps.iter().find(|it| it.repository == member.name.as_str());
            let written = async {
                if let Some(why) = self.reason_to_hold(stop, member, planned, &held).await? {
                    stop.need = Need::Person(why);
                    held.push(member.name.as_str());
                }
                self.write_draft(stop, member, planned, refused, &mut cascade).await
            };
            let step = match written.await {
                Ok(step) => step,
                Err(error) => {
                    let why = self.record(&member.name, error)?;
                    let why = format!("Its draft could not be written: {why}");
                    leave(&mut cascade, &member.name, why);
                    held.push(member.name.as_str());
                    stop.need = Need::Patience;
                    self.before.step(&member.name).cloned()
                }
            };
            cascade.steps.extend(step);
        }
        for left in &route.plan.left {
            let mut stops = route.stops.iter().map(|stop| (stop, &members[stop.member].name));
            let (stop, name) =
                stops.find(|it| it.1.as_str() == left.repository).context("no stop")?;
            if !(stop.is_blocked() && matches!(left.reason, Reason::Unreadable(_))) {
                let sentence = left.to_string();
                leave(&mut cascade, name, sentence.split_once(": ").map_or("", |it| it.1));
            }
        }
        if route.stops.iter().any(Stop::is_blocked) {
            cascade.steps = in_order(cascade.steps, &self.before.steps);
        }
        Ok(cascade)
    }

    /// `None` if the repository has no part in the cascade.
    async fn write_draft(
        &self,
        stop: &mut Stop,
        member: &Member,
        planned: Option<&Step>,
        refused: Option<&AppName>,
        cascade: &mut Cascade,
    ) -> Result<Option<CascadeStep>> {
        let (name, earlier) = (&member.name, self.before.step(&member.name));
        if let Need::Person(why) = &stop.need {
            leave(cascade, name, why);
        }
        let Some(draft) = &mut stop.draft else { return Ok(earlier.cloned()) };
        let ((workspace, target), blank) =
            (member.place()?, CascadeStep::new(name.clone(), StepState::Open));
        let to = workspace.destination()?;
        let mut step = match planned {
            Some(planned) => CascadeStep {
                after: planned.after.iter().map(|it| it.parse()).collect::<Result<_, _>>()?,
                version: planned.releases.first().map(|release| release.to.clone()),
                changes: changes(planned),
                landed: stop.landed.clone(),
                ..blank
            },
            None => CascadeStep { note: None, landed: None, ..earlier.cloned().unwrap_or(blank) },
        };
        step.opened_in = earlier.and_then(|it| it.opened_in.clone());
        let was = earlier.map(|it| it.state);
        let is_reopened = *draft.state() == DraftState::Own
            && to.forge.is_some()
            && earlier.is_some_and(was_withdrawn);
        step.state = match (&stop.need, draft.state().clone(), planned) {
            (Need::Refused, ..) => StepState::Rejected,
            (Need::OffRoute | Need::Nothing, DraftState::Edited, _) => {
                let (_, why) = reason_to_withdraw(&stop.need, refused);
                step.note = Some(format!("{why} {KEPT_OPEN}"));
                StepState::HandsOff
            }
            (_, DraftState::Edited, _) => StepState::HandsOff,
            (_, DraftState::Merged(_), _) => StepState::Merged,
            (Need::Person(_), ..) if draft.is_merged_fix() => StepState::Merged,
            (Need::Draft, _, Some(planned)) => {
                let bumped = planned.apply(&workspace.files_at(&target.commit)?)?;
                let head = draft.head().cloned();
                if *draft.state() == DraftState::Absent {
                    step.opened_in = Some(self.run.id.clone());
                }
                if !draft.put(&to, (target, &bumped), &step, self.run.time)? {
                    leave(cascade, name, CONFLICT);
                }
                let mut so_far = cascade.clone();
                so_far.steps.push(step.clone());
                draft.open(&to, (&so_far, &step), target).await?;
                if head.as_ref() != draft.head() {
                    self.tell("bumped", &step, draft);
                }
                StepState::Open
            }
            (Need::Person(_) | Need::Patience, DraftState::Closed, _) => StepState::Rejected,
            (Need::Person(_) | Need::Patience, DraftState::Own, _) => StepState::Open,
            (Need::Person(_) | Need::Patience, ..) => return Ok(earlier.cloned()),
            _ if is_reopened => {
                step.note = Some(REOPENED.to_owned());
                StepState::HandsOff
            }
            (Need::Nothing, ..) if draft.was_taken(&to, target, was)? => StepState::Merged,
            (Need::OffRoute, DraftState::Closed, _) => StepState::Rejected,
            (Need::OffRoute, ..) if was == Some(StepState::Merged) => StepState::Merged,
            (Need::OffRoute, ..) if earlier.is_none() && !draft.was_proposed() => return Ok(None),
            (need, ..) => {
                let (state, why) = reason_to_withdraw(need, refused);
                if draft.withdraw(&to, &why).await? {
                    self.tell("withdrawn", &step, draft);
                }
                step.note = Some(why);
                state
            }
        };
        if let Some(earlier) = earlier.filter(|_| !draft.was_proposed()) {
            step.branch.clone_from(&earlier.branch);
            step.commit.clone_from(&earlier.commit);
        }
        draft.locate(&to, &mut step);
        step.build = earlier.and_then(|it| it.build.clone());
        if let Some(planned) = planned {
            note_leftovers(&stop.need, planned, &mut step, cascade);
        }
        if stop.need == Need::Refused && stop.member > 0 {
            leave(cascade, name, "Its draft was closed, so the fix does not pass through it.");
        }
        Ok(Some(step))
    }

    pub(super) async fn link(
        &self,
        route: &mut Route,
        members: &[Member],
        cascade: &Cascade,
    ) -> Result<()> {
        for stop in &mut route.stops {
            let member = &members[stop.member];
            let step = cascade.step(&member.name).filter(|step| step.state.is_open());
            let Some((draft, step)) = stop.draft.as_mut().zip(step) else { continue };
            if let Err(error) = draft.link(&member.place()?.0.destination()?, cascade, step).await {
                self.record(&member.name, error)?;
            }
        }
        Ok(())
    }

    fn tell(&self, decision: &str, step: &CascadeStep, draft: &CascadeDraft) {
        let what = format_args!("{}: {decision} {}", step.name(), draft.branch());
        progress::decided(decision, &self.before.key, what);
    }
}

fn was_withdrawn(step: &CascadeStep) -> bool {
    let was_closed = matches!(step.state, StepState::Withdrawn | StepState::Needless);
    (was_closed && step.url.is_some()) || step.note.as_deref() == Some(REOPENED)
}

fn reason_to_withdraw(need: &Need, refused: Option<&AppName>) -> (StepState, String) {
    if *need != Need::OffRoute {
        return (StepState::Needless, "Its target already has versions that hold the fix.".into());
    }
    let why = refused.map_or_else(
        || "The fix no longer reaches it by a version that crashlane can set.".to_owned(),
        |name| format!("The draft in {name} was closed unmerged, so this one has nothing to take."),
    );
    (StepState::Withdrawn, why)
}

/// For when the plan no longer orders them all: as they were, but each after those that it takes.
fn in_order(mut steps: Vec<CascadeStep>, before: &[CascadeStep]) -> Vec<CascadeStep> {
    let place = |it: &CascadeStep| before.iter().position(|old| old.repository == it.repository);
    steps.sort_by_key(|step| place(step).unwrap_or(usize::MAX));
    let mut ordered = Vec::new();
    while !steps.is_empty() {
        let is_free =
            |it: &CascadeStep| steps.iter().all(|rest| !it.after.contains(&rest.repository));
        ordered.push(steps.remove(steps.iter().position(is_free).unwrap_or(0)));
    }
    ordered
}

/// What crashlane's draft cannot do, or no longer can.
fn note_leftovers(need: &Need, planned: &Step, step: &mut CascadeStep, cascade: &mut Cascade) {
    let name = &step.repository;
    if *need == Need::Nothing {
        step.changes.drain(..).for_each(|change| leave(cascade, name, change));
    } else if step.state == StepState::HandsOff {
        step.note = Some(
            "crashlane leaves its branch alone, so check that it has these versions.".to_owned(),
        );
    } else if !planned.stale.is_empty() {
        let files = planned.stale.iter().map(|it| format!("{} with `{}`", it.path, it.command));
        let files = Vec::from_iter(files).join(", and ");
        step.note = Some(format!("Once those before it are published, renew {files}."));
    }
}

fn leave(cascade: &mut Cascade, repository: &AppName, reason: impl Into<String>) {
    cascade.left_to_do.push(BumpLeft { repository: repository.clone(), reason: reason.into() });
}

/// What `step` has yet to change, a sentence each.
pub(super) fn changes(step: &Step) -> Vec<String> {
    let is_new = |it: &&Release| version_order(&it.to) > version_order(&it.from);
    let own =
        step.releases.iter().filter(is_new).map(
            |Release { artifacts, from, to, place }| match place {
                Some(place) => format!(
                    "Release `{}` as {to}, after {from}, in `{}`.",
                    artifacts[0], place.path
                ),
                None => format!("Once it is merged, tag `{}` as {to}.", artifacts[0]),
            },
        );
    let taken = step.bumps.iter().filter(|it| is_behind(it)).map(|it| {
        format!(
            "Take `{}` {}, in place of {}, in `{}`.",
            it.artifact, it.to, it.place.text, it.place.path
        )
    });
    taken.chain(own).collect()
}
