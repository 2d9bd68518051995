//! The stages that take one crash each: Repro, Patch, the decision and PR.
//!
//! Each stores the payload that it is given and the one that it makes. `None` means that the stage
//! could not do its job: that is recorded, and the crash is tried again in the next run.

use anyhow::Result;
use crashlane_schema::{
    Body, CrashKey, Decided, Patched, Payload, Proposed, Reproduced, Stage, Triage, TriageBatch,
    digest,
};
use crashlane_store::turn::{self, Need};
use serde_json::{Value, json};
use tracing::Instrument;

use crate::{Pipeline, Run, progress};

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
        if self.is_halted(&triage.app, crashlane_repro::focus(triage).is_ok()) {
            return Ok(None);
        }
        progress::take_up(triage);
        let work = async {
            let triage = self.begin(run, triage, hint)?;
            let repro = self.attempt_repro(run, &triage, hint, true).await?;
            Ok((self.work_settings(&triage)?, Reproduced { triage, repro }))
        };
        let work = work.instrument(progress::about(&run.id, &triage.key()));
        self.conclude(Stage::Repro, run, triage.key(), work.await)
    }

    pub async fn patch(&self, input: Payload<Reproduced>) -> Result<Option<Payload<Patched>>> {
        self.store.save(&input)?;
        let Reproduced { triage, repro } = &input.body;
        let work = async {
            let patch = self.attempt_patch(&Run::of(&input), &input.body).await?;
            Ok((
                self.work_settings(triage)?,
                Patched { triage: triage.clone(), repro: repro.clone(), patch },
            ))
        };
        let work = work.instrument(progress::about(&input.run, &triage.key()));
        self.conclude(Stage::Patch, &Run::of(&input), triage.key(), work.await)
    }

    pub async fn decide(&self, input: Payload<Patched>) -> Result<Option<Payload<Decided>>> {
        self.store.save(&input)?;
        let (run, key) = (Run::of(&input), input.body.triage.key());
        let work = async {
            let lanes = json!(self.workspace(&key.app)?.app.lanes);
            Ok((lanes, self.decided(&run, input.body).await?))
        };
        let work = work.instrument(progress::about(&run.id, &key));
        self.conclude(Stage::Decide, &run, key.clone(), work.await)
    }

    pub async fn propose(&self, input: Payload<Decided>) -> Result<Option<Payload<Proposed>>> {
        self.store.save(&input)?;
        let _turns = (turn::take(Need::Front).await, turn::take(Need::Pause).await);
        let (run, key) = (Run::of(&input), input.body.triage.key());
        let work = async {
            let app = &self.workspace(&key.app)?.app;
            let settings = json!({ "forge": app.forge, "pull_requests": app.pull_requests });
            let analysis_url = self.analysis_url(&run, &input.body).await?;
            Ok((settings, Proposed { analysis_url, ..self.proposed(&run, input.body).await? }))
        };
        match work.instrument(progress::about(&run.id, &key)).await {
            Ok((settings, body)) => {
                // One transaction, so that a stored proposal is always a finished crash.
                let outcome = run.payload(settings, body);
                self.store.finish(&outcome)?;
                progress::about(&run.id, &key).in_scope(|| progress::built(self.builds(key)));
                progress::finished(&outcome.body);
                if outcome.body.triage.library.is_some() {
                    self.follow_cascades(&run, Some(&outcome.body.triage.key())).await?;
                }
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
            Err(error) => self.set_back(run, stage, &key, &error).map(|()| None),
        }
    }

    pub(crate) fn agent_settings(&self) -> Value {
        let settings = &self.config.settings;
        json!({
            "model": self.model.as_ref().map(|model| json!({ "name": model.name, "recorded": model.recorded })),
            "effort": settings.model.effort,
            "max_output_tokens": settings.model.max_output_tokens,
            "delegate": self.delegate.as_ref().map(|_| &settings.delegate),
            "prompts": self.prompts.version(),
            "limits": settings.limits,
        })
    }

    pub(crate) fn work_settings(&self, triage: &Triage) -> Result<Value> {
        let (app, settings) = (&self.workspace(&triage.app)?.app, &self.config.settings);
        // The file itself is not stored. Rules inside the repository go with its commit.
        let rules = app.rules.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
        let rules = rules.map(|text| digest(&Vec::from_iter(text.lines()))[..8].to_owned());
        Ok(json!({
            "triage": { "weight": app.weight, "tag_pattern": app.tag_pattern, "rules": rules },
            "agent": self.agent_settings(),
            "prices": settings.model.prices,
            "mode": app.mode,
            "release_branch": app.release_branch,
            "tests": app.tests,
            "sandbox": settings.sandbox,
        }))
    }
}
