//! The Rollout stage: how a staged release fares, and moving it in its store.
//!
//! `play` and `apple` talk to the stores, and to nothing else. The rest is pure: `crashes` sorts a
//! source's counts by release, `judge` gives the verdict, and `steer` says which moves are allowed.

mod apple;
mod crashes;
mod http;
mod judge;
mod play;
mod settings;
mod steer;

use anyhow::Result;
use async_trait::async_trait;
use crashlane_schema::{Position, RolloutDay, StoreRelease};
use secrecy::SecretString;

pub use crate::{
    apple::{APPLE_KEY, Apple},
    crashes::{Counted, count_crashes, name_version},
    judge::{Calendar, Evidence, Rates, judge, store_day},
    play::{PUBLISHER_SCOPE, Play, REPORTING_SCOPE},
    settings::{AppleSettings, PlaySettings, RolloutSettings},
    steer::{Order, calendar, ensure_mild, follow, own_move, record, target},
};

/// A release as its store shows it at this moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub release: StoreRelease,
    pub previous: Option<StoreRelease>,
    pub position: Position,
    pub review: Option<String>,
    pub pause_days_left: Option<u32>,
}

#[async_trait(?Send)]
pub trait Storefront {
    /// The releases that may be rolling out, the newest first. Unless `in_full` is set, a store
    /// may answer with none when it has only one that is served to everybody.
    async fn releases(&self, in_full: bool) -> Result<Vec<Listed>>;

    /// The daily crash rates of the two releases, if the store has any.
    async fn days(&self, of: &StoreRelease, and: &StoreRelease) -> Result<Option<Vec<RolloutDay>>>;

    /// Moves the release, unless somebody else has moved it away from `from`.
    async fn shift(&self, release: &StoreRelease, from: Position, to: Position) -> Result<()>;

    /// Reads what a night would, changes nothing, and says what it found.
    async fn examine(&self) -> Result<String>;
}

/// Gives a bearer token. It is asked before every request.
#[async_trait(?Send)]
pub trait Tokens {
    async fn token(&self) -> Result<SecretString>;
}

/// In an error's chain: the store may or may not have made the move.
#[derive(Debug, thiserror::Error)]
#[error("it is not known whether the store took the change; `crashlane rollout` will show")]
pub struct Unconfirmed;
