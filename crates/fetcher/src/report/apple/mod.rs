//! Reports from Apple's platforms. Each container fills in a [`Report`], which alone decides what
//! the crash was.

mod console;
mod fields;
mod images;
pub(super) mod ips;
pub(super) mod metrickit;
pub(super) mod text;
pub(super) mod translated;

use crashlane_schema::{CrashKind, Frame, Platform, Stack};
use crashlane_trace::apple::{self, Call, UNKNOWN_LIBRARY};

use crate::event::{Details, Event};
use images::Binaries;

#[derive(Default)]
struct Report {
    details: Details,
    /// Where the system's name would mislead or is absent.
    platform: Option<Platform>,
    /// Where the container says; otherwise the termination tells.
    kind: Option<CrashKind>,
    binaries: Binaries,
    /// The Mach exception, or else the signal.
    fault: Option<String>,
    /// An NSException's name.
    exception: Option<String>,
    /// That exception's reason, or Swift's crash message.
    reason: Option<String>,
    /// What the system says of the fault and of why it ended the process.
    notes: Vec<String>,
    thread: Option<String>,
    /// Where the exception was thrown. By the time of the crash, that stack is often unwound.
    thrown: Vec<Call>,
    crashed: Vec<Call>,
    /// The place that Swift's message names, which stands in for a missing backtrace.
    trap: Option<Frame>,
}

impl Report {
    fn into_event(mut self) -> Event {
        let thrown = self.binaries.complete(std::mem::take(&mut self.thrown));
        let crashed = self.binaries.complete(std::mem::take(&mut self.crashed));
        let is_placed = |frame: &Frame| frame.library.as_deref() != Some(UNKNOWN_LIBRARY);
        let mut frames =
            if crashed.is_empty() || thrown.iter().any(is_placed) { thrown } else { crashed };
        if frames.is_empty() {
            frames.extend(self.trap.take());
        }
        let (kind, platform) = (self.kind(), self.platform(&frames));
        let stack = apple::stack(&frames);
        let notes = || Some(self.notes.join("\n")).filter(|notes| !notes.is_empty());
        let reason = self.reason.filter(|reason| !reason.is_empty());
        let stack = Stack {
            thread: self.thread,
            exception_type: self.exception.or(self.fault),
            message: reason.or(stack.message).or_else(notes),
            ..stack
        };
        Event { stacks: vec![stack], kind, platform, details: self.details }
    }

    fn kind(&self) -> CrashKind {
        let notes = self.notes.join("\n").to_ascii_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| notes.contains(sign));
        let watchdog = [
            "8badf00d",
            "watchdog transgression",
            "namespace watchdog",
            "failed to scene-",
            "main thread deadlocked",
        ];
        let is_resource = self.fault.as_deref() == Some("EXC_RESOURCE");
        match self.kind {
            Some(kind) => kind,
            None if says(&watchdog) => CrashKind::Hang,
            None if says(&["jetsam"]) || (is_resource && says(&["memory"])) => CrashKind::Oom,
            None if says(&["this is not a crash"]) => CrashKind::Nonfatal,
            None => CrashKind::Crash,
        }
    }

    fn platform(&self, frames: &[Frame]) -> Platform {
        let is_desktop = |frame: &Frame| {
            let library = frame.library.as_deref().unwrap_or_default();
            ["AppKit", "HIToolbox"].contains(&library.trim_start_matches("com.apple."))
        };
        let on_mac = match self.details.system.as_deref() {
            _ if self.binaries.is_simulated() => false,
            Some(system) => system.to_ascii_lowercase().starts_with("mac"),
            None => frames.iter().any(is_desktop),
        };
        self.platform.unwrap_or(if on_mac { Platform::Macos } else { Platform::Ios })
    }

    /// Adds a line of the system's explanation, unless it says nothing that the fault does not.
    fn note(&mut self, text: &str) {
        let text = text.trim();
        let is_idle = ["", "abort() called", "(null)"].contains(&text)
            || text.trim_start_matches("Namespace ").starts_with("SIGNAL");
        if !is_idle && self.notes.len() < fields::MOST_LINES {
            self.notes.push(fields::with_hex_code(text));
        }
    }

    /// Takes a line of what the process printed as it died, wherever a report quotes that.
    fn quote(&mut self, line: &str) {
        match console::last_words(line) {
            Some(words) => words.tell(self),
            None => self.note(line),
        }
    }
}
