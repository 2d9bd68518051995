//! What a repository has already said of its commits, which never change.

use std::{
    collections::HashMap,
    hash::Hash,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use crashlane_schema::CommitId;

use super::{Commit, file::File, index::Index, log::Changes};
use crate::{entries::Entries, objects::Readers};

#[derive(Default)]
pub(crate) struct Memory {
    pub readers: Readers,
    pub object_folder: Memo<(), PathBuf>,
    /// Small ones, by id.
    pub objects: Memo<String, Vec<u8>, 1_000>,
    pub trees: Memo<CommitId, String>,
    /// By tree.
    pub listings: Memo<String, Entries, 8>,
    pub(super) index: Index,
    pub(super) commits: Memo<CommitId, Commit>,
    pub(super) last_changes: Memo<(CommitId, String), Option<CommitId>>,
    pub(super) last_edits: Memo<(CommitId, String), Option<Commit>>,
    pub(super) changes: Memo<(CommitId, CommitId), Arc<Changes>>,
    pub(super) renames: Memo<(CommitId, CommitId), Arc<HashMap<String, String>>>,
    pub(super) blobs: Memo<(CommitId, String), Option<String>>,
    /// By blob and path.
    pub(super) files: Memo<(String, String), Arc<File>, 5_000>,
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}

/// A cache that threads share. It starts afresh when it holds `MOST` values.
pub(crate) struct Memo<K, V, const MOST: usize = 1_000_000>(Mutex<HashMap<K, V>>);

impl<K, V, const MOST: usize> Default for Memo<K, V, MOST> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone, const MOST: usize> Memo<K, V, MOST> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.values().get(key).cloned()
    }

    pub fn put(&self, key: K, value: V) {
        let mut values = self.values();
        if values.len() >= MOST {
            values.clear();
        }
        values.insert(key, value);
    }

    /// A failure is not kept.
    pub fn get_or(&self, key: K, work_out: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = self.get(&key) {
            return Ok(value);
        }
        let value = work_out()?;
        self.put(key, value.clone());
        Ok(value)
    }

    fn values(&self) -> MutexGuard<'_, HashMap<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
