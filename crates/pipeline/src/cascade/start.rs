//! Which crashes have a cascade: those in a library that has a fix, crashlane's or its own.

use std::collections::BTreeSet;

use anyhow::Result;
use crashlane_checkout::{Claims, Repo, is_test_path, syntax::Language};
use crashlane_schema::{
    Cascade, CommitId, CrashKey, Fate, FollowUp, Payload, ProposalStatus, Proposed, ReproStatus,
};
use crashlane_versions::{Build, next_version};

use super::numbers::{VersionPlace, released_since, version_before};
use crate::{Pipeline, workspace::Workspace};

pub(super) struct Start {
    key: CrashKey,
    branch: String,
    already_fixed: bool,
    /// `None` once the crash has been taken up anew, and only the cascade is left.
    outcome: Option<Proposed>,
    merged_as: Option<CommitId>,
    pub fate: Option<Fate>,
}

impl Start {
    fn of(outcome: Proposed, story: Option<FollowUp>) -> Option<Self> {
        outcome.triage.library.as_ref()?;
        let proposal = outcome.proposal.as_ref();
        let is_shared = proposal.is_some_and(|it| it.status == ProposalStatus::Shared);
        let already_fixed = proposal.is_none() && outcome.repro.status == ReproStatus::AlreadyFixed;
        if is_shared || (proposal.is_none() && !already_fixed) {
            return None;
        }
        Some(Self {
            key: outcome.triage.key(),
            branch: proposal.map_or_else(|| outcome.triage.branch(), |it| it.branch.clone()),
            already_fixed,
            fate: story.as_ref().map(|story| story.fate),
            merged_as: story.and_then(|story| story.merged_as),
            outcome: Some(outcome),
        })
    }

    pub fn key(&self) -> CrashKey {
        self.key.clone()
    }

    /// If the library takes its own fix back, crashlane's starts another cascade.
    pub fn is_of(&self, cascade: &Cascade) -> bool {
        (&self.key, &self.branch, self.already_fixed)
            == (&cascade.key, &cascade.branch, cascade.already_fixed)
    }
}

impl Pipeline {
    /// Oldest first, so that the earlier fix takes the lower number.
    pub(super) fn cascade_starts(&self, stored: &[Payload<Cascade>]) -> Result<Vec<Start>> {
        let mut starts = Vec::new();
        for library in self.config.settings.libraries.keys() {
            let proposals = self.store.proposals(Some(library))?.into_iter();
            starts.extend(proposals.filter_map(|it| Start::of(it.outcome.body, it.follow_up)));
        }
        let outcomes = self.store.crashes()?.into_iter().filter_map(|it| Some(it.outcome?.body));
        starts.extend(outcomes.filter_map(|outcome| Start::of(outcome, None)));
        starts.extend(stored.iter().map(|it| Start {
            key: it.body.key.clone(),
            branch: it.body.branch.clone(),
            already_fixed: it.body.already_fixed,
            outcome: None,
            merged_as: None,
            fate: None,
        }));
        let mut seen = BTreeSet::new();
        starts.retain(|it| {
            self.config.is_library(&it.key.app)
                && seen.insert((it.key(), it.branch.clone(), it.already_fixed))
        });
        Ok(starts)
    }

    /// The cascade as it was last stored, or else one with no step yet.
    /// `None` if the cascade of another crash's fix carries the release that it needs.
    pub(super) fn begin_cascade(
        &self,
        start: Start,
        last: Option<Cascade>,
        stored: &[Payload<Cascade>],
    ) -> Result<Option<Cascade>> {
        let Start { key, branch, already_fixed, outcome, merged_as, .. } = start;
        let workspace = self.workspace(&key.app)?;
        let repo = workspace.origin().0;
        let mut cascade = last.unwrap_or_else(|| Cascade::new(key, branch));
        cascade.fixed_by = cascade.fixed_by.or(merged_as);
        let Some(outcome) = outcome else { return Ok(Some(cascade)) };
        let is_new = cascade.paths.is_empty();
        if is_new || outcome.patch.fix.is_some() {
            cascade.paths = fixed_paths(&outcome, repo)?;
        }
        if !is_new {
            return Ok(Some(cascade));
        }
        cascade.title = outcome.triage.crash.title();
        if already_fixed {
            let target = workspace.head_of(&workspace.code()?.target)?.commit;
            let commit = outcome.repro.already_fixed.and_then(|it| it.commit);
            let commit = commit.or(outcome.triage.target.map(|it| it.commit));
            let commit = commit.unwrap_or_else(|| target.clone());
            workspace.files_at(&commit)?;
            let Some(stem) = release_stem(&workspace, &cascade, (&commit, &target), stored)? else {
                return Ok(None);
            };
            cascade.stem = stem;
            (cascade.already_fixed, cascade.fixed_by) = (true, Some(commit));
        }
        Ok(Some(cascade))
    }
}

