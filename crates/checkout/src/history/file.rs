//! One version of one file, parsed only if that is needed.

use std::{
    ops::RangeInclusive,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result};
use crashlane_schema::CommitId;

use super::listing::{Listing, squeezed};
use crate::{
    Repo,
    syntax::{Language, SourceFile},
};

#[derive(Default)]
pub(super) struct File {
    pub path: String,
    pub text: String,
    listing: OnceLock<Listing>,
    squeezed: OnceLock<String>,
}

impl File {
    pub fn listing(&self) -> &Listing {
        self.listing.get_or_init(|| Listing::new(&format!("file.{}", self.language()), &self.text))
    }

    /// Its extension. Android Studio commits a Java file under its Kotlin name before converting it.
    pub fn language(&self) -> &str {
        let is_java = |line: &str| line.starts_with("package ") && line.trim_end().ends_with(';');
        match extension(&self.path) {
            "kt" if self.text.lines().any(is_java) && !self.text.contains("fun ") => "java",
            other => other,
        }
    }

    pub fn line(&self, number: u32) -> Option<&str> {
        self.text.lines().nth((number as usize).checked_sub(1)?)
    }

    /// Whether some code may stand here, however it is laid out. This takes no parsing.
    pub fn may_hold(&self, code: &str) -> bool {
        let before_comment = code.split("//").next().and_then(|code| code.split("/*").next());
        let code = squeezed(before_comment.unwrap_or_default());
        self.squeezed.get_or_init(|| squeezed(&self.text)).contains(&code)
    }

    /// How far some lines have shifted in `other`, if they stand exactly once in both files.
    pub fn shift_in(&self, other: &Self, lines: &RangeInclusive<u32>) -> Option<i32> {
        let (first, last) = (*lines.start() as usize, *lines.end() as usize);
        // With the line ends on both sides, so that only whole lines match.
        let mut ends = memchr::memchr_iter(b'\n', self.text.as_bytes());
        let start = if first > 1 { ends.nth(first - 2)? } else { 0 };
        let block =
            &self.text[start..ends.nth(last - first).map_or(self.text.len(), |end| end + 1)];
        let only_line = |text: &str| {
            let mut places = memchr::memmem::find_iter(text.as_bytes(), block);
            let place = places.next().filter(|_| places.next().is_none())?;
            i32::try_from(memchr::memchr_iter(b'\n', &text.as_bytes()[..place]).count()).ok()
        };
        Some(only_line(&other.text)? - only_line(&self.text)?)
    }
}

impl Repo {
    /// One file of any commit, without listing its whole tree.
    pub fn text_at(&self, commit: &CommitId, path: &str) -> Result<Option<String>> {
        Ok(self.file(commit, path)?.map(|file| file.text.clone()))
    }

    /// As [`crate::Snapshot::source`], without listing the commit's whole tree.
    pub fn source_at(&self, commit: &CommitId, path: &str) -> Result<Option<SourceFile>> {
        let Some(language) = Language::of_source_or_header(path) else { return Ok(None) };
        Ok(self.text_at(commit, path)?.and_then(|text| SourceFile::parse_as(language, text)))
    }

    pub(super) fn blob(&self, commit: &CommitId, path: &str) -> Result<Option<String>> {
        let find = || self.object_id(&format!("{commit}:{path}"), "blob");
        self.memory.blobs.get_or((commit.clone(), path.to_owned()), find)
    }

    pub(super) fn file(&self, commit: &CommitId, path: &str) -> Result<Option<Arc<File>>> {
        let read = |blob: String| {
            self.memory.files.get_or((blob.clone(), path.to_owned()), || {
                let text = String::from_utf8_lossy(&self.object(&blob)?).into_owned();
                Ok(Arc::new(File { path: path.to_owned(), text, ..File::default() }))
            })
        };
        self.blob(commit, path)?.map(read).transpose()
    }

    pub(super) fn require_file(&self, commit: &CommitId, path: &str) -> Result<Arc<File>> {
        self.file(commit, path)?.with_context(|| format!("{commit} has no {path}"))
    }
}

pub(super) fn extension(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or_default()
}
