//! Writes the scheduled pipeline, fitted to the configuration.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::Repo;
use crashlane_proof::Machine;
use crashlane_queue::Finding;
use crashlane_schema::Platform;
use serde::Serialize;
use serde_json::json;

use super::{
    CiSettings, Runner, needs_a_mac,
    order::RELEASE,
    plan::require_forge,
    variables::{GOOGLE, Job, variables},
};
use crate::{
    Config,
    config::{App, FILE},
    write_new,
};

/// GitLab starts them all, whatever the night brings.
const MOST_GITLAB_SLOTS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Github,
    Gitlab,
}

#[derive(Serialize)]
pub struct Written {
    pub files: Vec<&'static str>,
    pub secrets: Vec<Secret>,
    /// What else a person must do before the first night.
    pub steps: Vec<String>,
}

#[derive(Serialize)]
pub struct Secret {
    /// In the engine's settings.
    pub name: String,
    /// GitLab's environment scope.
    pub scope: Option<&'static str>,
    jobs: BTreeSet<Job>,
    #[serde(skip)]
    variable: String,
}

impl Engine {
    fn file(self) -> &'static str {
        match self {
            Self::Github => ".github/workflows/crashlane.yml",
            Self::Gitlab => ".gitlab/crashlane.yml",
        }
    }

    pub(super) fn labels(self, settings: &CiSettings, runner: Runner) -> Vec<String> {
        let usual = match (self, runner) {
            _ if !settings.labels(runner).is_empty() => return settings.labels(runner).to_vec(),
            (Self::Github, Runner::Linux) => "ubuntu-latest",
            (Self::Github, Runner::Macos) => "macos-latest",
            (Self::Gitlab, Runner::Linux) => return Vec::new(),
            (Self::Gitlab, Runner::Macos) => "saas-macos-medium-m1",
        };
        vec![usual.to_owned()]
    }

    fn secret(self, (variable, jobs): (String, BTreeSet<Job>)) -> Secret {
        // GitHub keeps names that start so for itself.
        let is_reserved = self == Self::Github && variable.starts_with("GITHUB_");
        let name = if is_reserved { format!("CRASHLANE_{variable}") } else { variable.clone() };
        let scope = match Vec::from_iter(&jobs)[..] {
            [Job::Plan] => "crashlane/forge/plan",
            [Job::Work] => "crashlane/work",
            [Job::Publish] => "crashlane/forge/publish",
            [Job::Plan, Job::Publish] => "crashlane/forge/*",
            _ => "crashlane/*",
        };
        Secret { name, scope: (self == Self::Gitlab).then_some(scope), jobs, variable }
    }
}

/// Every app and then every library, or why a pipeline cannot work on them.
fn apps_in_ci(config: &Config) -> Result<Vec<App>> {
    ensure!(
        config.folder.join(".git").exists(),
        "a pipeline needs {FILE} at the top of a git repository; move it there, and run this again"
    );
    let mut apps = Vec::new();
    for name in config.repository_names() {
        let (app, table) = (config.app(name)?, config.table_of(name));
        if app.mode.changes_code() {
            require_forge(&table, &app)?;
        }
        ensure!(
            app.path().is_none_or(
                |path| path.starts_with(config.folder.canonicalize().unwrap_or_default())
            ),
            "{FILE}: {table}.repo is a folder that no job will have; give its clone URL"
        );
        apps.push(app);
    }
    ensure!(!apps.is_empty(), "{FILE} names no app; add an [apps.NAME] table");
    Ok(apps)
}

