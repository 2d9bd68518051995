//! Which stored attempts or curated cases a replay takes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use crashlane_schema::{AppName, CrashId, CrashKey, RunId};
use crashlane_store::{Store, StoredAttempt};
use jiff::civil::Date;

use super::{case::Case, curated};

/// With nothing set, the last run that worked on a crash.
#[derive(Default)]
pub struct ReplayChoice {
    /// A folder of curated cases, in place of the store.
    pub cases: Option<PathBuf>,
    pub every_run: bool,
    /// Its id, or the start of that.
    pub run: Option<RunId>,
    /// Days in UTC, both included.
    pub since: Option<Date>,
    pub until: Option<Date>,
    pub apps: Vec<AppName>,
    /// Their ids, or the starts of those.
    pub crashes: Vec<CrashId>,
}

/// Where a case is read from. Only one is in memory at a time.
pub(super) enum Source {
    Stored(StoredAttempt),
    Curated(PathBuf),
}

impl Source {
    pub fn name(&self) -> String {
        match self {
            Self::Stored(StoredAttempt { key, .. }) => format!("{}/{}", key.app, key.crash),
            Self::Curated(folder) => folder.display().to_string(),
        }
    }

    pub fn read(&self, store: &Store) -> Result<Case> {
        match self {
            Self::Stored(attempt) => Case::stored(store, attempt),
            Self::Curated(folder) => curated::read(folder),
        }?
        .whole()
    }

    /// Where it goes when it is exported to `root`. A case that is there already stays in place.
    pub fn folder_in(&self, root: &Path, key: &CrashKey) -> PathBuf {
        let is_inside = |folder: &Path| {
            let real = folder.canonicalize().ok().zip(root.canonicalize().ok());
            real.is_some_and(|(folder, root)| folder.starts_with(root))
        };
        match self {
            Self::Curated(folder) if is_inside(folder) => folder.clone(),
            _ => root.join(format!("{}-{}", key.app, key.crash)),
        }
    }
}

impl ReplayChoice {
    pub(super) fn sources(&self, store: &Store) -> Result<Vec<Source>> {
        let Some(root) = &self.cases else { return self.stored(store) };
        let mut folders = curated::find(root)?;
        if !self.apps.is_empty() || !self.crashes.is_empty() {
            let key =
                |folder: &PathBuf| Some(curated::read(folder).ok()?.payload.body.triage.key());
            let mut keys = Vec::new();
            // One that cannot be read stays, to be named.
            folders.retain(|folder| {
                let found = key(folder);
                keys.extend(found.clone().filter(|key| self.wants(key)));
                found.is_none_or(|key| self.wants(&key))
            });
            self.check_names(keys.iter())?;
        }
        ensure!(
            !folders.is_empty(),
            "{} holds no such case; write some with `crashlane replay --export`",
            root.display()
        );
        Ok(folders.into_iter().map(Source::Curated).collect())
    }

    /// Each crash once, at its latest attempt, so that none counts twice.
    fn stored(&self, store: &Store) -> Result<Vec<Source>> {
        let mut attempts = store.finished_attempts()?;
        ensure!(
            !attempts.is_empty(),
            "there is no stored work to replay; run this in the folder where `crashlane run` or `crashlane fix` ran"
        );
        attempts.retain(|it| self.wants(&it.key) && self.wants_run(&it.run));
        self.check_names(attempts.iter().map(|it| &it.key))?;
        ensure!(!attempts.is_empty(), "no stored work matches; `crashlane replay --all` takes all");

        let names_runs = self.run.is_some() || self.since.is_some() || self.until.is_some();
        if !self.every_run && !names_runs && self.crashes.is_empty() {
            let last = attempts[0].run.clone();
            attempts.retain(|it| it.run == last);
        }
        let mut seen = HashSet::new();
        attempts.retain(|it| seen.insert(it.key.clone()));
        Ok(attempts.into_iter().map(Source::Stored).collect())
    }

    /// A misspelt name must not pass for one with nothing to report.
    fn check_names<'a>(&self, keys: impl Iterator<Item = &'a CrashKey> + Clone) -> Result<()> {
        for app in &self.apps {
            let is_known = keys.clone().any(|key| key.app == *app);
            ensure!(is_known, "none of the chosen work is of an app {app}; check its spelling");
        }
        for id in &self.crashes {
            let is_known = keys.clone().any(|key| key.crash.as_str().starts_with(id.as_str()));
            ensure!(
                is_known,
                "none of the chosen work is on a crash {id}; `crashlane queue` has the ids"
            );
        }
        Ok(())
    }

    fn wants(&self, CrashKey { app, crash }: &CrashKey) -> bool {
        let is_named = |id: &CrashId| crash.as_str().starts_with(id.as_str());
        (self.apps.is_empty() || self.apps.contains(app))
            && (self.crashes.is_empty() || self.crashes.iter().any(is_named))
    }

    fn wants_run(&self, run: &RunId) -> bool {
        self.run.as_ref().is_none_or(|id| run.as_str().starts_with(id.as_str()))
            && self.since.is_none_or(|first| run.day().is_some_and(|day| day >= first))
            && self.until.is_none_or(|last| run.day().is_some_and(|day| day <= last))
    }
}
