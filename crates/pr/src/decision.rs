//! Which lane a fix takes: a pure function of the payload, its review and the app's settings.
//!
//! A candidate meets every condition. Whatever is unknown counts against it.

use anyhow::Result;
use crashlane_checkout::{PathGlobs, file_name};
use crashlane_schema::{
    CautionKind, Decision, Fix, Impact, Lane, Origin, Patched, Proof, Review, Risk, Triage,
    Verdict, grouped,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wording::{counted, first_few};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LaneSettings {
    /// The app's revenue, in yen. While it is unknown, every fix takes the human lane.
    pub monthly_revenue: Option<u64>,
    /// The highest `monthly_revenue` at which an app has candidates, in yen.
    pub revenue_limit: u64,
    /// The most lines that a candidate adds plus removes, tests apart.
    pub max_changed_lines: u32,
    /// The most files that a candidate changes, tests apart.
    pub max_changed_files: u32,
    /// Globs such as `**/billing/**`. A fix that changes such a file takes the human lane.
    pub protected_paths: Vec<String>,
}

impl LaneSettings {
    pub fn check(&self) -> Result<()> {
        self.protected().map(drop)
    }

    fn protected(&self) -> Result<PathGlobs> {
        PathGlobs::new("protected_paths", &self.protected_paths)
    }
}

/// One condition, with the sentence that tells a reviewer about it.
enum Finding {
    Met(String),
    Missed(String),
}
use Finding::{Met, Missed};

pub fn decide(patched: &Patched, review: Option<Review>, settings: &LaneSettings) -> Decision {
    let Some(fix) = &patched.patch.fix else {
        let reasons = vec!["There is no fix to approve.".to_owned()];
        return Decision::new(Lane::HumanReviewRequired, reasons);
    };
    let findings = [
        Vec::from_iter(cascade(&patched.triage)),
        proof(&fix.proof),
        vec![risk(fix)],
        // A library has no revenue, and setting one would change nothing.
        Vec::from_iter(patched.triage.library.is_none().then(|| revenue(settings))),
        versions(&patched.triage.crash.impact),
        reach(fix, settings),
        vec![assent(review.as_ref())],
    ];
    let (mut met, mut missed) = (Vec::new(), Vec::new());
    for finding in findings.into_iter().flatten() {
        match finding {
            Met(reason) => met.push(reason),
            Missed(reason) => missed.push(reason),
        }
    }
    let (lane, reasons) = if missed.is_empty() {
        (Lane::AutoApproveCandidate, met)
    } else {
        (Lane::HumanReviewRequired, missed)
    };
    Decision { lane, reasons, review, runbook: None }
}

fn cascade(triage: &Triage) -> Option<Finding> {
    let apps = first_few(triage.library.as_ref()?.names().map(ToString::to_string));
    Some(Missed(format!("It is a cascade: a new version of {} must reach {apps}.", triage.app)))
}

/// One condition among the others, so nothing that a review says can make up for any of them.
fn assent(review: Option<&Review>) -> Finding {
    match review {
        None => Missed("It has not been reviewed.".into()),
        Some(review) if review.assents() => Met("The review agent found nothing wrong.".into()),
        Some(Review { failure: Some(why), .. }) => {
            Missed(format!("The review failed, as {}.", why.trim_end_matches('.')))
        }
        Some(Review { findings, .. }) => Missed(format!(
            "The review agent has {}: {}.",
            counted(findings.len() as u64, "finding"),
            first_few(findings.iter().map(|it| format!("`{}:{}`", file_name(&it.path), it.line)))
        )),
    }
}

fn proof(proof: &Proof) -> Vec<Finding> {
    let unproven = |why| Missed(format!("The fix is not proven: {why}."));
    let verdict = match proof.verdict {
        Verdict::Proven => Met("The fix is proven, with no caution.".into()),
        Verdict::Proxy => unproven("its test is a proxy for the freeze"),
        Verdict::Skipped => unproven("it was not built"),
        Verdict::NotRun => unproven("its test did not run"),
        Verdict::NotReproduced => unproven("no test reproduces the crash"),
        Verdict::Flaky => unproven("its test is flaky"),
        Verdict::NotFixed => unproven("its test still fails"),
        Verdict::BreaksTests => unproven("the existing tests did not pass"),
        Verdict::Unsound => unproven("the patch is unsound"),
    };
    let raised = |kind: &&CautionKind| proof.cautions.iter().any(|raised| raised.kind == **kind);
    let cautions = CautionKind::ALL.iter().filter(raised).map(|kind| match kind {
        CautionKind::ThrowsInstead => "The fix throws something else where the app crashed.",
        CautionKind::SkipsWork => "The fix only skips the work that crashed.",
        CautionKind::Catches => "The fix catches an exception.",
        CautionKind::LineUnknown => "The crash was matched by its function, not its line.",
        CautionKind::OffStack => "The fix is in code that the crash's stack does not show.",
        CautionKind::Reflection => "The test reaches private state through reflection.",
        CautionKind::Configuration => "The fix changes a keep rule, manifest or property list.",
        CautionKind::ChangesConstant => "The fix changes a public constant's value.",
        CautionKind::NotCompiled => "The fix changes a file that was never compiled.",
        CautionKind::LooseAssertion => "The test does not assert on the call that crashed.",
    });
    std::iter::once(verdict).chain(cautions.map(|reason| Missed(reason.into()))).collect()
}

fn risk(Fix { origin, risk, .. }: &Fix) -> Finding {
    let finding = if *risk == Risk::Low { Met } else { Missed };
    match origin {
        Origin::Model => finding(format!("The model rates the risk {risk}.")),
        Origin::Revert { .. } => Missed("It undoes work that someone meant to keep.".into()),
        Origin::Backport { .. } => Missed("It goes to a release branch.".into()),
    }
}

fn revenue(settings: &LaneSettings) -> Finding {
    let Some(revenue) = settings.monthly_revenue else {
        return Missed("The app's monthly revenue is unknown; set `monthly_revenue`.".into());
    };
    let (yen, limit) = (grouped(revenue), grouped(settings.revenue_limit));
    if revenue <= settings.revenue_limit {
        Met(format!("Monthly revenue of {yen} yen is within the limit of {limit}."))
    } else {
        Missed(format!("Monthly revenue of {yen} yen is over the limit of {limit}."))
    }
}

fn versions(impact: &Impact) -> Vec<Finding> {
    let named = || impact.versions.iter().filter(|version| !version.name.trim().is_empty());
    let named_events = named().fold(0, |sum, version| version.events.saturating_add(sum));
    let mut findings = vec![match impact.events.saturating_sub(named_events) {
        _ if named_events == 0 => Missed("The affected versions are unknown.".into()),
        0 => Met("Every event names its version, and none ends in .0.".into()),
        unnamed => Missed(format!(
            "The version is unknown for {} of {}.",
            grouped(unnamed),
            counted(impact.events, "event")
        )),
    }];
    let dot_zero = named().map(|version| version.name.clone()).filter(|name| ends_in_zero(name));
    let dot_zero = first_few(dot_zero);
    if !dot_zero.is_empty() {
        findings.push(Missed(format!("It affects a release that ends in .0: {dot_zero}.")));
    }
    findings
}

/// `3.0` and `2.4.0`, also with a label: `2.4.0-rc1`, `2.4.0 (240)`.
fn ends_in_zero(version: &str) -> bool {
    let number = version.trim().split(['-', '+', '_', ' ', '(']).next().unwrap_or(version);
    version.ends_with(".0") || number.ends_with(".0")
}

/// How much the diff changes, and where. Tests add nothing to its size, but can be protected.
fn reach(fix: &Fix, settings: &LaneSettings) -> Vec<Finding> {
    let app_files = fix.files.iter().filter(|file| !file.is_test);
    let sizes: Vec<u64> =
        app_files.map(|file| u64::from(file.added) + u64::from(file.removed)).collect();
    let (lines, files) = (sizes.iter().sum(), sizes.len() as u64);

    let mut findings = vec![Met(format!(
        "It changes {} in {}, outside protected paths.",
        counted(lines, "line"),
        counted(files, "app file")
    ))];
    let limits = [
        (lines, settings.max_changed_lines, "app line"),
        (files, settings.max_changed_files, "app file"),
    ];
    for (size, limit, unit) in limits {
        if size > limit.into() {
            let size = counted(size, unit);
            findings.push(Missed(format!("It changes {size}, over the limit of {limit}.")));
        }
    }
    if sizes.is_empty() || sizes.contains(&0) {
        findings.push(Missed("Its change to the app cannot be measured in lines.".into()));
    }
    match settings.protected() {
        Ok(protected) => {
            let touched = fix.files.iter().filter(|file| protected.is_match(&file.path));
            let touched = first_few(touched.map(|file| format!("`{}`", file.path)));
            if !touched.is_empty() {
                findings.push(Missed(format!("It touches a protected path: {touched}.")));
            }
        }
        Err(error) => findings.push(Missed(format!("Protected paths are unknown: {error:#}."))),
    }
    findings
}