/// Whether each pipeline that was written here still fits the configuration.
pub(crate) fn examine_pipelines(config: &Config) -> Vec<Finding> {
    let examine = |engine: Engine| {
        let file = engine.file();
        let text = fs::read_to_string(config.folder.join(file)).ok()?;
        Some(match lacking(config, engine, &text) {
            Err(error) => Finding::of_error(&error, format!("Correct {FILE}, or delete {file}.")),
            Ok(lacks) if lacks.is_empty() => {
                Finding::ok(format!("{file} names each secret and kind of runner that it needs."))
            }
            Ok(lacks) => Finding::warning(
                format!("{file} lacks {}.", lacks.join(" and ")),
                "Edit it, or move it aside and run `crashlane init --ci` again.",
            ),
        })
    };
    [Engine::Github, Engine::Gitlab].into_iter().filter_map(examine).collect()
}

fn lacking(config: &Config, engine: Engine, text: &str) -> Result<Vec<String>> {
    let apps = apps_in_ci(config)?;
    let has_stand_in = |name: &str| match name {
        "GITHUB_TOKEN" => text.contains("GITHUB_APP_PRIVATE_KEY"),
        "ANTHROPIC_API_KEY" | "OPENAI_API_KEY" => {
            config.settings.model.provider.is_none() && text.contains("_API_KEY")
        }
        _ => false,
    };
    let mut lacks = Vec::from_iter(variables(config, &apps)?.into_keys());
    lacks.retain(|name| !text.contains(name.as_str()) && !has_stand_in(name));
    if engine == Engine::Gitlab && !text.contains("macos") && apps.iter().any(may_need_a_mac) {
        lacks.push("a job for macOS".to_owned());
    }
    Ok(lacks)
}

/// It never writes over a file.
pub fn write_pipeline(config: &Config, engine: Engine) -> Result<Written> {
    let (apps, file) = (apps_in_ci(config)?, engine.file());
    let secrets = Vec::from_iter(variables(config, &apps)?.into_iter().map(|it| engine.secret(it)));
    let has_mac = apps.iter().any(may_need_a_mac);

    let mut steps = vec![format!(
        "Set the variable CRASHLANE_DOWNLOADS to the address that holds release {RELEASE}'s archives, unless your runners have crashlane."
    )];
    if apps.iter().take(config.app_names().len()).any(|app| app.source.is_none()) {
        steps.push(format!(
            "Give each app a `source` in {FILE}. Then write the pipeline anew, so that it gets that source's secret."
        ));
    }
    let files = match engine {
        Engine::Github => {
            create(config, file, &github(config, &secrets))?;
            vec![file]
        }
        Engine::Gitlab => {
            let main = ".gitlab-ci.yml";
            create(config, file, &gitlab(config, &secrets, has_mac))?;
            steps.push("Name an image with your build's tools for `crashlane-linux`.".to_owned());
            steps.push("Add a pipeline schedule on the default branch.".to_owned());
            if config.folder.join(main).exists() {
                steps.push(format!(
                    "Add `- local: {file}` under `include:` in {main}. Its `stages` must have `test`, and its other jobs need rules that keep them out of that schedule."
                ));
                steps.push("Give the project's other secret variables an environment scope. Without one they reach the workers, which run code that a model wrote.".to_owned());
                vec![file]
            } else {
                create(config, main, &format!("include:\n  - local: {file}\n"))?;
                vec![file, main]
            }
        }
    };
    if config.settings.sandbox.machine == Machine::Protected
        && (has_mac || engine == Engine::Gitlab)
    {
        steps.push(format!(
            "No sandbox works in most containers, or for a simulator. If the workers are thrown away after each job, set `machine = \"disposable\"` under [sandbox] in {FILE}."
        ));
    }
    Ok(Written { files, secrets, steps })
}

fn create(config: &Config, file: &str, text: &str) -> Result<()> {
    let path = config.folder.join(file);
    fs::create_dir_all(path.parent().unwrap_or(&path))
        .with_context(|| format!("cannot write {file}"))?;
    ensure!(
        write_new(&path, text)?,
        "{file} exists already, and is left as it is; move it aside to get a new one"
    );
    Ok(())
}

