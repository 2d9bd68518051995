//! The first job: all that needs the sources, the forge or the ledger, and orders for the rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
};

use anyhow::{Result, anyhow, ensure};
use crashlane_checkout::Repo;
use crashlane_schema::{
    AppName, Findings, FollowUp, Payload, Proposed, Reproduced, RunId, Stage, Triage,
};
use serde::Serialize;
use serde_json::Value;

use super::{
    Engine, Exchange, Role, Runner,
    order::{Order, Plan, RELEASE, Task},
    seal::{Key, Kind},
    state::Carried,
};
use crate::{
    Asked, Assets, Config, Pipeline, Run,
    approach::Approach,
    attempt::attempt_name,
    config::{App, FILE},
    pipeline::failure,
    workspace::mirror_of,
};

/// Of each kind of runner. GitHub allows a matrix 256 jobs.
const MOST_SLOTS: usize = 128;
const MOST_PRECEDENTS: usize = 8;

#[derive(Serialize)]
pub struct Planned {
    pub run: RunId,
    /// How many orders each kind of runner has.
    pub orders: BTreeMap<Runner, usize>,
    /// One for each job of a GitHub matrix.
    pub workers: Vec<Slot>,
    #[serde(skip)]
    pub has_failed: bool,
}

/// One worker job. It holds no word of any crash, since a workflow reads it.
#[derive(Serialize)]
pub struct Slot {
    runner: Runner,
    labels: Vec<String>,
    slot: usize,
    slots: usize,
}

pub async fn plan(config: Config, assets: &Assets, run: &Run) -> Result<Planned> {
    let ((state_key, work_key), exchange) = (Key::both()?, Exchange::of(&config));
    let carried = Carried::open(&config, &state_key)?;
    for old in [exchange.orders(), exchange.plan().with_file_name("")] {
        if old.exists() {
            fs::remove_dir_all(old)?;
        }
    }
    let role = Role::Planner(Default::default());
    let pipeline =
        Pipeline { role, ..Pipeline::with_store(config, assets, carried.store.clone())? };
    let orders = pipeline.plan_night(run, &exchange, &work_key).await;
    // Follow-up may have acted on the forge, whatever went wrong afterwards.
    carried.save()?;
    let (orders, counts) = orders?;
    state_key.seal_json(
        Kind::Plan,
        &Plan { run: run.id.clone(), time: run.time, orders },
        &exchange.plan(),
    )?;
    fs::copy(exchange.state(), exchange.planned_state())?;

    let ci = &pipeline.config.settings.ci;
    let slots = |(&runner, &count): (&Runner, &usize)| {
        let (labels, slots) = (Engine::Github.labels(ci, runner), count.min(MOST_SLOTS));
        (1..=slots).map(move |slot| Slot { runner, labels: labels.clone(), slot, slots })
    };
    let workers = counts.iter().flat_map(slots).collect();
    Ok(Planned { run: run.id.clone(), orders: counts, workers, has_failed: pipeline.has_failed() })
}

