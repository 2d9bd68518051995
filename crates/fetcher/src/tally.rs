//! Counting a crash's events, one at a time or as a source has already counted them.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, Hash},
};

use crashlane_schema::{Baseline, DailyEvents, Impact, Share, version_order};
use jiff::{Timestamp, civil::Date, tz::Offset};

use crate::{event::Details, scrub};

/// Devices and systems have long tails, which tell nothing.
const MOST_SHARES: usize = 20;

/// Events, or sessions, by each value of three dimensions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spread {
    pub total: u64,
    pub versions: BTreeMap<String, u64>,
    pub devices: BTreeMap<String, u64>,
    pub systems: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// The events within the window.
    pub spread: Spread,
    /// Users as a source has counted them.
    pub users: Option<u64>,
    /// By version, as a source has counted them.
    pub user_days: BTreeMap<String, u64>,
    /// Hashes of the users of events that were counted one at a time.
    pub user_hashes: HashSet<u64>,
    pub estimated: bool,
    pub reopened: bool,
    /// These three also cover events before the window.
    pub days: BTreeMap<Date, u64>,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
}

/// What is counted of one event.
#[derive(Clone, Copy)]
pub struct Occurrence<'a> {
    pub time: Option<Timestamp>,
    /// A [`hash`].
    pub user: Option<u64>,
    pub version: Option<&'a str>,
    pub device: Option<&'a str>,
    pub system: Option<&'a str>,
}

impl Spread {
    pub fn merge(&mut self, other: &Self) {
        self.total += other.total;
        add(&mut self.versions, &other.versions);
        add(&mut self.devices, &other.devices);
        add(&mut self.systems, &other.systems);
    }
}

impl Tally {
    pub fn of_event(details: &Details, window: Option<Timestamp>) -> Self {
        let occurrence = Occurrence {
            time: details.time,
            user: details.user.as_deref().map(hash),
            version: details.release.as_ref().map(|release| release.version.as_str()),
            device: details.device.as_deref(),
            system: details.system.as_deref(),
        };
        let mut tally = Self::default();
        tally.count(occurrence, window);
        tally
    }

    pub fn count(&mut self, event: Occurrence<'_>, window: Option<Timestamp>) {
        if let Some(time) = event.time {
            *self.days.entry(Offset::UTC.to_datetime(time).date()).or_default() += 1;
            self.first_seen = Some(self.first_seen.map_or(time, |first| first.min(time)));
            self.last_seen = self.last_seen.max(event.time);
        }
        if event.time.zip(window).is_none_or(|(time, start)| time >= start) {
            self.spread.total += 1;
            add_one(&mut self.spread.versions, event.version);
            add_one(&mut self.spread.devices, event.device);
            add_one(&mut self.spread.systems, event.system);
            self.user_hashes.extend(event.user);
        }
    }

    pub fn merge(&mut self, other: Self) {
        // One user may be in both counts.
        self.estimated |= other.estimated || (self.users.is_some() && other.users.is_some());
        self.reopened |= other.reopened;
        self.users = self.users.max(other.users);
        self.user_hashes.extend(other.user_hashes);
        self.spread.merge(&other.spread);
        add(&mut self.user_days, &other.user_days);
        add(&mut self.days, &other.days);
        self.first_seen = self.first_seen.into_iter().chain(other.first_seen).min();
        self.last_seen = self.last_seen.max(other.last_seen);
    }

    /// The part that falls to a bug seen in `part` of `whole` samples.
    pub fn share(&self, part: u64, whole: u64) -> Self {
        if part == whole {
            return self.clone();
        }
        fn scaled<K: Clone + Ord>(
            counts: &BTreeMap<K, u64>,
            scale: impl Fn(u64) -> u64,
        ) -> BTreeMap<K, u64> {
            counts.iter().map(|(key, &count)| (key.clone(), scale(count))).collect()
        }
        let scale = |count: u64| count.saturating_mul(part).div_ceil(whole);
        let Spread { total, versions, devices, systems } = &self.spread;
        Self {
            spread: Spread {
                total: scale(*total),
                versions: scaled(versions, scale),
                devices: scaled(devices, scale),
                systems: scaled(systems, scale),
            },
            users: self.user_count().map(scale),
            user_days: scaled(&self.user_days, scale),
            user_hashes: HashSet::new(),
            estimated: true,
            days: scaled(&self.days, scale),
            ..*self
        }
    }

    pub fn into_impact(self, app: Option<(Baseline, &Spread)>) -> Impact {
        let shares = |dimension: fn(&Spread) -> &BTreeMap<String, u64>| -> Vec<Share> {
            let share = |(name, &events): (&String, &u64)| {
                let of_app = app.and_then(|(_, app)| {
                    Some(*dimension(app).get(name)? as f64 / app.total.max(1) as f64)
                });
                Share { name: name.clone(), events, of_app, user_days: None }
            };
            dimension(&self.spread).iter().map(share).collect()
        };
        let commonest = |mut shares: Vec<Share>| {
            shares.sort_by_key(|share| std::cmp::Reverse(share.events));
            shares.truncate(MOST_SHARES);
            labelled(shares)
        };
        let mut versions = shares(|spread| &spread.versions);
        versions.iter_mut().for_each(|it| it.user_days = self.user_days.get(&it.name).copied());
        versions.sort_by_cached_key(|share| version_order(&share.name));
        Impact {
            events: self.spread.total,
            users: self.user_count(),
            estimated: self.estimated,
            versions: labelled(versions),
            devices: commonest(shares(|spread| &spread.devices)),
            systems: commonest(shares(|spread| &spread.systems)),
            baseline: app.map(|(baseline, _)| baseline),
            days: self.days.iter().map(|(&day, &events)| DailyEvents { day, events }).collect(),
            first_seen: self.first_seen,
            last_seen: self.last_seen,
            reopened: self.reopened,
        }
    }

    fn user_count(&self) -> Option<u64> {
        self.users.max(Some(self.user_hashes.len() as u64).filter(|&count| count > 0))
    }
}

fn labelled(shares: Vec<Share>) -> Vec<Share> {
    shares.into_iter().map(|share| Share { name: scrub::label(&share.name), ..share }).collect()
}

fn add<K: Clone + Ord>(counts: &mut BTreeMap<K, u64>, more: &BTreeMap<K, u64>) {
    for (key, count) in more {
        *counts.entry(key.clone()).or_default() += count;
    }
}

/// Unlike `entry`, this copies a name only when it is new.
fn add_one(counts: &mut BTreeMap<String, u64>, name: Option<&str>) {
    let Some(name) = name else { return };
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => drop(counts.insert(name.to_owned(), 1)),
    }
}

/// Stands for an id wherever ids are only counted.
pub fn hash(id: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(id)
}
