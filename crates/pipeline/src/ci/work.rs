//! A worker: one order through the stages that build and ask a model, with no forge and no ledger.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use crashlane_agent::provider::NO_MODEL;
use crashlane_checkout::Repo;
use crashlane_classifier::Code;
use crashlane_schema::{Body, CrashKey, Decided, Halt, Patched, Reproduced, digest};
use crashlane_store::Store;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Exchange, Role, Runner,
    order::{Ending, Order, RELEASE, Return, Task},
    plan::own_checkout,
    seal::{Key, Kind, WORK_KEY},
    variables::withheld_from_workers,
};
use crate::{Assets, Config, Pipeline, Run, env, pipeline::connect, workspace::Workspace};

/// A worker that is killed loses no more than the step that ended in this time.
const COURIER_PAUSE: Duration = Duration::from_millis(100);

/// The names of a worker's orders.
#[derive(Default, Serialize)]
pub struct Worked {
    pub done: Vec<String>,
    pub failed: Vec<String>,
}

/// Works on the orders `slot`, `slot + slots` and so on.
pub async fn work(
    config: &Config,
    assets: &Assets,
    runner: Runner,
    (slot, slots): (usize, usize),
) -> Result<Worked> {
    ensure!((1..=slots).contains(&slot), "the slot must be from 1 to {slots}");
    let (key, exchange) = (Key::from_env(WORK_KEY)?, Exchange::of(config));
    let names = (slot..).step_by(slots).map(|number| runner.order_name(number));
    let mut worked = Worked::default();
    for name in names.take_while(|name| exchange.order(name).exists()) {
        let order: Order = key.open_json(Kind::Order, &exchange.order(&name))?;
        let path = exchange.returned(&name);
        let last_try = key.open_json::<Return>(Kind::Return, &path).ok();
        let last_try = last_try.filter(|it| it.order == digest(&order));
        // Working on it again would first take back its result, and this try may die too.
        if let Some(Return { ending: Some(Ending::Decided | Ending::Declined(_)), .. }) = last_try {
            worked.done.push(name);
            continue;
        }
        let courier = Courier::new(&order, last_try, &key, path)?;
        let attempt = async {
            // A worker that is set up wrongly is no fault of its crash.
            let pipeline = Config::load(&config.folder, assets)
                .and_then(|config| {
                    Pipeline::for_order(config, assets, &order, courier.store.clone())
                })
                .map_err(|error| Halt(format!("{error:#}")))?;
            let scratch = crate::Scratch::within(config.make_state_folder()?)?;
            pipeline.receive_code(&order, (&exchange, &key), scratch.path())?;
            pipeline.carry_out(&order).await
        };
        let ending = courier.during(attempt).await;
        let ending = ending.unwrap_or_else(|error| Ending::failed(order.task.stage(), &error));
        if let Ending::Failed { message, .. } = &ending {
            tracing::error!("{name} failed: {}", crashlane_queue::printable(message));
            worked.failed.push(name);
        } else {
            worked.done.push(name);
        }
        courier.send(Some(ending))?;
    }
    Ok(worked)
}

/// It runs code that a model wrote, perhaps with no sandbox, where unsetting a variable hides nothing.
fn refuse_credentials(config: &Config) -> Result<()> {
    let held = Vec::from_iter(withheld_from_workers(config).filter(|name| env(name).is_some()));
    ensure!(
        held.is_empty(),
        "a worker may not hold {}; give it only to the jobs that need it, as docs/ci.md shows",
        held.join(" or ")
    );
    ensure!(
        !Repo::open(&config.folder).map_or(Ok(false), |repo| repo.holds_credentials())?,
        "the worker's checkout keeps a credential in its git configuration; check it out without one, as docs/ci.md shows"
    );
    Ok(())
}

impl Pipeline {
    fn for_order(config: Config, assets: &Assets, order: &Order, store: Store) -> Result<Self> {
        refuse_credentials(&config)?;
        ensure!(
            order.crashlane == RELEASE,
            "crashlane {} planned this, and the worker has {RELEASE}; use one release in every job",
            order.crashlane
        );
        let pipeline = Self {
            model: connect(&config)?,
            role: Role::Worker {
                basis: order.basis.clone(),
                spent: order.spent,
                setback: None.into(),
            },
            ..Self::with_store(config, assets, store)?
        };
        // The planner took a model for granted, and a skip would count as the crash's last word.
        ensure!(pipeline.can_repro(), "the worker has {NO_MODEL}");
        for (outcome, story) in &order.precedents {
            pipeline.store.finish(outcome)?;
            pipeline.store.follow(story)?;
        }
        Ok(pipeline)
    }

