//! What the Classifier works out, by rules alone.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AppName, CommitId, Crash, CrashId, Failure};

/// Every app's crashes in one run, the most urgent first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TriageBatch {
    pub crashes: Vec<Triage>,
    /// The unfinished crashes that go on to Repro.
    pub selected: Vec<CrashKey>,
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct CrashKey {
    pub app: AppName,
    pub crash: CrashId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    pub app: AppName,
    pub crash: Crash,
    pub bucket: Bucket,
    pub bucket_reason: String,
    /// From 0 to 100.
    pub priority: u8,
    /// The arithmetic behind `priority`.
    pub priority_reason: String,
    /// Where a fix would go. Null without a repository.
    pub target: Option<Target>,
    /// The commit that the crashing release was built from, if it could be found.
    pub shipped: Option<CommitId>,
    /// The first app frame on the target: where a reproduction must crash.
    pub crash_site: Option<Location>,
    /// The app frames under it that were found on the target, innermost first.
    pub callers: Vec<Location>,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    pub suspect_commits: Vec<SuspectCommit>,
    /// A commit after the release that changed the failing code.
    pub likely_fixed_by: Option<CommitId>,
    /// What could not be known, and how to supply it.
    pub notes: Vec<String>,
}

impl Triage {
    pub fn key(&self) -> CrashKey {
        CrashKey { app: self.app.clone(), crash: self.crash.id.clone() }
    }
}

worded_enum! {
    pub enum Bucket {
        External = "external",
        Regression = "regression",
        DeviceSpecific = "device_specific",
        KnownOpen = "known_open",
        New = "new",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// Null when the target was given as a commit or tag.
    pub branch: Option<String>,
    pub commit: CommitId,
}

/// A place in the target commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub path: String,
    pub line: u32,
    /// Its name in the source, such as `Cart.total`.
    pub function: Option<String>,
    pub line_basis: LineBasis,
}

worded_enum! {
    /// How a location's line was found.
    pub enum LineBasis {
        /// Followed from the shipped commit through every edit since.
        Carried = "carried",
        /// As reported: the shipped commit is unknown, but the line lies in the frame's function.
        Reported = "reported",
        /// Only the function is certain: the line is missing, stale or has been rewritten.
        Symbol = "symbol",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    #[serde(flatten)]
    pub location: Location,
    /// The source line there.
    pub code: Option<String>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SuspectCommit {
    pub commit: CommitId,
    pub author: String,
    #[schemars(with = "String")]
    pub date: Timestamp,
    pub subject: String,
    pub reason: String,
}
