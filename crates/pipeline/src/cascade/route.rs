//! What each repository needs, in order. It reads the drafts and claims numbers, and writes no branch.
//!
//! A repository's number depends on what became of those before it, so the plan is made with
//! guesses, and made again whenever one turns out wrong.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use crashlane_checkout::{Claims, Repo};
use crashlane_pr::{CascadeDraft, DraftState};
use crashlane_schema::{AppName, CascadeStep, CommitId, Fate, StepState, Target, version_order};
use crashlane_versions::{
    Artifact, Bump, Claim, Library, Plan, Planner, Release, Step, next_version,
};

use super::{
    Pass,
    members::Member,
    numbers::{VersionPlace, claim, claim_given, pinned_since, released_since, taken_back},
};

pub(super) struct Route {
    pub plan: Plan,
    /// In the order to merge them, and then the members that the fix does not reach.
    pub stops: Vec<Stop>,
}

pub(super) struct Stop {
    /// Its place among the members.
    pub member: usize,
    /// `None` if it cannot be reached.
    pub draft: Option<CascadeDraft>,
    pub need: Need,
    /// The commit since which its target has had the fix, or the versions that hold it.
    pub landed: Option<CommitId>,
    numbers: BTreeMap<Artifact, String>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Need {
    /// A draft, which crashlane writes unless a person has taken it over.
    Draft,
    /// Its target has all that it needs.
    Nothing,
    /// The fix does not reach it.
    OffRoute,
    /// A person closed its draft.
    Refused,
    /// Something that crashlane cannot do, or not yet. It, and what comes after it, stay as they are.
    Person(String),
    /// One that it comes after needs a person.
    Patience,
}

impl Stop {
    fn new(member: usize, draft: Option<CascadeDraft>, need: Need) -> Self {
        Self { member, draft, need, landed: None, numbers: BTreeMap::new() }
    }

    fn unreachable(member: usize, why: &str) -> Self {
        let why = format!("It cannot be reached, so its bumps wait for another run: {why}");
        Self::new(member, None, Need::Person(why))
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.need, Need::Refused | Need::Person(_) | Need::Patience)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.need, Need::Person(_) | Need::Patience)
    }
}

