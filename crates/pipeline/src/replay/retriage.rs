//! The Classifier again, for one stored crash, at the target and the time that it had.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use crashlane_classifier::{Classifier, Code, EarlierFix, Rules};
use crashlane_schema::{
    AppName, Crash, Decided, Payload, RunId, ShippedBasis, Triage, TriageBatch,
};
use crashlane_store::ProposalRecord;

use super::Replay;

/// What the Classifier knew besides the crash, read once for the cases that share it.
#[derive(Default)]
pub(super) struct Context {
    run: Option<RunId>,
    crashes: Vec<(AppName, Crash)>,
    proposals: BTreeMap<AppName, Vec<ProposalRecord>>,
}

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
        let mut context = self.context.borrow_mut();
        if context.run.as_ref() != Some(&payload.run) {
            let batch = self.store.payloads::<TriageBatch>(&payload.run)?.into_iter().take(1);
            let crashes = batch.flat_map(|batch| batch.body.crashes);
            context.crashes = crashes.map(|it| (it.app, it.crash)).collect();
            context.run = Some(payload.run.clone());
        }
        // The night's other crashes tell which OS versions were current.
        for (app, other) in &context.crashes {
            if *app == old.app && other.id != old.crash.id {
                classifier.preview(other, None);
            }
        }
        if !context.proposals.contains_key(&old.app) {
            context.proposals.insert(old.app.clone(), self.store.proposals(Some(&old.app))?);
        }
        let earlier = context.proposals[&old.app].iter().rfind(|it| {
            it.first_run < payload.run && it.outcome.body.triage.crash.id == old.crash.id
        });
        let fix = earlier.and_then(|it| EarlierFix::of(&it.outcome.body, it.follow_up.as_ref()));
        classifier.preview(&old.crash, fix);

        let Triage { recurrence, failed_fix, is_namesake, library, .. } = old.clone();
        let new = classifier.classify(old.crash.clone())?;
        Ok(Triage { recurrence, failed_fix, is_namesake, library, ..new })
    }
}
