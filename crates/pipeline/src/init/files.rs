//! The text that `init` writes. Whatever comes from the repository goes through [`quoted`], in
//! comments too, where a line end would otherwise start a setting.

use crashlane_pr::ForgeSettings;
use crashlane_schema::Platform;
use serde_json::{Value, json};

use super::{FoundApp, Initialised};
use crate::config::FILE;

const HEADER: &str = "\
# crashlane's settings. They hold no secret: keys and tokens come from the environment.
# `crashlane doctor` tries them, and docs/configuration.md lists every key.
";

const APP_DEFAULTS: &str = r#"# mode = "analyze"               # to explain crashes, and neither run nor change code
# lanes.monthly_revenue = 40000  # in yen; until it is set, no fix is an auto-approve candidate
"#;

const RULES: &str = r##"# What your team knows and crashlane cannot. Every part is optional; see docs/team-rules.md.

# The model reads these before each test and patch, so keep them short.
conventions = [
    # "New tests use fakes, and no mocking library.",
]

# Who hears of a module's crashes. With no `owners`, CODEOWNERS decides.
# [[modules]]
# paths = [FOLDER]
# owners = ["@example/checkout"]
# channel = "#checkout"

# A crash that keeps coming back. The note goes wherever the crash is shown.
# [[known]]
# when.frame = ["com.vendor.sdk."]
# note = "Inside the vendor's SDK, and reported to them."
# priority = 5
"##;

/// The most names that a comment lists.
const MOST_LISTED: usize = 6;

pub(super) fn configuration(found: &Initialised, repo: &str, rules: Option<&str>) -> String {
    let mut lines = vec![HEADER.to_owned(), "[app_defaults]".to_owned()];
    lines.push(format!("repo = {}", quoted(repo)));
    lines.extend(rules.map(|path| format!("rules = {}", quoted(path))));
    lines.push(match &found.forge {
        Some(forge) => format!("forge = {}", inline(&json!(forge))),
        None => "# Without a forge (github, gitlab or gitea), each fix is a local branch.\n\
                 # forge = { kind = \"github\", repo = \"OWNER/NAME\" }"
            .to_owned(),
    });
    lines.push(APP_DEFAULTS.to_owned());
    lines.extend(found.apps.iter().map(app));
    lines.join("\n")
}

