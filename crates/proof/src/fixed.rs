//! Gate 3: with the whole change, the test that crashed must pass every time.

use anyhow::Result;
use crashlane_schema::TestId;

use crate::{
    Change, Outcome, TestRun,
    bench::Bench,
    prover::{REPEATS, Refusal},
    reproduction,
    runner::Selection,
    source::tests::TestSource,
};

/// `crashed` are the methods of `test` that showed the crash: none of them may be skipped now.
/// It gives what passing shows, and the last run.
pub async fn check_fixed(
    bench: &mut Bench<'_>,
    change: &Change,
    test: &TestSource,
    crashed: &[TestId],
    guards: &[TestId],
) -> Result<Result<(String, TestRun), Refusal>> {
    let mut selected = vec![(test.id.clone(), test.path.clone())];
    for guard in guards {
        let asserts = |found: &TestSource| {
            found.methods().iter().all(|method| found.checks_result(method, 0))
        };
        let Some(found) = TestSource::find(change, guard)?.filter(asserts) else {
            return Ok(Err(format!(
                "The guard test {guard} asserts nothing about the app's result."
            )
            .into()));
        };
        selected.push((found.id, found.path));
    }

    tracing::info!("running the test with the fix");
    let mut number = 0;
    loop {
        number += 1;
        let run = bench.run(&Selection::Tests(&selected)).await?;
        let mut required = selected.iter().map(|(test, _)| test).chain(crashed);
        if let Some(refusal) = required.find_map(|test| failure(&run, test, number)) {
            return Ok(Err(refusal));
        } else if number == REPEATS {
            let passed = format!("With the fix it passed {REPEATS} of {REPEATS} runs");
            return Ok(Ok((format!("{passed}, and it asserts the result."), run)));
        }
    }
}

/// Why run `number` does not show `test` passing.
fn failure(run: &TestRun, test: &TestId, number: usize) -> Option<Refusal> {
    let what = match (run.outcome(test), run.uncaught.first()) {
        (Outcome::Passed, None) => return None,
        (Outcome::Passed, Some(stack)) => {
            format!("let {} kill another thread", reproduction::describe(stack))
        }
        (outcome, _) => outcome.describe(),
    };
    let reason = format!("With the fix, in run {number} of {REPEATS}, {test} {what}.");
    Some(Refusal { reason, output: run.words_on(run.cases_of(test)) })
}
