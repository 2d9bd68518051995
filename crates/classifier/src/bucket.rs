//! The one bucket that a crash belongs in. The first rule that fits wins.

use crashlane_schema::{Bucket, CommitId, Crash, Share};
use jiff::Timestamp;

use crate::{
    counted,
    systems::{System, by_major},
    trend::{NEW_DAYS, Spike, Trend, date, days_between},
};

/// A change this many days before the release can make a regression.
const RECENT_DAYS: i64 = 30;
const REGRESSION_BASE: u8 = 70;
/// An issue is known when it was seen on this many days of the window.
const KNOWN_DAYS: usize = 3;
const KNOWN_WINDOW_DAYS: i64 = 90;
/// A crash belongs to a device or system that has this much of it, given so many events and users.
const SPECIFIC_SHARE: f64 = 0.8;
const SPECIFIC_EVENTS: u64 = 10;
const SPECIFIC_USERS: u64 = 3;

/// The latest change to a suspect file.
pub struct Change {
    pub path: String,
    pub time: Timestamp,
    /// The time of the shipped commit, if that is known.
    pub released: Option<Timestamp>,
}

/// All that decides a bucket.
pub struct Case<'a> {
    pub crash: &'a Crash,
    pub trend: &'a Trend<'a>,
    /// Whether the app's code is on a stack, or is named by a message.
    pub is_implicated: bool,
    pub change: Option<&'a Change>,
    /// An earlier fix for this crash that the crashing release holds.
    pub shipped_fix: Option<&'a CommitId>,
    pub is_current: &'a dyn Fn(&System) -> bool,
}

pub struct Verdict {
    pub bucket: Bucket,
    pub reason: String,
    /// The priority before weight, reach and trend.
    pub base: u8,
}

impl Case<'_> {
    pub fn verdict(&self) -> Verdict {
        self.external()
            .or_else(|| self.regression())
            .or_else(|| self.device_specific())
            .or_else(|| self.known_open())
            .unwrap_or_else(|| self.none_of_these())
    }

    /// Frames without symbols may be the app's own, and no frames at all clear nobody.
    fn external(&self) -> Option<Verdict> {
        let crash = self.crash;
        let has_frames = crash.stacks.iter().any(|stack| !stack.frames.is_empty());
        (has_frames && crash.symbolicated && !self.is_implicated).then(|| Verdict {
            bucket: Bucket::External,
            reason: "It is in SDK or system code, and none of the app's is implicated.".to_owned(),
            base: 20,
        })
    }

    fn regression(&self) -> Option<Verdict> {
        if let Some(fix) = self.shipped_fix {
            let reason = format!("Back in a release that holds its fix {}.", fix.short());
            return Some(Verdict { bucket: Bucket::Regression, reason, base: REGRESSION_BASE });
        }
        let (why, change) = (self.comeback().or_else(|| self.newness())?, self.change?);
        let days = match change.released {
            Some(released) => days_between(date(change.time), date(released)),
            None => self.trend.age(date(change.time)),
        };
        let when = match (days.max(0).unsigned_abs(), change.released) {
            (0, Some(_)) => "on the day of the release".to_owned(),
            (0, None) => "today".to_owned(),
            (days, Some(_)) => format!("{} before the release", counted(days, "day")),
            (days, None) => format!("{} ago", counted(days, "day")),
        };
        let file = crashlane_checkout::file_name(&change.path);
        (days <= RECENT_DAYS).then(|| Verdict {
            bucket: Bucket::Regression,
            reason: format!("{why}, and {file} changed {when}."),
            base: REGRESSION_BASE,
        })
    }

    fn device_specific(&self) -> Option<Verdict> {
        let impact = &self.crash.impact;
        // One user's crashes are all on one device.
        if impact.events < SPECIFIC_EVENTS || impact.users.is_some_and(|it| it < SPECIFIC_USERS) {
            return None;
        }
        let majors = by_major(&impact.systems);
        let shares = impact.devices.iter().chain(&impact.systems);
        let mut shares = shares.chain(majors.iter().map(|(_, share)| share));
        let finding = shares.find_map(|share| concentration(share, impact.events))?;
        let (system, base) = match majors.first() {
            Some((system, _)) if (self.is_current)(system) => (format!("{system} is current"), 50),
            Some((system, _)) => (format!("{system} is not current"), 35),
            None => ("its OS is unknown".to_owned(), 35),
        };
        Some(Verdict {
            bucket: Bucket::DeviceSpecific,
            reason: format!("{finding}; {system}."),
            base,
        })
    }

    fn known_open(&self) -> Option<Verdict> {
        let days = self.trend.counts(0..KNOWN_WINDOW_DAYS).count();
        let (trend, base) = match self.trend.spike() {
            Some(Spike { peak, usual }) => {
                (format!("a spike of {peak} events in a day against a usual {usual:.1}"), 60)
            }
            None => ("no spike".to_owned(), 30),
        };
        let reason = format!("Seen on {days} of the last {KNOWN_WINDOW_DAYS} days, with {trend}.");
        (days >= KNOWN_DAYS).then_some(Verdict { bucket: Bucket::KnownOpen, reason, base })
    }

    fn none_of_these(&self) -> Verdict {
        let reason = match (self.comeback().or_else(|| self.newness()), self.trend.first_day()) {
            (Some(why), _) if self.change.is_some() => {
                format!("{why}, and no suspect file changed within {RECENT_DAYS} days.")
            }
            (Some(why), _) => format!("{why}, and no recent change to its code is known."),
            (None, first) => format!(
                "Seen{}, but on fewer than {KNOWN_DAYS} of the last {KNOWN_WINDOW_DAYS} days.",
                first.map(|day| format!(" since {day}")).unwrap_or_default()
            ),
        };
        Verdict { bucket: Bucket::New, reason, base: 40 }
    }

    /// The start of a sentence on why the issue is new.
    fn newness(&self) -> Option<String> {
        let impact = &self.crash.impact;
        // One event in the window is no lone report if the source knows of earlier ones.
        let is_lone =
            impact.events <= 1 && impact.days.len() <= 1 && impact.first_seen >= impact.last_seen;
        match self.trend.first_day() {
            _ if is_lone => Some("A lone report counts as new".to_owned()),
            None => Some("Reports with no date count as new".to_owned()),
            Some(day) => (self.trend.age(day) <= NEW_DAYS).then(|| format!("First seen on {day}")),
        }
    }

    /// The start of a sentence on why it is back after a fix.
    fn comeback(&self) -> Option<String> {
        if self.crash.impact.reopened {
            return Some("Its source says that it is back after being closed".to_owned());
        }
        let (stopped, returned) = self.trend.silence()?;
        (date(self.change?.released?) > stopped)
            .then(|| format!("Silent from {stopped} to {returned}, then back in a newer release"))
    }
}

/// It must pass its share of the app by two standard errors, or chance would explain it.
fn concentration(share: &Share, events: u64) -> Option<String> {
    let (of_app, total) = (share.of_app?.clamp(0.0, 1.0), events as f64);
    let of_crash = (share.events as f64 / total).min(1.0);
    let noise = 2.0 * (of_app * (1.0 - of_app) / total).sqrt();
    (of_crash >= SPECIFIC_SHARE && of_crash > of_app + noise).then(|| {
        let (name, of_crash, of_app) = (&share.name, of_crash * 100.0, of_app * 100.0);
        format!("{of_crash:.0}% of {events} events are on {name}, which is {of_app:.0}% of the app")
    })
}
