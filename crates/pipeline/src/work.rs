//! The stages that take one crash each: Repro, Patch, the decision and PR.
//!
//! Each stores the payload that it is given and the one that it makes. `None` means that the stage
//! could not do its job: that is recorded, and the crash is tried again in the next run.

use anyhow::{Context, Result};
use crashlane_agent::{Agent, provider::Model};
use crashlane_proof::Prover;
use crashlane_schema::{
    Body, CrashKey, Decided, Patched, Payload, Proposed, Reproduced, Stage, Triage, TriageBatch,
    digest,
};
use crashlane_store::Journal;
use serde_json::{Value, json};

use crate::{
    Pipeline, Run,
    pipeline::failure,
    selection::{ALREADY_PROPOSED, NO_MODEL, Plan},
};

impl Pipeline {
    /// The crashes of `batch` that go on to Repro, in order.
    pub fn take_up<'a>(&self, batch: &'a Payload<TriageBatch>) -> Result<Vec<&'a Triage>> {
        self.store.see(batch)?;
        Ok(batch
            .body
            .crashes
            .iter()
            .filter(|triage| batch.body.selected.contains(&triage.key()))
            .collect())
    }

    pub async fn repro(
        &self,
        run: &Run,
        triage: &Triage,
        hint: Option<&str>,
    ) -> Result<Option<Payload<Reproduced>>> {
        tracing::info!("{}: {}", triage.app, crashlane_queue::printable(&triage.crash.title()));
        let work = async {
            let Plan { basis, target, rig } = self.plan(triage, hint)?;
            let repro = match (rig, &self.model) {
                (Err(reason), _) => crashlane_repro::skipped(reason, basis),
                (_, None) => crashlane_repro::skipped(NO_MODEL, basis),
                _ if self.is_already_proposed(triage).await? => {
                    crashlane_repro::skipped(ALREADY_PROPOSED, basis)
                }
                (Ok(rig), Some(model)) => {
                    let journal = self.journal(triage, &basis);
                    let prover = Prover::new(&rig, &journal, triage, &target)?;
                    crashlane_repro::reproduce(
                        self.agent(model, &journal),
                        &prover,
                        triage,
                        &target,
                        hint,
                        basis,
                    )
                    .await?
                }
            };
            Ok((self.work_settings(triage)?, Reproduced { triage: triage.clone(), repro }))
        };
        self.conclude(Stage::Repro, run, triage.key(), work.await)
    }

    pub async fn patch(&self, input: Payload<Reproduced>) -> Result<Option<Payload<Patched>>> {
        self.store.save(&input)?;
        let Reproduced { triage, repro } = &input.body;
        let work = async {
            let patch = match crashlane_patch::reproduction(repro) {
                None => crashlane_patch::skipped(format!("Repro ended {}.", repro.status)),
                Some(reproduction) => {
                    let Plan { target, rig, .. } = self.plan(triage, None)?;
                    let rig = rig.map_err(anyhow::Error::msg)?;
                    let journal = self.journal(triage, &repro.basis);
                    let agent = self.agent(self.model.as_ref().context(NO_MODEL)?, &journal);
                    let prover = Prover::new(&rig, &journal, triage, &target)?;
                    crashlane_patch::patch(agent, &prover, &input.body, reproduction, &target)
                        .await?
                }
            };
            Ok((
                self.work_settings(triage)?,
                Patched { triage: triage.clone(), repro: repro.clone(), patch },
            ))
        };
        self.conclude(Stage::Patch, &Run::of(&input), triage.key(), work.await)
    }

    pub fn decide(&self, input: Payload<Patched>) -> Result<Option<Payload<Decided>>> {
        self.store.save(&input)?;
        let (run, key) = (Run::of(&input), input.body.triage.key());
        let work = self.workspace(&key.app).map(|workspace| {
            let decision = crashlane_pr::decide(&input.body, &workspace.app.lanes);
            let Patched { triage, repro, patch } = input.body;
            (json!(workspace.app.lanes), Decided { triage, repro, patch, decision })
        });
        self.conclude(Stage::Decide, &run, key, work)
    }

    pub async fn propose(&self, input: Payload<Decided>) -> Result<Option<Payload<Proposed>>> {
        self.store.save(&input)?;
        let (run, key) = (Run::of(&input), input.body.triage.key());
        let work = async {
            let workspace = self.workspace(&key.app)?;
            let proposal = if let (Some(_), Some(target)) =
                (&input.body.patch.fix, &input.body.triage.target)
            {
                workspace.files_at(&target.commit)?;
                crashlane_pr::publish(&input.body, &workspace.destination()?, &self.store, run.time)
                    .await?
            } else if input.body.repro.reason == ALREADY_PROPOSED {
                crashlane_pr::find_existing(&key.crash, &workspace.destination()?).await?
            } else {
                None
            };
            let Decided { triage, repro, patch, decision } = input.body;
            Ok((
                json!({ "forge": workspace.app.forge }),
                Proposed { triage, repro, patch, decision, proposal },
            ))
        };
        match work.await {
            Ok((settings, body)) => {
                // One transaction, so that a stored proposal is always a finished crash.
                let outcome = run.payload(settings, body);
                self.store.finish(&outcome)?;
                Ok(Some(outcome))
            }
            Err(error) => self.conclude(Stage::Pr, &run, key, Err(error)),
        }
    }

    fn conclude<B: Body>(
        &self,
        stage: Stage,
        run: &Run,
        key: CrashKey,
        work: Result<(Value, B)>,
    ) -> Result<Option<Payload<B>>> {
        match work {
            Ok((settings, body)) => {
                let payload = run.payload(settings, body);
                self.store.save(&payload)?;
                Ok(Some(payload))
            }
            Err(error) => self
                .record(run, &failure(stage, Some(&key.app), Some(&key.crash), &error))
                .map(|()| None),
        }
    }

    /// Repro and Patch share it, so the test runs that both need happen once.
    fn journal(&self, triage: &Triage, basis: &str) -> Journal {
        self.store.journal(triage.key(), digest(&(basis, &triage.target)))
    }

    fn agent<'a>(&'a self, model: &'a Model, journal: &'a Journal) -> Agent<'a> {
        Agent { model, prompts: &self.prompts, limits: &self.config.settings.limits, journal }
    }

    pub(crate) fn agent_settings(&self) -> Value {
        let settings = &self.config.settings;
        json!({
            "model": self.model.as_ref().map(|model| json!({ "name": model.name, "recorded": model.recorded })),
            "effort": settings.model.effort,
            "max_output_tokens": settings.model.max_output_tokens,
            "prompts": self.prompts.version(),
            "limits": settings.limits,
        })
    }

    fn work_settings(&self, triage: &Triage) -> Result<Value> {
        let (tests, settings) = (&self.workspace(&triage.app)?.app.tests, &self.config.settings);
        Ok(
            json!({ "agent": self.agent_settings(), "prices": settings.model.prices, "tests": tests, "sandbox": settings.sandbox }),
        )
    }
}
