//! Test runners: each turns a selection of tests into a command and the place of its reports.

pub mod apple;
mod apps;
pub mod command;
mod gradle;
pub mod junit;
mod jvm;
mod logcat;
mod maven;

use anyhow::Result;
use async_trait::async_trait;
use crashlane_checkout::Snapshot;
use crashlane_schema::{TestHome, TestId};
use serde::Serialize;

pub use self::{
    apps::{BuiltApp, built_apps},
    gradle::unmocked,
};
use crate::{
    End, RunnerKind, TestRun, TestSettings, Unavailable, downloads::Downloads, planted, site::Site,
    toolchain::Toolchain,
};

/// For all of one run's reports together.
const MAX_REPORT_BYTES: u64 = 256 << 20;

/// How much of an earlier build a runner can be trusted to reuse.
#[derive(Clone, Copy, PartialEq)]
pub enum Warmth {
    /// Each tree starts from its sources alone.
    Cold,
    /// Each tree starts from a copy of the build of the unmodified commit.
    Outputs,
    /// The same, and the processes that a run starts are still there for the tree's next run.
    Daemon,
}

/// What a build tool would wrongly take as up to date in a copy of an earlier build.
#[derive(PartialEq)]
pub enum Outdated {
    Nothing,
    /// Relative to the checkout.
    Folder(String),
    Everything,
}

pub enum Selection<'a> {
    /// These tests, each with the file that declares it.
    Tests(&'a [(TestId, String)]),
    /// Every test of the modules that hold these files.
    ModulesOf(&'a [&'a str]),
}

impl Selection<'_> {
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Self::Tests(tests) => tests.iter().map(|(_, path)| path.as_str()).collect(),
            Self::ModulesOf(paths) => paths.to_vec(),
        }
    }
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
            let name = stale.strip_prefix(&checkout)?;
            if let Err(error) = planted::remove(&checkout, name) {
                let console =
                    format!("The old report {} cannot be deleted: {error}", name.display());
                return Ok(TestRun::new(End::Exited(-1), junit::Report::default(), console));
            }
        }
        let (end, mut console) = site.run(invocation).await?;
        let mut report = junit::Report::default();
        let paths = junit::find(&checkout, &invocation.reports)?;
        if paths.is_empty() {
            console
                .push_str(&format!("\nNo report matches {}.\n", invocation.reports.join(" or ")));
        }
        let (mut allowance, mut complaints) = (MAX_REPORT_BYTES, 0..10);
        for path in paths {
            let name = path.strip_prefix(&checkout)?;
            let added = planted::read(&checkout, name, allowance).and_then(|bytes| {
                allowance -= bytes.len() as u64;
                report.add_file(name, &String::from_utf8_lossy(&bytes))
            });
            if let Err(error) = added
                && complaints.next().is_some()
            {
                let name = name.display();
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

    fn warmth(&self) -> Warmth {
        Warmth::Cold
    }

    /// Whether naming every test of a class runs them just as naming the class does.
    fn filters_classes(&self) -> bool {
        false
    }

    /// `paths` are the files that have changed, and those whose modules will be tested.
    fn outdated(&self, _files: &Snapshot, _paths: &[&str]) -> Result<Outdated> {
        Ok(Outdated::Nothing)
    }

    /// How the build gets what it needs from the network, if it can.
    fn downloads(&self) -> Option<&dyn Downloads> {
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
    let may_be = |kind| settings.runner_kind().is_none_or(|wanted| wanted == kind);
    if may_be(RunnerKind::Gradle)
        && let Some(project) = gradle::Project::find(files, path, settings)?
    {
        let runner = gradle::Gradle::find(project, settings, toolchain, files)?;
        return Ok(runner.map(|runner| Box::new(runner) as _));
    }
    if may_be(RunnerKind::Maven)
        && let Some(root) = maven::build_root(files, path)?
    {
        return Ok(maven::Maven::find(root, toolchain).map(|runner| Box::new(runner) as _));
    }
    Ok(Err(match settings.runner {
        Some(kind) => Unavailable(format!(
            "no toolchain here: no {kind:?} build holds {path}. Correct `runner` in the app's \
             `tests` table in crashlane.toml"
        )),
        None => no_known_build(files, path)?,
    }))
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
