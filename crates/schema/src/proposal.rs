//! The lane that a fix takes, and where it was published.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommitId, ModelUse, Patch, Repro, Review, Runbook, Triage};

/// A crash with its lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decided {
    pub triage: Triage,
    pub repro: Repro,
    pub patch: Patch,
    pub decision: Decision,
}

impl Decided {
    /// The bill of each agent that was asked, after the agent's name.
    pub fn bills(&self) -> impl Iterator<Item = (&'static str, &ModelUse)> {
        bills(&self.repro, &self.patch, &self.decision)
    }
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
    /// The ticket or analysis-only draft of a crash with no fix, if the app asks for one.
    pub analysis_url: Option<String>,
}

impl Proposed {
    pub fn new(
        Decided { triage, repro, patch, decision }: Decided,
        proposal: Option<Proposal>,
    ) -> Self {
        Self { triage, repro, patch, decision, proposal, held: None, analysis_url: None }
    }

    /// The bill of each agent that was asked, after the agent's name.
    pub fn bills(&self) -> impl Iterator<Item = (&'static str, &ModelUse)> {
        bills(&self.repro, &self.patch, &self.decision)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub lane: Lane,
    /// For the human lane, every condition that was missed; for a candidate, those it met.
    pub reasons: Vec<String>,
    /// Null when there is no fix.
    pub review: Option<Review>,
    /// Null unless a fix on the human lane resembles something earlier.
    pub runbook: Option<Runbook>,
}

impl Decision {
    pub fn new(lane: Lane, reasons: Vec<String>) -> Self {
        Self { lane, reasons, review: None, runbook: None }
    }
}

fn bills<'a>(
    repro: &'a Repro,
    patch: &'a Patch,
    decision: &'a Decision,
) -> impl Iterator<Item = (&'static str, &'a ModelUse)> {
    let bills = [
        ("Repro", repro.model.as_ref()),
        ("Patch", patch.model.as_ref()),
        ("Repair", patch.repair.as_ref()),
        ("Review", decision.review.as_ref().and_then(|review| review.model.as_ref())),
        ("Runbook", decision.runbook.as_ref().and_then(|runbook| runbook.model.as_ref())),
    ];
    bills.into_iter().filter_map(|(agent, bill)| Some((agent, bill?)))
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
