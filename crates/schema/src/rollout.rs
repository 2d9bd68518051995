//! A release on its way to users: where it stands, how it fares, and who has moved it.

use jiff::{Timestamp, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AppName, Baseline, CrashId, Risk};

/// One release's story so far. It is stored whole at each look.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollout {
    pub app: AppName,
    pub store: AppStore,
    /// Play's track, or Apple's platform.
    pub track: String,
    pub release: StoreRelease,
    /// What the other users have.
    pub previous: Option<StoreRelease>,
    #[serde(flatten)]
    pub position: Position,
    /// The stage that a person's `start` or `advance` leads to. Null at 100%, and for Apple.
    pub next_percent: Option<f64>,
    /// Why the store does not serve it yet, such as `in review`.
    pub review: Option<String>,
    /// Of Apple's 30.
    pub pause_days_left: Option<u32>,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// crashlane's fixes that it holds and the previous release lacks.
    pub fixes: Vec<ShippedFix>,
    /// False when git cannot tell which fixes it holds.
    pub is_placed: bool,
    /// The largest of the crashes that no earlier release has.
    pub new_crashes: Vec<NewCrash>,
    /// What the crashes' events are to be set against. Null when the source was not read.
    pub usage: Option<ReleaseUsage>,
    #[schemars(with = "String")]
    pub first_seen: Timestamp,
    /// Oldest first.
    pub moves: Vec<Move>,
    /// A move that was asked of the store, and of which it is not known whether it was made.
    pub intent: Option<Move>,
    /// A person has undone a run's halt, or gone on against a verdict of `halt`. It is theirs to halt.
    pub is_overruled: bool,
    /// It has been replaced, or has been at 100% for long enough.
    pub is_over: bool,
}

impl Rollout {
    /// What tells it from the app's other releases.
    pub fn key(&self) -> String {
        let StoreRelease { id, builds, .. } = &self.release;
        let own = if builds.is_empty() { id.clone() } else { builds.join("+") };
        format!("{} {} {own}", self.store, self.track)
    }

    /// Whether it belongs in the morning queue.
    pub fn is_followed(&self) -> bool {
        let was_moved_here = self.moves.iter().any(|it| it.by != Mover::Console);
        !self.is_over && (!self.fixes.is_empty() || !self.is_placed || was_moved_here)
    }

    /// Whether a release that does clear harm is still being handed out.
    pub fn needs_halt(&self) -> bool {
        self.judgement.verdict == RolloutVerdict::Halt && self.position.is_served()
    }
}

worded_enum! {
    pub enum AppStore {
        Play = "play",
        Apple = "app_store",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoreRelease {
    /// On Play, its highest version code that the previous release lacks. At Apple, its version's id.
    pub id: String,
    /// As the console shows it.
    pub name: String,
    /// As crash reports and tags name it, if that is known.
    pub version: Option<String>,
    /// Play's version codes, the highest first.
    pub builds: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    pub state: RolloutState,
    /// The share of users that gets it, or did until it was halted.
    pub percent: f64,
}

impl Position {
    pub const DRAFT: Self = Self { state: RolloutState::Draft, percent: 0.0 };

    pub fn served_to(percent: f64) -> Self {
        let state =
            if percent < 100.0 { RolloutState::InProgress } else { RolloutState::Completed };
        Self { state, percent }
    }

    pub fn is_staged(self) -> bool {
        matches!(self.state, RolloutState::InProgress | RolloutState::Halted)
    }

    pub fn is_served(self) -> bool {
        matches!(self.state, RolloutState::InProgress | RolloutState::Completed)
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.state {
            RolloutState::Draft => write!(f, "a draft"),
            RolloutState::Halted => write!(f, "halted at {}%", self.percent),
            RolloutState::InProgress | RolloutState::Completed => write!(f, "at {}%", self.percent),
        }
    }
}

worded_enum! {
    pub enum RolloutState {
        /// Uploaded, and served to nobody.
        Draft = "draft",
        InProgress = "in_progress",
        /// Apple calls it paused.
        Halted = "halted",
        Completed = "completed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub verdict: RolloutVerdict,
    /// Sentences, the deciding one first. They name crashes by their ids alone.
    pub reasons: Vec<String>,
    pub crash_rate: Option<CrashRates>,
    /// The days that were compared, oldest first. Only Play has them.
    pub days: Vec<RolloutDay>,
}

impl Judgement {
    pub fn without_counts(verdict: RolloutVerdict, reason: impl Into<String>) -> Self {
        Self { verdict, reasons: vec![reason.into()], crash_rate: None, days: Vec::new() }
    }

    /// Turns `advance` into `hold`.
    pub fn hold_back(&mut self, reason: &str) {
        if self.verdict == RolloutVerdict::Advance {
            self.verdict = RolloutVerdict::Hold;
            self.reasons.insert(0, reason.to_owned());
        }
    }
}

worded_enum! {
    pub enum RolloutVerdict {
        Advance = "advance",
        Hold = "hold",
        Halt = "halt",
        TooLittleData = "too_little_data",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CrashRates {
    pub unit: ExposureUnit,
    pub release: Exposure,
    pub previous: Exposure,
    /// The release's rate over the previous one's. Null when that had no crash.
    pub ratio: Option<f64>,
    /// Bounds on the ratio that hold however often they are looked at.
    pub at_least: f64,
    pub at_most: Option<f64>,
}

worded_enum! {
    pub enum ExposureUnit {
        /// Each day's distinct users, added up.
        UserDays = "user_days",
        Sessions = "sessions",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exposure {
    /// How many of `of` had a crash. It is worked out from rounded figures, so need not be whole.
    pub crashed: f64,
    pub of: f64,
}

impl std::iter::Sum for Exposure {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self { crashed: a.crashed + b.crashed, of: a.of + b.of })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutDay {
    /// In Los Angeles.
    #[schemars(with = "String")]
    pub day: Date,
    pub release: Exposure,
    pub previous: Exposure,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShippedFix {
    pub crash: CrashId,
    /// Null for a fix in the app's own repository.
    pub library: Option<AppName>,
    pub title: String,
    /// The model's estimate. Null for a fix that was found on the forge after a lost database.
    pub risk: Option<Risk>,
    /// False when only the likeliest of the release's possible commits holds it.
    pub is_certain: bool,
    /// In the release and in the previous one. Null when the source cannot tell.
    pub events: Option<u64>,
    pub events_before: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewCrash {
    pub crash: CrashId,
    pub title: String,
    pub events: u64,
    pub users: Option<u64>,
    /// Whether it is too large to be chance or to be passed over.
    pub stands_out: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseUsage {
    pub baseline: Baseline,
    pub release: u64,
    pub previous: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// When it was made or, for the console, noticed.
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub by: Mover,
    pub from: Position,
    pub to: Position,
}

worded_enum! {
    pub enum Mover {
        /// A run, on its own.
        Crashlane = "crashlane",
        /// A person's `crashlane rollout`.
        Command = "command",
        /// Anyone else: a person in the console, another tool, or Apple's own schedule.
        Console = "console",
    }
}
