//! One attempt as it was recorded: all that a replay takes from the past, apart from its commits.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crashlane_agent::provider::Prices;
use crashlane_queue::Expected;
use crashlane_review::Candidate;
use crashlane_schema::{Decided, Fate, ModelUse, Payload, Stage, Step, StepKind, Tokens};
use crashlane_store::{Store, StoredAttempt};
use serde::Deserialize;
use serde_json::json;

use crate::{attempt::attempt_name, decide::readers_attempt, spending::USUAL_TOKENS};

pub(super) struct Case {
    /// With the settings of Repro, and the decision's under `lanes`.
    pub payload: Payload<Decided>,
    /// In the order in which they happened.
    pub steps: Vec<Arc<Step>>,
    /// Its review was taken over from an earlier run, which was shown other counts.
    pub was_read_before: bool,
    pub fate: Option<Fate>,
    pub expected: Option<Expected>,
}

impl Case {
    pub fn stored(store: &Store, attempt: &StoredAttempt) -> Result<Self> {
        let (mut payload, mut settings) = store.attempt(attempt)?;
        let Decided { triage, repro, decision, .. } = &payload.body;
        let (writers, readers) =
            (attempt_name(triage, &repro.basis), readers_attempt(&settings["agent"]));
        let (mut steps, mut readings) = (Vec::new(), Vec::new());
        let sort = |attempt: &str, step: Step| {
            if attempt == writers && step.request["agent"] != "repair" {
                steps.push(Arc::new(step));
            } else if attempt == readers {
                readings.push(Arc::new(step));
            }
        };
        store.read_journal(&attempt.key, sort).context("its journal is damaged")?;

        // Those after its own are about patches that replaced it.
        let own = [json!(decision.review), json!(decision.runbook)];
        let last = readings.iter().rposition(|step| own.contains(&step.response));
        steps.extend(readings.drain(..last.map_or(0, |last| last + 1)));

        settings["lanes"] = payload.settings;
        payload.settings = settings;
        let diff = payload.body.patch.fix.as_ref().map_or("", |fix| &fix.diff);
        let was_read_before = store.was_decided_before(attempt, diff)?;
        let fate = store.fate(&payload.body)?;
        Ok(Self { payload, steps, was_read_before, fate, expected: None })
    }

    /// An error if it lacks replies that were paid for.
    pub fn whole(self) -> Result<Self> {
        let requests: u32 = self.payload.body.bills().map(|(_, bill)| bill.requests).sum();
        let replies = self.steps.iter().filter(|step| step.kind == StepKind::Model).count();
        ensure!(
            requests as usize <= replies || self.has(StepKind::Delegate),
            "its journal is damaged: it holds {replies} of {requests} replies"
        );
        Ok(self)
    }

    pub fn has(&self, kind: StepKind) -> bool {
        self.steps.iter().any(|step| step.kind == kind)
    }

    /// The past incidents that the runbook agent chose among. Today's store knows of later ones.
    pub fn candidates(&self) -> Result<Vec<Candidate>> {
        let search = self.steps.iter().rfind(|step| step.kind == StepKind::Runbook);
        let search = search.filter(|_| self.payload.body.decision.runbook.is_some());
        search.map_or(Ok(Vec::new()), |it| Ok(Vec::deserialize(&it.request["candidates"])?))
    }

    /// What its conversations from `stage` on would cost again, at today's prices.
    pub fn cost_from(&self, stage: Stage, prices: Prices) -> f64 {
        let bills = self.payload.body.bills().filter(|(agent, _)| stage_of(agent) >= stage);
        // A team's own agent may report its cost alone.
        let cost = |(_, bill): (_, &ModelUse)| match bill.tokens == Tokens::default() {
            true => bill.usd,
            false => prices.usd(bill.tokens),
        };
        bills.map(cost).reduce(|sum, usd| sum + usd).unwrap_or(prices.usd(USUAL_TOKENS))
    }
}

/// The stage that an agent works in, by its name in a bill or a conversation.
pub(super) fn stage_of(agent: &str) -> Stage {
    match agent.to_ascii_lowercase().as_str() {
        "repro" | "analysis" => Stage::Repro,
        "review" | "runbook" => Stage::Decide,
        _ => Stage::Patch,
    }
}