/// Yes, unless the app's platform or its code says otherwise.
fn may_need_a_mac(app: &App) -> bool {
    let has_apple_code = || {
        let repo = Repo::open(app.path()?).ok()?;
        let files = repo.snapshot(&repo.resolve("HEAD").ok()??).ok()?;
        Some(files.paths().ok()?.any(needs_a_mac))
    };
    app.mode.changes_code()
        && !matches!(app.platform, Some(Platform::Android | Platform::Jvm))
        && has_apple_code().unwrap_or(true)
}

fn github(config: &Config, secrets: &[Secret]) -> String {
    let secrets_of = |job| {
        let own = secrets.iter().filter(|secret| secret.jobs.contains(&job));
        let line = |it: &Secret| format!("{}: ${{{{ secrets.{} }}}}\n", it.variable, it.name);
        own.map(line).collect::<String>()
    };
    let google = match secrets.iter().any(|secret| secret.variable == GOOGLE) {
        true => format!(
            "printf %s \"${GOOGLE}\" >\"$RUNNER_TEMP/google.json\"\nexport {GOOGLE}=\"$RUNNER_TEMP/google.json\""
        ),
        false => String::new(),
    };
    let install = fill(
        "- name: Install crashlane\n  env:\n    CRASHLANE_DOWNLOADS: ${{ vars.CRASHLANE_DOWNLOADS }}\n  run: |\n    %SCRIPT%\n    dirname \"$(command -v crashlane)\" >>\"$GITHUB_PATH\"",
        &[("SCRIPT", install_script())],
    );
    fill(
        include_str!("github.yml"),
        &[
            ("INSTALL", install),
            ("GOOGLE", google),
            ("PLAN_SECRETS", secrets_of(Job::Plan)),
            ("WORK_SECRETS", secrets_of(Job::Work)),
            ("PUBLISH_SECRETS", secrets_of(Job::Publish)),
            ("LINUX", json!(Engine::Github.labels(&config.settings.ci, Runner::Linux)).to_string()),
        ],
    )
}

fn gitlab(config: &Config, secrets: &[Secret], has_mac: bool) -> String {
    let labels = |runner| json!(Engine::Gitlab.labels(&config.settings.ci, runner)).to_string();
    let slots = config.settings.top.clamp(1, MOST_GITLAB_SLOTS);
    let scope = |it: &Secret| {
        let kind = if it.variable == GOOGLE { ", of the type File" } else { "" };
        format!("#   {:<32} {}{kind}\n", it.name, it.scope.unwrap_or_default())
    };
    let (macos, needs) = match has_mac {
        true => {
            (include_str!("gitlab-macos.yml"), "[crashlane-plan, crashlane-linux, crashlane-macos]")
        }
        false => ("", "[crashlane-plan, crashlane-linux]"),
    };
    let filled = fill(
        include_str!("gitlab.yml"),
        &[
            ("SCOPES", secrets.iter().map(scope).collect()),
            ("INSTALL", install_script()),
            ("MACOS", macos.to_owned()),
            ("NEEDS", needs.to_owned()),
            ("SLOTS", slots.to_string()),
            ("SLOT_LIST", json!(Vec::from_iter((1..=slots).map(|it| it.to_string()))).to_string()),
            ("LABELS", labels(Runner::Macos)),
            ("LINUX", labels(Runner::Linux)),
        ],
    );
    // GitLab's schema allows no empty list of tags.
    filled.replace("  tags: []\n", "")
}

fn install_script() -> String {
    include_str!("install.sh").replace("%RELEASE%", RELEASE)
}

/// A `%NAME%` that stands alone on its line becomes any number of lines, indented alike.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    values.iter().fold(template.to_owned(), |text, (name, value)| {
        let mark = format!("%{name}%");
        let filled = |line: &str| match line.strip_suffix(&mark).filter(|it| it.trim().is_empty()) {
            Some(indent) => value.lines().map(|line| format!("{indent}{line}\n")).collect(),
            None => line.replace(&mark, value) + "\n",
        };
        text.lines().map(filled).collect::<String>()
    })
}
