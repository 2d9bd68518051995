//! What earlier releases stored must open whole.

use std::fs;

use crashlane_schema::{
    Body, CrashBatch, Decided, Patched, Payload, Proposed, Reproduced, TriageBatch,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{assert_says, crashlane, item, stored};

fn state_of_the_first_release() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(".crashlane")).unwrap();
    let database = rusqlite::Connection::open(folder.path().join(".crashlane/crashlane.db"));
    database.unwrap().execute_batch(include_str!("../released/0.1.0.sql")).unwrap();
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

fn assert_reads_whole<B: Body>(folder: &TempDir) {
    let query = format!("SELECT json FROM payloads WHERE schema = '{}'", B::SCHEMA);
    let payloads = stored(folder.path(), &query);
    assert!(!payloads.is_empty(), "{}", B::SCHEMA);
    for json in payloads {
        let old: Value = serde_json::from_str(&json).unwrap();
        let new = serde_json::to_value(Payload::<B>::from_json(old.clone()).unwrap()).unwrap();
        assert!(holds(&new, &old), "{new:#}");
    }
}

#[test]
fn every_payload_of_the_first_release_is_valid_and_loses_nothing() {
    let folder = state_of_the_first_release();
    assert_reads_whole::<CrashBatch>(&folder);
    assert_reads_whole::<TriageBatch>(&folder);
    assert_reads_whole::<Reproduced>(&folder);
    assert_reads_whole::<Patched>(&folder);
    assert_reads_whole::<Decided>(&folder);
    assert_reads_whole::<Proposed>(&folder);
}

#[test]
fn the_first_releases_database_still_gives_its_queue() {
    let folder = state_of_the_first_release();
    let queue = crashlane(folder.path(), &["queue", "--json"]).run().expect(0).json();
    assert_eq!(queue["items"].as_array().unwrap().len(), 4);
    let candidate = item(&queue, "DeliveryEstimate");
    assert_eq!([&candidate["lane"], &candidate["verdict"]], ["auto_approve_candidate", "proven"]);
    assert_says(&candidate["hypothesis"], "WEEKDAYS");
}
