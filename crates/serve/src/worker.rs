//! Takes the inbox's jobs one at a time, and decides what becomes of each.

use std::{
    process::Command,
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle, Thread},
    time::{Duration, Instant},
};

use crashlane_pipeline::{Handled, ServeSettings};

use crate::{
    child,
    inbox::{Due, Inbox, Next},
};

/// An issue below its thresholds may soon pass them, so later alerts are not put off for long.
const QUIET_BELOW_THRESHOLDS: u32 = 15 * 60;
const REST_AFTER_ERROR: Duration = Duration::from_secs(30);

pub struct Worker {
    thread: JoinHandle<()>,
    /// Once it is set, no job starts, and one that is under way is parked at that time.
    deadline: Arc<OnceLock<Instant>>,
}

impl Worker {
    pub fn start(
        inbox: Arc<Inbox>,
        settings: ServeSettings,
        command: impl Fn() -> Command + Send + 'static,
    ) -> Self {
        let deadline = Arc::new(OnceLock::new());
        let stop = Arc::clone(&deadline);
        let thread = thread::spawn(move || {
            while stop.get().is_none() {
                match inbox.due() {
                    Ok(Some(due)) => work(&inbox, &settings, command(), &due, &stop),
                    Ok(None) => thread::park_timeout(Duration::from_secs(1)),
                    Err(error) => rest_after(&error, &stop),
                }
            }
        });
        Self { thread, deadline }
    }

    /// Unparking it makes it look at the inbox.
    pub fn thread(&self) -> Thread {
        self.thread.thread().clone()
    }

    /// Returns what waits for it to have stopped.
    pub fn stop_within(self, grace: Duration) -> impl FnOnce() + Send {
        self.deadline.get_or_init(|| Instant::now() + grace);
        self.thread.thread().unpark();
        move || self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn work(
    inbox: &Inbox,
    settings: &ServeSettings,
    command: Command,
    due: &Due,
    deadline: &OnceLock<Instant>,
) {
    let job = &due.order.job;
    tracing::info!("{job}: starting");
    let is_out_of_time = || deadline.get().is_some_and(|&end| Instant::now() >= end);
    let handled = match child::run(command, &due.order, is_out_of_time) {
        Ok(handled) => handled,
        // A service manager may have signalled the child too, which is no fault of the job.
        Err(_) if deadline.get().is_some() => {
            let (mark, decision) = ("decision", "parked");
            tracing::info!(mark, decision, "{job}: parked until the next start");
            return;
        }
        Err(error) => Handled::Interrupted(format!("{error:#}")),
    };
    let next = next(due, handled, settings);
    // On a full disk, doing the job again would tell the team again, twice a minute.
    while let Err(error) = inbox.settle(due, &next) {
        rest_after(&error, deadline);
        if deadline.get().is_some() {
            break;
        }
    }
}

fn rest_after(error: &anyhow::Error, deadline: &OnceLock<Instant>) {
    tracing::error!("{error:#}");
    if deadline.get().is_none() {
        thread::park_timeout(REST_AFTER_ERROR);
    }
}

fn next(due: &Due, handled: Handled, settings: &ServeSettings) -> Next {
    let (job, quiet) = (&due.order.job, settings.quiet_seconds);
    let settled = |words: &str| {
        tracing::info!(mark = "decision", decision = "settled", "{job}: {words}");
    };
    let finish = |words: &str, was_a_run| {
        settled(words);
        Next::Finish { quiet_seconds: quiet, was_a_run }
    };
    let delay = settings.retry_seconds.get(due.tries as usize).copied();
    let retry = |why: &str, after_seconds| {
        tracing::warn!("{job}: {why}; trying again in {after_seconds} seconds");
        Next::Retry { after_seconds }
    };
    match (handled, delay) {
        // It counts as a run, so that a broken source cannot flood the channel.
        _ if due.order.given_up_for.is_some() => finish("given up", true),
        (Handled::Done, _) => finish("finished", true),
        (Handled::Passed, _) => finish("finished before, or not one to take up", false),
        (Handled::BelowThresholds, _) => {
            settled("below the app's thresholds");
            Next::AwaitAlert { seconds: quiet.min(QUIET_BELOW_THRESHOLDS) }
        }
        (Handled::NoEvents, Some(delay)) => retry("the source has no event of it yet", delay),
        // Usual for an issue of another environment, so the team is not told.
        (Handled::NoEvents, None) => finish("still no event; left to the nightly run", false),
        (Handled::Interrupted(why), Some(delay)) => retry(&why, delay),
        // A person is waiting, and may only have mistyped.
        (Handled::Failed(why), Some(delay)) if !job.is_by_hand => retry(&why, delay),
        (Handled::Failed(why) | Handled::Interrupted(why), _) => {
            tracing::error!("{job}: {why}");
            Next::GiveUp(why)
        }
    }
}
