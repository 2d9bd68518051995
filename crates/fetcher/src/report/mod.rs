//! Finds the events in a report by what it holds, whatever the file is called.
//!
//! Each reader knows how one family of reports marks its crash, and gives nothing for any other.
//! Frames are left to the grammars of `crashlane-trace`.

mod android;
mod apple;
mod header;
pub mod json;
pub mod runtime;
pub mod sentry;

use std::borrow::Cow;

use crashlane_schema::{CrashKind, Platform, Stack};
use crashlane_trace::{TooLarge, paste, repair, transport};
use serde_json::Value;

use crate::event::{Details, Event};

pub const EXPECTED: &str = "a Java or Kotlin stack trace, a logcat, an ANR dump, a tombstone, an \
                            Apple crash report, a Dart or JavaScript error, or a report from \
                            Crashlytics, the Play Console, MetricKit, Sentry or ACRA";

/// Gets the whole [`paste::plain`] text, less the JSON documents that held a crash.
type TextReader = fn(&str) -> Result<Vec<Found>, TooLarge>;
/// Gets each JSON object in turn. The first reader that gives events has it.
type JsonReader = fn(&Json<'_>) -> Result<Vec<Event>, TooLarge>;

const TEXT_READERS: &[TextReader] = &[apple::text::crashes, android::crashes];

const JSON_READERS: &[JsonReader] =
    &[sentry::events, apple::ips::events, apple::metrickit::events, android::acra::events];

/// One object of a JSON document.
struct Json<'a> {
    /// It may be very deep: see [`json::Document::value`].
    value: &'a Value,
    /// The document before it, if that held no crash: the first line of an `.ips` file.
    header: Option<&'a Value>,
}

/// An event and its place. A header above it fills in the details that its reader left empty.
struct Found {
    /// The [`paste::Line::number`] at which its stack starts.
    line: usize,
    event: Event,
}

impl Found {
    fn new(line: usize, stacks: Vec<Stack>, kind: CrashKind, platform: Platform) -> Self {
        Self { line, event: Event { stacks, kind, platform, details: Details::default() } }
    }
}

pub fn events(text: &str) -> Result<Vec<Event>, TooLarge> {
    let text = transport::decoded(text);
    let text = paste::plain(&text);
    let text = repair::unescaped(&text);
    let text = transport::unfolded(&text);
    let (mut found, text) = read_json(&text)?;
    let text = repair::reflowed(&text);
    for reader in TEXT_READERS {
        found.extend(reader(&text)?);
    }
    found.sort_by_key(|crash| crash.line);
    apple::translated::merge(&text, &mut found);
    header::apply(&text, &mut found);
    Ok(found.into_iter().map(|crash| crash.event).collect())
}

/// The events in the text's JSON, and the text with blank lines in place of that JSON.
fn read_json(text: &str) -> Result<(Vec<Found>, Cow<'_, str>), TooLarge> {
    let line_breaks = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
    let (mut found, mut left) = (Vec::new(), String::new());
    let (mut line, mut copied) = (0, 0);
    let mut previous: Option<json::Document> = None;
    for document in json::documents(text) {
        let document = document?;
        let mut events = Vec::new();
        for value in document.objects() {
            let json = Json { value, header: previous.as_ref().map(|header| &header.value) };
            let mut reads = JSON_READERS.iter().map(|reader| reader(&json));
            let read = reads.find(|read| !read.as_ref().is_ok_and(Vec::is_empty));
            events.extend(read.transpose()?.unwrap_or_default());
        }
        if events.is_empty() {
            previous = Some(document);
            continue;
        }
        let before = &text[copied..document.span.start];
        let inside = line_breaks(&text[document.span.clone()]);
        line += line_breaks(before);
        found.extend(events.into_iter().map(|event| Found { line, event }));
        left.push_str(before);
        left.push_str(&"\n".repeat(inside));
        (line, copied, previous) = (line + inside, document.span.end, None);
    }
    let left = if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(left + &text[copied..]) };
    Ok((found, left))
}
