//! Gates 1 and 2: the test alone, added to the unchanged app, must crash as production did.

use anyhow::Result;
use crashlane_checkout::file_name;
use crashlane_schema::{Callers, Frame, Stack, TestId, Verdict};

use crate::{
    Change, Outcome, Prover, TestRun, asserts,
    marker::Marker,
    prover::{REPEATS, Refusal},
    runner::{Selection, unmocked},
    same_crash::Matcher,
    source::{
        honesty,
        tests::{self, TestSource},
    },
};

pub struct Reproduction {
    /// `Proven` when the crash showed in every run.
    pub verdict: Verdict,
    pub detail: String,
    /// The compiler's or runner's own words, when it did not.
    pub output: String,
    /// It passed in every run.
    pub passes: bool,
    pub(crate) has_run: bool,
    /// The runner named the function that crashed, but no line.
    pub(crate) is_by_function: bool,
    pub(crate) callers: Option<Callers>,
    /// The methods that crashed, which the fix must make pass.
    pub(crate) crashing_tests: Vec<TestId>,
    /// Set when the test would prove nothing by passing.
    pub(crate) silent_test: Option<String>,
}

impl Reproduction {
    pub(crate) fn refused(verdict: Verdict, Refusal { reason, output }: Refusal) -> Self {
        Self {
            verdict,
            detail: reason,
            output,
            passes: false,
            has_run: false,
            is_by_function: false,
            callers: None,
            crashing_tests: Vec::new(),
            silent_test: None,
        }
    }
}

/// One showing of the production crash.
struct Sighting {
    /// The test method that failed with it; none if it killed another thread.
    method: Option<String>,
    callers: Callers,
    shows_line: bool,
    /// The test file's lines on the way into the app, innermost first.
    test_lines: Vec<u32>,
}

pub async fn attempt(
    prover: &Prover<'_>,
    change: &Change,
    source: Option<&TestSource>,
    test: &TestId,
) -> Result<Reproduction> {
    let Some(source) = source else {
        return Ok(Reproduction::refused(
            Verdict::NotRun,
            format!("No file declares a test {test}.").into(),
        ));
    };
    if let Some(trick) = honesty::trick(change, &prover.triage.crash) {
        return Ok(Reproduction::refused(Verdict::NotReproduced, trick.into()));
    }
    let as_shipped = asserts::switched_off(prover.triage, &change.tests_alone()?)?;
    let (marker, marked) = Marker::place(prover.site, &as_shipped)?;
    let matcher = Matcher::new(&prover.triage.crash, prover.site, &marker, &marked)?;
    let refuse = |verdict, reason: String, run: &TestRun| {
        let refusal = Refusal { reason, output: marker.restore(&run.words_on(run.cases_of(test))) };
        Reproduction {
            has_run: verdict != Verdict::NotRun,
            ..Reproduction::refused(verdict, refusal)
        }
    };

    tracing::info!("running {test} without the fix");
    let mut bench = prover.bench(marked.clone());
    let (mut sightings, mut misses) = (Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        let run = bench.run(&Selection::Tests(&[(test.clone(), source.path.clone())])).await?;
        let outcome = run.outcome(test);
        if !matches!(outcome, Outcome::Passed | Outcome::Failed) {
            return Ok(refuse(
                Verdict::NotRun,
                format!("Without the fix, {test} {}.", outcome.describe()),
                &run,
            ));
        }
        match sight(&matcher, &run, source) {
            seen if seen.is_empty() => misses.push(run),
            seen => sightings.extend(seen),
        }
    }

    let site = prover.site;
    let function = site.function.as_deref().unwrap_or("the failing code");
    let place = format!("{function} ({}:{})", file_name(&site.path), site.line);
    let (throw, threw) = matcher.verb();
    let crash = match matcher.is_overflow() {
        _ if sightings.iter().any(|sighting| !sighting.shows_line) => {
            format!(
                "a crash in {function} that fits {}, at no known line",
                matcher.exception_type()
            )
        }
        true => format!("{} in the recursion through {place}", matcher.exception_type()),
        false => format!("{} at {place}", matcher.exception_type()),
    };
    Ok(match misses.first() {
        Some(miss) if misses.len() == REPEATS => {
            let instead = marker.restore(&instead(&matcher, miss, test));
            let reason = format!("Without the fix, {test} should {throw} {crash}, but {instead}.");
            let is_clean =
                |run: &TestRun| run.outcome(test) == Outcome::Passed && run.uncaught.is_empty();
            let passes = misses.iter().all(is_clean);
            Reproduction { passes, ..refuse(Verdict::NotReproduced, reason, miss) }
        }
        Some(miss) => refuse(
            Verdict::Flaky,
            format!("Only {} of {REPEATS} runs {threw} {crash}.", REPEATS - misses.len()),
            miss,
        ),
        None => conclude(source, &sightings, &format!("{threw} {crash}"), matcher.is_overflow()),
    })
}

