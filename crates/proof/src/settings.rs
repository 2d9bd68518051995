use std::{collections::BTreeMap, path::PathBuf};

use crashlane_schema::Scope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The keys that say how a repository is tested. The others belong to a machine, or open the sandbox.
const PORTABLE: &[&str] = &[
    "runner",
    "command",
    "reports",
    "task",
    "devices",
    "package",
    "workspace",
    "project",
    "scheme",
    "test_target",
    "destination",
    "timeout_seconds",
];

/// How one app's tests are run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestSettings {
    /// What runs the tests. By default, the build that holds the failing file.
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
    /// For `xcode`: the scheme that runs the tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,
    /// For `swiftpm` and `xcode`: the target that gets new tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_target: Option<String>,
    /// For `xcode`: as `xcodebuild -destination` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    /// The time for one build and test run.
    #[schemars(range(min = 1))]
    pub timeout_seconds: u64,
    /// More folders that the sandbox may read.
    #[serde(default)]
    pub toolchains: Vec<PathBuf>,
    /// Whether to download what an offline build lacks. True when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetch: Option<bool>,
    /// The names of more variables for that download alone, such as a repository's token.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern("^[^=$ ]+$")))]
    pub fetch_env: Vec<String>,
    /// Variables for the tests. They may hold secrets, so they stay out of payloads.
    #[serde(default, skip_serializing)]
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

    /// These settings, with a proof's [`Scope::runner`] laid over them.
    pub fn with_runner(&self, runner: &Map<String, Value>) -> anyhow::Result<Self> {
        let mut all = json!(self);
        for (key, value) in runner {
            anyhow::ensure!(
                PORTABLE.contains(&key.as_str()),
                "{key:?} is not one of {}; set it in crashlane.toml",
                PORTABLE.join(", ")
            );
            all[key] = value.clone();
        }
        let (env, checkout) = (self.env.clone(), self.checkout.clone());
        let settings = Self { env, checkout, ..serde_json::from_value(all)? };
        settings.check()?;
        Ok(settings)
    }

    pub(crate) fn scope(&self) -> Scope {
        let mut runner = json!(self).as_object().cloned().unwrap_or_default();
        runner.retain(|key, value| {
            PORTABLE.contains(&key.as_str()) && !value.is_null() && *value != json!([])
        });
        let local = [
            ("toolchains", self.toolchains.is_empty()),
            ("env", self.env.is_empty()),
            ("fetch_env", self.fetch_env.is_empty()),
        ];
        let local_keys =
            local.iter().filter(|(_, is_unset)| !is_unset).map(|(key, _)| (*key).into());
        Scope { runner, local_keys: local_keys.collect(), ..Scope::default() }
    }

    pub(crate) fn runner_kind(&self) -> Option<RunnerKind> {
        self.runner.or((!self.command.is_empty()).then_some(RunnerKind::Command))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SandboxSettings {
    pub machine: Machine,
}

/// What may happen where the sandbox cannot be enforced.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Machine {
    /// Nothing runs.
    Protected,
    /// The machine is thrown away after the run.
    Disposable,
    /// Its owner accepts that model-written code runs on it.
    Trusted,
}
