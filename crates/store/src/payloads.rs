//! Payloads are validated on the way in and on the way out, and changed only to forget a crash.

use anyhow::Result;
use crashlane_schema::{AppCrashes, Body, CrashBatch, Payload, RunId, digest};
use rusqlite::{Connection, params};

use crate::{
    Store,
    forget::{forgotten, refuse_forgotten, strike},
};

const OF_RUN: &str = "SELECT json FROM payloads WHERE run = ? AND schema = ? ORDER BY id";

impl Store {
    /// Keeps a payload. Saving the same one again changes nothing.
    pub fn save<B: Body>(&self, payload: &Payload<B>) -> Result<()> {
        self.ensure_room("")?;
        insert(&self.connection(), payload).map(drop)
    }

    /// One run's payloads of one kind, oldest first.
    pub fn payloads<B: Body>(&self, run: &RunId) -> Result<Vec<Payload<B>>> {
        self.rows(OF_RUN, [run.as_str(), B::SCHEMA], |row| {
            Ok(Payload::from_json(serde_json::from_str(row.get_ref(0)?.as_str()?)?)?)
        })
    }

    /// What one run read of each app. Each night needs months of these, so they are checked only
    /// by their types, which takes a fraction of the time.
    pub fn readings(&self, run: &RunId) -> Result<Vec<AppCrashes>> {
        let batches = self.rows(OF_RUN, [run.as_str(), CrashBatch::SCHEMA], |row| {
            Ok(serde_json::from_str::<CrashBatch>(row.get_ref(0)?.as_str()?)?)
        })?;
        Ok(batches.into_iter().flat_map(|batch| batch.apps).collect())
    }

    pub fn last_run(&self) -> Result<Option<RunId>> {
        let run: Option<String> =
            self.connection().query_row("SELECT max(run) FROM payloads", [], |row| row.get(0))?;
        Ok(run.map(RunId::try_from).transpose()?)
    }
}

pub(crate) fn insert<B: Body>(connection: &Connection, payload: &Payload<B>) -> Result<i64> {
    let (mut json, key, forgotten) =
        (payload.to_json()?, payload.body.crash(), forgotten(connection)?);
    key.iter().try_for_each(|key| refuse_forgotten(key, &forgotten))?;
    strike(&mut json, &forgotten);
    Ok(connection.query_row(
        "INSERT INTO payloads (run, schema, app, crash, digest, json) VALUES (?, ?, ?, ?, ?, ?)
         ON CONFLICT (digest) DO UPDATE SET digest = digest RETURNING id",
        params![
            payload.run.as_str(),
            B::SCHEMA,
            key.as_ref().map(|key| key.app.as_str()),
            key.as_ref().map(|key| key.crash.as_str()),
            digest(&json),
            json.to_string(),
        ],
        |row| row.get(0),
    )?)
}
