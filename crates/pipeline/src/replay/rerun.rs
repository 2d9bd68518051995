//! One case, run again at its own commits and time.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use crashlane_proof::{Broken, Prover};
use crashlane_schema::{
    Decided, Origin, Patch, Patched, ReproStatus, Reproduced, Stage, StepKind, digest,
};
use crashlane_store::{Journal, Played, Store, Tape};

use super::{Replay, case::Case, setup::Setup};
use crate::{Run, approach::Approach};

pub(super) struct Rerun {
    /// `None` if it could not go on without a step that is not on record.
    pub work: Option<Decided>,
    pub played: Played,
    pub last_stage: Stage,
}

impl Replay {
    /// `draw` tells repeats apart. Unless it `is_live`, it stops at the first costly step to do.
    pub(super) async fn rerun(&self, setup: &Setup<'_>, draw: u32, is_live: bool) -> Result<Rerun> {
        let Setup { case, changes, keeps, identity, .. } = setup;
        let is_unchanged = changes.is_empty() && self.options.overrides.is_empty();
        let wants_noise = self.options.repeat.is_some() && is_unchanged;
        let is_reusable = |kind| match kind {
            StepKind::Tests => keeps.tests,
            StepKind::Model | StepKind::Delegate => keeps.model && !wants_noise,
            // A tool's result is worded by a prompt.
            StepKind::Tool => keeps.prompts,
            StepKind::Review | StepKind::Runbook => {
                case.was_read_before && is_unchanged && !self.options.is_live
            }
        };
        let reusable = case.steps.iter().filter(|step| is_reusable(step.kind));
        let tape = Arc::new(Tape::new(reusable.cloned(), is_live));

        let attempt = digest(&(&case.payload.run, identity, draw));
        let key = case.payload.body.triage.key();
        let journal =
            self.pipeline.journal_of(&Run::of(&case.payload), key, attempt)?.replaying(&tape);
        let mut last_stage = setup.first_stage;
        let work = self.stages(setup, &journal, &mut last_stage).await;
        let played = std::mem::take(&mut *tape.played());
        let work = match (&played.gap, work, &played.failure) {
            (Some(_), work, _) => work.ok(),
            (None, Ok(_), Some(hidden)) => bail!("{hidden}"),
            (None, work, _) => Some(work?),
        };
        Ok(Rerun { work, played, last_stage })
    }

    /// The tape says that the existing tests pass. Where they no longer do, every new patch would
    /// be paid for, refused, and counted as a loss.
    pub(super) async fn check_machine(&mut self, case: &Case) -> Result<()> {
        let triage = &case.payload.body.triage;
        let (plan, Some(site)) = (self.pipeline.plan(triage)?, triage.focus()) else {
            return Ok(());
        };
        let checked = digest(&(&triage.app, &triage.target, &site.path));
        let (Ok(rig), false) = (plan.approach.rig(), self.checked.contains(&checked)) else {
            return Ok(());
        };
        let journal = Store::in_memory()?.journal(triage.key(), String::new());
        let prover = Prover::new(rig, &journal, triage, &plan.target)?;
        if case.has(StepKind::Tests)
            && let Err(Broken { cause, output }) = prover.baseline(&[&site.path]).await?
        {
            bail!(
                "its existing tests cannot be run here today: {cause}. The runner said:\n{output}"
            );
        }
        self.checked.insert(checked);
        Ok(())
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
        if !setup.keeps.model {
            // Its replies are in the form of the provider that gave them.
            input.repro.transcript = None;
        }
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
