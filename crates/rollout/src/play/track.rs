//! A track's releases. Whatever is not understood here is sent back as it came.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use crashlane_schema::{Position, RolloutState, StoreRelease};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Listed;

#[derive(Serialize, Deserialize)]
pub struct Track {
    pub track: String,
    #[serde(default)]
    releases: Vec<Release>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Release {
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_fraction: Option<f64>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Release {
    /// The highest first. Only all of them tell releases apart, since one may be retained.
    fn codes(&self) -> Vec<u64> {
        let codes = self.rest.get("versionCodes").and_then(Value::as_array).into_iter().flatten();
        let mut codes = Vec::from_iter(codes.filter_map(|code| code.as_str()?.parse().ok()));
        codes.sort_by_key(|code| Reverse(*code));
        codes
    }

    fn builds(&self) -> Vec<String> {
        self.codes().iter().map(u64::to_string).collect()
    }

    /// None for a draft that has no bundle yet.
    fn described(&self, beside: Option<&Self>) -> Option<StoreRelease> {
        let (builds, others) = (self.builds(), beside.map_or_else(Vec::new, Self::builds));
        let id = builds.iter().find(|code| !others.contains(code)).or(builds.first())?.clone();
        let name = self.rest.get("name").and_then(Value::as_str).unwrap_or(&id).to_owned();
        Some(StoreRelease { id, name, version: None, builds })
    }

    fn position(&self) -> Result<Position> {
        let percent = self.user_fraction.map(|fraction| (fraction * 1e8).round() / 1e6);
        let state = match (self.status.as_str(), percent) {
            ("draft", _) => return Ok(Position::DRAFT),
            ("completed", _) => return Ok(Position::served_to(100.0)),
            ("inProgress", Some(_)) => RolloutState::InProgress,
            ("halted", _) => RolloutState::Halted,
            (status, _) => bail!("Google Play shows a release as {status:?}, with no percentage"),
        };
        Ok(Position { state, percent: percent.unwrap_or(100.0) })
    }

    fn is_staged(&self) -> bool {
        matches!(self.status.as_str(), "inProgress" | "halted")
    }
}

impl Track {
    pub fn is_empty(&self) -> bool {
        self.releases.is_empty()
    }

    /// The newest first.
    pub fn listed(&self) -> Result<Vec<Listed>> {
        let mut releases = Vec::from_iter(&self.releases);
        releases.sort_by_key(|it| (Reverse(it.codes()), it.status == "draft"));
        // A draft may hold the very bundle that is being served.
        releases.dedup_by_key(|it| it.codes());
        let mut listed = Vec::new();
        for (place, own) in releases.iter().enumerate() {
            let previous = releases[place + 1..].iter().find(|it| it.status == "completed");
            let Some(release) = own.described(previous.copied()) else { continue };
            let (previous, position) =
                (previous.and_then(|it| it.described(Some(own))), own.position()?);
            listed.push(Listed {
                release,
                previous,
                position,
                review: None,
                pause_days_left: None,
            });
        }
        Ok(listed)
    }

    pub fn position_of(&self, release: &StoreRelease) -> Result<Position> {
        self.releases[self.place_of(release)?].position()
    }

    fn place_of(&self, release: &StoreRelease) -> Result<usize> {
        let own = self.releases.iter().enumerate().filter(|(_, it)| it.builds() == release.builds);
        let place = own.min_by_key(|(_, it)| it.status == "draft").map(|(place, _)| place);
        place.context("it has left the track; look again with `crashlane rollout`")
    }

    pub fn shift(&mut self, release: &StoreRelease, to: Position) -> Result<()> {
        let place = self.place_of(release)?;
        let mut own = self.releases.remove(place);
        let is_in_the_way = |other: &&Release| {
            other.is_staged() || (other.status == "completed" && other.codes() > own.codes())
        };
        if let Some(other) = self.releases.iter().find(is_in_the_way).filter(|_| to.is_served()) {
            let name = other.described(None).map_or_else(String::new, |it| it.name);
            bail!(
                "it would replace {name:?}, which is {}; do that in the Play Console",
                other.position()?
            );
        }
        own.user_fraction = (to.percent < 100.0).then(|| (to.percent * 1e6).round() / 1e8);
        own.status = match to.state {
            RolloutState::Draft => "draft",
            RolloutState::InProgress => "inProgress",
            RolloutState::Halted => "halted",
            RolloutState::Completed => "completed",
        }
        .to_owned();
        if to.state == RolloutState::Completed {
            ensure!(
                !own.rest.contains_key("countryTargeting"),
                "it is limited to some countries, which 100% would lift; complete it in the Play \
                 Console"
            );
        }
        self.releases.insert(place, own);
        // A track has one completed release.
        let is_replaced = |it: &Release| it.status == "completed" && it.builds() != release.builds;
        self.releases.retain(|it| to.state != RolloutState::Completed || !is_replaced(it));
        Ok(())
    }
}
