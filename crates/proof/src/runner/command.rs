//! Any program that takes test ids and writes JUnit XML.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use crashlane_checkout::{Snapshot, file_stem};

use super::{Invocation, Runner, Selection, junit};
use crate::{TestSettings, Unavailable, toolchain::Toolchain};

pub struct Command {
    program: String,
    args: Vec<String>,
    reports: String,
}

impl Command {
    pub fn new(settings: &TestSettings) -> Result<Self> {
        let Some((program, args)) = settings.command.split_first() else {
            bail!("the command runner needs `command`, such as [\"./run-tests\"]");
        };
        let reports = settings.reports.as_deref();
        let reports = reports
            .context("the command runner needs `reports`, such as \"build/reports/*.xml\"")?;
        let reports = in_repository(reports).to_owned();
        ensure!(
            !reports.starts_with('/') && !reports.split('/').any(|name| name == ".."),
            "`reports` must lie inside the repository, such as \"build/reports/*.xml\""
        );
        junit::pattern(&reports).context("`reports` is not a valid pattern")?;
        Ok(Self { program: program.clone(), args: args.to_vec(), reports })
    }

    pub fn equip(
        &self,
        toolchain: &mut Toolchain,
        files: &Snapshot,
    ) -> Result<Result<(), Unavailable>> {
        let outside =
            self.words().map(Path::new).filter(|path| path.is_absolute() && path.is_file());
        toolchain.readable.extend(outside.map(PathBuf::from));
        let program = &self.program;
        let problem = if program.starts_with('/') {
            (!Path::new(program).is_file()).then_some("does not exist")
        } else if program.contains('/') {
            let is_missing = !files.has_entry(in_repository(program))?;
            is_missing.then_some("is not in the target commit; commit it, or give an absolute path")
        } else {
            let is_missing = toolchain.program(program).is_none();
            is_missing.then_some("is not installed, or its folder is missing from `toolchains`")
        };
        Ok(match problem {
            Some(problem) => {
                Err(Unavailable(format!("no toolchain here: the test command {program} {problem}")))
            }
            None => Ok(()),
        })
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.program).chain(&self.args).map(String::as_str)
    }
}

impl Runner for Command {
    fn invocation(&self, selection: &Selection<'_>, _: &Snapshot) -> Result<Invocation> {
        let mut args = self.args.clone();
        if let Selection::Tests(tests) = selection {
            args.extend(tests.iter().map(|(id, _)| id.to_string()));
        }
        let (program, reports) = (self.program.clone(), vec![self.reports.clone()]);
        Ok(Invocation { folder: String::new(), program, args, reports })
    }

    /// The command's own files, and any file or class that they name.
    fn owns(&self, path: &str, files: &Snapshot) -> Result<bool> {
        for word in self.words().map(in_repository) {
            let script = files.text(word)?.unwrap_or_else(|| word.to_owned());
            let mut names = script.split(|c: char| !c.is_alphanumeric() && c != '_');
            if word == path || names.any(|name| name == file_stem(path)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn in_repository(path: &str) -> &str {
    path.strip_prefix("./").unwrap_or(path)
}
