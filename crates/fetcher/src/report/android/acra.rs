//! ACRA's reports, as JSON or as a list of `KEY=value`. Only the fields that are named here pass.

use std::borrow::Cow;

use crashlane_schema::{CrashKind, Platform, Release};
use crashlane_trace::{TooLarge, jvm::parse, paste, repair};
use serde_json::{Map, Value};

use super::{Found, jvm};
use crate::{
    event::{Details, Event},
    report::{Json, header},
    stamp,
};

/// Every field that ACRA has, since each one ends the value above it.
const FIELDS: &str = "
    REPORT_ID APP_VERSION_CODE APP_VERSION_NAME PACKAGE_NAME FILE_PATH PHONE_MODEL ANDROID_VERSION
    BUILD BRAND PRODUCT TOTAL_MEM_SIZE AVAILABLE_MEM_SIZE BUILD_CONFIG CUSTOM_DATA STACK_TRACE
    STACK_TRACE_HASH INITIAL_CONFIGURATION CRASH_CONFIGURATION DISPLAY USER_COMMENT
    USER_APP_START_DATE USER_CRASH_DATE DUMPSYS_MEMINFO DROPBOX LOGCAT EVENTSLOG RADIOLOG IS_SILENT
    DEVICE_ID INSTALLATION_ID USER_EMAIL DEVICE_FEATURES ENVIRONMENT SETTINGS_SYSTEM SETTINGS_SECURE
    SETTINGS_GLOBAL SHARED_PREFERENCES APPLICATION_LOG MEDIA_CODEC_LIST THREAD_DETAILS USER_IP";
/// These also stand inside `BUILD`, so a second one does not start another report.
const NESTED_FIELDS: [&str; 3] = ["BRAND", "PRODUCT", "DISPLAY"];

pub(in crate::report) fn events(json: &Json<'_>) -> Result<Vec<Event>, TooLarge> {
    json.value.as_object().map_or(Ok(Vec::new()), report)
}

/// The events in the text's lists, and the text with blank lines in place of those lists.
pub(super) fn take_lists(text: &str) -> Result<(Vec<Found>, Cow<'_, str>), TooLarge> {
    if !text.contains("STACK_TRACE") {
        return Ok((Vec::new(), Cow::Borrowed(text)));
    }
    let (mut found, mut left) = (Vec::new(), String::new());
    let (mut rest, mut line) = (text, 0);
    while !rest.is_empty() {
        let (fields, len) = list(rest);
        let (taken, events) = (&rest[..len], report(&fields)?);
        let line_breaks = taken.matches('\n').count();
        left.push_str(&if events.is_empty() { taken.to_owned() } else { "\n".repeat(line_breaks) });
        found.extend(events.into_iter().map(|event| Found { line, event }));
        (rest, line) = (&rest[len..], line + line_breaks);
    }
    Ok((found, Cow::Owned(left)))
}

/// The list that starts `text`, and its length. Where none does, the first line's length.
fn list(text: &str) -> (Map<String, Value>, usize) {
    let (mut fields, mut len) = (Vec::<(&str, String)>::new(), 0);
    for raw in text.split_inclusive('\n') {
        let line = paste::unquoted(raw);
        let field =
            line.split_once('=').map(|(key, value)| (key.trim_matches([' ', '\t', '`']), value));
        let field = field.filter(|(key, _)| FIELDS.split_whitespace().any(|name| name == *key));
        let is_repeated = field.is_some_and(|(key, _)| fields.iter().any(|(name, _)| *name == key));
        match (field, fields.last_mut()) {
            (Some((key, _)), _) if is_repeated && !NESTED_FIELDS.contains(&key) => break,
            (Some((key, value)), _) if !is_repeated => fields.push((key, value.to_owned())),
            (_, None) => return (Map::new(), raw.len()),
            _ if line.trim_start().starts_with("```") => break,
            (_, Some((_, value))) => value.push_str(line),
        }
        len += raw.len();
    }
    (fields.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect(), len)
}

fn report(fields: &Map<String, Value>) -> Result<Vec<Event>, TooLarge> {
    let Some(text) = fields.get("STACK_TRACE").and_then(Value::as_str) else {
        return Ok(Vec::new());
    };
    // A report that was saved as Java properties escapes its colons.
    let text = repair::reflowed(&paste::plain(text)).replace("\\:", ":");
    let mut traces = parse(&text)?;
    if traces.is_empty() {
        traces = parse(&format!("Fatal Exception: {}", text.trim_start()))?;
    }
    let mut events: Vec<Event> = traces.into_iter().map(|trace| jvm::found(trace).event).collect();
    if let Some(event) = events.first_mut() {
        (event.platform, event.details) = (Platform::Android, details(fields));
        if fields.get("IS_SILENT").and_then(first_line).is_some_and(|silent| silent == "true") {
            event.kind = CrashKind::Nonfatal;
        }
    }
    Ok(events)
}

fn details(fields: &Map<String, Value>) -> Details {
    let text = |key: &str| fields.get(key).and_then(first_line);
    let word = |key: &str| header::word(&text(key)?, "._-+ ()");
    let release = |version| Release { version, build: word("APP_VERSION_CODE") };
    let build = fields.get("BUILD_CONFIG").map(custom_keys).unwrap_or_default();
    Details {
        revision: build.iter().find_map(|(key, value)| stamp::of_key(key, value)),
        application: word("PACKAGE_NAME"),
        release: word("APP_VERSION_NAME").map(release),
        session: word("REPORT_ID"),
        user: word("INSTALLATION_ID"),
        time: text("USER_CRASH_DATE").and_then(|time| time.parse().ok()),
        device: word("PHONE_MODEL").map(|model| header::device(word("BRAND"), model)),
        system: word("ANDROID_VERSION").map(|version| format!("Android {version}")),
        custom_keys: fields.get("CUSTOM_DATA").map(custom_keys).unwrap_or_default(),
        ..Details::default()
    }
}

fn first_line(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.lines().next()?.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => {
            Some(value.to_string().trim_end_matches(".0").to_owned())
        }
        _ => None,
    }
}

fn custom_keys(data: &Value) -> Vec<(String, String)> {
    if let Some(keys) = data.as_object() {
        return keys
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), first_line(value)?)))
            .collect();
    }
    let pairs = data.as_str().unwrap_or_default().lines().filter_map(|line| line.split_once('='));
    pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect()
}
