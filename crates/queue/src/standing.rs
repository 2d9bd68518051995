//! Which section a crash belongs in, and why.

use crashlane_schema::{
    Bucket, Failure, Findings, Fix, Lane, Obstacle, PatchStatus, ProposalStatus, Proposed,
    ReproStatus, RunId, Stage, Triage, Verdict,
};
use crashlane_store::CrashRecord;
use serde::Serialize;

/// Two weekends without an event, on top of the source's own window.
pub(crate) const DORMANT_DAYS: i32 = 14;

/// In the order of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    AutoApproveCandidate,
    HumanReviewRequired,
    Analysis,
    Failed,
    Waiting,
}

impl Section {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::AutoApproveCandidate => "auto_approve_candidate",
            Self::HumanReviewRequired => "human_review_required",
            Self::Analysis => "analysis",
            Self::Failed => "failed",
            Self::Waiting => "waiting",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::AutoApproveCandidate => "Auto-approve candidates",
            Self::HumanReviewRequired => "Human review required",
            Self::Analysis => "Analysis only",
            Self::Failed => "Failed",
            Self::Waiting => "Waiting",
        }
    }

    pub(crate) fn meaning(self) -> &'static str {
        match self {
            Self::AutoApproveCandidate => "proven and low risk; crashlane never merges",
            Self::HumanReviewRequired => "a person must weigh these",
            Self::Analysis => "no fix, and why",
            Self::Failed => "tried again next run, unless parked",
            Self::Waiting => "each run takes up the most urgent first",
        }
    }

    pub(crate) fn lane(self) -> Option<Lane> {
        match self {
            Self::AutoApproveCandidate => Some(Lane::AutoApproveCandidate),
            Self::HumanReviewRequired => Some(Lane::HumanReviewRequired),
            Self::Analysis | Self::Failed | Self::Waiting => None,
        }
    }
}

/// Why a crash is analysis only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoFix {
    External,
    NoSymbols,
    Skipped,
    Flaky,
    NotReproduced,
    NeedsDiscussion,
    AlreadyFixed,
    Analyzed,
    Shared,
    Closed,
}

impl NoFix {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::External => "External",
            Self::NoSymbols => "No symbols",
            Self::Skipped => "Skipped",
            Self::Flaky => "Flaky",
            Self::NotReproduced => "Not reproduced",
            Self::NeedsDiscussion => "Needs discussion",
            Self::AlreadyFixed => "Already fixed",
            Self::Analyzed => "Analyzed",
            Self::Shared => "Shared with another app",
            Self::Closed => "Closed",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Standing {
    pub section: Section,
    pub no_fix: Option<NoFix>,
    pub reasons: Vec<String>,
}

impl Standing {
    /// None once the crash is resolved.
    pub fn of_record(record: &CrashRecord, seen_in_last_run: bool) -> Option<Self> {
        let outcome = record.outcome.as_ref().map(|payload| &payload.body);
        match (outcome, &record.failure) {
            // As in the ledger, a later failure does not undo a proposal.
            (Some(outcome), _) if outcome.proposal.is_some() => Self::of_outcome(outcome),
            (Some(outcome), None) => Self::of_outcome(outcome),
            (_, failure) => Self::never_taken_up(&record.triage).or_else(|| {
                Some(match failure {
                    Some(failure) => Self::new(Section::Failed, &failure.message),
                    None if seen_in_last_run => Self::new(Section::Waiting, "Not taken up yet."),
                    None => Self::new(Section::Waiting, "The last run did not see this crash."),
                })
            }),
        }
    }

    /// None once the fix is merged.
    pub fn of_outcome(outcome: &Proposed) -> Option<Self> {
        let Proposed { decision, proposal, held, .. } = outcome;
        if let Some(why) = held {
            return Some(Self::new(Section::Waiting, why));
        }
        let status = proposal.as_ref().map(|proposal| proposal.status);
        Some(match (status, own_fix(outcome)) {
            (Some(ProposalStatus::Merged), _) => return None,
            (Some(ProposalStatus::Closed), _) => Self::analysis(
                NoFix::Closed,
                "Its pull request was closed without being merged, so no other will be opened.",
            ),
            (Some(ProposalStatus::Shared), _) if outcome.triage.library.is_some() => {
                Self::analysis(
                    NoFix::Shared,
                    "Another way into the library fails on this line, and its pull request covers both.",
                )
            }
            (Some(ProposalStatus::Shared), _) => Self::analysis(
                NoFix::Shared,
                "Another app of this repository has the same bug, and its pull request covers both.",
            ),
            (_, Some(fix)) => match (decision.lane, is_proven(fix)) {
                (Lane::AutoApproveCandidate, false) => {
                    Self::new(Section::HumanReviewRequired, "The fix is not proven.")
                }
                (Lane::AutoApproveCandidate, true) => {
                    Self::in_lane(Section::AutoApproveCandidate, &decision.reasons)
                }
                (Lane::HumanReviewRequired, _) => {
                    Self::in_lane(Section::HumanReviewRequired, &decision.reasons)
                }
            },
            (Some(_), None) => Self::new(
                Section::HumanReviewRequired,
                "The branch holds someone else's change, which was left alone and is not \
                 proven here. `crashlane verify` can put it through the gates.",
            ),
            (None, None) => Self::without_fix(outcome),
        })
    }

