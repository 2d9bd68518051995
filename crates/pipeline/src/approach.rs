//! The best that this machine can do for one crash, decided before any model is paid.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, syntax::Language};
use crashlane_proof::{Prover, Rig, Unavailable};
use crashlane_schema::{CrashKind, Triage, digest};
use crashlane_store::Journal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Pipeline,
    ci::{Role, Runner},
    config::App,
    pipeline::private_folders,
};

/// How far crashlane goes for an app.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    /// Explains each crash, and neither runs nor changes code.
    Analyze,
    /// Reproduces each crash, and proposes a fix.
    Fix,
    /// As `fix`, but a crash in one of the app's `libraries` is fixed there and carried to the app.
    Cascade,
}

impl Mode {
    pub fn changes_code(self) -> bool {
        self != Self::Analyze
    }
}

/// Each text says why nothing more can be done.
pub(crate) enum Approach {
    Skip(String),
    Analyze(String),
    /// A cautious patch that cannot be built.
    Read(String),
    /// A cautious patch that is built, with no try at a test.
    Build(Rig, String),
    Prove(Rig),
}

impl Approach {
    pub fn rig(&self) -> Result<&Rig, &str> {
        match self {
            Self::Build(rig, _) | Self::Prove(rig) => Ok(rig),
            Self::Skip(why) | Self::Analyze(why) | Self::Read(why) => Err(why),
        }
    }

    /// What judges changes to `target`, or why nothing can be built.
    pub fn prover<'a>(
        &'a self,
        journal: &'a Journal,
        triage: &'a Triage,
        target: &'a Snapshot,
    ) -> Result<Result<Prover<'a>, &'a str>> {
        Ok(match self.rig() {
            Ok(rig) => Ok(Prover::new(rig, journal, triage, target)?),
            Err(why) => Err(why),
        })
    }
}

/// How an attempt at one crash would go here and now.
pub(crate) struct Plan {
    pub target: Snapshot,
    pub approach: Approach,
}

impl Pipeline {
    pub(crate) fn plan(&self, triage: &Triage) -> Result<Plan> {
        let workspace = self.workspace(&triage.app)?;
        let target = workspace.target_of(triage)?;
        Ok(Plan { approach: self.approach(&workspace.app, triage, &target)?, target })
    }

    /// A hash of all that could make another attempt end differently.
    pub(crate) fn basis(&self, triage: &Triage, plan: &Plan, hint: Option<&str>) -> Result<String> {
        if let Role::Worker { basis, .. } = &self.role {
            return Ok(basis.clone());
        }
        let workspace = self.workspace(&triage.app)?;
        let (app, Plan { target, approach }) = (&workspace.app, plan);
        let places = triage.on_stack().chain(triage.focus());
        let code = places.map(|place| target.blob_id(&place.path)).collect::<Result<Vec<_>>>()?;
        let release = workspace.release_branch().and_then(|found| found.as_ref().ok());
        let rig = match self.role.has_workers() {
            true => self.config.workers(Runner::for_crash(app, triage)),
            false => json!(approach.rig().map(Rig::identity)),
        };
        let basis = digest(&json!({
            "code": code,
            "release": triage.crash.release,
            "shipped": triage.shipped,
            "rig": rig,
            "tests": app.tests,
            "is_provable": matches!(approach, Approach::Prove(_)),
            "release_branch": release.map(|release| &release.branch),
            "agent": self.agent_settings(),
            "advice": (&triage.class.advice, &triage.team.conventions, &triage.team.known),
            "hint": hint,
        }));
        Ok(match self.store.effort(&triage.key())?.retries {
            0 => basis,
            retries => digest(&(basis, retries)),
        })
    }

    fn approach(&self, app: &App, triage: &Triage, files: &Snapshot) -> Result<Approach> {
        let path = match crashlane_repro::focus(triage) {
            Ok(focus) => &focus.path,
            Err(why) => return Ok(Approach::Skip(why)),
        };
        let language = match (app.mode, Language::of(path)) {
            (Mode::Fix | Mode::Cascade, Some(language)) => language,
            (Mode::Analyze, _) => {
                return Ok(Approach::Analyze("The app's mode is `analyze`.".to_owned()));
            }
            (_, None) => {
                let name = file_name(path);
                let why = format!("crashlane changes no code in the language of {name}.");
                return Ok(Approach::Analyze(why));
            }
        };
        if self.role.has_workers() {
            return Ok(Approach::Read("It is built on another machine.".to_owned()));
        }
        let (sandbox, private) =
            (&self.config.settings.sandbox, private_folders(&self.config, app));
        let rig = match Rig::find(&app.tests, sandbox, &private, files, path)? {
            Ok(rig) => rig.sharing(&self.workshop.for_crash(triage.key())),
            Err(Unavailable(why)) => return Ok(Approach::Read(why)),
        };
        let kind = triage.crash.kind;
        let why = if triage.crash_site.is_none() {
            "The crash has no app frame on the target that a test could be matched with."
        } else if !rig.has_tests_for(files, path)? {
            "The module has no tests, so no fix can be proven."
        } else if kind == CrashKind::Hang || (kind.is_stall() && !language.is_jvm()) {
            "Apple's test runners give no stack that would show where the app hung."
        } else {
            return Ok(Approach::Prove(rig));
        };
        Ok(Approach::Build(rig, why.to_owned()))
    }
}
