//! Checks a return against its order. A worker ran code that a model wrote, so it is not believed.

use anyhow::{Context, Result, bail, ensure};
use crashlane_schema::{
    Body, Decided, Decision, Fix, Lane, Origin, Patch, Patched, Payload, Repro, Reproduced, Triage,
    digest,
};
use serde_json::{Value, json};

use super::order::{Ending, Order, Return, Task};
use crate::{Pipeline, rework::keep_objection};

const MOST_PAYLOAD_MIB: usize = 8;
const MOST_STEPS: usize = 10_000;
const MOST_WORDS_BYTES: usize = 64_000;

/// The payloads of a return that passed.
#[derive(Default)]
pub struct Vetted {
    pub reproduced: Option<Payload<Reproduced>>,
    pub patched: Option<Payload<Patched>>,
    /// With the lane that this machine gives it.
    pub decided: Option<Payload<Decided>>,
}

impl Return {
    /// What must hold before even its bill is entered.
    pub fn check_accounts(&self) -> Result<()> {
        let steps = self.journal.len().max(self.spending.len());
        ensure!(steps <= MOST_STEPS, "it has more than {MOST_STEPS} steps");
        ensure!(self.spending.iter().all(|it| it.usd >= 0.0), "it has a cost below zero");
        let names = self.spending.iter().map(|it| &it.prompt_version);
        let mut names = names.chain(self.journal.iter().map(|entry| &entry.attempt));
        ensure!(names.all(|name| name.len() <= 200), "it has a name of over 200 bytes");
        let is_whole = self.journal.iter().all(|entry| entry.digest == digest(&entry.request));
        ensure!(is_whole, "its journal is damaged");
        if let Some(Ending::Declined(words) | Ending::Failed { message: words, .. }) = &self.ending
        {
            ensure!(words.len() <= MOST_WORDS_BYTES, "its reason is over {MOST_WORDS_BYTES} bytes");
        }
        Ok(())
    }
}

impl Pipeline {
    pub(super) fn vet(&self, order: &Order, returned: &Return) -> Result<Vetted> {
        let mut payloads = returned.payloads.iter().peekable();
        let mut next = |schema: &str| payloads.next_if(|json| json["schema"] == schema);
        let mut vetted = Vetted {
            reproduced: next(Reproduced::SCHEMA).map(|json| parse(order, json)).transpose()?,
            patched: next(Patched::SCHEMA).map(|json| parse(order, json)).transpose()?,
            decided: next(Decided::SCHEMA).map(|json| parse(order, json)).transpose()?,
        };
        ensure!(payloads.next().is_none(), "it has a payload that was not ordered");

        let there = self.triage_for(&order.run(), &order.task)?;
        let Vetted { reproduced, patched, decided } = &vetted;
        let first = reproduced.iter().map(|it| (&it.body.triage, &it.body.repro, None));
        let second =
            patched.iter().map(|it| (&it.body.triage, &it.body.repro, Some(&it.body.patch)));
        let third =
            decided.iter().map(|it| (&it.body.triage, &it.body.repro, Some(&it.body.patch)));
        let stages: Vec<(&Triage, &Repro, Option<&Patch>)> =
            first.chain(second).chain(third).collect();
        for (triage, repro, patch) in &stages {
            ensure!(
                [order.task.triage(), &there].contains(triage),
                "its triage is not the order's"
            );
            if matches!(order.task, Task::Attempt { .. }) {
                let is_same = patch.is_none_or(|it| Some(it) == stages[stages.len() - 1].2);
                ensure!(repro.basis == order.basis, "its basis is not the order's");
                ensure!(*repro == stages[0].1 && is_same, "its stages disagree");
            }
        }
        match (&returned.ending, &order.task) {
            (Some(Ending::Decided), Task::Attempt { .. }) => {
                ensure!(stages.len() == 3, "it lacks a stage")
            }
            (Some(Ending::Decided), Task::Rework { .. }) => {
                ensure!(decided.is_some(), "it lacks its decision")
            }
            (Some(Ending::Declined(_)), Task::Attempt { .. }) => {
                bail!("it answers another kind of order")
            }
            // Only a worker that finished is heard on a fix.
            _ => vetted.decided = None,
        }
        if let Some(decided) = &mut vetted.decided {
            self.vet_fixes(order, &decided.body, &there)?;
            self.decide_here(order, decided)?;
        }
        Ok(vetted)
    }

    fn vet_fixes(
        &self,
        order: &Order,
        Decided { triage, patch, .. }: &Decided,
        there: &Triage,
    ) -> Result<()> {
        let may_fix = !matches!(order.task, Task::Attempt { may_propose: false, .. });
        if let Task::Rework { earlier, .. } = &order.task {
            let (new, old) =
                patch.fix.as_ref().zip(earlier.patch.fix.as_ref()).context("it has no fix")?;
            ensure!(
                new.branch(triage) == old.branch(&earlier.triage),
                "its fix is for another branch"
            );
            let is_as_good = new.proof.verdict.passed() || !old.proof.verdict.passed();
            ensure!(is_as_good, "it would replace a proven fix with one that is not");
        }
        for fix in patch.fix.iter().chain(patch.revert.as_deref()) {
            ensure!(may_fix, "it has a fix, and an analysis was ordered");
            let base = fix.target(triage).context("its fix has no target")?;
            let release = order.release.as_ref().and_then(|release| release.as_ref().ok());
            let (ordered, site) = match (&order.task, &fix.origin) {
                (Task::Attempt { .. }, Origin::Backport { .. }) => (release, None),
                _ => (there.target.as_ref(), Some(there.clone())),
            };
            ensure!(Some(base) == ordered, "its fix is for a commit that was not ordered");
            let site =
                site.map_or_else(|| self.triage_at(&order.run(), triage, base.clone()), Ok)?;
            self.audit(fix, &site)?;
        }
        Ok(())
    }

    fn audit(&self, fix: &Fix, triage: &Triage) -> Result<()> {
        let workspace = self.workspace(&triage.app)?;
        let files = workspace.target_of(triage)?;
        crashlane_proof::audit(fix, triage, &files, &workspace.app.tests)
            .context("its fix does not hold")
    }

    fn decide_here(&self, order: &Order, payload: &mut Payload<Decided>) -> Result<()> {
        let Decided { triage, repro, patch, decision } = payload.body.clone();
        let lanes = &self.workspace(&triage.app)?.app.lanes;
        let own = crashlane_pr::decide(&Patched { triage, repro, patch }, decision.review, lanes);
        let runbook = decision.runbook.filter(|_| own.lane == Lane::HumanReviewRequired);
        payload.body.decision = Decision { runbook, ..own };
        payload.settings = json!(lanes);
        if let Task::Rework { earlier, .. } = &order.task {
            keep_objection(&mut payload.body, earlier);
        }
        Ok(())
    }
}

fn parse<B: Body>(order: &Order, json: &Value) -> Result<Payload<B>> {
    let is_small = json.to_string().len() <= MOST_PAYLOAD_MIB << 20;
    ensure!(is_small, "its {} payload is over {MOST_PAYLOAD_MIB} MiB", B::SCHEMA);
    let payload = Payload::<B>::from_json(json.clone())?;
    ensure!(payload.run == order.run && payload.time == order.time, "it is of another run");
    Ok(payload)
}
