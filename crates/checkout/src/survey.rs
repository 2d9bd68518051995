//! Questions about many files at once, each answered by one git process.

use std::collections::HashMap;

use anyhow::{Context, Result};
use crashlane_schema::CommitId;

use crate::Repo;

/// History is read no further back than this, however busy the repository.
const MOST_COMMITS: usize = 200;
/// A commit to more files than this renames or reformats, and singles out none of them.
const MOST_FILES: usize = 50;
const DAY_SECONDS: i64 = 24 * 60 * 60;

impl Repo {
    /// The text of each blob, in order; `None` for one that this copy of the repository lacks.
    pub fn texts(&self, blobs: &[&str]) -> Result<Vec<Option<String>>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let read = self.git("cat-file").args(["--batch", "--buffer"]).input(blobs.join("\n"));
        let output = read.bytes()?;
        let mut rest = output.as_slice();
        let mut next = || {
            let (header, body) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            let last = str::from_utf8(header).ok()?.trim_end().rsplit(' ').next()?;
            let Ok(size) = last.parse::<usize>() else {
                rest = body;
                return Some(None);
            };
            rest = body.get(size + 1..)?;
            Some(Some(String::from_utf8_lossy(&body[..size]).into_owned()))
        };
        blobs.iter().map(|_| next().context("git cat-file stopped early")).collect()
    }

    /// The files that changed in the `days` up to a commit, each with how many days before it.
    pub fn recently_changed(&self, at: &CommitId, days: i64) -> Result<HashMap<String, i64>> {
        let log = self
            .git("log")
            .args(["-z", "--name-only", "--no-renames", "--no-show-signature"])
            .args(["--format=%x01%ct %P", &format!("--max-count={MOST_COMMITS}")])
            .args([at.as_str(), "--"])
            .text()?;
        let (mut ages, mut newest) = (HashMap::new(), None);
        for record in log.split('\u{1}').skip(1) {
            let mut fields = record.split(['\0', '\n']).filter(|field| !field.is_empty());
            let (time, parents) =
                fields.next().and_then(|header| header.split_once(' ')).unwrap_or_default();
            let time: i64 = time.parse()?;
            let age = (*newest.get_or_insert(time) - time).max(0) / DAY_SECONDS;
            let paths: Vec<&str> = fields.collect();
            // The first commit, or a shallow clone's oldest, seems to have written every file.
            if age <= days && paths.len() <= MOST_FILES && !parents.is_empty() {
                for path in paths {
                    ages.entry(path.to_owned()).or_insert(age);
                }
            }
        }
        Ok(ages)
    }
}
