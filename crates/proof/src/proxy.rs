//! Gate 2 for an ANR. No test can freeze a main thread, so it shows whose thread does the work.
//!
//! The test's stand-in for the slow work fails an assertion when it is called on the test's own
//! thread. That failure's stack must run through the function in which production was blocked.

use std::sync::LazyLock;

use anyhow::Result;
use crashlane_checkout::file_name;
use crashlane_schema::{Frame, Stack, Verdict};
use crashlane_trace::jvm;
use regex::Regex;

use crate::{
    Change, Outcome, Prover, Reproduction,
    marker::Marker,
    prover::{REPEATS, Refusal},
    regex,
    runner::Selection,
    source::{assertions::checks_result, honesty, tests::TestSource},
};

static ASKS_THE_THREAD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(currentThread|myLooper|getMainLooper|isCurrentThread)\b"));

pub async fn attempt(
    prover: &Prover<'_>,
    change: &Change,
    test: &TestSource,
) -> Result<Reproduction> {
    let refuse = |verdict, reason: String| Ok(Reproduction::refused(verdict, reason.into()));
    let (id, site) = (&test.id, prover.site);
    if let Some(trick) = honesty::trick(change, &prover.triage.crash) {
        return refuse(Verdict::NotReproduced, trick);
    } else if !ASKS_THE_THREAD.is_match(&test.source.tokens(test.source.root()).join(" ")) {
        return refuse(Verdict::NotReproduced, format!("{id} never asks which thread it is on."));
    }

    let (marker, marked) = Marker::place(site, &change.tests_alone()?)?;
    let is_blocked_function = |frame: &Frame| {
        let line = frame.line.and_then(|line| marker.original(line));
        frame.file.as_deref() == Some(file_name(&site.path))
            && line.is_some_and(|line| marker.function.contains(&line))
    };
    let shows_the_work = |stack: &Stack| {
        let Some(at) = stack.frames.iter().position(is_blocked_function) else { return false };
        let is_stand_in = |frame: &Frame| frame.file.as_deref() == Some(file_name(&test.path));
        stack.exception_type.as_deref().is_some_and(|name| name.contains("Assertion"))
            && stack.frames[..at].iter().any(is_stand_in)
    };

    tracing::info!("running {id} without the fix");
    let function = site.function.as_deref().unwrap_or("the blocked code");
    let mut bench = prover.bench(marked);
    for number in 1..=REPEATS {
        let run = bench.run(&Selection::Tests(&[(id.clone(), test.path.clone())])).await?;
        let traces = run.cases_of(id).filter_map(|case| jvm::parse(case.trace()?).ok()).flatten();
        if traces.flat_map(|trace| trace.stacks).any(|stack| shows_the_work(&stack)) {
            continue;
        }
        let outcome = run.outcome(id);
        let reason = format!(
            "Without the fix, {id} should fail an assertion in a stand-in that {function} calls, \
             but in run {number} it {}.",
            if outcome == Outcome::Failed { "failed otherwise".into() } else { outcome.describe() }
        );
        let has_run = matches!(outcome, Outcome::Passed | Outcome::Failed);
        let verdict = if has_run { Verdict::NotReproduced } else { Verdict::NotRun };
        let output = marker.restore(&run.words_on(run.cases_of(id)));
        let passes = number == 1 && outcome == Outcome::Passed && run.uncaught.is_empty();
        let refused = Reproduction::refused(verdict, Refusal { reason, output });
        return Ok(Reproduction { has_run, passes, ..refused });
    }

    let detail = format!(
        "By proxy only: without the fix, {REPEATS} of {REPEATS} runs had {function} do the slow \
         work on its caller's thread."
    );
    let asserts = test.methods().iter().all(|method| checks_result(&test.source, method, 0));
    Ok(Reproduction {
        has_run: true,
        silent_test: (!asserts).then(|| format!("{id} does not assert the work's result.")),
        ..Reproduction::refused(Verdict::Proxy, detail.into())
    })
}
