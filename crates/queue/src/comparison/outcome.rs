//! How one attempt ended, and how much it showed.

use crashlane_schema::{Bucket, Decided, Fix, Lane, PatchStatus, ReproStatus, Verdict, digest};
use serde::Serialize;

/// What running tests showed, from least to most. An unproven patch adds nothing: no test says
/// whether it is better than holding back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Shown {
    Nothing,
    /// Below a reproduction, since a test that crashes on the target refutes it.
    AlreadyFixed,
    ProvenBackport,
    Reproduction,
    ProxyFix,
    ProvenFix,
}

impl Shown {
    pub fn new(repro: ReproStatus, verdict: Option<Verdict>) -> Self {
        match (repro, verdict) {
            (ReproStatus::AlreadyFixed, Some(Verdict::Proven)) => Self::ProvenBackport,
            (ReproStatus::AlreadyFixed, _) => Self::AlreadyFixed,
            (_, Some(Verdict::Proven)) => Self::ProvenFix,
            (_, Some(Verdict::Proxy)) => Self::ProxyFix,
            (ReproStatus::Reproduced | ReproStatus::Proxy, _) => Self::Reproduction,
            (ReproStatus::Flaky | ReproStatus::NotReproduced | ReproStatus::Skipped, _) => {
                Self::Nothing
            }
        }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub shown: Shown,
    pub bucket: Bucket,
    pub repro: ReproStatus,
    /// This and the next two are null without a fix.
    pub verdict: Option<Verdict>,
    pub lane: Option<Lane>,
    /// Null too in a case where nothing differs.
    pub diff: Option<String>,
    /// Why it got no further, if it is not a candidate.
    pub reason: Option<String>,
    pub requests: u64,
    pub usd: f64,
    /// Of the diff without its tests.
    #[serde(skip)]
    pub app_digest: Option<String>,
}

impl Outcome {
    pub fn of(work: &Decided) -> Self {
        let Decided { triage, repro, patch, decision } = work;
        let fix = patch.fix.as_ref();
        let verdict = fix.map(|fix| fix.proof.verdict);
        let shown = Shown::new(repro.status, verdict);
        let reason = match fix {
            Some(_) if decision.lane == Lane::AutoApproveCandidate => None,
            Some(fix) => fix.proof.reasons.first().or(decision.reasons.first()),
            None if patch.status == PatchStatus::NeedsDiscussion => Some(&patch.reason),
            None if shown == Shown::Reproduction => Some(&patch.reason),
            None => Some(&repro.reason),
        };
        Self {
            shown,
            bucket: triage.bucket,
            repro: repro.status,
            verdict,
            lane: fix.map(|_| decision.lane),
            diff: fix.map(|fix| fix.diff.clone()),
            reason: reason.cloned(),
            requests: work.bills().map(|(_, bill)| u64::from(bill.requests)).sum(),
            usd: work.bills().fold(0.0, |usd, (_, bill)| usd + bill.usd),
            app_digest: fix.map(|fix| digest(&app_lines(fix))),
        }
    }

    pub fn is_proven(&self) -> bool {
        self.verdict == Some(Verdict::Proven)
    }

    pub fn label(&self) -> &'static str {
        match (self.shown, self.verdict) {
            (Shown::ProvenFix, _) => "proven fix",
            (Shown::ProxyFix, _) => "fix tested by proxy",
            (Shown::Reproduction, Some(_)) => "reproduced with an unproven patch",
            (Shown::Reproduction, None) => "reproduced but not fixed",
            (Shown::ProvenBackport, _) => "proven backport",
            (Shown::AlreadyFixed, _) => "already fixed",
            (Shown::Nothing, Some(_)) => "unproven patch",
            (Shown::Nothing, None) => "analysis only",
        }
    }
}

fn app_lines(fix: &Fix) -> Vec<&str> {
    let tests = fix.files.iter().filter(|file| file.is_test);
    let tests: Vec<_> = tests.map(|file| format!(" b/{}", file.path)).collect();
    let mut in_test = false;
    let is_app = |line: &&str| {
        if line.starts_with("diff --git ") {
            in_test = tests.iter().any(|test| line.ends_with(test));
        }
        !in_test
    };
    fix.diff.lines().filter(is_app).collect()
}
