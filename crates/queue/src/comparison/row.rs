//! The rows of a before-and-after table, and the amounts in them.

use crashlane_schema::grouped;
use serde::Serialize;

/// One thing, before and after.
#[derive(Serialize)]
pub(crate) struct Row {
    pub label: &'static str,
    pub before: String,
    pub after: String,
    pub has_changed: bool,
}

impl Row {
    pub(super) fn new(label: &'static str, before: String, after: String) -> Self {
        Self { label, has_changed: before != after, before, after }
    }
}

pub(super) fn spread(mean: f64, least: f64, most: f64, word: fn(f64) -> String) -> String {
    let [mean, least, most] = [mean, least, most].map(word);
    if least == most { mean } else { format!("{mean} ({least} to {most})") }
}

pub(super) fn number(mean: f64) -> String {
    let tenths = (mean * 10.0).round() as u64;
    match tenths % 10 {
        0 => grouped(tenths / 10),
        tenth => format!("{}.{tenth}", grouped(tenths / 10)),
    }
}

/// A cheap model's bill is often less than a cent.
pub(super) fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}
