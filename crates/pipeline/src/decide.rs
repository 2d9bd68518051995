//! Gives a fix its review, its lane and, on the human lane, its precedents.
//!
//! A failed review demotes, unless it can wait for a quota, a key or a server. A failed search says
//! nothing, unless it is a halt, which the run must hear of.

use anyhow::{Context, Result};
use crashlane_agent::{Agent, Session, delegate::Delegation};
use crashlane_checkout::Snapshot;
use crashlane_review::{Candidate, Subject, unreviewed};
use crashlane_schema::{Decided, Fix, Halt, Lane, Patched, Review, Runbook, Triage, digest};
use crashlane_store::Journal;
use serde_json::Value;

use crate::{Pipeline, Run};

/// What the journal calls the readings that were made with these agent settings.
pub(crate) fn readers_attempt(settings: &Value) -> String {
    digest(settings)
}

impl Pipeline {
    pub(crate) async fn decided(&self, run: &Run, patched: Patched) -> Result<Decided> {
        // It outlives the attempt that wrote the patch, so the same patch is read once.
        let journal =
            self.journal_of(run, patched.triage.key(), readers_attempt(&self.agent_settings()))?;
        let candidates = |subject: Subject<'_>| {
            let runbooks = self.workspace(&subject.triage.app)?.app.runbooks()?;
            crashlane_review::candidates(subject, &self.store.proposals(None)?, &runbooks)
        };
        self.run_decide(patched, &journal, candidates).await
    }

    pub(crate) async fn run_decide(
        &self,
        patched: Patched,
        journal: &Journal,
        candidates: impl FnOnce(Subject<'_>) -> Result<Vec<Candidate>>,
    ) -> Result<Decided> {
        let lanes = &self.workspace(&patched.triage.app)?.app.lanes;
        let review = match &patched.patch.fix {
            Some(fix) => Some(self.review(&patched, fix, journal).await?),
            None => None,
        };
        let mut decision = crashlane_pr::decide(&patched, review, lanes);
        let Patched { triage, repro, patch } = patched;
        if let (Lane::HumanReviewRequired, Some(fix)) = (decision.lane, &patch.fix) {
            let runbook = self.runbook(&triage, fix, journal, candidates).await;
            decision.runbook = runbook.or_else(|error| {
                if error.is::<Halt>() {
                    return Err(error);
                }
                tracing::warn!("cannot look for past incidents: {:?}", format!("{error:#}"));
                Ok(None)
            })?;
        }
        if patch.fix.is_some() {
            let why = format_args!("{}: {}", decision.lane, decision.reasons.join(" "));
            crate::progress::decided("lane", &triage.key(), why);
        }
        Ok(Decided { triage, repro, patch, decision })
    }

    async fn review(
        &self,
        Patched { triage, repro, .. }: &Patched,
        fix: &Fix,
        journal: &Journal,
    ) -> Result<Review> {
        let Some(agent) = self.reader(journal) else {
            return Ok(unreviewed("no model or coding agent is configured"));
        };
        match self.files_under(triage, fix) {
            Ok(target) => {
                let subject = Subject { triage, fix, target: &target };
                crashlane_review::review(agent, journal, subject, repro.evidence.as_ref()).await
            }
            Err(error) => {
                tracing::warn!("the review failed: {:?}", format!("{error:#}"));
                Ok(unreviewed("the commit that the patch applies to cannot be read"))
            }
        }
    }

    async fn runbook(
        &self,
        triage: &Triage,
        fix: &Fix,
        journal: &Journal,
        candidates: impl FnOnce(Subject<'_>) -> Result<Vec<Candidate>>,
    ) -> Result<Option<Runbook>> {
        let Some(agent) = self.reader(journal) else { return Ok(None) };
        let subject = Subject { triage, fix, target: &self.files_under(triage, fix)? };
        crashlane_review::runbook(agent, journal, subject, &candidates(subject)?).await
    }

    fn files_under(&self, triage: &Triage, fix: &Fix) -> Result<Snapshot> {
        let target = fix.target(triage).context("the fix has no target")?;
        self.workspace(&triage.app)?.files_at(&target.commit)
    }

    /// The model, or else the team's own agent, which starts afresh each time that it is run.
    fn reader<'a>(&'a self, journal: &'a Journal) -> Option<Agent<'a>> {
        let (prompts, limits) = (&self.prompts, &self.config.settings.limits);
        Some(match &self.model {
            Some(model) => Agent::Model(Session { model, prompts, limits, journal }),
            None => {
                let delegate = self.delegate.as_ref()?;
                Agent::Delegate(Delegation { delegate, prompts, limits, journal })
            }
        })
    }
}
