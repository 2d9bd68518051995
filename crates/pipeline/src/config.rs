//! `crashlane.toml`, laid over the defaults.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    str::FromStr,
    sync::OnceLock,
};

use anyhow::{Context, Result, anyhow, bail};
use crashlane_agent::{Limits, delegate::DelegateSettings, provider::ModelSettings};
use crashlane_checkout::PathGlobs;
use crashlane_classifier::ClassTable;
use crashlane_fetcher::{Allow, Source, Thresholds};
use crashlane_pr::{ForgeSettings, LaneSettings, PullRequestSettings};
use crashlane_proof::{SandboxSettings, TestSettings};
use crashlane_queue::SlackSettings;
use crashlane_rollout::RolloutSettings;
use crashlane_schema::{AppName, Platform};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use toml::{Table, Value};

use crate::{Assets, approach::Mode, ci::CiSettings, spending::Spending};

pub const FILE: &str = "crashlane.toml";

const STATE: &str = ".crashlane";

pub struct Config {
    /// Relative paths start here.
    pub(crate) folder: PathBuf,
    pub(crate) settings: Settings,
    pub(crate) classes: ClassTable,
    /// What a library's table starts from: an app's defaults, as they ship.
    pub(crate) library_defaults: Table,
    /// Each app and library, once it has been read without a mistake. Every app asks for every
    /// other, and reading one compiles its globs.
    resolved: BTreeMap<AppName, OnceLock<App>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// How many unfinished crashes one run takes up, across all apps.
    pub top: usize,
    /// How many of them are at work at a time. Only one builds, and only one asks the model.
    pub at_once: NonZeroUsize,
    /// A folder of your own prompts.
    pub prompts: Option<PathBuf>,
    /// The provider, the model and its prices. Keys come from the environment.
    pub model: ModelSettings,
    /// A coding agent of your own, for Repro or Patch.
    pub delegate: DelegateSettings,
    pub limits: Limits,
    pub spending: Spending,
    /// What confines model-written code.
    pub sandbox: SandboxSettings,
    /// Where the morning queue is posted. Tokens and webhooks come from the environment.
    pub slack: SlackSettings,
    /// How `crashlane serve` listens, and how much it takes on. Secrets come from the environment.
    pub serve: crate::ServeSettings,
    pub ci: CiSettings,
    /// What every app's table starts from.
    #[schemars(with = "App")]
    app_defaults: Table,
    /// Each app, by its name. One is read when it is needed, so its mistakes spare the others.
    #[serde(default)]
    #[schemars(with = "BTreeMap<AppName, App>")]
    apps: BTreeMap<AppName, Table>,
    /// Each repository that apps name in their `libraries`. It takes nothing from `app_defaults`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<AppName, App>")]
    pub libraries: BTreeMap<AppName, Table>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct App {
    /// A path or a clone URL. With a forge, a local clone stands for its `origin`.
    pub repo: String,
    /// The branch that fixes are made against. By default, the default branch.
    pub target: Option<String>,
    /// Where a fix that is already on the target is backported to.
    pub release_branch: Option<String>,
    pub mode: Mode,
    /// In `cascade` mode, every repository that it builds on, directly or not, by its name under
    /// `libraries`.
    #[serde(default)]
    pub libraries: Vec<AppName>,
    /// By default, each report's own.
    pub platform: Option<Platform>,
    /// The app's packages, binaries or Dart packages (`package:shop`). By default, its sources
    /// decide.
    #[serde(default)]
    pub app_prefixes: Vec<String>,
    /// Multiplies the priority of the app's crashes.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub weight: f64,
    /// A release's tag, with `{version}`, `{build}` or both. By default, the usual forms.
    #[schemars(pattern(r"^[^{}]*(\{(version|build)\}[^{}]*)+$"))]
    pub tag_pattern: Option<String>,
    /// A file of the team's rules, in place of the repository's `crashlane-rules.toml`.
    pub rules: Option<PathBuf>,
    /// Where in the repository the team's runbooks are: a path or glob, or a list.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "Paths<String>")]
    runbooks: Vec<String>,
    /// Where `run` finds the app's crashes.
    pub source: Option<Source>,
    /// How Firebase Alerts name the app. A `crashlytics` source has it already.
    pub firebase_app_id: Option<String>,
    #[serde(default)]
    pub thresholds: Thresholds,
    #[serde(default)]
    pub allow: Allow,
    /// Mapping files, dSYMs or folders of them: a path, or a list.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "Paths<PathBuf>")]
    pub symbols: Vec<PathBuf>,
    pub tests: TestSettings,
    /// Which fixes may be auto-approve candidates.
    pub lanes: LaneSettings,
    /// Caps on new and open pull requests, and where an analysis goes.
    pub pull_requests: PullRequestSettings,
    /// Where pull requests go. Without it, each fix is a local branch.
    pub forge: Option<ForgeSettings>,
    /// The store in which its releases are followed. Without it, none is.
    pub rollout: Option<RolloutSettings>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
enum Paths<T> {
    One(T),
    More(Vec<T>),
}

fn one_or_more<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    setting: D,
) -> Result<Vec<T>, D::Error> {
    Ok(match Paths::deserialize(setting)? {
        Paths::One(path) => vec![path],
        Paths::More(paths) => paths,
    })
}

/// What a command about single reports was told of their app. It wins over the configuration.
#[derive(Clone, Default)]
pub struct AppChoice {
    pub app: Option<AppName>,
    pub repo: Option<PathBuf>,
    pub target: Option<String>,
    /// The revision that the crashing release was built from.
    pub shipped: Option<String>,
    pub prefixes: Vec<String>,
    pub symbols: Vec<PathBuf>,
    /// Keys of its `tests` table.
    pub runner: serde_json::Map<String, serde_json::Value>,
}

/// One key of the configuration, set from the command line.
#[derive(Clone)]
pub struct Override(Table);

impl Override {
    pub fn text(key: &str, text: &str) -> Result<Self> {
        let table = format!("{key} = {}", Value::from(text)).parse();
        table.map(Self).map_err(|_| anyhow!("{key:?} is no key; write it like `limits.turns=8`"))
    }
}

impl FromStr for Override {
    type Err = anyhow::Error;

