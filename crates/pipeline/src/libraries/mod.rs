//! Crashes in the libraries that apps share. The Fetcher marks them, and from the Classifier on
//! each is the library's own, as if that were an app.

mod config;
mod effects;
mod gather;
mod shipped;

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_fetcher::Build;
use crashlane_schema::{AppName, Triage};

pub(crate) use self::{
    config::SHARED_KEYS,
    gather::{keep_forgotten, set_apart, sightings},
    shipped::{Known, Part, Repositories, keep_target},
};
use crate::{Pipeline, config::App};

/// One app's libraries, as the Fetcher asks for them.
pub(crate) struct AppLibraries<'a> {
    repositories: Repositories<'a>,
    app: AppName,
    prefixes: Vec<(AppName, Vec<String>)>,
}

impl Pipeline {
    /// A crash that is asked for alone fails with its library, as it would with its app's repository.
    pub(crate) fn require_library(&self, triage: &Triage) -> Result<()> {
        let name = &triage.app;
        let code = triage.library.as_ref().map(|_| self.repositories().code(name)).transpose();
        let why = || format!("the crash is in the library {name}, which cannot be read");
        code.map(drop).with_context(why)
    }
}

impl<'a> Repositories<'a> {
    /// A library whose table is wrong counts as one that cannot be read.
    pub fn of_app(&self, name: &AppName, app: &App) -> AppLibraries<'a> {
        let prefixes = |name| self.config.app(name).map(|it| it.app_prefixes).unwrap_or_default();
        let prefixes = app.cascades_to().iter().map(|name| (name.clone(), prefixes(name)));
        AppLibraries { repositories: self.clone(), app: name.clone(), prefixes: prefixes.collect() }
    }
}

impl AppLibraries<'_> {
    pub fn added_to<'a>(&'a self, app: crashlane_fetcher::App<'a>) -> crashlane_fetcher::App<'a> {
        crashlane_fetcher::App { libraries: (!self.prefixes.is_empty()).then_some(self), ..app }
    }

    /// Leaves out those whose frames cannot be told, and says so. That suits only a command which
    /// stores nothing, as their crashes then pass for the app's.
    pub fn drop_unreadable(&mut self) -> Vec<String> {
        let mut warnings = Vec::new();
        self.prefixes.retain(|(name, prefixes)| {
            let error = prefixes.is_empty().then(|| self.repositories.code(name).err()).flatten();
            let warn = |error| warnings.push(format!("no frame is taken for {name}'s: {error:#}"));
            error.map(warn).is_none()
        });
        warnings
    }
}

impl crashlane_fetcher::Libraries for AppLibraries<'_> {
    fn prefixes(&self) -> &[(AppName, Vec<String>)] {
        &self.prefixes
    }

    fn shipped(&self, name: &AppName, build: &Build) -> Result<Snapshot> {
        let (repositories, app) = (&self.repositories, &self.app);
        let files = repositories.code(name)?.files;
        let commit = match name == app {
            true => repositories.builds(app, build).into_iter().next(),
            false => {
                repositories.shipment(app, build, Part::whole(name)).ok().and_then(|it| it.commit)
            }
        };
        Ok(commit.and_then(|commit| files.repo().snapshot(&commit).ok()).unwrap_or(files))
    }
}

impl std::fmt::Debug for AppLibraries<'_> {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.prefixes.fmt(to)
    }
}
