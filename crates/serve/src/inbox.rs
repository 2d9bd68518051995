//! The calls that were acknowledged and the jobs that they ask for, in a database of their own.

use std::{
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, Thread},
};

use anyhow::{Context, Result, bail};
use crashlane_pipeline::{Job, ServeSettings};
use crashlane_schema::AppName;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::sync::oneshot;

use crate::child::Order;

const FILE: &str = "inbox.db";
/// As inbox.sql sets it.
const VERSION: i64 = 1;
const DAY: i64 = 24 * 3600;
/// Beyond these, the oldest of the receipts that would last for months are forgotten.
const MOST_RECEIPTS: i64 = 200_000;

pub struct Inbox {
    connection: Mutex<Connection>,
    settings: ServeSettings,
    is_failing: AtomicBool,
}

/// What tells a call from every other.
pub struct Receipt {
    pub signature: [u8; 32],
    /// The sender's name for this attempt to deliver it, if it gives one.
    pub delivery: String,
    pub expires: i64,
}

pub struct Call {
    pub receipt: Receipt,
    pub jobs: Vec<Job>,
}

/// In rising order of what a call with several jobs is answered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Admission {
    Replayed,
    /// The same body, in another delivery.
    Retried,
    /// With a job that waits, runs or has just finished.
    Merged,
    Queued,
    Full,
}

pub struct Due {
    id: i64,
    calls: i64,
    pub tries: u32,
    pub order: Order,
}

pub enum Next {
    Retry {
        after_seconds: u32,
    },
    GiveUp(String),
    /// It is looked at again after this time, but only if another alert has come by then.
    AwaitAlert {
        seconds: u32,
    },
    /// Alerts for its issue start nothing for `quiet_seconds`.
    Finish {
        quiet_seconds: u32,
        was_a_run: bool,
    },
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

impl Inbox {
    pub fn open(state: &Path, settings: ServeSettings) -> Result<Self> {
        let connection = connect(&state.join(FILE))?.into();
        Ok(Self { connection, settings, is_failing: false.into() })
    }

    /// How many jobs are unfinished. An error while nothing can be written.
    pub fn backlog(&self) -> Result<u32> {
        // A proxy sends no call to a server that is failing, so no call would show its recovery.
        if self.is_failing.load(Ordering::Relaxed) {
            self.write(|change| {
                forget_the_past(change)?;
                change.pragma_update(None, "user_version", VERSION)
            })?;
        }
        let count = "SELECT count(*) FROM jobs WHERE is_finished = 0";
        Ok(self.connection().query_row(count, [], |row| row.get(0))?)
    }

    /// The job whose turn it is: people's before alerts, and no alert past the day's limit.
    pub fn due(&self) -> Result<Option<Due>> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(
            "SELECT id, tries, app, issue, is_by_hand, hint, given_up_for, calls FROM jobs
             WHERE is_finished = 0 AND due <= ?1
                 AND (is_by_hand OR (SELECT count(*) FROM runs WHERE time > ?2) < ?3)
             ORDER BY is_by_hand DESC, due, id LIMIT 1",
        )?;
        let values = params![now(), now() - DAY, self.settings.max_runs_per_day];
        let mut rows = query.query_and_then(values, |row| {
            let app = row.get_ref(2)?.as_str()?.parse()?;
            let job = Job { app, issue: row.get(3)?, is_by_hand: row.get(4)?, hint: row.get(5)? };
            let order = Order { job, given_up_for: row.get(6)? };
            anyhow::Ok(Due { id: row.get(0)?, calls: row.get(7)?, tries: row.get(1)?, order })
        })?;
        rows.next().transpose()
    }

    pub fn settle(&self, Due { id, calls, order, .. }: &Due, next: &Next) -> Result<()> {
        self.write(|change| match next {
            Next::Retry { after_seconds } => change.execute(
                "UPDATE jobs SET tries = tries + 1, due = ?2 + ?3 WHERE id = ?1",
                params![id, now(), after_seconds],
            ),
            Next::GiveUp(why) => {
                change.execute("UPDATE jobs SET given_up_for = ?2 WHERE id = ?1", params![id, why])
            }
            Next::AwaitAlert { seconds } => change.execute(
                "UPDATE jobs SET is_finished = (calls = ?4), hint = iif(calls = ?4, NULL, hint),
                     may_reopen = 1, due = ?2 + ?3 WHERE id = ?1",
                params![id, now(), seconds, calls],
            ),
            Next::Finish { .. } if order.job.is_by_hand => {
                change.execute("DELETE FROM jobs WHERE id = ?", [id])
            }
            Next::Finish { quiet_seconds, was_a_run } => {
                if *was_a_run {
                    change.execute("INSERT INTO runs VALUES (?)", [now()])?;
                }
                change.execute(
                    "UPDATE jobs SET is_finished = 1, may_reopen = 0, hint = NULL, given_up_for = NULL,
                         due = ?2 + ?3 WHERE id = ?1",
                    params![id, now(), quiet_seconds],
                )
            }
        })
        .map(drop)
    }

    fn admit_all(&self, calls: &[Call]) -> Result<Vec<Admission>> {
        self.write(|change| {
            forget_the_past(change)?;
            calls.iter().map(|call| self.admit(change, call)).collect()
        })
    }

