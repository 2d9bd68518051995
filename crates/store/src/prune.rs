//! Deleting what is old and no longer needed.

use anyhow::{Context, Result, ensure};
use crashlane_schema::RunId;
use jiff::Timestamp;
use serde::Serialize;

use crate::Store;

/// Names that the conditions below share.
const TERMS: &str = "WITH
    given (run, time, baselines) AS (VALUES (?, ?, ?)),
    open AS (
        SELECT proposals.app, proposals.crash FROM proposals
        LEFT JOIN payloads news ON news.id = follow_up
        WHERE coalesce(news.json ->> '$.fate', 'draft') IN ('draft', 'ready')
    ),
    in_hand AS (
        SELECT app, crash FROM open
        UNION SELECT app, crash FROM payloads
        WHERE crash IS NOT NULL AND run >= (SELECT run FROM given)
        -- A run that was killed has left a crash nothing but its journal.
        UNION SELECT app, crash FROM efforts
        WHERE json ->> '$.unfinished.last_tried' >= (SELECT time FROM given)
    ),
    needed (id) AS (
        SELECT outcome FROM ledger WHERE outcome IS NOT NULL
        UNION SELECT first_outcome FROM proposals
        UNION SELECT outcome FROM proposals
        UNION SELECT follow_up FROM proposals WHERE follow_up IS NOT NULL
        -- It may be a fix that is still to be published.
        UNION SELECT max(id) FROM payloads
        WHERE crash IS NOT NULL AND schema NOT LIKE 'follow-up-%' AND schema NOT LIKE 'cascade-%'
        GROUP BY app, crash
        UNION SELECT max(id) FROM payloads WHERE schema LIKE 'cascade-%'
        GROUP BY app, crash, json ->> '$.branch'
        UNION SELECT id FROM payloads WHERE (app, crash) IN open
        UNION SELECT id FROM payloads WHERE run = (SELECT max(run) FROM payloads)
        UNION SELECT id FROM payloads WHERE schema LIKE 'crash-batch-%'
            AND run IN (SELECT value FROM given, json_each(baselines))
    )";

/// A table, the size of a row, and which rows go.
const RULES: [(&str, &str, &str); 4] = [
    ("journal", "octet_length(request) + octet_length(response)", "(app, crash) NOT IN in_hand"),
    (
        "failures",
        "octet_length(json)",
        "run < (SELECT run FROM given) AND run < (SELECT max(run) FROM payloads)
         AND id NOT IN (SELECT failure FROM ledger WHERE failure IS NOT NULL)",
    ),
    (
        "outbox",
        "octet_length(json)",
        "written < (SELECT time FROM given) AND coalesce(parent, id) NOT IN
         (SELECT coalesce(parent, id) FROM outbox WHERE state = 'unsent')",
    ),
    ("payloads", "octet_length(json)", "run < (SELECT run FROM given) AND id NOT IN needed"),
];

/// How many rows of each kind went, or would.
#[derive(Debug, Serialize)]
pub struct PrunedRows {
    pub payloads: u64,
    pub journal_steps: u64,
    pub failures: u64,
    pub messages: u64,
    pub bytes: u64,
}

impl Store {
    /// Deletes the work from before `time`, but for what the ledger and open proposals need. The
    /// crash batches of the runs in `baselines` stay too.
    pub fn prune(
        &self,
        time: Timestamp,
        baselines: &[RunId],
        is_dry_run: bool,
    ) -> Result<PrunedRows> {
        let given = [
            RunId::starting_at(time).to_string(),
            time.to_string(),
            serde_json::to_string(baselines)?,
        ];
        let (mut counts, mut bytes) = ([0; RULES.len()], 0);
        // Each table can be done without the others, so a kill in between does no harm.
        for ((table, size, is_old), count) in RULES.into_iter().zip(&mut counts) {
            let query = match is_dry_run {
                true => format!("{TERMS} SELECT {size} FROM {table} WHERE {is_old}"),
                false => format!("{TERMS} DELETE FROM {table} WHERE {is_old} RETURNING {size}"),
            };
            let sizes = self.rows(&query, given.clone(), |row| Ok(row.get::<_, u32>(0)?))?;
            *count = u64::try_from(sizes.len())?;
            bytes += sizes.into_iter().map(u64::from).sum::<u64>();
        }
        let [journal_steps, failures, messages, payloads] = counts;
        Ok(PrunedRows { payloads, journal_steps, failures, messages, bytes })
    }

    /// Writes the file anew, so that what was deleted is in neither it nor its log.
    pub fn compact(&self) -> Result<()> {
        let connection = self.connection();
        connection.execute_batch("VACUUM").context(
            "cannot write the database anew, which needs room for a copy of it; make room and \
             run this again",
        )?;
        let is_busy: bool =
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        ensure!(!is_busy, "another program keeps reading the database; end it and run this again");
        Ok(())
    }
}
