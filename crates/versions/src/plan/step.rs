//! What changes in one repository.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::{Snapshot, TextFile};
use crashlane_schema::version_order;

use super::{Left, Plan, Reason, graph::Graph, order::Order, spread::Spread};
use crate::{Artifact, Span, StaleFile, locks};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub repository: String,
    /// As a rule one. None for an app, or if the version is left to a person.
    pub releases: Vec<Release>,
    pub bumps: Vec<Bump>,
    /// The earlier steps whose releases it takes.
    pub after: Vec<String>,
    /// The later steps whose versions it pins before they are published.
    pub ahead_of: Vec<String>,
    pub stale: Vec<StaleFile>,
}

/// A new version of the repository's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    /// All that share the number.
    pub artifacts: Vec<Artifact>,
    pub from: String,
    pub to: String,
    /// `None` if the version is a tag, which a person makes after the merge.
    pub place: Option<Span>,
}

/// A new version of a dependency.
#[derive(Clone, Debug, PartialEq)]
pub struct Bump {
    /// The repository that publishes it.
    pub library: String,
    /// The first of those that this place versions.
    pub artifact: Artifact,
    /// Its text is the old version.
    pub place: Span,
    pub to: String,
}

impl Step {
    /// Each place with its new text. There are none once the step is merged.
    pub fn edits(&self) -> Vec<(&Span, &str)> {
        let own = self.releases.iter().filter_map(|it| Some((it.place.as_ref()?, &*it.to)));
        let all = own.chain(self.bumps.iter().map(|it| (&it.place, &*it.to)));
        let rises = |(place, to): &(&Span, &str)| version_order(&place.text) < version_order(to);
        let mut edits: Vec<_> = all.filter(rises).collect();
        edits.sort_by_key(|(place, _)| (&place.path, place.range.start));
        edits
    }

    /// `files`, which the plan was made from, with the edits. Every other byte stays.
    pub fn apply(&self, files: &Snapshot) -> Result<Snapshot> {
        let mut changed = BTreeMap::new();
        for edits in self.edits().chunk_by(|a, b| a.0.path == b.0.path) {
            let (path, start) = (&edits[0].0.path, edits[0].0.range.start);
            let moved = || format!("{path} is not the file that the bumps were planned for");
            let file = files.read(path)?.and_then(|it| TextFile::open(&it)).with_context(moved)?;
            let (old, mut new, mut at) = (file.shown(), String::new(), start);
            for (place, to) in edits {
                ensure!(old.get(place.range.clone()) == Some(&place.text), moved());
                new.extend([old.get(at..place.range.start).with_context(moved)?, to]);
                at = place.range.end;
            }
            let bytes = file.replaced(start..at, &new);
            changed.insert(
                path.clone(),
                bytes.with_context(|| format!("{path} is in an unknown encoding"))?,
            );
        }
        if changed.is_empty() { Ok(files.clone()) } else { files.with_files(&changed) }
    }
}

