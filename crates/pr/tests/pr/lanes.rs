use crashlane_pr::{LaneSettings, decide};
use crashlane_schema::*;
use crashlane_testkit::samples;

use crate::shop::{assent, fix, settings};

/// Why the sample, changed in this way, needs a human; nothing for a candidate.
fn objections(change: impl FnOnce(&mut Patched, &mut LaneSettings)) -> Vec<String> {
    let (mut patched, mut settings) = (samples::patched(), settings());
    change(&mut patched, &mut settings);
    let decision = decide(&patched, Some(assent()), &settings);
    assert!(!decision.reasons.is_empty());
    if decision.lane == Lane::HumanReviewRequired { decision.reasons } else { vec![] }
}

fn file(path: &str, is_test: bool, added: u32) -> ChangedFile {
    ChangedFile { path: path.into(), is_test, added, removed: 0 }
}

#[test]
fn a_small_proven_low_risk_fix_is_a_candidate() {
    let decision = decide(&samples::patched(), Some(assent()), &settings());
    assert_eq!(decision.lane, Lane::AutoApproveCandidate);
    let (review, others) = decision.reasons.split_last().unwrap();
    assert_eq!(others, samples::proposed().decision.reasons);
    assert_eq!(review, "The review agent found nothing wrong.");
}

#[test]
fn a_candidate_needs_the_assent_of_a_review() {
    let finding = ReviewFinding { path: "src/Cart.java".into(), line: 7, problem: "Wrong.".into() };
    for (review, reason) in [
        (None, "It has not been reviewed."),
        (
            Some(Review { failure: Some("the model refused".into()), ..assent() }),
            "The review failed, as the model refused.",
        ),
        (
            Some(Review { findings: vec![finding], ..assent() }),
            "The review agent has 1 finding: `Cart.java:7`.",
        ),
    ] {
        let decision = decide(&samples::patched(), review, &settings());
        assert_eq!(decision.lane, Lane::HumanReviewRequired);
        assert_eq!(decision.reasons, [reason]);
    }
}

#[test]
fn no_fix_takes_the_human_lane_for_one_reason() {
    let reasons = objections(|patched, settings| {
        patched.patch.fix = None;
        settings.monthly_revenue = None;
    });
    assert_eq!(reasons, ["There is no fix to approve."]);
}

#[test]
fn every_other_verdict_every_caution_and_every_higher_risk_demotes() {
    for &verdict in Verdict::ALL {
        let reasons = objections(|patched, _| fix(patched).proof.verdict = verdict);
        assert_eq!(reasons.len(), usize::from(verdict != Verdict::Proven), "{verdict}");
    }
    for &kind in CautionKind::ALL {
        let caution = Caution { kind, detail: String::new() };
        let reasons = objections(|patched, _| fix(patched).proof.cautions.push(caution));
        assert_eq!(reasons.len(), 1, "{kind}");
    }
    for &risk in Risk::ALL {
        let reasons = objections(|patched, _| fix(patched).risk = risk);
        assert_eq!(reasons.len(), usize::from(risk != Risk::Low), "{risk}");
    }
}

#[test]
fn revenue_must_be_known_and_at_most_the_limit() {
    for (revenue, missed) in [(Some(0), 0), (Some(100_000), 0), (Some(100_001), 1), (None, 1)] {
        let reasons = objections(|_, settings| settings.monthly_revenue = revenue);
        assert_eq!(reasons.len(), missed, "{revenue:?}");
    }
}

#[test]
fn versions_are_known_only_when_every_event_names_one() {
    let one_more = objections(|patched, _| patched.triage.crash.impact.events += 1);
    assert_eq!(one_more, ["The version is unknown for 1 of 129 events."]);
    let nothing = objections(|patched, _| patched.triage.crash.impact = Impact::default());
    assert_eq!(nothing, ["The affected versions are unknown."]);
}

#[test]
fn any_version_ending_in_zero_demotes() {
    let demotes = |name: &str| {
        !objections(|patched, _| patched.triage.crash.impact.versions[1].name = name.into())
            .is_empty()
    };
    for name in ["3.0", "2.4.0", "2.4.0-rc1", "2.4.0 (240)", "2.4.0+7", " "] {
        assert!(demotes(name), "{name}");
    }
    for name in ["2.4.10", "2.0.1", "2.4.1 (240)"] {
        assert!(!demotes(name), "{name}");
    }
}

#[test]
fn size_counts_app_files_only() {
    let with = |extra: Vec<ChangedFile>| objections(|patched, _| fix(patched).files.extend(extra));
    assert!(with(vec![file("A.java", false, 25), file("ATest.java", true, 900)]).is_empty());
    assert_eq!(
        with(vec![file("A.java", false, 26)]),
        ["It changes 31 app lines, over the limit of 30."]
    );
    assert_eq!(
        with(vec![file("A.java", false, 1), file("B.java", false, 1)]),
        ["It changes 3 app files, over the limit of 2."]
    );
    assert_eq!(with(vec![file("logo.png", false, 0)]).len(), 1);
}

#[test]
fn a_protected_path_matches_however_it_is_written() {
    let demotes = |glob: &str| {
        let reasons = objections(|patched, settings| {
            fix(patched).files.push(file("app/Billing/Pay.kt", false, 1));
            settings.protected_paths = vec![glob.into()];
        });
        reasons == ["It touches a protected path: `app/Billing/Pay.kt`."]
    };
    for glob in ["**/billing/**", "billing", "billing/", "/app/Billing", "./app/", "Pay.kt", "*.kt"]
    {
        assert!(demotes(glob), "{glob}");
    }
    for glob in ["/billing", "bill", "lib/billing/**"] {
        assert!(!demotes(glob), "{glob}");
    }
}

#[test]
fn a_bad_glob_is_an_error_and_never_promotes() {
    settings().check().unwrap();
    for glob in ["src/[billing", "{a,b", ""] {
        let bad = LaneSettings { protected_paths: vec![glob.into()], ..settings() };
        let error = bad.check().unwrap_err().to_string();
        assert!(error.contains(&format!("protected_paths holds {glob:?}")), "{error}");
        assert_eq!(
            decide(&samples::patched(), Some(assent()), &bad).lane,
            Lane::HumanReviewRequired
        );
    }
}

#[test]
fn every_missed_condition_is_listed() {
    let reasons = objections(|patched, settings| {
        settings.monthly_revenue = Some(1_250_000);
        patched.triage.crash.impact.versions =
            vec![Share { name: "3.0".into(), events: 100, of_app: None, ..Share::default() }];
        let fix = fix(patched);
        fix.proof.verdict = Verdict::Flaky;
        fix.proof.cautions.push(Caution { kind: CautionKind::SkipsWork, detail: String::new() });
        fix.risk = Risk::High;
        fix.files.extend([file("billing/Pay.java", false, 40), file("A.java", false, 1)]);
    });
    insta::assert_snapshot!(reasons.join("\n"), @r"
    The fix is not proven: its test is flaky.
    The fix only skips the work that crashed.
    The model rates the risk high.
    Monthly revenue of 1,250,000 yen is over the limit of 100,000.
    The version is unknown for 28 of 128 events.
    It affects a release that ends in .0: 3.0.
    It changes 46 app lines, over the limit of 30.
    It changes 3 app files, over the limit of 2.
    It touches a protected path: `billing/Pay.java`.
    ");
}
