//! Who wrote some code. Unlike `git blame`, this compares words and not lines, so it passes commits
//! that only rewrapped, moved, renamed or converted the code.

use std::{collections::HashSet, ops::RangeInclusive};

use anyhow::Result;
use crashlane_schema::CommitId;

use super::{Commit, carry::Line, file::File, log::Status, spot::Spot, step::Step};
use crate::Repo;

/// A line that stands among this many equal lines on each side has not changed.
const CONTEXT_LINES: u32 = 3;
/// A line this long, if it is the only one of its kind, is known without them.
const TELLING_LENGTH: usize = 24;
/// A commit that adds this many files, the blamed one among them, brought them from elsewhere.
const BULK_FILES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Line,
    /// The function around the line; or the line, if it is in none.
    Function,
}

/// A commit that changed what some code says.
#[derive(Clone, Debug, PartialEq)]
pub struct Authorship {
    pub commit: Commit,
    pub doubt: Option<Doubt>,
}

/// Why the code may be someone else's.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// History starts at this commit, or it added a mass of files.
    Import,
    /// It converted the file from Java, where the code has no clear counterpart.
    Conversion,
    /// The code was followed by its likeness through this later conversion from Java.
    BeforeConversion(Box<Commit>),
    /// The code was followed by its position through a later reformatting.
    BeforeReformatting,
}

/// The commits that changed some code, the newest first.
pub struct Blame<'a> {
    repo: &'a Repo,
    extent: Extent,
    ignored: &'a HashSet<CommitId>,
    within: Option<&'a HashSet<CommitId>>,
    trails: Vec<Trail>,
    seen: HashSet<CommitId>,
}

/// Where the code is in some commit.
struct Trail {
    at: CommitId,
    line: Line,
    /// Lines that hold all of the code.
    block: RangeInclusive<u32>,
    doubt: Option<Doubt>,
}

/// What the code was in a commit's parent.
enum Earlier {
    Same(Trail),
    Different(Trail),
    Absent(Option<Doubt>),
}

impl Repo {
    /// `ignored` commits are taken to be mere formatting.
    pub fn blame<'a>(
        &'a self,
        at: &CommitId,
        line: &Line,
        extent: Extent,
        ignored: &'a HashSet<CommitId>,
    ) -> Result<Blame<'a>> {
        let (trails, seen) = (Vec::new(), HashSet::new());
        let mut blame = Blame { repo: self, extent, ignored, within: None, trails, seen };
        blame.trails.push(blame.trail(at, line.clone(), None)?);
        Ok(blame)
    }
}

impl Iterator for Blame<'_> {
    type Item = Result<Authorship>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

impl<'a> Blame<'a> {
    /// Goes no further back than these commits do.
    pub fn within(self, commits: &'a HashSet<CommitId>) -> Self {
        Self { within: Some(commits), ..self }
    }

