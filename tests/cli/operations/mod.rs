//! What an unattended machine relies on: the log, the result, secrets, and state that stays in hand.

mod endings;
mod retention;
mod secrets;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::support::shop::Shop;

fn last_run(shop: &Shop) -> Value {
    serde_json::from_slice(&fs::read(shop.folder().join(".crashlane/last-run.json")).unwrap())
        .unwrap()
}

fn json_lines(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The files under `path` that hold `text`.
pub fn holding(path: &Path, text: &str) -> Vec<PathBuf> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| holding(&entry.unwrap().path(), text)).collect();
    }
    let holds = String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text);
    Vec::from_iter(holds.then(|| path.to_owned()))
}
