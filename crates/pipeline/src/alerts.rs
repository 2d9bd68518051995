//! What the configuration says to `crashlane serve`: its settings, and the apps that a call may name.

use std::{net::SocketAddr, num::NonZeroU32};

use anyhow::{Result, ensure};
use crashlane_fetcher::{IssueRef, Source};
use crashlane_queue::Slack;
use crashlane_schema::AppName;
use crashlane_store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Config, Job,
    config::{App, FILE},
    env,
    issue::holders,
    pipeline::DATABASE,
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServeSettings {
    /// An IP address and a port.
    pub listen: SocketAddr,
    /// For a call's headers to arrive, and again for its body.
    pub read_seconds: NonZeroU32,
    /// For work under way to finish after SIGTERM. Then it is parked.
    pub grace_seconds: u32,
    /// After an issue's run, its alerts start no other for this long.
    pub quiet_seconds: u32,
    /// The waits before each further try, while a source fails or has no event of the issue.
    pub retry_seconds: Vec<u32>,
    /// How many alerted issues may wait. People's requests have as many places again.
    pub max_backlog: NonZeroU32,
    /// How many runs alerts may start in 24 hours.
    pub max_runs_per_day: u32,
}

impl Config {
    pub fn serve_settings(&self) -> &ServeSettings {
        &self.settings.serve
    }

    /// Fails if no job could open the database, as when a newer release wrote it.
    pub fn check_database(&self) -> Result<()> {
        let database = self.state_folder().join(DATABASE);
        if database.exists() { Store::is_current(&database).map(drop) } else { Ok(()) }
    }

    pub fn has_slack(&self) -> bool {
        Slack::new(&self.settings.slack, &env).is_some()
    }
}

/// The apps whose source has issues.
pub struct Apps(Vec<(AppName, App)>);

impl Apps {
    /// A mistake in any app's table is an error, or its alerts would be dropped for months.
    pub fn of(config: &Config) -> Result<Self> {
        let apps = config.app_names().map(|name| Ok((name.clone(), config.app(name)?)));
        let mut apps = apps.collect::<Result<Vec<_>>>()?;
        apps.retain(|(_, app)| !matches!(app.source, None | Some(Source::Files { .. })));
        ensure!(
            !apps.is_empty(),
            "no app of {FILE} has issues that an alert could name; give one a `source` of the kind \
             \"crashlytics\", \"bigquery\" or \"sentry\""
        );
        Ok(Self(apps))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(known, _)| known.as_str() == name)
    }

    /// The job for an issue's id or link. The error repeats nothing of either argument.
    pub fn find(&self, app: Option<&str>, issue: &str) -> Result<Job, String> {
        let issue = IssueRef::parse(issue)
            .ok_or("the issue must be the id or link of a Crashlytics or Sentry issue")?;
        if app.is_some_and(|app| !self.has(app)) {
            return Err(format!("{FILE} has no such app whose source has issues"));
        }
        let named = self.0.iter().filter(|(name, _)| app.is_none_or(|app| app == name.as_str()));
        match &holders(&issue, named)[..] {
            [one] => Ok(Job::alert(&one.app, &issue)),
            [] => Err(format!("no app's source could hold this {} issue", issue.service())),
            many => {
                let names = Vec::from_iter(many.iter().map(|it| it.app.as_str()));
                Err(format!("name the issue's app, which is one of {}", names.join(", ")))
            }
        }
    }

    pub fn of_firebase(&self, app_id: &str) -> impl Iterator<Item = &AppName> {
        let found = self.0.iter().filter(move |(_, app)| firebase_id(app) == Some(app_id));
        found.map(|(name, _)| name)
    }

    /// `project` holds its number, its slug or both.
    pub fn of_sentry(&self, project: &[String]) -> impl Iterator<Item = &AppName> {
        self.0.iter().filter_map(move |(name, app)| match &app.source {
            Some(Source::Sentry(source)) if project.contains(&source.project) => Some(name),
            _ => None,
        })
    }

    pub fn without_firebase_id(&self) -> impl Iterator<Item = &AppName> {
        let found = self.0.iter().filter(|(_, app)| {
            matches!(app.source, Some(Source::Bigquery(_))) && app.firebase_app_id.is_none()
        });
        found.map(|(name, _)| name)
    }
}

fn firebase_id(app: &App) -> Option<&str> {
    let named = app.firebase_app_id.as_deref().map(str::trim);
    match app.source.as_ref()? {
        Source::Crashlytics(source) => named.or(Some(source.app_id.as_str())),
        Source::Bigquery(_) => named,
        Source::Sentry(_) | Source::Files { .. } => None,
    }
}
