//! Writes the scheduled pipeline, fitted to the configuration.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use anyhow::{Context, Result, ensure};
use crashlane_agent::provider::ProviderKind;
use crashlane_checkout::{Repo, syntax::is_apple_source};
use crashlane_fetcher::Source;
use crashlane_pr::ForgeSettings;
use crashlane_proof::Machine;
use crashlane_schema::Platform;
use serde::Serialize;
use serde_json::json;

use super::{
    CiSettings, Runner,
    order::RELEASE,
    plan::require_forge,
    seal::{STATE_KEY, WORK_KEY},
};
use crate::{
    Config,
    approach::Mode,
    config::{App, FILE},
    write_new,
};

const GOOGLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
/// GitLab starts them all, whatever the night brings.
const MOST_GITLAB_SLOTS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Github,
    Gitlab,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Job {
    Plan,
    Work,
    Publish,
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

/// It never writes over a file.
pub fn write_pipeline(config: &Config, engine: Engine) -> Result<Written> {
    ensure!(
        config.folder.join(".git").exists(),
        "a pipeline needs {FILE} at the top of a git repository; move it there, and run this again"
    );
    let mut apps = Vec::new();
    for name in config.app_names() {
        let app = config.app(name)?;
        if app.mode == Mode::Fix {
            require_forge(name, &app)?;
        }
        ensure!(
            app.path().is_none_or(
                |path| path.starts_with(config.folder.canonicalize().unwrap_or_default())
            ),
            "{FILE}: apps.{name}.repo is a folder that no job will have; give its clone URL"
        );
        apps.push(app);
    }
    ensure!(!apps.is_empty(), "{FILE} names no app; add an [apps.NAME] table");
    let secrets = Vec::from_iter(variables(config, &apps)?.into_iter().map(|it| engine.secret(it)));
    let has_mac = apps.iter().any(may_need_a_mac);

    let mut steps = vec![format!(
        "Set the variable CRASHLANE_DOWNLOADS to the address that holds release {RELEASE}'s archives, unless your runners have crashlane."
    )];
    if apps.iter().any(|app| app.source.is_none()) {
        steps.push(format!(
            "Give each app a `source` in {FILE}. Then write the pipeline anew, so that it gets that source's secret."
        ));
    }
    let files = match engine {
        Engine::Github => {
            let file = ".github/workflows/crashlane.yml";
            create(config, file, &github(config, &secrets))?;
            vec![file]
        }
        Engine::Gitlab => {
            let (file, main) = (".gitlab/crashlane.yml", ".gitlab-ci.yml");
            create(config, file, &gitlab(config, &secrets, has_mac))?;
            steps.push("Name an image with your build's tools for `crashlane-linux`.".to_owned());
            steps.push("Add a pipeline schedule on the default branch.".to_owned());
            if config.folder.join(main).exists() {
                steps.push(format!("Add `- local: {file}` under `include:` in {main}."));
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

/// Each secret that the configuration calls for, and the jobs that get it.
fn variables(config: &Config, apps: &[App]) -> Result<BTreeMap<String, BTreeSet<Job>>> {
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
            name == WORK_KEY || !jobs.contains(&Job::Work) || !jobs.contains(&Job::Publish),
            "{FILE} would give {name} to the workers; use a read-only token under another name"
        );
    }
    Ok(all)
}

/// Yes, unless the app's platform or its code says otherwise.
fn may_need_a_mac(app: &App) -> bool {
    let has_apple_code = || {
        let repo = Repo::open(app.path()?).ok()?;
        let files = repo.snapshot(&repo.resolve("HEAD").ok()??).ok()?;
        let is_code = |path: &str| is_apple_source(path) && !path.ends_with(".h");
        Some(files.paths().ok()?.any(is_code))
    };
    app.mode == Mode::Fix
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