impl Pass<'_> {
    pub(super) async fn route(&self, members: &mut [Member]) -> Result<Route> {
        let planner = &mut Planner::default();
        let mut route = Route { plan: self.plan(planner, members, &[])?, stops: Vec::new() };
        while let Some((index, step)) = next_stop(&route, members) {
            if let Err(why) = &members[index].place {
                route.stops.push(Stop::unreachable(index, why));
                continue;
            }
            let stop = match self.stop_at(&route, members, index, step.as_ref()).await {
                Ok(Some(stop)) => stop,
                Ok(None) => {
                    route.plan = self.plan(planner, members, &route.stops)?;
                    continue;
                }
                Err(error) if index == 0 => return Err(error),
                Err(error) => Stop::unreachable(index, &self.record(&members[index].name, error)?),
            };
            let mut guesses = step.iter().flat_map(|step| &step.releases);
            let is_guessed = guesses.all(|it| stop.numbers.get(&it.artifacts[0]) == Some(&it.to));
            let is_as_planned = step.is_none() || (is_guessed && !stop.is_blocked());
            route.stops.push(stop);
            if route.stops[0].is_blocked() {
                route.plan = Plan::default();
            } else if !is_as_planned {
                route.plan = self.plan(planner, members, &route.stops)?;
            }
        }
        Ok(route)
    }

    fn plan(&self, planner: &mut Planner, members: &[Member], stops: &[Stop]) -> Result<Plan> {
        let stop_of = |name: &str| stops.iter().find(|it| members[it.member].name.as_str() == name);
        let is_blocked = |it: &Member| stop_of(it.name.as_str()).is_some_and(Stop::is_blocked);
        let repositories = Vec::from_iter(members.iter().map(|it| it.repository(is_blocked(it))));
        let paths = Vec::from_iter(self.before.paths.iter().map(String::as_str));
        let number = |Claim { repository, artifact, current }: &Claim<'_>| {
            let known = stop_of(repository).and_then(|stop| stop.numbers.get(artifact)).cloned();
            let earlier = || self.before.step(&repository.parse().ok()?)?.version.clone();
            let number = known.or_else(earlier).or_else(|| next_version(current));
            number.with_context(|| format!("no version follows {current}"))
        };
        planner.plan(&repositories, self.before.key.app.as_str(), &paths, number)
    }

    /// `None` if its target has moved since it was planned.
    async fn stop_at(
        &self,
        route: &Route,
        members: &mut [Member],
        index: usize,
        step: Option<&Step>,
    ) -> Result<Option<Stop>> {
        let earlier = self.before.step(&members[index].name);
        let must_wait = self.must_wait(route, members, &members[index].name);
        let is_called_off = route.stops.first().is_some_and(|it| it.need == Need::Refused);
        let is_plan_whole = members.iter().all(|it| it.is_app || it.place.is_ok());

        let member = &mut members[index];
        let (draft, landed) = self.draft_of(member, index).await?;
        let (workspace, target) = member.place()?;
        let merged_as =
            if let DraftState::Merged(commit) = draft.state() { commit } else { &landed };
        if let Some(commit) = merged_as
            && !has_commit(workspace.origin().0, target, commit)?
        {
            let before = target.clone();
            member.fetch_again()?;
            if *member.place()?.1 != before {
                return Ok(None);
            }
        }
        let is_standing = *draft.state() == DraftState::Own;
        let mut stop = Stop { landed, ..Stop::new(index, Some(draft), Need::OffRoute) };
        match step {
            _ if must_wait && !is_called_off => stop.need = Need::Patience,
            Some(step) => self.settle(&mut stop, member, step, earlier)?,
            // After a lost database, nothing says whether it comes after the one that is missing.
            None if is_standing && !is_plan_whole && !is_called_off => stop.need = Need::Patience,
            None => {}
        }
        Ok(Some(stop))
    }

    /// Whether a repository that came before `name` is now out of sight. A plan without that one
    /// would take back bumps that are still needed.
    fn must_wait(&self, route: &Route, members: &[Member], name: &AppName) -> bool {
        let stops = route.stops.iter().filter(|it| it.is_waiting()).map(|it| &members[it.member]);
        let unreachable = members.iter().filter(|member| member.place.is_err());
        let mut waiting = Vec::from_iter(stops.chain(unreachable).map(|member| &member.name));
        for step in &self.before.steps {
            if step.after.iter().any(|earlier| waiting.contains(&earlier)) {
                waiting.push(&step.repository);
            }
        }
        waiting.contains(&name) || waiting.contains(&&self.before.key.app)
    }

    /// The library's is its fix's until that is on the target, and then comes with the fix's commit.
    async fn draft_of(
        &self,
        member: &Member,
        index: usize,
    ) -> Result<(CascadeDraft, Option<CommitId>)> {
        let (workspace, target) = member.place()?;
        let (to, mut landed) = (workspace.destination()?, None);
        if index == 0 {
            landed.clone_from(&self.before.fixed_by);
        }
        if index == 0 && !self.before.already_fixed {
            let draft = CascadeDraft::of_fix(&self.before.branch, target, &to).await?;
            match draft.state() {
                DraftState::Merged(commit) => landed = commit.clone().or(landed),
                _ if to.forge.is_none() && self.fate.is_some_and(Fate::is_merged) => {}
                _ => return Ok((draft, None)),
            }
            let bump = CascadeDraft::of_bump(&member.branch, target, &to).await?;
            return Ok((bump.after_fix(draft), landed));
        }
        Ok((CascadeDraft::of_bump(&member.branch, target, &to).await?, landed))
    }

    fn settle(
        &self,
        stop: &mut Stop,
        member: &Member,
        step: &Step,
        earlier: Option<&CascadeStep>,
    ) -> Result<()> {
        let ((workspace, target), draft) =
            (member.place()?, stop.draft.as_ref().context("no draft")?);
        let (to, url) = (workspace.destination()?, workspace.origin().1.name());
        let (repo, target) = (to.mirror, &target.commit);
        let place = |release| version_place(repo, &url, release);
        let taken = Vec::from_iter(step.bumps.iter().filter(|it| step.after.contains(&it.library)));
        let is_fix = draft.is_fix();
        let lacks_fix = is_fix || taken.iter().any(|bump| is_behind(bump));

        let landed = stop.landed.take().or(earlier.and_then(|it| it.landed.clone()));
        if !lacks_fix {
            let since = &*stop.landed.insert(match landed {
                Some(commit) if has_commit(repo, member.place()?.1, &commit)? => commit,
                _ => self.landing(member, step, &taken)?,
            });
            for release in &step.releases {
                if let Some(number) = taken_back(&place(release), since, target, &release.from)? {
                    stop.need = Need::Person(format!(
                        "Its target has gone back from {number} to {}. If the fix was reverted, \
                         close the later drafts.",
                        release.from
                    ));
                    return Ok(());
                }
                let number = released_since(&place(release), since, target)?;
                stop.numbers.extend(number.map(|it| (release.artifacts[0].clone(), it)));
            }
        }
        let is_unreleased = |it: &&Release| !stop.numbers.contains_key(&it.artifacts[0]);
        let unreleased = Vec::from_iter(step.releases.iter().filter(is_unreleased));
        let lacks_edit = lacks_fix || unreleased.iter().any(|it| it.place.is_some());

        // With no forge, deleting the branch is how a person refuses it.
        let stood = |it: &CascadeStep| {
            it.branch.as_deref() == Some(draft.branch())
                && (it.state.is_open() || it.state == StepState::Rejected)
        };
        let is_deleted = to.forge.is_none()
            && if is_fix { self.fate == Some(Fate::Rejected) } else { earlier.is_some_and(stood) };
        stop.need = match draft.state() {
            _ if !lacks_edit => Need::Nothing,
            DraftState::Closed => Need::Refused,
            DraftState::Absent if is_deleted => Need::Refused,
            DraftState::Absent if is_fix => Need::Person("The branch of its fix is gone.".into()),
            DraftState::Merged(_) if !lacks_fix => {
                Need::Person("Its draft was merged without a new version, so release one.".into())
            }
            DraftState::Merged(_) => Need::Person(format!(
                "Its draft was merged, but its target still needs this: {}",
                super::drafts::changes(step).join(" ")
            )),
            DraftState::Absent | DraftState::Own | DraftState::Edited => Need::Draft,
        };
        if stop.is_blocked() || unreleased.is_empty() {
            return Ok(());
        }
        self.number(stop, member, &unreleased)
    }

    /// Claims a number for each release, or the one that a person has given it.
    fn number(&self, stop: &mut Stop, member: &Member, releases: &[&Release]) -> Result<()> {
        let workspace = member.place()?.0;
        let (to, url) = (workspace.destination()?, workspace.origin().1.name());
        let edited = stop.draft.as_ref().filter(|it| *it.state() == DraftState::Edited);
        let (repo, edited) = (to.mirror, edited.and_then(CascadeDraft::head));
        let mut claims = Claims::read(repo, to.remote, &self.before.stem)?;
        for release in releases {
            let number = match edited.filter(|_| release.place.is_some()) {
                Some(head) => {
                    let given = version_place(repo, &url, release).at(head)?;
                    claim_given(&mut claims, given, &release.from)?
                }
                None => Some(claim(&mut claims, repo, &release.from)?),
            };
            match number {
                Some(number) => _ = stop.numbers.insert(release.artifacts[0].clone(), number),
                None => {
                    stop.need = Need::Person(format!(
                        "A person has committed to its branch, so give that a version above {} \
                         that no other fix has claimed.",
                        release.from
                    ));
                }
            }
        }
        Ok(())
    }

    /// Since when the target has had what `step` was to bring, where no forge says so.
    fn landing(&self, member: &Member, step: &Step, taken: &[&Bump]) -> Result<CommitId> {
        let (workspace, target) = member.place()?;
        let (to, head) = (workspace.destination()?, target.commit.clone());
        let (repo, mut latest) = (to.mirror, None::<CommitId>);
        for bump in taken.iter().filter(|_| !step.releases.is_empty()) {
            let commit = pinned_since(repo, &head, &bump.place)?;
            if latest.as_ref().map_or(Ok(true), |it| repo.is_ancestor(it, &commit))? {
                latest = Some(commit);
            }
        }
        // A fix that was squashed by hand came with the last number that it claimed.
        if let Some(release) = step.releases.first().filter(|_| taken.is_empty()) {
            let claims = Claims::read(repo, to.remote, &self.before.stem)?;
            let (name, url) = (member.name.to_string(), workspace.origin().1.name());
            let library = Library { name, url, repo: repo.clone(), head: head.clone() };
            if let Some(number) = claims.own().max_by_key(|it| version_order(it)) {
                latest = library.commit_of(&release.artifacts[0], number)?;
            }
        }
        Ok(latest.unwrap_or(head))
    }
}

/// The first member without a stop: by the plan, and then the others.
fn next_stop(route: &Route, members: &[Member]) -> Option<(usize, Option<Step>)> {
    let is_open = |index: &usize| route.stops.iter().all(|stop| stop.member != *index);
    let planned = route.plan.steps.iter().find_map(|step| {
        let index = members.iter().position(|it| it.name.as_str() == step.repository);
        index.filter(is_open).map(|index| (index, Some(step.clone())))
    });
    planned.or_else(|| (0..members.len()).find(is_open).map(|index| (index, None)))
}

fn has_commit(repo: &Repo, target: &Target, commit: &CommitId) -> Result<bool> {
    Ok(repo.resolve(commit.as_str())?.is_some() && repo.is_ancestor(commit, &target.commit)?)
}

fn version_place<'a>(repo: &'a Repo, url: &'a str, release: &'a Release) -> VersionPlace<'a> {
    let path = release.place.as_ref().map(|place| place.path.as_str());
    VersionPlace { repo, url, artifact: &release.artifacts[0], path }
}

pub(super) fn is_behind(bump: &Bump) -> bool {
    version_order(&bump.place.text) < version_order(&bump.to)
}
