use crashlane_queue::{
    Comparison, Expected, Replayed, ReplayedCase, Style, comparison_html, comparison_text,
};
use crashlane_schema::{Bucket, Fate, Lane};
use serde_json::{Value, json};

use crate::{nights::is_active, replays::*};

fn json_of(replayed: Replayed) -> Value {
    json!(Comparison::new(replayed))
}

fn text_of(replayed: Replayed) -> String {
    comparison_text(&Comparison::new(replayed), Style::PLAIN)
}

fn page_of(replayed: Replayed) -> String {
    comparison_html(&Comparison::new(replayed)).unwrap()
}

fn fails(replayed: Replayed) -> bool {
    Comparison::new(replayed).has_failed()
}

#[test]
fn outcomes_are_ranked_by_what_tests_showed() {
    let wins = "XP RX UR NR BR AB NA UA RPR RPPR RPPN";
    let losses = "PX XR RU PB PN PPR PRRP";
    let ties = "PP PH HP PD NU UN PPPR RPN RPRR";
    for (all, change) in [(wins, "win"), (losses, "loss"), (ties, "tie")] {
        for endings in all.split(' ') {
            assert_eq!(json_of(live([case(endings)]))["cases"][0]["change"], change, "{endings}");
        }
    }
}

#[test]
fn a_live_replay_fails_for_a_proven_fix_lost_in_half_its_repeats_or_a_skipped_case() {
    for (all, is_failure) in [("PR PX PB BA PPR PRRP P", true), ("PH PD PPPR RN XN BR", false)] {
        for endings in all.split(' ') {
            assert_eq!(fails(live([case(endings)])), is_failure, "{endings}");
        }
    }
    let partial = || Replayed { skipped: vec![skipped()], ..live([case("RP"), case("P")]) };
    assert!(text_of(partial()).contains("Failed: 2 crashes could not be replayed."));
    let totals = &json_of(partial())["totals"];
    assert_eq!([&totals["wins"], &totals["losses"], &totals["ties"]], [1, 0, 0]);
    assert_eq!(totals["proven"]["before"], 0.0);
}

#[test]
fn a_curated_case_must_end_as_expected_or_better() {
    let curated =
        |expected, endings| live([ReplayedCase { expected: Some(expected), ..case(endings) }]);
    let passing = "PP HH XX RR BB AA UU NN PD RP XP UN UP NU AB BR PPPR";
    for (all, is_failure) in [(passing, false), ("PR PX PB RN RA BA AN PH HP PPR", true)] {
        for endings in all.split(' ') {
            let expected = Expected::of(&case(endings).before.work);
            assert_eq!(fails(curated(expected, endings)), is_failure, "{endings}");
        }
    }
    // An emptied file must not switch the gate off.
    assert!(fails(curated(Expected::default(), "PN")));
    let human = Expected { lane: Some(Lane::HumanReviewRequired), ..Expected::default() };
    assert!(fails(curated(human.clone(), "NP")) && !fails(curated(human, "HN")));
    let bucket = Expected { bucket: Some(Bucket::Regression), ..Expected::default() };
    let text = text_of(curated(bucket, "PP"));
    assert!(text.contains("The case expected bucket `regression` but got `new`."), "{text}");
}

#[test]
fn an_exact_replay_is_one_line_or_names_each_difference() {
    assert!(!fails(exact([identical()])));
    assert_eq!(
        text_of(exact([identical(), identical()])),
        "Replayed 2 crashes exactly: byte-identical, offline and free.\n"
    );
    assert!(fails(exact([case("PP")])) && fails(exact([case("P")])));
    insta::assert_snapshot!(text_of(exact([identical(), case("P")])));
    assert!(page_of(exact([case("P")])).contains("differs in its system prompt"));
}

