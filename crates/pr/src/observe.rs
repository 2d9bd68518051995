//! Where a published proposal stands now. Nothing here writes.

use anyhow::Result;
use crashlane_checkout::{Repo, Snapshot};
use crashlane_schema::{CommitId, Fate, Proposal, ProposalStatus, Proposed, Target, Triage};
use jiff::Timestamp;

use crate::{Destination, PullRequest, PullState, cascade::commits::unedited_bump, place::Place};

/// Where the usual CI services keep their configuration.
const CI_PATHS: &[&str] = &[
    ".buildkite/",
    ".circleci/",
    ".drone.yml",
    ".forgejo/workflows/",
    ".gitea/workflows/",
    ".github/workflows/",
    ".gitlab-ci.yml",
    ".travis.yml",
    ".woodpecker",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitrise.yml",
    "ci_scripts/",
    "codemagic.yaml",
];

pub struct Sighting {
    pub fate: Fate,
    pub head: CommitId,
    /// `head`, without the version bump that a library's branch also holds.
    pub fix: CommitId,
    pub ended: Option<Timestamp>,
    pub merged_as: Option<CommitId>,
    pub pull: Option<PullRequest>,
}

pub fn has_ci(files: &Snapshot) -> Result<bool> {
    Ok(files.paths()?.any(|path| CI_PATHS.iter().any(|start| path.starts_with(start))))
}

/// `target` is the head of the branch that it is to be merged into. `None` if the proposal is no
/// longer where this app publishes.
pub async fn observe(
    outcome: &Proposed,
    target: Option<&Target>,
    to: &Destination<'_>,
) -> Result<Option<Sighting>> {
    let Some(proposal) = &outcome.proposal else { return Ok(None) };
    let place = Place::new(proposal.branch.clone(), to);
    let own = OwnChange::of(outcome, to.mirror);
    match (to.forge, &proposal.url, target) {
        (Some(forge), Some(_), _) => {
            let pull = place.pull_request(forge).await?;
            let Some(pull) = pull else { return Ok(None) };
            let fix = place.branch.fix_at(&pull.head, &outcome.triage)?;
            on_forge(pull, fix, proposal, own.as_ref()).map(Some)
        }
        (None, None, Some(target)) => {
            in_git(&place, (&outcome.triage, proposal), own.as_ref(), target).map(Some)
        }
        _ => Ok(None),
    }
}

/// Whether `branch` is still open, and at the commit that it was `seen` at.
pub async fn is_unchanged(branch: &str, seen: &Sighting, to: &Destination<'_>) -> Result<bool> {
    let place = Place::new(branch.to_owned(), to);
    let is_open = |pull: &PullRequest| matches!(pull.state, PullState::Draft | PullState::Ready);
    let head = match to.forge {
        Some(forge) => place.pull_request(forge).await?.filter(is_open).map(|pull| pull.head),
        None => place.branch.head()?,
    };
    Ok(head.as_ref() == Some(&seen.head))
}

fn on_forge(
    pull: PullRequest,
    fix: CommitId,
    proposal: &Proposal,
    own: Option<&OwnChange>,
) -> Result<Sighting> {
    let fate = match pull.state {
        PullState::Draft => Fate::Draft,
        PullState::Ready => Fate::Ready,
        PullState::Closed => Fate::Rejected,
        PullState::Merged if fix == proposal.commit => Fate::Merged,
        // Updating or rebasing the branch moves its head, and is no edit.
        PullState::Merged => match own.zip(pull.merged_as.as_ref()) {
            Some((own, merge)) if own.is_all_of(merge, &pull.head)? => Fate::Merged,
            _ => Fate::MergedWithEdits,
        },
    };
    let (head, merged_as) = (pull.head.clone(), pull.merged_as.clone());
    Ok(Sighting { fate, head, fix, ended: pull.ended, merged_as, pull: Some(pull) })
}

/// With no forge, a branch is merged when its change is on the target, and rejected by deleting it.
fn in_git(
    place: &Place<'_>,
    (triage, proposal): (&Triage, &Proposal),
    own: Option<&OwnChange>,
    target: &Target,
) -> Result<Sighting> {
    let (repo, head) = (place.branch.mirror, place.branch.head()?);
    let files = repo.snapshot(&target.commit)?;
    let is_merged = |commit: &CommitId| {
        anyhow::Ok(
            repo.resolve(commit.as_str())?.is_some() && repo.is_ancestor(commit, &target.commit)?,
        )
    };
    let merged_as = is_merged(&proposal.commit)?.then(|| proposal.commit.clone());
    let fix = head.as_ref().map(|head| place.branch.fix_at(head, triage)).transpose()?;
    let fix = fix.unwrap_or_else(|| proposal.commit.clone());
    let is_edited = fix != proposal.commit;
    let fate = if is_edited && head.as_ref().map_or(Ok(false), is_merged)? {
        Fate::MergedWithEdits
    } else if merged_as.is_some() || own.map_or(Ok(false), |own| own.is_in(&files))? {
        Fate::Merged
    } else if own.map_or(Ok(false), |own| own.has_left_tests_in(&files))? {
        Fate::MergedWithEdits
    } else if head.is_none() {
        Fate::Rejected
    } else {
        Fate::Draft
    };
    let head = head.unwrap_or_else(|| proposal.commit.clone());
    Ok(Sighting { fate, head, fix, ended: None, merged_as, pull: None })
}

/// The fix as crashlane left it.
struct OwnChange {
    parent: CommitId,
    before: Snapshot,
    after: Snapshot,
    tests: Vec<String>,
    is_in_library: bool,
}

impl OwnChange {
    fn of(Proposed { triage, patch, proposal, .. }: &Proposed, repo: &Repo) -> Option<Self> {
        proposal.as_ref().filter(|proposal| proposal.status == ProposalStatus::Open)?;
        let fix = patch.fix.as_ref()?;
        let parent = fix.target(triage)?.commit.clone();
        let before = repo.snapshot(&parent).ok()?;
        let tests = fix.files.iter().filter(|file| file.is_test).map(|file| file.path.clone());
        Some(Self {
            after: before.apply(&fix.diff).ok()?,
            before,
            parent,
            tests: tests.collect(),
            is_in_library: triage.library.is_some(),
        })
    }

    fn on(&self, files: &Snapshot) -> Result<Option<Snapshot>> {
        files.picked(&self.before, &self.after, &self.parent)
    }

    fn is_in(&self, files: &Snapshot) -> Result<bool> {
        Ok(self.on(files)?.is_some_and(|with_it| with_it.id() == files.id()))
    }

    /// Whether `merge` brought this change to its branch, any version bump under `head`, and no more.
    fn is_all_of(&self, merge: &CommitId, head: &CommitId) -> Result<bool> {
        let repo = self.before.repo();
        if repo.resolve(merge.as_str())?.is_none() {
            return Ok(false);
        }
        let Some(parent) = repo.describe(merge)?.parents.into_iter().next() else {
            return Ok(false);
        };
        let merged = repo.snapshot(merge)?;
        let mut files = self.on(&repo.snapshot(&parent)?)?;
        if self.is_in_library
            && repo.resolve(head.as_str())?.is_some()
            && let Some((fixed, (before, after))) = files.as_ref().zip(unedited_bump(repo, head)?)
        {
            files = fixed.picked(&before, &after, &self.parent)?;
        }
        Ok(files.is_some_and(|files| files.id() == merged.id()))
    }

    /// Whether `files` hold a test file that this change brought.
    fn has_left_tests_in(&self, files: &Snapshot) -> Result<bool> {
        for path in &self.tests {
            if files.has_file(path)? && !self.before.has_file(path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
