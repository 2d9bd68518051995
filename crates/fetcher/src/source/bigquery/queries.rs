//! The queries, their parameters and their rows. The SQL is in the files beside this one.

use std::collections::BTreeSet;

use anyhow::Result;
use crashlane_schema::CrashKind;
use gcp_bigquery_client::model::{
    query_parameter::QueryParameter, query_parameter_type::QueryParameterType,
    query_parameter_value::QueryParameterValue,
};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};
use serde::{Deserialize, de::DeserializeOwned};

use super::{client::Client, counts::Counts, table::Table};
use crate::{
    Allow, Thresholds,
    export_row::SWIFT_MESSAGE_KEY,
    group::MOST_SAMPLES,
    settings::{TREND_DAYS, days_before},
};

/// An event that arrives in the window counts in it, if it happened no longer before than this.
const LATE_DAYS: u16 = 30;
/// Of each dimension of a bug. It is more than the trend has days.
const MOST_VALUES: u32 = 100;
/// The app's own spread must reach the rare device on which a bug is common.
const MOST_APP_VALUES: u32 = 5000;

/// An issue's events that have the same kind, root exception and blamed function.
#[derive(Deserialize)]
pub struct Signature {
    pub key: String,
    pub issue: Option<String>,
    pub size: u64,
    /// Whether it could pass the thresholds by itself.
    pub is_wanted: bool,
    /// The commonest first.
    pub variants: Vec<Variant>,
}

/// Those of them in which Crashlytics sees the same stack.
#[derive(Deserialize)]
pub struct Variant {
    pub key: String,
    pub picks: Vec<Pick>,
}

#[derive(Deserialize)]
pub struct Pick {
    pub id: String,
    day: Date,
}

#[derive(Deserialize)]
pub struct Sample {
    pub id: String,
    /// As JSON, so that a bad one spoils no other.
    pub event: String,
}

#[derive(Clone, Copy)]
pub struct Queries<'a> {
    pub client: &'a Client<'a>,
    /// The batch table first.
    pub tables: &'a [Table],
    pub now: Timestamp,
    pub window: Timestamp,
    pub only_issue: Option<&'a str>,
}

