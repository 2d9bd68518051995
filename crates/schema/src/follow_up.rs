//! What became of a proposal: on the forge, and then among users.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommitId, Crash, CrashId, CrashKey, Lane, ProposalStatus, Proposed, RunId};

/// One proposal's story so far. Each is stored whole whenever something in it changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FollowUp {
    #[serde(flatten)]
    pub key: CrashKey,
    pub branch: String,
    pub fate: Fate,
    /// Null until the forge has been asked.
    pub ci: Option<CiState>,
    /// Why a person must review it after all, beyond the reasons of its decision.
    pub demotions: Vec<String>,
    /// When it was merged or rejected.
    #[schemars(with = "Option<String>")]
    pub ended: Option<Timestamp>,
    /// The commit that brought it to its target branch, if that is known.
    pub merged_as: Option<CommitId>,
    /// Null until a release holds the fix.
    pub effect: Option<Effect>,
    /// Once it is reopened: the crash as a release that holds the fix has it, without its counts.
    pub returned: Option<Box<Crash>>,
    /// Oldest first.
    pub events: Vec<Event>,
}

impl FollowUp {
    pub fn new(key: CrashKey, branch: String) -> Self {
        Self {
            key,
            branch,
            fate: Fate::Draft,
            ci: None,
            demotions: Vec::new(),
            ended: None,
            merged_as: None,
            effect: None,
            returned: None,
            events: Vec::new(),
        }
    }

    /// Brings its proposal's lane and status up to date.
    pub fn update(&self, outcome: &mut Proposed) {
        if !self.demotions.is_empty() {
            let was_human = outcome.decision.lane == Lane::HumanReviewRequired;
            let earlier = outcome.decision.reasons.iter().filter(|_| was_human);
            let reasons = self.demotions.iter().chain(earlier).cloned().collect();
            outcome.decision.reasons = reasons;
            outcome.decision.lane = Lane::HumanReviewRequired;
        }
        let Some(proposal) = &mut outcome.proposal else { return };
        proposal.status = match self.fate {
            Fate::Merged | Fate::MergedWithEdits => ProposalStatus::Merged,
            Fate::Rejected => ProposalStatus::Closed,
            _ if self.has(EventKind::HandsOff) => ProposalStatus::Existing,
            Fate::Draft | Fate::Ready => proposal.status,
        };
    }

    pub fn has(&self, kind: EventKind) -> bool {
        self.events.iter().any(|event| event.kind == kind)
    }
}

worded_enum! {
    pub enum Fate {
        /// A draft pull request, or a local branch.
        Draft = "draft",
        Ready = "ready",
        /// As crashlane left it.
        Merged = "merged",
        MergedWithEdits = "merged_with_edits",
        Rejected = "rejected",
    }
}

impl Fate {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Draft | Self::Ready)
    }

    pub fn is_merged(self) -> bool {
        matches!(self, Self::Merged | Self::MergedWithEdits)
    }
}

worded_enum! {
    pub enum CiState {
        /// Nothing has reported on the commit.
        Absent = "absent",
        Pending = "pending",
        Green = "green",
        Red = "red",
    }
}

/// What a shipped fix did to its crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub kind: EffectKind,
    /// The first release that holds the fix.
    pub release: String,
    /// The counts behind it, as a sentence or two.
    pub reason: String,
    /// The crash that has taken its place.
    pub moved_to: Option<CrashId>,
}

worded_enum! {
    pub enum EffectKind {
        Gone = "gone",
        Persists = "persists",
        Moved = "moved",
        TooLittleData = "too_little_data",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// The run that noticed or did it.
    pub run: RunId,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub kind: EventKind,
    /// One or two sentences. They may quote CI, a crash or a model.
    pub detail: String,
}

worded_enum! {
    pub enum EventKind {
        /// crashlane marked it ready for review.
        Ready = "ready",
        CiFailed = "ci_failed",
        /// The one attempt at a red CI, whether or not it gave a new commit.
        Repair = "repair",
        /// It was moved onto the target's new head, and checked again.
        Refreshed = "refreshed",
        Demoted = "demoted",
        /// A person has committed to its branch, so crashlane no longer touches it.
        HandsOff = "hands_off",
        Merged = "merged",
        Rejected = "rejected",
        /// Its effect became known, or changed.
        Effect = "effect",
        /// The crash is back in a release that holds the fix, and is taken up anew.
        Reopened = "reopened",
    }
}
