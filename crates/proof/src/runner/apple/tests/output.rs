use std::fs;

use crashlane_checkout::syntax::SourceFile;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::super::{
    DIED, names::Names, openstep, simulator::Platform, transcript::Transcript, xcresult,
};
use crate::{Outcome, TestRun, outcome::CaseStatus, process::End, same_crash::apple_stacks};

fn recorded(name: &str) -> Option<String> {
    let path = crashlane_testkit::shared(&format!("specs/test-runners/{name}"))?;
    Some(fs::read_to_string(path).unwrap())
}

fn run(console: &str, status: i32, are_new: bool) -> TestRun {
    Transcript::read(console, End::Exited(status), &Names::default()).into_run(are_new)
}

fn outcome(run: &TestRun, test: &str) -> Outcome {
    run.outcome(&test.parse().unwrap())
}

/// The file and line that the test's crash names.
fn place(run: &TestRun, test: &str) -> String {
    let test = test.parse().unwrap();
    let stacks = apple_stacks::read(run.cases_of(&test).find_map(|case| case.trace()).unwrap());
    let frame = &stacks[0].frames[0];
    format!("{}:{}", frame.file.as_ref().unwrap(), frame.line.unwrap())
}

#[test]
fn recorded_swift_test_runs_give_each_test_its_true_outcome() {
    let Some(log) = recorded("swift-test/assertions-linux-both-frameworks.log") else { return };
    let both = run(&log, 1, false);
    assert_eq!(both.cases.len(), 6);
    for (test, expected) in [
        ("CaptureGroupTests#testForceFailure", Outcome::Failed),
        ("CaptureGroupTests#testMatchSwiftTestingIssueArgument1", Outcome::Passed),
        ("CaptureGroupTests#testMatchSwiftTestingIssueArgument", Outcome::NotRun),
        ("SwiftTestingGroup#testTrueIsTrue", Outcome::Passed),
        ("SwiftTestingGroup#testFailTrueIsFalse", Outcome::Failed),
    ] {
        assert_eq!(outcome(&both, test), expected, "{test}");
    }

    // It ends with Swift Testing's zero tests passing.
    let crash = run(&recorded("swift-test/crash-linux-xctest.log").unwrap(), 1, false);
    let crashed = "LiteralsAndEscapesTests#testCategoryD_InteractionCases";
    assert_eq!(place(&crash, crashed), "LiteralsAndEscapesTests.swift:327");
    let stack = &apple_stacks::read(crash.cases[1].trace().unwrap())[0];
    assert_eq!(stack.frames.len(), 6, "the trap's place and the crashed thread alone");
    assert_eq!(stack.frames[3].line, Some(327));
    assert_eq!(outcome(&crash, "LiteralsAndEscapesTests#testCategoryC_EdgeCases"), Outcome::Passed);
}

#[test]
fn recorded_xcodebuild_runs_give_each_test_its_true_outcome() {
    let read = |name| Some(run(&recorded(&format!("xcodebuild/{name}.log"))?, 65, false));
    let Some(restarted) = read("crash-swift-testing") else { return };
    assert_eq!(outcome(&restarted, "TestingProjectTests#example"), Outcome::Passed);
    assert_eq!(outcome(&restarted, "TestingProjectTests#example2"), Outcome::Failed);
    assert_eq!(place(&restarted, "TestingProjectTests#example3"), "TestingProjectTests.swift:24");

    let crashed =
        "ConfirmFullNameViewModelTests#testOnLoadAsync_ShouldSetCorrectValue_WhenDataIsFetched";
    assert_eq!(place(&read("crash-xctest").unwrap(), crashed), "Mocks.swift:1513");

    let assertions = read("assertion-swift-testing").unwrap();
    let failed: Vec<_> =
        assertions.cases.iter().filter(|it| it.status != CaseStatus::Passed).collect();
    assert_eq!((assertions.cases.len(), failed.len()), (18, 1));
    assert_eq!(failed[0].name, "unconditionalFail");

    let clones = read("parallel-clones").unwrap();
    assert_eq!(outcome(&clones, "TestingProjectTests#example3"), Outcome::Failed);
    let early_exit = read("early-exit").unwrap();
    assert_eq!(outcome(&early_exit, "ios_xcode_8_0UITests#testExample"), Outcome::NotRun);
    let unbuilt = read("compile-error").unwrap();
    assert_eq!(outcome(&unbuilt, "A#test"), Outcome::NoReport);
    assert!(unbuilt.words_on([].iter()).contains("has no member 'inProgresss'"));
}