    fn without_fix(Proposed { repro, patch, .. }: &Proposed) -> Self {
        let was_tried = patch.status == PatchStatus::NeedsDiscussion;
        let (repro_reason, patch_reason) =
            (Some(&repro.reason), was_tried.then_some(&patch.reason));
        let (no_fix, reasons) = match repro.status {
            ReproStatus::AlreadyFixed => (NoFix::AlreadyFixed, [repro_reason, patch_reason]),
            ReproStatus::Flaky => (NoFix::Flaky, [repro_reason, patch_reason]),
            ReproStatus::NotReproduced => (NoFix::NotReproduced, [repro_reason, patch_reason]),
            ReproStatus::Skipped if was_tried => {
                (NoFix::NeedsDiscussion, [patch_reason, repro_reason])
            }
            ReproStatus::Skipped if repro.findings.obstacle == Some(Obstacle::AnalysisOnly) => {
                (NoFix::Analyzed, [repro_reason, None])
            }
            ReproStatus::Skipped => (NoFix::Skipped, [repro_reason, None]),
            _ if was_tried => (NoFix::NeedsDiscussion, [patch_reason, None]),
            _ => (NoFix::Skipped, [Some(&patch.reason), None]),
        };
        let reasons = reasons.into_iter().flatten().cloned().collect();
        Self { section: Section::Analysis, no_fix: Some(no_fix), reasons }
    }

    /// Missing symbols come first: without them, whose code crashed is a guess.
    fn never_taken_up(triage: &Triage) -> Option<Self> {
        if let Some(lack) = triage.crash.lack_of_symbols() {
            Some(Self::analysis(NoFix::NoSymbols, &lack))
        } else if triage.bucket == Bucket::External {
            Some(Self::analysis(NoFix::External, &triage.bucket_reason))
        } else {
            None
        }
    }

    fn new(section: Section, reason: &str) -> Self {
        Self { section, no_fix: None, reasons: vec![reason.to_owned()] }
    }

    fn analysis(no_fix: NoFix, reason: &str) -> Self {
        Self { no_fix: Some(no_fix), ..Self::new(Section::Analysis, reason) }
    }

    fn in_lane(section: Section, reasons: &[String]) -> Self {
        Self { section, no_fix: None, reasons: reasons.to_vec() }
    }
}

/// Whether the sources had stopped showing a crash well before `run`, whose failures these are.
pub(crate) fn has_gone_quiet(record: &CrashRecord, run: &RunId, failures: &[Failure]) -> bool {
    let days = record.last_run.day().zip(run.day()).map(|(seen, now)| (now - seen).get_days());
    // A source that cannot be read says nothing of whether a crash has stopped.
    let hides_it = |failure: &Failure| {
        matches!(failure.stage, Stage::Fetch | Stage::Classify)
            && failure.app.as_ref().is_none_or(|app| record.triage.is_of(app))
    };
    days.is_some_and(|days| days >= DORMANT_DAYS) && !failures.iter().any(hides_it)
}

/// The fix, if it is what a reviewer would find on the branch. Views get a fix from here alone,
/// so that its proof and diff are never shown for another change.
pub(crate) fn own_fix(outcome: &Proposed) -> Option<&Fix> {
    let proposal = outcome.proposal.as_ref();
    let is_own = proposal.is_none_or(|proposal| proposal.status == ProposalStatus::Open)
        && outcome.held.is_none();
    outcome.patch.fix.as_ref().filter(|_| is_own)
}

/// What the stages found, or what rules can say of a crash that none took up.
pub(crate) fn findings(triage: &Triage, outcome: Option<&Proposed>) -> Findings {
    match outcome {
        Some(outcome) => outcome.repro.findings.updated_by(&outcome.patch.findings),
        None if Standing::never_taken_up(triage).is_some() => Findings::by_rules(triage),
        None => Findings::default(),
    }
}

pub(crate) fn is_proven(fix: &Fix) -> bool {
    fix.proof.verdict == Verdict::Proven
}
