//! A change, split into what it does to the app and what it does to the tests.

use anyhow::Result;
use crashlane_checkout::{Snapshot, is_test_path, syntax::SourceFile};
use crashlane_schema::{ChangedFile, TestId};
use regex::Regex;

use super::tests::test_methods;

pub struct Change {
    pub(crate) before: Snapshot,
    pub(crate) after: Snapshot,
    pub(crate) files: Vec<FileChange>,
}

pub struct FileChange {
    pub summary: ChangedFile,
    /// Parsed, where the file exists and is Java or Kotlin.
    pub old: Option<SourceFile>,
    pub new: Option<SourceFile>,
}

impl Change {
    pub fn between(before: &Snapshot, after: &Snapshot) -> Result<Self> {
        let mut files = Vec::new();
        for change in before.changes_to(after)? {
            let (old, new) = (before.source(&change.path)?, after.source(&change.path)?);
            // Some projects keep their tests beside the code.
            let is_test = is_test_path(&change.path)
                || (holds_tests(&old, &new) && !change.path.contains("src/main/"));
            let summary = ChangedFile {
                path: change.path,
                is_test,
                added: change.added,
                removed: change.removed,
            };
            files.push(FileChange { summary, old, new });
        }
        Ok(Self { before: before.clone(), after: after.clone(), files })
    }

    pub fn files(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().map(|file| &file.summary)
    }

    pub fn diff(&self) -> Result<String> {
        self.before.diff_to(&self.after)
    }

    /// The test methods that it adds, in source order.
    pub fn new_tests(&self) -> Vec<TestId> {
        let ids = |source: &Option<SourceFile>| -> Vec<TestId> {
            source.iter().flat_map(test_methods).map(|(id, _)| id).collect()
        };
        let added_to = |file: &FileChange| {
            let old = ids(&file.old);
            ids(&file.new).into_iter().filter(move |id| !old.contains(id))
        };
        self.test_files().flat_map(added_to).collect()
    }

    pub(crate) fn test_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|file| file.summary.is_test)
    }

    pub(crate) fn app_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|file| !file.summary.is_test)
    }

    /// The old app with the new tests.
    pub(crate) fn tests_alone(&self) -> Result<Snapshot> {
        self.before.with_paths_from(&self.after, self.test_files().map(FileChange::path))
    }

    /// The new app with the old tests.
    pub(crate) fn app_alone(&self) -> Result<Snapshot> {
        self.before.with_paths_from(&self.after, self.app_files().map(FileChange::path))
    }
}

impl FileChange {
    pub fn path(&self) -> &str {
        &self.summary.path
    }

    pub fn holds_tests(&self) -> bool {
        holds_tests(&self.old, &self.new)
    }

    /// Code that `pattern` finds more often than it did. It sees tokens joined by single spaces,
    /// so neither comments nor layout matter.
    pub fn gains(&self, pattern: &Regex) -> Option<String> {
        let found = |source: &Option<SourceFile>| -> Vec<String> {
            let code = tokens(source.as_ref()).join(" ");
            pattern.find_iter(&code).map(|found| found.as_str().replace(" . ", ".")).collect()
        };
        surplus(found(&self.new), found(&self.old)).into_iter().next()
    }
}

/// The old text decides, so that an annotation cannot turn other code into a test.
fn holds_tests(old: &Option<SourceFile>, new: &Option<SourceFile>) -> bool {
    old.as_ref().or(new.as_ref()).is_some_and(|source| !test_methods(source).is_empty())
}

pub fn tokens(source: Option<&SourceFile>) -> Vec<&str> {
    source.map(|source| source.tokens(source.root())).unwrap_or_default()
}

/// What is left of `items` after taking out one for each of `others`.
pub fn surplus<T: Ord>(items: Vec<T>, others: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut counts = std::collections::BTreeMap::new();
    for other in others {
        *counts.entry(other).or_insert(0_usize) += 1;
    }
    let mut is_matched = |item: &T| {
        counts
            .get_mut(item)
            .is_some_and(|count| count.checked_sub(1).map(|less| *count = less).is_some())
    };
    items.into_iter().filter(|item| !is_matched(item)).collect()
}
