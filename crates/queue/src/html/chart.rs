//! Daily events as bars. A chart is `DAYS` units wide and 100 high, and the page stretches it.

use std::{array, fmt::Write};

use crashlane_schema::{DailyEvents, grouped};
use jiff::{ToSpan, civil::Date};
use minijinja::{Value, context};

use crate::{Item, Section, wording::count};

const DAYS: usize = 28;
/// So that a day with one event differs from a day with none.
const LEAST_HEIGHT: u64 = 3;

type Counts = [u64; DAYS];

/// One crash's four weeks up to `seen`, or up to its last event if they hold none.
pub(super) fn trend(days: &[DailyEvents], seen: Date) -> Option<Value> {
    let last = days.iter().rfind(|it| it.events > 0)?.day;
    let end = if place(last, seen).is_some() { seen } else { last };
    let counts = tally(days, end);
    let peak = counts.into_iter().max()?;
    let tops = counts.map(|it| if it == 0 { 0 } else { height(it, peak).max(LEAST_HEIGHT) });
    Some(context! { bars => bars(&[0; DAYS], &tops), axes => axes(&counts, end) })
}

/// The events of all `items`, stacked by how far each crash has come. None if there are none.
pub(super) fn overview(items: &[&Item], end: Date) -> Option<Value> {
    let mut layers = Vec::new();
    let mut totals = [0_u64; DAYS];
    for items in items.chunk_by(|a, b| a.section == b.section) {
        let counts = tally(items.iter().flat_map(|item| &item.triage.crash.impact.days), end);
        let below = totals;
        totals = array::from_fn(|day| below[day].saturating_add(counts[day]));
        layers.push((items[0].section, sum(&counts), below, totals));
    }
    let peak = totals.into_iter().max().filter(|peak| *peak > 0)?;
    let layer = |(section, events, below, above): (Section, u64, Counts, Counts)| {
        let heights = |counts: Counts| counts.map(|events| height(events, peak));
        (events > 0).then(|| {
            let bars = bars(&heights(below), &heights(above));
            context! { section => section.as_str(), title => section.title(), events, bars }
        })
    };
    let days = totals.iter().enumerate().map(|(at, events)| {
        format!("{}: {}", short(day_at(at, end)), count(*events, "event", "events"))
    });
    Some(context! {
        layers => layers.into_iter().filter_map(layer).collect::<Vec<_>>(),
        days => days.collect::<Vec<_>>(),
        axes => axes(&totals, end),
    })
}

fn axes(counts: &Counts, end: Date) -> Value {
    let week = |ago: usize| sum(&counts[DAYS - 7 * (ago + 1)..DAYS - 7 * ago]);
    let (events, before) = (count(week(0), "event", "events"), grouped(week(1)));
    context! {
        width => DAYS,
        start => short(day_at(0, end)),
        end => short(end),
        peak => grouped(counts.iter().copied().max().unwrap_or(0)),
        summary => format!("{events} in the 7 days to {}, and {before} in the 7 before.", short(end)),
    }
}

fn tally<'a>(days: impl IntoIterator<Item = &'a DailyEvents>, end: Date) -> Counts {
    let mut counts = [0_u64; DAYS];
    for DailyEvents { day, events } in days {
        if let Some(at) = place(*day, end) {
            counts[at] = counts[at].saturating_add(*events);
        }
    }
    counts
}

fn place(day: Date, end: Date) -> Option<usize> {
    let ago = usize::try_from(end.duration_since(day).as_hours() / 24).ok()?;
    (DAYS - 1).checked_sub(ago)
}

fn day_at(place: usize, end: Date) -> Date {
    end.saturating_sub(((DAYS - 1 - place) as i64).days())
}

fn short(day: Date) -> String {
    day.strftime("%-d %b").to_string()
}

fn sum(counts: &[u64]) -> u64 {
    counts.iter().copied().fold(0, u64::saturating_add)
}

fn height(events: u64, peak: u64) -> u64 {
    (100.0 * events as f64 / peak as f64).round() as u64
}

/// A path of upright strokes, one in the middle of each day.
fn bars(bottoms: &Counts, tops: &Counts) -> Value {
    let mut path = String::new();
    for (day, (bottom, top)) in bottoms.iter().zip(tops).enumerate() {
        if top > bottom {
            let _ = write!(path, "M{day}.5 {}V{}", 100 - bottom, 100 - top);
        }
    }
    Value::from_safe_string(path)
}