/// The exceptions that a run shows, by the test method that failed with them.
fn stacks(
    matcher: &Matcher<'_>,
    run: &TestRun,
    test: &TestId,
) -> Vec<(Option<String>, Vec<Stack>)> {
    let failures = run
        .cases_of(test)
        .filter_map(|case| Some((Some(case.method().to_owned()), matcher.read(case.trace()?))));
    failures.chain([(None, run.uncaught.clone())]).collect()
}

fn sight(matcher: &Matcher<'_>, run: &TestRun, source: &TestSource) -> Vec<Sighting> {
    let sighting = |(method, stacks): (Option<String>, Vec<Stack>)| {
        if unmocked(&stacks).is_some() {
            return None;
        }
        let (stack, callers) =
            stacks.iter().find_map(|stack| Some((stack, matcher.compare(stack)?)))?;
        let mut test_lines = matcher.entry_lines(stack, &source.path);
        if test_lines.is_empty() {
            let methods = source.methods();
            let suspects = methods.iter().filter(|it| method.as_ref().is_none_or(|n| n == it.name));
            test_lines
                .extend(suspects.flat_map(|it| matcher.likely_entry_lines(&source.source, it)));
        }
        Some(Sighting { method, callers, shows_line: matcher.shows_line(stack), test_lines })
    };
    stacks(matcher, run, &source.id).into_iter().filter_map(sighting).collect()
}

/// Finishes the sentence "It should throw this, but …".
fn instead(matcher: &Matcher<'_>, run: &TestRun, test: &TestId) -> String {
    let stacks: Vec<Stack> =
        stacks(matcher, run, test).into_iter().flat_map(|(_, stacks)| stacks).collect();
    if let Some(why) = unmocked(&stacks) {
        return why;
    }
    match stacks.last() {
        _ if stacks.iter().any(|stack| matcher.is_made_up(stack)) => {
            "it reports a stack that did not come from running the app's code".to_owned()
        }
        Some(stack) => format!("it {} {}", matcher.verb().1, describe(stack)),
        None if run.outcome(test) == Outcome::Passed => {
            "it passed, so it misses the crash or expects it, perhaps by a supertype".to_owned()
        }
        None => format!("it {}", run.outcome(test).describe()),
    }
}

pub fn describe(stack: &Stack) -> String {
    let name = stack.exception_type.as_deref().unwrap_or("an exception");
    let is_framework = |symbol: &str| {
        ["java.", "jdk.", "kotlin.", "org.junit."].iter().any(|prefix| symbol.starts_with(prefix))
    };
    match stack.frames.iter().find(|frame| !frame.symbol.as_deref().is_some_and(is_framework)) {
        Some(Frame { symbol: None, file: Some(file), line: Some(line), .. }) => {
            format!("{name} at {file}:{line}")
        }
        Some(frame) => format!("{name} at {frame}"),
        None => name.to_owned(),
    }
}

/// Judges a test that crashed in every run by what it would show once it passes.
fn conclude(
    test: &TestSource,
    sightings: &[Sighting],
    crashed: &str,
    is_overflow: bool,
) -> Reproduction {
    let mut test_lines = sightings.iter().flat_map(|sighting| &sighting.test_lines);
    if let Some(line) = test_lines.find(|&&line| honesty::is_conditional(&test.source, line)) {
        let reason = format!(
            "{}:{line} meets the crash only on a condition, so the test could pass without it.",
            test.path
        );
        return Reproduction {
            has_run: true,
            ..Reproduction::refused(Verdict::NotReproduced, reason.into())
        };
    }

    let (mut crashing_tests, mut asserts) = (Vec::new(), false);
    for method in test.methods() {
        let is_its = |sighting: &&Sighting| {
            sighting.method.as_deref().is_none_or(|name| name == method.name)
        };
        let Some(sighting) = sightings.iter().find(is_its) else { continue };
        let line = sighting.test_lines.iter().find(|line| method.lines.contains(line));
        asserts |= test.checks_result(&method, line.copied().unwrap_or(0));
        crashing_tests.extend(tests::id_of(&test.source, &method));
    }
    let callers = sightings.iter().map(|sighting| sighting.callers).min_by_key(|it| it.matched);
    let callers = callers.filter(|callers| callers.total > 0 && !is_overflow);
    let shared = callers.map_or(String::new(), |Callers { matched, total }| {
        format!("; callers shared with the report: {matched} of {total}")
    });
    Reproduction {
        verdict: Verdict::Proven,
        detail: format!("Without the fix, {REPEATS} of {REPEATS} runs {crashed}{shared}."),
        callers,
        output: String::new(),
        passes: false,
        has_run: true,
        is_by_function: sightings.iter().any(|sighting| !sighting.shows_line),
        crashing_tests,
        silent_test: (!asserts).then(|| {
            format!(
                "{} asserts nothing about the app's result after the call that crashed.",
                test.id
            )
        }),
    }
}
