//! The API's answers. It leaves out zeros and empty lists, and writes counts as strings.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_schema::{
    CrashKind::{Anr, Crash, Native, Nonfatal, Oom},
    Release,
};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::Deserialize;

use crate::{
    event::Event,
    export_row::{
        Application, Breadcrumb, Device, Exception, KeyValue, Log, NonFatal, Row, System, Thread,
        device_name, filled, system_name, values::integer,
    },
    source::service::Issue,
    stamp,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    pub groups: Vec<Group>,
    pub next_page_token: String,
}

/// The events that have one value of a report's dimension.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Group {
    issue: Option<IssueRecord>,
    variant: Option<Variant>,
    version: Option<Application>,
    device: Option<Device>,
    operating_system: Option<System>,
    metrics: Vec<Metrics>,
    subgroups: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IssueRecord {
    id: Option<String>,
    subtitle: Option<String>,
    error_type: Option<String>,
    state: Option<String>,
    uri: Option<String>,
    first_seen_time: Option<Timestamp>,
    last_seen_time: Option<Timestamp>,
    signals: Vec<Signal>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Signal {
    signal: String,
}

#[derive(Deserialize)]
struct Variant {
    id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metrics {
    start_time: Option<Timestamp>,
    #[serde(deserialize_with = "integer")]
    events_count: Option<i128>,
    #[serde(deserialize_with = "integer")]
    impacted_users_count: Option<i128>,
}

fn count(number: Option<i128>) -> Option<u64> {
    number?.try_into().ok()
}

impl Group {
    pub fn events(&self) -> u64 {
        self.metrics.iter().filter_map(|metrics| count(metrics.events_count)).sum()
    }

    pub fn days(&self) -> impl Iterator<Item = (Date, u64)> {
        self.metrics.iter().filter_map(|metrics| {
            let day = TimeZone::UTC.to_datetime(metrics.start_time?).date();
            Some((day, count(metrics.events_count).filter(|&events| events > 0)?))
        })
    }

    pub fn is_set_aside(&self) -> bool {
        let state = self.issue.as_ref().and_then(|issue| issue.state.as_deref());
        matches!(state, Some("CLOSED" | "MUTED"))
    }

    pub fn issue(&self) -> Option<Issue> {
        let issue = self.issue.as_ref()?;
        Some(Issue {
            id: issue.id.clone()?,
            kinds: match issue.error_type.as_deref() {
                Some("FATAL") | None => &[Crash, Native, Oom],
                Some("ANR") => &[Anr],
                Some(_) => &[Nonfatal],
            },
            events: self.events(),
            users: count(self.metrics.first()?.impacted_users_count),
            first_seen: issue.first_seen_time,
            last_seen: issue.last_seen_time,
            reopened: issue.signals.iter().any(|it| it.signal == "SIGNAL_REGRESSED"),
            link: issue.uri.clone(),
            is_watched: false,
        })
    }

    /// The builds under it that have events.
    pub fn builds(&self) -> Vec<Release> {
        let own = self.version.as_ref().filter(|_| self.events() > 0).and_then(|it| {
            Some(Release {
                version: it.display_version.clone()?,
                build: Some(it.build_version.clone()?),
            })
        });
        own.into_iter().chain(self.subgroups.iter().flat_map(Self::builds)).collect()
    }

    pub fn variant(&self) -> Option<&str> {
        filled(self.variant.as_ref()?.id.as_deref())
    }

    /// Counts the finest groups: models rather than their maker, a system's versions rather than it.
    pub fn count_into(&self, counts: &mut BTreeMap<String, u64>) {
        let named = || self.subgroups.iter().filter(|group| group.name().is_some());
        // A version's own count is whole, which that of its builds need not be.
        let is_version = self.version.is_some() && self.name().is_some();
        if !is_version && named().next().is_some() {
            named().for_each(|group| group.count_into(counts));
        } else if let Some(name) = self.name().filter(|_| self.events() > 0) {
            *counts.entry(name).or_default() += self.events();
        }
    }

    fn name(&self) -> Option<String> {
        match (&self.version, &self.device, &self.operating_system) {
            (Some(version), ..) => filled(version.display_version.clone()),
            (_, Some(it), _) => device_name(it.manufacturer.as_deref(), it.model.as_deref()),
            (_, _, Some(it)) => system_name(it.name.as_deref(), it.display_version.as_deref()),
            _ => None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Events {
    pub events: Vec<EventRecord>,
}

/// A row of the BigQuery export, under other names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EventRecord {
    platform: Option<String>,
    bundle_or_package: Option<String>,
    build_stamp: String,
    event_time: Option<Timestamp>,
    issue: IssueRecord,
    issue_subtitle: Option<String>,
    device: Option<Device>,
    operating_system: Option<System>,
    version: Option<Application>,
    custom_keys: BTreeMap<String, String>,
    logs: Vec<Log>,
    breadcrumbs: Vec<BreadcrumbRecord>,
    exceptions: Vec<Exception>,
    errors: Vec<NonFatal>,
    threads: Vec<Thread>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BreadcrumbRecord {
    title: Option<String>,
    params: BTreeMap<String, String>,
}

impl EventRecord {
    pub fn into_event(self) -> Result<Event> {
        let pairs = |map: BTreeMap<String, String>| -> Vec<KeyValue> {
            let pair = |(key, value)| KeyValue { key: Some(key), value: Some(value) };
            map.into_iter().map(pair).collect()
        };
        let breadcrumb =
            |it: BreadcrumbRecord| Breadcrumb { name: it.title, params: pairs(it.params) };
        let row = Row {
            platform: self.platform,
            bundle_identifier: self.bundle_or_package,
            error_type: self.issue.error_type,
            issue_subtitle: self.issue_subtitle.or(self.issue.subtitle),
            event_timestamp: self.event_time,
            device: self.device,
            operating_system: self.operating_system,
            application: self.version,
            custom_keys: pairs(self.custom_keys),
            logs: self.logs,
            breadcrumbs: self.breadcrumbs.into_iter().map(breadcrumb).collect(),
            exceptions: self.exceptions,
            errors: self.errors,
            threads: self.threads,
            ..Row::default()
        };
        let mut event = row.into_event()?;
        event.details.revision = stamp::in_text(&self.build_stamp);
        Ok(event)
    }
}
