//! Fakes and fixtures for crashlane's tests. Nothing here ships.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

pub mod app_store;
pub mod bigquery;
pub mod crash_service;
pub mod forge;
pub mod git;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod google;
pub mod maven;
pub mod model;
pub mod play;
pub mod relay;
pub mod samples;
pub mod server;
pub mod slack;

use std::{
    env,
    path::{Path, PathBuf},
};

/// The root of this repository.
pub fn project_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

/// The installation that `scripts/test` names in `variable`.
pub fn installed(variable: &str, name: &str) -> PathBuf {
    let cache = env::home_dir().unwrap().join(".cache/crashlane");
    let program = env::var_os(variable).map_or(cache.join(name), PathBuf::from).canonicalize();
    let program = program.expect("run scripts/test, which installs Gradle and Kotlin");
    program.ancestors().nth(2).unwrap().to_owned()
}

/// The text of the class table that the binary embeds.
pub fn class_table() -> String {
    std::fs::read_to_string(project_root().join("config/classes.toml")).unwrap()
}

/// A file of the reference data beside the repository. Its absence is reported, so that a test
/// which then skips does so visibly.
pub fn shared(path: &str) -> Option<PathBuf> {
    use std::io::Write;
    let full = project_root().join("../shared").join(path);
    if !full.exists() {
        // Written past the test harness, which hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "SKIPPED: a check that needs ../shared/{path}");
        return None;
    }
    Some(full)
}
