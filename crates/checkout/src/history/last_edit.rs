//! When a file last came to say something else.

use std::{panic::resume_unwind, sync::Arc, thread};

use anyhow::Result;
use crashlane_schema::CommitId;

use super::{Commit, file::File, listing::squeezed, log::Status};
use crate::{Repo, file_name};

const WALKS_AT_ONCE: usize = 4;

impl Repo {
    /// As [`Repo::last_change`], but past commits that only reformatted the file or moved it to
    /// another folder or package.
    pub fn last_edit(&self, at: &CommitId, path: &str) -> Result<Option<Commit>> {
        self.memory.last_edits.get_or((at.clone(), path.to_owned()), || self.find_edit(at, path))
    }

    fn find_edit(&self, at: &CommitId, path: &str) -> Result<Option<Commit>> {
        let (mut at, mut path) = (at.clone(), path.to_owned());
        while let Some(commit) = self.last_change(&at, &path)? {
            let Some((parent, old)) = self.unedited(&commit, &path)? else {
                return Ok(Some(commit));
            };
            (at, path) = (parent, old.path.clone());
        }
        Ok(None)
    }

    /// The same for each of several files, a few at a time.
    pub fn last_edits(&self, at: &CommitId, paths: &[&str]) -> Result<Vec<Option<Commit>>> {
        let mut commits = Vec::new();
        for some in paths.chunks(WALKS_AT_ONCE) {
            thread::scope(|scope| {
                let walks = Vec::from_iter(
                    some.iter().map(|path| scope.spawn(|| self.last_edit(at, path))),
                );
                commits.extend(
                    walks
                        .into_iter()
                        .map(|walk| walk.join().unwrap_or_else(|panic| resume_unwind(panic))),
                );
            });
        }
        commits.into_iter().collect()
    }

    /// The commit's parent and the file in it, if that said the same.
    fn unedited(&self, commit: &Commit, path: &str) -> Result<Option<(CommitId, Arc<File>)>> {
        let Some((parent, new)) = commit.parents.first().zip(self.file(&commit.id, path)?) else {
            return Ok(None);
        };
        // A partial clone may lack the older file, and then the change stands.
        let Ok(mut old) = self.file(parent, path) else { return Ok(None) };
        if old.is_none() {
            // Seen from the commit, what it deleted is added.
            let changes = self.changes(&commit.id, parent)?;
            let source = changes.iter().find(|&(other, &status)| {
                status == Status::Added && file_name(other) == file_name(path)
            });
            old = source.and_then(|(source, _)| self.file(parent, source).ok().flatten());
        }
        Ok(old.filter(|old| code(old).eq(code(&new))).map(|old| (parent.clone(), old)))
    }
}

fn code(file: &File) -> impl Iterator<Item = u8> {
    let lines = file.text.lines().filter(|line| !line.starts_with("package "));
    lines.flat_map(|line| squeezed(line).into_bytes())
}
