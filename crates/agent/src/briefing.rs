//! The variables of the evidence message, which opens every conversation about a crash.

use crashlane_schema::{Crash, CrashKey, Evidence, Location, Stack, Triage};
use serde::Serialize;

/// Frames shown from the top of a stack; below them, only the app's own.
const TOP_FRAMES: usize = 4;
const MAX_FRAMES: usize = 14;

#[derive(Serialize)]
pub struct Briefing<'a> {
    #[serde(skip)]
    pub(crate) key: CrashKey,
    crash: &'a Crash,
    stacks: Vec<StackSummary<'a>>,
    site: Option<&'a Location>,
    failing_line: Option<&'a str>,
    evidence: &'a Evidence,
}

#[derive(Serialize)]
struct StackSummary<'a> {
    exception_type: Option<&'a str>,
    message: Option<&'a str>,
    lines: Vec<FrameLine>,
    left_out: usize,
}

#[derive(Serialize)]
struct FrameLine {
    frame: String,
    /// How often the cycle that holds it stood.
    repeats: Option<usize>,
}

impl<'a> Briefing<'a> {
    pub fn new(triage: &'a Triage, evidence: &'a Evidence) -> Self {
        let site = triage.crash_site.as_ref();
        let failing_line = site.and_then(|site| {
            let spans = &evidence.code.iter().find(|file| file.path == site.path)?.spans;
            let span = spans
                .iter()
                .find(|span| (span.first_line..=span.last_line).contains(&site.line))?;
            Some(span.text.lines().nth((site.line - span.first_line) as usize)?.trim())
        });
        let stacks = triage.crash.stacks.iter().map(summarise).collect();
        Self { key: triage.key(), crash: &triage.crash, stacks, site, failing_line, evidence }
    }
}

fn summarise(stack: &Stack) -> StackSummary<'_> {
    let telling = stack
        .frames
        .iter()
        .enumerate()
        .filter(|&(index, frame)| index < TOP_FRAMES || frame.in_app);
    let lines: Vec<FrameLine> = telling
        .take(MAX_FRAMES)
        .map(|(index, frame)| {
            let cycle = stack
                .cycles
                .iter()
                .find(|cycle| index.checked_sub(cycle.start).is_some_and(|at| at < cycle.len));
            FrameLine { frame: frame.to_string(), repeats: cycle.map(|cycle| cycle.times) }
        })
        .collect();
    StackSummary {
        exception_type: stack.exception_type.as_deref(),
        message: stack.message.as_deref(),
        left_out: stack.frames.len() - lines.len(),
        lines,
    }
}
