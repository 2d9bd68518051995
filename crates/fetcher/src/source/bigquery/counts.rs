//! A row of `counts.sql`, and the tally that it stands for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    export_row::{device_name, system_name},
    tally::Tally,
};

#[derive(Deserialize)]
pub struct Counts {
    pub bug: usize,
    pub last_arrived: Timestamp,
    users: u64,
    is_guessed: bool,
    first_seen: Timestamp,
    last_seen: Timestamp,
    counts: Vec<Count>,
}

#[derive(Deserialize)]
struct Count {
    dimension: Dimension,
    name: Option<String>,
    detail: Option<String>,
    size: u64,
    user_days: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Dimension {
    All,
    Day,
    Version,
    Device,
    System,
}

impl Counts {
    pub fn into_tally(self) -> Tally {
        let mut tally = Tally {
            // Events without an installation id are of unknown users, not of none.
            users: Some(self.users).filter(|&users| users > 0),
            estimated: self.is_guessed,
            first_seen: Some(self.first_seen),
            last_seen: Some(self.last_seen),
            ..Tally::default()
        };
        for Count { dimension, name, detail, size, user_days } in self.counts {
            let (spread, name, detail) = (&mut tally.spread, name.as_deref(), detail.as_deref());
            match dimension {
                Dimension::All => spread.total = size,
                Dimension::Day => add(&mut tally.days, name.and_then(|day| day.parse().ok()), size),
                Dimension::Version => {
                    add(&mut spread.versions, name.map(String::from), size);
                    let known = name.filter(|_| user_days > 0);
                    add(&mut tally.user_days, known.map(String::from), user_days);
                }
                Dimension::Device => add(&mut spread.devices, device_name(name, detail), size),
                Dimension::System => add(&mut spread.systems, system_name(name, detail), size),
            }
        }
        tally
    }
}

fn add<K: Ord>(counts: &mut BTreeMap<K, u64>, key: Option<K>, size: u64) {
    if let Some(key) = key {
        *counts.entry(key).or_default() += size;
    }
}