    fn advance(&mut self) -> Result<Option<Authorship>> {
        'trails: while let Some((commit, trail)) = self.newest()? {
            let mut earlier = Vec::new();
            for parent in &commit.parents {
                if let Some(same) = self.verbatim(&trail, parent)? {
                    self.trails.push(same);
                    continue 'trails;
                }
            }
            let mut doubt = trail.doubt.clone();
            for parent in &commit.parents {
                match self.earlier(&commit, &trail, parent)? {
                    Earlier::Same(same) => {
                        self.trails.push(same);
                        continue 'trails;
                    }
                    Earlier::Different(trail) => earlier.push(trail),
                    Earlier::Absent(why) => doubt = why.or(doubt),
                }
            }
            // A function that both sides of a merge changed is their work, not the merger's.
            let is_blend = earlier.len() > 1 && self.extent == Extent::Function;
            if earlier.is_empty() && self.is_import(&commit, &trail.line.path)? {
                doubt = Some(Doubt::Import);
            }
            self.trails.extend(earlier);
            if !is_blend {
                return Ok(Some(Authorship { commit, doubt }));
            }
        }
        Ok(None)
    }

    /// The trail whose file changed last, and the commit that changed it.
    fn newest(&mut self) -> Result<Option<(Commit, Trail)>> {
        let mut open = Vec::new();
        for trail in std::mem::take(&mut self.trails) {
            let commit = self.repo.last_change(&trail.at, &trail.line.path)?.filter(|commit| {
                !self.seen.contains(&commit.id)
                    && self.within.is_none_or(|within| within.contains(&commit.id))
            });
            open.extend(commit.map(|commit| (commit, trail)));
        }
        open.sort_by_key(|(commit, _)| commit.committed);
        let newest = open.pop();
        self.trails.extend(open.into_iter().map(|(_, trail)| trail));
        self.seen.extend(newest.as_ref().map(|(commit, _)| commit.id.clone()));
        Ok(newest)
    }

    /// Most commits to a file leave the code alone, which shows without parsing.
    fn verbatim(&self, trail: &Trail, parent: &CommitId) -> Result<Option<Trail>> {
        let Trail { at, line: Line { path, number }, block, doubt } = trail;
        let Some(old) = self.repo.file(parent, path)? else { return Ok(None) };
        let new = self.repo.require_file(at, path)?;
        let is_telling = new.line(*number).is_some_and(|line| line.trim().len() >= TELLING_LENGTH);
        let alone = || (self.extent == Extent::Line && is_telling).then_some(*number..=*number);
        let shift = new.shift_in(&old, block).or_else(|| new.shift_in(&old, &alone()?));
        Ok(shift.map(|shift| {
            let shifted = |number: &u32| number.saturating_add_signed(shift).max(1);
            Trail {
                at: parent.clone(),
                line: Line { path: path.clone(), number: shifted(number) },
                block: shifted(block.start())..=shifted(block.end()),
                doubt: doubt.clone(),
            }
        }))
    }

    fn earlier(&self, commit: &Commit, trail: &Trail, parent: &CommitId) -> Result<Earlier> {
        let file = self.repo.require_file(&commit.id, &trail.line.path)?;
        let mut step = Step::Gone;
        for number in self.anchors(&file, trail.line.number) {
            step = self.repo.step(&commit.id, &Line { number, ..trail.line.clone() }, parent)?;
            if !matches!(step, Step::Gone | Step::Converted(None)) {
                break;
            }
        }
        let is_line = self.function(&file, trail.line.number).is_none();
        let go_on =
            |line, doubt: Option<Doubt>| self.trail(parent, line, trail.doubt.clone().or(doubt));
        Ok(match step {
            Step::Gone if is_line => match self.extracted_from(commit, &trail.line, parent)? {
                Some(line) => Earlier::Same(go_on(line, None)?),
                None => Earlier::Absent(None),
            },
            Step::Gone => Earlier::Absent(None),
            Step::Converted(None) => Earlier::Absent(Some(Doubt::Conversion)),
            Step::Converted(Some(line)) => {
                Earlier::Same(go_on(line, Some(Doubt::BeforeConversion(commit.clone().into())))?)
            }
            Step::Same(line) if is_line => Earlier::Same(go_on(line, None)?),
            Step::Spread(line) if is_line => {
                Earlier::Same(go_on(line, Some(Doubt::BeforeReformatting))?)
            }
            Step::Same(line) | Step::Spread(line) | Step::Changed(line) => {
                if !is_line && self.is_same_function(commit, &trail.line, parent, &line)? {
                    Earlier::Same(go_on(line, None)?)
                } else if self.ignored.contains(&commit.id) {
                    Earlier::Same(go_on(line, Some(Doubt::BeforeReformatting))?)
                } else {
                    Earlier::Different(go_on(line, None)?)
                }
            }
        })
    }

    /// The lines to look for. A function that went to another file or language is found by one of
    /// its longest.
    fn anchors(&self, file: &File, number: u32) -> Vec<u32> {
        let Some(function) = self.function(file, number) else { return vec![number] };
        let mut rows = Vec::from_iter(&function.scope().rows);
        rows.sort_by_key(|row| std::cmp::Reverse(row.words.len()));
        rows.iter().take(2).map(|row| row.number).collect()
    }

    /// The line of the same file that became this one, though its function is new.
    fn extracted_from(
        &self,
        commit: &Commit,
        line: &Line,
        parent: &CommitId,
    ) -> Result<Option<Line>> {
        let (new, old) =
            (self.repo.require_file(&commit.id, &line.path)?, self.repo.file(parent, &line.path)?);
        let Some((old, spot)) = old.zip(Spot::at(new.listing(), line.number)) else {
            return Ok(None);
        };
        let rows = old.listing().scopes.iter().flat_map(|scope| &scope.rows);
        for row in rows.filter(|row| row.words == spot.row().words) {
            let source = Line { path: line.path.clone(), number: row.number };
            if self.repo.carry(parent, &source, &commit.id)?.survivor() == Some(line) {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    fn is_same_function(
        &self,
        commit: &Commit,
        line: &Line,
        parent: &CommitId,
        old: &Line,
    ) -> Result<bool> {
        let (new_file, old_file) = (
            self.repo.require_file(&commit.id, &line.path)?,
            self.repo.require_file(parent, &old.path)?,
        );
        let spots =
            Spot::at(new_file.listing(), line.number).zip(Spot::at(old_file.listing(), old.number));
        let Some((new, old)) = spots.map(|(new, old)| (new.scope(), old.scope())) else {
            return Ok(false);
        };
        let (new_words, old_words) = (new.stream().0, old.stream().0);
        Ok(new_words.len() == old_words.len()
            && self
                .repo
                .renames((&commit.id, &new_file, new), (parent, &old_file, old))?
                .equate(&new_words, &old_words))
    }

    fn is_import(&self, commit: &Commit, path: &str) -> Result<bool> {
        let Some(parent) = commit.parents.first() else { return Ok(true) };
        if self.repo.blob(parent, path)?.is_some() {
            return Ok(false);
        }
        // Seen from the commit, what it added is deleted.
        let changes = self.repo.changes(&commit.id, parent)?;
        Ok(changes.values().filter(|&&status| status == Status::Deleted).count() >= BULK_FILES)
    }

    fn trail(&self, at: &CommitId, line: Line, doubt: Option<Doubt>) -> Result<Trail> {
        let file = self.repo.require_file(at, &line.path)?;
        let rows = self.function(&file, line.number).map(|function| &function.scope().rows);
        let block = match rows.and_then(|rows| rows.first().zip(rows.last())) {
            Some((first, last)) => first.number..=last.number,
            None => line.number.saturating_sub(CONTEXT_LINES).max(1)..=line.number + CONTEXT_LINES,
        };
        Ok(Trail { at: at.clone(), line, block, doubt })
    }

    /// The line's place in its function, if a whole function is being blamed.
    fn function<'f>(&self, file: &'f File, number: u32) -> Option<Spot<'f>> {
        let spot = (self.extent == Extent::Function).then(|| Spot::at(file.listing(), number))?;
        spot.filter(|spot| spot.scope().function.is_some())
    }
}
