use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

/// How one app's tests are run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestSettings {
    /// Detected when absent.
    pub runner: Option<RunnerKind>,
    /// For `command`: the program and its first arguments. Test ids follow; none means all.
    #[serde(default)]
    pub command: Vec<String>,
    /// For `command`: a pattern for its JUnit XML files, relative to the repository.
    pub reports: Option<String>,
    /// For `gradle`: the test task, such as `testFreeDebugUnitTest`.
    pub task: Option<String>,
    /// For `gradle`: whether tests under `src/androidTest` run, on the attached devices.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub devices: bool,
    /// The app's own checkout, if `repo` is one. It is no key of the configuration.
    #[serde(skip)]
    pub checkout: Option<PathBuf>,
    /// For `swiftpm` and `xcode`: the folder of `Package.swift`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// For `xcode`: the path of the `.xcworkspace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// For `xcode`: the path of the `.xcodeproj`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// For `xcode`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,
    /// For `swiftpm` and `xcode`: the target that gets new tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_target: Option<String>,
    /// For `xcode`: as `xcodebuild -destination` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    /// For one build and test run.
    pub timeout_seconds: u64,
    /// More folders that the sandbox may read.
    #[serde(default)]
    pub toolchains: Vec<PathBuf>,
    /// Whether to download what an offline build lacks. True when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetch: Option<bool>,
    /// The names of more variables for that download alone, such as a repository's token.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fetch_env: Vec<String>,
    /// Variables for the tests. They may hold secrets, so they stay out of payloads.
    #[serde(default, skip_serializing)]
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunnerKind {
    Command,
    Gradle,
    Maven,
    Swiftpm,
    Xcode,
}

impl TestSettings {
    /// What is wrong with these settings, if anything.
    pub fn check(&self) -> anyhow::Result<()> {
        if self.runner_kind() == Some(RunnerKind::Command) {
            crate::runner::command::Command::new(self)?;
        }
        anyhow::ensure!(self.timeout_seconds > 0, "`timeout_seconds` must be at least 1");
        anyhow::ensure!(
            self.fetch_env.iter().all(|name| !name.is_empty() && !name.contains(['=', '$', ' '])),
            "`fetch_env` takes the names of variables alone, such as [\"PACKAGES_TOKEN\"]"
        );
        Ok(())
    }

    pub(crate) fn runner_kind(&self) -> Option<RunnerKind> {
        self.runner.or((!self.command.is_empty()).then_some(RunnerKind::Command))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SandboxSettings {
    pub machine: Machine,
}

/// What may happen where the sandbox cannot be enforced.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Machine {
    /// Nothing runs.
    Protected,
    /// The machine is thrown away after the run.
    Disposable,
    /// Its owner accepts that model-written code runs on it.
    Trusted,
}