pub fn assemble(graph: &Graph<'_>, order: &Order, spread: Spread<'_>) -> Result<Plan> {
    let reached = spread.repositories();
    let ordered =
        Vec::from_iter(order.repositories.iter().copied().filter(|it| reached.contains(it)));
    let position: HashMap<usize, usize> =
        ordered.iter().enumerate().map(|(at, it)| (*it, at)).collect();
    let step = |it: &usize| Step { repository: graph.name(*it), ..Step::default() };
    let mut steps: Vec<Step> = ordered.iter().map(step).collect();
    let mut used = vec![BTreeSet::new(); steps.len()];
    let mut settled = HashSet::new();
    for (repository, release) in &spread.releases {
        settled.extend(release.place.as_ref().map(|place| (*repository, place)));
        steps[position[repository]].releases.push(release.clone());
    }
    for (index, edge) in graph.edges.iter().enumerate() {
        let (Some(Ok(())), Some(release)) = (spread.outcomes.get(&index), spread.wanted(edge))
        else {
            continue;
        };
        let (at, place) = (position[&edge.user.0], &edge.version.span);
        used[at].extend([position[&edge.source.0], position[&edge.publisher.0]]);
        if settled.insert((edge.user.0, place)) {
            // A tag may have a prefix that a version has not.
            let prefix =
                if place.text.starts_with('v') && !release.to.starts_with('v') { "v" } else { "" };
            steps[at].bumps.push(Bump {
                library: graph.name(edge.publisher.0),
                artifact: edge.artifact.clone(),
                place: place.clone(),
                to: format!("{prefix}{}", release.to),
            });
        }
    }
    let releases = spread.releases.iter().map(|(_, release)| release);
    let released =
        releases.flat_map(|it| it.artifacts.iter().map(|name| (name, &*it.to))).collect();
    for (at, (step, used)) in steps.iter_mut().zip(used).enumerate() {
        step.after = used.range(..at).map(|it| graph.name(ordered[*it])).collect();
        step.ahead_of = used.range(at + 1..).map(|it| graph.name(ordered[*it])).collect();
        if let Ok(files) = &graph.repositories[ordered[at]].files
            && !step.bumps.is_empty()
        {
            step.stale = locks::stale(files, &released)?;
        }
    }

    let mut left = spread.left.clone();
    let has_own = |name: &String| spread.left.iter().any(|it| it.repository == *name);
    for (step, repository) in steps.iter().zip(&ordered) {
        if step.releases.is_empty()
            && !graph.repositories[*repository].is_app
            && !has_own(&step.repository)
        {
            let (repository, reason) = (step.repository.clone(), Reason::Unpublished);
            left.push(Left { repository, artifact: None, place: None, wanted: None, reason });
        }
    }
    left.extend(bumps_left(graph, &spread, &settled));
    left.extend(files_left(graph, &spread, &released)?);
    Ok(Plan { steps, left })
}

/// Those that could not be read, and the lock files of apps that have nothing else to change.
fn files_left(
    graph: &Graph<'_>,
    spread: &Spread<'_>,
    released: &BTreeMap<&Artifact, &str>,
) -> Result<Vec<Left>> {
    let floating = HashSet::from_iter(spread.floating.iter().map(|node| node.0));
    let (unedited, mut left) = (&floating - &spread.repositories(), Vec::new());
    for (index, repository) in graph.repositories.iter().enumerate() {
        let mut leave = |path: String, reason| {
            let place = (!path.is_empty()).then(|| Span { path, ..Span::default() });
            let repository = repository.name.clone();
            left.push(Left { repository, artifact: None, place, wanted: None, reason });
        };
        for (path, cause) in graph.builds[index].unreadable.clone() {
            leave(path, Reason::Unreadable(cause));
        }
        if let Ok(files) = &repository.files
            && repository.is_app
            && unedited.contains(&index)
        {
            for StaleFile { path, command } in locks::stale(files, released)? {
                leave(path, Reason::Locked(command));
            }
        }
    }
    Ok(left)
}

fn bumps_left(
    graph: &Graph<'_>,
    spread: &Spread<'_>,
    settled: &HashSet<(usize, &Span)>,
) -> Vec<Left> {
    let (mut left, mut named) = (Vec::new(), HashSet::new());
    let mut edges = Vec::from_iter(graph.edges.iter().enumerate());
    // What stands in the way comes before what only waits.
    edges.sort_by_key(|(index, _)| !spread.outcomes.contains_key(index));
    for (index, edge) in edges {
        let (repository, place) = (edge.user.0, &edge.version.span);
        let has_fix = spread.reached.get(&edge.source).is_some_and(Option::is_some);
        let floats = spread.floating.contains(&edge.source)
            || spread.wanted(edge).is_some_and(|release| edge.version.admits(&release.to));
        let reason = match spread.outcomes.get(&index) {
            None if floats => continue,
            Some(Ok(())) => continue,
            Some(Err(reason)) => reason.clone(),
            None if settled.contains(&(repository, place)) || edge.source.0 == repository => {
                continue;
            }
            None => {
                Reason::Behind(graph.name(if has_fix { edge.publisher.0 } else { edge.source.0 }))
            }
        };
        if named.insert((repository, place, edge.artifact)) {
            left.push(Left {
                repository: graph.name(repository),
                artifact: Some(edge.artifact.clone()),
                place: Some(place.clone()),
                wanted: spread.wanted(edge).map(|release| release.to.clone()),
                reason,
            });
        }
    }
    left
}
