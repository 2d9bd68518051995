//! Reading the past: a little of every crash for statistics, or all of one for its story.

use anyhow::Result;
use crashlane_schema::{
    Body, ClassName, CrashKey, Failure, ModelUse, Patched, Payload, Proposed, ReproStatus,
    Reproduced, RunId, Step,
};
use rusqlite::Row;

use crate::Store;

pub struct FirstSighting {
    pub key: CrashKey,
    pub run: RunId,
    pub class: ClassName,
}

/// What one payload says of an attempt. Later stages and resumed runs repeat it.
pub struct AttemptRecord {
    pub key: CrashKey,
    pub recurrence: u32,
    pub basis: String,
    pub status: ReproStatus,
    /// Of Repro, Patch, the review and the runbook.
    pub bills: [Option<ModelUse>; 4],
}

impl Store {
    pub fn first_sightings(&self) -> Result<Vec<FirstSighting>> {
        self.rows(
            "SELECT app, crash, first_run, triage ->> '$.class.name' FROM ledger",
            [],
            |row| {
                let class = row.get_ref(3)?.as_str_or_null()?.map(str::parse).transpose()?;
                let class = class.unwrap_or_else(ClassName::unclassified);
                Ok(FirstSighting { key: key(row)?, run: text(row, 2)?.parse()?, class })
            },
        )
    }

    /// Oldest first. A shared proposal repeats another app's attempt, and is left out.
    pub fn attempts(&self) -> Result<Vec<AttemptRecord>> {
        let query = "SELECT app, crash, json_extract(json, '$.triage.recurrence', '$.repro.basis',
                '$.repro.status', '$.repro.model', '$.patch.model',
                '$.decision.review.model', '$.decision.runbook.model')
            FROM payloads WHERE schema IN (?, ?, ?) AND json ->> '$.proposal.status' IS NOT 'shared'
            ORDER BY id";
        self.rows(query, [Reproduced::SCHEMA, Patched::SCHEMA, Proposed::SCHEMA], |row| {
            let (recurrence, basis, status, repro, patch, review, runbook): (
                Option<u32>,
                _,
                _,
                _,
                _,
                _,
                _,
            ) = serde_json::from_str(text(row, 2)?)?;
            let recurrence = recurrence.unwrap_or_default();
            Ok(AttemptRecord {
                key: key(row)?,
                recurrence,
                basis,
                status,
                bills: [repro, patch, review, runbook],
            })
        })
    }

    /// What live requests cost, by crash and prompt version.
    pub fn spending(&self) -> Result<Vec<(CrashKey, String, f64)>> {
        let query = "SELECT app, crash, prompt_version, sum(usd) FROM spending GROUP BY 1, 2, 3";
        self.rows(query, [], |row| Ok((key(row)?, row.get(2)?, row.get(3)?)))
    }

    /// One crash's payloads of one kind, each with its place among all payloads.
    pub fn payloads_of<B: Body>(&self, key: &CrashKey) -> Result<Vec<(i64, Payload<B>)>> {
        let query =
            "SELECT id, json FROM payloads WHERE (app, crash, schema) = (?, ?, ?) ORDER BY id";
        self.rows(query, [key.app.as_str(), key.crash.as_str(), B::SCHEMA], |row| {
            Ok((row.get(0)?, serde_json::from_str(text(row, 1)?)?))
        })
    }

    pub fn failures_of(&self, key: &CrashKey) -> Result<Vec<(RunId, Failure)>> {
        let query = "SELECT run, json FROM failures
            WHERE (json ->> '$.app', json ->> '$.crash') = (?, ?) ORDER BY id";
        self.rows(query, [key.app.as_str(), key.crash.as_str()], |row| {
            Ok((text(row, 0)?.parse()?, serde_json::from_str(text(row, 1)?)?))
        })
    }

    /// Hands over one step at a time, after its attempt, since each request repeats its whole conversation.
    pub fn read_journal<T>(
        &self,
        key: &CrashKey,
        mut read: impl FnMut(&str, Step) -> T,
    ) -> Result<Vec<T>> {
        let query = "SELECT attempt, kind, request, response, milliseconds FROM journal
            WHERE id IN (SELECT id FROM journal WHERE (app, crash) = (?, ?)) ORDER BY id";
        self.rows(query, [key.app.as_str(), key.crash.as_str()], |row| {
            Ok(read(
                text(row, 0)?,
                Step {
                    kind: serde_json::from_value(text(row, 1)?.into())?,
                    request: serde_json::from_str(text(row, 2)?)?,
                    response: serde_json::from_str(text(row, 3)?)?,
                    milliseconds: row.get(4)?,
                },
            ))
        })
    }

    pub(crate) fn rows<T>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection().prepare(query)?.query_and_then(parameters, read)?.collect()
    }
}

fn text<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a str> {
    Ok(row.get_ref(column)?.as_str()?)
}

pub(crate) fn key(row: &Row<'_>) -> Result<CrashKey> {
    Ok(CrashKey { app: text(row, 0)?.parse()?, crash: text(row, 1)?.parse()? })
}
