//! What XCTest and Swift Testing print. The tests print to the same place, so any sign of failure
//! counts, and a pass only where it closes a test that had started.

use std::{collections::HashSet, sync::LazyLock};

use crashlane_trace::apple;
use regex::Regex;

use super::names::Names;
use crate::{
    TestRun,
    outcome::{Case, CaseStatus},
    process::End,
    regex,
    same_crash::apple_stacks,
};

/// The first line of the trace of a test whose process died.
pub const DIED: &str = "The test's process died.";
const TRACE_LINES: usize = 200;
/// Kept from the end of the console.
const CONSOLE_BYTES: usize = 64 << 10;

/// A test's class and method.
type Key = (String, String);

enum Line<'a> {
    /// A test process starts, or starts on its other framework.
    Launched,
    Summed,
    Restarted,
    SuiteStarted(&'a str),
    SuiteEnded(&'a str),
    Started(Key),
    Passed(Key),
    Failed(Key),
    Skipped(Key),
    Output,
}

pub struct Transcript<'a> {
    console: &'a str,
    end: End,
    pub cases: Vec<Case>,
    /// The last words of processes that died while no one test was running.
    strays: Vec<String>,
    /// Whether each test started once and ended once, in a process that summed up.
    is_orderly: bool,

    is_launched: bool,
    suites: Vec<&'a str>,
    started: HashSet<Key>,
    open: HashSet<Key>,
    /// Since a test last started or ended.
    output: Vec<&'a str>,
}

impl<'a> Transcript<'a> {
    pub fn read(console: &'a str, end: End, names: &Names) -> Self {
        let mut transcript = Self {
            console,
            end,
            cases: Vec::new(),
            strays: Vec::new(),
            is_orderly: true,
            is_launched: false,
            suites: Vec::new(),
            started: HashSet::new(),
            open: HashSet::new(),
            output: Vec::new(),
        };
        for line in console.lines() {
            let kind = xctest(line).or_else(|| swift_testing(line, &transcript.suites, names));
            transcript.take(line, kind.unwrap_or(Line::Output));
        }
        transcript.end_process();
        // A test may have printed a summary of its own before it died.
        transcript.is_orderly &=
            matches!(end, End::Exited(0..128)) && !console.contains("unexpected signal code");
        transcript
    }

    /// Tests that nobody trusts, `are_new`, pass only in an orderly run. The team's own keep their
    /// passes when a later one crashes.
    pub fn into_run(mut self, are_new: bool) -> TestRun {
        for case in self.cases.iter_mut().filter(|case| case.status == CaseStatus::Passed) {
            if are_new && !self.is_orderly {
                case.status = CaseStatus::Skipped;
            }
        }
        let kept =
            self.console.ceil_char_boundary(self.console.len().saturating_sub(CONSOLE_BYTES));
        TestRun {
            end: self.end,
            cases: self.cases,
            uncaught: self.strays.iter().flat_map(|trace| apple_stacks::read(trace)).collect(),
            console: self.console[kept..].to_owned(),
        }
    }

    fn take(&mut self, line: &'a str, kind: Line<'a>) {
        match kind {
            Line::Launched => {
                self.end_process();
                self.is_launched = true;
            }
            Line::Restarted => self.end_process(),
            Line::Summed => self.is_launched = false,
            Line::SuiteStarted(name) => self.suites.push(name),
            Line::SuiteEnded(name) => self.suites.retain(|open| *open != name),
            Line::Started(key) => {
                self.is_orderly &= self.open.is_empty() & self.started.insert(key.clone());
                self.open.insert(key);
                self.output.clear();
            }
            Line::Passed(key) => {
                let had_started = self.open.contains(&key);
                self.is_orderly &= had_started;
                let excused = ["XCTExpectFailure: matcher accepted", "Expected failure in "];
                let is_excused = |line: &&str| excused.iter().any(|sign| line.contains(sign));
                let has_passed = had_started && !self.output.iter().any(is_excused);
                self.close(key, if has_passed { CaseStatus::Passed } else { CaseStatus::Skipped });
            }
            Line::Skipped(key) => self.close(key, CaseStatus::Skipped),
            Line::Failed(key) => {
                self.is_orderly &= self.open.contains(&key);
                self.output.push(line);
                let is_issue = |line: &&str| line.contains(": error: ") || line.contains(" issue");
                let first = self.output.iter().position(is_issue).unwrap_or(self.output.len() - 1);
                let trace = self.output_from(first);
                self.close(key, CaseStatus::Failed { trace });
            }
            Line::Output => self.output.push(line),
        }
    }