impl Queries<'_> {
    /// All the app's crashes together. None if there are none.
    pub async fn all_crashes(self) -> Result<Option<Counts>> {
        Self { only_issue: None, ..self }.whole_app(Table::crash_columns, self.late_start()).await
    }

    pub async fn all_sessions(self, tables: &[Table]) -> Result<Option<Counts>> {
        let sessions = Queries { tables, only_issue: None, ..self };
        sessions.whole_app(Table::session_columns, self.window).await
    }

    async fn whole_app(
        self,
        columns: fn(&Table) -> String,
        start: Timestamp,
    ) -> Result<Option<Counts>> {
        let counted = "SELECT in_window, happened, arrived, version, manufacturer, model, system, \
                       system_version, 0 AS bug, FALSE AS is_guessed, '' AS installation FROM events";
        let sql = self.over_events(include_str!("counts.sql"), columns);
        let parameters = vec![value("most_values", "INT64", MOST_APP_VALUES)];
        Ok(self.rows(sql.replace("{counted}", counted), start, parameters).await?.pop())
    }

    /// The first `most`, those that matter most first.
    pub async fn signatures(self, thresholds: &Thresholds, most: u64) -> Result<Vec<Signature>> {
        let sql = self.over_events(include_str!("signatures.sql"), Table::crash_columns);
        let kinds = thresholds.kinds.as_deref().unwrap_or(&[CrashKind::Nonfatal]);
        let least_events = thresholds.events.max(thresholds.users).unwrap_or(1);
        let parameters = vec![
            value("least_events", "INT64", least_events),
            value("wants_nonfatal", "BOOL", kinds.contains(&CrashKind::Nonfatal)),
            value("most_rows", "INT64", most),
        ];
        let sql = sql.replace("{most_samples}", &MOST_SAMPLES.to_string());
        self.rows(sql, self.late_start(), parameters).await
    }

    pub async fn samples(self, picks: &[&Pick], allow: &Allow) -> Result<Vec<Sample>> {
        let on_their_days = "AND DATE(t.event_timestamp) IN UNNEST(@days)";
        let tables = self.union(|table| table.sample_columns(allow), on_their_days);
        let days: BTreeSet<Date> = picks.iter().map(|pick| pick.day).collect();
        // A plain bound as well, which prunes partitions of any kind.
        let midnight = |day: &Date| Offset::UTC.to_timestamp(day.at(0, 0, 0, 0)).ok();
        let start = days.first().and_then(midnight).unwrap_or(self.trend_start());
        let keys = allow.custom_keys.iter().map(String::as_str).chain([SWIFT_MESSAGE_KEY]);
        let parameters = vec![
            list("ids", "STRING", picks.iter().map(|pick| &pick.id)),
            list("days", "DATE", days),
            list("custom_keys", "STRING", keys),
        ];
        self.rows(include_str!("samples.sql").replace("{tables}", &tables), start, parameters).await
    }

    /// `bugs` numbers the bug that each signature's or variant's key belongs to.
    pub async fn counts(self, bugs: &[(&str, usize)]) -> Result<Vec<Counts>> {
        let sql = self.over_events(include_str!("counts.sql"), Table::crash_columns);
        let parameters = vec![
            list("keys", "STRING", bugs.iter().map(|(key, _)| key)),
            list("bugs", "INT64", bugs.iter().map(|(_, bug)| bug)),
            value("most_values", "INT64", MOST_VALUES),
        ];
        let sql = sql.replace("{counted}", include_str!("bugs.sql"));
        self.rows(sql, self.trend_start(), parameters).await
    }

    fn trend_start(self) -> Timestamp {
        days_before(self.now, TREND_DAYS)
    }

    fn late_start(self) -> Timestamp {
        days_before(self.window, LATE_DAYS).max(self.trend_start())
    }

    fn over_events(self, sql: &str, columns: fn(&Table) -> String) -> String {
        let events = include_str!("events.sql").replace("{tables}", &self.union(columns, ""));
        sql.replace("{events}", &events)
    }

    /// The filters stand beside each table, where BigQuery uses them to skip what it would bill.
    fn union(self, columns: impl Fn(&Table) -> String, filter: &str) -> String {
        let issue = if self.only_issue.is_some() { "AND t.issue_id = @issue" } else { "" };
        let select = |(place, table): (usize, &Table)| {
            format!(
                "SELECT {place} AS place, {}\nFROM `{}` AS t\n\
                 WHERE t.event_timestamp >= @scan_start {issue} {filter}",
                columns(table),
                table.name
            )
        };
        self.tables.iter().enumerate().map(select).collect::<Vec<_>>().join("\nUNION ALL\n")
    }

    async fn rows<T: DeserializeOwned>(
        self,
        sql: String,
        scan_start: Timestamp,
        mut parameters: Vec<QueryParameter>,
    ) -> Result<Vec<T>> {
        let times = [
            ("scan_start", scan_start),
            ("late_start", self.late_start()),
            ("window_start", self.window),
            // Where the time of arrival is unknown, a wrong clock would count every night.
            ("latest", self.now.checked_add(SignedDuration::from_hours(24))?),
        ];
        let stamp = |time: Timestamp| time.strftime("%F %T%.6f+00:00").to_string();
        parameters.extend(times.map(|(name, time)| value(name, "TIMESTAMP", stamp(time))));
        parameters.extend(self.only_issue.map(|issue| value("issue", "STRING", issue)));
        self.client.rows(sql, parameters).await
    }
}

fn value(name: &str, kind: &str, value: impl ToString) -> QueryParameter {
    QueryParameter {
        name: Some(name.to_owned()),
        parameter_type: Some(QueryParameterType { r#type: kind.to_owned(), ..Default::default() }),
        parameter_value: Some(scalar(value)),
    }
}

fn list(name: &str, kind: &str, items: impl IntoIterator<Item: ToString>) -> QueryParameter {
    let item = QueryParameterType { r#type: kind.to_owned(), ..Default::default() };
    QueryParameter {
        name: Some(name.to_owned()),
        parameter_type: Some(QueryParameterType {
            r#type: "ARRAY".to_owned(),
            array_type: Some(Box::new(item)),
            ..Default::default()
        }),
        parameter_value: Some(QueryParameterValue {
            array_values: Some(items.into_iter().map(scalar).collect()),
            ..Default::default()
        }),
    }
}

fn scalar(value: impl ToString) -> QueryParameterValue {
    QueryParameterValue { value: Some(value.to_string()), ..Default::default() }
}
