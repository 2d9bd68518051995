//! One repository's draft in a cascade. As with a fix, the forge and the branch are the truth.

pub(crate) mod commits;

use anyhow::{Context, Result, ensure};
use crashlane_checkout::Snapshot;
use crashlane_schema::{Cascade, CascadeStep, CommitId, StepState, Target};
use jiff::Timestamp;

use crate::{
    Description, Destination, Draft, PullRequest, PullState,
    comments::{has_notice, notice, post_once},
    description::cascade::{bump_message, with_merge_order},
    place::Place,
};

const WITHDRAWN: &str = "Withdrawn by crashlane.";

pub fn bump_branch(stem: &str) -> String {
    format!("{stem}-bump")
}

#[derive(Clone, Debug, PartialEq)]
pub enum DraftState {
    /// Nothing has been proposed, or crashlane has withdrawn it. Its branch may exist.
    Absent,
    /// All its commits are crashlane's.
    Own,
    /// A person has committed to it.
    Edited,
    /// As this commit, if that is known.
    Merged(Option<CommitId>),
    Closed,
}

/// A branch and its pull request, as they were found or last written.
pub struct CascadeDraft {
    branch: String,
    /// Whether it is the library's fix, and not only a bump.
    is_fix: bool,
    pull: Option<PullRequest>,
    head: Option<CommitId>,
    state: DraftState,
    /// It stands for this one, unless the fix was merged without a version and this was needed.
    merged_fix: Option<Box<Self>>,
}

impl CascadeDraft {
    pub async fn of_fix(branch: &str, target: &Target, to: &Destination<'_>) -> Result<Self> {
        Ok(Self { is_fix: true, ..Self::of_bump(branch, target, to).await? })
    }

    /// With no forge, a branch that was deleted is `Absent`, however it ended.
    pub async fn of_bump(branch: &str, target: &Target, to: &Destination<'_>) -> Result<Self> {
        let (place, mut pull) = (Place::new(branch.to_owned(), to), None);
        if let Some(forge) = to.forge {
            pull = place.pull_request(forge).await?;
        }
        let ending = match pull.as_ref().zip(to.forge) {
            Some((pull, _)) if pull.state == PullState::Merged => {
                Some(DraftState::Merged(pull.merged_as.clone()))
            }
            Some((pull, forge)) if pull.state == PullState::Closed => {
                let is_refused = !has_notice(forge, pull, WITHDRAWN).await?;
                is_refused.then_some(DraftState::Closed)
            }
            _ => None,
        };
        let head = if ending.is_none() { place.branch.head()? } else { None };
        let lacks_pull =
            to.forge.is_some() && pull.as_ref().is_none_or(|pull| pull.state == PullState::Closed);
        let state = match (ending, &head) {
            (Some(ending), _) => ending,
            (None, None) => DraftState::Absent,
            (None, Some(head)) => {
                place.branch.fetch(head)?;
                if to.forge.is_none() && to.mirror.is_ancestor(head, &target.commit)? {
                    DraftState::Merged(Some(head.clone()))
                } else if !to.mirror.is_by_crashlane(head)? {
                    DraftState::Edited
                } else if lacks_pull {
                    DraftState::Absent
                } else {
                    DraftState::Own
                }
            }
        };
        Ok(Self { branch: branch.to_owned(), is_fix: false, pull, head, state, merged_fix: None })
    }

    pub fn after_fix(self, merged: Self) -> Self {
        Self { merged_fix: Some(Box::new(merged)), ..self }
    }

    pub fn branch(&self) -> &str {
        &self.branch
    }

    pub fn is_fix(&self) -> bool {
        self.is_fix
    }

    pub fn state(&self) -> &DraftState {
        &self.state
    }

    pub fn head(&self) -> Option<&CommitId> {
        self.head.as_ref()
    }

    /// Whether it has ever been put up for review, as far as the forge and the branch show.
    pub fn was_proposed(&self) -> bool {
        self.pull.is_some() || self.head.is_some()
    }

    /// Whether it only stands for a fix that is merged.
    pub fn is_merged_fix(&self) -> bool {
        self.merged_fix.is_some() && !self.was_proposed()
    }

    /// Of one whose target needs nothing more: whether it was merged, though its state does not
    /// say so. `was` is how it was last seen.
    pub fn was_taken(
        &self,
        to: &Destination<'_>,
        target: &Target,
        was: Option<StepState>,
    ) -> Result<bool> {
        if self.is_merged_fix() {
            return Ok(true);
        }
        Ok(match &self.head {
            _ if to.forge.is_some() => false,
            None => was.is_some_and(|was| was.is_open() || was == StepState::Merged),
            Some(head) => {
                let files = to.mirror.snapshot(&target.commit)?;
                to.mirror.merged(&target.commit, head)?.is_some_and(|it| it.id() == files.id())
            }
        })
    }

