//! Maven and Surefire, offline, on a local repository that the tests can only read.

mod pom;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::{TestHome, TestId};

pub use self::pom::{build_root, builds};
use super::{
    Invocation, Outdated, Runner, Selection, Warmth,
    jvm::{self, MavenHome},
};
use crate::{
    TestRun, Unavailable,
    downloads::{Downloads, variables},
    sandbox::Walls,
    toolchain::Toolchain,
};

const OPTIONS: &[&str] = &[
    "--batch-mode",
    "--quiet",
    "-Dstyle.color=never",
    // Or else a trace keeps only the test's own frames.
    "-DtrimStackTrace=false",
    // Only the console shows what killed another thread of a passing test.
    "-Dmaven.test.redirectTestOutputToFile=false",
    "-Dsurefire.rerunFailingTestsCount=0",
    "-Dsurefire.skipAfterFailureCount=0",
    // The modules that this one needs are built too. Their tests, or lack of any, must not stop it.
    "-DfailIfNoTests=false",
    "-Dsurefire.failIfNoSpecifiedTests=false",
    "-Dmaven.test.failure.ignore=true",
];

/// Without the team's settings, Maven would refuse every file that came through their mirror. It
/// accepts one whose origin it cannot look up. Maven 3 and 4 name the option differently.
const OFFLINE: &[&str] = &[
    "--offline",
    "-Daether.enhancedLocalRepository.trackingFilename=_untracked",
    "-Daether.lrm.enhanced.trackingFilename=_untracked",
];

pub struct Maven {
    /// The folder of the outermost project, empty or ending in `/`. So are modules.
    root: String,
    /// The installation's `conf`, which on Debian is in `/etc`.
    configuration: Option<PathBuf>,
    home: MavenHome,
}

impl Maven {
    pub fn find(root: String, toolchain: &Toolchain) -> Result<Self, Unavailable> {
        let program = toolchain.program("mvn").and_then(|path| path.canonicalize().ok());
        let program = program.ok_or_else(|| {
            Unavailable("no toolchain here: Maven is missing; put mvn on PATH".to_owned())
        })?;
        jvm::require_jdk(toolchain)?;
        let configuration = program.with_file_name("../conf").canonicalize().ok();
        Ok(Self { root, configuration, home: MavenHome::find() })
    }
}

impl Runner for Maven {
    fn invocation(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Invocation> {
        let mut args: Vec<String> = OFFLINE.iter().chain(OPTIONS).map(|&arg| arg.into()).collect();
        args.push(format!("-Dmaven.repo.local={}", self.home.repository.display()));
        let paths = match selection {
            Selection::Tests(tests) => {
                let filters: Vec<String> = tests.iter().map(|(test, _)| filter(test)).collect();
                args.push(format!("-Dtest={}", filters.join(",")));
                tests.iter().map(|(_, path)| path.as_str()).collect()
            }
            Selection::ModulesOf(paths) => paths.to_vec(),
        };
        let modules = paths.into_iter().map(|path| self.module_of(files, path));
        let modules: BTreeSet<String> = modules.collect::<Result<_>>()?;
        let projects: Vec<String> =
            modules.iter().map(|module| format!("./{}", &module[self.root.len()..])).collect();
        args.extend(["--projects", &projects.join(","), "--also-make", "test"].map(String::from));

        let reports = |module: &String| {
            format!("{}target/surefire-reports/TEST-*.xml", globset::escape(module))
        };
        let reports = modules.iter().map(reports).collect();
        Ok(Invocation { folder: self.root.clone(), program: "mvn".to_owned(), args, reports })
    }

    fn module_of(&self, files: &Snapshot, path: &str) -> Result<String> {
        let module = pom::projects_above(files, path)?.into_iter().next();
        Ok(module
            .filter(|module| module.starts_with(&self.root))
            .unwrap_or_else(|| self.root.clone()))
    }

    fn test_home(&self, files: &Snapshot, path: &str) -> Result<Option<TestHome>> {
        pom::test_home(files, path)
    }

    fn filters_classes(&self) -> bool {
        true
    }

    fn warmth(&self) -> Warmth {
        Warmth::Outputs
    }

    /// Maven's compilers may go by file times alone, and leave a class with the old value of a
    /// constant. So only the modules that the one changed module needs are taken as built.
    fn outdated(&self, files: &Snapshot, paths: &[&str]) -> Result<Outdated> {
        let modules = paths.iter().map(|path| self.module_of(files, path));
        let mut modules: BTreeSet<String> = modules.collect::<Result<_>>()?;
        Ok(match modules.pop_first() {
            Some(module) if modules.is_empty() => Outdated::Folder(format!("{module}target")),
            _ => Outdated::Everything,
        })
    }

    fn downloads(&self) -> Option<&dyn Downloads> {
        Some(self)
    }
}

impl Downloads for Maven {
    fn provide(&self, _: &Snapshot, walls: &mut Walls) -> Result<()> {
        if let Some(folder) = &self.configuration {
            walls.readable.push(folder.clone());
            let settings = folder.join("settings.xml");
            walls.masked.extend(settings.is_file().then_some((settings, "<settings/>")));
        }
        self.home.provide("", walls)
    }

    fn are_missed_by(&self, run: &TestRun) -> bool {
        jvm::misses_download(run, &["in offline mode", "Could not create local repository"])
    }

    fn admit(&self, _: &Snapshot, walls: &mut Walls) -> Result<()> {
        walls.readable.extend(self.configuration.clone());
        walls.env.extend(variables(|name| name.starts_with("MAVEN_")));
        self.home.admit(walls)
    }

    fn secrets(&self) -> Vec<(String, String)> {
        self.home.secrets()
    }

    /// The tests themselves, since Surefire asks for its own parts only when it runs some.
    fn command_for(&self, mut tests: Invocation) -> Invocation {
        tests.args.retain(|arg| !OFFLINE.contains(&arg.as_str()));
        // Java's idea of the home folder ignores `HOME`.
        let settings = self.home.settings();
        if settings.is_file() {
            tests.args.push(format!("--settings={}", settings.display()));
        }
        tests
    }
}

/// Surefire's pattern for `test`, with each run of a parameterised one.
fn filter(test: &TestId) -> String {
    match test.as_str().split_once('#') {
        Some((class, method)) => {
            // A Kotlin name can hold the pattern's own punctuation.
            let method = method.replace([',', '+', '#', '!', '%'], "?");
            format!("{class}#{method}+{method}[*]")
        }
        None => test.to_string(),
    }
}
