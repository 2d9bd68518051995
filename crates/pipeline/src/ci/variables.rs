//! Which job gets which secret.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use crashlane_agent::{delegate::SERVICE_CREDENTIALS, provider::ProviderKind};
use crashlane_fetcher::Source;
use crashlane_pr::ForgeSettings;
use crashlane_rollout::{APPLE_KEY, RolloutSettings};
use serde::Serialize;

use super::seal::{STATE_KEY, WORK_KEY};
use crate::{
    Config,
    config::{App, FILE},
};

pub const GOOGLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Plan,
    Work,
    Publish,
}

/// Each secret that the configuration calls for, and the jobs that get it.
pub fn variables(config: &Config, apps: &[App]) -> Result<BTreeMap<String, BTreeSet<Job>>> {
    let mut all = BTreeMap::<String, BTreeSet<Job>>::new();
    let mut give = |name: &str, jobs: &[Job]| all.entry(name.to_owned()).or_default().extend(jobs);
    give(STATE_KEY, &[Job::Plan, Job::Publish]);
    give(WORK_KEY, &[Job::Plan, Job::Work, Job::Publish]);
    for app in apps {
        match &app.source {
            Some(Source::Sentry(_)) => give("SENTRY_AUTH_TOKEN", &[Job::Plan]),
            Some(Source::Crashlytics(_) | Source::Bigquery(_)) => give(GOOGLE, &[Job::Plan]),
            Some(Source::Files { .. }) | None => {}
        }
        if let Some(forge) = &app.forge {
            let token = match forge {
                ForgeSettings::Github { .. } => "GITHUB_TOKEN",
                ForgeSettings::Gitlab { .. } => "GITLAB_TOKEN",
                ForgeSettings::Gitea { .. } => "GITEA_TOKEN",
            };
            give(token, &[Job::Plan, Job::Publish]);
        }
        if let Some(rollout) = &app.rollout {
            let is_play = matches!(rollout, RolloutSettings::Play(_));
            give(if is_play { GOOGLE } else { APPLE_KEY }, &[Job::Plan]);
            // A halt is told at once.
            give(config.settings.slack.digest_variable(), &[Job::Plan]);
        }
        app.tests.fetch_env.iter().for_each(|name| give(name, &[Job::Work]));
    }
    let settings = &config.settings;
    let model: &[&str] = match settings.model.provider {
        Some(ProviderKind::Anthropic) => &["ANTHROPIC_API_KEY"],
        Some(ProviderKind::OpenaiCompatible) if settings.model.base_url.is_none() => {
            &["OPENAI_API_KEY", "OPENAI_BASE_URL"]
        }
        Some(ProviderKind::Openai | ProviderKind::OpenaiCompatible) => &["OPENAI_API_KEY"],
        None if settings.delegate.agent.is_none() => &["ANTHROPIC_API_KEY", "OPENAI_API_KEY"],
        Some(ProviderKind::Recorded) | None => &[],
    };
    model.iter().for_each(|name| give(name, &[Job::Work]));
    settings.delegate.variables().iter().for_each(|name| give(name, &[Job::Work]));
    give(settings.slack.digest_variable(), &[Job::Publish]);
    settings.slack.webhook_variables().for_each(|name| give(name, &[Job::Publish]));

    for (name, jobs) in &all {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_plain, "{FILE} names the variable {name:?}; use letters, digits and `_`");
        ensure!(
            !jobs.contains(&Job::Work) || withheld_from_workers(config).all(|it| it != name),
            "{FILE} would give {name} to the workers; use a read-only token under another name"
        );
    }
    Ok(all)
}

/// What no worker may hold, whether or not the configuration calls for it.
pub fn withheld_from_workers(config: &Config) -> impl Iterator<Item = &str> {
    let webhooks = config.settings.slack.webhook_variables();
    SERVICE_CREDENTIALS.iter().copied().chain([STATE_KEY]).chain(webhooks)
}
