//! The commit that changed how a line runs, if the change has lasted.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use crashlane_schema::CommitId;

use super::{
    Commit,
    carry::Line,
    file::File,
    guards::{Guard, guards},
    spot::Spot,
    step::{Renames, Step},
};
use crate::Repo;

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub commit: Commit,
    pub remedy: Remedy,
}

/// What a commit did to a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    /// It rewrote or deleted the line's statement.
    Rewrote,
    /// It deleted the line's function.
    Removed,
    /// It added or changed a check above or around the line.
    Guarded,
    /// It changed how a value that the line uses is worked out, and says that it is about a crash.
    ChangedInput,
    /// It changed the function elsewhere, and says that it is about a crash.
    ChangedFunction,
}

enum Outcome {
    Repaired(Repair),
    /// The commit did nothing of note, but from it on the line is better known by this one.
    Continues(CommitId, Line),
    Nothing,
}

impl Repo {
    /// The first commit after `from` to repair `line` of `from`, of those whose work is still in
    /// `to`. `ignored` commits are taken to be mere formatting.
    pub fn repair(
        &self,
        from: &CommitId,
        line: &Line,
        to: &CommitId,
        ignored: &HashSet<CommitId>,
    ) -> Result<Option<Repair>> {
        let (mut from, mut line) = (from.clone(), line.clone());
        let mut starts = HashSet::new();
        while starts.insert(from.clone()) {
            let file = self.require_file(&from, &line.path)?;
            let mut search = Search {
                repo: self,
                from: &from,
                line: &line,
                file,
                ignored,
                states: HashMap::new(),
            };
            match search.run(to)? {
                Outcome::Repaired(repair) => return Ok(Some(repair)),
                Outcome::Continues(commit, next) => (from, line) = (commit, next),
                Outcome::Nothing => break,
            }
        }
        Ok(None)
    }
}

struct Search<'a> {
    repo: &'a Repo,
    from: &'a CommitId,
    line: &'a Line,
    file: Arc<File>,
    ignored: &'a HashSet<CommitId>,
    states: HashMap<CommitId, Option<Line>>,
}

