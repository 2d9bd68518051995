//! Which crashes are unfinished, and whether this machine can do anything about them.

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_proof::Rig;
use crashlane_schema::{Bucket, CrashKey, Triage, digest};
use crashlane_store::Progress;
use serde_json::json;

use crate::{Pipeline, pipeline::private_folders};

pub(crate) const NO_MODEL: &str =
    "no model: set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL";
pub(crate) const ALREADY_PROPOSED: &str = "a branch or pull request for this crash already exists";

/// How an attempt at one crash would go here and now.
pub(crate) struct Plan {
    /// A hash of all that could make another attempt end differently.
    pub basis: String,
    pub target: Snapshot,
    /// The means to test, or why there are none.
    pub rig: Result<Rig, String>,
}

impl Pipeline {
    /// The most urgent unfinished crashes. One that will only be skipped takes no place in the
    /// top five, so an app that cannot be built here never starves the others.
    pub(crate) async fn select(&self, ranked: &[Triage]) -> Result<Vec<CrashKey>> {
        let (mut selected, mut places) = (Vec::new(), self.config.settings.top);
        let is_workable = |triage: &&Triage| {
            triage.target.is_some()
                && triage.bucket != Bucket::External
                && triage.crash.symbolicated
        };
        for triage in ranked.iter().filter(is_workable) {
            if places == 0 {
                break;
            }
            let progress = self.store.progress(&triage.key())?;
            if progress == Progress::Proposed {
                continue;
            }
            // An error here comes up again in Repro, which reports it under its crash.
            let plan = self.plan(triage, None).ok();
            if plan.as_ref().is_some_and(|plan| progress.is_analysed_on(&plan.basis)) {
                continue;
            }
            let will_be_skipped = plan.is_some_and(|plan| plan.rig.is_err())
                || (self.model.is_some()
                    && self.is_already_proposed(triage).await.unwrap_or(false));
            places -= usize::from(!will_be_skipped);
            selected.push(triage.key());
        }
        Ok(selected)
    }

    pub(crate) fn plan(&self, triage: &Triage, hint: Option<&str>) -> Result<Plan> {
        let workspace = self.workspace(&triage.app)?;
        let (app, settings) = (&workspace.app, &self.config.settings);
        let target = workspace.files_at(
            &triage.target.as_ref().context("its repository could not be read")?.commit,
        )?;
        let rig = match crashlane_repro::site(triage) {
            Ok(site) => {
                let private = private_folders(&self.config, app);
                match Rig::find(&app.tests, &settings.sandbox, &private, &target, &site.path)? {
                    Ok(rig) if rig.has_tests_for(&target, &site.path)? => Ok(rig),
                    Ok(_) => Err("the module has no tests, so no fix could be proven".to_owned()),
                    Err(why) => Err(why.0),
                }
            }
            Err(reason) => Err(reason),
        };

        let on_stack = triage.crash_site.iter().chain(&triage.callers);
        let code =
            on_stack.map(|location| target.blob_id(&location.path)).collect::<Result<Vec<_>>>()?;
        let basis = digest(&json!({
            "code": code,
            "release": triage.crash.release,
            "shipped": triage.shipped,
            "rig": rig.as_ref().map(Rig::identity),
            "tests": app.tests,
            "agent": self.agent_settings(),
            "advice": (&triage.class.advice, &triage.team.conventions, &triage.team.known),
            "hint": hint,
        }));
        Ok(Plan { basis, target, rig })
    }

    /// Whether the crash has a proposal that this store did not make, as after losing the database.
    pub(crate) async fn is_already_proposed(&self, triage: &Triage) -> Result<bool> {
        let workspace = self.workspace(&triage.app)?;
        match crashlane_pr::find_existing(&triage.crash.id, &workspace.destination()?).await? {
            Some(found) => {
                Ok(!self.store.was_intended(&triage.key(), &found.branch, &found.commit)?)
            }
            None => Ok(false),
        }
    }
}
