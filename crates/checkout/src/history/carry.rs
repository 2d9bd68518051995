//! Following one line from a commit to another, through renames and moves between files.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use crashlane_schema::CommitId;

use super::{
    listing::Listing,
    literal,
    spot::{Match, Spot},
};
use crate::{Repo, is_test_path};

/// Text that came or went in more files than this is boilerplate, and shows no move.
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
        let blob = self.blob(from, &line.path)?;
        if blob.is_some() && blob == self.blob(to, &line.path)? {
            return Ok(Fate::Kept(line.clone()));
        }
        Carrier::new(self, from, line)?.carry(to)
    }

    /// The first commit after `from`, up to `to`, that rewrote or deleted `line` of `from`.
    pub fn first_change(
        &self,
        from: &CommitId,
        line: &Line,
        to: &CommitId,
    ) -> Result<Option<CommitId>> {
        let carrier = Carrier::new(self, from, line)?;
        let mut fates: HashMap<CommitId, Fate> = HashMap::new();
        let mut fate_at = |commit: &CommitId| -> Result<Fate> {
            if !fates.contains_key(commit) {
                fates.insert(commit.clone(), carrier.carry(commit)?);
            }
            Ok(fates[commit].clone())
        };
        let mut paths = BTreeSet::from([line.path.clone()]);
        'search: loop {
            for commit in self.commits_touching(from, to, &paths)? {
                if let Some(line) = fate_at(&commit)?.survivor() {
                    if paths.insert(line.path.clone()) {
                        continue 'search;
                    }
                    continue;
                }
                for parent in self.revisions([format!("{commit}^@"), "--no-walk".to_owned()])? {
                    let step = match fate_at(&parent)? {
                        Fate::Kept(line) => self.carry(&parent, &line, &commit)?,
                        Fate::Rewrapped(_) => return Ok(Some(commit)),
                        // A branch that never had the line did not change it.
                        Fate::Changed(_) | Fate::Gone => continue,
                    };
                    // Small edits around a line can add up until only single steps still find it.
                    return match step.survivor() {
                        Some(line) => self.first_change(&commit, line, to),
                        None => Ok(Some(commit)),
                    };
                }
            }
            return Ok(None);
        }
    }

    /// Oldest first.
    fn commits_touching(
        &self,
        from: &CommitId,
        to: &CommitId,
        paths: &BTreeSet<String>,
    ) -> Result<Vec<CommitId>> {
        let options = ["--reverse", "--date-order", &format!("{from}..{to}"), "--"];
        let paths = paths.iter().map(|path| literal(path));
        self.revisions(options.map(String::from).into_iter().chain(paths))
    }

    fn revisions(&self, args: impl IntoIterator<Item = String>) -> Result<Vec<CommitId>> {
        let hashes = self.git("rev-list").args(args).text()?;
        Ok(hashes.lines().map(str::parse).collect::<Result<_, _>>()?)
    }

    /// Asks for one file, as listing a whole tree for each commit of a walk would be slow.
    fn blob(&self, commit: &CommitId, path: &str) -> Result<Option<String>> {
        let name = format!("{commit}:{path}");
        self.git("rev-parse").args(["--verify", "--quiet", &name]).optional_text()
    }

    fn source(&self, commit: &CommitId, path: &str) -> Result<Option<String>> {
        let read = |blob: String| self.git("cat-file").args(["blob", &blob]).text();
        self.blob(commit, path)?.map(read).transpose()
    }

    fn listing(&self, commit: &CommitId, path: &str) -> Result<Option<Listing>> {
        Ok(self.source(commit, path)?.map(|text| Listing::new(path, &text)))
    }
}

struct Carrier<'a> {
    repo: &'a Repo,
    from: &'a CommitId,
    line: &'a Line,
    /// The line as written, without its indentation.
    text: String,
    listing: Listing,
}

