//! `crashlane doctor`: tries each thing that a night needs, with the night's own code.
//!
//! It fetches into crashlane's own copies of the repositories, and asks the model one question. It
//! changes nothing on a forge, in the database or in the user's repository.

mod agents;
mod crashes;
mod forge;
mod libraries;
mod machine;
mod notes;
mod rehearsal;
mod repository;
mod rollout;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use crashlane_proof::Scratch;
use crashlane_queue::{Checkup, Finding, Need};
use crashlane_schema::AppName;
use jiff::Timestamp;

use self::{
    crashes::Samples,
    forge::Forges,
    notes::{Notes, Subject},
    repository::Repositories,
};
use crate::{Assets, Config, ci::examine_pipelines, config::FILE, env};

pub struct DoctorOptions {
    /// By default, all of them.
    pub app: Option<AppName>,
    /// Whether to post a line to each Slack channel.
    pub may_post: bool,
}

/// An error means that `options` name no app. Anything else that is wrong is a failed check.
pub async fn doctor(
    folder: &Path,
    assets: &Assets,
    options: &DoctorOptions,
    now: Timestamp,
) -> Result<Checkup> {
    let notes = Notes::default();
    notes.add(Need::Git, None, machine::git());
    notes.add(Need::Disk, None, machine::disk("temporary", &std::env::temp_dir()));
    let config = match Config::load(folder, assets) {
        Ok(config) => config,
        Err(error) => {
            let remedy = format!("Correct {FILE}, and run this again for the checks that need it.");
            notes.add(Need::Configuration, None, Finding::of_error(&error, remedy));
            return Ok(notes.finish(0.0, &[]));
        }
    };
    let all = Vec::from_iter(config.repository_names());
    let mut names = options.app.as_ref().map_or(all.clone(), |name| vec![name]);
    if let Some(app) = options.app.as_ref().and_then(|name| config.app(name).ok()) {
        names.extend(all.iter().filter(|name| app.cascades_to().contains(name)));
    }
    if let Some(name) = names.iter().find(|name| !all.contains(name)) {
        config.app(name)?;
    }
    if names.is_empty() {
        let remedy = format!("Run `crashlane init`, or run this in the folder that has {FILE}.");
        notes.add(Need::Configuration, None, Finding::failed("No app is configured.", remedy));
        // It is likely the wrong folder, which should get no state.
        return Ok(notes.finish(0.0, &[]));
    }
    for finding in examine_pipelines(&config) {
        notes.add(Need::Pipeline, None, finding);
    }
    notes.add(Need::Prompts, None, machine::prompts(&config, assets));
    notes.add(Need::State, None, machine::state(&config));
    notes.add(Need::Disk, None, machine::disk("state", &config.state_folder()));

    // The repositories can be tried even where the state cannot be written.
    let spare = machine::is_writable(&config).is_err().then(Scratch::new).and_then(Result::ok);
    let state = spare.as_ref().map_or_else(|| config.state_folder(), |it| PathBuf::from(it.path()));
    let mut repositories = Repositories::new(state);
    let (mut samples, mut forges) = (Samples::default(), Forges::default());
    let (mut owners, mut channels) = (BTreeSet::new(), BTreeSet::new());
    let mut knows_all_owners = names.len() == all.len();
    let (mut secrets, mut fetched) = (Vec::new(), BTreeMap::new());

    for name in names {
        let app = match config.app(name) {
            Ok(app) => app,
            Err(error) => {
                let remedy = format!(
                    "Correct [{}]. Until then, nothing of it is tried.",
                    config.table_of(name)
                );
                notes.add(Need::Configuration, Some(name), Finding::of_error(&error, remedy));
                knows_all_owners = false;
                continue;
            }
        };
        tracing::info!("checking {name}");
        secrets.extend(app.tests.env.values().cloned());
        notes.add(Need::Configuration, Some(name), Finding::ok(format!("{FILE} is valid.")));
        let subject = Subject { notes: &notes, config: &config, name, app: &app, now };
        let workspace = repositories.examine(&subject);
        let workspace = workspace.as_deref();
        let code = workspace.and_then(|workspace| workspace.code().ok());

        let people = repositories.examine_rules(&subject, code);
        knows_all_owners &= people.is_whole;
        owners.extend(people.owners);
        channels.extend(people.channels);

        fetched.extend(code.map(|code| (name, code.clone())));
        let is_library = config.is_library(name);
        let crashing = if is_library { None } else { samples.examine(&subject, code).await };
        forges.examine(&subject, workspace).await;
        rollout::examine(&subject).await;
        if is_library && code.is_some_and(libraries::has_no_code) {
            subject.skip(&[Need::Sandbox, Need::Test], "It has no code to test.");
        } else {
            rehearsal::examine(&subject, code, crashing.as_deref()).await;
        }
    }
    for name in options.app.iter().flat_map(|name| libraries::around(&config, name)) {
        let Ok(app) = config.app(name) else { continue };
        let subject = Subject { notes: &notes, config: &config, name, app: &app, now };
        let code = repositories.examine(&subject).and_then(|it| it.code().ok().cloned());
        fetched.extend(code.map(|code| (name, code)));
    }
    libraries::examine(&notes, &config, &fetched);

    let slack = &config.settings.slack;
    let (usd, routes) = tokio::join!(
        agents::examine(&notes, &config),
        slack.examine(&env, &channels, options.may_post)
    );
    for finding in routes {
        notes.add(Need::Slack, None, finding);
    }
    let mentions = slack.examine_mentions(&all, knows_all_owners.then_some(&owners));
    notes.add(Need::Mentions, None, mentions);
    Ok(notes.finish(usd, &secrets))
}