impl Search<'_> {
    fn run(&mut self, to: &CommitId) -> Result<Outcome> {
        if self.intact(to)?.is_some() {
            return Ok(Outcome::Nothing);
        }
        let mut paths = BTreeSet::from([self.line.path.clone()]);
        'search: loop {
            let names = Vec::from_iter(paths.iter().map(String::as_str));
            let mut found: Option<Repair> = None;
            for commit in self.repo.commits_between(self.from, to, &names)? {
                if let Some(repair) = &found {
                    if self.undoes(&commit.id, &repair.commit.id, &paths)? {
                        found = None;
                    }
                } else if let Some(line) = self.intact(&commit.id)? {
                    if paths.insert(line.path) {
                        continue 'search;
                    }
                } else {
                    match self.judge(self.repo.describe(&commit.id)?)? {
                        Outcome::Repaired(repair) => found = Some(repair),
                        Outcome::Nothing => {}
                        continues => return Ok(continues),
                    }
                }
            }
            return Ok(found.map_or(Outcome::Nothing, Outcome::Repaired));
        }
    }

    /// Where the line is in a commit, if it is there and has no new guard.
    fn intact(&mut self, commit: &CommitId) -> Result<Option<Line>> {
        if !self.states.contains_key(commit) {
            let mut kept = self.repo.carry(self.from, self.line, commit)?.survivor().cloned();
            if let Some(line) = &kept {
                let file = self.repo.require_file(commit, &line.path)?;
                let spots = || {
                    Spot::at(self.file.listing(), self.line.number)
                        .zip(Spot::at(file.listing(), line.number))
                };
                let is_guarded =
                    |(old, new)| new_guard(old, new, &Renames::default(), true).is_some();
                if !Arc::ptr_eq(&file, &self.file) && spots().is_some_and(is_guarded) {
                    kept = None;
                }
            }
            self.states.insert(commit.clone(), kept);
        }
        Ok(self.states[commit].clone())
    }

    fn undoes(
        &mut self,
        commit: &CommitId,
        repair: &CommitId,
        paths: &BTreeSet<String>,
    ) -> Result<bool> {
        let text = self.file.line(self.line.number).unwrap_or_default();
        let mut is_possible = false;
        for path in paths {
            is_possible |= self.repo.file(commit, path)?.is_some_and(|file| file.may_hold(text));
        }
        Ok(is_possible
            && self.intact(commit)?.is_some()
            && self.repo.is_ancestor(repair, commit)?)
    }

    /// What a commit did, given that the line is not intact in it. Small edits can add up to that,
    /// so the commit is compared with its parent.
    fn judge(&mut self, commit: Commit) -> Result<Outcome> {
        let mut before = None;
        for parent in &commit.parents {
            before = before.or(self.intact(parent)?.map(|line| (parent, line)));
        }
        // A branch that never had the line did not change it.
        let Some((parent, old)) = before else { return Ok(Outcome::Nothing) };
        let is_ignored = self.ignored.contains(&commit.id);
        let remedy = match self.repo.step(parent, &old, &commit.id)? {
            Step::Converted(None) => return Ok(Outcome::Nothing),
            Step::Converted(Some(line)) => return Ok(Outcome::Continues(commit.id, line)),
            Step::Changed(line) if is_ignored => return Ok(Outcome::Continues(commit.id, line)),
            Step::Changed(_) => Remedy::Rewrote,
            Step::Gone if self.is_moved(parent, &old, &commit.id)? => return Ok(Outcome::Nothing),
            Step::Gone => Remedy::Removed,
            Step::Same(new) | Step::Spread(new) => {
                match self.guarded(parent, &old, &commit, &new)? {
                    Some(remedy) if !is_ignored => remedy,
                    _ => return Ok(Outcome::Continues(commit.id, new)),
                }
            }
        };
        Ok(Outcome::Repaired(Repair { commit, remedy }))
    }

    /// Whether the line's text turned up in another file, though too faintly to be followed there.
    fn is_moved(&self, parent: &CommitId, old: &Line, commit: &CommitId) -> Result<bool> {
        let file = self.repo.require_file(parent, &old.path)?;
        let text = file.line(old.number).unwrap_or_default();
        for path in self.repo.destinations(parent, old, commit)? {
            if !self.repo.file(parent, &path)?.is_some_and(|file| file.may_hold(text)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn guarded(
        &self,
        parent: &CommitId,
        old: &Line,
        commit: &Commit,
        new: &Line,
    ) -> Result<Option<Remedy>> {
        let (old_file, new_file) = (
            self.repo.require_file(parent, &old.path)?,
            self.repo.require_file(&commit.id, &new.path)?,
        );
        let spots =
            Spot::at(old_file.listing(), old.number).zip(Spot::at(new_file.listing(), new.number));
        let Some((old, new)) = spots else { return Ok(None) };
        let renames = self
            .repo
            .renames((parent, &old_file, old.scope()), (&commit.id, &new_file, new.scope()))?;
        Ok(new_guard(old, new, &renames, commit.is_about_a_crash()))
    }
}

/// The first guard that only `new` has. Unless `any` will do, it must plainly bear on the line.
fn new_guard(old: Spot<'_>, new: Spot<'_>, renames: &Renames, any: bool) -> Option<Remedy> {
    if renames.equate(&old.scope().stream().0, &new.scope().stream().0) {
        return None;
    }
    let before = guards(old);
    let is_old =
        |guard: &Guard<'_>| before.iter().any(|old| renames.equate(&old.words, &guard.words));
    let (kept, added): (Vec<_>, Vec<_>) = guards(new).into_iter().partition(is_old);
    // The line may have been joined to another statement.
    let is_same_statement = kept.iter().any(|guard| guard.remedy == Remedy::Rewrote);
    let counts = |guard: &Guard<'_>| match guard.remedy {
        Remedy::Rewrote => !is_same_statement,
        _ => any || guard.is_plain,
    };
    added.into_iter().find(counts).map(|guard| guard.remedy)
}