impl<'a> Carrier<'a> {
    fn new(repo: &'a Repo, from: &'a CommitId, line: &'a Line) -> Result<Self> {
        let Line { path, number } = line;
        let source = repo.source(from, path)?.with_context(|| format!("{from} has no {path}"))?;
        let text = (1..).zip(source.lines()).find(|(at, _)| at == number);
        let (_, text) = text.with_context(|| format!("{path} has no line {number} at {from}"))?;
        let listing = Listing::new(path, &source);
        Ok(Self { repo, from, line, text: text.trim().to_owned(), listing })
    }

    fn carry(&self, to: &CommitId) -> Result<Fate> {
        let Some(spot) = Spot::at(&self.listing, self.line.number) else { return Ok(Fate::Gone) };
        let (path, file) = match self.repo.listing(to, &self.line.path)? {
            Some(file) => (self.line.path.clone(), file),
            None => match self.renamed(to)? {
                Some(path) => (path.clone(), self.repo.listing(to, &path)?.unwrap_or_default()),
                None => (self.line.path.clone(), Listing::default()),
            },
        };
        let at = |number| Line { path: path.clone(), number };
        let nearest = match spot.find_in(&file) {
            // A blank line or a comment is only known by the code after it.
            Some(Match::Same(number) | Match::Spread(number) | Match::Near(number))
                if spot.number() != self.line.number =>
            {
                return Ok(Fate::Changed(at(number)));
            }
            Some(Match::Same(number)) => return Ok(Fate::Kept(at(number))),
            Some(Match::Spread(number)) => return Ok(Fate::Rewrapped(at(number))),
            Some(Match::Near(number)) => Fate::Changed(at(number)),
            None => Fate::Gone,
        };
        Ok(self.moved(spot, &path, &file, to)?.map_or(nearest, Fate::Kept))
    }

    /// The one place outside its function that the line went to. `file` is its own file in `to`.
    fn moved(
        &self,
        spot: Spot<'_>,
        path: &str,
        file: &Listing,
        to: &CommitId,
    ) -> Result<Option<Line>> {
        if spot.number() != self.line.number {
            return Ok(None);
        }
        let lines_of = |path: &str, before: &Listing, after: &Listing| -> Vec<Line> {
            let numbers = spot.arrivals(file, before, after).into_iter();
            numbers.map(|number| Line { path: path.to_owned(), number }).collect()
        };
        let mut lines = lines_of(path, &self.listing, file);
        if lines.is_empty() {
            for other in self.destinations(to)?.iter().filter(|&other| other != path) {
                let before = self.repo.listing(self.from, other)?.unwrap_or_default();
                let after = self.repo.listing(to, other)?.unwrap_or_default();
                lines.extend(lines_of(other, &before, &after));
            }
        }
        Ok(lines.pop().filter(|_| lines.is_empty()))
    }

    /// App files in the same language that gained or lost the line's text.
    fn destinations(&self, to: &CommitId) -> Result<Vec<String>> {
        let extension = self.line.path.rsplit('.').next().unwrap_or_default();
        let listing = self
            .repo
            .git("diff-tree")
            .args(["-r", "-z", "--name-only", "--no-renames", "--no-textconv", "--diff-filter=AM"])
            .args([&format!("-S{}", self.text), self.from.as_str(), to.as_str()])
            .args(["--", &format!(":(top)*.{extension}")])
            .text()?;
        let paths = listing.split_terminator('\0').filter(|path| !is_test_path(path));
        let paths: Vec<String> = paths.map(String::from).collect();
        Ok(if paths.len() > MOST_DESTINATIONS { Vec::new() } else { paths })
    }

    fn renamed(&self, to: &CommitId) -> Result<Option<String>> {
        let listing = self
            .repo
            .git("diff-tree")
            .args(["-r", "-z", "--name-status", "--find-renames", "--diff-filter=R"])
            .args([self.from.as_str(), to.as_str()])
            .text()?;
        let fields: Vec<&str> = listing.split('\0').collect();
        let rename = fields.chunks_exact(3).find(|record| record[1] == self.line.path);
        Ok(rename.map(|record| record[2].to_owned()).filter(|path| !is_test_path(path)))
    }
}
