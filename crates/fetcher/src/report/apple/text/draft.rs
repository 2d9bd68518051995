//! What the lines so far have said of the crash at hand.

use std::collections::HashSet;

use crashlane_schema::Frame;
use crashlane_trace::apple::Call;

use super::labelled::{self, Label};
use crate::report::{
    Found,
    apple::{
        Report,
        console::{self, LastWords, Said},
        fields::MOST_LINES,
        images::Image,
    },
};

/// Past this many bytes, the next line is taken for something else.
pub(super) const LONGEST_WRAPPED: usize = 1_000;

#[derive(Default)]
pub(super) struct Draft {
    pub report: Report,
    /// Of its first frame, or else of the line that proved it.
    line: Option<usize>,
    /// A line has said that this is an Apple crash. Frames alone may be any thread's.
    is_proven: bool,
    /// A header has come, so its title or fields say where the next crash starts.
    pub is_download: bool,
    pub labels: HashSet<Label>,
    pub crashed_thread: Option<u32>,
    /// The number and name of the last thread that had a line for its name.
    pub thread_name: Option<(u32, String)>,
    pub target: Target,
    /// The first backtrace, if it has no heading or is the main thread's.
    unheaded: Vec<Call>,
    /// An exception's name and reason above that backtrace. Alone, it may be someone's prose.
    title: Option<(String, String)>,
    pub backtraces: usize,
    looks_apple: bool,
    /// The last frame's number and binary, while its backtrace may go on.
    pub last: Option<(u32, Option<String>)>,
    pub after_words: bool,
    pub open: Open,
}

/// Where the next frames belong.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Target {
    #[default]
    Unheaded,
    Thrown,
    Crashed,
    Other,
}

/// What a line that is nothing else goes on with.
#[derive(Default)]
pub(super) enum Open {
    #[default]
    Nothing,
    /// A label whose value was wrapped onto the next line.
    Value(Label),
    /// An exception's reason, with the number of lines that it has so far.
    Reason(usize),
    /// The same, up to its closing quote.
    QuotedReason(usize),
    /// A sentence about an uncaught exception that was wrapped before its name.
    Sentence(String),
    /// Swift's message, which may have been wrapped before the place that ends it.
    Trap(String),
    Notes,
    Image(String),
}

impl Draft {
    pub fn prove(&mut self, line: usize) {
        self.is_proven = true;
        self.line.get_or_insert(line);
    }

    /// Whether these are another process's last words.
    pub fn is_over(&self, words: &LastWords<'_>) -> bool {
        let (report, has_frames) = (&self.report, self.backtraces > 0);
        // A download may quote its own anywhere, and a crash log does above its frames.
        if self.is_download || self.labels.contains(&Label::ExceptionType) {
            return !self.is_download && has_frames && words.is_proof();
        }
        match words.said {
            Said::Exception { .. } => report.reason.is_some(),
            // The console shows Swift's message twice.
            Said::Trap { message, place } => {
                let lines = place.zip(report.trap.as_ref().and_then(|trap| trap.line));
                report.reason.as_ref().is_some_and(|reason| has_frames || reason != message)
                    || lines.is_some_and(|((_, theirs), ours)| theirs.parse() != Ok(ours))
            }
            Said::Fault { .. } => has_frames && report.fault.is_some(),
        }
    }

    pub fn awaits_thrown(&self) -> bool {
        self.target == Target::Thrown && self.last.is_none()
    }

    pub fn crashed(&mut self, number: Option<u32>, name: &str) {
        let named = self.thread_name.take().filter(|(named, _)| Some(*named) == number);
        let name = named.as_ref().map_or(name, |(_, name)| name);
        let name = name.rsplit("Dispatch queue:").next().unwrap_or(name).trim();
        self.report.thread = (!name.is_empty()).then(|| name.to_owned());
        self.target = Target::Crashed;
    }

