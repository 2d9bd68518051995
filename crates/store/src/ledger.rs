//! Which crashes have been seen, which are finished, and what went wrong with the others.

use anyhow::Result;
use crashlane_schema::{
    CommitId, CrashKey, Failure, FollowUp, Payload, Proposed, RunId, Triage, TriageBatch,
};
use rusqlite::{OptionalExtension, params};

use crate::{Store, efforts, payloads, proposals};

#[derive(Debug, PartialEq)]
pub enum Progress {
    /// Never taken up.
    Waiting,
    /// The last attempt could not do its job.
    Failed,
    /// It ended without a fix, given what `basis` hashes.
    Analysed {
        basis: String,
    },
    Proposed,
}

impl Progress {
    /// Whether an attempt that depended on `basis` has already ended without a fix.
    pub fn is_analysed_on(&self, basis: &str) -> bool {
        matches!(self, Self::Analysed { basis: finished } if finished == basis)
    }
}

/// All that is known of one crash.
#[derive(Clone, Debug)]
pub struct CrashRecord {
    /// From the last run that saw it.
    pub triage: Triage,
    pub first_run: RunId,
    pub last_run: RunId,
    /// The last attempt that went through every stage.
    pub outcome: Option<Payload<Proposed>>,
    /// What became of that attempt's proposal.
    pub follow_up: Option<FollowUp>,
    /// What has stopped it since.
    pub failure: Option<Failure>,
}

impl Store {
    /// Keeps a triage batch, and enters its crashes as seen.
    pub fn see(&self, batch: &Payload<TriageBatch>) -> Result<()> {
        self.ensure_room("")?;
        let mut connection = self.connection();
        let change = connection.transaction()?;
        payloads::insert(&change, batch)?;
        let forgotten = crate::forget::forgotten(&change)?;
        for triage in batch.body.crashes.iter().filter(|it| !forgotten.contains(&it.key())) {
            change
                .prepare_cached(
                    "INSERT INTO ledger (app, crash, first_run, last_run, triage)
                     VALUES (?1, ?2, ?3, ?3, ?4)
                     ON CONFLICT DO UPDATE SET last_run = ?3, triage = ?4 WHERE ?3 >= last_run",
                )?
                .execute([
                    triage.app.as_str(),
                    triage.crash.id.as_str(),
                    batch.run.as_str(),
                    &serde_json::to_string(triage)?,
                ])?;
        }
        Ok(change.commit()?)
    }

    /// Keeps a crash's last payload, and enters the crash as finished.
    pub fn finish(&self, outcome: &Payload<Proposed>) -> Result<()> {
        let Proposed { triage, repro, proposal, held, .. } = &outcome.body;
        // What has been published is so, whatever the disk is like.
        if proposal.is_none() {
            self.ensure_room("")?;
        }
        let mut connection = self.connection();
        let change = connection.transaction()?;
        let id = payloads::insert(&change, outcome)?;
        proposals::enter(&change, &outcome.body, id)?;
        efforts::close(&change, &triage.key())?;
        change.execute(
            "INSERT INTO ledger (app, crash, first_run, last_run, triage, outcome, basis, proposed)
             VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT DO UPDATE SET outcome = ?5, basis = ?6, proposed = ?7, failure = NULL
             WHERE ?7 OR NOT proposed",
            params![
                triage.app.as_str(),
                triage.crash.id.as_str(),
                outcome.run.as_str(),
                serde_json::to_string(triage)?,
                id,
                // With no basis, it is waiting again.
                held.is_none().then_some(&repro.basis),
                proposal.is_some(),
            ],
        )?;
        Ok(change.commit()?)
    }

