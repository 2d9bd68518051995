//! `crashlane prune` and `crashlane forget`, over everything in the state folder.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::Repo;
use crashlane_fetcher::IssueRef;
use crashlane_proof::Scratch;
use crashlane_queue::find_crash;
use crashlane_schema::{AppName, CrashKey};
use crashlane_store::{CrashRecord, PrunedRows, Store};
use jiff::Timestamp;
use serde::Serialize;
use walkdir::WalkDir;

use crate::{
    Config,
    effects::is_watched,
    pipeline::{DATABASE, wait_for_lock},
    replay::OWN_DATABASE,
    result::RESULT_FILE,
};

/// A shorter start of an id is more likely a slip, or the number of an issue that is not stored.
const SHORTEST_START: usize = 6;

#[derive(Serialize)]
pub struct Pruned {
    pub dry_run: bool,
    pub before: Timestamp,
    #[serde(flatten)]
    pub rows: PrunedRows,
    /// Backtest cases and `replays.db`, which go whole.
    pub files: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Forgotten {
    #[serde(flatten)]
    pub key: CrashKey,
    /// Its pull requests and branches, which crashlane leaves where they are.
    pub left: Vec<String>,
    /// Unsent Slack messages that went with it.
    pub dropped_messages: usize,
}

/// Deletes the work from before `before` that nothing needs any more.
pub fn prune(config: &Config, before: Timestamp, now: Timestamp, dry_run: bool) -> Result<Pruned> {
    let state = config.state_folder();
    let database = state.join(DATABASE);
    let is_writing = !dry_run && state.exists();
    let _alone = is_writing.then(|| locks(&state)).transpose()?;
    let store = match (database.exists(), dry_run) {
        (false, _) => Store::in_memory()?,
        (true, true) => Store::upgraded(&database)?,
        (true, false) => Store::open(&database)?,
    };
    let is_old = |path: &PathBuf| {
        let entries = WalkDir::new(path).into_iter().flatten();
        let times = entries.filter_map(|entry| entry.metadata().ok()?.modified().ok());
        times.max().is_some_and(|latest| Timestamp::try_from(latest).is_ok_and(|it| it < before))
    };
    let mut files = entries(&state.join("backtest/cases"));
    files.retain(is_old);
    // After a kill, its latest changes are in its log.
    let replays = ["", "-wal", "-shm"].map(|end| state.join(format!("{OWN_DATABASE}{end}")));
    let replays = Vec::from_iter(replays.into_iter().filter(|path| path.exists()));
    if replays.iter().all(is_old) {
        files.extend(replays);
    }

    // Files first: on a full disk, the database needs their room to change at all.
    if is_writing {
        Scratch::sweep();
        Scratch::sweep_in(&state);
        files.iter().chain([&state.join("backtest/copies")]).try_for_each(|path| remove(path))?;
        for mirror in entries(&state.join("repos")).iter().filter(|path| path.is_dir()) {
            if let Err(error) = Repo::tidy_unless_leased(mirror) {
                tracing::warn!("cannot tidy {}: {error:#}", mirror.display());
            }
        }
    }
    // A fix's effect is measured against the counts of the night that it was proposed.
    let watched = store.proposals(None)?.into_iter().filter(|record| is_watched(record, now));
    let baselines = Vec::from_iter(watched.map(|record| record.first_run));
    let rows = store.prune(before, &baselines, dry_run)?;
    if is_writing {
        store.compact()?;
    }
    Ok(Pruned { dry_run, before, rows, files })
}

/// Deletes all that is stored of the crash that `name` is the id, a branch or an issue of.
/// `forget_calls` is given the state folder, and the crash's app and issues.
pub fn forget(
    config: &Config,
    app: Option<&AppName>,
    name: &str,
    forget_calls: impl Fn(&Path, &AppName, &[String]) -> Result<()>,
) -> Result<Forgotten> {
    let state = config.state_folder();
    ensure!(state.exists(), "crashlane has stored nothing here; run this beside crashlane.toml");
    let _alone = locks(&state)?;
    let store = Store::open(&state.join(DATABASE))?;
    let mut cases = Vec::new();
    for folder in entries(&state.join("backtest/cases")) {
        let database = folder.join(".crashlane").join(DATABASE);
        cases.extend(database.exists().then_some((folder, database)));
    }

    let issue = IssueRef::parse(name);
    let name = issue.as_ref().map_or(name.trim(), IssueRef::id);
    let in_cases = || {
        let stores = cases.iter().filter_map(|(_, database)| Store::upgraded(database).ok());
        stores.filter_map(|case| find_crash(&case, app, name).ok()).next()
    };
    let (key, title) = match find_crash(&store, app, name).or_else(|it| in_cases().ok_or(it)) {
        Ok(CrashRecord { triage, .. }) => {
            let (id, issues) = (&triage.crash.id, &triage.crash.issues);
            ensure!(
                name.len() >= SHORTEST_START || issues.iter().any(|issue| issue == name),
                "no stored crash has the issue {name:?}; to forget crash {id}, give at least \
                 {SHORTEST_START} characters of its id"
            );
            // First, as nothing will know its issues afterwards.
            triage.concerns().try_for_each(|app| forget_calls(&state, app, issues))?;
            (triage.key(), Some(triage.crash.title()))
        }
        // An earlier call may have been cut short.
        Err(error) => (forgotten_as(config, &store, app, name)?.ok_or(error)?, None),
    };
    let proposals = store.proposals(Some(&key.app))?.into_iter().map(|it| it.outcome.body);
    let own = proposals.filter(|it| it.triage.key() == key).filter_map(|it| it.proposal);
    let left = own.map(|proposal| proposal.url.unwrap_or(proposal.branch)).collect();

    let replays = state.join(OWN_DATABASE);
    if replays.exists() {
        let replays = Store::open(&replays)?;
        replays.forget(&key, title.as_deref())?;
        replays.compact()?;
    }
    let dropped_messages = store.forget(&key, title.as_deref())?;
    for (folder, database) in cases {
        let crashes = Store::upgraded(&database)?.first_sightings()?;
        if crashes.iter().any(|seen| seen.key == key) {
            remove(&folder)?;
        }
    }
    remove(&state.join("backtest/copies"))?;
    Scratch::sweep_in(&state);
    for file in entries(&state.join("proposals").join(key.app.as_str())) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if name.split(['.', '-']).next() == Some(key.crash.as_str()) {
            remove(&file)?;
        }
    }
    // It may quote an error that quotes the crash.
    let result = state.join(RESULT_FILE);
    if fs::read_to_string(&result).is_ok_and(|text| text.contains(key.crash.as_str())) {
        remove(&result)?;
    }
    store.compact()?;
    Ok(Forgotten { key, left, dropped_messages })
}

