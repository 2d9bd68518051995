//! The listing of a tree. A derived tree shares its origin's, and holds only what differs.

use std::{
    collections::BTreeMap,
    ops::Bound::{Included, Unbounded},
    sync::Arc,
};

pub(crate) const PLAIN_MODE: u32 = 0o100644;
pub(crate) const SUBMODULE_MODE: u32 = 0o160000;
const EXECUTABLE_MODE: u32 = 0o100755;

/// A file, a link or a submodule.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub mode: u32,
    pub object: String,
}

impl Entry {
    /// From git's words. `None` for a path that is absent, whose mode is zero.
    pub fn parse(mode: &str, object: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok().filter(|&mode| mode != 0)?;
        Some(Self { mode, object: object.to_owned() })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.mode, PLAIN_MODE | EXECUTABLE_MODE)
    }
}

/// What now stands at each path; `None` removes it.
pub(crate) type Changes = BTreeMap<String, Option<Entry>>;

#[derive(Clone, Debug)]
pub(crate) struct Entries {
    origin: Arc<BTreeMap<String, Entry>>,
    changes: Changes,
}

impl Entries {
    /// From `git ls-tree -r -z`.
    pub fn parse(listing: &str) -> Self {
        let parse = |record: &str| {
            let (details, path) = record.split_once('\t')?;
            let (mode, object) = (details.split(' ').next()?, details.rsplit(' ').next()?);
            Some((path.to_owned(), Entry::parse(mode, object)?))
        };
        let origin = Arc::new(listing.split('\0').filter_map(parse).collect());
        Self { origin, changes: Changes::new() }
    }

    pub fn with(&self, changes: Changes) -> Self {
        let mut derived = self.clone();
        derived.changes.extend(changes);
        derived
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.changes.get(path).map_or_else(|| self.origin.get(path), Option::as_ref)
    }

    pub fn has_folder(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        self.starting_at(&prefix).next().is_some_and(|(path, _)| path.starts_with(&prefix))
    }

    /// In order, from the first path that is not before `start`.
    pub fn starting_at<'a>(
        &'a self,
        start: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Entry)> + use<'a> {
        let range = (Included(start), Unbounded);
        let mut origin = self.origin.range::<str, _>(range).peekable();
        let mut changes = self.changes.range::<str, _>(range).peekable();
        std::iter::from_fn(move || {
            while let Some((path, change)) =
                changes.next_if(|(path, _)| origin.peek().is_none_or(|(next, _)| path <= next))
            {
                origin.next_if(|(next, _)| *next == path);
                if let Some(entry) = change {
                    return Some((path.as_str(), entry));
                }
            }
            origin.next().map(|(path, entry)| (path.as_str(), entry))
        })
    }
}
