//! Puts a hash in place of each of a row's lists of frames, so that no parser has to cross them.
//!
//! Frames are most of a row. A list of them ends at the next `}]` unless a string holds one, and
//! searching and hashing run many times faster than parsing. That guess is checked by parsing the
//! list the first time that it is seen, so a row is JSON afterwards only if it was before.

use foldhash::HashSet;
use memchr::memmem::Finder;
use serde::de::IgnoredAny;

use crate::tally::hash;

/// Within a string, the closing quote would have a backslash before it.
const KEY: &str = "\"frames\":";
const END: &str = "}]";
const MOST_REMEMBERED: usize = 200_000;

pub struct Digester {
    key: Finder<'static>,
    end: Finder<'static>,
    /// Hashes of lists that are JSON. They save time, and change no result.
    checked: HashSet<u64>,
    row: Vec<u8>,
}

impl Default for Digester {
    fn default() -> Self {
        let (key, end) = (Finder::new(KEY), Finder::new(END));
        Self { key, end, checked: HashSet::default(), row: Vec::new() }
    }
}

impl Digester {
    pub fn digest(&mut self, mut rest: &[u8]) -> &[u8] {
        self.row.clear();
        while let Some(at) = self.key.find(rest) {
            let (before, value) = rest.split_at(at + KEY.len());
            self.row.extend_from_slice(before);
            rest = value.trim_ascii_start();
            if rest.starts_with(b"[{") {
                // Stopping at the first wrong guess keeps this linear.
                let Some((length, digest)) = self.list(rest) else { break };
                self.row.push(b'"');
                self.row.extend((0..16).map(|nibble| b'a' + (digest >> (4 * nibble) & 0xf) as u8));
                self.row.push(b'"');
                rest = &rest[length..];
            }
        }
        self.row.extend_from_slice(rest);
        &self.row
    }

    /// The length and hash of the list that `text` starts with.
    fn list(&mut self, text: &[u8]) -> Option<(usize, u64)> {
        let list = &text[..self.end.find(text)? + END.len()];
        let digest = hash(list);
        if !self.checked.contains(&digest) {
            serde_json::from_slice::<IgnoredAny>(list).ok()?;
            if self.checked.len() == MOST_REMEMBERED {
                self.checked.clear();
            }
            self.checked.insert(digest);
        }
        Some((list.len(), digest))
    }
}
