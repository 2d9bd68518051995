//! One row of Crashlytics' BigQuery export, as JSON, and the event that it stands for.
//!
//! Only the columns named here are read. The REST API has the same records under other names, so
//! the nested ones accept both spellings, and its reader can fill a [`Row`].

mod frames;
mod stacks;
pub mod values;

use anyhow::{Context, Result, ensure};
use crashlane_schema::{Platform, Release};
use crashlane_trace::{MAX_CAUSES, TooLarge};
use jiff::Timestamp;
use serde::Deserialize;

use crate::event::{Details, Event};
pub use stacks::{Exception, NonFatal, Outline, Thread, text};
use values::{flag, list, time};

/// The custom key in which Apple's SDK keeps the text of Swift's `fatalError`.
pub const SWIFT_MESSAGE_KEY: &str = "crash_info_entry_0";
pub const NO_STACK: &str = "it has no exceptions, errors or threads";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Row {
    pub platform: Option<String>,
    pub bundle_identifier: Option<String>,
    pub event_id: Option<String>,
    pub error_type: Option<String>,
    /// Consulted only where `error_type` is absent.
    #[serde(deserialize_with = "flag")]
    pub is_fatal: Option<bool>,
    pub issue_id: Option<String>,
    pub issue_subtitle: Option<String>,
    #[serde(deserialize_with = "time")]
    pub event_timestamp: Option<Timestamp>,
    pub installation_uuid: Option<String>,
    pub device: Option<Device>,
    pub operating_system: Option<System>,
    pub application: Option<Application>,
    #[serde(deserialize_with = "list")]
    pub custom_keys: Vec<KeyValue>,
    #[serde(deserialize_with = "list")]
    pub logs: Vec<Log>,
    #[serde(deserialize_with = "list")]
    pub breadcrumbs: Vec<Breadcrumb>,
    #[serde(deserialize_with = "list")]
    pub exceptions: Vec<Exception>,
    #[serde(deserialize_with = "list", alias = "error")]
    pub errors: Vec<NonFatal>,
    #[serde(deserialize_with = "list")]
    pub threads: Vec<Thread>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Device {
    pub manufacturer: Option<String>,
    pub model: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct System {
    #[serde(alias = "os")]
    pub name: Option<String>,
    #[serde(alias = "displayVersion")]
    pub display_version: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Application {
    #[serde(alias = "displayVersion")]
    pub display_version: Option<String>,
    #[serde(alias = "buildVersion")]
    pub build_version: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct KeyValue {
    pub key: Option<String>,
    pub value: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Log {
    pub message: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Breadcrumb {
    pub name: Option<String>,
    #[serde(deserialize_with = "list")]
    pub params: Vec<KeyValue>,
}

impl Row {
    /// An error quotes nothing from the row.
    pub fn into_event(self) -> Result<Event> {
        ensure!(self.exceptions.len() <= MAX_CAUSES, TooLarge::Causes);
        let system = self.operating_system.as_ref().and_then(|system| system.name.as_deref());
        let platform = platform(self.platform.as_deref(), system);
        let on_apple = platform != Platform::Android;
        let swift = self.custom_keys.iter().find(|it| it.key.as_deref() == Some(SWIFT_MESSAGE_KEY));
        let outline = Outline {
            on_apple,
            error_type: self.error_type.as_deref(),
            is_fatal: self.is_fatal,
            issue_subtitle: self.issue_subtitle.as_deref(),
            swift_message: swift.and_then(|it| it.value.as_deref()),
            exceptions: &self.exceptions,
            errors: &self.errors,
            threads: &self.threads,
        };
        let (kind, parts) = outline.crash().context(NO_STACK)?;
        let stacks = parts.into_iter().map(|part| part.into_stack(on_apple)).collect();
        let release = self.application.and_then(|application| {
            let version = filled(application.display_version)?;
            Some(Release { version, build: filled(application.build_version) })
        });
        let (device, system) =
            (self.device.unwrap_or_default(), self.operating_system.unwrap_or_default());
        let details = Details {
            application: filled(self.bundle_identifier),
            release,
            issue: filled(self.issue_id),
            session: filled(self.event_id),
            user: filled(self.installation_uuid),
            time: self.event_timestamp,
            device: device_name(device.manufacturer.as_deref(), device.model.as_deref()),
            system: system_name(system.name.as_deref(), system.display_version.as_deref()),
            custom_keys: self.custom_keys.into_iter().filter_map(KeyValue::pair).collect(),
            logs: self.logs.into_iter().filter_map(|log| log.message).collect(),
            breadcrumbs: self.breadcrumbs.into_iter().map(Breadcrumb::line).collect(),
            ..Details::default()
        };
        Ok(Event { stacks, kind, platform, details })
    }
}

/// The export calls every Apple platform `IOS`, and a query may have left that column out.
pub fn platform(column: Option<&str>, system: Option<&str>) -> Platform {
    let said =
        |name: &str| column.into_iter().chain(system).any(|it| it.eq_ignore_ascii_case(name));
    if said("macos") {
        Platform::Macos
    } else if ["ios", "ipados", "tvos", "watchos", "visionos"].into_iter().any(said) {
        Platform::Ios
    } else {
        Platform::Android
    }
}

impl KeyValue {
    fn pair(self) -> Option<(String, String)> {
        self.key.zip(self.value)
    }
}

impl Breadcrumb {
    /// `screen_view firebase_screen_class=CartActivity`.
    fn line(self) -> String {
        let params = self.params.into_iter().filter_map(KeyValue::pair);
        let words = self.name.into_iter().chain(params.map(|(key, value)| key + "=" + &value));
        words.collect::<Vec<_>>().join(" ")
    }
}

/// `Google Pixel 8`: the parts that are neither null nor empty, with a space between them.
pub fn device_name(manufacturer: Option<&str>, model: Option<&str>) -> Option<String> {
    spaced([manufacturer, model])
}

/// `Android 15`, joined as a device's name is.
pub fn system_name(name: Option<&str>, version: Option<&str>) -> Option<String> {
    spaced([name, version])
}

fn spaced(parts: [Option<&str>; 2]) -> Option<String> {
    match parts.map(filled) {
        [Some(first), Some(second)] => Some([first, second].join(" ")),
        [first, second] => first.or(second).map(String::from),
    }
}

/// The export has both nulls and empty strings for what it does not know.
pub fn filled<T: AsRef<str>>(text: Option<T>) -> Option<T> {
    text.filter(|text| !text.as_ref().is_empty())
}

#[cfg(test)]
mod tests;