    fn admit(&self, change: &Connection, call: &Call) -> rusqlite::Result<Admission> {
        let Receipt { signature, delivery, expires } = &call.receipt;
        let mut earlier =
            change.prepare_cached("SELECT delivery FROM receipts WHERE signature = ?")?;
        match earlier.query_row([signature], |row| row.get::<_, String>(0)).optional()? {
            Some(earlier) if earlier == *delivery => return Ok(Admission::Replayed),
            Some(_) => return Ok(Admission::Retried),
            None => {}
        }
        let mut admission = Admission::Merged;
        for job in &call.jobs {
            admission = admission.max(self.enter(change, job)?);
        }
        // A call that was turned away may come again.
        if admission != Admission::Full {
            let mut keep = change.prepare_cached("INSERT INTO receipts VALUES (?, ?, ?)")?;
            keep.execute(params![signature, delivery, expires])?;
        }
        Ok(admission)
    }

    fn enter(&self, change: &Connection, job: &Job) -> rusqlite::Result<Admission> {
        let Job { app, issue, is_by_hand, hint } = job;
        // A person's new hint is new work. An alert's is not.
        let mut merge = change.prepare_cached(
            "UPDATE jobs INDEXED BY jobs_by_issue SET calls = calls + 1,
                 hint = iif(is_finished AND may_reopen, ?4, hint),
                 is_finished = (is_finished AND NOT may_reopen)
             WHERE app = ?1 AND issue = ?2 AND is_by_hand = ?3 AND (NOT ?3 OR hint IS ?4)",
        )?;
        if merge.execute(params![app.as_str(), issue, is_by_hand, hint])? > 0 {
            return Ok(Admission::Merged);
        }
        // People are counted apart, so that a flood of alerts leaves them room.
        let mut add = change.prepare_cached(
            "INSERT INTO jobs (app, issue, is_by_hand, hint, due) SELECT ?1, ?2, ?3, ?4, ?5
             WHERE (SELECT count(*) FROM jobs WHERE is_finished = 0 AND is_by_hand = ?3) < ?6",
        )?;
        let most = self.settings.max_backlog.get();
        let added = add.execute(params![app.as_str(), issue, is_by_hand, hint, now(), most])?;
        Ok(if added > 0 { Admission::Queued } else { Admission::Full })
    }

    /// One transaction, which is on the disk when this returns.
    fn write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = self.connection();
        let written = connection.transaction().and_then(|change| {
            let result = work(&change)?;
            change.commit().map(|()| result)
        });
        self.is_failing.store(written.is_err(), Ordering::Relaxed);
        written.context("cannot write to .crashlane/inbox.db")
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let open = || {
        let connection = Connection::open(path)?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => {
                connection.execute_batch(concat!("BEGIN;", include_str!("inbox.sql"), "COMMIT;"))?
            }
            VERSION => {}
            _ => bail!("a newer crashlane wrote it; it is untouched, so upgrade crashlane"),
        }
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        connection.pragma_update(None, "fullfsync", true)?;
        Ok(connection)
    };
    open().with_context(|| format!("cannot open {}", path.display()))
}

/// Deletes the jobs for these issues, and leaves no earlier hint in the file or its log. A server
/// may be running.
pub fn forget(state: &Path, app: &AppName, issues: &[String]) -> Result<()> {
    let path = state.join(FILE);
    if !path.exists() {
        return Ok(());
    }
    let connection = connect(&path)?;
    let delete = || {
        // Nothing tells whose a Sentry short id is, and a finished job is no loss.
        connection.execute(
            "DELETE FROM jobs WHERE app = ?
             AND (issue IN (SELECT value FROM json_each(?)) OR (is_finished AND instr(issue, '-')))",
            [app.as_str(), &serde_json::to_string(issues)?],
        )?;
        connection.execute_batch("VACUUM")?;
        if connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            bail!("another program keeps reading it; end that and run this again");
        }
        Ok(())
    };
    delete().with_context(|| format!("cannot clear {}", path.display()))
}

fn forget_the_past(change: &Connection) -> rusqlite::Result<()> {
    let now = now();
    let delete = |rows: &str, limit: i64| change.prepare_cached(rows)?.execute([limit]);
    delete("DELETE FROM receipts WHERE expires < ?", now)?;
    delete("DELETE FROM runs WHERE time <= ?", now - DAY)?;
    delete("DELETE FROM jobs WHERE is_finished = 1 AND is_by_hand = 0 AND due <= ?", now)?;
    let mut oldest = change.prepare_cached(
        "DELETE FROM receipts
         WHERE rowid <= (SELECT max(rowid) FROM receipts) - ?1 AND +expires > ?2",
    )?;
    oldest.execute([MOST_RECEIPTS, now + DAY]).map(drop)
}

/// Stores calls on a thread of its own. Those that arrive together share one wait for the disk.
#[derive(Clone)]
pub struct Clerk(mpsc::Sender<(Call, oneshot::Sender<Admission>)>);

impl Clerk {
    pub fn start(inbox: Arc<Inbox>, worker: Thread) -> Self {
        // No longer than there are connections, since each waits for its answer.
        let (clerk, line) = mpsc::channel::<(Call, oneshot::Sender<Admission>)>();
        thread::spawn(move || {
            while let Ok(first) = line.recv() {
                let (calls, callers): (Vec<_>, Vec<_>) =
                    std::iter::once(first).chain(line.try_iter()).unzip();
                let admitted = inbox.admit_all(&calls);
                let admitted = admitted.inspect_err(|error| tracing::error!("{error:#}"));
                for (caller, admission) in callers.into_iter().zip(admitted.unwrap_or_default()) {
                    // The caller may have hung up.
                    let _ = caller.send(admission);
                    if admission == Admission::Queued {
                        worker.unpark();
                    }
                }
            }
        });
        Self(clerk)
    }

    /// None if it could not be stored.
    pub async fn admit(&self, call: Call) -> Option<Admission> {
        let (caller, answer) = oneshot::channel();
        self.0.send((call, caller)).ok()?;
        answer.await.ok()
    }
}
