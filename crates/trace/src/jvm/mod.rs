//! Java and Kotlin stack traces.

mod grammar;
mod reader;
mod symbol;

use crashlane_schema::{Frame, Stack};

use crate::{FrameCount, MAX_BYTES, TooLarge, paste};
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

/// The frame on a line.
pub fn frame(line: &str) -> Option<Frame> {
    grammar::frame(line).as_ref().map(Frame::from)
}

/// Every trace in a text, in order. Dumps of other threads are not traces, and frames under no
/// exception are one only when the text holds nothing better.
pub fn parse(text: &str) -> Result<Vec<Trace>, TooLarge> {
    if text.len() > MAX_BYTES {
        return Err(TooLarge::Bytes);
    }
    let text = paste::plain(text);
    let mut count = FrameCount::default();
    let readers =
        paste::read_by_writer(&text, |reader: &mut Reader, line| count.add(reader.read(line)?))?;
    let mut traces: Vec<Trace> = readers.into_iter().flat_map(Reader::finish).collect();
    let is_named = |trace: &Trace| trace.stacks.iter().any(|stack| stack.exception_type.is_some());
    if traces.iter().any(is_named) {
        traces.retain(is_named);
    }
    traces.sort_by_key(|trace| trace.line);
    Ok(traces)
}
