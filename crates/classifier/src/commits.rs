//! Which commits brought a crash, and which may have fixed it.

mod evidence;
mod off_stack;

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use anyhow::Result;
use crashlane_checkout::{Authorship, Commit, Doubt, Extent, Line, Remedy, Repair, Repo};
use crashlane_schema::{CommitId, Crash, LikelyFix, SuspectCommit};

use self::evidence::Evidence;
use crate::{
    Code,
    cache::remembered,
    leads::{Lead, Located},
    release::Range,
    sources::Place,
    words,
};

/// How many suspects are blamed.
const MOST_BLAMED: usize = 3;
/// How many changes to one function within the range are listed.
const MOST_IN_RANGE: usize = 3;
const MOST_COMMITS: usize = 5;

/// The code that a crash is traced in.
pub struct Scene<'s> {
    pub crash: &'s Crash,
    /// The shipped commit, or the best stand-in for it.
    pub at: &'s CommitId,
    pub footing: Footing,
    /// Their origins are at that commit.
    pub leads: &'s [Lead<'s>],
    pub range: Option<&'s Range>,
}

/// How sure it is that the scene's commit is the one that crashed.
#[derive(Clone, Copy, PartialEq)]
pub enum Footing {
    Shipped,
    /// It carries the crash's version, as others do.
    Approximate,
    /// It is the target as it stood when the crash was first seen, or as it stands.
    Unknown,
}

/// A repository's history, with the answers that it has already given.
pub struct History<'a> {
    repo: &'a Repo,
    target: &'a CommitId,
    ignored: Option<Rc<HashSet<CommitId>>>,
    ranges: HashMap<(CommitId, CommitId), Rc<HashSet<CommitId>>>,
    blames: HashMap<(CommitId, Line, Extent), Option<Authorship>>,
    repairs: HashMap<(CommitId, Line, CommitId), Option<Repair>>,
}

impl<'a> History<'a> {
    pub fn new(code: &'a Code) -> Self {
        let (ranges, blames, repairs) = Default::default();
        Self {
            repo: code.files.repo(),
            target: &code.target.commit,
            ignored: None,
            ranges,
            blames,
            repairs,
        }
    }

    /// The commits that wrote the top leads, the likeliest first.
    pub fn blame(
        &mut self,
        scene: &Scene<'_>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<SuspectCommit>> {
        let mut all = self.evidence(scene)?;
        let first_seen = scene.crash.impact.first_seen;
        let is_late = |commit: &Commit| {
            scene.footing == Footing::Unknown
                && first_seen.is_some_and(|seen| commit.authored > seen)
        };
        if all.iter().any(|one| one.authorship.commit.is_shallow_boundary) {
            let note = "Some suspect code is older than this shallow clone, so no commit is blamed \
                        for it. Run `git fetch --unshallow`.";
            notes.push(note.to_owned());
        } else if all.iter().any(|one| is_late(&one.authorship.commit)) {
            notes.push(
                "Some suspect code was written after the crash, so no commit is blamed for it."
                    .to_owned(),
            );
        }
        all.retain(|one| {
            !one.authorship.commit.is_shallow_boundary && !is_late(&one.authorship.commit)
        });
        Ok(evidence::weigh(&all, scene).into_iter().take(MOST_COMMITS).collect())
    }