    pub fn call(&mut self, line: usize, index: u32, call: Call) {
        let Frame { symbol, library, .. } = &call.frame;
        let last = self.last.replace((index, library.clone()));
        // Inlined frames share a number.
        let restarts = |last: u32| index < last || (index == 0 && self.after_words);
        match last {
            Some((last, _)) if restarts(last) => {
                self.target = Target::Other;
                self.backtraces += 1;
            }
            Some((_, Some(callee))) if symbol.as_deref() == Some("start") => {
                self.report.binaries.entered_at(&callee);
            }
            Some(_) => {}
            None => self.backtraces += 1,
        }
        if let (Some("main"), Some(library)) = (symbol.as_deref(), library) {
            self.report.binaries.entered_at(library);
        }
        self.looks_apple = self.looks_apple || looks_apple(&call.frame);
        (self.after_words, self.open) = (false, Open::Nothing);
        self.line.get_or_insert(line);
        match self.target {
            Target::Unheaded => self.unheaded.push(call),
            Target::Thrown => self.report.thrown.push(call),
            Target::Crashed => self.report.crashed.push(call),
            Target::Other => {}
        }
    }

    pub fn go_on(&mut self, open: Open, words: &str, line: usize) {
        match open {
            _ if words.is_empty() || words.starts_with("keyboard_arrow_") => {}
            Open::Value(label) => self.read(label, words, line),
            Open::Reason(lines) if lines < MOST_LINES => {
                self.extend_reason(words);
                self.open = Open::Reason(lines + 1);
            }
            Open::Notes if !labelled::is_field(words) => {
                self.report.note(words);
                self.open = Open::Notes;
            }
            Open::Trap(start) if start.len() < LONGEST_WRAPPED => {
                let joined = format!("{start} {words}");
                match console::last_words(&joined) {
                    Some(words) if matches!(words.said, Said::Trap { place: Some(_), .. }) => {
                        self.prove(line);
                        self.report.reason = None;
                        words.tell(&mut self.report);
                    }
                    _ => self.open = Open::Trap(joined),
                }
            }
            // KSCrash's own watchdog.
            _ if words == "Application main thread deadlocked" => self.report.note(words),
            _ if self.backtraces == 0 => self.title = console::title(words).or(self.title.take()),
            _ => {}
        }
    }

    pub fn quoted_reason(&mut self, words: &str, lines: usize) {
        let is_start = self.report.reason.as_ref().is_none_or(String::is_empty);
        let start = words.trim_start_matches("reason:").trim_start().trim_start_matches('\'');
        self.extend_reason(if is_start { start } else { words }.trim_end_matches(['\'', '’']));
        if !ends_quote(words) && lines < MOST_LINES {
            self.open = Open::QuotedReason(lines + 1);
        }
    }

    fn extend_reason(&mut self, words: &str) {
        let reason = self.report.reason.get_or_insert_default();
        if !reason.is_empty() && !words.is_empty() {
            reason.push('\n');
        }
        reason.push_str(words);
    }

    pub fn finish(mut self) -> Option<Found> {
        let report = &mut self.report;
        if let Open::Image(entry) = &self.open {
            report.binaries.images.extend(Image::parse(entry));
        }
        let is_marked = !report.thrown.is_empty() || !report.crashed.is_empty();
        let has_cause = report.reason.is_some() || report.fault.is_some();
        // A download marks its crashed thread, and the event happened even if that was cut off.
        let is_crash = !self.is_download && (self.backtraces == 1 || has_cause);
        if !is_marked && is_crash {
            report.crashed = self.unheaded;
            if !has_cause && !report.crashed.is_empty() {
                (report.exception, report.reason) = self.title.unzip();
            }
        }
        let has_frames = is_marked || !report.crashed.is_empty() || self.is_download;
        let is_apple = self.is_proven || (has_frames && self.looks_apple);
        labelled::order_release(&mut report.details);
        is_apple.then_some(())?;
        Some(Found { line: self.line?, event: self.report.into_event() })
    }
}

pub(super) fn ends_quote(line: &str) -> bool {
    line.ends_with(['\'', '’'])
}

/// Numbered lines are common, and Crashlytics once printed Android's native frames as Apple's.
fn looks_apple(frame: &Frame) -> bool {
    let [symbol, file, library] =
        [&frame.symbol, &frame.file, &frame.library].map(|part| part.as_deref().unwrap_or(""));
    let frameworks = ["UIKit", "Foundation", "SwiftUI", "AppKit", "libswift", "dyld", ".dylib"];
    frameworks.iter().any(|name| library.contains(name))
        || [".swift", ".m", ".mm"].iter().any(|ending| file.ends_with(ending))
        || ["-[", "+[", "$s", "kfun:"].iter().any(|start| symbol.starts_with(start))
        || (frame.offset.is_some() && !library.contains('.'))
}
