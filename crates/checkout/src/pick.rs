//! Parts of a change: choosing its hunks by function, and carrying it to another tree.

use std::{collections::BTreeMap, ops::Range};

use anyhow::Result;
use crashlane_schema::CommitId;
use jiff::Timestamp;
use similar::{DiffOp, DiffTag, TextDiff};

use crate::{Snapshot, syntax::SourceFile};

const CONTEXT_LINES: usize = 2;

impl Snapshot {
    /// This tree with the change from `from` to `to` merged in, or `None` if that conflicts.
    /// `root` is any commit of the repository.
    pub fn picked(&self, from: &Self, to: &Self, root: &CommitId) -> Result<Option<Self>> {
        // Before 2.40, git can be told a merge's base only through history.
        let commit =
            |files, parent| self.repo().commit(files, parent, "pick", Timestamp::UNIX_EPOCH);
        let base = commit(from, root)?;
        let (ours, theirs) = (commit(self, &base)?, commit(to, &base)?);
        let merge = self.repo().git("merge-tree").config("merge.directoryRenames", "true");
        let tree = merge.args(["--write-tree", ours.as_str(), theirs.as_str()]).optional_text()?;
        Ok(tree.map(|tree| Self::new(self.repo().clone(), tree)))
    }

    /// This tree with those hunks of `other` that lie in the named functions of `paths`.
    pub fn with_functions_from(
        &self,
        other: &Self,
        paths: &[&str],
        functions: &[&str],
    ) -> Result<Self> {
        let mut files = BTreeMap::new();
        for &path in paths {
            let Some(versions) = Versions::of(self, other, path)? else { continue };
            // Bytes, so that the file keeps its encoding.
            let (old, new) = (self.read(path)?, other.read(path)?);
            let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
            let (old, new) = (lines_of(&old), lines_of(&new));
            let hunks = similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new);
            let side = |hunk: &DiffOp| match versions.touches(hunk, functions) {
                true => new[hunk.new_range()].concat(),
                false => old[hunk.old_range()].concat(),
            };
            files.insert(path.to_owned(), hunks.iter().flat_map(side).collect());
        }
        self.with_files(&files)
    }

    /// As a unified diff, the hunks towards `other` that lie in the named functions of `paths`.
    pub fn functions_diff(
        &self,
        other: &Self,
        paths: &[&str],
        functions: &[&str],
    ) -> Result<String> {
        let mut text = String::new();
        for &path in paths {
            let Some(versions) = Versions::of(self, other, path)? else { continue };
            let diff = TextDiff::from_lines(versions.old.text(), versions.new.text());
            let mut unified = diff.unified_diff();
            let hunks = unified.context_radius(CONTEXT_LINES).iter_hunks();
            let hunks: String = hunks
                .filter(|hunk| hunk.ops().iter().any(|op| versions.touches(op, functions)))
                .map(|hunk| hunk.to_string())
                .collect();
            if !hunks.is_empty() {
                text += &format!("+++ {path}\n{hunks}");
            }
        }
        Ok(text)
    }
}

/// One source file that differs between two trees.
struct Versions {
    old: SourceFile,
    new: SourceFile,
}

impl Versions {
    fn of(old: &Snapshot, new: &Snapshot, path: &str) -> Result<Option<Self>> {
        if old.blob_id(path)? == new.blob_id(path)? {
            return Ok(None);
        }
        Ok(old.source(path)?.zip(new.source(path)?).map(|(old, new)| Self { old, new }))
    }

    fn touches(&self, hunk: &DiffOp, functions: &[&str]) -> bool {
        let is_inside = |source: &SourceFile, indices: Range<usize>| {
            let numbers = indices.filter_map(|index| u32::try_from(index + 1).ok());
            let mut holders = numbers.filter_map(|line| source.function_at(line));
            holders.any(|function| functions.contains(&function.qualified_name().as_str()))
        };
        hunk.tag() != DiffTag::Equal
            && (is_inside(&self.old, hunk.old_range()) || is_inside(&self.new, hunk.new_range()))
    }
}

fn lines_of(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}
