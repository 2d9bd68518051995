//! Stacks and diffs, line by line.

use crashlane_schema::Stack;
use serde::Serialize;

use crate::{text::spelled_out, wording::count};

/// A longer run of frames outside the app is folded away.
const MOST_LIBRARY_FRAMES: usize = 4;

#[derive(Serialize)]
pub(super) struct StackView<'a> {
    exception_type: Option<&'a str>,
    message: Option<&'a str>,
    runs: Vec<FrameRun>,
}

/// Neighbouring frames that are all the app's, or all not.
#[derive(Serialize)]
struct FrameRun {
    in_app: bool,
    frames: Vec<String>,
    folded: Vec<String>,
}

impl<'a> StackView<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        let mut lines: Vec<_> = stack.frames.iter().map(ToString::to_string).collect();
        for cycle in &stack.cycles {
            if let Some(first) = lines.get_mut(cycle.start) {
                let frames = count(cycle.len, "frame", "frames");
                *first +=
                    &format!("  ↻ {frames} from here, {}", count(cycle.times, "time", "times"));
            }
        }
        let mut lines = lines.into_iter();
        let runs = stack.frames.chunk_by(|a, b| a.in_app == b.in_app).map(|run| {
            let in_app = run[0].in_app;
            let mut frames: Vec<_> = lines.by_ref().take(run.len()).collect();
            let is_long = !in_app && run.len() > MOST_LIBRARY_FRAMES;
            let folded = if is_long { frames.split_off(2) } else { Vec::new() };
            FrameRun { in_app, frames, folded }
        });
        Self {
            exception_type: stack.exception_type.as_deref(),
            message: stack.message.as_deref(),
            runs: runs.collect(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct DiffLine {
    kind: LineKind,
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum LineKind {
    File,
    Meta,
    Added,
    Removed,
    Context,
}

pub(super) fn diff_lines(diff: &str) -> Vec<DiffLine> {
    // Inside a hunk, `--- x` is a removed line and no file's name.
    let mut in_hunk = false;
    let lines = diff.lines().map(|line| {
        let kind = match line.bytes().next() {
            _ if line.starts_with("diff --git ") => {
                in_hunk = false;
                LineKind::File
            }
            Some(b'@') => {
                in_hunk = true;
                LineKind::Meta
            }
            _ if !in_hunk => LineKind::Meta,
            Some(b'+') => LineKind::Added,
            Some(b'-') => LineKind::Removed,
            _ => LineKind::Context,
        };
        DiffLine { kind, text: spelled_out(line) }
    });
    lines.collect()
}