/// Lets a forgotten crash be taken in again.
pub fn readmit(config: &Config, app: Option<&AppName>, id: &str) -> Result<CrashKey> {
    let database = config.state_folder().join(DATABASE);
    let store = if database.exists() { Store::open(&database)? } else { Store::in_memory()? };
    let key = forgotten_as(config, &store, app, id.trim())?;
    let key =
        key.with_context(|| format!("no forgotten crash has the id {id:?}; give it whole"))?;
    store.readmit(&key)?;
    Ok(key)
}

fn forgotten_as(
    config: &Config,
    store: &Store,
    app: Option<&AppName>,
    id: &str,
) -> Result<Option<CrashKey>> {
    let mut keys = store.forgotten()?;
    let is_of = |key: &CrashKey, app: &AppName| key.app == *app || config.cascades(app, &key.app);
    keys.retain(|key| key.crash.as_str() == id && app.is_none_or(|app| is_of(key, app)));
    ensure!(keys.len() <= 1, "several apps have forgotten {id}; add --app");
    Ok(keys.into_iter().next())
}

/// Waits for runs, backtests and whatever is sending to Slack.
fn locks(state: &Path) -> Result<Vec<File>> {
    let paths = ["lock", "slack.lock", "backtest/lock"].map(|name| state.join(name));
    let present = paths.iter().filter(|path| path.parent().is_some_and(Path::exists));
    present.map(|path| wait_for_lock(path)).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    paths
}

fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot delete {}", path.display())),
    }
}
