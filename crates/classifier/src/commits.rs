//! Which commits brought a crash, and which may have fixed it.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use anyhow::Result;
use crashlane_checkout::{Commit, Line, Repo, file_name};
use crashlane_schema::{CommitId, SuspectCommit};

use crate::{cache::remembered, leads::Lead, sources::Place};

/// How many suspects are blamed.
const MOST_BLAMED: usize = 3;

/// A repository's history, with the answers that it has already given.
pub struct History<'a> {
    repo: &'a Repo,
    blames: HashMap<(CommitId, String, RangeInclusive<u32>), Commit>,
    last_changes: HashMap<(CommitId, String), Option<Commit>>,
    fixes: HashMap<(CommitId, Line), Option<CommitId>>,
}

impl<'a> History<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, blames: HashMap::new(), last_changes: HashMap::new(), fixes: HashMap::new() }
    }

    /// The commits that last changed the top leads, as they stood `at` a commit.
    pub fn blame(
        &mut self,
        at: &CommitId,
        leads: &[Lead<'_>],
        notes: &mut Vec<String>,
    ) -> Result<Vec<SuspectCommit>> {
        let mut commits: Vec<SuspectCommit> = Vec::new();
        let mut is_cut_short = false;
        let top = origins(leads).take(MOST_BLAMED);
        for place in top.filter(|place| place.rival.is_none()) {
            let key = (at.clone(), place.path.clone(), place.lines());
            let blame = || self.repo.blame(at, &place.path, &place.lines());
            let commit = remembered(&mut self.blames, key, blame)?;
            is_cut_short |= commit.is_shallow_boundary;
            if !commit.is_shallow_boundary && commits.iter().all(|seen| seen.commit != commit.id) {
                commits.push(SuspectCommit {
                    commit: commit.id.clone(),
                    author: commit.author.clone(),
                    date: commit.authored,
                    subject: commit.subject.clone(),
                    reason: blame_reason(place, at),
                });
            }
        }
        if is_cut_short {
            let note = "Some suspect code is older than this shallow clone, so no commit is blamed \
                        for it. Run `git fetch --unshallow`.";
            notes.push(note.to_owned());
        }
        Ok(commits)
    }

    /// The suspect file that changed last, up to a commit, and the commit that changed it.
    pub fn last_change(
        &mut self,
        at: &CommitId,
        leads: &[Lead<'_>],
    ) -> Result<Option<(String, Commit)>> {
        let mut changes = Vec::new();
        for Place { path, .. } in origins(leads) {
            let find = || self.repo.last_change(at, path);
            let commit = remembered(&mut self.last_changes, (at.clone(), path.clone()), find)?;
            let known = commit.clone().filter(|commit| !commit.is_shallow_boundary);
            changes.extend(known.map(|commit| (path.clone(), commit)));
        }
        // Of equals, the one nearest the crash.
        Ok(changes.into_iter().rev().max_by_key(|(_, commit)| commit.committed))
    }

    /// The first commit after the release that changed a lead's line, if the change has lasted.
    pub fn fix(
        &mut self,
        shipped: &CommitId,
        lead: &Lead<'_>,
        target: &CommitId,
    ) -> Result<Option<CommitId>> {
        let Some(place) = lead.origin.as_ref().filter(|_| lead.has_changed) else {
            return Ok(None);
        };
        let line = Line { path: place.path.clone(), number: place.line };
        let find = || self.repo.first_change(shipped, &line, target);
        remembered(&mut self.fixes, (shipped.clone(), line.clone()), find).cloned()
    }
}

/// One place for each function, in stack order. A function that is gone from the target counts.
fn origins<'l>(leads: &'l [Lead<'_>]) -> impl Iterator<Item = &'l Place> {
    let mut functions = HashSet::new();
    leads.iter().filter_map(|lead| lead.origin.as_ref()).filter(move |place| {
        let start = place.member.as_ref().map_or(place.line, |member| *member.lines.start());
        functions.insert((&place.path, start))
    })
}

fn blame_reason(place: &Place, at: &CommitId) -> String {
    let what = match place.member.as_ref().filter(|_| !place.line_fits) {
        Some(member) => member.name.clone(),
        None => format!("{}:{}", file_name(&place.path), place.line),
    };
    format!("It last changed {what}, as of {}.", at.short())
}
