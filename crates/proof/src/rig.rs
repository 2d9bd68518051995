//! What this machine can run for one app: its runner, its toolchain and the sandbox.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_stem, is_test_path, syntax::is_jvm_source};
use crashlane_schema::{CommitId, Scope, TestHome};

use crate::{
    Builds, SandboxSettings, TestSettings, Workshop, downloads,
    runner::{self, Runner, Warmth, apple},
    sandbox::Sandbox,
    toolchain::Toolchain,
};

/// Why no test can run here, and the way out.
#[derive(Clone, Debug, PartialEq)]
pub struct Unavailable(pub String);

pub struct Rig {
    pub(crate) runner: Box<dyn Runner>,
    pub(crate) toolchain: Toolchain,
    pub(crate) sandbox: Sandbox,
    pub(crate) timeout: Duration,
    /// More variables for a download; `None` if there may be none.
    pub(crate) fetch_env: Option<Vec<String>>,
    pub(crate) workshop: Workshop,
    is_target_trusted: bool,
    /// The team's own clone, which submodules are read from.
    pub(crate) working_copy: Option<PathBuf>,
    /// What every proof says of how its tests were run.
    pub(crate) scope: Scope,
}

impl Rig {
    /// The rig for a crash in the file `path`. The tests never see the `private` folders.
    pub fn find(
        tests: &TestSettings,
        sandbox: &SandboxSettings,
        private: &[PathBuf],
        files: &Snapshot,
        path: &str,
    ) -> Result<Result<Self, Unavailable>> {
        if !is_provable(path) {
            return Ok(Err(Unavailable(format!(
                "crashlane proves fixes in Java, Kotlin, Swift and Objective-C only, and this \
                 crash is in {path}"
            ))));
        }
        let mut toolchain = Toolchain::find(tests);
        let runner = runner::choose(tests, &mut toolchain, files, path)?;
        Ok(runner.and_then(|runner| {
            let sandbox = match runner.device() {
                Some(device) => Sandbox::for_device(sandbox, device)?,
                None if apple::is_source(path) => Sandbox::for_swift(sandbox, private)?,
                None => Sandbox::find(sandbox, private)?,
            };
            Ok(Self {
                runner,
                toolchain,
                sandbox,
                timeout: Duration::from_secs(tests.timeout_seconds),
                fetch_env: tests.fetch.unwrap_or(true).then(|| tests.fetch_env.clone()),
                workshop: Workshop::default(),
                is_target_trusted: true,
                working_copy: tests.checkout.clone(),
                scope: tests.scope(),
            })
        }))
    }

    /// Starts from the builds that other rigs have left in `workshop`, and leaves its own there.
    pub fn sharing(self, workshop: &Workshop) -> Self {
        Self { workshop: workshop.clone(), ..self }
    }

    pub fn builds(&self) -> Option<Builds> {
        self.workshop.builds()
    }

    /// For a target that anyone could have written. It gets no download, and its build is not
    /// used again: crashlane would write through any link that its tests had left.
    pub fn distrusting_target(self) -> Self {
        Self { fetch_env: None, is_target_trusted: false, ..self }
    }

    pub(crate) fn keeps_builds(&self) -> bool {
        self.is_target_trusted && self.runner.warmth() != Warmth::Cold
    }

    /// Whether the module that holds `path` seems to have tests, which gate 4 cannot do without.
    pub fn has_tests_for(&self, files: &Snapshot, path: &str) -> Result<bool> {
        let module = self.runner.module_of(files, path)?;
        let mut sources =
            files.paths()?.filter(|path| path.starts_with(&module) && is_provable(path));
        Ok(sources.any(|path| is_test_path(path) || file_stem(path).contains("Test")))
    }

    /// Where a new test of the file at `path` is compiled, if the build files say.
    pub fn test_home(&self, files: &Snapshot, path: &str) -> Result<Option<TestHome>> {
        self.runner.test_home(files, path)
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_enforced()
    }

    /// Changes when a tool is installed, moved or upgraded in place of another.
    pub fn identity(&self) -> String {
        format!(
            "{:?} {:?} {}",
            self.toolchain.readable,
            self.toolchain.env,
            self.sandbox.is_enforced()
        )
    }

    pub(crate) fn build_key(&self, head: &CommitId) -> String {
        format!("{head} {}", self.identity())
    }

    pub(crate) fn fetch_variables(&self) -> Vec<(String, OsString)> {
        downloads::variables(|name| self.fetch_env.iter().flatten().any(|wanted| wanted == name))
    }
}

pub(crate) fn is_provable(path: &str) -> bool {
    is_jvm_source(path) || apple::is_source(path)
}
