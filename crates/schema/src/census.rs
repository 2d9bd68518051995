//! What a source shows of a whole app, against which a shipped fix is judged.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Baseline, Crash, CrashId};

/// Further events could only make the chance smaller.
const MOST_TERMS: u64 = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Census {
    /// What `versions` counts.
    pub baseline: Baseline,
    /// The whole app's sessions or crash events in the window, by version.
    pub versions: BTreeMap<String, u64>,
    /// Where the window starts. Null when everything counts.
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    /// Why events may be missing, if they may.
    pub gap: Option<String>,
    /// The crashes that were looked for whatever their size and their state in the tracker.
    pub sought: Vec<CrashId>,
    /// While a fix is watched: the crashes that were read, but are closed or under the thresholds.
    pub set_aside: Vec<Crash>,
    /// Sessions and crashes end at different times, which distorts a growing release's rate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_out_of_step: bool,
}

/// Fisher's exact test: the chance that all the cases fall among the old releases. Unlike an
/// expected count, it allows for an old rate that rests on few events.
pub fn chance_of_silence(cases: u64, old_usage: u64, new_usage: u64) -> f64 {
    let old = |case: u64| old_usage as f64 + case as f64;
    (1..=cases.min(MOST_TERMS)).map(|case| old(case) / (old(case) + new_usage as f64)).product()
}
