//! What has gone into a crash: the attempt under way, its failures, and the money.

use anyhow::Result;
use crashlane_schema::{CrashKey, RunId, Triage};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::Store;

#[derive(Default, Serialize, Deserialize)]
pub struct Effort {
    /// How often a person has forced a new attempt, and when last.
    pub retries: u32,
    pub retried: Option<Timestamp>,
    pub unfinished: Option<Unfinished>,
}

/// An attempt that has begun, and has not been through every stage.
#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    pub basis: String,
    /// As it began. Its journal answers only for this target and these counts.
    pub triage: Triage,
    /// The time of the last run that worked on it.
    pub last_tried: Timestamp,
    /// Whether that run has yet to say how it went. If it is over, it was killed.
    pub is_open: bool,
    pub failures: u32,
    /// The limit for one crash, if that is what stopped it.
    pub spent_limit: Option<f64>,
}

/// In US dollars.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub on_crash: f64,
    pub in_run: f64,
    pub in_day: f64,
}

impl Store {
    pub fn effort(&self, key: &CrashKey) -> Result<Effort> {
        let json: Option<String> = self
            .connection()
            .prepare_cached("SELECT json FROM efforts WHERE (app, crash) = (?, ?)")?
            .query_row([key.app.as_str(), key.crash.as_str()], |row| row.get(0))
            .optional()?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default())
    }

    pub fn keep_effort(&self, key: &CrashKey, effort: &Effort) -> Result<()> {
        self.connection().execute(
            "INSERT OR REPLACE INTO efforts VALUES (?, ?, ?)",
            [key.app.as_str(), key.crash.as_str(), &serde_json::to_string(effort)?],
        )?;
        Ok(())
    }

    /// On the crash from `crash_since`, and on all crashes in `run` and from `day_start`.
    pub fn spent(
        &self,
        (key, crash_since): (&CrashKey, Timestamp),
        run: &RunId,
        day_start: Timestamp,
    ) -> Result<Spent> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(
            "SELECT (SELECT total(usd) FROM spending WHERE (app, crash) = (?, ?) AND second >= ?),
                total(usd) FILTER (WHERE run = ?), total(usd) FROM spending WHERE second >= ?",
        )?;
        let (app, crash) = (key.app.as_str(), key.crash.as_str());
        let (since, day) = (crash_since.as_second(), day_start.as_second());
        Ok(query.query_row(params![app, crash, since, run.as_str(), day], |row| {
            Ok(Spent { on_crash: row.get(0)?, in_run: row.get(1)?, in_day: row.get(2)? })
        })?)
    }

    /// What the live requests of one run cost.
    pub fn cost_of(&self, run: &RunId) -> Result<f64> {
        let query = "SELECT total(usd) FROM spending WHERE run = ?";
        Ok(self.connection().query_row(query, [run.as_str()], |row| row.get(0))?)
    }

    /// What each of the last `count` crashes cost in the run that worked on it.
    pub fn recent_costs(&self, count: u32) -> Result<Vec<f64>> {
        let query = "SELECT total(usd) FROM spending WHERE run IS NOT NULL
            GROUP BY run, app, crash ORDER BY run DESC LIMIT ?";
        self.rows(query, [count], |row| Ok(row.get(0)?))
    }
}

pub(crate) fn close(connection: &Connection, key: &CrashKey) -> Result<()> {
    connection.execute(
        "UPDATE efforts SET json = json_set(json, '$.unfinished', NULL) WHERE (app, crash) = (?, ?)",
        [key.app.as_str(), key.crash.as_str()],
    )?;
    Ok(())
}
