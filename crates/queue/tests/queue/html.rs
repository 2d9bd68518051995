use base64::{Engine, prelude::BASE64_STANDARD};
use crashlane_queue::{Queue, html};
use crashlane_schema::*;
use crashlane_testkit::samples;
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::nights::*;

fn found(pattern: &str, page: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(page).map(|found| found[1].replace("&#x2f;", "/")).collect()
}

#[test]
fn a_fix_is_shown_with_its_reasons_proof_diff_stack_and_suspects() {
    let page = html(&queue_of(for_a_person(samples::triage()))).unwrap();
    assert_eq!(found(r#"<section id="(\w+)""#, &page), ["overview", "human_review_required"]);
    assert_eq!(found(r#"class="status gate-(\w+)""#, &page), ["passed"; 5]);
    assert_eq!(found("<mark>(.*?)</mark>", &page).len(), 5);
    insta::assert_snapshot!(found("(?s)<body>(.*)</body>", &page)[0]);
}

#[test]
fn every_crash_and_failure_is_on_the_page() {
    let page = html(&busy()).unwrap();
    assert_eq!(found(r#"class="crash" id="(.*?)""#, &page).len(), 8);
    assert!(page.contains("holds no crash") && page.contains("answered 529"));
    assert!(page.contains("played from a recording"));
}

#[test]
fn a_chart_has_a_bar_for_each_day_with_events_and_the_overview_stacks_the_sections() {
    let page =
        html(&Nights::new().run(&[crash("A.a", 1)], &[samples::proposed()]).queue()).unwrap();
    // Each has 21, 48 and 59 events on the three days before the run.
    assert_eq!(found(r#"<path d="(.*?)""#, &page)[0], "M24.5 100V64M25.5 100V19M26.5 100V0");
    assert_eq!(found(r#""waiting" d="(.*?)""#, &page)[0], "M24.5 82V64M25.5 59V19M26.5 50V0");
    assert!(page.contains("<title>6 Jan: 118 events</title>"));

    let mut old = samples::triage();
    old.crash.impact.days = vec![DailyEvents { day: "2024-05-01".parse().unwrap(), events: 3 }];
    let page = html(&Nights::new().run(&[old], &[]).queue()).unwrap();
    assert!(page.contains("3 events in the 7 days to 1 May") && !page.contains("<rect"));
}

#[test]
fn the_page_tells_what_happened_to_earlier_proposals() {
    let page = html(&followed(HOSTILE).queue()).unwrap();
    let news = &found(r#"(?s)<section id="news">(.*?)</section>"#, &page)[0];
    assert_eq!(found(r#""tag \w+">(.*?)<"#, news), ["Merged", "CI failed", "Repair"]);
    assert!(page.contains(">CI red<") && !page.contains("<script"));
}

#[test]
fn a_hotfix_is_reviewed_first_and_a_finding_or_ticket_is_shown() {
    let mut hotfix = for_a_person(crash("B.b", 40));
    hotfix.patch.fix.as_mut().unwrap().proof.cautions.clear();
    hotfix.triage.crash.impact.users = Some(5000);
    let finding = ReviewFinding { path: "B.java".into(), line: 7, problem: HOSTILE.into() };
    hotfix.decision.review = Some(Review { findings: vec![finding], failure: None, model: None });
    let mut held = for_a_person(crash("C.c", 99));
    held.patch.fix.as_mut().unwrap().proof.verdict = Verdict::Skipped;
    let mut analysis = unfixed(crash("D.d", 9), ReproStatus::Flaky, PatchStatus::Skipped, "");
    analysis.analysis_url = Some("https://forge.example/issues/4".into());
    let outcomes = [candidate(crash("A.a", 90)), hotfix, held, analysis];
    let page = html(&Nights::new().run(&[], &outcomes).queue()).unwrap();
    assert_eq!(found(r#"href="\x23shop\.(.*?)\.open""#, &page)[..3], ["b-b", "a-a", "c-c"]);
    assert!(page.contains("<code>B.java:7</code>") && !page.contains("<script"));
    assert_eq!(
        found(r#"href="([^"]*)">Open the ticket"#, &page),
        ["https://forge.example/issues/4"]
    );
}

#[test]
fn a_long_section_and_the_dormant_are_folded_with_every_crash_and_stack_kept() {
    let seen: Vec<_> = (0..25).map(|number| crash(&format!("A.f{number}"), number)).collect();
    let nights = Nights::new().run(&[crash("Old.one", 99)], &[]).after(20).run(&seen, &[]);
    let page = html(&nights.queue()).unwrap();
    let folds = found(r#"(?s)class="rest">(.*?)</section>"#, &page);
    let folded: Vec<_> =
        folds.iter().map(|fold| fold.matches(r#"class="crash""#).count()).collect();
    assert_eq!(folded, [5, 1]);
    assert_eq!(page.matches("Cart.total(Cart.java:42)</mark>").count(), 26);
    assert!(folds[1].contains("last shown 2026-01-07"));
}

#[test]
fn the_policy_allows_the_pages_own_style_and_nothing_else() {
    let page = html(&Queue::default()).unwrap();
    let style = &found("(?s)<style>(.*)</style>", &page)[0];
    let hash = BASE64_STANDARD.encode(Sha256::digest(style));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'"
    );
    assert_eq!(found(r#"Content-Security-Policy" content="(.*?)""#, &page), [policy]);
    assert!(!style.contains("url(") && !style.contains("@import"));
}

#[test]
fn hostile_text_adds_no_element_attribute_or_link() {
    let page = html(&hostile()).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains(is_active));
    for tag in found("<([^>]*)>", &page) {
        assert!(
            !["script", "img", "alert", "evil", "channel"].iter().any(|word| tag.contains(word))
        );
    }
}

#[test]
fn only_web_addresses_become_links() {
    let links = |url: &str| {
        let mut outcome = samples::proposed();
        outcome.triage.crash.link = Some(url.into());
        outcome.proposal.as_mut().unwrap().url = Some(url.into());
        found(r#"href="([^#].*?)""#, &html(&queue_of(outcome)).unwrap())
    };
    assert_eq!(links("https://forge.example/a\"b"), ["https://forge.example/a%22b"; 2]);
    for url in ["javascript:alert(1)", " JavaScript:alert(1)", "data:text/html,x", "//a.example"] {
        assert!(links(url).is_empty(), "{url}");
    }
}

#[test]
fn our_proof_and_diff_are_not_shown_for_another_change() {
    let page = html(&queue_of(with_status(ProposalStatus::Existing))).unwrap();
    assert!(page.contains("unproven") && !page.contains("Proven") && !page.contains("diff --git"));
}

#[test]
fn an_unproven_fix_says_so_above_its_gates() {
    let mut outcome = for_a_person(samples::triage());
    outcome.patch.fix.as_mut().unwrap().proof.verdict = Verdict::BreaksTests;
    let page = html(&queue_of(outcome)).unwrap();
    assert!(page.contains("<h3>Unproven</h3>") && !page.contains("Proven"));
}

#[test]
fn a_diff_hides_nothing_from_its_reviewer() {
    let mut outcome = samples::proposed();
    outcome.patch.fix.as_mut().unwrap().diff =
        "diff --git a/q b/q\n--- a/q\n+++ b/q\n@@ -1 +1 @@\n--- note\r\n+a\u{202e}b\n".into();
    let page = html(&queue_of(outcome)).unwrap();
    assert_eq!(found(r#""removed">(.*?)<"#, &page), ["--- note"]);
    assert_eq!(found(r#""added">(.*?)<"#, &page), ["+a&lt;U+202E&gt;b"]);
}

#[test]
fn recursion_is_counted_and_long_library_runs_are_folded() {
    let mut triage = samples::triage();
    let stack = &mut triage.crash.stacks[0];
    stack.cycles.push(Cycle { start: 1, len: 2, times: 1024 });
    stack.frames.extend(vec![Frame::default(); 10]);
    let page = html(&Nights::new().run(&[triage], &[]).queue()).unwrap();
    assert!(page.contains("(Checkout.java:18)  ↻ 2 frames from here, 1,024 times"));
    assert!(page.contains("10 more frames outside the app"));
}
