//! The lines that say whose frames come next.

use std::sync::LazyLock;

use regex::Regex;

use crate::regex;

/// The thread on which Crashlytics records an exception. Its frames are the reporter's own.
const EXCEPTION_HANDLER: &str = "crashlytics.ios.exception";

#[derive(Clone, Copy)]
pub(super) enum Heading<'a> {
    /// Crashlytics' heading for an exception. The reason follows, then the frames.
    Exception {
        name: &'a str,
        is_fatal: bool,
    },
    /// The frames of an exception that is named elsewhere, or nowhere.
    Thrown,
    Crashed {
        number: Option<u32>,
        name: &'a str,
    },
    /// The thread that lldb stopped on.
    Stopped {
        name: &'a str,
        reason: &'a str,
    },
    Thread {
        number: u32,
        name: &'a str,
    },
    /// It comes before the thread's own heading.
    Name {
        number: u32,
        name: &'a str,
    },
    Other,
}

pub(super) fn parse(line: &str) -> Option<Heading<'_>> {
    // Old downloads number their threads.
    let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || "*. ".contains(c));
    if line.starts_with("Thread ") {
        return in_crash_log(line);
    }
    if let Some(thread) = line.strip_prefix("thread #") {
        let name = thread.split('\'').nth(1).unwrap_or("");
        return Some(match thread.split_once("stop reason =") {
            Some((_, reason)) => Heading::Stopped { name, reason: reason.trim() },
            None => Heading::Other,
        });
    }
    let (label, name) = line.split_once(':')?;
    let name = name.trim();
    Some(match label {
        "Fatal Exception" => Heading::Exception { name, is_fatal: true },
        "Non-fatal Exception" => Heading::Exception { name, is_fatal: false },
        "Crashed" if name.ends_with(EXCEPTION_HANDLER) => Heading::Other,
        "Crashed" => Heading::Crashed { number: None, name },
        "Last Exception Backtrace" | "First throw call stack" => Heading::Thrown,
        _ if label.starts_with("Application Specific Backtrace") => Heading::Thrown,
        _ => return None,
    })
}

fn in_crash_log(line: &str) -> Option<Heading<'_>> {
    static THREAD: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?x) ^ Thread\x20 (?<number>[0-9]+)? (?: \x20"(?<quoted>.*)" )?
            \x20? (?<mark> name | [Cc]rashed | Attributed )? \x20? (?: :+ \s* (?<name>.*) )? $"#,
        )
    });
    let parts = THREAD.captures(line)?;
    let part = |name| parts.name(name).map(|part| part.as_str());
    let name = part("quoted").or(part("name")).unwrap_or("");
    let number = part("number").and_then(|number| number.parse().ok());
    Some(match (part("mark"), number) {
        (Some("name"), Some(number)) => Heading::Name { number, name },
        (Some("name"), None) => return None,
        (Some(_), _) => Heading::Crashed { number, name },
        (None, Some(number)) => Heading::Thread { number, name },
        (None, None) => match name.strip_prefix("Crashed:") {
            Some(name) => Heading::Crashed { number, name },
            None => Heading::Other,
        },
    })
}
