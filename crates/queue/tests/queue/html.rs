use base64::{Engine, prelude::BASE64_STANDARD};
use crashlane_queue::{Queue, html};
use crashlane_schema::{Cycle, Frame, ProposalStatus, Verdict};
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
    assert_eq!(found(r#"<section id="(\w+)""#, &page), ["human_review_required"]);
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
