//! What every commit changed, read in bulk.
//!
//! Git walks the history anew for each file that it is asked about. That is the quickest way for
//! one crash, but a night's crashes are served sooner by listing every change once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Result;
use crashlane_schema::CommitId;

use super::log::{Changes, Status};
use crate::Repo;

/// How many questions go to git before the index is used.
const MOST_WALKS: usize = 40;
const CHUNK: &str = "--max-count=2000";

#[derive(Default)]
pub(super) struct Index(Mutex<State>);

#[derive(Default)]
struct State {
    walks: usize,
    /// Each commit's first parent, and what it changed from that. A first commit has neither.
    commits: HashMap<CommitId, Option<(CommitId, Arc<Changes>)>>,
}

impl Repo {
    /// Counts one question about a file, and tells whether the index should answer it.
    pub(super) fn prefers_index(&self) -> bool {
        let mut state = self.memory.index.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.walks += 1;
        state.walks > MOST_WALKS
    }

    /// As [`Self::last_change`].
    pub(super) fn indexed_change(&self, at: &CommitId, path: &str) -> Result<Option<CommitId>> {
        let mut state = self.memory.index.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut at = at.clone();
        loop {
            match state.commits.get(&at) {
                None => self.index(&at, &mut state)?,
                Some(None) => return Ok(self.blob(&at, path)?.map(|_| at)),
                Some(Some((_, changes))) if changes.contains_key(path) => return Ok(Some(at)),
                Some(Some((parent, _))) => at.clone_from(parent),
            }
        }
    }

    fn index(&self, start: &CommitId, state: &mut State) -> Result<()> {
        let mut commits = self.log(&[CHUNK, start.as_str()], &[])?;
        commits.retain(|commit| !state.commits.contains_key(&commit.id));
        let pair =
            |commit: &super::Commit| Some(format!("{} {}\n", commit.id, commit.parents.first()?));
        let listing = self
            .git("diff-tree")
            .args(["--stdin", "-r", "-z", "--name-status", "--no-renames"])
            .input(commits.iter().filter_map(pair).collect::<String>())
            .text()?;
        // A commit's hash, then a letter and a path for each file.
        let mut all = HashMap::<&str, Changes>::new();
        let (mut fields, mut hash) = (listing.split_terminator('\0'), "");
        while let Some(field) = fields.next() {
            if field.len() > 1 {
                hash = field;
            } else if let Some(path) = fields.next() {
                all.entry(hash).or_default().insert(path.to_owned(), Status::of(field));
            }
        }
        for commit in commits {
            let changes = Arc::new(all.remove(commit.id.as_str()).unwrap_or_default());
            let parent = commit.parents.into_iter().next();
            if let Some(parent) = &parent {
                self.memory.changes.put((parent.clone(), commit.id.clone()), Arc::clone(&changes));
            }
            state.commits.insert(commit.id, parent.map(|parent| (parent, changes)));
        }
        Ok(())
    }
}
