//! The bumps that carry a fix from one library to the apps, in the order in which to merge them.

mod graph;
mod order;
mod spread;
mod step;

use std::{collections::HashMap, fmt, rc::Rc};

use anyhow::Result;
use crashlane_checkout::Snapshot;

pub use self::step::{Bump, Release, Step};
use crate::{Artifact, Build, Span};

#[derive(Clone, Debug)]
pub struct Repository {
    pub name: String,
    /// Its address or path, which gives a Swift package its identity.
    pub url: String,
    /// At its target, or why it could not be read. The fixed library's should hold the fix.
    /// A Swift package's version is its highest tag, so its tags must have been fetched.
    pub files: Result<Snapshot, String>,
    /// An app's own version is never bumped.
    pub is_app: bool,
}

/// A request for a new version number.
#[derive(Debug)]
pub struct Claim<'a> {
    pub repository: &'a str,
    /// The first of those that share the number. A repository whose modules have versions of
    /// their own may ask once for each.
    pub artifact: &'a Artifact,
    pub current: &'a str,
}

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// In the order in which to merge and publish. The first is the fixed library's.
    pub steps: Vec<Step>,
    pub left: Vec<Left>,
}

/// A bump that a person has to make. It prints as a sentence that quotes the repository's text.
#[derive(Clone, Debug, PartialEq)]
pub struct Left {
    pub repository: String,
    /// The dependency. `None` for the repository's own version, or for all of it.
    pub artifact: Option<Artifact>,
    pub place: Option<Span>,
    /// The version that it needs, if that is known.
    pub wanted: Option<String>,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// The repositories that depend on each other, each used by the next.
    Cycle(Vec<String>),
    Computed,
    Range,
    /// What else the same variable versions.
    Shared(Vec<String>),
    /// It already asks for a higher version, which need not hold the fix.
    Ahead,
    /// Its files do not say what it publishes, or at which version.
    Unpublished,
    Unreadable(String),
    /// It waits for a bump that is left in this repository.
    Behind(String),
    /// Its ranges take the fix, once this command has renewed its lock file.
    Locked(String),
}

/// Plans the release of a fix that changes the files `changed` of the repository named `fixed`.
///
/// `number` gives each new version, as a rule [`next_version`](crate::next_version) of the
/// current one. For a release that is out already, it gives the first version that held the fix:
/// any from that to the current one will then do, and nothing is lowered.
pub fn plan(
    repositories: &[Repository],
    fixed: &str,
    changed: &[&str],
    number: impl FnMut(&Claim<'_>) -> Result<String>,
) -> Result<Plan> {
    Planner::default().plan(repositories, fixed, changed, number)
}

/// For planning again with other numbers. It reads each tree once.
#[derive(Default)]
pub struct Planner {
    /// By address and tree.
    builds: HashMap<(String, String), Rc<Build>>,
}

impl Planner {
    /// As [`plan`].
    pub fn plan(
        &mut self,
        repositories: &[Repository],
        fixed: &str,
        changed: &[&str],
        mut number: impl FnMut(&Claim<'_>) -> Result<String>,
    ) -> Result<Plan> {
        let builds = Vec::from_iter(repositories.iter().map(|it| self.read(it)));
        let graph = graph::Graph::new(repositories, &builds, fixed, changed)?;
        let order = order::Order::of(&graph);
        step::assemble(&graph, &order, spread::Spread::through(&graph, &order, &mut number)?)
    }

    /// A repository that cannot be read gives a build that says so.
    fn read(&mut self, Repository { url, files, .. }: &Repository) -> Rc<Build> {
        let unreadable =
            |cause| Build { unreadable: vec![(String::new(), cause)], ..Build::default() };
        let files = match files {
            Ok(files) => files,
            Err(cause) => return unreadable(cause.clone()).into(),
        };
        let read = || Build::read(files, url).unwrap_or_else(|it| unreadable(format!("{it:#}")));
        let known = self.builds.entry((url.clone(), files.id().to_string()));
        Rc::clone(known.or_insert_with(|| read().into()))
    }
}

impl fmt::Display for Left {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: ", self.repository)?;
        match (&self.artifact, &self.reason) {
            (Some(artifact), _) => write!(out, "bump {artifact}")?,
            (None, Reason::Unreadable(_)) => write!(out, "look for bumps")?,
            (None, Reason::Locked(_)) => write!(out, "renew the versions")?,
            (None, _) => write!(out, "release a new version")?,
        }
        if let Some(wanted) = &self.wanted {
            write!(out, " to {wanted}")?;
        }
        match &self.place {
            Some(Span { path, line: 0, .. }) => write!(out, " in {path}")?,
            Some(Span { path, line, .. }) => write!(out, " in {path}:{line}")?,
            None => {}
        }
        write!(out, ". {}.", self.reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cycle(names) => {
                write!(out, "It closes a dependency cycle of {}", names.join(", "))
            }
            Self::Computed => write!(out, "The version is computed"),
            Self::Range => write!(out, "The version is a range or a branch"),
            Self::Shared(others) => {
                write!(out, "The same value also versions {}", others.join(", "))
            }
            Self::Ahead => write!(out, "It asks for a higher version, which may lack the fix"),
            Self::Unpublished => write!(out, "No build file or tag gives its name and version"),
            Self::Unreadable(cause) => {
                write!(out, "It could not be read: {}", cause.trim_end_matches('.'))
            }
            Self::Behind(name) => write!(out, "It waits for {name}"),
            Self::Locked(command) => write!(out, "Once the fix is published, run `{command}`"),
        }
    }
}
