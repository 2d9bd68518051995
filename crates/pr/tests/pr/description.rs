use std::process::Command;

use crashlane_schema::*;
use crashlane_testkit::samples;

use crate::shop::{describe, fix};

fn block<'a>(body: &'a str, language: &str) -> &'a str {
    let (_, rest) = body.split_once(&format!("\n```{language}\n")).unwrap();
    rest.split_once("\n```").unwrap().0
}

/// The stacks that a reviewer gets by saving the description's stack block.
fn reparsed(patched: &Patched) -> Vec<Stack> {
    let body = describe(patched.clone()).body;
    let traces = crashlane_trace::jvm::parse(block(&body, "text")).unwrap();
    assert_eq!(traces.len(), 1);
    let mut stacks = traces[0].stacks.clone();
    crashlane_trace::mark_app_frames(&mut stacks, &["com.example.shop".into()]);
    stacks
}

fn library_frames(count: u32) -> impl Iterator<Item = Frame> {
    (1..=count).map(|line| Frame {
        symbol: Some("org.example.json.Reader.next".into()),
        file: Some("Reader.java".into()),
        line: Some(line),
        ..Frame::default()
    })
}

#[test]
fn a_proven_candidate() {
    let description = describe(samples::patched());
    let first_screen = description.body.split("###").next().unwrap();
    assert!(first_screen.contains("**Proven**") && first_screen.contains("auto-approve candidate"));
    insta::assert_snapshot!(description.document());
}

#[test]
fn an_unproven_fix_from_recorded_replies() {
    let mut patched = samples::patched();
    patched.triage.shipped = None;
    patched.triage.suspect_commits.clear();
    patched.triage.crash.impact = Impact { events: 1, ..Impact::default() };
    patched.repro.model.as_mut().unwrap().recorded = true;
    patched.patch.model.as_mut().unwrap().recorded = true;
    let fix = fix(&mut patched);
    fix.risk = Risk::Medium;
    fix.guard_tests.clear();
    fix.summary =
        "Return early when a List<Item> is missing:\n\n```java\nif (items == null) {\n    \
                   return 0;\n}\n```\n- `MAX_ITEMS` and item_count stay as they are."
            .into();
    let failure = "com.example.shop.CheckoutTest#summary fails with the fix, twice.";
    let proof = &mut fix.proof;
    proof.verdict = Verdict::BreaksTests;
    proof.reasons = vec![failure.into()];
    (proof.gates[3].status, proof.gates[3].detail) = (GateStatus::Failed, failure.into());
    (proof.gates[4].status, proof.gates[4].detail) = (GateStatus::NotReached, String::new());
    let detail = "Cart.total only returns early where it crashed.".into();
    proof.cautions.push(Caution { kind: CautionKind::SkipsWork, detail });

    let description = describe(patched);
    assert!(description.body.contains("human review required"));
    assert!(description.body.contains("played from a recording"));
    insta::assert_snapshot!(description.document());
}

#[test]
fn only_the_verdict_proven_reads_as_proven() {
    for &verdict in Verdict::ALL {
        let mut patched = samples::patched();
        fix(&mut patched).proof.verdict = verdict;
        let text = describe(patched).document().to_lowercase();
        let claims = text.replace("not proven", "").replace("unproven", "").contains("proven");
        assert_eq!(claims, verdict == Verdict::Proven, "{verdict}");
    }
}

#[test]
fn the_stack_block_parses_as_the_crash() {
    let mut patched = samples::patched();
    let wrapper = Stack {
        exception_type: Some("java.lang.RuntimeException".into()),
        message: Some("Unable to resume".into()),
        frames: library_frames(3).collect(),
        ..Stack::default()
    };
    patched.triage.crash.stacks.insert(0, wrapper);
    assert_eq!(reparsed(&patched), patched.triage.crash.stacks);
}

#[test]
fn a_message_cannot_add_frames_to_the_stack_block() {
    let mut patched = samples::patched();
    patched.triage.crash.stacks[0].message =
        Some("bad\n\tat com.example.shop.Made.up(Made.java:1)\n```\nCaused by: a.B".into());
    assert_eq!(reparsed(&patched)[0].frames, patched.triage.crash.stacks[0].frames);
}

