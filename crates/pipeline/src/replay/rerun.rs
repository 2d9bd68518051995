//! One case, run again at its own commits and time.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use crashlane_agent::provider::Model;
use crashlane_schema::{
    AppName, Decided, Origin, Patch, Patched, ReproStatus, Reproduced, Stage, StepKind, digest,
};
use crashlane_store::{Journal, Played, Tape};
use serde_json::{Value, json};

use super::{
    Replay,
    case::Case,
    difference::{Difference, differences},
};
use crate::{Run, approach::Approach};

/// The settings under which a model's recorded reply stands for the reply that it would give now.
const MODEL_SETTINGS: [&str; 4] = ["model", "effort", "max_output_tokens", "delegate"];

/// A case, and how today's settings differ from its own.
pub(super) struct Setup<'a> {
    pub case: &'a Case,
    pub settings: Value,
    pub changes: Vec<String>,
    pub first_stage: Stage,
}

pub(super) struct Rerun {
    /// `None` if it could not go on without a step that is not on record.
    pub work: Option<Decided>,
    pub played: Played,
    pub last_stage: Stage,
}

impl Setup<'_> {
    pub fn keeps(&self, setting: &str) -> bool {
        let [then, now] = [&self.case.payload.settings, &self.settings].map(|it| &it["agent"]);
        differences("", &then[setting], &now[setting]).is_empty()
    }
}

impl Replay {
    pub(super) fn set_up<'a>(&mut self, case: &'a Case) -> Result<Setup<'a>> {
        let (then, triage) = (&case.payload.settings, &case.payload.body.triage);
        self.open_app(&triage.app)?;
        if !self.has_model {
            let (model, today) = (&then["agent"]["model"], &self.pipeline.config.settings.model);
            self.pipeline.model = model["name"].as_str().map(|name| {
                let name = today.name.as_deref().unwrap_or(name).to_owned();
                Model::out_of_reach(name, model["recorded"] == true, today.prices)
            });
        }
        let mut settings = self.pipeline.work_settings(triage)?;
        settings["lanes"] = json!(self.pipeline.workspace(&triage.app)?.app.lanes);
        let name = |it: &Difference<'_>| it.text().trim_start_matches("agent.").to_owned();
        let mut changes = Vec::from_iter(differences("", then, &settings).iter().map(name));
        let retriages = self.retriaged.contains(&triage.app);
        changes.extend(retriages.then(|| format!("{}: its rules or ranking", triage.app)));
        let usual = if retriages { Stage::Classify } else { Stage::Repro };
        Ok(Setup { case, settings, changes, first_stage: self.options.stage.unwrap_or(usual) })
    }

    /// The app may have no table, as after `fix`, or its repository may be gone. Its copy is not.
    fn open_app(&self, name: &AppName) -> Result<()> {
        let (pipeline, config) = (&self.pipeline, &self.pipeline.config);
        if pipeline.workspace(name).is_err() {
            let is_named = config.app_names().any(|known| known == name);
            let mut app = if is_named { config.app(name)? } else { config.unnamed_app()? };
            let copy = crate::workspace::mirror_of(&config.state_folder(), name);
            if copy.exists() {
                app.repo = copy.to_string_lossy().into_owned();
            }
            pipeline.open_workspace(name, app, None)?;
        }
        Ok(())
    }

    /// `draw` tells repeats apart. Unless it `is_live`, it stops at the first costly step to do.
    pub(super) async fn rerun(&self, setup: &Setup<'_>, draw: u32, is_live: bool) -> Result<Rerun> {
        let Setup { case, settings, changes, .. } = setup;
        let wants_noise = self.options.repeat.is_some() && changes.is_empty();
        let is_reusable = |kind| match kind {
            StepKind::Tests => true,
            StepKind::Model | StepKind::Delegate => {
                !wants_noise && MODEL_SETTINGS.iter().all(|setting| setup.keeps(setting))
            }
            // A tool's result is worded by a prompt.
            StepKind::Tool => setup.keeps("prompts"),
            StepKind::Review | StepKind::Runbook => !self.options.is_live && changes.is_empty(),
        };
        let reusable = case.steps.iter().filter(|step| is_reusable(step.kind));
        let tape = Arc::new(Tape::new(reusable.cloned(), is_live));

        let model = MODEL_SETTINGS.map(|setting| &settings["agent"][setting]);
        let attempt = digest(&(&case.payload.run, model, draw));
        let key = case.payload.body.triage.key();
        let journal = self.pipeline.journal_of(key, attempt).replaying(&tape);
        let mut last_stage = setup.first_stage;
        let work = self.stages(setup, &journal, &mut last_stage).await;
        let played = std::mem::take(&mut *tape.played());
        let work = if played.gap.is_some() { work.ok() } else { Some(work?) };
        Ok(Rerun { work, played, last_stage })
    }

    async fn stages(
        &self,
        setup: &Setup<'_>,
        journal: &Journal,
        stage: &mut Stage,
    ) -> Result<Decided> {
        let (Setup { case, first_stage, .. }, pipeline) = (setup, &self.pipeline);
        let (run, before) = (Run::of(&case.payload), &case.payload.body);
        let triage = match first_stage {
            Stage::Classify => self.classified_again(&case.payload)?,
            _ => before.triage.clone(),
        };
        let plan = pipeline.plan(&triage).context("its commit cannot be read")?;
        // Or a missing toolchain would count as a loss.
        if let (Approach::Read(why), true) = (&plan.approach, case.has(StepKind::Tests)) {
            bail!("its tests cannot be run on this machine: {why}");
        }

        let mut input = Reproduced { triage, repro: before.repro.clone() };
        if *first_stage <= Stage::Repro {
            *stage = Stage::Repro;
            let hint = before.repro.evidence.as_ref().and_then(|it| it.hint.as_deref());
            let plan = (plan, before.repro.basis.clone());
            input.repro = pipeline.run_repro(&run, &input.triage, hint, plan, journal).await?;
        }
        let mut patch = before.patch.clone();
        if *first_stage <= Stage::Patch {
            *stage = Stage::Patch;
            patch = self.patched_again(&run, &input, before, journal).await?;
        }
        *stage = Stage::Decide;
        let patched = Patched { triage: input.triage, repro: input.repro, patch };
        pipeline.run_decide(patched, journal, |_| case.candidates()).await
    }

    async fn patched_again(
        &self,
        run: &Run,
        input: &Reproduced,
        before: &Decided,
        journal: &Journal,
    ) -> Result<Patch> {
        let is_fixed =
            [&input.repro, &before.repro].map(|it| it.status == ReproStatus::AlreadyFixed);
        let release = match before.patch.fix.as_ref().map(|fix| &fix.origin) {
            Some(Origin::Backport { release, .. }) => Some(Ok(release.clone())),
            // Where the release branch stood is on record only if a backport was made.
            _ if is_fixed == [true; 2] => return Ok(before.patch.clone()),
            _ => None,
        };
        self.pipeline.run_patch(run, input, release.as_ref(), journal).await
    }
}
