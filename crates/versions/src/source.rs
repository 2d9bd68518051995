//! A build file's text, and places in it.

use std::ops::Range;

use anyhow::Result;
use crashlane_checkout::{Snapshot, TextFile};

/// A piece of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub path: String,
    pub line: u32,
    /// In the text without a byte order mark and with plain line breaks.
    pub range: Range<usize>,
    pub text: String,
}

pub struct Source {
    pub path: String,
    pub text: String,
    line_ends: Vec<usize>,
}

impl Source {
    pub fn read(files: &Snapshot, path: &str) -> Result<Option<Self>> {
        let file = files.read(path)?.and_then(|bytes| TextFile::open(&bytes));
        Ok(file.map(|file| Self::new(path, file.shown())))
    }

    pub fn new(path: &str, text: String) -> Self {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { path: path.to_owned(), text, line_ends }
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        let line = self.line_ends.partition_point(|end| *end < range.start) as u32 + 1;
        Span { path: self.path.clone(), line, text: self.text[range.clone()].to_owned(), range }
    }

    /// The span of `part`, which is a slice of the text.
    pub fn span_of(&self, part: &str) -> Span {
        self.span(range_in(&self.text, part))
    }
}

impl Span {
    /// The span of `part`, which is a slice of this one's text, on its first line.
    pub(crate) fn narrowed(&self, part: &str) -> Self {
        let start = self.range.start + range_in(&self.text, part).start;
        let (path, text) = (self.path.clone(), part.to_owned());
        Self { path, line: self.line, range: start..start + part.len(), text }
    }
}

/// Where `part`, which is a slice of `whole`, lies in it.
pub fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