    /// `KEY=VALUE`. A value that is not TOML is text, since a shell takes its quotes away.
    fn from_str(setting: &str) -> Result<Self> {
        let (key, value) = setting.split_once('=').context("write it like `limits.turns=8`")?;
        setting.parse().map(Self).or_else(|_| Self::text(key, value.trim()))
    }
}

impl Config {
    /// Reads `crashlane.toml` in `folder`. Without one, the defaults apply.
    pub fn load(folder: &Path, assets: &Assets) -> Result<Self> {
        Self::load_with(folder, assets, &[])
    }

    /// As [`Self::load`], with `overrides` laid over the file in their order.
    pub fn load_with(folder: &Path, assets: &Assets, overrides: &[Override]) -> Result<Self> {
        let own = read(folder)?;
        let own = overrides.iter().fold(own, |own, over| merge(own, over.0.clone()));
        let defaults: Table = assets.defaults.parse()?;
        let library_defaults = defaults.get("app_defaults").and_then(Value::as_table).cloned();
        let mut settings: Settings = parse(merge(defaults, own), "")?;
        parse::<App>(settings.app_defaults.clone(), "app_defaults.")?;

        let ModelSettings { recordings, record_to, .. } = &mut settings.model;
        for path in [&mut settings.prompts, recordings, record_to].into_iter().flatten() {
            *path = folder.join(&path);
        }
        settings.slack.webhook_variables().for_each(crate::secrets::note_variable);
        settings.spending.check().with_context(|| format!("{FILE}: spending"))?;
        settings.delegate.check().with_context(|| format!("{FILE}: delegate"))?;
        let DelegateSettings { command, readable, .. } = &mut settings.delegate;
        readable.iter_mut().for_each(|path| *path = absolute(folder, path));
        if let Some(program) = command.first_mut().filter(|program| program.contains('/')) {
            *program = absolute(folder, Path::new(program)).to_string_lossy().into_owned();
        }
        let names = settings.apps.keys().chain(settings.libraries.keys());
        let config = Self {
            resolved: names.map(|name| (name.clone(), OnceLock::new())).collect(),
            folder: folder.to_owned(),
            settings,
            classes: ClassTable::parse(assets.classes)?,
            library_defaults: library_defaults.unwrap_or_default(),
        };
        config.check_library_names().map(|()| config)
    }