/// The code that the fix changes. After a lost database, only its commit can tell.
fn fixed_paths(
    Proposed { triage, patch, proposal, .. }: &Proposed,
    repo: &Repo,
) -> Result<Vec<String>> {
    let files = patch.fix.iter().flat_map(|fix| &fix.files).filter(|file| !file.is_test);
    let mut paths = Vec::from_iter(files.map(|file| file.path.clone()));
    if let Some(proposal) = proposal.as_ref().filter(|_| paths.is_empty())
        && let Some(parent) = repo.resolve(&format!("{}^", proposal.commit))?
    {
        let changes = repo.snapshot(&parent)?.changes_to(&repo.snapshot(&proposal.commit)?)?;
        let is_code = |path: &String| Language::of(path).is_some() && !is_test_path(path);
        paths.extend(changes.into_iter().map(|change| change.path).filter(is_code));
    }
    if paths.is_empty() {
        paths.extend(triage.focus().map(|place| place.path.clone()));
    }
    Ok(paths)
}

/// Such as `crash-fix/core-1.4.1`, for the release that holds `fix` or will, whichever crash asks.
///
/// The release may come out under another number than was awaited. Drafts that were made before
/// that keep their name, which their claim shows. `None` if it is the release of a merged fix of
/// crashlane's, which has its drafts already.
fn release_stem(
    workspace: &Workspace,
    cascade: &Cascade,
    (fix, target): (&CommitId, &CommitId),
    stored: &[Payload<Cascade>],
) -> Result<Option<String>> {
    let (to, url) = (workspace.destination()?, &workspace.origin().1.name());
    let (repo, library) = (to.mirror, cascade.key.app.as_str());
    let build = Build::read(&repo.snapshot(target)?, url)?;
    let released_in = |paths: &[String]| {
        let mut modules =
            paths.iter().flat_map(|path| build.holding(path)).map(|it| &build.modules[it]);
        modules.find_map(|it| it.artifacts.first().zip(it.version.as_ref()))
    };
    let Some((artifact, version)) = released_in(&cascade.paths) else {
        return Ok(Some(cascade.stem.clone()));
    };
    // Several libraries may each have a `core`.
    let name = match artifact.name.rsplit(':').next().filter(|name| *name != library) {
        Some(name) => format!("{library}-{name}"),
        None => library.to_owned(),
    };
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    let stem = |number: String| format!("crash-fix/{name}-{number}");
    let path = version.number().map(|_| version.span.path.as_str());
    let place = VersionPlace { repo, url, artifact, path };
    let awaited = version_before(&place, fix, target)?.and_then(|it| next_version(&it));
    for stem in awaited.clone().map(stem).into_iter().chain([cascade.stem.clone()]) {
        if Claims::read(repo, to.remote, &stem)?.own().next().is_some() {
            return Ok(Some(stem));
        }
    }
    let number = released_since(&place, fix, target)?.or(awaited);
    let carries_it = |other: &Cascade| {
        let own = other.step(&cascade.key.app).filter(|_| other.key.app == cascade.key.app);
        !other.already_fixed
            && own.is_some_and(|step| step.landed.is_some() && step.version == number)
            && released_in(&other.paths).is_some_and(|it| it.0 == artifact)
    };
    let is_carried = stored.iter().any(|it| carries_it(&it.body));
    Ok((!is_carried).then(|| number.map_or_else(|| cascade.stem.clone(), stem)))
}
