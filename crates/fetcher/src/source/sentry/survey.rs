//! What a listing of an issue's events tells: their spread, and which are worth reading in full.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use crashlane_schema::version_order;
use serde_json::Value;

use crate::{
    group::MOST_SAMPLES,
    report::sentry::{self as report, tag},
    tally::Spread,
};

pub fn count<T: Ord>(values: impl Iterator<Item = T>) -> BTreeMap<T, u64> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts
}

fn version(row: &Value) -> Option<String> {
    Some(report::release(tag(row, "release")?)?.version)
}

pub fn spread(rows: &[Value]) -> Spread {
    let by_tag = |key| count(rows.iter().filter_map(|row| tag(row, key).map(String::from)));
    Spread {
        total: rows.len() as u64,
        versions: count(rows.iter().filter_map(version)),
        devices: by_tag("device"),
        systems: by_tag("os"),
    }
}

/// Scales a random `sample` up to `total`. `rare` are of releases that the sample lacks.
pub fn estimate(total: u64, sample: &[Value], rare: &[Value], has_every_release: bool) -> Spread {
    let size = sample.len() as u64;
    let total = total.max(size + rare.len() as u64 + 1);
    // An event with no version is how a list of versions says that it may lack some.
    let common = total - rare.len() as u64 - u64::from(!has_every_release);
    let scale = |counts: &mut BTreeMap<String, u64>, to: u64| {
        // Rounding the running sum makes the parts add up.
        let mut before = 0;
        for count in counts.values_mut() {
            let after = before + *count;
            *count = after.saturating_mul(to) / size - before.saturating_mul(to) / size;
            before = after;
        }
    };
    let mut estimate = spread(sample);
    scale(&mut estimate.versions, common);
    scale(&mut estimate.devices, total);
    scale(&mut estimate.systems, total);
    estimate.merge(&Spread { versions: spread(rare).versions, ..Spread::default() });
    Spread { total, ..estimate }
}

/// What was thrown and where, which may tell two bugs in one issue apart.
fn variant(row: &Value) -> String {
    format!("{} {}", row["metadata"]["type"], row["culprit"])
}

/// The commonest first.
pub fn variants(rows: &[Value]) -> Vec<(String, u64)> {
    let mut variants = Vec::from_iter(count(rows.iter().map(variant)));
    variants.sort_by_key(|(_, events)| Reverse(*events));
    variants.truncate(MOST_SAMPLES);
    variants
}

/// The ids of each variant's events that differ, from its newest release on, with their weights.
pub fn choose_samples<'a>(variants: &[(String, u64)], rows: &'a [Value]) -> Vec<(&'a str, u64)> {
    let mut chosen = Vec::new();
    for (name, events) in variants {
        let mut rows: Vec<&Value> = rows.iter().filter(|row| variant(row) == *name).collect();
        rows.sort_by_cached_key(|row| Reverse(version(row).as_deref().map(version_order)));
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert((row["title"].as_str(), version(row), tag(row, "os"))));
        rows.truncate(MOST_SAMPLES / variants.len());
        let weight = events.div_ceil(rows.len() as u64);
        chosen.extend(rows.iter().filter_map(|row| Some((row["eventID"].as_str()?, weight))));
    }
    chosen
}
