//! One night on several machines: a planner, a worker for each crash, and a publisher.
//!
//! Each is the same [`Pipeline`] in another [`Role`]. They meet only in the sealed files of
//! `crashlane-ci/`, which the CI engine carries from job to job and from night to night.

mod init;
mod order;
mod plan;
mod publish;
mod seal;
mod state;
mod variables;
mod vet;
mod work;

use std::{
    cell::RefCell, collections::BTreeMap, fmt, mem::discriminant, path::PathBuf, str::FromStr,
};

use anyhow::{Result, bail};
use crashlane_checkout::syntax::Language;
use crashlane_schema::{AppName, CrashKey, Decided, Triage};
use crashlane_store::Spent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{
    init::{Engine, Secret, Written, write_pipeline},
    plan::{Planned, Slot, plan},
    publish::{Published, publish},
    state::{restore, seal},
    work::{Worked, work},
};
use crate::{Config, config::App, rework::Need};
pub(crate) use init::examine_pipelines;
pub(crate) use order::Ending;
use order::Task;

/// Which part of a night a [`crate::Pipeline`] does.
pub(crate) enum Role {
    Alone,
    /// Has the forge and the ledger, and notes what needs a build or a model.
    Planner(RefCell<Vec<Task>>),
    /// Has the tools and the model. Its attempt has the basis that the planner gave it.
    Worker {
        basis: String,
        /// What counts against its limits already: all that is not its share.
        spent: Spent,
        setback: RefCell<Option<Ending>>,
    },
    /// Has the forge and the ledger, and what the workers made of earlier fixes.
    Publisher(RefCell<BTreeMap<CrashKey, Answered>>),
}

/// What a worker was asked for, and what came of it.
type Answered = (Need, Result<Decided, String>);

impl Role {
    /// Whether builds and models are left to other machines.
    pub fn has_workers(&self) -> bool {
        matches!(self, Self::Planner(_) | Self::Publisher(_))
    }

    /// Those of some apps' crashes that are ordered so far, and may each become a pull request.
    pub fn promised(&self, is_wanted: impl Fn(&AppName) -> bool) -> Vec<Triage> {
        let Self::Planner(tasks) = self else { return Vec::new() };
        tasks
            .borrow()
            .iter()
            .filter_map(Task::promised)
            .filter(|it| is_wanted(&it.app))
            .cloned()
            .collect()
    }

    /// What a worker made of `need`. `None` if that is yet to come; a planner then orders it.
    pub fn ask_worker(&self, decided: &Decided, need: Need) -> Option<Result<Decided, String>> {
        match self {
            Self::Planner(tasks) => tasks.borrow_mut().push(Task::rework(decided, need)),
            Self::Publisher(answers) => {
                let (ordered, answer) = answers.borrow_mut().remove(&decided.triage.key())?;
                return (discriminant(&ordered) == discriminant(&need)).then_some(answer);
            }
            Self::Alone | Self::Worker { .. } => {}
        }
        None
    }
}

/// The kind of machine that a worker runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    Linux,
    Macos,
}

impl Runner {
    /// By the code at fault, since an iOS app can crash in Kotlin. An analysis builds nothing.
    pub(crate) fn for_crash(app: &App, triage: &Triage) -> Self {
        let is_apple = triage.focus().is_some_and(|place| needs_a_mac(&place.path));
        if is_apple && app.mode.changes_code() { Self::Macos } else { Self::Linux }
    }

    fn order_name(self, number: usize) -> String {
        format!("{self}-{number}")
    }
}

/// A C header does not: any app may have one, and a crash there is only analysed.
fn needs_a_mac(path: &str) -> bool {
    Language::of(path).is_some_and(|language| !language.is_jvm())
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Linux { "linux" } else { "macos" })
    }
}

impl FromStr for Runner {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "linux" => Ok(Self::Linux),
            "macos" => Ok(Self::Macos),
            _ => bail!("a runner is linux or macos"),
        }
    }
}

/// For a night on several machines.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CiSettings {
    /// The labels or tags of the Linux runners. None means the engine's own.
    pub linux: Vec<String>,
    /// The labels or tags of the macOS runners. None means the engine's own.
    pub macos: Vec<String>,
    /// Any words for the workers' tools. When they change, crashes with no fix are tried again.
    pub toolchain: String,
}

impl CiSettings {
    pub fn labels(&self, runner: Runner) -> &[String] {
        match runner {
            Runner::Linux => &self.linux,
            Runner::Macos => &self.macos,
        }
    }
}

impl Config {
    /// All that a planner knows of a worker's tools and model, for the basis of its attempt.
    pub(crate) fn workers(&self, runner: Runner) -> Value {
        let (ci, model) = (&self.settings.ci, &self.settings.model);
        let model = (model.provider, &model.name, &model.default_names);
        json!([runner, ci.labels(runner), ci.toolchain, self.settings.sandbox, model])
    }
}

/// The files that pass between jobs. The pipelines in this folder name the same paths.
struct Exchange(PathBuf);

impl Exchange {
    fn of(config: &Config) -> Self {
        Self(config.folder.join("crashlane-ci"))
    }

    /// From night to night.
    fn state(&self) -> PathBuf {
        self.0.join("state/state")
    }

    /// From the planner to the publisher, who must not depend on a cache.
    fn planned_state(&self) -> PathBuf {
        self.0.join("plan/state")
    }

    fn plan(&self) -> PathBuf {
        self.0.join("plan/plan")
    }

    fn orders(&self) -> PathBuf {
        self.0.join("orders")
    }

    fn order(&self, name: &str) -> PathBuf {
        self.orders().join(format!("{name}.order"))
    }

    fn code(&self, app: &AppName) -> PathBuf {
        self.orders().join(format!("{app}.code"))
    }

    fn returned(&self, name: &str) -> PathBuf {
        self.0.join(format!("returns/{name}.return"))
    }
}