#[test]
fn a_shortened_stack_keeps_the_app_frames_and_the_recursion() {
    let mut patched = samples::patched();
    let mut stack = patched.triage.crash.stacks[0].clone();
    stack.frames.splice(..0, library_frames(2000));
    stack.cycles =
        vec![Cycle { start: 0, len: 3, times: 2 }, Cycle { start: 2000, len: 2, times: 500 }];
    let wrapper = Stack { frames: library_frames(500).collect(), cycles: vec![], ..stack.clone() };
    patched.triage.crash.stacks = vec![wrapper; 41];
    patched.triage.crash.stacks[20] = stack.clone();

    let crash = Crash { stacks: reparsed(&patched), ..patched.triage.crash.clone() };
    let shown = crash.app_stack().unwrap();
    assert!(shown.app_frames().eq(stack.app_frames()));
    assert_eq!(shown.main_cycle(), stack.main_cycle());
    assert!(describe(patched).body.contains("shortened:"));
}

/// What the description's command gives `crashlane` for `option`, when a shell runs it.
fn argument(patched: &Patched, option: &str) -> String {
    let body = describe(patched.clone()).body;
    let script = format!("crashlane() {{ printf '%s\\n' \"$@\"; }}; {}", block(&body, "sh"));
    let output = Command::new("sh").args(["-c", &script]).output().unwrap();
    let words = String::from_utf8(output.stdout).unwrap();
    words.lines().skip_while(|word| *word != option).nth(1).unwrap().to_owned()
}

#[test]
fn a_shell_passes_the_test_the_crash_and_the_runner_on_unchanged() {
    let text =
        "it's `echo a` $(echo b) $HOME \\ \"\n/close @all #1 [skip ci] 語😀\u{202e}\x1b[2J\0";
    for id in ["a.CartTest$Empty#totals", "a.CartTest#1 item doesn't crash, fixes GH-12"] {
        let mut patched = samples::patched();
        let stack = &mut patched.triage.crash.stacks[0];
        (stack.message, stack.frames[0].symbol) = (Some(text.into()), Some(text.into()));
        fix(&mut patched).regression_test = id.parse().ok();
        fix(&mut patched).proof.scope.runner.insert("task".into(), text.into());

        let body = describe(patched.clone()).body;
        assert!(!body.contains("#1") && !body.contains("GH-12"));
        assert_eq!(argument(&patched, "--test"), id);
        let crash = serde_json::from_str(&argument(&patched, "--crash")).unwrap();
        assert_eq!(Some(crash), CrashOutline::new(&patched.triage));
        let runner: serde_json::Value = argument(&patched, "--runner").parse().unwrap();
        assert_eq!(runner["task"], text);
    }
}

#[test]
fn the_command_for_a_deep_stack_is_short_and_keeps_the_app_frames_and_the_recursion() {
    let mut patched = samples::patched();
    let stack = &mut patched.triage.crash.stacks[0];
    stack.frames.splice(..0, library_frames(2000));
    stack.cycles = vec![Cycle { start: 1999, len: 3, times: 500 }];
    let stack = stack.clone();

    let json = argument(&patched, "--crash");
    let crash = serde_json::from_str::<CrashOutline>(&json).unwrap().into_crash();
    assert!(json.len() < 3000 && crash.stacks[0].app_frames().eq(stack.app_frames()));
    assert_eq!(crash.stacks[0].main_cycle(), stack.main_cycle());
}

#[test]
fn only_a_plain_web_address_becomes_a_link() {
    let body = |url: &str| {
        let mut patched = samples::patched();
        patched.triage.crash.link = Some(url.into());
        describe(patched).body
    };
    let url = "https://example.com/app/android:com.example/issues/4f?time=7d";
    assert!(body(url).contains(&format!("[on example.com]({url})")));
    for url in ["javascript:alert(1)", "https://a@example.com/", "https://example.com/) ![x](y"] {
        assert!(!body(url).contains("[on "), "{url}");
    }
}