    fn evidence<'s>(&mut self, scene: &Scene<'s>) -> Result<Vec<Evidence<'s>>> {
        let (repo, ignored) = (self.repo, self.ignored()?);
        let mut ranges = None;
        if let Some(Range { clean, first_crashing }) = scene.range {
            ranges = Some((
                self.between(&clean.commit, first_crashing)?,
                self.between(&clean.commit, scene.at)?,
            ));
        }
        let mut all = Vec::new();
        for (depth, place) in
            origins(scene.leads).take(MOST_BLAMED).filter(|(_, place)| place.rival.is_none())
        {
            let mut add = |authorship: Authorship, extent| {
                let holds = |commits: &HashSet<CommitId>| commits.contains(&authorship.commit.id);
                let (is_in_range, is_after_clean) = ranges
                    .as_ref()
                    .map_or((false, false), |(range, since)| (holds(range), holds(since)));
                all.push(Evidence {
                    authorship,
                    extent,
                    place,
                    depth,
                    is_in_range,
                    is_after_clean,
                });
            };
            let line = line_of(place);
            let mut extents = Vec::from_iter(place.line_fits.then_some(Extent::Line));
            // A line can be broken from beside it, as when a check is taken away.
            if place.member.is_some() && (depth == 0 || !place.line_fits) {
                extents.push(Extent::Function);
            }
            for extent in extents {
                let find = || repo.blame(scene.at, &line, extent, &ignored)?.next().transpose();
                if let Some(found) =
                    remembered(&mut self.blames, (scene.at.clone(), line.clone(), extent), find)?
                {
                    add(found.clone(), extent);
                }
            }
            if let Some((range, since)) = ranges.as_ref().filter(|_| place.member.is_some()) {
                let changes =
                    repo.blame(scene.at, &line, Extent::Function, &ignored)?.within(since);
                let is_wanted = |change: &Result<Authorship>| {
                    change.as_ref().map_or(true, |one| range.contains(&one.commit.id))
                };
                for change in changes.filter(is_wanted).take(MOST_IN_RANGE) {
                    add(change?, Extent::Function);
                }
            }
        }
        Ok(all)
    }

    /// The suspect file that changed last, up to a commit, and the commit that changed it.
    pub fn last_change<'p>(
        &self,
        at: &CommitId,
        paths: impl Iterator<Item = &'p String>,
    ) -> Result<Option<(String, Commit)>> {
        let mut seen = HashSet::new();
        let paths = paths.map(String::as_str);
        let paths = Vec::from_iter(paths.filter(|path| seen.insert(*path)));
        let commits = paths.iter().zip(self.repo.last_edits(at, &paths)?);
        let changes = commits.filter_map(|(&path, commit)| {
            Some((path.to_owned(), commit.filter(|commit| !commit.is_shallow_boundary)?))
        });
        // Of equals, the one nearest the crash.
        Ok(changes.rev().max_by_key(|(_, commit)| commit.committed))
    }

    /// The commit after the scene's, and up to `to`, that repaired the failing line.
    pub fn repair(&mut self, scene: &Scene<'_>, to: &CommitId) -> Result<Option<Repair>> {
        let Some(lead) = scene.leads.first().filter(|_| scene.at != to) else { return Ok(None) };
        let Some(place) = lead.origin.as_ref().filter(|place| place.rival.is_none()) else {
            return Ok(None);
        };
        if place.line_fits {
            let (line, ignored) = (line_of(place), self.ignored()?);
            let find = || self.repo.repair(scene.at, &line, to, &ignored);
            let key = (scene.at.clone(), line.clone(), to.clone());
            if let Some(repair) = remembered(&mut self.repairs, key, find)? {
                return Ok(Some(repair.clone()));
            }
        }
        if to != self.target || place.member.is_none() {
            return Ok(None);
        }
        let (repo, exception) = (self.repo, scene.crash.headline().0);
        let exception = exception.and_then(|name| name.rsplit('.').next());
        self.function_repair(scene.at, lead, |commit| {
            let message = repo.message(&commit.id)?;
            Ok(exception.is_some_and(|name| words::holds(&message, name))
                || (!place.line_fits && commit.is_about_a_crash()))
        })
    }

    /// Away from the line, only a commit's own word tells a fix from any other change to a function.
    fn function_repair(
        &mut self,
        at: &CommitId,
        lead: &Lead<'_>,
        claims_to_fix: impl Fn(&Commit) -> Result<bool>,
    ) -> Result<Option<Repair>> {
        let Some(Located { location, .. }) = &lead.on_target else { return Ok(None) };
        let line = Line { path: location.path.clone(), number: location.line };
        if self.repo.text_at(at, &line.path)? == self.repo.text_at(self.target, &line.path)? {
            return Ok(None);
        }
        let (since, ignored) = (self.between(at, self.target)?, self.ignored()?);
        let mut oldest = None;
        for change in
            self.repo.blame(self.target, &line, Extent::Function, &ignored)?.within(&since)
        {
            let Authorship { commit, doubt } = change?;
            if commit.subject.starts_with("Revert") {
                break;
            }
            if claims_to_fix(&commit)? && !matches!(doubt, Some(Doubt::Import | Doubt::Conversion))
            {
                oldest = Some(Repair { commit, remedy: Remedy::ChangedFunction });
            }
        }
        Ok(oldest)
    }

    fn between(&mut self, from: &CommitId, to: &CommitId) -> Result<Rc<HashSet<CommitId>>> {
        let list = || {
            Ok(Rc::new(
                self.repo
                    .commits_between(from, to, &[])?
                    .into_iter()
                    .map(|commit| commit.id)
                    .collect(),
            ))
        };
        remembered(&mut self.ranges, (from.clone(), to.clone()), list).cloned()
    }

    fn ignored(&mut self) -> Result<Rc<HashSet<CommitId>>> {
        Ok(Rc::clone(match &mut self.ignored {
            Some(ignored) => ignored,
            unread => unread.insert(Rc::new(self.repo.ignored_commits(self.target)?)),
        }))
    }
}

pub fn likely_fix(
    Repair { commit, remedy }: Repair,
    footing: Footing,
    released_in: Option<String>,
) -> LikelyFix {
    let what = match remedy {
        Remedy::Rewrote => "It rewrote or deleted the failing statement.",
        Remedy::Removed => "It deleted the failing function.",
        Remedy::Guarded => "It guarded the failing line.",
        Remedy::ChangedInput => {
            "It changed a value that the failing line uses, and speaks of a crash."
        }
        Remedy::ChangedFunction => "It changed the failing function, and speaks of a crash.",
    };
    let doubt = match footing {
        Footing::Shipped => "",
        Footing::Approximate => {
            " The shipped commit is approximate, so the crashing build may have had it."
        }
        Footing::Unknown => " It came after the crash, whose release is unknown.",
    };
    let Commit { author, authored, subject, .. } = commit;
    LikelyFix { author, date: authored, subject, reason: format!("{what}{doubt}"), released_in }
}

/// One place for each function, in stack order, with its depth. A function that is gone from the
/// target counts.
pub fn origins<'l>(leads: &'l [Lead<'_>]) -> impl Iterator<Item = (usize, &'l Place)> {
    let mut functions = HashSet::new();
    let places =
        leads.iter().enumerate().filter_map(|(depth, lead)| Some((depth, lead.origin.as_ref()?)));
    places.filter(move |(_, place)| {
        let start = place.member.as_ref().map_or(place.line, |member| *member.lines.start());
        functions.insert((&place.path, start))
    })
}

fn line_of(place: &Place) -> Line {
    Line { path: place.path.clone(), number: place.line }
}
