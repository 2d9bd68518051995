//! The one bucket that a crash belongs in. The first rule that fits wins.

use crashlane_schema::{Bucket, Crash, Impact};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::counted;

/// An issue is new for this many days after it is first seen.
const NEW_DAYS: i64 = 7;
/// A change this many days before the release can make a regression.
const RECENT_DAYS: i64 = 30;
/// An issue is known when it was seen on this many days of the window.
const KNOWN_DAYS: usize = 3;
const KNOWN_WINDOW_DAYS: i64 = 90;
/// A spike is today or yesterday with this many events, and this many times the usual.
const SPIKE_EVENTS: u64 = 10;
const SPIKE_FACTOR: f64 = 3.0;
/// The days before yesterday that say what is usual.
const USUAL_DAYS: i64 = 14;

/// The latest change to a suspect file.
pub struct Change {
    pub path: String,
    pub time: Timestamp,
    /// The time of the shipped commit, if that is known.
    pub released: Option<Timestamp>,
}

pub struct Verdict {
    pub bucket: Bucket,
    pub reason: String,
    /// The priority before weight and reach.
    pub base: u8,
}

pub fn choose(crash: &Crash, change: Option<&Change>, now: Timestamp) -> Verdict {
    let newness = newness(&crash.impact, now);
    external(crash)
        .or_else(|| regression(newness.as_deref().ok()?, change?, now))
        .or_else(|| known_open(&crash.impact, now))
        .unwrap_or_else(|| {
            let reason = match newness {
                Ok(why) if change.is_some() => {
                    format!("{why}, and no suspect file changed within {RECENT_DAYS} days.")
                }
                Ok(why) => format!("{why}, and no recent change to its code is known."),
                Err(why) => format!(
                    "{why}, but on fewer than {KNOWN_DAYS} of the last {KNOWN_WINDOW_DAYS} days."
                ),
            };
            Verdict { bucket: Bucket::New, reason, base: 40 }
        })
}

/// Frames without symbols may be the app's own, and no frames at all clear nobody.
fn external(crash: &Crash) -> Option<Verdict> {
    let has_frames = crash.stacks.iter().any(|stack| !stack.frames.is_empty());
    (has_frames && crash.symbolicated && crash.app_stack().is_none()).then(|| Verdict {
        bucket: Bucket::External,
        reason: "Every frame is in SDK or system code.".to_owned(),
        base: 20,
    })
}

fn regression(newness: &str, change: &Change, now: Timestamp) -> Option<Verdict> {
    let days = days_between(date(change.time), date(change.released.unwrap_or(now))).max(0);
    let when = match (days.unsigned_abs(), change.released) {
        (0, Some(_)) => "on the day of the release".to_owned(),
        (0, None) => "today".to_owned(),
        (days, Some(_)) => format!("{} before the release", counted(days, "day")),
        (days, None) => format!("{} ago", counted(days, "day")),
    };
    (days <= RECENT_DAYS).then(|| Verdict {
        bucket: Bucket::Regression,
        reason: format!("{newness}, and {} changed {when}.", change.path),
        base: 70,
    })
}

fn known_open(impact: &Impact, now: Timestamp) -> Option<Verdict> {
    let events_aged = |ages: std::ops::Range<i64>| {
        let age = move |day| days_between(day, date(now));
        let days = impact.days.iter().filter(move |day| ages.contains(&age(day.day)));
        days.map(|day| day.events).filter(|&events| events > 0)
    };
    let days = events_aged(0..KNOWN_WINDOW_DAYS).count();
    if days < KNOWN_DAYS {
        return None;
    }
    let peak = events_aged(0..2).max().unwrap_or(0);
    let usual =
        events_aged(2..2 + USUAL_DAYS).fold(0, u64::saturating_add) as f64 / USUAL_DAYS as f64;
    let (trend, base) = if peak >= SPIKE_EVENTS && peak as f64 >= SPIKE_FACTOR * usual {
        (format!("a spike of {peak} events in a day against a usual {usual:.1}"), 60)
    } else {
        ("no spike".to_owned(), 30)
    };
    let reason = format!("Seen on {days} of the last {KNOWN_WINDOW_DAYS} days, with {trend}.");
    Some(Verdict { bucket: Bucket::KnownOpen, reason, base })
}

/// The start of a sentence on why the issue is new, or on why it is not.
fn newness(impact: &Impact, now: Timestamp) -> Result<String, String> {
    match impact.first_seen.map(date).or(impact.days.first().map(|first| first.day)) {
        _ if impact.events <= 1 => Ok("A lone report counts as new".to_owned()),
        None => Ok("Reports with no date count as new".to_owned()),
        Some(day) if days_between(day, date(now)) <= NEW_DAYS => Ok(format!("First seen on {day}")),
        Some(day) => Err(format!("Seen since {day}")),
    }
}

fn date(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

fn days_between(earlier: Date, later: Date) -> i64 {
    later.duration_since(earlier).as_hours() / 24
}
