//! Which OS versions are current. The app's own crashes tell, so no table goes out of date.

use std::{collections::BTreeMap, fmt};

use crashlane_schema::{Crash, Share};
use serde::Deserialize;

/// The newest major version and this many before it are current.
const OLDER_CURRENT: u32 = 2;
/// A version with less of the app is a beta or a spoofed device, and sets no standard.
const LEAST_SHARE: f64 = 0.01;
/// Where too little of the app is known to name its newest version, one this common is current.
const COMMON_SHARE: f64 = 0.1;

/// A major version, such as `iOS 18` for `iOS 18.1.1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct System {
    family: String,
    major: u32,
}

impl System {
    pub fn of(name: &str) -> Option<Self> {
        let (family, version) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let major = version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        (!family.trim().is_empty()).then(|| Self { family: family.trim().to_owned(), major })
    }

    fn is_related(&self, other: &Self) -> bool {
        self.family.eq_ignore_ascii_case(&other.family)
    }

    /// Counts releases. Apple's numbers jumped to 26, from iOS 18 and macOS 15.
    fn generation(&self) -> u32 {
        match (self.family.to_ascii_lowercase().as_str(), self.major) {
            ("ios" | "ipados" | "tvos", 26..) => self.major - 7,
            ("macos", 26..) => self.major - 10,
            _ => self.major,
        }
    }
}

impl TryFrom<String> for System {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::of(&name)
            .ok_or_else(|| format!("{name:?} is no OS version; write one like \"iOS 17\""))
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.family, self.major)
    }
}

/// `shares` added up by major version, the commonest first.
pub fn by_major(shares: &[Share]) -> Vec<(System, Share)> {
    let mut majors = BTreeMap::new();
    for (system, share) in shares.iter().filter_map(|it| Some((System::of(&it.name)?, it))) {
        let empty =
            Share { name: system.to_string(), events: 0, of_app: Some(0.0), ..Share::default() };
        let sum = majors.entry(system).or_insert(empty);
        sum.events = sum.events.saturating_add(share.events);
        sum.of_app = sum.of_app.zip(share.of_app).map(|(sum, more)| sum + more);
    }
    let mut majors: Vec<_> = majors.into_iter().collect();
    majors.sort_by_key(|(_, share)| std::cmp::Reverse(share.events));
    majors
}

/// The OS versions that an app is known to run on.
#[derive(Default)]
pub struct Systems(BTreeMap<String, Share>);

impl Systems {
    pub fn add(&mut self, crash: &Crash) {
        self.0.extend(crash.impact.systems.iter().map(|it| (it.name.clone(), it.clone())));
    }

    /// `oldest` are the team's own limits.
    pub fn is_current(&self, system: &System, oldest: &[System]) -> bool {
        if let Some(oldest) = oldest.iter().find(|oldest| oldest.is_related(system)) {
            return system.major >= oldest.major;
        }
        let majors = by_major(&self.0.values().cloned().collect::<Vec<_>>());
        let shares = || majors.iter().map(|(it, share)| (it, share.of_app.unwrap_or(0.0)));
        if shares().map(|(_, share)| share).sum::<f64>() < 0.5 {
            return shares().any(|(it, share)| it == system && share >= COMMON_SHARE);
        }
        !shares().any(|(other, share)| {
            other.is_related(system)
                && share >= LEAST_SHARE
                && other.generation().saturating_sub(system.generation()) > OLDER_CURRENT
        })
    }
}
