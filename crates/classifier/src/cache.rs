//! Many crashes share their frames, so each question is put to git once.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
};

use anyhow::Result;

/// The cached value for `key`, worked out on first use. A failure is not kept.
pub fn remembered<K: Eq + Hash, V>(
    cache: &mut HashMap<K, V>,
    key: K,
    work_out: impl FnOnce() -> Result<V>,
) -> Result<&mut V> {
    Ok(match cache.entry(key) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(work_out()?),
    })
}
