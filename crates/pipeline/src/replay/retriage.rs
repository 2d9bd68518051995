//! The Classifier again, for one stored crash, at the target and the time that it had.

use anyhow::{Context, Result};
use crashlane_classifier::{Classifier, Code, EarlierFix, Rules};
use crashlane_schema::{Decided, Payload, ShippedBasis, Triage, TriageBatch};

use super::Replay;

impl Replay {
    pub(super) fn classified_again(&self, payload: &Payload<Decided>) -> Result<Triage> {
        let (old, config) = (&payload.body.triage, &self.pipeline.config);
        let workspace = self.pipeline.workspace(&old.app)?;
        let is_named = old.shipped_from.as_ref().is_some_and(|it| it.basis == ShippedBasis::Named);
        let code = Code {
            target: old.target.clone().context("it has no target commit")?,
            files: workspace.target_of(old)?,
            shipped: old.shipped.clone().filter(|_| is_named).map(Ok),
        };
        let mut rules =
            Rules::load(&config.classes, workspace.app.rules.as_deref(), Some(&code.files));
        if let Some(error) = rules.errors.pop() {
            return Err(error);
        }

        let settings = workspace.app.classifier_settings();
        let mut classifier =
            Classifier::new(&old.app, &settings, &rules, Some(&code), payload.time);
        // The night's other crashes tell which OS versions were current.
        let batches = self.store.payloads::<TriageBatch>(&payload.run)?;
        let others = batches.iter().take(1).flat_map(|batch| &batch.body.crashes);
        for other in others.filter(|it| it.app == old.app && it.crash.id != old.crash.id) {
            classifier.preview(&other.crash, None);
        }
        classifier.preview(&old.crash, self.earlier_fix(payload)?);

        let Triage { recurrence, failed_fix, is_namesake, .. } = old.clone();
        Ok(Triage {
            recurrence,
            failed_fix,
            is_namesake,
            ..classifier.classify(old.crash.clone())?
        })
    }

    fn earlier_fix(&self, payload: &Payload<Decided>) -> Result<Option<EarlierFix>> {
        let triage = &payload.body.triage;
        let earlier = self.store.proposals(Some(&triage.app))?.into_iter().rfind(|it| {
            it.first_run < payload.run && it.outcome.body.triage.crash.id == triage.crash.id
        });
        Ok(earlier.and_then(|it| EarlierFix::of(&it.outcome.body, it.follow_up.as_ref())))
    }
}
