//! Test runners: each turns a selection of tests into a command and the place of its reports.

pub mod command;
mod gradle;
pub mod junit;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::TestId;
use serde::Serialize;

use crate::{RunnerKind, TestSettings, Unavailable, toolchain::Toolchain};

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

pub trait Runner: Send + Sync {
    fn invocation(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Invocation>;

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
    if settings.runner_kind() == Some(RunnerKind::Command) {
        let runner = command::Command::new(settings)?;
        return Ok(runner.equip(toolchain, files)?.map(|()| Box::new(runner) as _));
    }
    Ok(match gradle::build_root(files, path)? {
        Some(root) => gradle::Gradle::find(root, settings, toolchain, files)?
            .map(|runner| Box::new(runner) as _),
        None => Err(Unavailable(format!(
            "no test runner: no Gradle build holds {path}. Set `command` and `reports` in the \
             app's `tests` table in crashlane.toml"
        ))),
    })
}
