//! What the Classifier works out, by rules alone.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AppName, CommitId, Crash, CrashClass, CrashId, Failure, LibraryCrash, Owner, Span,
    TeamGuidance, WeeklyTrend,
};

/// Every app's crashes in one run, the most urgent first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TriageBatch {
    pub crashes: Vec<Triage>,
    /// The unfinished crashes that go on to Repro.
    pub selected: Vec<CrashKey>,
    pub failures: Vec<Failure>,
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct CrashKey {
    pub app: AppName,
    pub crash: CrashId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    pub app: AppName,
    pub crash: Crash,
    #[serde(default)]
    pub class: CrashClass,
    pub bucket: Bucket,
    pub bucket_reason: String,
    /// Null for a lone report, and where the source gives no daily counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trend: Option<WeeklyTrend>,
    /// From 0 to 100.
    pub priority: u8,
    /// The arithmetic behind `priority`.
    pub priority_reason: String,
    /// Null when no rule covers the first suspect's file.
    pub owner: Option<Owner>,
    #[serde(default)]
    pub team: TeamGuidance,
    /// Where a fix would go. Null without a repository.
    pub target: Option<Target>,
    /// The commit that the crashing release was built from, if it could be found.
    pub shipped: Option<CommitId>,
    /// How `shipped` was found. Null exactly when that is.
    pub shipped_from: Option<ShippedFrom>,
    /// The release before the first one that crashed, where the source shows that it was clean.
    pub last_clean_release: Option<CleanRelease>,
    /// The first app frame on the target: where a reproduction must crash.
    pub crash_site: Option<Location>,
    /// The app frames under it that were found on the target, innermost first.
    pub callers: Vec<Location>,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    /// The lines around the first suspect, on the target.
    pub listing: Option<Span>,
    /// The likeliest first, and only from history that shipped.
    pub suspect_commits: Vec<SuspectCommit>,
    /// A commit after the release that changed the failing code.
    pub likely_fixed_by: Option<CommitId>,
    /// More about `likely_fixed_by`. Null exactly when that is.
    pub likely_fix: Option<LikelyFix>,
    /// What could not be known, and how to supply it.
    pub notes: Vec<String>,
    /// How many earlier fixes for it have shipped and failed.
    #[serde(default)]
    pub recurrence: u32,
    /// The last of them.
    pub failed_fix: Option<FailedFix>,
    /// Another app of the same repository has another bug under this id.
    #[serde(default)]
    pub is_namesake: bool,
    /// Present when `app` is a library, in whose code apps have crashed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<LibraryCrash>,
}

impl Triage {
    pub fn key(&self) -> CrashKey {
        CrashKey { app: self.app.clone(), crash: self.crash.id.clone() }
    }

    /// Its app; or its library, and the apps that have it.
    pub fn concerns(&self) -> impl Iterator<Item = &AppName> {
        std::iter::once(&self.app).chain(self.library.iter().flat_map(LibraryCrash::names))
    }

    pub fn is_of(&self, app: &AppName) -> bool {
        self.concerns().any(|it| it == app)
    }

    /// The branch that its fix is proposed on.
    pub fn branch(&self) -> String {
        let mut name = format!("crash-fix/{}", self.crash.id);
        if self.is_namesake {
            name += &format!("-{}", self.app);
        }
        if self.recurrence > 0 {
            name += &format!("-{}", u64::from(self.recurrence) + 1);
        }
        name
    }

    pub fn backport_branch(&self) -> String {
        self.branch() + "-backport"
    }

    /// The crash site and its callers, innermost first.
    pub fn on_stack(&self) -> impl Iterator<Item = &Location> {
        self.crash_site.iter().chain(&self.callers)
    }

    /// Where to start reading: the crash site, or else the first suspect.
    pub fn focus(&self) -> Option<&Location> {
        self.crash_site.as_ref().or(self.suspects.first().map(|suspect| &suspect.location))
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
    /// The evidence, after how strong it is: `Strong:`, `Fair:` or `Weak:`.
    pub reason: String,
}

/// The evidence for the shipped commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShippedFrom {
    pub basis: ShippedBasis,
    /// A short phrase, such as `tag v2.4.1` or `the version in app/build.gradle`.
    pub evidence: String,
    /// Other commits carry the same version, and the build may have come from one of them.
    pub approximate: bool,
}

worded_enum! {
    pub enum ShippedBasis {
        /// Given with `--at`.
        Named = "named",
        /// The report's version-control stamp.
        Stamp = "stamp",
        Tag = "tag",
        /// The history of the file that holds the app's version.
        VersionFile = "version_file",
        /// The version of a library that an app's build files name.
        Dependency = "dependency",
    }
}

/// A release in which a crash was not seen. What brought the crash most likely came after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CleanRelease {
    pub version: String,
    pub commit: CommitId,
    /// The next version, which is the first that crashed.
    pub first_crashing: String,
}

/// A commit after the release that changed the failing code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LikelyFix {
    pub author: String,
    #[schemars(with = "String")]
    pub date: Timestamp,
    pub subject: String,
    /// What it did to the failing code, as a sentence.
    pub reason: String,
    /// The version of the first release that contains it. Null if none is known to.
    pub released_in: Option<String>,
}

/// A fix of crashlane's that shipped, and did not stop the crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailedFix {
    pub branch: String,
    pub url: Option<String>,
    /// The version that holds it and crashed all the same.
    pub release: Option<String>,
    /// These two are as it was proposed, and null if the database was lost since.
    pub summary: Option<String>,
    pub diff: Option<String>,
}