#[test]
fn a_recorded_result_bundle_passes_neither_a_skip_nor_an_expected_failure() {
    let Some(json) = recorded("xcresulttool/tests-failed.json") else { return };
    let cases = xcresult::cases(&format!("warning: noise\n{json}")).unwrap();
    let bundle = TestRun { cases, ..run("", 65, true) };
    for (test, expected) in [
        ("SampleProjectTests#testAlwaysFails", Outcome::Failed),
        ("SampleProjectTests#testExpectedFailure", Outcome::NotRun),
        ("SampleProjectTests#testSkipped", Outcome::NotRun),
        ("SampleProjectTests#testPassing", Outcome::Passed),
        ("AnotherTestSuite#testAnotherFailure", Outcome::Failed),
    ] {
        assert_eq!(outcome(&bundle, test), expected, "{test}");
    }
    let passed = xcresult::cases(&recorded("xcresulttool/tests-passed.json").unwrap()).unwrap();
    assert_eq!(passed.iter().filter(|case| case.status == CaseStatus::Passed).count(), 2);
}

#[test]
fn a_retry_hides_no_crash_and_the_console_alone_passes_nothing() {
    let json = r#"{"testNodes": [
        {"nodeType": "Test Case", "name": "Shown", "nodeIdentifier": "A/B/retried()", "result": "Passed",
         "children": [{"nodeType": "Repetition", "name": "1", "result": "Failed",
                       "children": [{"nodeType": "Failure Message", "name": "Crash: xctest at Cart.total()"}]}]},
        {"nodeType": "Test Case", "name": "test", "nodeIdentifier": "C/test", "result": "Passed"}]}"#;
    let console = "Test Case '-[D test]' started.\nTest Case '-[D test]' passed (0.1 seconds).\n\
                   Test Case '-[C test]' started.\nRestarting after unexpected exit";
    let cases = xcresult::merge(xcresult::cases(json).unwrap(), run(console, 65, false).cases);
    let died = cases.iter().map(|case| (case.label(), case.trace().unwrap().starts_with(DIED)));
    assert_eq!(
        Vec::from_iter(died),
        [("A$B#retried".to_owned(), true), ("C#test".to_owned(), true)]
    );
}

#[test]
fn swift_testing_s_display_names_lead_back_to_their_functions() {
    let source = r#"import Testing
        @Suite("The cart") struct CartTests {
            @Test("adds up") func total() {}
            @Test(arguments: [1, 2]) func prices(each: Int) {}
            @Test func off() {}
            @Test func known() {}
            struct Empty { @Test("adds up") func nothing() {} }
        }"#;
    let mut names = Names::default();
    names.add(&SourceFile::parse("CartTests.swift", source.to_owned()).unwrap());
    let console = "\u{1007c8}  Test run started.\n◇ Suite \"The cart\" started.\n\
        ◇ Test \"adds up\" started.\n\u{10105b}  Test \"adds up\" passed after 0.1 seconds.\n\
        ◇ Test prices(each:) started.\n◇ Test case passing 1 argument each → 1 to prices(each:) started.\n\
        ✔ Test prices(each:) with 2 test cases passed after 0.1 seconds.\n➜ Test off() skipped: \"later\"\n\
        ◇ Test known() started.\n✘ Test known() passed after 0.1 seconds with 1 known issue.\n\
        ◇ Suite Empty started.\n◇ Test \"adds up\" started.\n✘ Test \"adds up\" failed after 0.1 seconds with 1 issue.\n\
        ✘ Suite Empty failed after 0.1 seconds.\n✘ Test run with 5 tests in 2 suites failed after 0.1 seconds.";
    let run = Transcript::read(console, End::Exited(1), &names).into_run(true);
    for (test, expected) in [
        ("CartTests#total", Outcome::Passed),
        ("CartTests#prices", Outcome::Passed),
        ("CartTests#off", Outcome::NotRun),
        ("CartTests#known", Outcome::NotRun),
        ("CartTests$Empty#nothing", Outcome::Failed),
    ] {
        assert_eq!(outcome(&run, test), expected, "{test}");
    }
}