fn app(app: &FoundApp) -> String {
    let FoundApp { name, build, .. } = app;
    let mut lines = vec![format!("[apps.{name}]")];
    for (what, names) in [("Modules", &build.modules), ("Flavours", &build.flavours)] {
        let shown = Vec::from_iter(names.iter().take(MOST_LISTED).map(|name| quoted(name)));
        match names.len() - shown.len() {
            _ if shown.is_empty() => {}
            0 => lines.push(format!("# {what}: {}", shown.join(", "))),
            more => lines.push(format!("# {what}: {} and {more} more", shown.join(", "))),
        }
    }
    lines.push(format!("platform = \"{}\"", app.framework.unwrap_or(build.platform)));
    if !app.app_prefixes.is_empty() {
        lines.push("# Frames outside these count as other people's code.".to_owned());
        lines.push(format!("app_prefixes = {}", inline(&json!(app.app_prefixes))));
    }
    lines.extend(app.tags.as_ref().map(|tags| {
        let (pattern, example) = (quoted(&tags.pattern), quoted(&tags.example));
        match tags.is_usual {
            true => {
                format!("# tag_pattern = {pattern}  # as in {example}, which is found without it")
            }
            false => format!("tag_pattern = {pattern}  # as in {example}"),
        }
    }));
    lines.extend(sources(app));
    lines.extend(build.scheme.as_ref().map(|scheme| {
        format!("# tests.scheme = {}  # without it, each crash's file decides", quoted(scheme))
    }));
    if build.runner.is_none() && !is_apples(app) {
        lines.push(
            r#"# tests = { command = ["./run-tests"], reports = "build/reports/*.xml" }"#
                .to_owned(),
        );
    }
    lines.extend(match build.platform {
        _ if build.is_library => None,
        Platform::Android => {
            Some(r#"# symbols = "mappings"  # a folder of each release's mapping.txt"#.to_owned())
        }
        _ => Some(r#"# symbols = "dsyms"  # a folder of each release's dSYMs"#.to_owned()),
    });
    lines.join("\n") + "\n"
}

fn is_apples(app: &FoundApp) -> bool {
    matches!(app.build.platform, Platform::Ios | Platform::Macos)
}

/// The likeliest, and the others as comments. Sentry is first, as Firebase may be there for push alone.
fn sources(app: &FoundApp) -> Vec<String> {
    let source = |table: Value| format!("source = {}", inline(&table));
    let mut choices = Vec::from_iter(app.sentry.iter().map(|it| {
        source(json!({
            "kind": "sentry", "organization": it.organization, "project": it.project, "api_url": it.api_url,
        }))
    }));
    choices.extend(app.firebase.iter().take(MOST_LISTED).map(|it| {
        let setting = source(json!({ "kind": "crashlytics", "app_id": it.app_id }));
        format!("{setting}  # {} in {}", quoted(&it.package), quoted(&it.project))
    }));
    choices.extend(app.firebase.first().map(|it| {
        let system = if is_apples(app) { "IOS" } else { "ANDROID" };
        let table = format!("{}_{system}", it.package.replace(['.', '-'], "_"));
        source(json!({ "kind": "bigquery", "project": it.project, "table": table }))
    }));
    if choices.is_empty() {
        let files = source(json!({ "kind": "files", "path": "crashes" }));
        return vec![format!("# {files}  # or crashlytics, bigquery or sentry")];
    }
    choices[1..].iter_mut().for_each(|line| line.insert_str(0, "# "));
    choices
}

pub(super) fn rules(apps: &[FoundApp]) -> String {
    let folder = apps.iter().map(|app| &*app.build.folder).find(|folder| !folder.is_empty());
    RULES.replace("FOLDER", &quoted(folder.unwrap_or("checkout/")))
}

pub(super) fn next_steps(found: &Initialised) -> Vec<String> {
    let names = |holds: &dyn Fn(&FoundApp) -> bool| {
        let names = found.apps.iter().filter(|app| holds(app)).map(|app| app.name.as_str());
        Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty())
    };
    let is_trial = |app: &FoundApp| app.firebase.first().is_some_and(|it| it.is_trial(&app.build));
    let mut steps = Vec::new();
    if !found.written.iter().any(|name| name == FILE) {
        steps.extend(
            found
                .apps
                .first()
                .map(|_| format!("Copy what you want of the above into your {FILE}.")),
        );
    } else {
        steps.extend([
            names(&|app| app.sentry.is_none() && app.firebase.is_empty()).map(|names| {
                format!("Set the `source` of {names} in {FILE}: no Firebase or Sentry project was found.")
            }),
            names(&|app| app.sentry.is_none() && is_trial(app)).map(|names| {
                format!("Check that the `source` of {names} is the released app: it looks like a debug or test one.")
            }),
            names(&|app| app.sentry.is_none() && app.firebase.len() > 1 && !is_trial(app)).map(|names| {
                format!("Check that the `source` of {names} is the released app: Firebase lists several.")
            }),
            names(&|app| app.build.runner.is_none() && !is_apples(app)).map(|names| {
                format!("Set `tests` for {names}, which neither Gradle nor Maven builds. Until then no fix is proven.")
            }),
            names(&|app| app.build.runner.is_none() && is_apples(app)).map(|names| {
                format!("Commit the generated Xcode project of {names}. Until then only fixes in its packages are proven.")
            }),
            Some("Set ANTHROPIC_API_KEY or OPENAI_API_KEY, for the model.".to_owned()),
            names(&|app| app.sentry.is_some()).map(|_| {
                "Set SENTRY_AUTH_TOKEN to a token with the scope event:read.".to_owned()
            }),
            names(&|app| app.sentry.is_none() && !app.firebase.is_empty()).map(|_| {
                "Sign in to Google with the role Firebase Crashlytics Viewer: run `gcloud auth \
                 application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.".to_owned()
            }),
            Some(match &found.forge {
                Some(ForgeSettings::Github { .. }) => "Set GITHUB_TOKEN, for draft pull requests.".to_owned(),
                Some(ForgeSettings::Gitlab { .. }) => "Set GITLAB_TOKEN, for draft merge requests.".to_owned(),
                Some(ForgeSettings::Gitea { .. }) => "Set GITEA_TOKEN, for draft pull requests.".to_owned(),
                None => format!("For pull requests, set `forge` in {FILE}: the remote `origin` names none that is known."),
            }),
            Some("For the morning queue in Slack, set SLACK_WEBHOOK_URL.".to_owned()),
        ].into_iter().flatten());
    }
    if !found.written.is_empty() {
        let verb = if found.forge.is_some() { "Commit and push" } else { "Commit" };
        steps.push(format!("{verb} {}.", found.written.join(" and ")));
    }
    steps.push("Run `crashlane doctor`.".to_owned());
    steps
}

/// A TOML string on one line, which shows whatever would not be seen.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => c.to_string(),
        _ => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

/// Strings, and lists and tables of them, on one line. A key with no value is left out.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(table) => {
            let set = table.iter().filter(|(_, value)| !value.is_null());
            let entries = set.map(|(key, value)| format!("{key} = {}", inline(value)));
            format!("{{ {} }}", Vec::from_iter(entries).join(", "))
        }
        text => quoted(text.as_str().unwrap_or_default()),
    }
}
