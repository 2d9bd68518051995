use crashlane_queue::{Style, outcome_text, printable, proof_text, terminal, triage_text};
use crashlane_schema::*;
use crashlane_testkit::samples;
use proptest::{prelude::*, test_runner::RngSeed};
use textwrap::core::display_width;

use crate::nights::*;

const PLAIN: Style = Style { colour: false };

#[test]
fn a_busy_night_shows_every_section_and_each_failure_once() {
    let text = terminal(&busy(), PLAIN);
    assert_eq!(text.matches("answered 529").count(), 1);
    assert!(text.contains("holds no crash") && text.contains("played from a recording"));
    insta::assert_snapshot!(text);
}

#[test]
fn only_a_run_that_left_nothing_undone_is_quiet() {
    let headline =
        |nights: Nights| terminal(&nights.queue(), PLAIN).lines().nth(1).unwrap().to_owned();
    let known = [external("Banner.load")];
    let quiet = || Nights::new().run(&known, &[]).run(&known, &[]);
    assert!(headline(quiet()).starts_with("A quiet night"));
    assert!(headline(quiet().fail(Stage::Fetch, None, "Gone.")).contains("may be missing"));
    let killed = Nights::new().run(&[samples::triage()], &[]).run(&[samples::triage()], &[]);
    assert_eq!(headline(killed), "Nothing new, with 1 crash left unfinished.");
    assert!(headline(Nights::new()).starts_with("No run yet"));
}

#[test]
fn five_hundred_wordy_crashes_are_cut_to_counts_within_100_columns() {
    let text = terminal(&crowded(&"カートが空 cart ".repeat(60)), PLAIN);
    assert_eq!(text.lines().map(display_width).max(), Some(100));
    assert_eq!(text.matches("and 90 more").count(), 3);
    assert_eq!(text.matches("and 95 more").count(), 2);
}

#[test]
fn colour_changes_nothing_but_colour() {
    let coloured = terminal(&busy(), Style { colour: true });
    assert!(coloured.contains("\x1b[1;32mAuto-approve candidates"));
    assert_eq!(printable(&coloured), terminal(&busy(), PLAIN));
}

#[test]
fn a_triage_fits_one_screen() {
    let mut triage = samples::triage();
    triage.suspects = vec![triage.suspects[0].clone(); 5];
    triage.likely_fixed_by = triage.target.clone().map(|target| target.commit);
    triage.notes.push("Two tags match 2.4.1; pass --at to choose one.".into());
    let text = triage_text(&triage, PLAIN);
    assert!(text.contains("Cart.java:42") && text.contains("Likely fixed by 9d1f6c0b7e"));
    assert!(text.lines().count() <= 30);
    insta::assert_snapshot!(text);
}

#[test]
fn a_failed_proof_names_its_gate() {
    let mut proof = samples::patched().patch.fix.unwrap().proof;
    proof.verdict = Verdict::NotFixed;
    proof.sandboxed = false;
    proof.reasons = vec!["3 of 3 runs still crash.".into()];
    (proof.gates[2].status, proof.gates[2].detail) = (GateStatus::Failed, proof.reasons[0].clone());
    for gate in &mut proof.gates[3..] {
        (gate.status, gate.detail) = (GateStatus::NotReached, String::new());
    }
    let text = proof_text(&proof, PLAIN);
    assert!(text.starts_with("Not proven: not fixed\n"));
    insta::assert_snapshot!(text);
}

#[test]
fn a_fix_is_told_with_its_proof_lane_and_cost() {
    let text = outcome_text(&recorded(for_a_person(samples::triage())), PLAIN);
    assert!(text.contains("\nProven\n") && text.contains("\nHuman review required\n"));
    assert!(text.contains("played from a recording"));
    insta::assert_snapshot!(text);
}

#[test]
fn an_outcome_without_a_fix_names_no_lane() {
    let reason = "No runner can build this app here.";
    let outcome = unfixed(samples::triage(), ReproStatus::Skipped, PatchStatus::Skipped, reason);
    let text = outcome_text(&outcome, PLAIN);
    assert!(text.contains("Analysis only: skipped") && !text.contains("Human review"));
    insta::assert_snapshot!(text);
}

#[test]
fn our_proof_is_not_shown_for_another_change() {
    let outcome = with_status(ProposalStatus::Existing);
    for text in [outcome_text(&outcome, PLAIN), terminal(&queue_of(outcome), PLAIN)] {
        let claims = text.to_lowercase().replace("not proven", "");
        assert!(text.contains("Human review required"), "{text}");
        assert!(
            !["proven", "passed", "candidate"].iter().any(|word| claims.contains(word)),
            "{text}"
        );
    }
}

#[test]
fn hostile_text_neither_drives_the_terminal_nor_starts_a_line() {
    let outcome = poisoned(for_a_person(samples::triage()));
    let texts = [
        terminal(&hostile(), PLAIN),
        triage_text(&outcome.triage, PLAIN),
        outcome_text(&outcome, PLAIN),
    ];
    for text in texts {
        assert!(text.contains("<!channel>") && !text.contains(is_active), "{text:?}");
        assert!(!text.contains("\nAuto-approve candidates (9)"), "{text}");
    }
}

#[test]
fn printable_drops_whole_escapes_and_keeps_the_words() {
    let text = "\x1b[1;31mred\x1b[0m\t\x1b]0;title\x07日本\r\n\u{202e}a\x00b \x1b]never closed";
    assert_eq!(printable(text), "red\t日本\nab ]never closed");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_active_survives_printable(
        text in r"[\x1b\x07\x9b\x9c\u{202e}\u{2066}\r\n\t\[\]\\;0mPé日]{0,40}",
    ) {
        let shown = printable(&text);
        prop_assert!(!shown.contains(is_active));
        prop_assert_eq!(shown.matches('\n').count(), text.matches('\n').count());
    }
}
