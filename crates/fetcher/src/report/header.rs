//! The `Key: value` lines above a trace, as a Crashlytics download has them.

use crashlane_schema::{Platform, Release};
use jiff::Timestamp;

use crate::event::Details;

#[derive(Default)]
pub struct Header {
    pub platform: Option<Platform>,
    pub details: Details,
}

pub fn is_title(line: &str) -> bool {
    line.starts_with("Crashlytics - ")
}

impl Header {
    /// Only these fields pass, and only in the shape that each really has.
    pub fn read(&mut self, line: &str) {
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
