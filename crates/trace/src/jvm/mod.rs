//! Java and Kotlin stack traces.

mod grammar;
mod reader;
mod symbol;

use std::collections::BTreeMap;

use crashlane_schema::Stack;

use crate::{MAX_BYTES, MAX_FRAMES, TooLarge, paste};
use reader::Reader;
pub use symbol::{Symbol, is_within};

/// One exception with its causes.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Trace {
    /// Never empty. The outermost exception first, the root cause last.
    pub stacks: Vec<Stack>,
    /// The exceptions under `Suppressed:` and their causes, in the order printed.
    pub suppressed: Vec<Stack>,
    /// The thread named by `Exception in thread "x"` or `FATAL EXCEPTION: x`.
    pub uncaught_in: Option<String>,
    /// The application id on logcat's `Process:` line.
    pub process: Option<String>,
    pub severity: Severity,
    /// Whether it stood in a log rather than in a report of its own.
    pub logged: bool,
    /// The [`paste::Line::number`] at which it starts.
    pub line: usize,
}

/// What the text says became of the exception.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Severity {
    Fatal,
    /// Recorded as non-fatal, or logged below the level of an error.
    Handled,
    #[default]
    Unstated,
}

/// Every trace in a text, in order. Dumps of other threads are not traces, and frames under no
/// exception are one only when the text holds nothing better.
pub fn parse(text: &str) -> Result<Vec<Trace>, TooLarge> {
    if text.len() > MAX_BYTES {
        return Err(TooLarge::Bytes);
    }
    let text = paste::plain(text);
    let mut readers = BTreeMap::<_, Reader>::new();
    let mut frames_left = MAX_FRAMES;
    for line in paste::lines(&text) {
        let frames = readers.entry(line.writer).or_default().read(line)?;
        frames_left = frames_left.checked_sub(frames).ok_or(TooLarge::Frames)?;
    }
    let mut traces: Vec<Trace> = readers.into_values().flat_map(Reader::finish).collect();
    let is_named = |trace: &Trace| trace.stacks.iter().any(|stack| stack.exception_type.is_some());
    if traces.iter().any(is_named) {
        traces.retain(is_named);
    }
    traces.sort_by_key(|trace| trace.line);
    Ok(traces)
}