    /// The team's own prompts, if it has any.
    pub fn prompts_folder(&self) -> Option<&Path> {
        self.settings.prompts.as_deref()
    }

    pub(crate) fn state_folder(&self) -> PathBuf {
        self.folder.join(STATE)
    }

    pub fn make_state_folder(&self) -> Result<PathBuf> {
        make_state_folder(&self.folder)
    }

    pub(crate) fn app_names(&self) -> impl ExactSizeIterator<Item = &AppName> {
        self.settings.apps.keys()
    }

    /// An app or a library.
    pub(crate) fn app(&self, name: &AppName) -> Result<App> {
        let Some(resolved) = self.resolved.get(name) else {
            bail!("{FILE} has no [apps.{name}]; run crashlane in the folder whose {FILE} names it");
        };
        let app = match resolved.get() {
            Some(app) => app,
            None => self.read_app(name).map(|app| resolved.get_or_init(|| app))?,
        };
        Ok(self.with_paths(app.clone()))
    }

    fn read_app(&self, name: &AppName) -> Result<App> {
        if let Some(table) = self.settings.libraries.get(name) {
            return self.library(name, table.clone());
        }
        let prefix = format!("apps.{name}.");
        let app = self.resolve(self.settings.apps[name].clone(), &prefix)?;
        self.check_libraries_of(&app, &prefix).map(|()| app)
    }

    /// The app of a repository that the configuration does not name.
    pub(crate) fn unnamed_app(&self) -> Result<App> {
        Ok(self.with_paths(self.resolve(Table::new(), "app_defaults.")?))
    }

    /// `fix` stores crashes of apps that have no table.
    pub(crate) fn app_or_unnamed(&self, name: &AppName) -> Result<App> {
        let is_named = self.settings.apps.contains_key(name) || self.is_library(name);
        if is_named { self.app(name) } else { self.unnamed_app() }
    }

    fn resolve(&self, table: Table, prefix: &str) -> Result<App> {
        self.resolve_over(self.settings.app_defaults.clone(), table, prefix)
    }

    pub(crate) fn resolve_over(&self, defaults: Table, table: Table, prefix: &str) -> Result<App> {
        let app: App = parse(merge(defaults, table), prefix)?;
        app.tests.check().with_context(|| format!("{FILE}: {prefix}tests"))?;
        app.thresholds.check().with_context(|| format!("{FILE}: {prefix}thresholds"))?;
        app.lanes.check().with_context(|| format!("{FILE}: {prefix}lanes"))?;
        app.runbooks().with_context(|| format!("{FILE}: {prefix}runbooks"))?;
        app.classifier_settings()
            .check()
            .with_context(|| format!("{FILE}: {}", prefix.trim_end_matches('.')))?;
        if let Some(rollout) = &app.rollout {
            rollout.check().with_context(|| format!("{FILE}: {prefix}rollout"))?;
        }
        Ok(app)
    }