impl Pipeline {
    async fn plan_night(
        &self,
        run: &Run,
        exchange: &Exchange,
        key: &Key,
    ) -> Result<(Vec<Order>, BTreeMap<Runner, usize>)> {
        let crashes = self.fetch(run).await?;
        self.follow(&crashes).await?;
        let batch = self.classify(&crashes).await?;
        for triage in self.take_up(&batch)? {
            if let Err(error) = self.settle_or_order(run, triage).await {
                self.set_back(run, Stage::Repro, &triage.key(), &error)?;
            }
        }

        let tasks = self.affordable_tasks(run)?;
        let (shares, mut sent) = (tasks.len(), BTreeSet::new());
        let (mut orders, mut counts) = (Vec::new(), BTreeMap::new());
        for task in tasks {
            let (crash, stage) = (task.triage().key(), task.stage());
            let place = || {
                let runner = Runner::for_crash(&self.workspace(&crash.app)?.app, task.triage());
                let name = runner.order_name(counts.get(&runner).unwrap_or(&0) + 1);
                let order = self.order(run, name, task, shares)?;
                key.seal_json(Kind::Order, &order, &exchange.order(&order.name))?;
                anyhow::Ok((runner, order))
            };
            match place() {
                Ok((runner, order)) => {
                    tracing::info!(
                        mark = "decision",
                        "{}: {}: ordered as {}",
                        crash.app,
                        crash.crash,
                        order.name
                    );
                    *counts.entry(runner).or_insert(0) += 1;
                    sent.insert(crash.app);
                    orders.push(order);
                }
                Err(error) => self.set_back(run, stage, &crash, &error)?,
            }
        }
        for app in &sent {
            if let Err(error) = self.send_code(app, exchange, key) {
                self.record(run, &failure(Stage::Repro, Some(app), None, &error))?;
            }
        }
        Ok((orders, counts))
    }

    /// What takes neither a build nor a model is finished here, as `run` would finish it.
    async fn settle_or_order(&self, run: &Run, triage: &Triage) -> Result<()> {
        if self.is_halted(&triage.app, false) {
            return Ok(());
        }
        let plan = self.plan(triage)?;
        if matches!(plan.approach, Approach::Skip(_)) || self.kept_fix(triage)?.is_some() {
            return self.work_on(run, triage, Asked::default()).await.map(drop);
        }
        let may_propose = !matches!(plan.approach, Approach::Analyze(_));
        if may_propose {
            require_forge(&self.config.table_of(&triage.app), &self.workspace(&triage.app)?.app)?;
        }
        if may_propose && self.is_promised_elsewhere(triage) {
            tracing::info!(
                mark = "decision",
                "{}: {}: another app's order is for the same bug",
                triage.app,
                triage.crash.id
            );
        } else if let Some((obstacle, why)) = self.hindrance(run, triage, &plan.approach).await? {
            let basis = self.basis(triage, &plan, None)?;
            let repro = crashlane_repro::skipped(why, Findings::blocked_by(obstacle), basis);
            let reproduced = Reproduced { triage: triage.clone(), repro };
            self.go_on_from(run.payload(self.work_settings(triage)?, reproduced)).await?;
        } else if let Role::Planner(tasks) = &self.role {
            tasks
                .borrow_mut()
                .push(Task::Attempt { triage: Box::new(triage.clone()), may_propose });
        }
        Ok(())
    }

    /// The most urgent tasks that can each have twice the usual cost. Shared out among too many,
    /// the money would finish none.
    fn affordable_tasks(&self, run: &Run) -> Result<Vec<Task>> {
        let mut tasks =
            if let Role::Planner(tasks) = &self.role { tasks.take() } else { Vec::new() };
        let Some(first) = tasks.first() else { return Ok(tasks) };
        let (spent, limits) =
            (self.spent(run, &first.triage().key())?, self.config.settings.spending);
        let left = f64::min(limits.run - spent.in_run, limits.day - spent.in_day);
        let most = ((left / (2.0 * self.usual_cost()?)) as usize).max((left > 0.0).into());
        if tasks.len() > most {
            let (waiting, left) = (tasks.split_off(most).len(), left.max(0.0));
            let why = anyhow!(
                "`spending.run` and `spending.day` leave ${left:.2}, so {waiting} more crashes wait for the next run"
            );
            self.record(run, &failure(Stage::Repro, None, None, &why))?;
        }
        Ok(tasks)
    }