    fn receive_code(
        &self,
        order: &Order,
        (exchange, key): (&Exchange, &Key),
        scratch: &Path,
    ) -> Result<()> {
        let triage = order.task.triage();
        let (app, folder) = (self.config.app(&triage.app)?, scratch.join("code.git"));
        let mirror = match own_checkout(&self.config, &app)? {
            Some(checkout) => checkout.scratch(&folder)?,
            None => Repo::init_bare(&folder)?,
        };
        let (sealed, bundle) = (exchange.code(&triage.app), scratch.join("bundle"));
        let target = triage.target.clone().context("the order names no commit")?;
        let receive = || {
            if sealed.exists() {
                key.open_to(Kind::Code, &sealed, &bundle)?;
                mirror.unbundle(&bundle)?;
            }
            mirror.snapshot(&target.commit)
        };
        let files = receive().context(
            "the app's code did not arrive whole; check out the planner's commit with its whole history",
        )?;
        let workspace =
            Workspace::ordered(app, Code { target, files, shipped: None }, order.release.clone());
        self.workspaces.borrow_mut().insert(triage.app.clone(), Rc::new(workspace));
        Ok(())
    }

    async fn carry_out(&self, order: &Order) -> Result<Ending> {
        let run = order.run();
        match &order.task {
            Task::Attempt { triage, .. } => {
                if let Some(reproduced) = self.repro(&run, triage, None).await?
                    && let Some(patched) = self.patch(reproduced).await?
                    && self.decide(patched).await?.is_some()
                {
                    return Ok(Ending::Decided);
                }
                let setback = if let Role::Worker { setback, .. } = &self.role {
                    setback.take()
                } else {
                    None
                };
                setback.context("a stage stopped without a word")
            }
            Task::Rework { earlier, need } => Ok(match self.rework(&run, earlier, need).await? {
                Ok(decided) => {
                    let lanes = json!(self.workspace(&decided.triage.app)?.app.lanes);
                    self.store.save(&run.payload(lanes, decided))?;
                    Ending::Decided
                }
                Err(why) => Ending::Declined(why),
            }),
        }
    }
}

/// Keeps an order's return up to date with the worker's store.
#[derive(Clone)]
struct Courier {
    store: Store,
    order: String,
    run: Run,
    crash: CrashKey,
    key: Key,
    path: PathBuf,
}

impl Courier {
    /// Its store starts with all that was paid for: on earlier nights, and by this job's last try.
    fn new(order: &Order, last_try: Option<Return>, key: &Key, path: PathBuf) -> Result<Self> {
        let (store, crash, name) = (Store::in_memory()?, order.key(), digest(order));
        store.take_in(&crash, &order.journal)?;
        if let Some(last_try) = last_try {
            store.take_in(&crash, &last_try.journal)?;
            store.set_expenses((&order.run, order.time), &crash, &last_try.spending)?;
        }
        let courier = Self { store, order: name, run: order.run(), crash, key: key.clone(), path };
        courier.send(None)?;
        Ok(courier)
    }

    /// A thread, since the stages block their own on git and on builds.
    async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let ((stop, stopped), courier) = (mpsc::channel::<()>(), self.clone());
        let mut sent = courier.store.changes();
        let rounds = thread::spawn(move || {
            while stopped.recv_timeout(COURIER_PAUSE) == Err(RecvTimeoutError::Timeout) {
                let changes = courier.store.changes();
                // A lasting error shows when the last return is written.
                if changes != sent && courier.send(None).is_ok() {
                    sent = changes;
                }
            }
        });
        let result = work.await;
        drop(stop);
        let _ = rounds.join();
        result
    }

    fn send(&self, ending: Option<Ending>) -> Result<()> {
        let payloads =
            [self.made::<Reproduced>()?, self.made::<Patched>()?, self.made::<Decided>()?];
        let returned = Return {
            order: self.order.clone(),
            ending,
            payloads: payloads.concat(),
            journal: self.store.entries(&self.crash)?,
            spending: self.store.expenses(&self.run.id, &self.crash)?,
        };
        self.key.seal_json(Kind::Return, &returned, &self.path)
    }

    fn made<B: Body>(&self) -> Result<Vec<Value>> {
        self.store
            .payloads::<B>(&self.run.id)?
            .iter()
            .map(|it| Ok(serde_json::to_value(it)?))
            .collect()
    }
}
