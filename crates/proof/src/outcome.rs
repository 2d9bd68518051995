//! One run of the tests, and what it says about one test. Exit codes mislead; reports decide.

use std::sync::LazyLock;

use crashlane_schema::TestId;
use crashlane_trace::jvm;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{process::End, regex, runner::junit::Report};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestRun {
    pub end: End,
    pub cases: Vec<Case>,
    /// What killed other threads. A test passes all the same, but an app would have died.
    pub uncaught: Vec<crashlane_schema::Stack>,
    pub console: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub class: String,
    pub name: String,
    pub status: CaseStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    Passed,
    Skipped,
    Failed { trace: String },
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Passed,
    Failed,
    TimedOut {
        seconds: u64,
    },
    /// The runner failed and reported no test: a compile error, or a process that died.
    NoReport,
    /// The report leaves it out or shows it as skipped, or the runner failed after it.
    NotRun,
}

impl Case {
    pub fn label(&self) -> String {
        // A parameter's identity hash differs from run to run.
        static IDENTITY: LazyLock<Regex> = LazyLock::new(|| regex("(@|/0x)[0-9a-f]{5,}"));
        format!("{}#{}", self.class, IDENTITY.replace_all(&self.name, ""))
    }

    /// The name without JUnit 5's parameter list or a parameterised run's index.
    pub fn method(&self) -> &str {
        self.name.split(['(', '[']).next().unwrap_or_default().trim_end()
    }

    pub fn trace(&self) -> Option<&str> {
        match &self.status {
            CaseStatus::Failed { trace } => Some(trace),
            _ => None,
        }
    }
}

impl TestRun {
    pub fn new(end: End, report: Report, console: String) -> Self {
        let traces = [&report.stderr, &console]
            .into_iter()
            .flat_map(|text| jvm::parse(text).unwrap_or_default());
        let uncaught =
            traces.filter(|trace| trace.uncaught_in.is_some()).flat_map(|trace| trace.stacks);
        Self { end, cases: report.cases, uncaught: uncaught.take(100).collect(), console }
    }

    pub fn cases_of<'a>(&'a self, test: &'a TestId) -> impl Iterator<Item = &'a Case> {
        let is_named = |case: &&Case| test.method().is_none_or(|method| method == case.method());
        self.cases.iter().filter(|case| test.covers_class(&case.class)).filter(is_named)
    }

    pub fn outcome(&self, test: &TestId) -> Outcome {
        let status = match self.end {
            End::TimedOut { seconds } => return Outcome::TimedOut { seconds },
            End::Exited(status) => status,
        };
        if self.cases.is_empty() && status != 0 {
            return Outcome::NoReport;
        }
        if self.cases_of(test).any(|case| case.trace().is_some()) {
            return Outcome::Failed;
        }
        let has = |wanted: CaseStatus| self.cases_of(test).any(|case| case.status == wanted);
        // A class may hold other tests that are switched off.
        let is_skipped = test.method().is_some() && has(CaseStatus::Skipped);
        let is_status_explained =
            status == 0 || self.cases.iter().any(|case| case.trace().is_some());
        if has(CaseStatus::Passed) && !is_skipped && is_status_explained {
            Outcome::Passed
        } else {
            Outcome::NotRun
        }
    }

    /// The runner's own words about `cases`, or its console if none of them failed.
    pub fn words_on<'a>(&self, cases: impl Iterator<Item = &'a Case>) -> String {
        let failures = cases
            .filter_map(|case| Some(format!("{}\n{}", case.label(), trim_trace(case.trace()?))));
        let failures: Vec<String> = failures.take(3).collect();
        if failures.is_empty() { trim_console(&self.console) } else { failures.join("\n") }
    }
}

