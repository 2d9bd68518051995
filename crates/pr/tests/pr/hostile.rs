//! Crash text and model output stay text, judged by a real Markdown parser.

use std::sync::LazyLock;

use crashlane_schema::*;
use crashlane_testkit::samples;
use proptest::{prelude::*, test_runner::RngSeed};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

use crate::shop::{BRANCH, Shop, describe, fix};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "@octocat", "@", "&#64;", "fixes #12", "#", "1", "closes a/b#3", "!7", "resolves SHOP-4", "GH-5",
    "reopens A-6", "Implements SHOP-4x", "closes [issue:8]", "&9", "&commat;x", "***NO_CI***",
    "[actions skip]", "[crash-fix/1]", "\r/ready", "fixes https://example.com/a/b/-/issues/1",
    "[skip ci]", "[ci skip]", "[NO CI]", "skip-checks: true", "/merge", "/close",
    "![x](https://example.com/x.png)", "[x](y)", "[x]: y", "[^1]", "- [ ] x", "www.example.com",
    "<img src=x>", "<!--", "</details>", "<a:b>", "$x$", "*x*", "_x_", "~x~", "a|b\n-|-",
    "`", "``", "```", "```mermaid", "~~~", "\\", "# ", "===", "---", ":-", "> ", "- ", "1. ",
    "\n", "\n\n", "\r", "\t", " ", "    ", "\x1b[2J", "\x1b]8;;x\x07", "\u{9b}", "\u{202e}",
    "\u{200b}", "\u{2028}", "\0", "x", "é",
];

/// What acts in raw text, as in a squashed commit's message, or after rendering.
pub static ACTS: LazyLock<Regex> = LazyLock::new(|| {
    let directives = r"\[(skip ci|ci skip|no ci|actions skip)\]|skip-checks:|\*NO_CI|^\s*/";
    let references =
        r"@\w|[#!&]\d|\b(SHOP-4|GH-5|A-6)|\[issue:|\[crash-fix/|&commat;|https?://|www\.";
    let controls = r"[\p{Cc}\u{202e}&&[^\n\t]]";
    let pattern = format!("(?im){directives}|{references}|{controls}");
    Regex::new(&pattern).unwrap()
});

/// The sample with `text` in every place that a crash, a repository or a model can fill.
pub fn filled(mut patched: Patched, text: &str) -> Patched {
    let some = || Some(text.to_owned());
    let frame =
        Frame { symbol: some(), file: some(), line: Some(1), in_app: true, ..Frame::default() };
    let triage = &mut patched.triage;
    let crash = &mut triage.crash;
    (crash.exception_type, crash.message, crash.link) = (some(), some(), some());
    crash.first_app_frame = Some(frame.clone());
    crash.stacks = vec![Stack {
        exception_type: some(),
        message: some(),
        frames: vec![frame],
        ..Stack::default()
    }];
    crash.release = Some(Release { version: text.into(), build: some() });
    crash.impact.versions[0].name = format!("{text}.0");
    triage.class.title = text.into();
    triage.team.known = some();
    triage.owner.as_mut().unwrap().names = vec![text.into()];
    triage.callers[0].path = text.into();
    triage.callers[0].function = some();
    triage.suspect_commits[0].subject = text.into();
    triage.suspect_commits[0].reason = text.into();
    patched.repro.findings.hypothesis = Some(format!("{text}\nx"));
    patched.repro.findings.checks = Some(format!("{text}\nx"));
    let model = patched.patch.model.as_mut().unwrap();
    (model.model, model.prompt_version) = (text.into(), text.into());
    let fix = fix(&mut patched);
    (fix.summary, fix.rollback) = (format!("x\n{text}"), format!("{text}x"));
    fix.risk_reason = text.into();
    fix.files[0].path = format!("billing/{text}");
    fix.proof.gates[1].detail = text.into();
    fix.proof.cautions = vec![Caution { kind: CautionKind::Catches, detail: text.into() }];
    fix.proof.scope.uncalled = vec![text.into()];
    fix.proof.scope.runner.insert("task".into(), text.into());
    patched
}

fn assert_inert(text: &str) {
    let description = describe(filled(samples::patched(), text));
    assert!(description.title.chars().count() <= 256 && !description.title.contains('\n'));
    assert!(description.body.chars().count() <= 65_536);
    let document = description.document();

    let (mut rendered, mut headings) = (String::new(), 0);
    for event in Parser::new_ext(&document, Options::ENABLE_TABLES | Options::ENABLE_MATH) {
        match event {
            Event::Text(text) | Event::Code(text) => rendered += &text,
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                assert!(["text", "sh"].contains(&&*language), "{document}");
            }
            Event::Start(Tag::Paragraph | Tag::Strong | Tag::Emphasis | Tag::BlockQuote(_))
            | Event::Start(Tag::List(_) | Tag::Item)
            | Event::End(_)
            | Event::SoftBreak
            | Event::Rule => rendered += "¶",
            other => panic!("{other:?} in {document}"),
        }
    }
    assert_eq!(headings, 11, "{document}");
    for text in [&description.title, &document, &rendered] {
        assert_eq!(ACTS.find(text), None, "{text}");
    }
}

#[test]
fn each_trick_is_inert_as_prose_and_as_code() {
    for piece in PIECES {
        for text in [piece.to_string(), format!("`{piece}`"), format!("```\n{piece}\n```")] {
            assert_inert(&text);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_mixture_of_tricks_is_inert(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 1..14)
    ) {
        assert_inert(&pieces.concat());
    }
}

#[test]
fn long_texts_and_long_lists_fit_and_keep_the_verdict() {
    for piece in ["@@", "[<", "`", "```\n", "語"] {
        assert_inert(&piece.repeat(6000));
    }
    let mut patched = samples::patched();
    let caution = Caution { kind: CautionKind::Catches, detail: "long ".repeat(100) };
    fix(&mut patched).proof.cautions = vec![caution; 200];
    let body = describe(patched).body;
    assert!(body.chars().count() <= 65_536);
    for kept in ["**Proven**", "The fix catches an exception", "left out", "crashlane verify"] {
        assert!(body.contains(kept), "{kept}");
    }
}

#[tokio::test]
async fn the_commit_message_is_inert() {
    let mut shop = Shop::new();
    shop.patched =
        filled(shop.patched, "[skip ci] @octocat\n\nfixes #12\x1b[2J\nskip-checks: true");
    fix(&mut shop.patched).regression_test = "a.B#1 fixes GH-5".parse().ok();
    shop.publish().await.unwrap();
    let message = shop.work.git(&["log", "-1", "--format=%B", BRANCH]);
    assert!(message.contains("octocat"));
    assert_eq!(ACTS.find(&message), None, "{message}");
}
