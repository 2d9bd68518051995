//! The last word on each cascade.

use anyhow::Result;
use crashlane_schema::{Body, Cascade, Payload};

use crate::Store;

impl Store {
    /// Each cascade as it was last stored, the least recently changed first.
    pub fn cascades(&self) -> Result<Vec<Payload<Cascade>>> {
        let query = "SELECT json FROM payloads WHERE id IN (
                SELECT max(id) FROM payloads WHERE schema = ?
                GROUP BY app, crash, json ->> '$.branch', json ->> '$.already_fixed'
            ) ORDER BY id";
        self.rows(query, [Cascade::SCHEMA], |row| {
            Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
        })
    }
}
