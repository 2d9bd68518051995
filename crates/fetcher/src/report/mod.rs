//! Finds the events in a report by what it holds, whatever the file is called.
//!
//! Each module here knows how one family of reports marks its crash. Frames are left to the
//! grammars of `crashlane-trace`.

mod apple;
mod header;
mod jvm;

use crashlane_schema::{CrashKind, Platform, Stack};
use crashlane_trace::{TooLarge, paste};

use crate::event::Event;
use header::Header;

pub const EXPECTED: &str = "a Java or Kotlin stack trace (bare, or from logcat, Crashlytics or \
                            the Play Console) or a Crashlytics download of an Apple crash";

/// A crash, before the header above it is read.
struct Found {
    line: usize,
    stacks: Vec<Stack>,
    kind: CrashKind,
    /// As the frames suggest.
    platform: Platform,
    process: Option<String>,
}

pub fn events(text: &str) -> Result<Vec<Event>, TooLarge> {
    let text = paste::plain(text);
    let mut found = jvm::crashes(&text)?;
    found.extend(apple::crashes(&text)?);
    found.sort_by_key(|crash| crash.line);

    let mut lines = paste::lines(&text).peekable();
    let mut header = Some(Header::default());
    let with_header = |crash: Found| {
        // A header speaks for one crash. After it, only a new download's title opens another:
        // the lines in between may be any exception's message.
        while let Some(line) = lines.next_if(|line| line.number < crash.line) {
            if header::is_title(line.unmarked()) {
                header = Some(Header::default());
            } else if let Some(header) = header.as_mut().filter(|_| !line.is_logged()) {
                header.read(line.unmarked());
            }
        }
        let Header { platform, mut details } = header.take().unwrap_or_default();
        details.application = details.application.or(crash.process);
        let platform = platform.unwrap_or(crash.platform);
        Event { stacks: crash.stacks, kind: crash.kind, platform, details }
    };
    Ok(found.into_iter().map(with_header).collect())
}
