//! The schema of `crashlane.toml`, held against the files that ship and against the real loader.

use std::{fs, path::Path, sync::LazyLock};

use crashlane_testkit::project_root;
use jsonschema::Validator;
use serde_json::Value;

use crate::support::crashlane;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let nowhere = tempfile::tempdir().unwrap();
    fs::write(nowhere.path().join("crashlane.toml"), "top = [").unwrap();
    crashlane(nowhere.path(), &["schema"]).run().expect(0).json()
});

/// What the schema has against a configuration.
pub fn complaints(text: &str) -> Vec<String> {
    static VALIDATOR: LazyLock<Validator> =
        LazyLock::new(|| jsonschema::validator_for(&SCHEMA).unwrap());
    let config: Value = toml::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    VALIDATOR.iter_errors(&config).map(|it| format!("{}: {it}", it.instance_path())).collect()
}

#[test]
fn the_defaults_the_example_and_the_docs_fit_the_schema() {
    let read = |path: &Path| fs::read_to_string(project_root().join(path)).unwrap();
    let mut texts =
        Vec::from(["config/defaults.toml", "examples/crashlane.toml"].map(|it| read(it.as_ref())));
    let docs =
        fs::read_dir(project_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in docs
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain(["README.md".into()])
    {
        let page = read(&page);
        let blocks = page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
        // The others are lists of cases or a team's rules, which have arrays of tables.
        texts.extend(
            blocks
                .filter(|block| !block.lines().any(|line| line.starts_with("[[")))
                .map(String::from),
        );
    }
    assert!(texts.len() > 15);
    for text in texts {
        assert_eq!(complaints(&text), [""; 0], "\n{text}");
    }
}

#[test]
fn every_key_is_described_and_shows_its_default() {
    fn undescribed(schema: &Value, path: &str) -> Vec<String> {
        let mut found = Vec::new();
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{key}");
            let text = inner["description"].as_str().unwrap_or_default();
            found.extend((text.is_empty() || text.contains("[`")).then(|| path.clone()));
            found.extend(undescribed(inner, &path));
        }
        let kinds = schema["anyOf"].as_array().into_iter().flatten();
        found.extend(kinds.flat_map(|kind| undescribed(kind, path)));
        found
    }
    let app = &SCHEMA["definitions"]["app"];
    assert_eq!([undescribed(&SCHEMA, ""), undescribed(app, "app")].concat(), [""; 0]);
    assert_eq!(SCHEMA["properties"]["limits"]["properties"]["turns"]["default"], 12);
    assert_eq!(app["properties"]["mode"]["default"], "fix");
}

#[test]
fn the_schema_and_the_loader_agree() {
    let accepted = [
        "",
        "serve.listen = '[::1]:80'\nci.macos = ['mac']",
        "limits.usd = 3\nmodel.prices.input = 0\nspending.day = 0",
        "slack = { channel = '#a', webhooks.'#b' = 'HOOK', mentions.apps.shop = ['U0123456789'] }",
        "apps.shop = { runbooks = 'docs', tag_pattern = 'v{version}+{build}', platform = 'react-native' }",
        "apps.shop.forge = { kind = 'forgejo', repo = 'a/b', api_url = 'https://a.example/api/v1' }",
        "app_defaults.forge = { kind = 'gitlab', repo = 'a/b' }\napps.shop.forge.repo = 'a/c'",
        "apps.shop.source = { kind = 'bigquery', project = 'p', table = 't', max_gib_billed = 1 }",
        "apps.shop.tests = { command = ['./t'], reports = '*.xml', env.A = 'b', fetch = false }",
    ];
    let refused = [
        "topp = 1",
        "top = -1",
        "top = '5'",
        "spending.run = -1",
        "serve.max_backlog = 0",
        "ci.linux = 'big'",
        "model.provider = 'other'",
        "sandbox.machine = 'open'",
        "delegate.stages = ['pr']",
        "delegate.tries = 0",
        "delegate = { agent = 'codex', env = ['KEY=value'] }",
        "slack.webhooks.'#a' = 'https://hooks.example/a'",
        "slack.mentions.apps.shop = ['@someone']",
        "apps.'a b' = {}",
        "app_defaults.lanes.max_lines = 1",
        "app_defaults.forge.kind = 'github'",
        "apps.shop.weight = 0",
        "apps.shop.mode = 'analyse'",
        "apps.shop.symbols = 1",
        "apps.shop.tag_pattern = 'v*'",
        "apps.shop.thresholds.window_days = 91",
        "apps.shop.thresholds.kinds = []",
        "apps.shop.tests.timeout_seconds = 0",
        "apps.shop.tests.checkout = '.'",
        "apps.shop.forge.repo = 'a/b'",
        "apps.shop.forge = { kind = 'gitea', repo = 'a/b' }",
        "apps.shop.source = { kind = 'sentry', organization = 'a' }",
        "apps.shop.source = { kind = 'files', path = 'a', app_id = 'b' }",
        "apps.shop.source = { kind = 'crashlytics', app_id = 'a', max_issues = 0 }",
    ];
    let folder = tempfile::tempdir().unwrap();
    let report = "java.lang.Error: x\n\tat a.B.c(B.java:1)\n";
    let cases = accepted.map(|text| (text, true)).into_iter().chain(refused.map(|it| (it, false)));
    for (text, is_valid) in cases {
        fs::write(folder.path().join("crashlane.toml"), text).unwrap();
        let ran = crashlane(folder.path(), &["triage", "-"]).input(report).run();
        assert_eq!(
            !ran.stderr.contains("error: crashlane.toml"),
            is_valid,
            "{text}\n{}",
            ran.stderr
        );
        assert_eq!(complaints(text).is_empty(), is_valid, "{text}\n{:?}", complaints(text));
    }
}
