//! What a crash's daily counts say: how old it is, and whether it is rising, quiet or back.

use std::ops::Range;

use crashlane_schema::{Direction, Impact, WeeklyTrend};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

/// An issue is new for this many days after it is first seen or comes back, and quiet after as
/// many without an event.
pub const NEW_DAYS: i64 = 7;
/// A spike is today or yesterday with this many events, and this many times the usual.
const SPIKE_EVENTS: u64 = 10;
const SPIKE_FACTOR: f64 = 3.0;
/// The days before yesterday, or before a silence, that say what is usual.
const USUAL_DAYS: i64 = 14;
/// A crash has stopped when it is silent this long, after this many days with events.
const SILENT_DAYS: i64 = 21;
const REGULAR_DAYS: usize = 3;
/// One week differs from another when it has this many events, and this many times the other's.
const CHANGE_EVENTS: u64 = 10;
const CHANGE_FACTOR: f64 = 1.5;

pub struct Trend<'a> {
    impact: &'a Impact,
    today: Date,
}

pub struct Spike {
    pub peak: u64,
    pub usual: f64,
}

impl<'a> Trend<'a> {
    pub fn new(impact: &'a Impact, now: Timestamp) -> Self {
        Self { impact, today: date(now) }
    }

    pub fn age(&self, day: Date) -> i64 {
        days_between(day, self.today)
    }

    pub fn first_day(&self) -> Option<Date> {
        self.impact.first_seen.map(date).or(self.impact.days.first().map(|first| first.day))
    }

    /// The counts of the days with events, among those of these ages.
    pub fn counts(&self, ages: Range<i64>) -> impl Iterator<Item = u64> {
        let days = self.impact.days.iter().filter(move |day| ages.contains(&self.age(day.day)));
        days.map(|day| day.events).filter(|&events| events > 0)
    }

    pub fn spike(&self) -> Option<Spike> {
        let peak = self.counts(0..2).max()?;
        // Days before it existed would make any young, steady crash a spike.
        let days = (self.age(self.first_day()?) - 1).clamp(1, USUAL_DAYS);
        let usual = self.counts(2..2 + days).fold(0, u64::saturating_add) as f64 / days as f64;
        (peak >= SPIKE_EVENTS && peak as f64 >= SPIKE_FACTOR * usual)
            .then_some(Spike { peak, usual })
    }

    pub fn weekly(&self) -> Option<WeeklyTrend> {
        if self.impact.events <= 1 || self.impact.days.is_empty() {
            return None;
        }
        let [this_week, last_week] =
            [0..7, 7..14].map(|ages| self.counts(ages).fold(0, u64::saturating_add));
        let exceeds = |more: u64, less: u64| {
            more >= CHANGE_EVENTS && more as f64 >= CHANGE_FACTOR * less as f64
        };
        let direction = if self.quiet_days().is_some() {
            Direction::Quiet
        } else if self.spike().is_some() {
            Direction::Spiking
        } else if exceeds(last_week, this_week) {
            Direction::Falling
        } else if self.age(self.first_day()?) < 13 {
            Direction::New
        } else if exceeds(this_week, last_week) {
            Direction::Rising
        } else {
            Direction::Steady
        };
        Some(WeeklyTrend { direction, this_week, last_week })
    }

    /// The days since its last event, if it has gone quiet. A lone report has no trend.
    pub fn quiet_days(&self) -> Option<i64> {
        let last = self.active_days().last().max(self.impact.last_seen.map(date))?;
        Some(self.age(last)).filter(|&days| days > NEW_DAYS && self.impact.events > 1)
    }

    /// The days on either side of a long silence that has just ended. One that was always rare
    /// has not stopped.
    pub fn silence(&self) -> Option<(Date, Date)> {
        let (before, after) =
            self.active_days().zip(self.active_days().skip(1)).find(|&(before, after)| {
                days_between(before, after) > SILENT_DAYS && self.age(after) <= NEW_DAYS
            })?;
        let stopped = self.age(before);
        (self.counts(stopped..stopped + USUAL_DAYS).count() >= REGULAR_DAYS)
            .then_some((before, after))
    }

    fn active_days(&self) -> impl Iterator<Item = Date> {
        self.impact.days.iter().filter(|day| day.events > 0).map(|day| day.day)
    }
}

pub fn date(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

pub fn days_between(earlier: Date, later: Date) -> i64 {
    later.duration_since(earlier).as_hours() / 24
}
