//! Test runners: each turns a selection of tests into a command and the place of its reports.

pub mod apple;
pub mod command;
mod gradle;
pub mod junit;
mod logcat;

use std::fs;

use anyhow::Result;
use async_trait::async_trait;
use crashlane_checkout::Snapshot;
use crashlane_schema::{TestHome, TestId};
use serde::Serialize;

pub use self::gradle::unmocked;
use crate::{RunnerKind, TestRun, TestSettings, Unavailable, site::Site, toolchain::Toolchain};

pub enum Selection<'a> {
    /// These tests, each with the file that declares it.
    Tests(&'a [(TestId, String)]),
    /// Every test of the modules that hold these files.
    ModulesOf(&'a [&'a str]),
}

#[derive(Debug, Serialize)]
pub struct Invocation {
    /// Relative to the checkout.
    pub folder: String,
    pub program: String,
    pub args: Vec<String>,
    /// Patterns for the JUnit XML that it writes, relative to the checkout.
    pub reports: Vec<String>,
}

#[async_trait(?Send)]
pub trait Runner: Send + Sync {
    fn invocation(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Invocation>;

    /// Runs `invocation`, and reads what it left. Reports of earlier runs must not count.
    async fn run(&self, invocation: &Invocation, site: &mut Site<'_>) -> Result<TestRun> {
        let checkout = site.checkout();
        for stale in junit::find(&checkout, &invocation.reports)? {
            fs::remove_file(stale)?;
        }
        let (end, mut console) = site.run(invocation).await?;
        let mut report = junit::Report::default();
        let paths = junit::find(&checkout, &invocation.reports)?;
        if paths.is_empty() {
            console
                .push_str(&format!("\nNo report matches {}.\n", invocation.reports.join(" or ")));
        }
        for path in paths {
            if let Err(error) = report.add_file(&path) {
                let name = path.strip_prefix(&checkout)?.display();
                console.push_str(&format!("\n{name} is not a readable JUnit report: {error}\n"));
            }
        }
        if let Some(advice) = self.advice(&console) {
            console.push_str(&format!("\n{advice}\n"));
        }
        Ok(TestRun::new(end, report, console))
    }

    /// The way out, if the console shows a failure of the machine or the configuration.
    fn advice(&self, _console: &str) -> Option<&str> {
        None
    }

    /// What the tests run on, such as "a simulator", if that is something no sandbox can hold.
    fn device(&self) -> Option<&str> {
        None
    }

    /// Where a new test of the file at `path` is compiled, if the build files say.
    fn test_home(&self, _files: &Snapshot, _path: &str) -> Result<Option<TestHome>> {
        Ok(None)
    }

    /// The folder whose tests are run for a change to `path`: empty, or ending in `/`.
    fn module_of(&self, _files: &Snapshot, _path: &str) -> Result<String> {
        Ok(String::new())
    }

    /// Whether the file at `path` is part of the runner itself.
    fn owns(&self, _path: &str, _files: &Snapshot) -> Result<bool> {
        Ok(false)
    }
}

/// The configured or detected runner for the file at `path`, with its tools added to `toolchain`.
pub fn choose(
    settings: &TestSettings,
    toolchain: &mut Toolchain,
    files: &Snapshot,
    path: &str,
) -> Result<Result<Box<dyn Runner>, Unavailable>> {
    if apple::is_source(path) {
        return apple::choose(settings, toolchain, files, path);
    }
    if settings.runner_kind() == Some(RunnerKind::Command) {
        let runner = command::Command::new(settings)?;
        return Ok(runner.equip(toolchain, files)?.map(|()| Box::new(runner) as _));
    }
    Ok(match gradle::Project::find(files, path, settings)? {
        Some(project) => {
            gradle::Gradle::find(project, toolchain, files)?.map(|runner| Box::new(runner) as _)
        }
        None => Err(no_known_build(files, path)?),
    })
}

fn no_known_build(files: &Snapshot, path: &str) -> Result<Unavailable> {
    const OTHERS: [(&str, &str); 5] = [
        ("Android.bp", "Soong"),
        ("Android.mk", "Android's makefiles"),
        ("build.xml", "Ant"),
        ("BUILD.bazel", "Bazel"),
        ("BUCK", "Buck"),
    ];
    let mut cause = format!("no build that crashlane knows holds {path}");
    'search: for folder in gradle::folders_above(path) {
        for (file, tool) in OTHERS {
            if files.has_file(&format!("{folder}{file}"))? {
                cause = format!("{path} is built with {tool}, which crashlane cannot drive");
                break 'search;
            }
        }
    }
    Ok(Unavailable(format!(
        "no toolchain here: {cause}. Set `command` and `reports` in the app's `tests` table in \
         crashlane.toml"
    )))
}
