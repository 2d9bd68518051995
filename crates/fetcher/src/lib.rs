//! The Fetcher stage: reads crashes, restores their symbols, groups them and removes personal data.
//!
//! It reads the source that it is pointed at, symbol files, and the app's sources from git. It
//! writes nothing. A `source` yields events, each read by what it holds (`report`), and hands them
//! to the `intake`, which applies `symbols`, marks the app's frames (`ownership`) and groups them.
//! Crashes leave through `redact` alone.

mod event;
mod export_row;
mod extract;
mod fingerprint;
mod group;
mod intake;
mod libraries;
mod ownership;
mod redact;
mod report;
mod scrub;
mod settings;
mod source;
mod stamp;
mod symbols;
mod tally;
mod watch;

use std::path::PathBuf;

use crashlane_checkout::Snapshot;
use crashlane_schema::{AppName, Census, Crash, Failure, Outage, Platform};
use jiff::Timestamp;

use crate::{intake::Intake, settings::TREND_DAYS, source::Unavailable};
pub use crate::{
    ownership::{Build, Libraries, Packages, dart_package},
    scrub::scrub,
    settings::{Allow, Thresholds},
    source::{
        Env, IssueRef, Source,
        google::{Google, identity as google_identity},
    },
    watch::Watch,
};

/// What is known of the app before its reports are read.
#[derive(Clone, Copy, Debug)]
pub struct App<'a> {
    pub name: &'a AppName,
    /// Overrides what the reports say.
    pub platform: Option<Platform>,
    /// The app's packages or binaries. When empty, they are worked out.
    pub prefixes: &'a [String],
    pub code: Option<&'a Snapshot>,
    pub thresholds: &'a Thresholds,
    pub allow: &'a Allow,
    /// Mapping files and dSYMs, or folders of them.
    pub symbols: &'a [PathBuf],
    /// With these, a crash in one of them is marked as that library's.
    pub libraries: Option<&'a dyn Libraries>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fetched {
    /// In the order in which each was first read.
    pub crashes: Vec<Crash>,
    /// One for each report that could not be used.
    pub failures: Vec<Failure>,
    /// Only [`fetch`] takes one.
    pub census: Option<Census>,
}

/// The app's crashes that reach its thresholds. An error means that the source as a whole could
/// not be read, or cannot be trusted to be complete.
pub async fn fetch(
    app: &App<'_>,
    source: &Source,
    watches: &[Watch],
    now: Timestamp,
    env: Env<'_>,
) -> anyhow::Result<Fetched> {
    Ok(source.read(app, watches, now, env, None).await?.finish_with_census())
}

/// What [`sample`] read.
pub struct Sampled {
    pub fetched: Fetched,
    /// The symbol files that could not be used, which are not among its failures.
    pub symbol_problems: Vec<String>,
}

/// As [`fetch`], for a person who is waiting: only a service's most urgent issues are read, and no
/// outage is sat out.
pub async fn sample(
    app: &App<'_>,
    source: &Source,
    now: Timestamp,
    env: Env<'_>,
) -> anyhow::Result<Sampled> {
    let mut intake = Intake::new(app, Some(app.thresholds.service_window(now)));
    intake.is_sample = true;
    source.read_into(&mut intake, now, env, None).await.map_err(|error| {
        if error.is::<Unavailable>() { Outage(format!("{error:#}")).into() } else { error }
    })?;
    let symbol_problems = intake.take_symbol_problems();
    Ok(Sampled { fetched: intake.finish_with_census(), symbol_problems })
}

/// The crashes under one issue, whatever its state and the thresholds, in the longest window.
pub async fn fetch_issue(
    app: &App<'_>,
    source: &Source,
    issue: &IssueRef,
    now: Timestamp,
    env: Env<'_>,
) -> anyhow::Result<Fetched> {
    let thresholds = Thresholds { window_days: Some(TREND_DAYS), ..Thresholds::default() };
    let app = App { thresholds: &thresholds, ..*app };
    let fetched = source.read(&app, &[], now, env, Some(issue.id())).await?.finish();
    anyhow::ensure!(
        !fetched.crashes.is_empty() || !fetched.failures.is_empty(),
        "the source of {} has no event of {} issue {} in the last {TREND_DAYS} days; check the id \
         and the app",
        app.name,
        issue.service(),
        issue.id()
    );
    Ok(fetched)
}

/// The crashes under one issue that reach the app's thresholds. None if the source has no event of
/// it in their window.
pub async fn fetch_alerted(
    app: &App<'_>,
    source: &Source,
    issue: &IssueRef,
    now: Timestamp,
    env: Env<'_>,
) -> anyhow::Result<Option<Fetched>> {
    let mut fetched = source.read(app, &[], now, env, Some(issue.id())).await?.finish();
    if fetched.crashes.is_empty() && !fetched.failures.is_empty() {
        anyhow::bail!("{}", fetched.failures[0].message);
    }
    let has_events = fetched.crashes.iter().any(|crash| crash.impact.events > 0);
    fetched.crashes.retain(|crash| app.thresholds.admit(crash));
    Ok(has_events.then_some(fetched))
}

/// The crashes in the given files and folders, whatever the thresholds. `-` is standard input.
pub fn read_reports(app: &App<'_>, paths: &[PathBuf]) -> Fetched {
    let mut intake = Intake::new(app, None);
    source::files::read_paths(&mut intake, paths);
    intake.finish()
}

fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("the pattern is a constant that the tests compile")
}
