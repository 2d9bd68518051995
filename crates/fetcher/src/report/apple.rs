//! Crashlytics' text download of an Apple crash: the crash comes first, then the other threads.

use crashlane_schema::{CrashKind, Platform, Stack};
use crashlane_trace::{
    TooLarge,
    apple::{self, Backtrace},
    paste,
};

use super::{Found, header};

/// The thread on which Crashlytics records an exception. Its frames are the reporter's own.
const EXCEPTION_HANDLER: &str = "crashlytics.ios.exception";

pub(super) fn crashes(text: &str) -> Result<Vec<Found>, TooLarge> {
    let backtraces = apple::parse(text)?;
    if backtraces.is_empty() {
        return Ok(Vec::new());
    }
    let is_alone = backtraces.len() == 1;
    let titles = paste::lines(text).filter(|line| header::is_title(line.unmarked()));
    let titles: Vec<usize> = titles.map(|line| line.number).collect();
    let download = |backtrace: &Backtrace| titles.partition_point(|&title| title < backtrace.line);

    let mut found = Vec::new();
    for threads in backtraces.chunk_by(|a, b| download(a) == download(b)) {
        let mut crashes: Vec<Found> = threads.iter().filter_map(marked_crash).collect();
        let first = &threads[0];
        if download(first) > 0 {
            // The event happened even if the download was cut before its crashed thread.
            crashes.push(crash(first, Stack::default(), CrashKind::Crash));
            crashes.truncate(1);
        } else if is_alone && first.heading.is_empty() {
            crashes.push(crash(first, first.stack.clone(), CrashKind::Crash));
        }
        found.extend(crashes);
    }
    Ok(found)
}

fn marked_crash(backtrace: &Backtrace) -> Option<Found> {
    backtrace.heading.iter().enumerate().find_map(|(at, line)| {
        let below = &backtrace.heading[at + 1..];
        let (label, name) = line.split_once(':')?;
        let exception = || (Some(name.trim().to_owned()), Some(below.join("\n")));
        let (kind, (exception_type, message)) = match label {
            "Fatal Exception" => (CrashKind::Crash, exception()),
            "Non-fatal Exception" => (CrashKind::Nonfatal, exception()),
            "Crashed" if !name.ends_with(EXCEPTION_HANDLER) => (CrashKind::Crash, signal(below)),
            _ => return None,
        };
        let message = backtrace.stack.message.clone().or(message).filter(|text| !text.is_empty());
        let stack = Stack { exception_type, message, ..backtrace.stack.clone() };
        Some(crash(backtrace, stack, kind))
    })
}

/// The name in `EXC_BAD_ACCESS KERN_INVALID_ADDRESS 0x10`, and all that follows it.
fn signal(lines: &[String]) -> (Option<String>, Option<String>) {
    let text = lines.join("\n");
    let (name, rest) = text.split_once([' ', '\n']).unwrap_or((&text, ""));
    if name.starts_with("EXC_") || name.starts_with("SIG") {
        (Some(name.to_owned()), Some(rest.to_owned()))
    } else {
        (None, Some(text))
    }
}

fn crash(backtrace: &Backtrace, stack: Stack, kind: CrashKind) -> Found {
    let mut libraries = backtrace.stack.frames.iter().filter_map(|frame| frame.library.as_deref());
    let on_mac = libraries.any(|library| library == "AppKit");
    let platform = if on_mac { Platform::Macos } else { Platform::Ios };
    Found::new(backtrace.line, vec![stack], kind, platform)
}
