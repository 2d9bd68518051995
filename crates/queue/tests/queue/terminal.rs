use crashlane_queue::{
    Style, outcome_text, printable, proof_text, run_table, terminal, triage_list, triage_text,
};
use crashlane_schema::*;
use crashlane_testkit::samples;
use proptest::{prelude::*, test_runner::RngSeed};
use textwrap::core::display_width;

use crate::nights::*;

const PLAIN: Style = Style::PLAIN;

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
fn what_happened_to_earlier_proposals_is_told_once() {
    let text = terminal(&followed("lint failed.").queue(), PLAIN);
    assert!(text.contains("Merged    As it was.") && text.contains("CI failed lint failed."));
    assert!(text.contains("· CI red ·") && !text.contains("quiet night"), "{text}");
    let later = terminal(&followed("lint failed.").run(&[], &[]).queue(), PLAIN);
    assert!(!later.contains("Earlier proposals") && later.contains("CI red"), "{later}");
}

#[test]
fn a_run_ends_with_a_row_for_each_crash_that_it_took_up() {
    let table = |columns| run_table(&busy(), Style { columns, ..PLAIN });
    let piped = table(None);
    assert_eq!(piped.lines().filter(|line| line.starts_with("shop: ")).count(), 4);
    assert!(piped.contains("repro failed") && !piped.contains("Coupon.apply"));
    insta::assert_snapshot!([piped, table(Some(90)), table(Some(50))].concat());

    let merged = run_table(&queue_of(with_status(ProposalStatus::Merged)), PLAIN);
    assert!(merged.contains("already merged"), "{merged}");
    assert_eq!(run_table(&followed("").queue(), PLAIN), "");
}

#[test]
fn only_what_is_to_be_copied_is_wider_than_the_terminal() {
    let queue = busy();
    for columns in (40..=160).step_by(7) {
        let style = Style { columns: Some(columns), ..PLAIN };
        let text = terminal(&queue, style) + &run_table(&queue, style);
        let mut wide = text.lines().filter(|line| display_width(line) > columns);
        assert!(wide.all(|line| line.contains('/')), "{columns}: {text}");
    }
}

#[test]
fn colour_changes_nothing_but_colour() {
    let coloured = terminal(&busy(), Style { colour: true, ..PLAIN });
    assert!(coloured.contains("\x1b[1;32mAuto-approve candidates"));
    assert_eq!(printable(&coloured), terminal(&busy(), PLAIN));
}

#[test]
fn a_triage_fits_one_screen() {
    let mut triage = samples::triage();
    triage.suspects = vec![triage.suspects[0].clone(); 5];
    triage.likely_fixed_by = triage.target.clone().map(|target| target.commit);
    triage.likely_fix = Some(LikelyFix {
        author: "Shop team".into(),
        date: "2026-01-05T10:00:00Z".parse().unwrap(),
        subject: "Create the list with the cart".into(),
        reason: "It rewrote the failing line.".into(),
        released_in: Some("2.4.3".into()),
    });
    triage.notes.push("Two tags match 2.4.1; pass --at to choose one.".into());
    let text = triage_text(&triage, PLAIN);
    assert!(text.contains("Cart.java:42") && text.contains("Likely fixed by 9d1f6c0b7e"));
    assert!(text.contains("> 42 │     for (Item item : items) {") && text.lines().count() <= 40);
    insta::assert_snapshot!(text);
}

#[test]
fn the_wordiest_triage_and_five_hundred_of_them_still_fit() {
    let (mut triage, words) = (samples::triage(), "カートが空 cart ".repeat(60));
    triage.suspects = vec![Suspect { reason: words.clone(), ..triage.suspects[0].clone() }; 9];
    let commit = SuspectCommit { reason: words.clone(), ..triage.suspect_commits[0].clone() };
    triage.suspect_commits = vec![commit; 9];
    triage.listing =
        Some(Span { first_line: 38, last_line: 44, text: format!("{words}\n").repeat(7) });
    triage.owner.as_mut().unwrap().names = vec![words.clone()];
    (triage.crash.message, triage.crash.exception_type) =
        (Some(words.clone()), Some(words.clone()));
    (triage.team.known, triage.notes) = (Some(words.clone()), vec![words; 9]);
    for text in [triage_text(&triage, PLAIN), triage_list(&vec![triage; 500], PLAIN)] {
        assert!(text.lines().count() <= 40, "{text}");
        assert!(text.lines().all(|line| display_width(line) <= 100), "{text}");
    }
}

#[test]
fn only_a_line_that_is_known_to_have_failed_is_shown_so() {
    let mut triage = samples::triage();
    triage.suspects[0].location.line_basis = LineBasis::Symbol;
    let text = triage_text(&triage, PLAIN);
    assert!(text.contains("Somewhere in Cart.total") && text.contains("~ 42 │"), "{text}");
    triage.bucket = Bucket::External;
    let text = triage_text(&triage, PLAIN);
    assert!(text.contains("Also see  Cart.java:42") && !text.contains("Suspect"), "{text}");
}

#[test]
fn several_triages_are_a_ranked_list() {
    let text = triage_list(&[samples::triage(), external("Banner.load")], PLAIN);
    assert!(text.contains("Null dereference · owner @example/checkout in #checkout"));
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
        let claims = text.to_lowercase().replace("not proven", "").replace("unproven", "");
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
        terminal(&followed(HOSTILE).queue(), PLAIN),
        run_table(&hostile(), PLAIN),
        triage_text(&outcome.triage, PLAIN),
        triage_list(std::slice::from_ref(&outcome.triage), PLAIN),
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
