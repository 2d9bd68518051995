//! The lane that a fix takes, and where it was published.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommitId, Patch, Repro, Triage};

/// A crash with its lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decided {
    pub triage: Triage,
    pub repro: Repro,
    pub patch: Patch,
    pub decision: Decision,
}

/// A crash that has been through every stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposed {
    pub triage: Triage,
    pub repro: Repro,
    pub patch: Patch,
    pub decision: Decision,
    /// Null when there is no fix: the crash stays an analysis.
    pub proposal: Option<Proposal>,
    /// Why it was held back for a later run, if it was.
    pub held: Option<String>,
}

impl Proposed {
    pub fn new(
        Decided { triage, repro, patch, decision }: Decided,
        proposal: Option<Proposal>,
    ) -> Self {
        Self { triage, repro, patch, decision, proposal, held: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub lane: Lane,
    /// For the human lane, every condition that was missed; for a candidate, those it met.
    pub reasons: Vec<String>,
}

worded_enum! {
    pub enum Lane {
        AutoApproveCandidate = "auto_approve_candidate",
        HumanReviewRequired = "human_review_required",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub status: ProposalStatus,
    pub branch: String,
    /// The branch's head.
    pub commit: CommitId,
    /// The pull request, on a forge.
    pub url: Option<String>,
    /// The repository that holds the branch, with no forge.
    pub repository: Option<String>,
    /// The Markdown file that stands in for the pull request, with no forge.
    pub description_file: Option<String>,
}

worded_enum! {
    pub enum ProposalStatus {
        /// This fix awaits review, as a draft pull request or a local branch.
        Open = "open",
        /// The branch already holds another change, which was left alone and is not proven here.
        Existing = "existing",
        /// Another app of the same repository has the same bug, and this is that app's proposal.
        Shared = "shared",
        /// Its pull request was closed unmerged.
        Closed = "closed",
        Merged = "merged",
    }
}
