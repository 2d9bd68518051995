//! Tells a real crash from a made-up one.
//!
//! A test can print, throw or report any stack that it likes. So a reproduction runs with some
//! comment lines put above the failing function: a stack that comes from running that function has
//! moved down by their number, and one copied from the report has not.

use std::{collections::BTreeMap, ops::RangeInclusive};

use anyhow::{Context, Result};
use crashlane_checkout::{Snapshot, file_name, syntax::SourceFile};
use crashlane_schema::{Location, digest};
use regex::{Captures, Regex};

pub struct Marker {
    path: String,
    pub package: String,
    /// The failing function as it stands on the target, or else the failing line.
    pub function: RangeInclusive<u32>,
    pub line_count: u32,
    shift: u32,
}

impl Marker {
    /// `files` with the comment lines in place. Their number depends on the test, which therefore
    /// cannot be written to expect it.
    pub fn place(site: &Location, files: &Snapshot) -> Result<(Self, Snapshot)> {
        let missing = || format!("the target commit has no source file {}", site.path);
        let mut bytes = files.read(&site.path)?.with_context(missing)?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let source = SourceFile::parse(&site.path, text).with_context(missing)?;
        let function =
            source.function_at(site.line).map_or(site.line..=site.line, |function| function.lines);
        let salt = u32::from_str_radix(&digest(&files.id())[..2], 16)?;
        // Longer than the function, so that no old line number is also a new one.
        let shift = function.end() - function.start() + 1 + salt % 64;

        let lines = || bytes.split_inclusive(|&byte| byte == b'\n');
        let line_count = u32::try_from(lines().count())?;
        let above: usize =
            lines().take((*function.start() as usize).saturating_sub(1)).map(<[u8]>::len).sum();
        let indent = bytes[above..].iter().take_while(|byte| b" \t".contains(byte));
        let comment: Vec<u8> = indent.chain(b"// crashlane\n").copied().collect();
        let at = above.max(if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
        bytes.splice(at..at, comment.repeat(shift as usize));

        let marked = files.with_files(&BTreeMap::from([(site.path.clone(), bytes)]))?;
        let package = source.package().unwrap_or_default().to_owned();
        Ok((Self { path: site.path.clone(), package, function, line_count, shift }, marked))
    }

    /// The target's number for a line of the marked file; `None` for one of the comments.
    pub fn original(&self, line: u32) -> Option<u32> {
        let start = *self.function.start();
        if line < start {
            Some(line)
        } else {
            line.checked_sub(self.shift).filter(|&line| line >= start)
        }
    }

    /// `text` with the marked file's line numbers put back.
    pub fn restore(&self, text: &str) -> String {
        let place = format!(r"\b({}):(\d+)", regex::escape(file_name(&self.path)));
        let place = Regex::new(&place).expect("an escaped name is a valid pattern");
        let restored = place.replace_all(text, |found: &Captures<'_>| {
            match found[2].parse().ok().and_then(|line| self.original(line)) {
                Some(line) => format!("{}:{line}", &found[1]),
                None => found[0].to_owned(),
            }
        });
        restored.into_owned()
    }
}