    /// Enters a failure under its run, and under its crash if it names one.
    pub fn fail(&self, run: &RunId, failure: &Failure) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction()?;
        let id: i64 = change.query_row(
            "INSERT INTO failures (run, json) VALUES (?, ?)
             ON CONFLICT DO UPDATE SET run = run RETURNING id",
            [run.as_str(), &serde_json::to_string(failure)?],
            |row| row.get(0),
        )?;
        if let (Some(app), Some(crash)) = (&failure.app, &failure.crash) {
            change.execute(
                "UPDATE ledger SET failure = ? WHERE app = ? AND crash = ?",
                params![id, app.as_str(), crash.as_str()],
            )?;
        }
        Ok(change.commit()?)
    }

    pub fn failures(&self, run: &RunId) -> Result<Vec<Failure>> {
        let connection = self.connection();
        let mut query =
            connection.prepare("SELECT json FROM failures WHERE run = ? ORDER BY id")?;
        let rows = query.query_map([run.as_str()], |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
    }

    pub fn progress(&self, key: &CrashKey) -> Result<Progress> {
        let progress = self
            .connection()
            .prepare_cached(
                "SELECT proposed, failure IS NOT NULL, basis FROM ledger WHERE app = ? AND crash = ?",
            )?
            .query_row([key.app.as_str(), key.crash.as_str()], |row| {
                Ok(match (row.get(0)?, row.get(1)?, row.get(2)?) {
                    (true, _, _) => Progress::Proposed,
                    (_, true, _) => Progress::Failed,
                    (_, _, Some(basis)) => Progress::Analysed { basis },
                    (_, _, None) => Progress::Waiting,
                })
            })
            .optional()?;
        Ok(progress.unwrap_or(Progress::Waiting))
    }

    /// From the last run that saw the crash.
    pub fn last_triage(&self, key: &CrashKey) -> Result<Option<Triage>> {
        let query = "SELECT triage FROM ledger WHERE app = ? AND crash = ?";
        let found = self.rows(query, [key.app.as_str(), key.crash.as_str()], |row| {
            Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
        })?;
        Ok(found.into_iter().next())
    }

    /// The payload that last finished a crash.
    pub fn outcome(&self, key: &CrashKey) -> Result<Option<Payload<Proposed>>> {
        let json: Option<String> = self
            .connection()
            .query_row(
                "SELECT json FROM ledger JOIN payloads ON payloads.id = outcome
                 WHERE ledger.app = ? AND ledger.crash = ?",
                [key.app.as_str(), key.crash.as_str()],
                |row| row.get(0),
            )
            .optional()?;
        json.map(|json| Ok(Payload::from_json(serde_json::from_str(&json)?)?)).transpose()
    }

    /// Every crash ever seen.
    pub fn crashes(&self) -> Result<Vec<CrashRecord>> {
        let connection = self.connection();
        let mut query = connection.prepare(
            "SELECT triage, first_run, last_run, payloads.json, failures.json, news.json FROM ledger
             LEFT JOIN payloads ON payloads.id = ledger.outcome
             LEFT JOIN proposals ON proposals.outcome = ledger.outcome
             LEFT JOIN payloads news ON news.id = follow_up
             LEFT JOIN failures ON failures.id = failure
             ORDER BY ledger.app, ledger.crash",
        )?;
        let rows = query.query_and_then([], |row| {
            let text = |column| anyhow::Ok(row.get_ref(column)?.as_str_or_null()?);
            Ok(CrashRecord {
                triage: serde_json::from_str(row.get_ref(0)?.as_str()?)?,
                first_run: row.get_ref(1)?.as_str()?.parse()?,
                last_run: row.get_ref(2)?.as_str()?.parse()?,
                outcome: text(3)?.map(serde_json::from_str).transpose()?,
                follow_up: text(5)?.map(serde_json::from_str).transpose()?,
                failure: text(4)?.map(serde_json::from_str).transpose()?,
            })
        })?;
        rows.collect()
    }

    /// Notes, before pushing, that `commit` on `branch` is crashlane's own.
    pub fn intend(&self, key: &CrashKey, branch: &str, commit: &CommitId) -> Result<()> {
        self.ensure_room("")?;
        self.connection().execute(
            "INSERT OR IGNORE INTO intents VALUES (?, ?, ?, ?)",
            [key.app.as_str(), key.crash.as_str(), branch, commit.as_str()],
        )?;
        Ok(())
    }

    pub fn was_intended(&self, key: &CrashKey, branch: &str, commit: &CommitId) -> Result<bool> {
        Ok(self
            .connection()
            .prepare("SELECT 1 FROM intents WHERE (app, crash, branch, commit_id) = (?, ?, ?, ?)")?
            .exists([key.app.as_str(), key.crash.as_str(), branch, commit.as_str()])?)
    }
}
