//! Publishing a fix once, whatever was lost or interrupted before.
//!
//! The forge and the branch are the truth about what stands, and are read before every write. The
//! store adds one fact: which commits are crashlane's own, and so may be replaced while no one has
//! been asked to review them. Without it, a branch is only ever adopted or left alone.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use crashlane_checkout::{Remote, Repo, Snapshot};
use crashlane_schema::{
    CommitId, Decided, Fix, Lane, Proposal, ProposalStatus, Target, Triage, Verdict,
};
use crashlane_store::Store;
use jiff::Timestamp;

use crate::{
    Description, Draft, Forge, PullRequest, comments::post_once, description::commit_message,
    place::Place,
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
        if let Some(found) = found {
            let commit = place.branch.fix_at(&found.commit, triage)?;
            return Ok(Some(match to.forge {
                Some(_) => Proposal { commit, ..found },
                None => place.local(found.status, commit),
            }));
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
    let Decided { triage, patch, .. } = decided;
    let Some(fix) = &patch.fix else { return Ok(None) };
    let Committed { target, files, commit: made } = commit(decided, fix, to, store, now)?;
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
    if let Some((forge, _)) = review
        && let Some(pull) = place.pull_request(forge).await?
    {
        let pull = PullRequest { head: branch.fix_at(&pull.head, triage)?, ..pull };
        let proposal = place.compared(pull.clone(), &files)?;
        // An earlier run may have been cut short just after opening it.
        if proposal.status == ProposalStatus::Open {
            introduce(forge, &pull, triage, &Description::new(decided, fix, &pull.head)).await;
        }
        return Ok(Some(proposal));
    }
    let head = branch.head()?;
    if let Some(head) = head.as_ref().filter(|_| review.is_none())
        && let under = branch.fix_at(head, triage)?
        && under != *head
    {
        let is_same = branch.holds(&under, &files)?;
        let status = if is_same { ProposalStatus::Open } else { ProposalStatus::Existing };
        return Ok(Some(place.local(status, under)));
    }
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
    introduce(forge, &pull, triage, &description).await;
    place.compared(pull, &files).map(Some)
}

/// Puts `decided`'s fix in the place of `head`, an earlier commit of crashlane's own.
///
/// Describing a pull request anew is left to the caller, which first records the push.
pub fn revise(
    decided: &Decided,
    (head, pull): (&CommitId, Option<&PullRequest>),
    to: &Destination<'_>,
    store: &Store,
    now: Timestamp,
) -> Result<Proposal> {
    let fix = decided.patch.fix.as_ref().context("there is no fix to put on the branch")?;
    let Committed { commit, .. } = commit(decided, fix, to, store, now)?;
    let place = Place::new(fix.branch(&decided.triage), to);
    place.branch.advance(Some(head), &commit)?;
    let Some(pull) = pull else {
        place.describe(&Description::new(decided, fix, &commit))?;
        return Ok(place.local(ProposalStatus::Open, commit));
    };
    Ok(Proposal { commit, ..place.reviewed(pull.clone(), true) })
}

/// Rewrites the file that stands in for `branch`'s pull request.
pub fn describe_locally(branch: &str, about: &Description, to: &Destination<'_>) -> Result<()> {
    Place::new(branch.to_owned(), to).describe(about)
}

/// Asks the owners to review, and posts the comments. Neither may fail a pull request that stands.
async fn introduce(forge: &dyn Forge, pull: &PullRequest, triage: &Triage, about: &Description) {
    if let Some(owner) = triage.owner.as_ref().filter(|owner| !owner.names.is_empty()) {
        match forge.request_review(pull, &owner.names).await {
            Ok(left_out) if left_out.is_empty() => {}
            Ok(left_out) => tracing::warn!("{}: cannot ask {left_out:?} to review", pull.url),
            Err(error) => tracing::warn!("{}: cannot ask for a review: {error:#}", pull.url),
        }
    }
    if let Err(error) = post_once(forge, pull, &about.comments).await {
        tracing::warn!("{}: the next run posts its comments: {error:#}", pull.url);
    }
}

struct Committed<'a> {
    target: &'a Target,
    files: Snapshot,
    commit: CommitId,
}

/// Commits the fix in the mirror, and notes that the commit is crashlane's own.
fn commit<'a>(
    Decided { triage, decision, .. }: &'a Decided,
    fix: &'a Fix,
    to: &Destination<'_>,
    store: &Store,
    now: Timestamp,
) -> Result<Committed<'a>> {
    ensure!(
        fix.proof.verdict == Verdict::Proven || decision.lane == Lane::HumanReviewRequired,
        "the payload makes a candidate of a fix that is not proven; run the decide stage again"
    );
    let target = fix.target(triage).context("the fix has no target; set the app's `repo`")?;
    let files = to.mirror.snapshot(&target.commit)?.apply(&fix.diff)?;
    let commit = to.mirror.commit(&files, &target.commit, &commit_message(triage, fix), now)?;
    store.intend(&triage.key(), &fix.branch(triage), &commit)?;
    Ok(Committed { target, files, commit })
}
