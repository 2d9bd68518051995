//! The last job: checks what came back, publishes it and sends the queue, whatever else failed.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use crashlane_schema::{Decided, Payload, RunId, Stage, digest};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{
    Exchange, Role,
    order::{Ending, Order, Plan, Return, Task},
    seal::{Key, Kind},
    state::Carried,
    vet::Vetted,
};
use crate::{Assets, Config, Pipeline, Run, RunKind, RunResult, pipeline::failure, rework::Need};

/// Counts alone, since a job's log may be public.
#[derive(Serialize)]
pub struct Published {
    pub run: RunId,
    pub orders: usize,
    /// The orders whose work came back finished, and passed the checks.
    pub accepted: usize,
    /// Of the whole night.
    pub failures: usize,
    #[serde(skip)]
    pub result: RunResult,
}

/// `watch` is told which night this is, before any of it is published.
pub async fn publish(
    config: Config,
    assets: &Assets,
    now: Timestamp,
    watch: impl FnOnce(&Pipeline, &Run),
) -> Result<Published> {
    let ((state_key, work_key), exchange) = (Key::both()?, Exchange::of(&config));
    let carried = Carried::open(&config, &state_key)?;
    let role = Role::Publisher(Default::default());
    let pipeline =
        Pipeline { role, ..Pipeline::with_store(config, assets, carried.store.clone())? };
    let night = async {
        let (run, orders) = match state_key.open_json(Kind::Plan, &exchange.plan()) {
            Ok(Plan { run, time, orders }) => (Run { id: run, time }, orders),
            Err(error) => {
                let (run, error) = (
                    Run::starting_at(now),
                    error.context("the plan job did not finish; see its log"),
                );
                pipeline.record(&run, &failure(Stage::Fetch, None, None, &error))?;
                (run, Vec::new())
            }
        };
        watch(&pipeline, &run);
        pipeline.announce(&run.id)?;
        let (mut accepted, mut to_publish) = (0, Vec::new());
        for order in &orders {
            match pipeline.take_back(order, &exchange, &work_key) {
                Ok(decided) => {
                    accepted += 1;
                    to_publish.extend(decided);
                }
                Err((stage, error)) => pipeline.set_back(&run, stage, &order.key(), &error)?,
            }
        }
        // What was paid for is safe now, even if this job is killed while it publishes.
        carried.save()?;
        pipeline.finish_follow_up(&run, &orders).await?;
        for decided in to_publish {
            if !pipeline.is_halted(&decided.body.triage.app, false) {
                pipeline.propose(decided).await?;
            }
        }
        pipeline.send_queue(&run).await?;
        let failures = pipeline.store.failures(&run.id)?.len();
        let status = u8::from(failures > 0);
        let result = RunResult::of(RunKind::CiPublish, &run, Some(&pipeline.store), status, None);
        anyhow::Ok(Published { run: run.id, orders: orders.len(), accepted, failures, result })
    };
    let published = night.await;
    carried.save()?;
    published
}

impl Pipeline {
    /// Stores what a worker returned, and gives what is now to be proposed.
    fn take_back(
        &self,
        order: &Order,
        exchange: &Exchange,
        key: &Key,
    ) -> Result<Option<Payload<Decided>>, (Stage, anyhow::Error)> {
        let crash = order.key();
        let unheard = |error| (order.task.stage(), error);
        if self.is_settled(order).map_err(unheard)? {
            return Ok(None);
        }
        let (ending, decided) = self.store_return(order, exchange, key).map_err(unheard)?;
        let answer = match (ending, decided) {
            (Some(Ending::Failed { stage, cause, message }), _) => {
                return Err((stage, cause.error(message, self.config.settings.spending.crash)));
            }
            (Some(Ending::Declined(why)), _) => Err(why),
            (_, Some(decided)) if matches!(order.task, Task::Attempt { .. }) => {
                return Ok(Some(decided));
            }
            (_, Some(decided)) => Ok(decided.body),
            (_, None) => {
                let name = &order.name;
                return Err(unheard(anyhow!(
                    "the worker for {name} died before it finished; see its job's log. What it paid for is kept for the next try"
                )));
            }
        };
        let (Task::Rework { earlier, need }, Role::Publisher(answers)) = (&order.task, &self.role)
        else {
            return Ok(None);
        };
        answers.borrow_mut().insert(crash.clone(), (need.clone(), answer));
        let carried = || {
            order.run().payload(
                json!(self.config.app(&crash.app).ok().map(|app| app.lanes)),
                *earlier.clone(),
            )
        };
        Ok(matches!(need, Need::Carry(_)).then(carried))
    }

    /// By an earlier try of this job, or by a later night.
    fn is_settled(&self, order: &Order) -> Result<bool> {
        let outcome = self.store.outcome(&order.key())?;
        Ok(outcome.is_some_and(|it| {
            it.run > order.run || (it.run == order.run && it.body.held.is_none())
        }))
    }

    fn store_return(
        &self,
        order: &Order,
        exchange: &Exchange,
        key: &Key,
    ) -> Result<(Option<Ending>, Option<Payload<Decided>>)> {
        let (name, path) = (&order.name, exchange.returned(&order.name));
        let nothing = || {
            format!(
                "the worker for {name} returned nothing; see its job's log, and that a runner took the job"
            )
        };
        let refused = || format!("the return of {name} was refused");
        ensure!(path.exists(), nothing());
        let returned: Return = key.open_json(Kind::Return, &path).with_context(refused)?;
        ensure!(returned.order == digest(order), nothing());
        returned.check_accounts().with_context(refused)?;
        self.store.set_expenses((&order.run, order.time), &order.key(), &returned.spending)?;

        // A journal that led to a refusal would only lead the next worker there too.
        let Vetted { reproduced, patched, decided } =
            self.vet(order, &returned).with_context(refused)?;
        self.store.take_in(&order.key(), &returned.journal)?;
        reproduced.iter().try_for_each(|payload| self.store.save(payload))?;
        patched.iter().try_for_each(|payload| self.store.save(payload))?;
        if matches!(order.task, Task::Attempt { .. }) {
            decided.iter().try_for_each(|payload| self.store.save(payload))?;
        }
        Ok((returned.ending, decided))
    }

    /// The planner's follow-up again, which now finds the answers that it waited for.
    async fn finish_follow_up(&self, run: &Run, orders: &[Order]) -> Result<()> {
        let tended = orders.iter().filter(|order| order.task.stage() == Stage::Follow);
        for app in BTreeSet::from_iter(tended.map(|order| &order.task.triage().app)) {
            if let Err(error) = self.follow_app(run, app).await {
                self.record(run, &failure(Stage::Follow, Some(app), None, &error))?;
            }
        }
        // A library's fix that was refreshed needs its version again.
        let in_libraries = orders.iter().filter(|order| order.task.triage().library.is_some());
        for order in in_libraries.filter(|order| order.task.stage() == Stage::Follow) {
            self.follow_cascades(run, Some(&order.key())).await?;
        }
        Ok(())
    }
}
