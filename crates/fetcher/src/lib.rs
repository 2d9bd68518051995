//! The Fetcher stage: reads crash reports, groups them into crashes and removes personal data.
//!
//! It reads the reports it is pointed at and the app's sources from git, writes nothing and uses
//! no network. A source yields events (`files`), each read by what it holds (`report`) and given
//! its app frames (`ownership`). Events become crashes in `group`, the one way out of this crate,
//! where their text passes through `scrub`.

mod event;
mod files;
mod fingerprint;
mod group;
mod libraries;
mod ownership;
mod report;
mod scrub;

use std::path::{Path, PathBuf};

use crashlane_checkout::Snapshot;
use crashlane_schema::{AppName, Crash, Failure, Platform};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use scrub::scrub;

/// Where an app's crashes come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Source {
    /// One report, or a folder of them.
    Files { path: PathBuf },
}

impl Source {
    /// Resolves relative paths against the configuration's folder.
    #[must_use]
    pub fn relative_to(self, base: &Path) -> Self {
        match self {
            Self::Files { path } => Self::Files { path: base.join(path) },
        }
    }
}

/// What is known of the app before its reports are read.
#[derive(Clone, Copy, Debug)]
pub struct App<'a> {
    pub name: &'a AppName,
    /// Overrides what the reports say.
    pub platform: Option<Platform>,
    /// The app's packages or binaries. When empty, they are worked out.
    pub prefixes: &'a [String],
    pub code: Option<&'a Snapshot>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fetched {
    /// In the order in which each was first read.
    pub crashes: Vec<Crash>,
    /// One for each report that could not be used.
    pub failures: Vec<Failure>,
}

/// The app's crashes. An error means that the source as a whole could not be read.
///
/// Files are read whatever their age, so the time plays no part for them.
pub async fn fetch(app: &App<'_>, source: &Source, _now: Timestamp) -> anyhow::Result<Fetched> {
    match source.clone() {
        Source::Files { path } => {
            let (name, platform) = (app.name.clone(), app.platform);
            let (prefixes, code) = (app.prefixes.to_vec(), app.code.cloned());
            tokio::task::spawn_blocking(move || {
                let app = App { name: &name, platform, prefixes: &prefixes, code: code.as_ref() };
                files::read_source(&app, &path)
            })
            .await?
        }
    }
}

/// The crashes in the given files and folders. `-` is standard input.
pub fn read_reports(app: &App<'_>, paths: &[PathBuf]) -> Fetched {
    files::read_paths(app, paths)
}

fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("the pattern is a constant that the tests compile")
}
