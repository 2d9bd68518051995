//! Publishing a fix once, whatever was lost or interrupted before.
//!
//! The forge and the branch are the truth about what stands, and are read before every write. The
//! store adds one fact: which commits are crashlane's own, and so may be replaced while no one has
//! been asked to review them. Without it, a branch is only ever adopted or left alone.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::{Remote, Repo, Snapshot, file_name};
use crashlane_schema::{CommitId, Decided, Lane, Proposal, ProposalStatus, Triage, Verdict};
use crashlane_store::Store;
use jiff::Timestamp;

use crate::{
    Description, Draft, Forge, PullRequest, PullState, branch::Branch, description::commit_message,
};

pub struct Destination<'a> {
    /// crashlane's own bare copy, which holds the target commit.
    pub mirror: &'a Repo,
    /// Where the branch is pushed. Without one, it stays in the mirror.
    pub remote: Option<&'a Remote>,
    pub forge: Option<&'a dyn Forge>,
    /// The folder for `CRASH-ID.md`, which stands in for the pull request when there is no forge.
    pub descriptions: &'a Path,
}

/// The pull request in any state or, with no forge, the branch that already stands for a crash.
///
/// With a forge, a branch alone does not count: a run that was cut short still has to finish it.
pub async fn find_existing(triage: &Triage, to: &Destination<'_>) -> Result<Option<Proposal>> {
    for name in [triage.branch(), triage.backport_branch()] {
        let place = Place::new(name, to);
        let found = match to.forge {
            Some(forge) => place.pull_request(forge).await?.map(|pull| place.reviewed(pull, false)),
            None => place.branch.head()?.map(|head| place.local(ProposalStatus::Existing, head)),
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// Commits the fix, pushes its branch and asks for review. `None` when there is no fix.
pub async fn publish(
    decided: &Decided,
    to: &Destination<'_>,
    store: &Store,
    now: Timestamp,
) -> Result<Option<Proposal>> {
    let Decided { triage, patch, decision, .. } = decided;
    let Some(fix) = &patch.fix else { return Ok(None) };
    ensure!(
        fix.proof.verdict == Verdict::Proven || decision.lane == Lane::HumanReviewRequired,
        "the payload makes a candidate of a fix that is not proven; run the decide stage again"
    );
    let target = fix.target(triage).context("the fix has no target; set the app's `repo`")?;
    let review = match to.forge {
        Some(forge) => {
            ensure!(to.remote.is_some(), "a forge needs a remote to push to; set the app's `repo`");
            let advice = "a pull request needs a branch as its base; make the app's `target` one";
            Some((forge, target.branch.as_deref().context(advice)?))
        }
        None => None,
    };

    let place = Place::new(fix.branch(triage), to);
    let branch = &place.branch;
    let files = to.mirror.snapshot(&target.commit)?.apply(&fix.diff)?;
    let made = to.mirror.commit(&files, &target.commit, &commit_message(triage, fix), now)?;
    store.intend(&triage.key(), &branch.name, &made)?;

    if let Some((forge, _)) = review
        && let Some(pull) = place.pull_request(forge).await?
    {
        return place.compared(pull, &files).map(Some);
    }
    let head = branch.head()?;
    let commit = match &head {
        None => made,
        Some(head) if branch.holds(head, &files)? => head.clone(),
        Some(head)
            if store.was_intended(&triage.key(), &branch.name, head)?
                && (review.is_some() || !place.is_described(head)) =>
        {
            made
        }
        Some(head) => return Ok(Some(place.local(ProposalStatus::Existing, head.clone()))),
    };

    let description = Description::new(decided, fix, &commit);
    let Some((forge, base)) = review else {
        // The branch comes last, as it is what later runs take for a finished proposal.
        place.describe(&description)?;
        branch.advance(head.as_ref(), &commit)?;
        return Ok(Some(place.local(ProposalStatus::Open, commit)));
    };
    branch.advance(head.as_ref(), &commit)?;
    let draft = Draft { branch: &branch.name, base, description: &description };
    let pull = place.open(forge, &draft).await?;
    place.compared(pull, &files).map(Some)
}

/// Where one crash's proposal stands, or will.
struct Place<'a> {
    branch: Branch<'a>,
    description_file: PathBuf,
}

impl<'a> Place<'a> {
    fn new(name: String, to: &Destination<'a>) -> Self {
        Self {
            description_file: to.descriptions.join(format!("{}.md", file_name(&name))),
            branch: Branch { name, mirror: to.mirror, remote: to.remote },
        }
    }

    async fn pull_request(&self, forge: &dyn Forge) -> Result<Option<PullRequest>> {
        let pulls = forge.pull_requests(&self.branch.name).await?;
        Ok(pulls.into_iter().min_by_key(|pull| pull.state))
    }

    async fn open(&self, forge: &dyn Forge, draft: &Draft<'_>) -> Result<PullRequest> {
        let pull = match forge.open_draft(draft).await {
            Ok(pull) => pull,
            // Creation has no idempotency key: the forge may have acted, or another run has.
            Err(error) => self.pull_request(forge).await.ok().flatten().ok_or(error)?,
        };
        ensure!(
            pull.state != PullState::Ready,
            "{} is ready for review, although crashlane asked for a draft; convert or close it",
            pull.url
        );
        Ok(pull)
    }

    fn describe(&self, description: &Description) -> Result<()> {
        let file = &self.description_file;
        let partial = file.with_extension("partial");
        file.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&partial, description.document()))
            .and_then(|()| fs::rename(&partial, file))
            .with_context(|| format!("cannot write {}; make its folder writable", file.display()))
    }

    /// A description names the commit that it is about.
    fn is_described(&self, commit: &CommitId) -> bool {
        fs::read_to_string(&self.description_file).is_ok_and(|text| text.contains(commit.short()))
    }

    fn compared(&self, pull: PullRequest, files: &Snapshot) -> Result<Proposal> {
        let is_open = matches!(pull.state, PullState::Draft | PullState::Ready);
        let holds_fix = is_open && self.branch.holds(&pull.head, files)?;
        Ok(self.reviewed(pull, holds_fix))
    }

    fn reviewed(&self, pull: PullRequest, holds_fix: bool) -> Proposal {
        let status = match pull.state {
            PullState::Draft | PullState::Ready if holds_fix => ProposalStatus::Open,
            PullState::Draft | PullState::Ready => ProposalStatus::Existing,
            PullState::Merged => ProposalStatus::Merged,
            PullState::Closed => ProposalStatus::Closed,
        };
        Proposal {
            status,
            branch: self.branch.name.clone(),
            commit: pull.head,
            url: Some(pull.url),
            repository: None,
            description_file: None,
        }
    }

    /// A branch with no pull request.
    fn local(&self, status: ProposalStatus, commit: CommitId) -> Proposal {
        let file = self.is_described(&commit).then(|| self.description_file.display().to_string());
        Proposal {
            status,
            branch: self.branch.name.clone(),
            commit,
            url: None,
            repository: Some(self.branch.repository()),
            description_file: file,
        }
    }
}