    /// It gets one of so many `shares` of what the run and the day have left.
    fn order(&self, run: &Run, name: String, mut task: Task, shares: usize) -> Result<Order> {
        if let Task::Attempt { triage, .. } = &mut task {
            **triage = self.begin(run, triage, None)?;
        }
        let (mut spent, limits) =
            (self.spent(run, &task.triage().key())?, self.config.settings.spending);
        for (spent, limit) in [(&mut spent.in_run, limits.run), (&mut spent.in_day, limits.day)] {
            if limit.is_finite() {
                *spent = limit - (limit - *spent) / shares as f64;
            }
        }
        let triage = self.triage_for(run, &task)?;
        let basis = self.basis(&triage, &self.plan(&triage)?, None)?;
        let mut attempts = vec![attempt_name(&triage, &basis)];
        let workspace = self.workspace(&triage.app)?;
        if let Task::Rework { earlier, .. } = &task {
            attempts.push(attempt_name(&triage, &earlier.repro.basis));
            let base = earlier.patch.fix.as_ref().and_then(|fix| fix.target(&earlier.triage));
            for target in base.into_iter().chain(&earlier.triage.target) {
                workspace.files_at(&target.commit)?;
            }
        }
        Ok(Order {
            crashlane: RELEASE.to_owned(),
            name,
            run: run.id.clone(),
            time: run.time,
            basis,
            release: workspace.release_branch().cloned(),
            spent,
            journal: self.store.answers(&triage.key(), &attempts)?,
            precedents: self.precedents(run, &triage)?,
            task,
        })
    }

    /// The crash as it stands on the commit that `task` works on.
    pub(super) fn triage_for(&self, run: &Run, task: &Task) -> Result<Triage> {
        match task {
            Task::Rework { earlier, need } if let Some(target) = need.target() => {
                self.triage_at(run, &earlier.triage, target.clone())
            }
            _ => Ok(task.triage().clone()),
        }
    }

    /// The last few finished proposals with the same exception or file, oldest first.
    fn precedents(
        &self,
        run: &Run,
        triage: &Triage,
    ) -> Result<Vec<(Payload<Proposed>, Payload<FollowUp>)>> {
        let path = |triage: &Triage| triage.focus().map(|place| place.path.clone());
        let mut alike =
            Vec::from_iter(self.store.proposals(None)?.into_iter().filter_map(|record| {
                let (other, story) = (&record.outcome.body.triage, record.follow_up?);
                let is_alike = other.crash.exception_type == triage.crash.exception_type
                    || path(other) == path(triage);
                (is_alike && !story.fate.is_open())
                    .then(|| (record.outcome, run.payload(Value::Null, story)))
            }));
        Ok(alike.split_off(alike.len().saturating_sub(MOST_PRECEDENTS)))
    }

    /// A worker has no credential, so it is sent whatever its own checkout lacks.
    fn send_code(&self, name: &AppName, exchange: &Exchange, key: &Key) -> Result<()> {
        let state = self.config.state_folder();
        let checkout = own_checkout(&self.config, &self.workspace(name)?.app)?;
        let known = checkout.map(|repo| repo.resolve("HEAD")).transpose()?.flatten();
        let scratch = crate::Scratch::within(&state)?;
        let bundle = scratch.path().join("bundle");
        if Repo::init_bare(&mirror_of(&state, name))?.bundle(&bundle, known.as_ref())? {
            key.seal(Kind::Code, File::open(bundle)?, &exchange.code(name))?;
        }
        Ok(())
    }
}

/// The repository that every job checks out, if that is the app's and has its whole history.
pub(super) fn own_checkout(config: &Config, app: &App) -> Result<Option<Repo>> {
    let open = |path| Repo::open(path).ok();
    let Some((own, apps)) = open(&config.folder).zip(app.path().and_then(open)) else {
        return Ok(None);
    };
    Ok((own.git_dir() == apps.git_dir() && !own.is_shallow()?).then_some(own))
}

pub(super) fn require_forge(table: &str, app: &App) -> Result<()> {
    ensure!(
        app.forge.is_some(),
        "{FILE} has no [{table}.forge], so its fixes would be lost with the job's checkout; add one, or set `mode = \"analyze\"`"
    );
    Ok(())
}
