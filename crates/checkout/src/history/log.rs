//! Commits, and the files that they changed.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use crashlane_schema::CommitId;
use jiff::Timestamp;

use super::literal;
use crate::Repo;

/// Whoever asks for a file's last change soon asks for those before it.
const READ_AHEAD: &str = "--max-count=16";
const FORMAT: &[&str] =
    &["--no-commit-header", "--encoding=UTF-8", "--format=%H%x00%aN%x00%at%x00%ct%x00%P%x00%s"];

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    pub author: String,
    pub authored: Timestamp,
    pub committed: Timestamp,
    pub subject: String,
    /// The oldest commit of a shallow clone, which seems to have written every file.
    pub is_shallow_boundary: bool,
}

/// The paths that differ between two commits.
pub(super) type Changes = BTreeMap<String, Status>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Added,
    Deleted,
    Modified,
}

impl Status {
    pub fn of(letter: &str) -> Self {
        match letter {
            "A" => Self::Added,
            "D" => Self::Deleted,
            _ => Self::Modified,
        }
    }

    fn reversed(self) -> Self {
        match self {
            Self::Added => Self::Deleted,
            Self::Deleted => Self::Added,
            Self::Modified => Self::Modified,
        }
    }
}

impl Commit {
    /// Whether its subject speaks of a crash.
    pub fn is_about_a_crash(&self) -> bool {
        let subject = self.subject.to_lowercase();
        subject.split(|c: char| !c.is_alphanumeric()).any(|word| {
            word.starts_with("crash") && !word.starts_with("crashl")
                || word.ends_with("exception")
                || matches!(word, "npe" | "anr" | "oom")
        })
    }
}

impl Repo {
    pub fn describe(&self, commit: &CommitId) -> Result<Commit> {
        self.memory.commits.get_or(commit.clone(), || {
            let found = self.log(&["--max-count=1", commit.as_str()], &[])?.pop();
            found.with_context(|| format!("cannot read commit {commit}"))
        })
    }

    /// A commit's subject and body.
    pub fn message(&self, commit: &CommitId) -> Result<String> {
        let object = self.object(commit.as_str())?;
        Ok(String::from_utf8_lossy(&object).split_once("\n\n").unwrap_or_default().1.to_owned())
    }

    /// The commit or merge that last brought a change of `path` to the branch that ends at `at`.
    pub fn last_change(&self, at: &CommitId, path: &str) -> Result<Option<Commit>> {
        let known = &self.memory.last_changes;
        let last = known.get_or((at.clone(), path.to_owned()), || {
            if self.prefers_index() {
                return self.indexed_change(at, path);
            }
            let options = [READ_AHEAD, "--first-parent", "--remove-empty", at.as_str()];
            let commits = self.log(&options, &[path])?;
            for pair in commits.windows(2) {
                if let Some(parent) = pair[0].parents.first() {
                    known.put((parent.clone(), path.to_owned()), Some(pair[1].id.clone()));
                }
            }
            Ok(commits.first().map(|commit| commit.id.clone()))
        })?;
        last.map(|commit| self.describe(&commit)).transpose()
    }

    /// Where the branch that ends at `head` stood at some time.
    pub fn as_of(&self, head: &CommitId, time: Timestamp) -> Result<Option<CommitId>> {
        let until = format!("--min-age={}", time.as_second().max(0));
        Ok(self.revisions(&["--max-count=1", "--first-parent", &until, head.as_str()], &[])?.pop())
    }

    /// What `to` has and `from` lacks, oldest first. With `paths`, only what changed one of them.
    pub fn commits_between(
        &self,
        from: &CommitId,
        to: &CommitId,
        paths: &[&str],
    ) -> Result<Vec<Commit>> {
        let range = format!("{from}..{to}");
        if from == to {
            Ok(Vec::new())
        } else {
            self.log(&["--reverse", "--date-order", &range], paths)
        }
    }

    /// The newest commits under any of `heads` that changed one of `paths`, on whatever branch.
    pub fn commits_changing(
        &self,
        heads: &[CommitId],
        paths: &[&str],
        most: usize,
    ) -> Result<Vec<Commit>> {
        let most = format!("--max-count={most}");
        let heads = heads.iter().map(|head| head.as_str());
        self.remembered_log(
            &Vec::from_iter(["--full-history", &most].into_iter().chain(heads)),
            paths,
        )
    }

