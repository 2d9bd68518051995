//! Reads from a row only what is counted, and what tells whether its like was seen before.

use std::borrow::Cow;

use crashlane_schema::Platform;
use crashlane_trace::{MAX_FRAMES, TooLarge};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{BadRow, MAX_ROW_BYTES, digest::Digester};
use crate::{
    export_row::{
        self, Exception, NonFatal, Outline, Thread, device_name, system_name, text,
        values::{flag, list, time},
    },
    report::runtime,
    tally::{Occurrence, hash},
};

pub struct Skimmed {
    /// A hash of the event's id.
    pub event: Option<u64>,
    /// A hash of all that decides the row's bug, issue and kind. A message's words and the
    /// other threads differ in every event, and are no part of it.
    pub shape: u64,
    /// A hash of what else would set it apart as a sample.
    pub look: u64,
    time: Option<Timestamp>,
    user: Option<u64>,
    version: Option<String>,
    device: Option<String>,
    system: Option<String>,
}

impl Skimmed {
    pub fn occurrence(&self) -> Occurrence<'_> {
        Occurrence {
            time: self.time,
            user: self.user,
            version: self.version.as_deref(),
            device: self.device.as_deref(),
            system: self.system.as_deref(),
        }
    }
}

#[derive(Default)]
pub struct Skimmer(Digester);

impl Skimmer {
    /// None for a blank line.
    pub(super) fn skim(&mut self, line: &[u8]) -> Result<Option<Skimmed>, BadRow> {
        if line.len() > MAX_ROW_BYTES {
            return Err(BadRow::TooLong);
        }
        if line.len() > MAX_FRAMES && memchr::memchr_iter(b'{', line).count() > MAX_FRAMES {
            return Err(BadRow::TooLarge(TooLarge::Frames));
        }
        let row = decode(self.0.digest(line));
        if row.trim_ascii().is_empty() {
            return Ok(None);
        }
        serde_json::from_str::<Columns<'_>>(&row)?.skimmed().map(Some)
    }
}

/// Each of several shards that were joined may have had a byte order mark.
pub fn decode(line: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_with_bom_removal(line).0
}

/// The columns of [`export_row::Row`] that are needed, borrowed.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Columns<'a> {
    platform: Option<Text<'a>>,
    bundle_identifier: Option<Text<'a>>,
    event_id: Option<Text<'a>>,
    error_type: Option<Text<'a>>,
    #[serde(deserialize_with = "flag")]
    is_fatal: Option<bool>,
    issue_id: Option<Text<'a>>,
    issue_subtitle: Option<Text<'a>>,
    #[serde(deserialize_with = "time")]
    event_timestamp: Option<Timestamp>,
    installation_uuid: Option<Text<'a>>,
    device: Option<Record<'a>>,
    operating_system: Option<Record<'a>>,
    application: Option<Record<'a>>,
    #[serde(deserialize_with = "list")]
    exceptions: Vec<Exception<Text<'a>, Unparsed<'a>>>,
    #[serde(deserialize_with = "list", alias = "error")]
    errors: Vec<NonFatal<Text<'a>, Unparsed<'a>>>,
    #[serde(deserialize_with = "list")]
    threads: Vec<Thread<Text<'a>, Unparsed<'a>>>,
}

/// A device, a system or an application.
#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    manufacturer: Option<Text<'a>>,
    model: Option<Text<'a>>,
    name: Option<Text<'a>>,
    display_version: Option<Text<'a>>,
    build_version: Option<Text<'a>>,
}

type Unparsed<'a> = Option<&'a RawValue>;

impl Columns<'_> {
    fn skimmed(self) -> Result<Skimmed, BadRow> {
        let [device, system, app] =
            [self.device, self.operating_system, self.application].map(Option::unwrap_or_default);
        let platform = export_row::platform(text(&self.platform), text(&system.name));
        let outline = Outline {
            on_apple: platform != Platform::Android,
            error_type: text(&self.error_type),
            is_fatal: self.is_fatal,
            issue_subtitle: text(&self.issue_subtitle),
            swift_message: None,
            exceptions: &self.exceptions,
            errors: &self.errors,
            threads: &self.threads,
        };
        let (kind, parts) = outline.crash().ok_or(BadRow::NoStack)?;

        // The build chooses the symbols, and the application's id may choose the app's frames.
        let (version, build) = (text(&app.display_version), text(&app.build_version));
        let ids = (text(&self.bundle_identifier), text(&self.issue_id), version, build);
        let shape = parts.iter().fold(hash((platform, kind, ids)), |shape, part| {
            let scripted = part.message.map(runtime::frames_in);
            hash((shape, part.exception_type, part.frames.map(RawValue::get), scripted))
        });
        let device = device_name(text(&device.manufacturer), text(&device.model));
        let system = system_name(text(&system.name), text(&system.display_version));
        Ok(Skimmed {
            event: text(&self.event_id).map(hash),
            shape,
            look: hash((&device, &system, parts.last().map(|root| root.message))),
            time: self.event_timestamp,
            user: text(&self.installation_uuid).map(hash),
            version: version.map(String::from),
            device,
            system,
        })
    }
}

/// A string that is copied only if it has escapes. Serde always copies a `Cow` in an `Option`.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl AsRef<str> for Text<'_> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}
