//! Promises about the repository itself: its layers, its schemas and its recorded demo.

use std::{fs, process::Command};

use crashlane_pipeline::RunResult;
use crashlane_testkit::project_root;
use serde_json::Value;

/// A crate may use those before it, but no stage may use another.
const ORDER: &[&str] = &[
    "schema",
    "trace",
    "store",
    "checkout",
    "versions",
    "agent",
    "proof",
    "fetcher",
    "classifier",
    "repro",
    "patch",
    "review",
    "pr",
    "rollout",
    "queue",
    "pipeline",
    "serve",
    "",
];
const STAGES: &[&str] = &["fetcher", "classifier", "repro", "patch", "review", "pr", "rollout"];

#[test]
fn dependencies_point_up_the_layers_and_no_stage_imports_another() {
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(project_root())
        .output();
    let metadata: Value = serde_json::from_slice(&metadata.unwrap().stdout).unwrap();
    let short = |name: &Value| {
        Some(name.as_str()?.strip_prefix("crashlane")?.trim_start_matches('-').to_owned())
    };
    let rank = |name: &str| {
        ORDER
            .iter()
            .position(|known| *known == name)
            .unwrap_or_else(|| panic!("{name} has no layer, or ships"))
    };

    let mut edges = 0;
    for package in metadata["packages"].as_array().unwrap() {
        let user = short(&package["name"]).unwrap();
        let shipped = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"] != "dev");
        for used in shipped
            .filter_map(|dependency| short(&dependency["name"]))
            .filter(|_| user != "testkit")
        {
            assert!(rank(&used) < rank(&user), "{user} uses {used}");
            assert!(!(STAGES.contains(&&*user) && STAGES.contains(&&*used)), "{user} uses {used}");
            edges += 1;
        }
    }
    assert!(edges > ORDER.len());
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    let defaults = fs::read_to_string(project_root().join("config/defaults.toml")).unwrap();
    let config = ("config", crashlane_pipeline::config_schema(&defaults).unwrap());
    for (name, schema) in
        crashlane_schema::json_schemas().into_iter().chain([RunResult::schema(), config])
    {
        let path = project_root().join(format!("schemas/{name}.json"));
        let generated = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        assert!(
            fs::read_to_string(path).is_ok_and(|published| published == generated),
            "{name} has drifted: run UPDATE_SCHEMAS=1 cargo test schemas"
        );
    }
}
