//! One repository's draft in a cascade. As with a fix, the forge and the branch are the truth.

pub(crate) mod commits;

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_schema::{Cascade, CascadeStep, CommitId, Target};
use jiff::Timestamp;

use crate::{
    Description, Destination, Draft, Forge, PullRequest, PullState,
    comments::{has_notice, notice, post_once},
    description::cascade::{bump_message, with_merge_order},
    place::Place,
};

const BRANCH_END: &str = "-bump";
const WITHDRAWN: &str = "Withdrawn by crashlane.";

pub fn bump_branch(stem: &str) -> String {
    format!("{stem}{BRANCH_END}")
}

/// Whether `branch` holds only a bump, which takes no fix's place under a cap.
pub fn is_bump_branch(branch: &str) -> bool {
    branch.ends_with(BRANCH_END)
}

#[derive(Clone, Debug, PartialEq)]
pub enum DraftState {
    /// Nothing has been proposed, or crashlane has withdrawn it.
    Absent,
    /// All its commits are crashlane's.
    Own,
    /// A person has committed to it.
    Edited,
    /// As this commit, if that is known.
    Merged(Option<CommitId>),
    Closed,
}

pub struct CascadeDraft<'a> {
    place: Place<'a>,
    forge: Option<&'a dyn Forge>,
    pull: Option<PullRequest>,
    head: Option<CommitId>,
    state: DraftState,
}

impl<'a> CascadeDraft<'a> {
    /// With no forge, a branch that was deleted is `Absent`, however it ended.
    pub async fn find(branch: &str, target: &Target, to: &Destination<'a>) -> Result<Self> {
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
        let is_withdrawn = pull.as_ref().is_some_and(|pull| pull.state == PullState::Closed);
        let state = match (ending, &head) {
            (Some(ending), _) => ending,
            (None, None) => DraftState::Absent,
            (None, Some(head)) => {
                place.branch.fetch(head)?;
                if to.forge.is_none() && to.mirror.is_ancestor(head, &target.commit)? {
                    DraftState::Merged(Some(head.clone()))
                } else if !to.mirror.is_by_crashlane(head)? {
                    DraftState::Edited
                } else if is_withdrawn {
                    DraftState::Absent
                } else {
                    DraftState::Own
                }
            }
        };
        Ok(Self { place, forge: to.forge, pull, head, state })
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

    /// The commit under any bump.
    pub fn fix(&self) -> Result<Option<CommitId>> {
        self.head
            .as_ref()
            .map(|head| commits::under_bump(self.place.branch.mirror, head))
            .transpose()
    }

    /// Writes into `step` where a person finds it.
    pub fn locate(&self, step: &mut CascadeStep) {
        if self.was_proposed() {
            step.branch = Some(self.place.branch.name.clone());
            step.commit = self.head.clone().or(self.pull.as_ref().map(|pull| pull.head.clone()));
            step.url = self.pull.as_ref().map(|pull| pull.url.clone());
            step.description_file = self.place.file().filter(|_| self.forge.is_none());
        }
    }

    /// Makes the branch bring `fix`, if any, and the change from the target's files to `bumped`.
    /// One that does so already is left where it is, so that CI and reviewers are not restarted.
    pub fn put(
        &mut self,
        fix: Option<&CommitId>,
        (target, bumped): (&Target, &Snapshot),
        step: &CascadeStep,
        now: Timestamp,
    ) -> Result<()> {
        let (repo, target) = (self.place.branch.mirror, &target.commit);
        let (base, files) = (fix.unwrap_or(target), repo.snapshot(target)?);
        let conflict = "its fix conflicts with the target, so its version cannot be set; rebase it";
        let merged = repo.merged(target, base)?.context(conflict)?;
        let edited = files.changes_to(bumped)?;
        let paths = || edited.iter().map(|change| change.path.as_str());
        let wanted = merged.with_paths_from(bumped, paths())?;
        if let Some(head) = &self.head
            && repo.merged(target, head)?.is_some_and(|files| files.id() == wanted.id())
        {
            return Ok(());
        }
        let (mut parent, mut before) = (base.clone(), repo.snapshot(base)?);
        if before.with_paths_from(&files, paths())?.id() != before.id() {
            (parent, before) = (commits::catch_up((base, target), &merged, now)?, merged);
        }
        let after = before.with_paths_from(bumped, paths())?;
        let commit = commits::bump((&parent, &before), &after, &bump_message(step), now)?;
        self.place.branch.advance(self.head.as_ref(), &commit)?;
        self.head = Some(commit);
        Ok(())
    }

    /// Asks for a review of a branch that holds only a bump, unless that is done.
    pub async fn open(&mut self, cascade: &Cascade, step: &CascadeStep, to: &Target) -> Result<()> {
        let description = Description::of_bump(cascade, step);
        match self.forge {
            Some(_) if self.open_pull().is_some() => {}
            Some(forge) => {
                let advice = "a pull request needs a branch as its base; make its `target` one";
                let base = to.branch.as_deref().context(advice)?;
                let draft =
                    Draft { branch: &self.place.branch.name, base, description: &description };
                self.pull = Some(self.place.open(forge, &draft).await?);
            }
            None if self.state == DraftState::Own && self.place.file().is_some() => {}
            None => self.place.describe(&description)?,
        }
        self.state = DraftState::Own;
        Ok(())
    }

    /// Brings the merge order in its description up to date. The rest may be a person's, and stays.
    pub async fn link(&self, cascade: &Cascade, step: &CascadeStep) -> Result<()> {
        let Some(forge) = self.forge else {
            return self.place.edit_file(|text| with_merge_order(text, cascade, step));
        };
        let is_outdated =
            |pull: &&PullRequest| with_merge_order(&pull.body, cascade, step).is_some();
        if self.open_pull().filter(is_outdated).is_none() {
            return Ok(());
        }
        // Builds take long enough for a person to edit it meanwhile.
        let Some(pull) = self.place.pull_request(forge).await? else { return Ok(()) };
        let Some(body) = with_merge_order(&pull.body, cascade, step) else { return Ok(()) };
        let title = pull.title.clone();
        forge.describe(&pull, &Description { title, body, comments: Vec::new() }).await
    }

    /// Closes it with one comment, and deletes its branch.
    pub async fn withdraw(&mut self, why: &str) -> Result<()> {
        if let Some((forge, pull)) = self.forge.zip(self.open_pull()) {
            // First, as the comment is what tells this from a person's refusal.
            post_once(forge, pull, &[notice(WITHDRAWN, why)]).await?;
            forge.close(pull).await?;
        }
        if let Some(head) = &self.head {
            self.place.branch.delete(head)?;
        }
        if self.forge.is_none() {
            self.place.remove_file()?;
        }
        self.state = DraftState::Absent;
        Ok(())
    }

    fn open_pull(&self) -> Option<&PullRequest> {
        self.pull.as_ref().filter(|pull| matches!(pull.state, PullState::Draft | PullState::Ready))
    }
}