impl Outcome {
    /// Finishes the sentence "The test …".
    pub fn describe(&self) -> String {
        match self {
            Self::Passed => "passed".to_owned(),
            Self::Failed => "failed".to_owned(),
            Self::TimedOut { seconds } => format!("did not finish within {seconds} seconds"),
            Self::NoReport => "left no report: the build failed, or the process died".to_owned(),
            Self::NotRun => "was skipped, or no fresh report shows that it finished".to_owned(),
        }
    }
}

const RUNNER_FRAMES: &[&str] = &[
    "org.junit.",
    "junit.framework.",
    "org.gradle.",
    "org.apache.maven.",
    "jdk.internal.reflect.",
    "java.lang.reflect.",
    "java.util.concurrent.ForkJoin",
    "jdk.proxy",
];

/// Each exception's first frames, without the test framework's.
fn trim_trace(trace: &str) -> String {
    let mut depth = 0;
    let kept = trace.lines().filter(|line| {
        if !line.trim_start().starts_with("at ") {
            depth = 0;
            return true;
        }
        if RUNNER_FRAMES.iter().any(|prefix| line.contains(prefix)) {
            return false;
        }
        depth += 1;
        depth <= 12
    });
    head_and_tail(&kept.collect::<Vec<_>>(), 40, 0)
}

/// A compiler's first errors if there are any, and how the run ended.
fn trim_console(console: &str) -> String {
    let lines: Vec<&str> = console.lines().filter(|line| !line.trim().is_empty()).collect();
    let first_error =
        lines.iter().position(|line| line.contains("error:") || line.starts_with("e: "));
    head_and_tail(&lines[first_error.unwrap_or(0)..], 25, 15)
}

fn head_and_tail(lines: &[&str], head: usize, tail: usize) -> String {
    let mut kept: Vec<String> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if index < head || index + tail >= lines.len() {
            kept.push(line[..line.floor_char_boundary(300)].to_owned());
        } else if index == head {
            kept.push(format!("[{} lines left out]", lines.len() - head - tail));
        }
    }
    kept.join("\n")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::Value;

    use super::*;

    #[test]
    fn recorded_gradle_and_maven_runs_pass_only_when_the_test_really_did() {
        let Some(index) = crashlane_testkit::shared("specs/test-runners/jvm-cases.json") else {
            return;
        };
        let read =
            |name: &Value| Some(fs::read_to_string(index.with_file_name(name.as_str()?)).unwrap());
        let cases: Vec<Value> = serde_json::from_slice(&fs::read(&index).unwrap()).unwrap();
        assert!(!cases.is_empty());
        for case in cases {
            let mut report = Report::default();
            // Old reports are deleted before every run.
            if let Some(xml) =
                read(&case["report"]).filter(|_| case["report_is_from_an_earlier_run"] != true)
            {
                report.add(&xml).unwrap();
            }
            let test = report.cases.first().map_or("a.B".to_owned(), Case::label).parse().unwrap();
            let end = End::Exited(case["exit"].as_i64().unwrap().try_into().unwrap());
            let run = TestRun::new(end, report, read(&case["log"]).unwrap());

            let label = case["outcome"].as_str().unwrap();
            assert_eq!(
                run.outcome(&test) == Outcome::Passed,
                label.starts_with("passed"),
                "{case}"
            );
            assert_eq!(!run.uncaught.is_empty(), label.ends_with("in_stderr"), "{case}");
            if matches!(label, "assertion_failure" | "uncaught_exception") {
                assert_eq!(run.outcome(&test), Outcome::Failed, "{case}");
            }
        }
    }

    #[test]
    fn a_long_log_keeps_the_first_compiler_error_and_the_end() {
        let console = format!(
            "{}A.java:3: error: no\n{}BUILD FAILED",
            "> Task\n".repeat(99),
            "note\n".repeat(99)
        );
        let trimmed = trim_console(&console);
        assert!(trimmed.starts_with("A.java:3: error: no") && trimmed.ends_with("BUILD FAILED"));
        assert!(trimmed.contains("[61 lines left out]"));
    }
}
