//! Finding the attempts that can be replayed, and reading each one whole.

use anyhow::{Context, Result, ensure};
use crashlane_schema::{
    Body, CrashKey, Decided, Fate, Obstacle, Payload, Reproduced, RunId, digest,
};
use rusqlite::OptionalExtension;
use serde_json::Value;

use crate::Store;

/// One crash that one run took from Repro to its lane.
#[derive(Clone)]
pub struct StoredAttempt {
    pub run: RunId,
    pub key: CrashKey,
    repro: i64,
    decision: i64,
}

impl Store {
    /// The newest run's first, as it published them: it may have worked on several at once.
    /// Those of any schema version are listed, but none that was only held back.
    pub fn finished_attempts(&self) -> Result<Vec<StoredAttempt>> {
        let query = "SELECT found.run, found.app, found.crash, repro, decision FROM (
                SELECT run, app, crash,
                    min(id) FILTER (WHERE schema LIKE 'repro-v%') AS repro,
                    min(id) FILTER (WHERE schema LIKE 'decision-v%') AS decision,
                    min(id) FILTER (WHERE schema LIKE 'proposal-v%') AS published
                FROM payloads WHERE crash IS NOT NULL GROUP BY app, crash, run
            ) found JOIN payloads ON id = decision
            WHERE repro IS NOT NULL
                AND coalesce(iif(json_valid(json), json ->> '$.repro.obstacle', ''), '') NOT IN (?, ?)
            ORDER BY found.run DESC, published NULLS LAST, repro";
        let held_back = [Obstacle::Capped, Obstacle::AlreadyProposed].map(Obstacle::as_str);
        self.rows(query, held_back, |row| {
            let text = |column| anyhow::Ok(row.get_ref(column)?.as_str()?);
            let key = CrashKey { app: text(1)?.parse()?, crash: text(2)?.parse()? };
            let run = text(0)?.parse()?;
            Ok(StoredAttempt { run, key, repro: row.get(3)?, decision: row.get(4)? })
        })
    }

    /// Its last payload, and the settings of its Repro.
    pub fn attempt(&self, attempt: &StoredAttempt) -> Result<(Payload<Decided>, Value)> {
        let settings = self.intact::<Reproduced>(attempt.repro)?["settings"].take();
        Ok((Payload::from_json(self.intact::<Decided>(attempt.decision)?)?, settings))
    }

    /// Whether an earlier run decided on the same patch, and so had it reviewed.
    pub fn was_decided_before(&self, attempt: &StoredAttempt, diff: &str) -> Result<bool> {
        let StoredAttempt { key, decision, .. } = attempt;
        let connection = self.connection();
        let mut query = connection.prepare_cached(
            "SELECT 1 FROM payloads WHERE (app, crash, schema) = (?, ?, ?) AND id < ?
                AND json_valid(json) AND json ->> '$.patch.fix.diff' = ?",
        )?;
        Ok(query.exists((key.app.as_str(), key.crash.as_str(), Decided::SCHEMA, decision, diff))?)
    }

    /// What became of the fix of `decided`, if that very fix was proposed.
    pub fn fate(&self, Decided { triage, patch, .. }: &Decided) -> Result<Option<Fate>> {
        let Some(fix) = &patch.fix else { return Ok(None) };
        let fate: Option<String> = self
            .connection()
            .prepare_cached(
                "SELECT news.json ->> '$.fate' FROM proposals
                 JOIN payloads first ON first.id = first_outcome
                 JOIN payloads news ON news.id = follow_up
                 WHERE (proposals.app, proposals.crash, branch) = (?, ?, ?)
                     AND first.json ->> '$.patch.fix.summary' = ?",
            )?
            .query_row(
                [triage.app.as_str(), triage.crash.id.as_str(), &fix.branch(triage), &fix.summary],
                |row| row.get(0),
            )
            .optional()?;
        Ok(fate.map(|word| serde_json::from_value(word.into())).transpose()?)
    }

    fn intact<B: Body>(&self, id: i64) -> Result<Value> {
        let (schema, saved, json): (String, String, String) = self
            .connection()
            .prepare_cached("SELECT schema, digest, json FROM payloads WHERE id = ?")?
            .query_row([id], |row| row.try_into())?;
        let damaged =
            || format!("its {schema} payload is damaged; restore the database from a backup");
        let json: Value = serde_json::from_str(&json).with_context(damaged)?;
        for version in [&schema, json["schema"].as_str().unwrap_or(&schema)] {
            ensure!(
                version == B::SCHEMA,
                "this crashlane knows no schema {version:?}; replay it with the release that wrote it"
            );
        }
        ensure!(digest(&json) == saved, damaged());
        Ok(json)
    }
}
