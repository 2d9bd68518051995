//! How a run ends: with its result, however it got there.
//!
//! A signal is met on a thread of its own, because git, the classifier and waiting for a lock all
//! hold the runtime's only one.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
};

use anyhow::{Context, Result};
use clap::Args;
use crashlane_pipeline::{
    DiskFull, Pipeline, Run, RunKind, RunResult, Store, make_result_file, tell_of_stop,
    without_secrets,
};
use serde_json::{Value, json};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};

use crate::{assets, log, output::Output};

const STOPPED: u8 = 2;
pub const PANICKED: u8 = 101;
const INTERRUPTED: u8 = 130;
const TERMINATED: u8 = 143;

/// The option of every command that ends a run.
#[derive(Args)]
pub struct ResultArgs {
    /// Also write the run's result here, besides .crashlane/last-run.json
    #[arg(long, value_name = "FILE")]
    pub result: Option<PathBuf>,
}

/// Why a command could not do its work, and its exit status.
pub struct Stop {
    pub status: u8,
    pub cause: String,
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        let words = format!("{error:#}");
        let state = ENDING.get().map(|ending| ending.folder.join(".crashlane"));
        let full = state.and_then(|state| DiskFull::behind(&words, Some(&state)));
        let cause = match full.filter(|_| !error.is::<DiskFull>()) {
            Some(full) => format!("{full} ({words})"),
            None => words,
        };
        Self { status: STOPPED, cause }
    }
}

pub struct Ending {
    pub kind: RunKind,
    /// Holds the configuration.
    pub folder: PathBuf,
    /// Where else the result is wanted.
    pub copy: Option<PathBuf>,
    pub output: Output,
}

struct Watched {
    run: Run,
    store: Option<Store>,
    /// As it was printed.
    result: Option<RunResult>,
}

static ENDING: OnceLock<Ending> = OnceLock::new();
static WATCHED: Mutex<Option<Watched>> = Mutex::new(None);

pub fn runtime() -> Result<Runtime> {
    Builder::new_current_thread().enable_all().build().context("cannot start")
}

/// From now on, this process is a run and will leave a result.
pub fn begin(ending: Ending, run: Run) -> Result<()> {
    // After a kill, no result is better than last night's.
    for path in [make_result_file(&ending.folder).ok(), ending.copy.clone()].into_iter().flatten() {
        if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            let _ = fs::remove_file(path);
        }
    }
    // The others learn their run from what they are given.
    if matches!(ending.kind, RunKind::Run | RunKind::Fix) {
        log::set_run(&run.id);
    }
    ENDING.get_or_init(|| ending);
    *watched() = Some(Watched { run, store: None, result: None });
    let runtime = runtime()?;
    let signalled = {
        let _inside = runtime.enter();
        signalled()?
    };
    thread::spawn(move || process::exit(finish(Err(runtime.block_on(signalled))).into()));
    Ok(())
}

/// Drops `work` as soon as a run is signalled: what the signal did to its children is no result.
pub async fn unless_signalled(work: impl Future<Output = Result<u8, Stop>>) -> Result<u8, Stop> {
    let Some(Ok(signalled)) = ENDING.get().map(|_| signalled()) else { return work.await };
    tokio::select! {
        biased;
        stop = signalled => Err(stop),
        ended = work => ended,
    }
}

/// The result will tell of `run` as this pipeline has stored it.
pub fn watch(pipeline: &Pipeline, run: &Run) {
    log::set_run(&run.id);
    if let Some(watched) = watched().as_mut() {
        (watched.run, watched.store) = (run.clone(), Some(pipeline.store()));
    }
}

/// The result of a run that has done its work, for a command that shows or adds to it.
pub fn settle(result: RunResult) {
    if let Some(watched) = watched().as_mut() {
        watched.result = Some(result);
    }
}

/// Reports how any command has ended, and gives its exit status.
pub fn finish(ended: Result<u8, Stop>) -> u8 {
    static STATUS: OnceLock<u8> = OnceLock::new();
    // Only once: the other thread waits here, and gets the same answer.
    *STATUS.get_or_init(|| {
        log::silence_other_threads();
        let watched = watched().take();
        // First of all, so that work which goes on can neither store nor publish.
        let store = watched.as_ref().and_then(|watched| watched.store.as_ref()?.seize().ok());
        let (status, cause) = match ended {
            Ok(status) => (status, None),
            Err(Stop { status, cause }) => (status, Some(without_secrets(&cause))),
        };
        // A panic has told of itself.
        cause.iter().filter(|_| status != PANICKED).for_each(|cause| log::fatal(cause));
        let (Some(ending), Some(Watched { run, result, .. })) = (ENDING.get(), watched) else {
            return status;
        };
        let result = result.filter(|_| cause.is_none());
        let result = result
            .unwrap_or_else(|| RunResult::of(ending.kind, &run, store.as_ref(), status, cause));
        drop(store);
        ending.publish(&result)
    })
}

impl Ending {
    fn publish(&self, result: &RunResult) -> u8 {
        let (mut json, mut status) = (json!(result), result.exit_status);
        if let Some(Err(error)) = self.copy.as_ref().map(|path| write_copy(path, &json)) {
            log::error(&format!("{error:#}"));
            status = status.max(1);
            json["exit_status"] = status.into();
        }
        let kept = make_result_file(&self.folder).and_then(|path| write_whole(&path, &json));
        if let Err(error) = kept {
            tracing::warn!("cannot keep the run's result: {error:#}");
        }
        if let (RunKind::Run | RunKind::CiPublish, Some(cause)) = (self.kind, &result.error) {
            let _ = self.output.print(&json!({ "result": json }), |_| String::new());
            // Whoever pressed Ctrl-C knows.
            if status != INTERRUPTED
                && let Err(error) = self.tell_slack(result, cause)
            {
                tracing::warn!("cannot tell Slack that the run stopped: {error:#}");
            }
        }
        log::result(&json);
        status
    }

    fn tell_slack(&self, result: &RunResult, cause: &str) -> Result<()> {
        runtime()?.block_on(tell_of_stop(&self.folder, &assets(), &result.run, cause))
    }
}

fn watched() -> MutexGuard<'static, Option<Watched>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn signalled() -> Result<impl Future<Output = Stop> + use<>> {
    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        let (status, name) = tokio::select! {
            _ = term.recv() => (TERMINATED, "SIGTERM"),
            _ = int.recv() => (INTERRUPTED, "SIGINT"),
        };
        Stop { status, cause: format!("stopped by {name}; the next run goes on from the journal") }
    })
}

/// In place, as it may be a pipe or a device.
fn write_copy(path: &Path, json: &Value) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, format!("{json:#}\n"))).with_context(|| {
        format!("cannot write the result to {}; give --result a writable file", path.display())
    })
}

fn write_whole(path: &Path, json: &Value) -> Result<()> {
    let draft = path.with_extension(process::id().to_string());
    let written = fs::write(&draft, format!("{json:#}\n")).and_then(|()| fs::rename(&draft, path));
    Ok(written.inspect_err(|_| drop(fs::remove_file(draft)))?)
}