#[test]
fn a_live_replay_tells_each_change_then_the_totals_and_why_it_failed() {
    let totals = &json_of(tuning())["totals"];
    assert_eq!([&totals["wins"], &totals["losses"], &totals["ties"]], [1, 1, 3]);
    assert_eq!(totals["noisy"], 1);
    assert_eq!(totals["requests"], json!({"before": 10., "after": 15., "least": 10., "most": 20.}));
    insta::assert_snapshot!(text_of(tuning()));
    let case = ReplayedCase { fate: Some(Fate::Merged), ..identical() };
    insta::assert_snapshot!("json", format!("{:#}", json_of(live([case]))));
}

#[test]
fn a_rejected_fix_is_known_again_under_other_tests() {
    let mut again = ReplayedCase { fate: Some(Fate::Rejected), ..case("PP") };
    let fix = again.after[0].work.patch.fix.as_mut().unwrap();
    fix.diff = fix.diff.replace("tea", "jam");
    let text = text_of(live([again]));
    assert!(text.contains("The original was rejected. The replay repeats that fix."), "{text}");
}

#[test]
fn the_test_is_exact_and_a_small_difference_is_called_so() {
    let outcomes = |all: &str| json_of(live(all.split(' ').map(case)))["totals"]["outcomes"].take();
    let expected = [
        ("PP PH NU", "same", 1.0),
        ("RP RP RP RP RP PP", "too_small_to_tell", 2.0 / 32.0),
        ("RP RP RP RP RP NR", "better", 2.0 / 64.0),
        ("PR PR PR PR PR PR PR PR RP", "worse", 20.0 / 512.0),
        // Repeats are not more crashes: each original could be the one unlucky draw in four.
        ("RPPP RPPP", "too_small_to_tell", 2.0 / 16.0),
        ("RPPP RPPP RPPP", "better", 2.0 / 64.0),
    ];
    for (all, finding, p_value) in expected {
        assert_eq!(outcomes(all), json!({"finding": finding, "p_value": p_value}), "{all}");
    }
    assert!(text_of(live([case("RP")])).contains("too small to mean anything"));
}

#[test]
fn cost_is_judged_by_its_total() {
    let cost = |bills: &[f64]| {
        let cases = bills.iter().map(|&usd| {
            let mut case = case("PP");
            case.after[0].work.patch.model.as_mut().unwrap().usd = usd;
            case
        });
        json_of(live(cases))["totals"]["cost"]["finding"].take()
    };
    assert_eq!(cost(&[0.03; 8]), "same");
    assert_eq!(cost(&[0.01; 8]), "better");
    assert_eq!(cost(&[0.09; 8]), "worse");
    assert_eq!(cost(&[0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.9]), "too_small_to_tell");
}

#[test]
fn the_page_marks_what_differs_folds_the_rest_and_shows_a_shared_prompt_once() {
    let page = page_of(tuning());
    assert_eq!(page.matches("Make the <mark>safest</mark> change.").count(), 1);
    assert_eq!(page.matches(r##"href="#prompt-1""##).count(), 5);
    assert!(page.contains("<summary>18 lines unchanged</summary>") && !page.contains("Fix it."));
    assert!(page.contains("<mark>Vector</mark>") && page.contains("The patch that is gone"));
    assert!(page.contains("original rejected") && page.contains("is not in the repository"));
}

#[test]
fn identical_cases_cost_only_their_names() {
    let many = || live((0..500).map(|_| identical()).chain([case("RP")]));
    assert!(text_of(many()).lines().count() < 30);
    assert!(page_of(many()).len() < page_of(live([case("RP")])).len() + 500 * 30);
}

#[test]
fn hostile_text_stays_text() {
    let (text, page) = (comparison_text(&hostile(), Style::PLAIN), comparison_html(&hostile()));
    let page = page.unwrap();
    assert!(!text.contains(is_active) && !page.contains(is_active));
    assert!(!text.contains("\nAuto-approve"));
    assert!(!page.contains("<script") && !page.contains("<img") && page.contains("&lt;script"));
}
