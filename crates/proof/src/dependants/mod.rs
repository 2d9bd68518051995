//! The tests of each dependant in a cascade, run against libraries that are not yet published.

mod gradle;
mod swift;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::CommitId;
use crashlane_store::Journal;
use crashlane_versions::{Ecosystem, Step};

use crate::{
    End, Rig, RunnerKind, SandboxSettings, Scratch, TestRun, TestSettings,
    bench::Bench,
    existing_tests::{failing, passing},
    runner::Selection,
};

const MOST_NAMED: usize = 20;

/// One repository of a cascade.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub step: &'a Step,
    /// Its target, which alone is built with the network.
    pub head: &'a CommitId,
    /// The target with the step's edits, and in the fixed library with the fix.
    pub files: &'a Snapshot,
    pub tests: &'a TestSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tested {
    /// So many tests passed with the patched library. Any that failed, failed before as well.
    Passed { tests: usize },
    /// The tests that the change breaks, or none if it no longer compiles; and the runner's words.
    Failed { tests: Vec<String>, output: String },
    /// `reason` is a sentence. `output` has the build's words, if there was one.
    NotBuilt { reason: String, output: String },
}

/// Tests every member but the first, which is the fixed library, and gives one result for each.
///
/// `members` are the plan's steps, in order. The tests never see the `private` folders.
pub async fn test_dependants(
    members: &[Member<'_>],
    sandbox: &SandboxSettings,
    private: &[PathBuf],
    journal: &Journal,
) -> Result<Vec<Tested>> {
    let Some(fixed) = members.first() else { return Ok(Vec::new()) };
    let yard = Yard { sandbox, private, journal };
    let mut shelf = gradle::Shelf::new(fixed)?;
    let mut results = Vec::new();
    for (index, member) in members.iter().enumerate() {
        let takes = |kind| member.step.bumps.iter().any(|it| it.artifact.ecosystem == kind);
        if index > 0 {
            results.push(if takes(Ecosystem::Maven) {
                shelf.test(&yard, member).await?
            } else if takes(Ecosystem::SwiftPackage) {
                swift::test(&yard, member, &members[..index]).await?
            } else {
                not_built("crashlane cannot build pods against a library that is not published.")
            });
        }
        let name = &member.step.repository;
        if members[index + 1..].iter().any(|later| later.step.after.contains(name)) {
            shelf.publish(&yard, member).await?;
        }
    }
    Ok(results)
}

fn not_built(reason: impl Into<String>) -> Tested {
    Tested::NotBuilt { reason: reason.into(), output: String::new() }
}

struct Yard<'a> {
    sandbox: &'a SandboxSettings,
    private: &'a [PathBuf],
    journal: &'a Journal,
}

/// A member's tree with the libraries in it, kept out of crashlane's own copy of the repository.
struct Stocked {
    files: Snapshot,
    _folder: Scratch,
}

impl Stocked {
    fn new(member: &Member<'_>, added: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let (folder, repo) = (Scratch::new()?, member.files.repo());
        let own = repo.scratch(folder.path())?.snapshot(member.head)?;
        let changes = repo.snapshot(member.head)?.changes_to(member.files)?;
        let files = own.with_paths_from(member.files, changes.iter().map(|it| it.path.as_str()))?;
        Ok(Self { files: files.with_files(&added)?, _folder: folder })
    }
}

impl Yard<'_> {
    /// Only `runner` can be made to take the libraries, and only on this machine.
    fn rig(
        &self,
        member: &Member<'_>,
        runner: RunnerKind,
        path: &str,
    ) -> Result<Result<Rig, Tested>> {
        let tests = TestSettings { runner: Some(runner), devices: false, ..member.tests.clone() };
        let rig = Rig::find(&tests, self.sandbox, self.private, member.files, path)?;
        Ok(rig.map_err(|why| not_built(format!("{}.", why.0.trim_end_matches('.')))))
    }

    /// Runs the tests of the modules that hold `paths` on `changed`. What goes wrong there is
    /// compared with the target. `is_built` says whether a run got through all of its build.
    async fn compare(
        &self,
        (rig, head): (&Rig, &CommitId),
        mut changed: Bench<'_>,
        (own, paths): (Snapshot, &[&str]),
        is_built: impl Fn(&TestRun) -> bool,
    ) -> Result<Tested> {
        let modules = Selection::ModulesOf(paths);
        let run = changed.run_until(&modules, &is_built).await?;
        let output = run.words_on(run.cases.iter().filter(|_| is_built(&run)));
        let unbuilt = |reason: String| Ok(Tested::NotBuilt { reason, output: output.clone() });
        if let End::TimedOut { seconds } = run.end {
            return unbuilt(format!("Its tests did not finish within {seconds} seconds."));
        }
        let mut broken = failing(&run);
        let mut target = Bench::new(rig, self.journal, head, own, rig.timeout);
        let has_passed = |run: &TestRun| !passing(run).is_empty();
        if !is_built(&run) {
            let errors = ["Compilation failed", "Compilation error", ": error: "];
            let has_error = |run: &TestRun| errors.iter().any(|sign| run.console.contains(sign));
            if let Some(reason) = gradle::refusal(&run) {
                return unbuilt(reason);
            }
            if has_error(&run) {
                let before = target.run_until(&modules, has_passed).await?;
                if has_passed(&before) && !has_error(&before) {
                    return Ok(Tested::Failed { tests: Vec::new(), output });
                }
            }
            return unbuilt("Its build did not finish.".to_owned());
        }
        if !broken.is_empty() {
            // A test that passes the second time is flaky, which is not the library's doing.
            broken = &broken - &passing(&changed.run_until(&modules, &is_built).await?);
        }
        drop(changed);
        if !broken.is_empty() {
            broken = &broken - &failing(&target.run_until(&modules, has_passed).await?);
        }
        Ok(verdict(&run, broken))
    }
}

fn verdict(run: &TestRun, broken: BTreeSet<String>) -> Tested {
    if !broken.is_empty() {
        let output = run.words_on(run.cases.iter().filter(|case| broken.contains(&case.label())));
        return Tested::Failed { tests: broken.into_iter().take(MOST_NAMED).collect(), output };
    }
    match passing(run).len() {
        0 if failing(run).is_empty() => not_built("None of its tests runs with the fixed library."),
        0 => not_built("None of its tests passes, with the change or without."),
        tests => Tested::Passed { tests },
    }
}
