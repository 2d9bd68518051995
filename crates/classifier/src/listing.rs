//! The target's source lines, for showing a suspect and for reading a trap.

use std::collections::HashMap;

use crashlane_checkout::Snapshot;
use crashlane_schema::{Location, Span};

const LINES_BEFORE: u32 = 4;
const LINES_AFTER: u32 = 2;
/// Generated code can put a whole file on one line.
const MOST_LINE_BYTES: usize = 300;

#[derive(Default)]
pub struct Listings {
    texts: HashMap<String, Option<String>>,
}

impl Listings {
    pub fn around(&mut self, files: &Snapshot, at: &Location) -> Option<Span> {
        let first_line = at.line.saturating_sub(LINES_BEFORE).max(1);
        let lines = self.lines(files, at, first_line, at.line.saturating_add(LINES_AFTER))?;
        let last_line = first_line + u32::try_from(lines.len()).ok()?.checked_sub(1)?;
        Some(Span { first_line, last_line, text: lines.join("\n") })
    }

    pub fn line(&mut self, files: &Snapshot, at: &Location) -> Option<&str> {
        self.lines(files, at, at.line, at.line)?.pop()
    }

    fn lines(&mut self, files: &Snapshot, at: &Location, from: u32, to: u32) -> Option<Vec<&str>> {
        // A partial clone may lack the file. The triage is worth having without its lines.
        let read = || files.text(&at.path).ok().flatten();
        let text = self.texts.entry(at.path.clone()).or_insert_with(read).as_deref()?;
        let lines = text.lines().take(to as usize).skip((from as usize).checked_sub(1)?);
        Some(lines.map(|line| &line[..line.floor_char_boundary(MOST_LINE_BYTES)]).collect())
    }
}
