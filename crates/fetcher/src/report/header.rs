//! The `Key: value` lines above a trace, as a Crashlytics download has them.

use crashlane_schema::{Platform, Release};
use crashlane_trace::paste;
use jiff::Timestamp;

use super::Found;
use crate::event::{Details, Event};

#[derive(Default)]
struct Header {
    platform: Option<Platform>,
    details: Details,
}

/// Gives each crash, in the order of their lines, what the header above it says.
pub(super) fn apply(text: &str, found: &mut [Found]) {
    let mut lines = paste::lines(text).peekable();
    let mut header = Some(Header::default());
    for crash in found {
        // A header speaks for one crash. After it, only a new download's title opens another:
        // the lines in between may be any exception's message.
        while let Some(line) = lines.next_if(|line| line.number < crash.line) {
            if is_title(line.unmarked()) {
                header = Some(Header::default());
            } else if let Some(header) = header.as_mut().filter(|_| !line.is_logged()) {
                header.read(line.unmarked());
            }
        }
        header.take().unwrap_or_default().fill(&mut crash.event);
    }
}

pub fn is_title(line: &str) -> bool {
    line.starts_with("Crashlytics - ")
}

impl Header {
    fn fill(self, event: &mut Event) {
        event.platform = self.platform.unwrap_or(event.platform);
        let (known, more) = (&mut event.details, self.details);
        known.application = known.application.take().or(more.application);
        known.release = known.release.take().or(more.release);
        known.issue = known.issue.take().or(more.issue);
        known.session = known.session.take().or(more.session);
        known.time = known.time.or(more.time);
    }

    /// Only these fields pass, and only in the shape that each really has.
    fn read(&mut self, line: &str) {
        let Some((key, value)) = line.split_once(':') else { return };
        let value = value.trim().trim_matches('\'');
        let details = &mut self.details;
        match key.to_ascii_lowercase().as_str() {
            "application" | "bundle identifier" | "app id" => {
                details.application = word(value, "._-");
            }
            // `apple` names no one platform; the frames tell.
            "platform" => {
                let is_named = |platform: &Platform| value.eq_ignore_ascii_case(platform.as_str());
                self.platform = Platform::ALL.iter().copied().find(is_named);
            }
            "version" | "app version" => details.release = release(value),
            "issue" | "issue id" => details.issue = word(value, "_-"),
            "session" | "session id" => details.session = word(value, "_-"),
            "date" => details.time = time(value),
            _ => {}
        }
    }
}

fn word(text: &str, punctuation: &str) -> Option<String> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    let is_word = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.len() <= 100
        && text.chars().all(is_part);
    is_word.then(|| text.to_owned())
}

/// `2.4.1 (310)`.
fn release(text: &str) -> Option<Release> {
    let (version, build) = text.rsplit_once('(').unwrap_or((text, ""));
    let version = word(version.trim(), "._-+ ()")?;
    let build = word(build.trim_end_matches(')'), "._-+");
    version.contains(|c: char| c.is_ascii_digit()).then_some(Release { version, build })
}

/// `Thu Dec 04 2025 20:34:25 GMT+0530 (India Standard Time)`, or RFC 3339.
fn time(text: &str) -> Option<Timestamp> {
    let as_browsers_print_it = || {
        let (_weekday, rest) = text.split(" (").next()?.split_once(' ')?;
        Timestamp::strptime("%b %d %Y %H:%M:%S GMT%z", rest).ok()
    };
    text.parse().ok().or_else(as_browsers_print_it)
}
