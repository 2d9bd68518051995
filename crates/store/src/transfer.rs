//! Moving work between stores: to a worker on another machine, and back.

use std::path::Path;

use anyhow::{Context, Result};
use crashlane_schema::{CrashKey, RunId, StepKind};
use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Store;

/// One row of the journal.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub attempt: String,
    pub kind: StepKind,
    pub digest: String,
    /// Null where it is left out: a step is found by its digest alone.
    pub request: Value,
    pub response: Value,
    pub milliseconds: u32,
}

/// What one live request cost.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expense {
    pub prompt_version: String,
    pub usd: f64,
}

impl Store {
    /// Writes the whole database to a new file.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let path = path.to_str().context("the state's folder has a name that is not UTF-8")?;
        self.connection().execute("VACUUM INTO ?", [path])?;
        Ok(())
    }

    /// It grows with each write through this store.
    pub fn changes(&self) -> u64 {
        self.connection().total_changes()
    }

    /// The steps of `attempts` and of every reading of a patch, without their requests.
    pub fn answers(&self, key: &CrashKey, attempts: &[String]) -> Result<Vec<Entry>> {
        let query = "SELECT attempt, kind, digest, 'null', response, milliseconds FROM journal
            WHERE (app, crash) = (?1, ?2) AND attempt IN (
                SELECT value FROM json_each(?3) UNION SELECT attempt FROM journal
                WHERE (app, crash) = (?1, ?2)
                    AND (kind = 'review' OR request ->> '$.agent' = 'review'))
            ORDER BY id";
        self.rows(
            query,
            [key.app.as_str(), key.crash.as_str(), &json!(attempts).to_string()],
            entry,
        )
    }

    /// The crash's steps, apart from those that came as [`Self::answers`].
    pub fn entries(&self, key: &CrashKey) -> Result<Vec<Entry>> {
        let query = "SELECT attempt, kind, digest, request, response, milliseconds FROM journal
            WHERE (app, crash) = (?, ?) AND request != 'null' ORDER BY id";
        self.rows(query, [key.app.as_str(), key.crash.as_str()], entry)
    }

    /// A step that is already on record stays as it is.
    pub fn take_in(&self, key: &CrashKey, entries: &[Entry]) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction()?;
        for Entry { attempt, kind, digest, request, response, milliseconds } in entries {
            let (app, crash) = (key.app.as_str(), key.crash.as_str());
            let (request, response) = (request.to_string(), response.to_string());
            change.execute(
                "INSERT OR IGNORE INTO journal
                 (app, crash, attempt, kind, digest, request, response, milliseconds)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    app,
                    crash,
                    attempt,
                    kind.as_str(),
                    digest,
                    request,
                    response,
                    milliseconds
                ],
            )?;
        }
        Ok(change.commit()?)
    }

    pub fn expenses(&self, run: &RunId, key: &CrashKey) -> Result<Vec<Expense>> {
        let query = "SELECT prompt_version, usd FROM spending WHERE (app, crash, run) = (?, ?, ?)";
        self.rows(query, [key.app.as_str(), key.crash.as_str(), run.as_str()], |row| {
            Ok(Expense { prompt_version: row.get(0)?, usd: row.get(1)? })
        })
    }

    /// Replaces what `run` has spent on the crash, so that hearing it twice counts it once.
    pub fn set_expenses(
        &self,
        (run, time): (&RunId, Timestamp),
        key: &CrashKey,
        expenses: &[Expense],
    ) -> Result<()> {
        let (app, crash, run) = (key.app.as_str(), key.crash.as_str(), run.as_str());
        let mut connection = self.connection();
        let change = connection.transaction()?;
        change.execute(
            "DELETE FROM spending WHERE (app, crash, run) = (?, ?, ?)",
            [app, crash, run],
        )?;
        for Expense { prompt_version, usd } in expenses {
            change.execute(
                "INSERT INTO spending (app, crash, prompt_version, usd, run, second)
                 VALUES (?, ?, ?, ?, ?, ?)",
                params![app, crash, prompt_version, usd, run, time.as_second()],
            )?;
        }
        Ok(change.commit()?)
    }
}

fn entry(row: &Row<'_>) -> Result<Entry> {
    let text = |column| anyhow::Ok(row.get_ref(column)?.as_str()?);
    Ok(Entry {
        attempt: row.get(0)?,
        kind: serde_json::from_value(text(1)?.into())?,
        digest: row.get(2)?,
        request: serde_json::from_str(text(3)?)?,
        response: serde_json::from_str(text(4)?)?,
        milliseconds: row.get(5)?,
    })
}
