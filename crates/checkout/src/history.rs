//! What happened to code over time: who wrote it, where it went and what repaired it. Nothing here
//! writes.
//!
//! `log` lists commits. `carry` finds a line in any other commit, and `step` looks closer at a
//! single commit, where it can also tell a rename or a conversion. `blame` takes such steps back
//! from a commit, and `repair` forward.

mod blame;
mod carry;
mod file;
mod guards;
mod index;
mod last_edit;
mod listing;
mod log;
mod memory;
mod repair;
mod spot;
mod step;

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use crashlane_schema::CommitId;

pub(crate) use self::memory::Memory;
pub use self::{
    blame::{Authorship, Blame, Doubt, Extent},
    carry::{Fate, Line},
    log::Commit,
    repair::{Remedy, Repair},
};
use crate::Repo;

impl Repo {
    /// The commit behind each tag. Tags of anything else are left out.
    pub fn tags(&self) -> Result<BTreeMap<String, CommitId>> {
        self.refs(&["refs/tags"])
    }

    pub fn tags_newest_first(&self) -> Result<Vec<String>> {
        let order = ["--sort=-version:refname", "--sort=-creatordate"];
        let list = self.git("for-each-ref").args(order).arg("--format=%(refname:strip=2)");
        Ok(list.arg("refs/tags").text()?.lines().map(String::from).collect())
    }

    /// The tags whose history holds `commit`.
    pub fn tags_containing(&self, commit: &CommitId) -> Result<BTreeMap<String, CommitId>> {
        self.refs(&["--contains", commit.as_str(), "refs/tags"])
    }

    /// The head of each branch, those of remotes included.
    pub fn branches(&self) -> Result<BTreeMap<String, CommitId>> {
        self.refs(&["refs/heads", "refs/remotes"])
    }

    /// The commits that the `.git-blame-ignore-revs` of `at` calls mere formatting.
    pub fn ignored_commits(&self, at: &CommitId) -> Result<HashSet<CommitId>> {
        let text = self.text_at(at, ".git-blame-ignore-revs")?.unwrap_or_default();
        let hashes = text.lines().filter_map(|line| line.split('#').next());
        Ok(hashes
            .filter_map(|hash| hash.trim_matches(['\u{feff}', ' ', '\t']).parse().ok())
            .collect())
    }

    fn refs(&self, which: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        let format = "--format=%(refname:strip=2) %(if)%(*objectname)\
                      %(then)%(*objecttype) %(*objectname)%(else)%(objecttype) %(objectname)%(end)";
        let listing = self.git("for-each-ref").arg(format).args(which).text()?;
        let parse = |record: &str| {
            let (name, hash) = record.split_once(" commit ")?;
            Some((name.to_owned(), hash.parse().ok()?))
        };
        Ok(listing.lines().filter_map(parse).collect())
    }
}

/// A pathspec for exactly this file, whatever signs its name holds.
fn literal(path: &str) -> String {
    format!(":(top,literal){path}")
}
