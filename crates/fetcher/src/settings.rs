//! What one app's configuration says to the Fetcher, whatever its source.

use crashlane_schema::{Crash, CrashKind};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far back the daily trend goes, and so the longest window.
pub const TREND_DAYS: u16 = 90;
const SERVICE_WINDOW_DAYS: u16 = 7;

/// Which crashes a run takes. With none set, a crash counts from its first occurrence.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Thresholds {
    /// The fewest events in the window that count.
    pub events: Option<u64>,
    /// The fewest users in the window. Where users are not counted, each event counts as one.
    pub users: Option<u64>,
    /// The kinds of crash that count. All, when absent.
    #[schemars(length(min = 1))]
    pub kinds: Option<Vec<CrashKind>>,
    /// Events and users are counted over this many days: by default 7, and no limit for files.
    #[schemars(range(min = 1, max = TREND_DAYS))]
    pub window_days: Option<u16>,
}

/// The free-form data that may pass, masked. Nothing does by default.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    /// The names of the custom keys that pass. In Sentry, tags and `extra`.
    pub custom_keys: Vec<String>,
    /// Whether the last 30 lines of the log pass.
    pub logs: bool,
    /// Whether the last 30 breadcrumbs pass.
    pub breadcrumbs: bool,
}

impl Thresholds {
    pub fn check(&self) -> anyhow::Result<()> {
        let is_in_range = self.window_days.is_none_or(|days| (1..=TREND_DAYS).contains(&days));
        anyhow::ensure!(is_in_range, "`window_days` must be from 1 to {TREND_DAYS}");
        anyhow::ensure!(
            self.kinds != Some(Vec::new()),
            "`kinds` is empty, so nothing would pass; leave it out for all"
        );
        Ok(())
    }

    /// Where a service's window starts.
    pub(crate) fn service_window(&self, now: Timestamp) -> Timestamp {
        days_before(now, self.window_days.unwrap_or(SERVICE_WINDOW_DAYS))
    }

    /// Files were put there to be read, so they have no window unless one is set.
    pub(crate) fn file_window(&self, now: Timestamp) -> Option<Timestamp> {
        self.window_days.map(|days| days_before(now, days))
    }

    pub(crate) fn admit(&self, crash: &Crash) -> bool {
        self.admit_issue(crash.impact.events, crash.impact.users, &[crash.kind])
    }

    /// Whether counts pass whose events are of one of `kinds`.
    pub(crate) fn admit_issue(&self, events: u64, users: Option<u64>, kinds: &[CrashKind]) -> bool {
        // Where users are not counted, each event may be another's.
        events >= self.events.unwrap_or(1).max(1)
            && users.unwrap_or(events) >= self.users.unwrap_or(0)
            && self.kinds.as_ref().is_none_or(|wanted| kinds.iter().any(|it| wanted.contains(it)))
    }
}

pub(crate) fn days_before(now: Timestamp, days: u16) -> Timestamp {
    now.checked_sub(SignedDuration::from_hours(24 * i64::from(days))).unwrap_or(Timestamp::MIN)
}
