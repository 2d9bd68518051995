//! What earlier releases stored must open whole, and their prompts must still load.

use std::fs;

use crashlane_schema::{
    Body, Cascade, CrashBatch, Decided, FollowUp, Patched, Payload, Proposed, Reproduced, Rollout,
    TriageBatch, json_schemas,
};
use crashlane_testkit::project_root;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{assert_says, crashlane, item, stored};

/// Each has its database and its prompts in `tests/released`.
const RELEASES: &[&str] = &["0.1.0", "0.2.0", "0.3.0"];
/// Schemas that no release has written yet. The release that does freezes them, and empties this.
const UNRELEASED: &[&str] = &[];

fn state_of(release: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(".crashlane")).unwrap();
    let dump = fs::read_to_string(project_root().join(format!("tests/released/{release}.sql")));
    let database = rusqlite::Connection::open(folder.path().join(".crashlane/crashlane.db"));
    database.unwrap().execute_batch(&dump.unwrap()).unwrap();
    folder
}

fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().all(|(key, old)| holds(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

fn read_and_written(old: &Value) -> Value {
    fn through<B: Body>(old: &Value) -> Value {
        serde_json::to_value(Payload::<B>::from_json(old.clone()).unwrap()).unwrap()
    }
    match old["schema"].as_str().unwrap() {
        CrashBatch::SCHEMA => through::<CrashBatch>(old),
        TriageBatch::SCHEMA => through::<TriageBatch>(old),
        Reproduced::SCHEMA => through::<Reproduced>(old),
        Patched::SCHEMA => through::<Patched>(old),
        Decided::SCHEMA => through::<Decided>(old),
        Proposed::SCHEMA => through::<Proposed>(old),
        FollowUp::SCHEMA => through::<FollowUp>(old),
        Cascade::SCHEMA => through::<Cascade>(old),
        Rollout::SCHEMA => through::<Rollout>(old),
        other => panic!("{other} was released, so name the type that reads it here"),
    }
}

#[test]
fn every_released_schema_has_a_frozen_payload_and_each_loses_nothing() {
    let mut frozen = Vec::new();
    for release in RELEASES {
        let folder = state_of(release);
        crashlane(folder.path(), &["queue"]).run().expect(0);
        let query = "SELECT json FROM payloads UNION ALL SELECT json FROM rollouts";
        for json in stored(folder.path(), query) {
            let old: Value = serde_json::from_str(&json).unwrap();
            let new = read_and_written(&old);
            assert!(holds(&new, &old), "{release}: {new:#}");
            frozen.push(old["schema"].clone());
        }
    }
    for (schema, _) in json_schemas() {
        assert_ne!(
            frozen.contains(&schema.into()),
            UNRELEASED.contains(&schema),
            "{schema} must be either frozen in tests/released or listed as UNRELEASED"
        );
    }
}

#[test]
fn the_first_releases_database_still_gives_its_queue() {
    let folder = state_of("0.1.0");
    let queue = crashlane(folder.path(), &["queue", "--json"]).run().expect(0).json();
    assert_eq!(queue["items"].as_array().unwrap().len(), 4);
    let candidate = item(&queue, "DeliveryEstimate");
    assert_eq!([&candidate["lane"], &candidate["verdict"]], ["auto_approve_candidate", "proven"]);
    assert_says(&candidate["hypothesis"], "WEEKDAYS");
}

#[test]
fn the_second_releases_database_keeps_every_row_and_tells_of_its_merge() {
    let folder = state_of("0.2.0");
    let tables = stored(folder.path(), "SELECT name FROM sqlite_schema WHERE type = 'table'");
    let count = |table| stored(folder.path(), &format!("SELECT '' FROM {table}")).len();
    let rows = || Vec::from_iter(tables.iter().map(count));
    let before = rows();
    let json = |args: &[&str]| crashlane(folder.path(), args).run().expect(0).json();

    let queue = json(&["queue", "--json"]);

    assert!(!before.contains(&0) && rows() == before, "{tables:?}: {before:?}");
    assert_eq!(item(&queue, "StoreLayout")["verdict"], "skipped");
    assert_says(&queue["news"], "It was merged as it was.");
    assert_says(&queue["failures"], "notes.txt");
    assert_eq!(json(&["stats", "--json"])["total"]["proposals"], 2);
    let story = json(&["show", "f715fc757d0d", "--json"]);
    assert_says(&story["transcript"], "WEEKDAYS");
    assert_says(&story["follow_ups"], "merged");
}

#[test]
fn the_third_releases_database_still_has_its_cascade_and_its_rollout() {
    let folder = state_of("0.3.0");
    let json = |args: &[&str]| crashlane(folder.path(), args).run().expect(0).json();
    assert_eq!(json(&["queue", "--json"])["rollouts"][0]["percent"], 10.0);
    assert_says(&json(&["show", "2fbf9826fa97", "--json"])["cascades"], "1.2.4");
}

#[test]
fn a_copy_of_any_releases_prompts_passes_the_check() {
    let folder = tempfile::tempdir().unwrap();
    for release in RELEASES {
        let prompts = project_root().join(format!("tests/released/prompts-{release}"));
        crashlane(folder.path(), &["prompts", "check", prompts.to_str().unwrap()]).run().expect(0);
    }
}
