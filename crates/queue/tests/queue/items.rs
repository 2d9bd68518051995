use crashlane_queue::{NoFix, Section, Style, terminal};
use crashlane_schema::*;
use crashlane_testkit::samples;

use crate::nights::*;

#[test]
fn an_item_is_flat_json() {
    let queue = queue_of(samples::proposed());
    assert_eq!(queue.items[0].lane, Some(Lane::AutoApproveCandidate));
    assert!(queue.items[0].proven);
    insta::assert_snapshot!(serde_json::to_string_pretty(&queue).unwrap());
}

#[test]
fn crashes_of_every_run_are_listed_by_section_with_the_news_first() {
    let queue = busy();
    let items = queue.items.iter();
    let listed: Vec<_> = items
        .map(|item| (item.crash_id.as_str(), item.section, item.worked_on_in_last_run))
        .collect();
    let expected = [
        ("3fa9c41d07be", Section::AutoApproveCandidate, true),
        ("coupon-apply", Section::AutoApproveCandidate, false),
        ("checkout-pay", Section::HumanReviewRequired, true),
        ("sync-flush", Section::Analysis, true),
        ("video-play", Section::Analysis, false),
        ("banner-load", Section::Analysis, false),
        ("search-suggest", Section::Failed, true),
        ("profile-load", Section::Waiting, false),
    ];
    assert_eq!(listed, expected);
    assert_eq!(queue.failures.len(), 2);
}

#[test]
fn a_merged_fix_leaves_the_queue() {
    let nights = Nights::new().run(&[], &[samples::proposed()]);
    assert!(nights.run(&[], &[with_status(ProposalStatus::Merged)]).queue().items.is_empty());
}

#[test]
fn a_change_that_was_already_on_the_branch_is_neither_a_candidate_nor_proven() {
    let item = &queue_of(with_status(ProposalStatus::Existing)).items[0];
    assert_eq!(item.lane, Some(Lane::HumanReviewRequired));
    assert_eq!((item.proven, item.risk), (false, None));
    assert!(item.lane_reasons.len() == 1 && item.lane_reasons[0].contains("not proven"));
}

#[test]
fn an_unproven_fix_is_no_candidate_whatever_its_payload_says() {
    let mut outcome = samples::proposed();
    outcome.patch.fix.as_mut().unwrap().proof.verdict = Verdict::Unsound;
    let item = &queue_of(outcome).items[0];
    assert_eq!((item.section, item.proven), (Section::HumanReviewRequired, false));
}

#[test]
fn an_analysis_says_why_there_is_no_fix_and_has_no_lane() {
    let ended = |repro, patch| queue_of(unfixed(samples::triage(), repro, patch, "Be\ncause."));
    let seen = |triage| Nights::new().run(&[triage], &[]).queue();
    let mut obfuscated = samples::triage();
    obfuscated.crash.symbolicated = false;
    let mut stripped = obfuscated.clone();
    stripped.crash.missing_symbols.push("The dSYM of Shop is missing.".into());
    let cases = [
        (ended(ReproStatus::Skipped, PatchStatus::Skipped), NoFix::Skipped, "Be cause."),
        (ended(ReproStatus::Flaky, PatchStatus::Skipped), NoFix::Flaky, "Be cause."),
        (
            ended(ReproStatus::NotReproduced, PatchStatus::Skipped),
            NoFix::NotReproduced,
            "Be cause.",
        ),
        (ended(ReproStatus::Reproduced, PatchStatus::Skipped), NoFix::Skipped, "Be cause."),
        (
            ended(ReproStatus::Reproduced, PatchStatus::NeedsDiscussion),
            NoFix::NeedsDiscussion,
            "Be cause.",
        ),
        (queue_of(with_status(ProposalStatus::Closed)), NoFix::Closed, "closed"),
        (seen(external("Banner.load")), NoFix::External, "ads SDK"),
        (seen(obfuscated), NoFix::NoSymbols, "mapping file"),
        (seen(stripped), NoFix::NoSymbols, "The dSYM of Shop"),
    ];
    for (queue, no_fix, reason) in cases {
        let item = &queue.items[0];
        assert_eq!((item.section, item.no_fix, item.lane), (Section::Analysis, Some(no_fix), None));
        assert!(item.reason.contains(reason) && item.lane_reasons.is_empty(), "{item:?}");
    }
}

#[test]
fn a_later_failure_replaces_an_analysis_but_not_a_proposal() {
    let triage = samples::triage();
    let after_failing = |outcome| {
        let nights = Nights::new().run(&[], &[outcome]).run(&[samples::triage()], &[]);
        nights.fail(Stage::Repro, Some(&triage), "Timed out.").queue().items.remove(0)
    };
    let item = after_failing(unfixed(triage.clone(), ReproStatus::Flaky, PatchStatus::Skipped, ""));
    assert_eq!((item.section, item.repro_status), (Section::Failed, None));
    let item = after_failing(samples::proposed());
    assert_eq!((item.section, item.worked_on_in_last_run), (Section::AutoApproveCandidate, false));
}

#[test]
fn counts_come_from_the_last_run_that_saw_the_crash() {
    let mut grown = samples::triage();
    grown.crash.impact.events = 5000;
    let queue = Nights::new().run(&[], &[samples::proposed()]).run(&[grown], &[]).queue();
    assert_eq!((queue.items.len(), queue.items[0].events), (1, 5000));
}

#[test]
fn a_crash_that_no_source_shows_for_two_weeks_is_set_aside_unless_its_fix_awaits_review() {
    let rejected = with_status(ProposalStatus::Closed);
    let seen = [external("Banner.load"), crash("Profile.load", 31)];
    let outcomes = [candidate(crash("Coupon.apply", 90)), rejected.clone()];
    let later = |days: u8, still: &[Triage]| {
        Nights::new().run(&seen, &outcomes).after(days - 1).run(still, &[])
    };
    let dormant = |nights: Nights| {
        let items = nights.queue().items;
        assert_eq!(items.len(), 4, "no crash leaves `items`");
        let dormant = items.iter().filter(|item| item.dormant);
        dormant.map(|item| item.crash_id.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(dormant(later(13, &[])), [""; 0]);
    assert_eq!(dormant(later(14, &[])), ["3fa9c41d07be", "banner-load", "profile-load"]);
    assert_eq!(dormant(later(14, &[rejected.triage])), ["banner-load", "profile-load"]);
    assert_eq!(dormant(later(14, &[]).run(&seen, &[])), ["3fa9c41d07be"]);
    assert_eq!(dormant(later(14, &[]).fail(Stage::Fetch, None, "The token expired.")), [""; 0]);

    let text = terminal(&later(14, &[]).queue(), Style::PLAIN);
    assert!(text.contains("Set aside: 3 crashes") && !text.contains("Banner.load"), "{text}");
}

#[test]
fn a_cascade_crash_is_not_set_aside_while_its_apps_source_is_down() {
    let mut seen = crash("Profile.load", 31);
    let app = AffectedApp {
        app: std::mem::replace(&mut seen.app, "core".parse().unwrap()),
        issues: Vec::new(),
        release: None,
        shipped: None,
        library_version: None,
        library_commit: None,
        events: 31,
        users: None,
        caller: None,
    };
    seen.library = Some(LibraryCrash { apps: vec![app] });
    let later = || Nights::new().run(std::slice::from_ref(&seen), &[]).after(13).run(&[], &[]);
    assert!(later().queue().items[0].dormant);
    assert!(!later().fail(Stage::Fetch, None, "The token expired.").queue().items[0].dormant);
}