    fn close(&mut self, key: Key, status: CaseStatus) {
        self.open.remove(&key);
        self.cases.push(Case { class: key.0, name: key.1, status });
        self.output.clear();
    }

    /// Whatever is still open here never finished.
    fn end_process(&mut self) {
        let mut open = Vec::from_iter(self.open.drain());
        open.sort();
        if self.is_launched || !open.is_empty() {
            self.is_orderly = false;
            let has_died = matches!(self.end, End::Exited(status) if status != 0);
            let mut trace = self.last_words();
            if has_died && open.len() != 1 {
                self.strays.push(std::mem::replace(&mut trace, DIED.to_owned()));
            }
            for key in open {
                let died = CaseStatus::Failed { trace: trace.clone() };
                self.close(key, if has_died { died } else { CaseStatus::Skipped });
            }
        }
        self.is_launched = false;
        self.suites.clear();
        self.output.clear();
    }

    /// A process traps only once, so any earlier trap was merely printed.
    fn last_words(&self) -> String {
        let is_fatal =
            |line: &&str| apple::trap(line).is_some() || apple::uncaught_exception(line).is_some();
        let first = (self.output.iter().rposition(is_fatal))
            .or_else(|| self.output.iter().rposition(|line| line.contains("Program crashed: ")))
            .unwrap_or(self.output.len().saturating_sub(20));
        format!("{DIED}\n{}", self.output_from(first))
    }

    fn output_from(&self, first: usize) -> String {
        let lines = self.output[first..].iter().filter(|line| !line.trim().is_empty());
        lines.take(TRACE_LINES).copied().collect::<Vec<_>>().join("\n")
    }
}

/// These lines may follow what a test printed without a line break.
fn xctest(line: &str) -> Option<Line<'static>> {
    static RUN: LazyLock<Regex> =
        LazyLock::new(|| regex("Test Suite '(?:All|Selected) tests' (started|passed|failed) at "));
    // Apple's form, Linux's, and that of a simulator's clones.
    static CASE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) .* Test\x20[Cc]ase\x20' (?: -\[ (?:\S+\.)? (\S+) \x20 (\S+) \] | ([^\s'/]+) \. ([^\s'.]+)
            | ([^\s']+) / ([^'/]+) ) '\x20 (started|passed|failed|skipped) \b",
        )
    });
    if line.starts_with("Restarting after unexpected exit") {
        return Some(Line::Restarted);
    }
    if !line.contains("Test ") {
        return None;
    }
    if let Some(run) = RUN.captures(line) {
        return Some(if &run[1] == "started" { Line::Launched } else { Line::Summed });
    }
    let (_, [class, method, verb]) = CASE.captures(line)?.extract();
    let key = (class.replace('/', "$"), method.split('(').next()?.to_owned());
    Some(of_test(verb, key))
}

/// Each starts with a symbol, which differs between systems.
fn swift_testing<'a>(line: &'a str, suites: &[&str], names: &Names) -> Option<Line<'a>> {
    static EVENT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?x) [^\x00-\x7f] \x20+ (Test|Suite) \x20 ( run | ".*?" | [^\s"]+ )
            (?: \x20with\x20 [0-9]+ \x20test [a-z0-9\x20]*? )? \x20
            ( started | passed | failed | skipped | was\x20cancelled ) (?: \.$ | :\x20 | \x20after\x20 | $ )"#,
        )
    });
    if line.is_ascii() || line.contains(" recorded a") {
        return None;
    }
    let (_, [what, name, verb]) = EVENT.captures(line)?.extract();
    Some(match (what, name, verb) {
        ("Test", "run", "started") => Line::Launched,
        ("Test", "run", _) => Line::Summed,
        ("Suite", _, "started") => Line::SuiteStarted(name),
        ("Suite", ..) => Line::SuiteEnded(name),
        (.., "passed") if line.contains(" known issue") => {
            Line::Skipped(names.resolve(suites, name))
        }
        _ => of_test(verb, names.resolve(suites, name)),
    })
}

fn of_test(verb: &str, key: Key) -> Line<'static> {
    match verb {
        "started" => Line::Started(key),
        "passed" => Line::Passed(key),
        "failed" => Line::Failed(key),
        _ => Line::Skipped(key),
    }
}
