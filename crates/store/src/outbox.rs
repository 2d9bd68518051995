//! Messages for Slack, from before they are sent, and what they have told.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use crashlane_schema::{CrashKey, Failure, RunId};
use jiff::Timestamp;
use rusqlite::params;
use serde_json::Value;

use crate::Store;

/// A message and those that continue it.
pub struct Thread {
    /// None for the digest's channel.
    pub channel: Option<String>,
    pub messages: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LetterId(pub(crate) i64);

/// A message that has not been sent.
#[derive(Debug)]
pub struct Letter {
    pub id: LetterId,
    pub written: Timestamp,
    pub channel: Option<String>,
    pub message: Value,
    /// Requests that may or may not have posted it.
    pub doubts: u32,
}

/// The runs that first saw a crash, and that last finished it.
pub struct CrashRuns {
    pub seen: RunId,
    pub finished: Option<RunId>,
}

impl Store {
    /// Notes that what `run` does is owed to Slack, even if it never gets to send.
    pub fn announce(&self, run: &RunId) -> Result<()> {
        let enter = "INSERT OR IGNORE INTO announced_runs VALUES (?)";
        Ok(self.connection().execute(enter, [run.as_str()]).map(drop)?)
    }

    pub fn announced_runs(&self) -> Result<BTreeSet<RunId>> {
        let connection = self.connection();
        let mut query = connection.prepare("SELECT run FROM announced_runs")?;
        query.query_and_then([], |row| Ok(row.get_ref(0)?.as_str()?.parse()?))?.collect()
    }

    pub fn told(&self) -> Result<HashSet<String>> {
        let connection = self.connection();
        let mut query = connection.prepare("SELECT fact FROM told")?;
        query.query_and_then([], |row| Ok(row.get(0)?))?.collect()
    }

    pub fn crash_runs(&self) -> Result<HashMap<CrashKey, CrashRuns>> {
        let connection = self.connection();
        let mut query = connection.prepare(
            "SELECT ledger.app, ledger.crash, first_run, run FROM ledger
             LEFT JOIN payloads ON payloads.id = outcome",
        )?;
        let rows = query.query_and_then([], |row| {
            let text = |column| anyhow::Ok(row.get_ref(column)?.as_str()?);
            let key = CrashKey { app: text(0)?.parse()?, crash: text(1)?.parse()? };
            let finished = row.get_ref(3)?.as_str_or_null()?.map(str::parse).transpose()?;
            Ok((key, CrashRuns { seen: text(2)?.parse()?, finished }))
        })?;
        rows.collect()
    }

    /// The failures of `run` and of every later one, oldest first.
    pub fn failures_from(&self, run: &RunId) -> Result<Vec<(RunId, Failure)>> {
        let connection = self.connection();
        let mut query =
            connection.prepare("SELECT run, json FROM failures WHERE run >= ? ORDER BY id")?;
        let rows = query.query_and_then([run.as_str()], |row| {
            let failure = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
            Ok((row.get_ref(0)?.as_str()?.parse()?, failure))
        })?;
        rows.collect()
    }

    /// One transaction, so that a fact counts as told exactly when its message is kept.
    pub fn tell(&self, facts: &[String], threads: &[Thread], now: Timestamp) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction()?;
        for fact in facts {
            change.prepare_cached("INSERT OR IGNORE INTO told VALUES (?)")?.execute([fact])?;
        }
        for Thread { channel, messages } in threads {
            let mut parent = None;
            for message in messages {
                change.execute(
                    "INSERT INTO outbox (written, channel, parent, json) VALUES (?, ?, ?, ?)",
                    params![now.to_string(), channel, parent, message.to_string()],
                )?;
                parent.get_or_insert(change.last_insert_rowid());
            }
        }
        Ok(change.commit()?)
    }

    /// Oldest first.
    pub fn unsent(&self) -> Result<Vec<Letter>> {
        let connection = self.connection();
        let mut query = connection.prepare(
            "SELECT id, written, channel, json, doubts FROM outbox
             WHERE state = 'unsent' ORDER BY id",
        )?;
        let rows = query.query_and_then([], |row| {
            Ok(Letter {
                id: LetterId(row.get(0)?),
                written: row.get_ref(1)?.as_str()?.parse()?,
                channel: row.get(2)?,
                message: serde_json::from_str(row.get_ref(3)?.as_str()?)?,
                doubts: row.get(4)?,
            })
        })?;
        rows.collect()
    }

    /// Slack's name for the message that `letter` continues, if that is in the same channel.
    pub fn thread_of(&self, letter: LetterId) -> Result<Option<String>> {
        Ok(self.connection().query_row(
            "SELECT first.ts FROM outbox LEFT JOIN outbox first
             ON first.id = outbox.parent AND first.channel IS outbox.channel WHERE outbox.id = ?",
            [letter.0],
            |row| row.get(0),
        )?)
    }

    /// Keeps a letter's changed channel, message and doubts.
    pub fn amend(&self, letter: &Letter) -> Result<()> {
        self.connection().execute(
            "UPDATE outbox SET channel = ?, json = ?, doubts = ? WHERE id = ?",
            params![letter.channel, letter.message.to_string(), letter.doubts, letter.id.0],
        )?;
        Ok(())
    }

    pub fn mark_sent(&self, letter: LetterId, ts: Option<&str>) -> Result<()> {
        let mark = "UPDATE outbox SET state = 'sent', ts = ? WHERE id = ?";
        Ok(self.connection().execute(mark, params![ts, letter.0]).map(drop)?)
    }

    pub fn abandon(&self, letter: LetterId) -> Result<()> {
        let mark = "UPDATE outbox SET state = 'abandoned' WHERE id = ?";
        Ok(self.connection().execute(mark, [letter.0]).map(drop)?)
    }
}
