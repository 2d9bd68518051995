//! What happened to code over time: tags, blame, and where a line went. Nothing here writes.

mod carry;
mod listing;
mod spot;

use std::{collections::BTreeMap, ops::RangeInclusive};

use anyhow::{Context, Result};
use crashlane_schema::CommitId;
use jiff::Timestamp;

pub use self::carry::{Fate, Line};
use crate::Repo;

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub id: CommitId,
    pub author: String,
    pub authored: Timestamp,
    pub committed: Timestamp,
    pub subject: String,
    /// The oldest commit of a shallow clone, which seems to have written every file.
    pub is_shallow_boundary: bool,
}

impl Repo {
    /// The commit behind each tag. Tags of anything else are left out.
    pub fn tags(&self) -> Result<BTreeMap<String, CommitId>> {
        let format = "--format=%(refname:strip=2) %(if)%(*objectname)\
                      %(then)%(*objecttype) %(*objectname)%(else)%(objecttype) %(objectname)%(end)";
        let listing = self.git("for-each-ref").args([format, "refs/tags"]).text()?;
        let parse = |record: &str| {
            let (name, hash) = record.split_once(" commit ")?;
            Some((name.to_owned(), hash.parse().ok()?))
        };
        Ok(listing.lines().filter_map(parse).collect())
    }

    pub fn describe(&self, commit: &CommitId) -> Result<Commit> {
        let record = self
            .git("rev-list")
            .args(["-1", "--no-commit-header", "--encoding=UTF-8"])
            .args(["--format=%P%x00%aN%x00%at%x00%ct%x00%s", commit.as_str(), "--"])
            .text()?;
        let fields: Vec<&str> = record.splitn(5, '\0').collect();
        let [parents, author, authored, committed, subject] =
            fields.try_into().ok().with_context(|| format!("cannot read commit {commit}"))?;
        let time = |seconds: &str| anyhow::Ok(Timestamp::from_second(seconds.parse()?)?);
        Ok(Commit {
            id: commit.clone(),
            author: author.to_owned(),
            authored: time(authored)?,
            committed: time(committed)?,
            subject: subject.to_owned(),
            is_shallow_boundary: parents.is_empty() && self.is_shallow()?,
        })
    }

    /// The newest commit that wrote one of `lines`, whitespace and moves within the file aside.
    pub fn blame(&self, at: &CommitId, path: &str, lines: &RangeInclusive<u32>) -> Result<Commit> {
        let listing = self
            .git("blame")
            // A configured list of revisions to ignore lives in a working tree, which is not read.
            .args(["--incremental", "-w", "-M", "--no-textconv", "--no-ignore-revs-file"])
            .args([&format!("-L{},{}", lines.start(), lines.end()), at.as_str(), "--", path])
            .text()?;
        // Git settles the lines as it walks back, so the first record is the newest.
        let hash = listing.split(' ').next().unwrap_or_default();
        self.describe(&hash.parse()?)
    }

    /// The commit or merge that last brought a change of `path` to the branch that ends at `at`.
    pub fn last_change(&self, at: &CommitId, path: &str) -> Result<Option<Commit>> {
        let hash = self
            .git("rev-list")
            .args(["-1", "--first-parent", at.as_str(), "--", &literal(path)])
            .text()?;
        hash.lines().next().map(|hash| self.describe(&hash.parse()?)).transpose()
    }

    fn is_shallow(&self) -> Result<bool> {
        Ok(self.git("rev-parse").arg("--is-shallow-repository").text()? == "true")
    }
}

/// A pathspec for exactly this file, whatever signs its name holds.
fn literal(path: &str) -> String {
    format!(":(top,literal){path}")
}
