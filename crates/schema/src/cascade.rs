//! A library's fix on its way to the apps: one step for each repository.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AppName, CommitId, CrashKey, Payload, RunId};

const PATIENCE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Where one cascade stands. It is stored whole whenever something in it changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cascade {
    /// Its `app` is the library.
    #[serde(flatten)]
    pub key: CrashKey,
    /// The crash's.
    pub title: String,
    /// The crash's branch in the library. With `key` and `already_fixed`, it names the cascade.
    pub branch: String,
    /// Whether the library had a fix of its own, so that only bumps were proposed.
    pub already_fixed: bool,
    /// The library's files that hold the fix.
    pub paths: Vec<String>,
    /// A commit since which the library's target has had the fix, if one is known.
    pub fixed_by: Option<CommitId>,
    /// What the names of the branches that hold only a bump start with.
    pub stem: String,
    /// In the order to merge them. The library is first.
    pub steps: Vec<CascadeStep>,
    pub left_to_do: Vec<BumpLeft>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CascadeStep {
    /// An app or a library.
    pub repository: AppName,
    pub state: StepState,
    /// Why, where the state does not say it all.
    pub note: Option<String>,
    /// The steps that must be published before this one can build.
    pub after: Vec<AppName>,
    /// Its own version that holds the fix. An app has none.
    pub version: Option<String>,
    /// The commit since which its target has had the fix, or versions that hold it.
    pub landed: Option<CommitId>,
    /// Each edit that its target lacks, in words.
    pub changes: Vec<String>,
    /// These four are null if it never had a draft.
    pub branch: Option<String>,
    pub commit: Option<CommitId>,
    pub url: Option<String>,
    pub description_file: Option<String>,
    /// The run that opened it, if it holds only a bump. It counts against that run's cap.
    pub opened_in: Option<RunId>,
    /// Against the patched library. Null for the library itself, and until it has been tried.
    pub build: Option<StepBuild>,
}

worded_enum! {
    pub enum StepState {
        /// A draft pull request, or a local branch.
        Open = "open",
        /// It is open, and a person has committed to it.
        HandsOff = "hands_off",
        Merged = "merged",
        /// The target has what it would bring. Any draft was withdrawn.
        Needless = "needless",
        /// crashlane closed it, as what it depends on was rejected.
        Withdrawn = "withdrawn",
        /// A person closed it.
        Rejected = "rejected",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepBuild {
    pub result: BuildResult,
    /// One or two sentences. They may quote a build's output.
    pub detail: String,
    /// A hash of what was built. It is built again when that changes.
    pub basis: String,
    /// How many more runs try a build that did not finish.
    #[serde(default)]
    pub retries: u8,
}

worded_enum! {
    pub enum BuildResult {
        Passed = "passed",
        Failed = "failed",
        NotBuilt = "not_built",
    }
}

/// A bump that crashlane could not make, or could not tell the need for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BumpLeft {
    pub repository: AppName,
    pub reason: String,
}

impl Payload<Cascade> {
    /// Whether it has had no open draft, and no news, for so long that nothing more is expected.
    pub fn is_abandoned(&self, now: Timestamp) -> bool {
        !self.body.has_open_step() && now.duration_since(self.time) > PATIENCE
    }
}

impl Cascade {
    pub fn new(key: CrashKey, branch: String) -> Self {
        Self {
            key,
            title: String::new(),
            stem: branch.clone(),
            branch,
            already_fixed: false,
            paths: Vec::new(),
            fixed_by: None,
            steps: Vec::new(),
            left_to_do: Vec::new(),
        }
    }

    pub fn step(&self, repository: &AppName) -> Option<&CascadeStep> {
        self.steps.iter().find(|step| step.repository == *repository)
    }

    pub fn has_open_step(&self) -> bool {
        self.steps.iter().any(|step| step.state.is_open())
    }

    /// Whether it waits for no one.
    pub fn is_finished(&self) -> bool {
        !self.has_open_step() && self.left_to_do.is_empty()
    }
}

impl CascadeStep {
    pub fn new(repository: AppName, state: StepState) -> Self {
        Self {
            repository,
            state,
            note: None,
            after: Vec::new(),
            version: None,
            landed: None,
            changes: Vec::new(),
            branch: None,
            commit: None,
            url: None,
            description_file: None,
            opened_in: None,
            build: None,
        }
    }

    /// Such as `core 1.4.1`.
    pub fn name(&self) -> String {
        let version = self.version.as_ref().map(|version| format!(" {version}"));
        format!("{}{}", self.repository, version.unwrap_or_default())
    }

    /// Its note and, while it is open, how its build went.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let build = self.build.as_ref().filter(|_| self.state.is_open());
        let build = build.map(|it| format!("{} {}", it.result.lead(), it.detail));
        self.note.clone().into_iter().chain(build)
    }
}

impl StepState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::HandsOff)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::HandsOff => "open, with a person's commit",
            Self::Needless => "not needed",
            other => other.as_str(),
        }
    }
}

impl BuildResult {
    fn lead(self) -> &'static str {
        match self {
            Self::Passed => "Built and tested against the patched library.",
            Self::Failed => "Fails against the patched library.",
            Self::NotBuilt => "Not built against the patched library.",
        }
    }
}
