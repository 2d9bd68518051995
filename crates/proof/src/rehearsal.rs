//! One existing test on an unmodified commit, to see that this machine could prove a fix there.

use std::{cmp::Reverse, path::PathBuf};

use anyhow::Result;
use crashlane_checkout::{Snapshot, is_test_path};
use crashlane_schema::{CommitId, TestId};
use crashlane_store::Journal;

use crate::{
    Broken, Outcome, Rig, SandboxSettings, Unavailable,
    bench::Bench,
    existing_tests::baseline,
    rig::is_provable,
    runner::{Selection, apple},
    sandbox::Sandbox,
    test_methods,
};

/// Tests that need a device or test the build itself, and so are taken last.
const UNUSUAL: &[&str] = &["androidTest", "UITests", "buildSrc/", "build-logic/"];
const MOST_FILES_READ: usize = 200;

pub struct Rehearsal {
    /// A file of the app's, which decides the runner as a crash's would.
    pub subject: String,
    pub test: TestId,
    path: String,
}

pub enum Rehearsed {
    Passed,
    /// That test failed or did not run, but others of its module passed.
    OthersPassed {
        has_failed: bool,
    },
    Broken(Broken),
}

impl Rehearsal {
    /// The test nearest to `crashing`, or else to the app's code under one of `folders`. `is_apple`
    /// chooses the language where a repository has both.
    pub fn choose(
        files: &Snapshot,
        crashing: Option<&str>,
        folders: &[String],
        is_apple: Option<bool>,
    ) -> Result<Option<Self>> {
        let crashing = crashing.filter(|path| is_provable(path));
        let is_apple = crashing.map(apple::is_source).or(is_apple);
        let sources = files.paths()?.filter(|path| is_provable(path));
        let (mut tests, code): (Vec<_>, Vec<_>) = sources
            .filter(|path| is_apple.is_none_or(|wanted| wanted == apple::is_source(path)))
            .partition(|path| is_test_path(path));
        tests.sort_by_cached_key(|path| {
            let nearness = crashing.map(|crashing| shared_folders(path, crashing));
            let is_apps = folders.iter().any(|folder| path.contains(folder));
            (UNUSUAL.iter().any(|word| path.contains(word)), Reverse((nearness, is_apps)))
        });
        for path in tests.into_iter().take(MOST_FILES_READ) {
            let Some(source) = files.source(path)? else { continue };
            let Some((test, _)) = test_methods(&source).into_iter().next() else { continue };
            let is_code = |it: &&&str| {
                apple::is_source(it) == apple::is_source(path) && !it.ends_with("Package.swift")
            };
            let nearest = || code.iter().filter(is_code).max_by_key(|it| shared_folders(it, path));
            let subject = crashing.or_else(|| nearest().copied()).unwrap_or(path);
            return Ok(Some(Self { subject: subject.to_owned(), test, path: path.to_owned() }));
        }
        Ok(None)
    }

    pub fn is_apple(&self) -> bool {
        apple::is_source(&self.subject)
    }

    /// The file that declares the test.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub async fn run(
        &self,
        rig: &Rig,
        journal: &Journal,
        head: &CommitId,
        files: &Snapshot,
    ) -> Result<Rehearsed> {
        let mut bench = Bench::new(rig, journal, head, files.clone(), rig.timeout);
        let run = bench.run(&Selection::Tests(&[(self.test.clone(), self.path.clone())])).await?;
        let outcome = run.outcome(&self.test);
        let cause = format!("{} {}", self.test, outcome.describe());
        Ok(match outcome {
            Outcome::Passed => Rehearsed::Passed,
            Outcome::TimedOut { .. } => {
                Rehearsed::Broken(Broken { cause, output: run.words_on(run.cases.iter()) })
            }
            // It may be switched off, abstract or another flavour's. A proof needs only some test.
            _ => match baseline(bench, &Selection::ModulesOf(&[&self.path])).await? {
                Ok(_) => Rehearsed::OthersPassed { has_failed: outcome == Outcome::Failed },
                Err(Broken { output, .. }) => Rehearsed::Broken(Broken { cause, output }),
            },
        })
    }
}

/// What would wall in tests here, or `None` where the configuration does without.
pub fn sandbox_here(
    settings: &SandboxSettings,
    private: &[PathBuf],
    is_apple: bool,
) -> Result<Option<&'static str>, Unavailable> {
    let find = if is_apple { Sandbox::for_swift } else { Sandbox::find };
    Ok(match find(settings, private)? {
        Sandbox::Bubblewrap(_) => Some("bubblewrap"),
        Sandbox::Seatbelt(_) => Some("macOS's sandbox"),
        Sandbox::Absent => None,
    })
}

fn shared_folders(one: &str, other: &str) -> usize {
    one.split('/').zip(other.split('/')).take_while(|(one, other)| one == other).count()
}
