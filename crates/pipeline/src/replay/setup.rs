//! How today's settings differ from a case's own, and so which of its steps still hold.

use anyhow::Result;
use crashlane_agent::provider::Model;
use crashlane_checkout::Repo;
use crashlane_schema::{AppName, Stage, digest};
use serde_json::{Value, json};

use super::{Replay, case::Case, difference::differences};
use crate::Config;

const MODEL_SETTINGS: [&str; 4] = ["model", "effort", "max_output_tokens", "delegate"];

pub(super) struct Setup<'a> {
    pub case: &'a Case,
    pub settings: Value,
    pub changes: Vec<String>,
    pub keeps: Keeps,
    pub first_stage: Stage,
    /// Of all that today's replies and test results depend on, apart from their requests.
    pub identity: String,
}

/// What is as it was.
pub(super) struct Keeps {
    pub prompts: bool,
    pub model: bool,
    pub tests: bool,
}

/// Settings that payloads do not hold whole, as they have paths and secrets. A change to them shows
/// only where the command line makes it.
#[derive(PartialEq)]
struct Unrecorded {
    triage: String,
    server: String,
    tests: String,
}

impl Unrecorded {
    fn of(config: &Config, name: &AppName) -> Result<Self> {
        let (app, model) = (config.app_or_unnamed(name)?, &config.settings.model);
        Ok(Self {
            triage: format!("{:?}", (app.classifier_settings(), &app.rules)),
            server: format!("{:?}", (model.provider, &model.base_url, &model.recordings)),
            tests: format!("{:?}", (&app.tests, &config.settings.sandbox)),
        })
    }
}

impl Replay {
    pub(super) fn set_up<'a>(&mut self, case: &'a Case) -> Result<Setup<'a>> {
        let (then, triage) = (&case.payload.settings, &case.payload.body.triage);
        self.open_app(&triage.app)?;
        if !self.has_model {
            let (model, today) = (&then["agent"]["model"], &self.pipeline.config.settings.model);
            self.pipeline.model = model["name"].as_str().map(|name| {
                let name = today.name.as_deref().unwrap_or(name).to_owned();
                Model::out_of_reach(name, model["recorded"] == true, today.prices)
            });
        }
        let mut settings = self.pipeline.work_settings(triage)?;
        settings["lanes"] = json!(self.pipeline.workspace(&triage.app)?.app.lanes);

        let mut found = differences("", then, &settings);
        // Of `tests`, only the keys that are set are recorded.
        found.retain(|it| !it.is_added || it.path.starts_with("tests."));
        let text = found.iter().map(|it| it.text().trim_start_matches("agent.").to_owned());
        let mut changes = Vec::from_iter(text);
        let keeps = |start: &str| {
            // Each machine has its toolchains in other places.
            !found.iter().any(|it| it.path.starts_with(start) && !it.path.contains(".toolchains"))
        };
        let mut keeps_triage = keeps("triage");
        let mut keeps = Keeps {
            prompts: keeps("agent.prompts"),
            model: MODEL_SETTINGS.iter().all(|name| keeps(&format!("agent.{name}"))),
            tests: keeps("tests"),
        };

        let mut identity = String::new();
        if let Some(usual) = &self.usual {
            let was = Unrecorded::of(usual, &triage.app)?;
            let is = Unrecorded::of(&self.pipeline.config, &triage.app)?;
            for (kept, is_same, what) in [
                (&mut keeps_triage, was.triage == is.triage, "the rules of triage"),
                (&mut keeps.model, was.server == is.server, "the model's server"),
                (&mut keeps.tests, was.tests == is.tests, "how tests are run"),
            ] {
                changes.extend((*kept && !is_same).then(|| what.to_owned()));
                *kept &= is_same;
            }
            let model = MODEL_SETTINGS.map(|name| &settings["agent"][name]);
            identity = digest(&(model, is.server, is.tests));
        }
        let first_stage =
            self.options.stage.unwrap_or(if keeps_triage { Stage::Repro } else { Stage::Classify });
        Ok(Setup { case, settings, changes, keeps, first_stage, identity })
    }

    /// The app may have no table, as after `fix`, or its repository may be gone. Its copy is not.
    fn open_app(&self, name: &AppName) -> Result<()> {
        let (pipeline, config) = (&self.pipeline, &self.pipeline.config);
        if pipeline.workspaces.borrow().contains_key(name) {
            return Ok(());
        }
        // While this is held, opening the app cannot drop the answers that the last replay left.
        let copy = crate::workspace::mirror_of(&config.state_folder(), name);
        let _lease = copy.exists().then(|| Repo::lease_untidied(&copy)).transpose()?;
        if pipeline.workspace(name).is_err() {
            let mut app = config.app_or_unnamed(name)?;
            if copy.exists() {
                app.repo = copy.to_string_lossy().into_owned();
            }
            pipeline.open_workspace(name, app, None)?;
        }
        Ok(())
    }
}
