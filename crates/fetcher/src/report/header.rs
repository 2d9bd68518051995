//! The `Key: value` lines above a trace, as Crashlytics, tombstones and apps' own handlers write them.

use crashlane_schema::{Platform, Release};
use crashlane_trace::paste;
use jiff::Timestamp;

use super::Found;
use crate::{
    event::{Details, Event},
    stamp,
};

const LONGEST_KEY: usize = 40;

#[derive(Default)]
pub(super) struct Header {
    platform: Option<Platform>,
    is_tombstone: bool,
    maker: Option<String>,
    model: Option<String>,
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
            if is_title(line.unmarked()) || line.text.starts_with("Tombstone maker:") {
                header = Some(Header::default());
            }
            if let Some(header) = header.as_mut().filter(|_| !line.is_logged()) {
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
    pub fn fill(self, event: &mut Event) {
        if event.platform != Platform::Flutter && event.platform != Platform::ReactNative {
            event.platform = self.platform.unwrap_or(event.platform);
        }
        if event.platform == Platform::Jvm && self.details.system.is_some() {
            event.platform = Platform::Android;
        }
        let (known, more) = (&mut event.details, self.details);
        if event.platform == Platform::Android {
            let model = self.model.map(|model| device(self.maker, model));
            known.device = known.device.take().or(model).or(more.device);
            known.system = known.system.take().or(more.system);
        }
        known.mapping_id = known.mapping_id.take().or(more.mapping_id);
        known.revision = known.revision.take().or(more.revision);
        known.application = known.application.take().or(more.application);
        known.release = known.release.take().or(more.release);
        known.issue = known.issue.take().or(more.issue);
        known.session = known.session.take().or(more.session);
        known.time = known.time.or(more.time);
    }

    pub fn read_time(&mut self, value: &str) {
        self.details.time = time(value).or(self.details.time);
    }

    /// Only these fields pass, and only in the shape that each really has.
    pub fn read(&mut self, line: &str) {
        let Some((key, value)) = line.split_once(':').filter(|(key, _)| key.len() <= LONGEST_KEY)
        else {
            return;
        };
        let value = value.trim().trim_matches(['\'', '"']);
        let details = &mut self.details;
        match key.to_ascii_lowercase().as_str() {
            "application" | "bundle identifier" | "app id" | "package name" => {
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
            "date" | "timestamp" | "crash time" => self.read_time(value),
            // Not `Device`, which may be the name that its owner gave it.
            "model" | "device model" | "phone model" => self.model = word(value, "._-+ ()"),
            "manufacturer" => self.maker = word(value, "._- "),
            "android version" | "android" => details.system = android(value),
            "os version" if self.is_tombstone || value.starts_with("Android") => {
                details.system = android(value)
            }
            "tombstone maker" => self.is_tombstone = true,
            "sdk" => {
                details.system = value.split_once("(Android ").and_then(|(_, name)| android(name))
            }
            // `google/lynx/lynx:16/BP3A.251005.004/14042072:user/release-keys`.
            "build fingerprint" => {
                let (names, version) = value.split_once(':').unwrap_or((value, ""));
                let mut names = names.split('/').map(|name| word(name, "._- "));
                let (brand, product) = (names.next().flatten(), names.next().flatten());
                details.device = product.map(|product| device(brand, product));
                details.system = android(version).or(details.system.take());
            }
            "mapping id" | "mapping uuid" | "proguard uuid" | "pg_map_id" => {
                details.mapping_id = word(value, "-");
            }
            // A tombstone's `Revision` is the hardware's, and is no full hash.
            _ => details.revision = stamp::of_key(key, value).or(details.revision.take()),
        }
    }
}

/// The application id of a process such as `com.shop:sync`.
pub(super) fn application(process: &str) -> Option<String> {
    word(process.split(':').next()?, "._").filter(|name| name.contains('.'))
}

/// Some models' names start with their maker's, and others do not.
pub(super) fn device(maker: Option<String>, model: String) -> String {
    let maker = maker.filter(|maker| !model.to_lowercase().starts_with(&maker.to_lowercase()));
    maker.map_or(model.clone(), |maker| format!("{maker} {model}"))
}

fn android(version: &str) -> Option<String> {
    let version = version.trim_start_matches("Android ");
    let number = version.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    (1..=8).contains(&number.len()).then(|| format!("Android {number}"))
}

pub(super) fn word(text: &str, punctuation: &str) -> Option<String> {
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