    /// The newest commits under `head` whose message holds `words`.
    pub fn commits_saying(&self, head: &CommitId, words: &str, most: usize) -> Result<Vec<Commit>> {
        let (most, words) = (format!("--max-count={most}"), format!("--grep={words}"));
        self.remembered_log(&[&most, "--fixed-strings", &words, head.as_str()], &[])
    }

    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        Ok(older == newer || self.merge_base(older, newer)?.as_ref() == Some(older))
    }

    pub(super) fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Arc<Changes>> {
        self.memory.changes.get_or((from.clone(), to.clone()), || {
            if let Some(back) = self.memory.changes.get(&(to.clone(), from.clone())) {
                let changes = back.iter().map(|(path, status)| (path.clone(), status.reversed()));
                return Ok(Arc::new(changes.collect()));
            }
            let options = ["-r", "-z", "--name-status", "--no-renames", from.as_str(), to.as_str()];
            let listing = self.git("diff-tree").args(options).text()?;
            let fields: Vec<&str> = listing.split('\0').collect();
            let changes =
                fields.chunks_exact(2).map(|pair| (pair[1].to_owned(), Status::of(pair[0])));
            Ok(Arc::new(changes.collect()))
        })
    }

    fn revisions(&self, options: &[&str], paths: &[&str]) -> Result<Vec<CommitId>> {
        Ok(self.rev_list(options, paths)?.lines().map(str::parse).collect::<Result<_, _>>()?)
    }

    pub(super) fn log(&self, options: &[&str], paths: &[&str]) -> Result<Vec<Commit>> {
        self.read_log(&self.rev_list(&[FORMAT, options].concat(), paths)?, options, paths)
    }

    /// For a search of the whole history, which only deepening a shallow clone can change.
    fn remembered_log(&self, options: &[&str], paths: &[&str]) -> Result<Vec<Commit>> {
        let shallow = std::fs::read_to_string(self.git_dir().join("shallow")).unwrap_or_default();
        let question = [&[shallow.as_str()], FORMAT, options, &["--"], paths].concat();
        let ask = || Ok((self.rev_list(&[FORMAT, options].concat(), paths)?, true));
        self.read_log(&self.remembered(&question, |_| true, ask)?, options, paths)
    }

    fn read_log(&self, listing: &str, options: &[&str], paths: &[&str]) -> Result<Vec<Commit>> {
        let mut commits = Vec::new();
        for record in listing.lines() {
            let mut commit = parse(record).with_context(|| format!("cannot read {record:.40}"))?;
            commit.is_shallow_boundary =
                commit.parents.is_empty() && self.has_parent(&commit.id)?;
            // Under a path, git shows a merge with only the parents that it followed.
            if paths.is_empty() || options.contains(&"--first-parent") {
                self.memory.commits.put(commit.id.clone(), commit.clone());
            }
            commits.push(commit);
        }
        Ok(commits)
    }

    fn rev_list(&self, options: &[&str], paths: &[&str]) -> Result<String> {
        let paths = paths.iter().map(|path| literal(path));
        self.git("rev-list").args(options).arg("--").args(paths).text()
    }

    /// As the commit itself says, whether or not this clone has that parent.
    fn has_parent(&self, commit: &CommitId) -> Result<bool> {
        let object = self.object(commit.as_str())?;
        let after_tree = object.split(|&byte| byte == b'\n').nth(1);
        Ok(after_tree.is_some_and(|line| line.starts_with(b"parent ")))
    }
}

fn parse(record: &str) -> Option<Commit> {
    let fields: Vec<&str> = record.splitn(6, '\0').collect();
    let [id, author, authored, committed, parents, subject] = fields.try_into().ok()?;
    // Git prints nothing for a damaged date.
    let time =
        |seconds: &str| Timestamp::from_second(seconds.parse().unwrap_or(0)).unwrap_or_default();
    Some(Commit {
        id: id.parse().ok()?,
        parents: parents.split_whitespace().map(str::parse).collect::<Result<_, _>>().ok()?,
        author: author.to_owned(),
        authored: time(authored),
        committed: time(committed),
        subject: subject.to_owned(),
        is_shallow_boundary: false,
    })
}
