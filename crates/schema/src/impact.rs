//! How often a crash happens, and to whom. Counts only: nothing here names a user.

use jiff::{Timestamp, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    /// Within the app's window, as are the users and the shares.
    pub events: u64,
    /// Null when the source does not say.
    pub users: Option<u64>,
    /// True when the source counts other groups than this bug: the counts are then shared out by
    /// its samples, and users are the least that there can be.
    pub estimated: bool,
    /// Oldest first. Events that name no version are in `events` alone.
    pub versions: Vec<Share>,
    /// The commonest first, such as `Google Pixel 8`.
    pub devices: Vec<Share>,
    /// The commonest first, such as `Android 15`.
    pub systems: Vec<Share>,
    /// What each share's `of_app` is a fraction of.
    pub baseline: Option<Baseline>,
    /// Oldest first. A service gives up to 90 days.
    pub days: Vec<DailyEvents>,
    #[schemars(with = "Option<String>")]
    pub first_seen: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub last_seen: Option<Timestamp>,
    /// True when the source says that it came back after being closed.
    #[serde(default)]
    pub reopened: bool,
}

/// The events that had one value of some dimension, such as one app version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub name: String,
    pub events: u64,
    /// The fraction of the whole app that has this value, from 0 to 1.
    pub of_app: Option<f64>,
    /// Each day's distinct users, added up. Only BigQuery counts them, and only for a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_days: Option<u64>,
}

worded_enum! {
    pub enum Baseline {
        /// All the app's sessions.
        Sessions = "sessions",
        /// The events of all the app's crashes, where the source knows no sessions.
        Events = "events",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DailyEvents {
    /// In UTC.
    #[schemars(with = "String")]
    pub day: Date,
    pub events: u64,
}

/// How a crash's daily counts stood on the day of its triage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WeeklyTrend {
    pub direction: Direction,
    /// Events in the last seven days, today included.
    pub this_week: u64,
    /// Events in the seven days before those.
    pub last_week: u64,
}

worded_enum! {
    pub enum Direction {
        /// Too young to have two whole weeks to compare.
        New = "new",
        Spiking = "spiking",
        Rising = "rising",
        Steady = "steady",
        Falling = "falling",
        /// No event for over a week.
        Quiet = "quiet",
    }
}

/// A count as people read it: `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
