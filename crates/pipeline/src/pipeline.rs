//! What every stage needs: the configuration, the store, the model and the apps' repositories.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};
use crashlane_agent::{
    Prompts,
    delegate::Delegate,
    provider::{self, Model},
};
use crashlane_proof::{Builds, Scratch, Workshop};
use crashlane_queue::Queue;
use crashlane_schema::{AppName, Body, CrashId, CrashKey, Failure, Payload, RunId, Stage};
use crashlane_store::{Budget, Store};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Assets, Config,
    ci::Role,
    config::{App, FILE},
    env,
    host::SandboxHost,
    libraries::Known,
    overlap::{InHand, apart},
    setbacks::Halts,
    workspace::Workspace,
};

pub(crate) const DATABASE: &str = "crashlane.db";

pub struct Pipeline {
    pub(crate) config: Config,
    pub(crate) store: Store,
    pub(crate) prompts: Prompts,
    pub(crate) model: Option<Model>,
    /// For all its live requests together, in place of `[spending]`.
    pub(crate) budget: Option<Budget>,
    pub(crate) delegate: Option<Delegate>,
    pub(crate) workshop: Workshop,
    pub(crate) workspaces: RefCell<BTreeMap<AppName, Rc<Workspace>>>,
    /// Which versions of their libraries the apps have shipped.
    pub(crate) known: Rc<Known>,
    pub(crate) role: Role,
    pub(crate) has_failed: Cell<bool>,
    pub(crate) halts: RefCell<Halts>,
    pub(crate) in_hand: InHand,
    /// A person who asks for one crash is not held to the caps.
    pub(crate) is_by_hand: Cell<bool>,
    /// A stage or a dry run may do without the forge's token; a whole run cannot.
    pub(crate) is_whole_run: Cell<bool>,
    /// Each alert is a run, so for an alert `max_new` counts every proposal since this time.
    pub(crate) new_since: Cell<Option<Timestamp>>,
}

/// A run's name, and the moment that all its stages take as the present.
#[derive(Clone)]
pub struct Run {
    pub id: RunId,
    pub time: Timestamp,
}

impl Run {
    pub fn starting_at(time: Timestamp) -> Self {
        Self { id: RunId::starting_at(time), time }
    }

    pub fn of<B>(payload: &Payload<B>) -> Self {
        Self { id: payload.run.clone(), time: payload.time }
    }

    pub(crate) fn payload<B: Body>(&self, settings: Value, body: B) -> Payload<B> {
        Payload::new(self.id.clone(), self.time, settings, body)
    }
}

impl Pipeline {
    pub fn open(config: Config, assets: &Assets) -> Result<Self> {
        Scratch::sweep();
        let model = connect(&config)?.map(apart);
        let store = Store::open(&config.make_state_folder()?.join(DATABASE))?;
        Ok(Self { model, ..Self::with_store(config, assets, store)? })
    }

    /// One that keeps its work in `store`, and has no model yet.
    pub(crate) fn with_store(config: Config, assets: &Assets, store: Store) -> Result<Self> {
        let prompts = Prompts::load(assets.prompts.clone(), config.settings.prompts.as_deref())?;
        let delegate = delegate(&config)?;
        Ok(Self {
            config,
            store,
            prompts,
            model: None,
            budget: None,
            delegate,
            workshop: Workshop::default(),
            workspaces: RefCell::default(),
            known: Rc::default(),
            role: Role::Alone,
            has_failed: Cell::new(false),
            halts: RefCell::default(),
            in_hand: InHand::default(),
            is_by_hand: Cell::new(false),
            is_whole_run: Cell::new(false),
            new_since: Cell::new(None),
        })
    }

    /// Whether any file, app or crash has failed in this process.
    pub fn has_failed(&self) -> bool {
        self.has_failed.get()
    }

    /// What this process has built and run for one crash.
    pub(crate) fn builds(&self, key: CrashKey) -> Option<Builds> {
        self.workshop.for_crash(key).builds()
    }

    pub fn store(&self) -> Store {
        self.store.clone()
    }

    pub fn queue(&self) -> Result<Queue> {
        Queue::load(&self.store)
    }

    /// Waits until no other run is at work in this folder. Dropping the file lets the next in.
    pub(crate) fn lock(&self) -> Result<File> {
        let lock = wait_for_lock(&self.config.state_folder().join("lock"))?;
        self.store.ensure_room("").map(|()| lock)
    }

    pub(crate) fn workspace(&self, name: &AppName) -> Result<Rc<Workspace>> {
        let known = self.workspaces.borrow().get(name).cloned();
        known.map_or_else(|| self.open_workspace(name, self.config.app(name)?, None), Ok)
    }

    pub(crate) fn open_workspace(
        &self,
        name: &AppName,
        app: App,
        shipped: Option<String>,
    ) -> Result<Rc<Workspace>> {
        let workspace = Rc::new(Workspace::open(&self.config.state_folder(), name, app, shipped)?);
        self.workspaces.borrow_mut().insert(name.clone(), Rc::clone(&workspace));
        Ok(workspace)
    }

    /// Reports and stores a failure. The run goes on without whatever failed.
    pub(crate) fn record(&self, run: &Run, failure: &Failure) -> Result<()> {
        // That is no failure of one app or crash, and ends the run.
        self.store.ensure_room(&failure.message)?;
        let names = [
            failure.app.as_ref().map(AppName::as_str),
            failure.crash.as_ref().map(CrashId::as_str),
        ];
        let subject: String = names.into_iter().flatten().map(|name| format!("{name}: ")).collect();
        tracing::error!(
            app = names[0],
            crash = names[1],
            "{subject}{} failed: {}",
            failure.stage,
            crashlane_queue::printable(&failure.message)
        );
        self.has_failed.set(true);
        self.store.fail(&run.id, failure)
    }
}

pub(crate) fn wait_for_lock(path: &Path) -> Result<File> {
    let lock = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        tracing::info!("waiting for another crashlane in this folder to finish");
        lock.lock()?;
    }
    Ok(lock)
}

/// The model that the configuration and the environment name, if any.
pub(crate) fn connect(config: &Config) -> Result<Option<Model>> {
    provider::connect(&config.settings.model, &env)
        .with_context(|| format!("cannot use the model of {FILE} and the environment"))
}

/// The team's own agent, if it has one.
pub(crate) fn delegate(config: &Config) -> Result<Option<Delegate>> {
    let (settings, host) = (&config.settings, Box::new(SandboxHost::new(config)));
    let webhooks = Vec::from_iter(settings.slack.webhook_variables());
    Delegate::new(&settings.delegate, settings.model.prices, &env, &webhooks, host)
        .with_context(|| format!("{FILE}: delegate.env"))
}

pub(crate) fn failure(
    stage: Stage,
    app: Option<&AppName>,
    crash: Option<&CrashId>,
    error: &anyhow::Error,
) -> Failure {
    let message = crate::without_secrets(&format!("{error:#}"));
    Failure { stage, app: app.cloned(), crash: crash.cloned(), message }
}

/// Folders that tests must never see: they hold the state, and often a team's secrets.
pub(crate) fn private_folders(config: &Config, app: &App) -> Vec<PathBuf> {
    [config.folder.as_path()].into_iter().chain(app.path()).map(PathBuf::from).collect()
}

/// The queue of the state in `folder`; an empty one, with nothing written, if there is none.
pub fn stored_queue(config: &Config) -> Result<Queue> {
    let database = config.state_folder().join(DATABASE);
    Queue::load(&if database.exists() { Store::upgraded(&database)? } else { Store::in_memory()? })
}
