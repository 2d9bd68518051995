//! Gate 4: the tests as they were before the change, run before and after it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_schema::TestId;

use crate::{
    TestRun,
    bench::Bench,
    outcome::{Case, CaseStatus},
    process::End,
    prover::{Broken, Refusal},
    runner::Selection,
};

pub async fn baseline(
    mut bench: Bench<'_>,
    modules: &Selection<'_>,
) -> Result<Result<TestRun, Broken>> {
    // A broken build is the machine's state, not the commit's, so the journal must not keep it.
    let run = bench.run_until(modules, |run| problem(run).is_none()).await?;
    Ok(problem(&run).map_or(Ok(run), Err))
}

fn problem(run: &TestRun) -> Option<Broken> {
    let cause = match run.end {
        End::TimedOut { seconds } => format!("they did not finish within {seconds} seconds"),
        End::Exited(_) if !passing(run).is_empty() => return None,
        End::Exited(status) => {
            format!("no report shows one passing, and the runner exited with status {status}")
        }
    };
    Some(Broken { cause, output: run.words_on(run.cases.iter()) })
}

/// A test in the change's own `classes` that fails twice with it, and did not fail before.
/// `whole` is an earlier run on `fixed` that held all of them, if there was one.
pub async fn new_failure(
    before: &TestRun,
    (mut fixed, whole): (Bench<'_>, Option<TestRun>),
    classes: &[(TestId, String)],
) -> Result<Option<Refusal>> {
    if classes.is_empty() {
        return Ok(None);
    }
    let first = match whole {
        Some(run) => fixed.reuse(&Selection::Tests(classes), run).await?,
        None => fixed.run(&Selection::Tests(classes)).await?,
    };
    let failed = &failing(&first) - &failing(before);
    if failed.is_empty() {
        return Ok(None);
    }
    let rerun = fixed.run(&Selection::Tests(classes)).await?;
    Ok(failed.intersection(&failing(&rerun)).next().map(|label| Refusal {
        reason: format!("{label}, in a test file of the change's own, fails with it."),
        output: rerun.words_on(rerun.cases.iter().filter(|case| case.label() == *label)),
    }))
}

/// What passing shows, or what broke.
pub async fn compare(
    before: &TestRun,
    mut bench: Bench<'_>,
    modules: &Selection<'_>,
) -> Result<Result<String, Refusal>> {
    let expected = passing(before);
    let lost_in = |run: &TestRun| -> BTreeSet<String> { &expected - &passing(run) };
    let lost = lost_in(&bench.run(modules).await?);
    let mut detail = match expected.len() {
        1 => "The one existing test passed before the change and after it.".to_owned(),
        count => format!("{count} existing tests passed before the change and after it."),
    };
    if !lost.is_empty() {
        // All of them again, since a failure may depend on the tests before it.
        let rerun = bench.run(modules).await?;
        let broken = &lost & &lost_in(&rerun);
        if !broken.is_empty() {
            let names: Vec<&str> = broken.iter().take(5).map(String::as_str).collect();
            let cases = rerun.cases.iter().filter(|case| broken.contains(&case.label()));
            return Ok(Err(Refusal {
                reason: format!(
                    "{} of {} existing tests no longer pass: {}.",
                    broken.len(),
                    expected.len(),
                    names.join(", ")
                ),
                output: rerun.words_on(cases),
            }));
        }
        detail += &format!(" {} of them passed only when run again.", lost.len());
    }
    if let failing @ 1.. = before.cases.iter().filter(|case| case.trace().is_some()).count() {
        detail += &format!(" {failing} already failed before it.");
    }
    Ok(Ok(detail))
}

pub fn failing(run: &TestRun) -> BTreeSet<String> {
    run.cases.iter().filter(|case| case.trace().is_some()).map(Case::label).collect()
}

/// Tests that share a name pass only if all of them do.
pub fn passing(run: &TestRun) -> BTreeSet<String> {
    let mut all_passed = BTreeMap::new();
    for case in &run.cases {
        *all_passed.entry(case.label()).or_insert(true) &= case.status == CaseStatus::Passed;
    }
    all_passed.into_iter().filter_map(|(label, passed)| passed.then_some(label)).collect()
}
