//! Every branch that was put up for review, and what became of it.

use anyhow::Result;
use crashlane_schema::{
    AppName, Body, Cascade, CrashId, CrashKey, Decided, FollowUp, Payload, ProposalStatus,
    Proposed, RunId,
};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, params};

use crate::{Store, payloads};

#[derive(Clone, Debug)]
pub struct ProposalRecord {
    /// The run that first published it, and that run's time.
    pub first_run: RunId,
    pub opened: Timestamp,
    /// As crashlane last left it. It has a proposal.
    pub outcome: Payload<Proposed>,
    /// Null until a later run has looked at it.
    pub follow_up: Option<FollowUp>,
}

impl ProposalRecord {
    /// As far as is known.
    pub fn is_open(&self) -> bool {
        self.follow_up.as_ref().is_none_or(|follow_up| follow_up.fate.is_open())
    }
}

impl Store {
    /// The proposals of one app, or of all, oldest first.
    pub fn proposals(&self, app: Option<&AppName>) -> Result<Vec<ProposalRecord>> {
        match app {
            Some(app) => self.proposals_where("proposals.app = ?", [app.as_str()]),
            None => self.proposals_where("TRUE", []),
        }
    }

    /// The proposals whose follow-up last changed in `run`, oldest first.
    pub fn proposals_followed_in(&self, run: &RunId) -> Result<Vec<ProposalRecord>> {
        self.proposals_where("news.run = ?", [run.as_str()])
    }

    /// Any app's proposals for this id or for a crash in this file, but no shared ones.
    pub fn proposals_like(&self, id: &CrashId, path: Option<&str>) -> Result<Vec<ProposalRecord>> {
        self.proposals_where(
            "(proposals.crash = ? AND is_shared = 0) OR (path = ? AND is_shared = 0)",
            (id.as_str(), path),
        )
    }

    /// Those of `apps` that are open or that `run` made, but no shared ones.
    pub fn proposals_in_hand(&self, apps: &[AppName], run: &RunId) -> Result<Vec<ProposalRecord>> {
        self.proposals_where(
            "proposals.app IN (SELECT value FROM json_each(?)) AND NOT is_shared AND
             (first.run = ? OR coalesce(news.json ->> '$.fate', 'draft') IN ('draft', 'ready'))",
            (serde_json::to_string(apps)?, run.as_str()),
        )
    }

    fn proposals_where(&self, condition: &str, values: impl Params) -> Result<Vec<ProposalRecord>> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(&format!(
            "SELECT first.run, first.json ->> '$.time', last.json, news.json FROM proposals
             JOIN payloads first ON first.id = first_outcome
             JOIN payloads last ON last.id = outcome
             LEFT JOIN payloads news ON news.id = follow_up
             WHERE {condition} ORDER BY first_outcome"
        ))?;
        let rows = query.query_and_then(values, |row| {
            Ok(ProposalRecord {
                first_run: row.get_ref(0)?.as_str()?.parse()?,
                opened: row.get_ref(1)?.as_str()?.parse()?,
                outcome: serde_json::from_str(row.get_ref(2)?.as_str()?)?,
                follow_up: row
                    .get_ref(3)?
                    .as_str_or_null()?
                    .map(serde_json::from_str)
                    .transpose()?,
            })
        })?;
        rows.collect()
    }

    /// The fix that the last attempt at a crash made, if that was held back or never published.
    pub fn unpublished(&self, key: &CrashKey) -> Result<Option<Decided>> {
        let json: Option<String> = self
            .connection()
            .query_row(
                "SELECT json FROM payloads
                 WHERE id = (SELECT max(id) FROM payloads
                     WHERE app = ? AND crash = ? AND schema NOT IN (?, ?))
                 AND (schema = ? OR json ->> '$.held' IS NOT NULL)",
                [
                    key.app.as_str(),
                    key.crash.as_str(),
                    FollowUp::SCHEMA,
                    Cascade::SCHEMA,
                    Decided::SCHEMA,
                ],
                |row| row.get(0),
            )
            .optional()?;
        let decided: Option<Decided> = json.as_deref().map(serde_json::from_str).transpose()?;
        Ok(decided.filter(|decided| decided.patch.fix.is_some()))
    }

    /// Keeps a follow-up as the last word on its proposal. A crash that has returned waits again.
    pub fn follow(&self, follow_up: &Payload<FollowUp>) -> Result<()> {
        let FollowUp { key, branch, .. } = &follow_up.body;
        let mut connection = self.connection();
        let change = connection.transaction()?;
        let id = payloads::insert(&change, follow_up)?;
        change.execute(
            "UPDATE proposals SET follow_up = ? WHERE (app, crash, branch) = (?, ?, ?)",
            params![id, key.app.as_str(), key.crash.as_str(), branch],
        )?;
        if follow_up.body.returned.is_some() {
            // Unless the crash has been taken up since.
            change.execute(
                "UPDATE ledger SET outcome = NULL, basis = NULL, proposed = FALSE, failure = NULL
                 WHERE (app, crash) = (?1, ?2) AND proposed AND ?3 =
                     (SELECT json ->> '$.proposal.branch' FROM payloads WHERE id = outcome)",
                [key.app.as_str(), key.crash.as_str(), branch],
            )?;
        }
        Ok(change.commit()?)
    }
}

/// Enters the stored payload `id` under its branch, if it has one.
pub(crate) fn enter(connection: &Connection, outcome: &Proposed, id: i64) -> Result<()> {
    let Proposed { triage, proposal: Some(proposal), .. } = outcome else { return Ok(()) };
    connection.execute(
        "INSERT INTO proposals (app, crash, branch, first_outcome, outcome, is_shared, path)
         VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET outcome = ?4, is_shared = ?5, path = ?6 WHERE ?4 > outcome",
        params![
            triage.app.as_str(),
            triage.crash.id.as_str(),
            proposal.branch,
            id,
            proposal.status == ProposalStatus::Shared,
            triage.focus().map(|place| &place.path),
        ],
    )?;
    Ok(())
}
