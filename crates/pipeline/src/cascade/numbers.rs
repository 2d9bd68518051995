//! Which version holds a change: one that is out already, or a new one that no other fix can take.

use anyhow::{Context, Result};
use crashlane_checkout::{Claims, Repo};
use crashlane_schema::{CommitId, version_order};
use crashlane_versions::{Artifact, Build, Span, next_version};

/// Of the commits that changed a build file, no more are read.
const MOST_COMMITS: usize = 200;
const SNAPSHOT: &str = "-SNAPSHOT";

/// Where one artifact's own version is kept.
pub(super) struct VersionPlace<'a> {
    pub repo: &'a Repo,
    pub url: &'a str,
    pub artifact: &'a Artifact,
    /// `None` if only tags give it.
    pub path: Option<&'a str>,
}

impl VersionPlace<'_> {
    pub fn at(&self, commit: &CommitId) -> Result<Option<String>> {
        let build = Build::read(&self.repo.snapshot(commit)?, self.url)?;
        let module = build.modules.iter().find(|it| it.artifacts.contains(self.artifact));
        Ok(module.and_then(|it| it.version.as_ref()?.number()).map(String::from))
    }
}

/// The lowest number above `current` that has no tag and is, or now becomes, the owner's.
///
/// Claims are never given up, so the same owner comes to the same number from any machine.
pub(super) fn claim(claims: &mut Claims<'_>, repo: &Repo, current: &str) -> Result<String> {
    let (tags, mut number) = (repo.tags()?, current.to_owned());
    loop {
        number = next_version(&number).with_context(|| format!("no version follows {number}"))?;
        let is_tagged = tags.keys().any(|tag| names(tag, &number));
        if !is_tagged && holds(claims, &number)? {
            return Ok(number);
        }
    }
}

/// The number that a person has given a draft, if it is above `current` and no other fix has it.
pub(super) fn claim_given(
    claims: &mut Claims<'_>,
    given: Option<String>,
    current: &str,
) -> Result<Option<String>> {
    let higher = given.filter(|it| version_order(it) > version_order(current));
    let Some(number) = higher else { return Ok(None) };
    Ok(holds(claims, &number)?.then_some(number))
}

/// Takes `number` if it is free.
fn holds(claims: &mut Claims<'_>, number: &str) -> Result<bool> {
    let is_own = claims.own().any(|own| own == number);
    Ok(is_own || (!claims.is_taken(number) && claims.take(number)?))
}

/// The first version of `target` that holds the commit `since`, if there is one yet.
pub(super) fn released_since(
    place: &VersionPlace<'_>,
    since: &CommitId,
    target: &CommitId,
) -> Result<Option<String>> {
    let found = [first_tagged(place, since)?, first_set(place, since, target)?];
    Ok(found.into_iter().flatten().min_by_key(|number| version_order(number)))
}

/// The number that `target` had with the commit `since`, if it is now at a lower one.
pub(super) fn taken_back(
    place: &VersionPlace<'_>,
    since: &CommitId,
    target: &CommitId,
    current: &str,
) -> Result<Option<String>> {
    let current = version_order(current.trim_end_matches(SNAPSHOT));
    Ok(first_set(place, since, target)?.filter(|number| version_order(number) > current))
}

/// The version that `target` had when the commit `since` came to it.
pub(super) fn version_before(
    place: &VersionPlace<'_>,
    since: &CommitId,
    target: &CommitId,
) -> Result<Option<String>> {
    let (repo, Some(path)) = (place.repo, place.path) else { return Ok(None) };
    let first = changes_while(repo, target, path, |commit| repo.is_ancestor(since, commit))?.pop();
    let parents = first.map(|it| repo.describe(&it)).transpose()?.map(|it| it.parents);
    place.at(parents.iter().flatten().next().unwrap_or(target))
}

/// For a team that sets a version first, and releases it later.
fn first_tagged(place: &VersionPlace<'_>, since: &CommitId) -> Result<Option<String>> {
    let mut tags = Vec::from_iter(place.repo.tags_containing(since)?);
    tags.sort_by_cached_key(|(tag, _)| version_order(tag));
    for (tag, commit) in tags.iter().take(MOST_COMMITS) {
        let number = match place.path {
            Some(_) => place.at(commit)?.map(|it| it.trim_end_matches(SNAPSHOT).to_owned()),
            None => {
                Some(tag.trim_start_matches('v').to_owned()).filter(|it| next_version(it).is_some())
            }
        };
        if number.as_ref().is_some_and(|number| names(tag, number)) {
            return Ok(number);
        }
    }
    Ok(None)
}

fn first_set(
    place: &VersionPlace<'_>,
    since: &CommitId,
    target: &CommitId,
) -> Result<Option<String>> {
    let (repo, Some(path)) = (place.repo, place.path) else { return Ok(None) };
    let later = changes_while(repo, target, path, |commit| repo.is_ancestor(since, commit))?;
    'commits: for commit in later.iter().rev() {
        let Some(number) = place.at(commit)?.filter(|it| !it.ends_with(SNAPSHOT)) else { continue };
        for (index, parent) in repo.describe(commit)?.parents.iter().enumerate() {
            // A merge may bring a number that was given without the change.
            let counts = index == 0 || !repo.is_ancestor(since, parent)? && commit != since;
            if counts
                && place.at(parent)?.is_some_and(|it| version_order(&it) >= version_order(&number))
            {
                continue 'commits;
            }
        }
        return Ok(Some(number));
    }
    Ok(None)
}

/// The commit of `target` since which the line of `pin` has stood as it does.
pub(super) fn pinned_since(repo: &Repo, target: &CommitId, pin: &Span) -> Result<CommitId> {
    let text = repo.text_at(target, &pin.path)?.unwrap_or_default();
    let line = text.lines().nth((pin.line as usize).saturating_sub(1)).unwrap_or_default().trim();
    let has_line = |commit: &CommitId| {
        let text = repo.text_at(commit, &pin.path)?.unwrap_or_default();
        Ok(text.lines().any(|other| other.trim() == line))
    };
    Ok(changes_while(repo, target, &pin.path, has_line)?.pop().unwrap_or_else(|| target.clone()))
}

/// The commits that brought a change of `path` to `target`, from the newest for as long as `holds`.
fn changes_while(
    repo: &Repo,
    target: &CommitId,
    path: &str,
    holds: impl Fn(&CommitId) -> Result<bool>,
) -> Result<Vec<CommitId>> {
    let (mut found, mut next) = (Vec::new(), Some(target.clone()));
    while let Some(at) = next.filter(|_| found.len() < MOST_COMMITS)
        && let Some(commit) = repo.last_change(&at, path)?
        && holds(&commit.id)?
    {
        next = commit.parents.into_iter().next();
        found.push(commit.id);
    }
    Ok(found)
}

/// Whether `tag` is of the version `number`, under any prefix.
fn names(tag: &str, number: &str) -> bool {
    let prefix = tag.strip_suffix(number.trim_start_matches('v'));
    prefix.is_some_and(|prefix| !prefix.ends_with(|it: char| it.is_ascii_digit() || it == '.'))
}
