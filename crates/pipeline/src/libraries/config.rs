//! `[libraries.NAME]`: a repository that apps build on. It is read as an app that has no source.

use anyhow::{Result, bail, ensure};
use crashlane_schema::AppName;
use toml::Table;

use crate::{
    Config,
    approach::Mode,
    config::{App, FILE},
};

/// The keys of an app's table that a library's has too.
pub(crate) const SHARED_KEYS: [&str; 10] = [
    "repo",
    "target",
    "forge",
    "tests",
    "tag_pattern",
    "weight",
    "rules",
    "runbooks",
    "lanes",
    "pull_requests",
];

impl Config {
    pub(crate) fn is_library(&self, name: &AppName) -> bool {
        self.settings.libraries.contains_key(name)
    }

    pub(crate) fn library_names(&self) -> impl Iterator<Item = &AppName> {
        self.settings.libraries.keys()
    }

    /// The apps, and then the libraries: all that may have proposals.
    pub(crate) fn repository_names(&self) -> impl Iterator<Item = &AppName> {
        self.app_names().chain(self.library_names())
    }

    /// Whether `app`'s crashes in `library` are fixed there.
    pub(crate) fn cascades(&self, app: &AppName, library: &AppName) -> bool {
        self.app(app).is_ok_and(|app| app.cascades_to().contains(library))
    }

    /// The table that configures `name`, such as `apps.shop`.
    pub(crate) fn table_of(&self, name: &AppName) -> String {
        format!("{}.{name}", if self.is_library(name) { "libraries" } else { "apps" })
    }

    pub(crate) fn library(&self, name: &AppName, mut table: Table) -> Result<App> {
        let prefix = format!("libraries.{name}.");
        let prefixes = table.remove("prefixes");
        if let Some(key) = table.keys().find(|key| !SHARED_KEYS.contains(&key.as_str())) {
            let known = SHARED_KEYS.join("`, `");
            bail!("{FILE}: {prefix}{key}: unknown field, expected one of `prefixes`, `{known}`");
        }
        ensure!(
            table.contains_key("repo"),
            "{FILE}: [libraries.{name}] has no `repo`; give its path or clone URL"
        );
        let Ok(app_prefixes) = prefixes.map(toml::Value::try_into).transpose() else {
            bail!("{FILE}: {prefix}prefixes: expected a list, such as [\"com.example.core\"]");
        };
        // `[app_defaults]` may name the apps' own forge, branch or test command.
        let app = self.resolve_over(self.library_defaults.clone(), table, &prefix)?;
        Ok(app.into_library(app_prefixes.unwrap_or_default()))
    }

    /// An app that is in another mode may keep its list for later.
    pub(crate) fn check_libraries_of(&self, app: &App, prefix: &str) -> Result<()> {
        for (at, name) in app.libraries.iter().enumerate() {
            ensure!(
                self.is_library(name),
                "{FILE}: {prefix}libraries names {name}, but there is no [libraries.{name}]; add \
                 that table with its `repo`, or correct the name"
            );
            ensure!(
                !app.libraries[..at].contains(name),
                "{FILE}: {prefix}libraries names {name} twice; leave one out"
            );
        }
        ensure!(
            app.mode != Mode::Cascade || !app.libraries.is_empty(),
            "{FILE}: {prefix}mode is \"cascade\", but `libraries` names none; list them, or use \
             \"fix\""
        );
        Ok(())
    }

    /// State is kept by name, and some file systems ignore case.
    pub(crate) fn check_library_names(&self) -> Result<()> {
        for library in self.library_names() {
            let is_same = |app: &&AppName| app.as_str().eq_ignore_ascii_case(library.as_str());
            if let Some(app) = self.app_names().find(is_same) {
                bail!(
                    "{FILE} has both [apps.{app}] and [libraries.{library}]; give the library \
                     another name"
                );
            }
        }
        Ok(())
    }
}