    /// Writes into `step` where a person finds it.
    pub fn locate(&self, to: &Destination<'_>, step: &mut CascadeStep) {
        if self.was_proposed() {
            step.branch = Some(self.branch.clone());
            step.commit = self.head.clone().or(self.pull.as_ref().map(|pull| pull.head.clone()));
            step.url = self.pull.as_ref().map(|pull| pull.url.clone());
            step.description_file = self.place(to).file().filter(|_| to.forge.is_none());
        } else if let Some(fix) = &self.merged_fix {
            fix.locate(to, step);
        }
    }

    /// Makes the branch bring its fix, if any, and the change from the target's files to `bumped`.
    /// One that does so already is left where it is, so that CI and reviewers are not restarted.
    /// False if the fix conflicts with the target.
    pub fn put(
        &mut self,
        to: &Destination<'_>,
        (target, bumped): (&Target, &Snapshot),
        step: &CascadeStep,
        now: Timestamp,
    ) -> Result<bool> {
        let (repo, target) = (to.mirror, &target.commit);
        let fix = self.head.as_ref().filter(|_| self.is_fix);
        let base =
            fix.map_or_else(|| Ok(target.clone()), |head| commits::under_bump(repo, head))?;
        let Some(merged) = repo.merged(target, &base)? else { return Ok(false) };
        let files = repo.snapshot(target)?;
        let edited = files.changes_to(bumped)?;
        let paths = || edited.iter().map(|change| change.path.as_str());
        let wanted = merged.with_paths_from(bumped, paths())?;
        if let Some(head) = &self.head
            && repo.merged(target, head)?.is_some_and(|files| files.id() == wanted.id())
        {
            return Ok(true);
        }
        let (mut parent, mut before) = (base.clone(), repo.snapshot(&base)?);
        if before.with_paths_from(&files, paths())?.id() != before.id() {
            (parent, before) = (commits::catch_up((&base, target), &merged, now)?, merged);
        }
        let after = before.with_paths_from(bumped, paths())?;
        let commit = match edited.is_empty() {
            true => parent,
            false => commits::bump((&parent, &before), &after, &bump_message(step), now)?,
        };
        self.place(to).branch.advance(self.head.as_ref(), &commit)?;
        self.head = Some(commit);
        Ok(true)
    }

    /// Asks for a review of a branch that holds only a bump, unless that is done.
    pub async fn open(
        &mut self,
        to: &Destination<'_>,
        (cascade, step): (&Cascade, &CascadeStep),
        target: &Target,
    ) -> Result<()> {
        let (place, description) = (self.place(to), Description::of_bump(cascade, step));
        match to.forge {
            _ if self.is_fix || self.open_pull().is_some() => {}
            Some(forge) => {
                let advice = "a pull request needs a branch as its base; make its `target` one";
                let base = target.branch.as_deref().context(advice)?;
                let draft = Draft { branch: &self.branch, base, description: &description };
                let pull = place.open(forge, &draft).await?;
                // What is found after a failure may be the one that was withdrawn.
                ensure!(pull.state == PullState::Draft, "cannot open a draft after {}", pull.url);
                self.pull = Some(pull);
            }
            None if self.state == DraftState::Own && place.file().is_some() => {}
            None => place.describe(&description)?,
        }
        self.state = DraftState::Own;
        Ok(())
    }

    /// Brings the merge order in its description up to date. The rest may be a person's, and stays.
    pub async fn link(
        &mut self,
        to: &Destination<'_>,
        cascade: &Cascade,
        step: &CascadeStep,
    ) -> Result<()> {
        let (place, linked) = (self.place(to), |text: &str| with_merge_order(text, cascade, step));
        let Some(forge) = to.forge else { return place.edit_file(linked) };
        if self.open_pull().and_then(|pull| linked(&pull.body)).is_none() {
            return Ok(());
        }
        // Builds take long enough for a person to edit it meanwhile.
        self.pull = place.pull_request(forge).await?;
        let Some(body) = self.open_pull().and_then(|pull| linked(&pull.body)) else {
            return Ok(());
        };
        let Some(pull) = &mut self.pull else { return Ok(()) };
        let description = Description { title: pull.title.clone(), body, comments: Vec::new() };
        forge.describe(pull, &description).await?;
        pull.body = description.body;
        Ok(())
    }

    /// Closes it with one comment, and deletes its branch. False if there was nothing to withdraw.
    pub async fn withdraw(&mut self, to: &Destination<'_>, why: &str) -> Result<bool> {
        let (place, open) = (self.place(to), to.forge.zip(self.open_pull()));
        let stood = open.is_some() || self.head.is_some();
        if let Some((forge, pull)) = open {
            // First, as the comment is what tells this from a person's refusal.
            post_once(forge, pull, &[notice(WITHDRAWN, why)]).await?;
            forge.close(pull).await?;
        }
        if let Some(head) = &self.head {
            place.branch.delete(head)?;
            place.remove_file()?;
        }
        Ok(stood)
    }

    fn place<'a>(&self, to: &Destination<'a>) -> Place<'a> {
        Place::new(self.branch.clone(), to)
    }

    fn open_pull(&self) -> Option<&PullRequest> {
        self.pull.as_ref().filter(|pull| matches!(pull.state, PullState::Draft | PullState::Ready))
    }
}