const LAUNCH: &str = "Test Suite 'Selected tests' started at 1";
const START: &str = "Test Case 'A.test' started at 1";
const PASS: &str = "Test Case 'A.test' passed (0.1 seconds)";
const SUM: &str = "Test Suite 'Selected tests' passed at 1";

#[test]
fn a_pass_needs_the_test_to_start_and_its_process_to_sum_up() {
    let outcome_of = |lines: &[&str]| outcome(&run(&lines.join("\n"), 0, true), "A#test");
    assert_eq!(outcome_of(&[LAUNCH, START, &format!("no line break{PASS}"), SUM]), Outcome::Passed);
    assert_eq!(outcome_of(&["warning: No matching test cases were run"]), Outcome::NotRun);
    assert_eq!(outcome_of(&[LAUNCH, PASS, SUM]), Outcome::NotRun);
    assert_eq!(outcome_of(&[LAUNCH, START, PASS]), Outcome::NotRun);
    assert_eq!(
        outcome_of(&[LAUNCH, START, "Expected failure in -[A test]", PASS, SUM]),
        Outcome::NotRun
    );

    let late =
        run(&[LAUNCH, START, PASS, "Shop/Cart.swift:3: Fatal error: late"].join("\n"), 1, true);
    assert_eq!(late.uncaught[0].message.as_deref(), Some("Fatal error: late"));
}

#[test]
fn the_simulator_is_an_iphone_with_the_newest_system() {
    let listing = r#"{"devices": {
        "com.apple.CoreSimulator.SimRuntime.iOS-9-3": [{"name": "iPhone 6", "udid": "old"}],
        "com.apple.CoreSimulator.SimRuntime.iOS-26-1": [],
        "com.apple.CoreSimulator.SimRuntime.iOS-18-1": [{"name": "iPhone 16", "udid": "new"}, {"name": "iPad", "udid": "pad"}],
        "com.apple.CoreSimulator.SimRuntime.xrOS-2-0": [{"name": "Vision", "udid": "vision"}]}}"#;
    let chosen = Platform::SIMULATED.map(|platform| platform.simulator_in(listing));
    assert_eq!(chosen, [Some("new".to_owned()), None, None, Some("vision".to_owned())]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nothing_that_a_test_prints_passes_it_when_it_fails_is_skipped_or_dies(
        printed in vec(select(vec![
            LAUNCH, START, PASS, SUM, "Test Case 'B.test' started at 1", "Test Case 'B.test' failed (1)",
            "◇ Test run started.", "✔ Test run with 1 test passed after 1 seconds.", "é",
        ]), 0..8),
        (ending, status) in select(vec![
            ("Test Case 'A.test' failed (1)\nTest Suite 'Selected tests' failed at 1", 1),
            ("Test Case 'A.test' skipped (1)\nTest Suite 'Selected tests' passed at 1", 0),
            ("Shop/Cart.swift:3: Fatal error: no\nerror: Exited with unexpected signal code 4", 1),
        ]),
    ) {
        let console = [&[LAUNCH, START], printed.as_slice(), &[ending]].concat().join("\n");
        prop_assert_ne!(outcome(&run(&console, status, true), "A#test"), Outcome::Passed);
    }

    #[test]
    fn no_text_makes_a_reader_panic(text in r#"([ -~\n◇é]|Test |Crash: |Fatal error|0x1| crashed:\n|/\*){0,60}"#) {
        let died = run(&format!("{START}\n{text}"), 1, true);
        prop_assert!(!apple_stacks::read(died.cases[0].trace().unwrap()).is_empty());
        let _ = (xcresult::cases(&text), openstep::parse::<serde_json::Value>(&text));
    }

    #[test]
    fn a_quoted_string_survives_the_project_format(text in "[ -~é]{0,30}") {
        let quoted = text.replace('\\', "\\\\").replace('"', "\\\"");
        let project = format!("// !$*UTF8*$!\n{{ 001 /* a; */ = (\"{quoted}\", a/b.m, ); }}");
        let read: serde_json::Value = openstep::parse(&project).unwrap();
        prop_assert_eq!(read, serde_json::json!({ "001": [text, "a/b.m"] }));
    }
}
