//! The log that the Android plugin saves for each device test. When an exception kills the app,
//! the XML may have an empty failure or no test at all, and only this holds the trace.

use std::sync::LazyLock;

use regex::Regex;

use super::junit::{NO_TRACE, Report};
use crate::{
    outcome::{Case, CaseStatus},
    regex,
};

/// The `threadtime` format: the process, the tag and the message.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^[\d-]+ [\d:.]+ +(\d+) +\d+ [A-Z] (TestRunner|AndroidRuntime) *: ?(.*)")
});
static STARTED: LazyLock<Regex> = LazyLock::new(|| regex(r"^started: (.+)\(([\w.$]+)\)"));

/// Adds a death of the tests' process to `report`. A log can fail a test, and never pass one.
pub fn add(report: &mut Report, log: &str) {
    let (mut process, mut running, mut fatal) = (None, None, String::new());
    for line in log.lines().filter_map(|line| LINE.captures(line)) {
        let (_, [id, tag, message]) = line.extract();
        if tag == "AndroidRuntime" {
            // Other apps crash on a device too.
            if process == Some(id) && (!fatal.is_empty() || message.starts_with("FATAL EXCEPTION"))
            {
                fatal.extend([message, "\n"]);
            }
        } else if fatal.is_empty() {
            if let Some(test) = STARTED.captures(message) {
                (process, running) = (Some(id), Some(test.extract().1));
            } else if message.starts_with("finished: ") {
                running = None;
            }
        }
    }
    let Some([name, class]) = running.filter(|_| !fatal.is_empty()) else {
        report.stderr.push_str(&fatal);
        return;
    };
    let is_placeholder = |case: &Case| {
        let has_no_trace =
            |trace: &str| trace == NO_TRACE || trace.contains("Instrumentation run failed");
        case.class == class && case.name == name && case.trace().is_some_and(has_no_trace)
    };
    report.cases.retain(|case| !is_placeholder(case));
    let status = CaseStatus::Failed { trace: fatal };
    report.cases.push(Case { class: class.to_owned(), name: name.to_owned(), status });
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crashlane_trace::jvm;

    use super::*;
    use crate::{Outcome, TestRun, process::End};

    const STARTS: &str =
        "01-02 03:04:05.678  4100  4120 I TestRunner: started: opens(shop.CartTest)\r\n";
    const FINISHES: &str =
        "01-02 03:04:05.679  4100  4120 I TestRunner: finished: opens(shop.CartTest)\n";
    const PASSED: &str = r#"<testcase name="opens" classname="shop.CartTest"/>"#;

    fn death(process: u32) -> String {
        let lines = [
            "FATAL EXCEPTION: main",
            "java.lang.IllegalStateException: empty",
            "\tat shop.Cart.open(Cart.kt:7)",
        ];
        lines
            .map(|line| {
                format!("01-02 03:04:06.000 {process:5} {process:5} E AndroidRuntime: {line}\n")
            })
            .concat()
    }

    /// A run with these cases on each device, and this log.
    fn run(status: i32, devices: &[&str], log: &str) -> (Outcome, TestRun) {
        let mut report = Report::default();
        for cases in devices {
            report.add(&format!("<testsuite>{cases}</testsuite>")).unwrap();
        }
        add(&mut report, log);
        let run = TestRun::new(End::Exited(status), report, String::new());
        (run.outcome(&"shop.CartTest#opens".parse().unwrap()), run)
    }

    #[test]
    fn a_death_fails_the_running_test_with_the_trace_from_the_log() {
        let empty = r#"<testcase name="opens" classname="shop.CartTest"><failure/></testcase>"#;
        for devices in [&[empty][..], &[""], &[PASSED, ""]] {
            let (outcome, run) = run(1, devices, &[STARTS, &death(77), &death(4100)].concat());
            assert_eq!(outcome, Outcome::Failed);
            let traces: Vec<_> = run.cases.iter().filter_map(Case::trace).collect();
            assert_eq!(traces.len(), 1);
            let stacks = &jvm::parse(traces[0]).unwrap()[0].stacks;
            assert_eq!((stacks.len(), stacks[0].frames[0].line), (1, Some(7)));
        }
        assert_eq!(run(1, &[empty], STARTS).1.cases[0].trace(), Some(NO_TRACE));
    }

    #[test]
    fn another_apps_death_is_nothing_and_a_late_one_is_an_uncaught_exception() {
        let (outcome, other) = run(0, &[PASSED], &[STARTS, &death(77), FINISHES].concat());
        assert_eq!((outcome, other.uncaught.len()), (Outcome::Passed, 0));
        let (_, late) = run(0, &[PASSED], &[STARTS, FINISHES, &death(4100)].concat());
        assert_eq!(late.uncaught.len(), 1);
    }

    #[test]
    fn a_test_passes_only_if_it_ran_and_passed_on_every_device() {
        let failed = r#"<testcase name="opens" classname="shop.CartTest"><failure>a.B: c</failure></testcase>"#;
        assert_eq!(run(0, &[PASSED, PASSED], "").0, Outcome::Passed);
        assert_eq!(run(1, &[PASSED, failed], "").0, Outcome::Failed);
        assert_eq!(run(1, &[PASSED, ""], "").0, Outcome::NotRun);
        assert_eq!(run(0, &[""], &[STARTS, FINISHES].concat()).0, Outcome::NotRun);
    }

    #[test]
    fn recorded_device_runs_pass_only_what_their_xml_shows_passing() {
        let Some(folder) = crashlane_testkit::shared("specs/test-runners/android") else { return };
        let mut report = Report::default();
        report.add(&std::fs::read_to_string(folder.join("connected-passed.xml")).unwrap()).unwrap();
        let run = TestRun::new(End::Exited(0), report, String::new());
        let outcome = |test| {
            run.outcome(&format!("org.catrobat.paintroid.test.integration.{test}").parse().unwrap())
        };
        assert_eq!(outcome("LandscapeTest#testLandscapeMode"), Outcome::Passed);
        assert_eq!(outcome("LandscapeTest#testTools"), Outcome::NotRun);
        // The suite is named after a class that has no test in it.
        assert_eq!(outcome("ActivityOpenedFromPocketCodeNewImageTest"), Outcome::NotRun);

        for name in ["0-tests", "app-crash", "failed-test"] {
            let console =
                fs::read_to_string(folder.join(format!("am-instrument-{name}.txt"))).unwrap();
            let run = TestRun::new(End::Exited(0), Report::default(), console);
            assert_eq!(
                run.outcome(&"com.example.test.TestClass".parse().unwrap()),
                Outcome::NotRun
            );
        }
    }
}
