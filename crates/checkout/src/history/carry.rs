//! Following one line from a commit to another, through renames and moves between files.

use std::sync::Arc;

use anyhow::{Result, ensure};
use crashlane_schema::CommitId;

use super::{
    file::{File, extension},
    log::Status,
    spot::{Match, Spot},
};
use crate::{Repo, is_test_path};

/// Text that came to more files than this is boilerplate, and shows no move.
const MOST_DESTINATIONS: usize = 20;

/// A line of a file, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub path: String,
    pub number: u32,
}

/// What became of a line.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// The same code stands on this line, though it may have been moved or re-indented.
    Kept(Line),
    /// The same code is now spread over several lines, of which this is the first.
    Rewrapped(Line),
    /// It was rewritten or deleted. This is the closest line in what became of its function.
    Changed(Line),
    /// Its function or file was deleted.
    Gone,
}

impl Fate {
    /// Where the same code is, if it is still there.
    pub fn survivor(&self) -> Option<&Line> {
        match self {
            Self::Kept(line) | Self::Rewrapped(line) => Some(line),
            Self::Changed(_) | Self::Gone => None,
        }
    }
}

impl Repo {
    /// What `line` of `from` is in `to`. Neither commit need descend from the other.
    pub fn carry(&self, from: &CommitId, line: &Line, to: &CommitId) -> Result<Fate> {
        let Line { path, number } = line;
        let blob = self.blob(from, path)?;
        if blob.is_some() && blob == self.blob(to, path)? {
            return Ok(Fate::Kept(line.clone()));
        }
        let old = self.require_file(from, path)?;
        ensure!(old.line(*number).is_some(), "{path} has no line {number} at {from}");
        let Some(spot) = Spot::at(old.listing(), *number) else { return Ok(Fate::Gone) };
        let new = match self.file(to, path)? {
            Some(file) => file,
            None => self.renamed(from, path, to)?.unwrap_or_default(),
        };
        let at = |number| Line { path: new.path.clone(), number };
        // A blank line or a comment is only known by the code after it.
        let is_code = spot.number() == *number;
        let nearest = match spot.find_in(new.listing()) {
            Some(Match::Same(number)) if is_code => return Ok(Fate::Kept(at(number))),
            Some(Match::Spread(number)) if is_code => return Ok(Fate::Rewrapped(at(number))),
            Some(Match::Same(number) | Match::Spread(number) | Match::Near(number)) => {
                Fate::Changed(at(number))
            }
            None => Fate::Gone,
        };
        if !is_code {
            return Ok(nearest);
        }
        // It may have gone to one place outside its function.
        let arrivals = |before: &File, after: &File| -> Vec<Line> {
            let numbers = spot.arrivals(new.listing(), before.listing(), after.listing());
            numbers.into_iter().map(|number| Line { path: after.path.clone(), number }).collect()
        };
        let mut lines = arrivals(&old, &new);
        if lines.is_empty() {
            for other in
                self.destinations(from, line, to)?.iter().filter(|&other| *other != new.path)
            {
                let before = self.file(from, other)?.unwrap_or_default();
                lines.extend(arrivals(&before, &*self.require_file(to, other)?));
            }
        }
        Ok(lines.pop().filter(|_| lines.is_empty()).map_or(nearest, Fate::Kept))
    }

    /// Other app files in the same language that have gained the line's text in `to`.
    pub(super) fn destinations(
        &self,
        from: &CommitId,
        line: &Line,
        to: &CommitId,
    ) -> Result<Vec<String>> {
        let own = self.require_file(from, &line.path)?;
        let text = own.line(line.number).unwrap_or_default().trim();
        let count = |commit, path| -> Result<usize> {
            Ok(self.file(commit, path)?.map_or(0, |file| file.text.matches(text).count()))
        };
        let (changes, mut paths) = (self.changes(from, to)?, Vec::new());
        for (path, status) in changes.iter() {
            if *status != Status::Deleted
                && *path != line.path
                && extension(path) == extension(&line.path)
                && !is_test_path(path)
                && let gained @ 1.. = count(to, path)?
                && gained > count(from, path)?
            {
                paths.push(path.clone());
            }
            if paths.len() > MOST_DESTINATIONS {
                return Ok(Vec::new());
            }
        }
        Ok(paths)
    }

    fn renamed(&self, from: &CommitId, path: &str, to: &CommitId) -> Result<Option<Arc<File>>> {
        if !self.changes(from, to)?.values().any(|&status| status == Status::Added) {
            return Ok(None);
        }
        let renames = self.memory.renames.get_or((from.clone(), to.clone()), || {
            let listing = self
                .git("diff-tree")
                .args(["-r", "-z", "--name-status", "--find-renames", "--diff-filter=R"])
                .args([from.as_str(), to.as_str()])
                .text()?;
            let fields: Vec<&str> = listing.split('\0').collect();
            let pairs = fields.chunks_exact(3).map(|record| (record[1].into(), record[2].into()));
            Ok(Arc::new(pairs.collect()))
        })?;
        let path = renames.get(path).filter(|path| !is_test_path(path));
        path.map(|path| self.require_file(to, path)).transpose()
    }
}
