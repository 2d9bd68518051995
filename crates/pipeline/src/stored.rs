//! Reads the state without ever creating, migrating or changing it.

use anyhow::{Result, bail};
use crashlane_fetcher::IssueRef;
use crashlane_queue::{Queue, Stats, Story};
use crashlane_schema::{AppName, CrashId};
use crashlane_store::{CrashRecord, Store};

use crate::{Config, pipeline::DATABASE};

pub fn queue_as_stored(config: &Config) -> Result<Queue> {
    Queue::load(&open(config)?)
}

pub fn stored_stats(config: &Config) -> Result<Stats> {
    Stats::load(&open(config)?)
}

pub fn stored_story(config: &Config, app: Option<&AppName>, name: &str) -> Result<Story> {
    let issue = IssueRef::parse(name);
    Story::load(&open(config)?, app, issue.as_ref().map_or(name.trim(), IssueRef::id))
}

/// The one crash whose id starts with `id`.
pub fn stored_crash(config: &Config, app: Option<&AppName>, id: &CrashId) -> Result<CrashRecord> {
    let mut found = open(config)?.crashes()?;
    found.retain(|CrashRecord { triage, .. }| {
        triage.crash.id.as_str().starts_with(id.as_str()) && app.is_none_or(|app| triage.is_of(app))
    });
    match <[_; 1]>::try_from(found) {
        Ok([record]) => Ok(record),
        Err(found) if found.is_empty() => bail!("no stored crash has the id {id}; list them"),
        Err(found) => bail!("{} crashes match {id}; give the whole id, and the app", found.len()),
    }
}

fn open(config: &Config) -> Result<Store> {
    let database = config.state_folder().join(DATABASE);
    if database.exists() { Store::read_only(&database) } else { Store::in_memory() }
}
