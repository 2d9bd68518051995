//! Where an app's crashes come from. Each source reads into an [`Intake`].

mod bigquery;
mod content;
mod crashlytics;
pub mod files;
pub mod google;
mod http;
mod issue_ref;
mod sentry;
mod service;

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{http::Unavailable, issue_ref::IssueRef};
use crate::{App, Watch, intake::Intake};

/// Looks up an environment variable, which is where credentials are.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Source {
    /// Reports, or extracts of the BigQuery export, on this machine.
    Files {
        /// One file, or a folder of them.
        path: PathBuf,
    },
    /// Crashlytics' REST API.
    Crashlytics(crashlytics::Settings),
    /// Sentry, hosted or self-hosted. Its token is `SENTRY_AUTH_TOKEN`.
    Sentry(sentry::Settings),
    /// Crashlytics' export to BigQuery.
    Bigquery(bigquery::BigQuery),
}

impl Source {
    /// Resolves relative paths against the configuration's folder.
    #[must_use]
    pub fn relative_to(self, base: &Path) -> Self {
        match self {
            Self::Files { path } => Self::Files { path: base.join(path) },
            Self::Crashlytics(settings) => {
                let key_file = settings.key_file.map(|file| base.join(file));
                Self::Crashlytics(crashlytics::Settings { key_file, ..settings })
            }
            Self::Sentry(_) => self,
            Self::Bigquery(settings) => Self::Bigquery(settings.relative_to(base)),
        }
    }

    pub(crate) async fn read<'a>(
        &self,
        app: &'a App<'a>,
        watches: &[Watch],
        now: Timestamp,
        env: Env<'_>,
        only_issue: Option<&str>,
    ) -> Result<Intake<'a>> {
        let mut intake = Intake::new(app, Some(app.thresholds.service_window(now)));
        intake.watches = watches.to_vec();
        self.read_into(&mut intake, now, env, only_issue).await?;
        Ok(intake)
    }

    pub(crate) async fn read_into(
        &self,
        intake: &mut Intake<'_>,
        now: Timestamp,
        env: Env<'_>,
        only_issue: Option<&str>,
    ) -> Result<()> {
        match self {
            Self::Files { path } => {
                intake.window = intake.app.thresholds.file_window(now);
                files::read_source(intake, path)
            }
            Self::Crashlytics(settings) => {
                crashlytics::read(settings, intake, now, env, only_issue).await
            }
            Self::Sentry(settings) => sentry::read(settings, intake, now, env, only_issue).await,
            Self::Bigquery(settings) => {
                bigquery::read(settings, intake, now, env, only_issue).await
            }
        }
    }

    /// Whose credentials it is read with. It holds no secret.
    pub fn identity(&self, env: Env<'_>) -> Option<String> {
        match self {
            Self::Files { .. } => None,
            Self::Sentry(_) => Some(sentry::TOKEN.to_owned()),
            Self::Crashlytics(it) => Some(google::identity(it.key_file.as_deref(), env)),
            Self::Bigquery(it) => Some(google::identity(it.key_file.as_deref(), env)),
        }
    }

    /// The service's address or name, which is the same for sources that fail together.
    pub fn service(&self) -> Option<&str> {
        match self {
            Self::Files { .. } => None,
            Self::Sentry(it) => it.api_url.as_deref().or(Some("Sentry")),
            Self::Crashlytics(it) => it.api_url.as_deref().or(Some("Crashlytics")),
            Self::Bigquery(it) => Some(&it.api_url),
        }
    }
}
