//! Gate 4: the tests as they were before the change, run before and after it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::{
    TestRun,
    bench::Bench,
    outcome::CaseStatus,
    process::End,
    prover::{Baseline, Refusal},
    runner::Selection,
};

pub async fn baseline(
    mut bench: Bench<'_>,
    modules: &Selection<'_>,
) -> Result<Result<TestRun, Baseline>> {
    // A broken build is the machine's state, not the commit's, so the journal must not keep it.
    let run = bench.run_until(modules, |run| assess(run) == Baseline::Usable).await?;
    Ok(match assess(&run) {
        Baseline::Usable => Ok(run),
        problem => Err(problem),
    })
}

fn assess(run: &TestRun) -> Baseline {
    let broken = |cause: String| Baseline::Broken { cause, output: run.words_on(run.cases.iter()) };
    match run.end {
        End::TimedOut { seconds } => {
            broken(format!("they did not finish within {seconds} seconds"))
        }
        End::Exited(_) if !passing(run).is_empty() => Baseline::Usable,
        End::Exited(0) => Baseline::NoTests,
        End::Exited(status) => {
            broken(format!("none passed, and the runner exited with status {status}"))
        }
    }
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
    let mut detail =
        format!("{} existing tests passed before the change and after it.", expected.len());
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

/// Tests that share a name pass only if all of them do.
fn passing(run: &TestRun) -> BTreeSet<String> {
    let mut all_passed = BTreeMap::new();
    for case in &run.cases {
        *all_passed.entry(case.label()).or_insert(true) &= case.status == CaseStatus::Passed;
    }
    all_passed.into_iter().filter_map(|(label, passed)| passed.then_some(label)).collect()
}