    /// Links are followed at each use, since a server outlives them.
    fn with_paths(&self, mut app: App) -> App {
        if let Some(rollout) = &mut app.rollout {
            rollout.key_file_mut().into_iter().for_each(|it| *it = absolute(&self.folder, it));
        }
        if app.path().is_some() {
            app.repo = absolute(&self.folder, Path::new(&app.repo)).to_string_lossy().into_owned();
            app.tests.checkout = Some(app.repo.clone().into());
        }
        app.source = app.source.map(|source| source.relative_to(&self.folder));
        for path in app.tests.toolchains.iter_mut().chain(&mut app.symbols).chain(&mut app.rules) {
            *path = absolute(&self.folder, path);
        }
        app
    }
}

impl App {
    pub fn into_library(self, app_prefixes: Vec<String>) -> Self {
        Self { mode: Mode::Cascade, app_prefixes, ..self }
    }

    /// The libraries that its crashes may be moved to.
    pub fn cascades_to(&self) -> &[AppName] {
        if self.mode == Mode::Cascade { &self.libraries } else { &[] }
    }

    /// The repository, if it is on this machine.
    pub fn path(&self) -> Option<&Path> {
        (!is_url(&self.repo)).then(|| Path::new(&self.repo))
    }

    pub fn runbooks(&self) -> Result<PathGlobs> {
        let is_outside =
            |place: &&String| is_url(place) || place.starts_with("..") || place.starts_with('~');
        if let Some(place) = self.runbooks.iter().find(is_outside) {
            bail!(
                "{place:?} is outside the app's repository; name a place in it, such as \"docs/runbooks\""
            );
        }
        PathGlobs::new("runbooks", &self.runbooks)
    }

    pub fn classifier_settings(&self) -> crashlane_classifier::Settings {
        crashlane_classifier::Settings {
            weight: self.weight,
            tag_pattern: self.tag_pattern.clone(),
        }
    }
}

fn read(folder: &Path) -> Result<Table> {
    let bytes = match fs::read(folder.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| format!("cannot read {FILE}"))?,
    };
    encoding_rs::UTF_8.decode(&bytes).0.parse().with_context(|| format!("{FILE} is not valid TOML"))
}

/// The `[slack]` table whatever is wrong with the rest, or else the default one.
pub(crate) fn slack_settings(folder: &Path, assets: &Assets) -> Result<SlackSettings> {
    let of = |own| match merge(assets.defaults.parse()?, own).remove("slack") {
        Some(Value::Table(slack)) => parse(slack, "slack."),
        _ => bail!("{FILE}: slack is no table"),
    };
    read(folder).and_then(of).or_else(|_| of(Table::new()))
}

pub(crate) fn make_state_folder(folder: &Path) -> Result<PathBuf> {
    let state = folder.join(STATE);
    // The folder usually lies in the user's working tree, where git should not see it.
    let ignore = state.join(".gitignore");
    if !ignore.metadata().is_ok_and(|file| file.len() > 0) {
        fs::create_dir_all(&state)
            .and_then(|()| fs::write(ignore, "*\n"))
            .with_context(|| format!("cannot write to {}", state.display()))?;
    }
    Ok(state)
}

/// As git sees it: a colon before the first slash.
pub(crate) fn is_url(location: &str) -> bool {
    location.split('/').next().is_some_and(|start| start.contains(':'))
}

pub(crate) fn absolute(folder: &Path, path: &Path) -> PathBuf {
    let path = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    };
    path.canonicalize().unwrap_or(path)
}

fn merge(mut base: Table, over: Table) -> Table {
    for (key, value) in over {
        let merged = match (base.remove(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => Value::Table(merge(base, over)),
            (_, value) => value,
        };
        base.insert(key, merged);
    }
    base
}

fn parse<T: DeserializeOwned>(table: Table, prefix: &str) -> Result<T> {
    serde_path_to_error::deserialize(Value::Table(table))
        .map_err(|error| anyhow!("{FILE}: {prefix}{}: {}", error.path(), error.inner().message()))
}
