//! The last word on each release's rollout.

use std::collections::HashSet;

use anyhow::Result;
use crashlane_schema::{AppName, CrashKey, Payload, Rollout};
use rusqlite::Connection;
use serde_json::Value;

use crate::{Store, forget::forgotten};

impl Store {
    pub fn keep_rollout(&self, rollout: &Payload<Rollout>) -> Result<()> {
        let connection = self.connection();
        write(&connection, rollout.clone(), &forgotten(&connection)?)
    }

    /// Those of one app that it has ever had, in the order in which they were first seen.
    pub fn rollouts(&self, app: &AppName) -> Result<Vec<Payload<Rollout>>> {
        read(&self.connection(), "app = ?", [app.as_str()])
    }

    /// Every app's that are not over.
    pub fn open_rollouts(&self) -> Result<Vec<Payload<Rollout>>> {
        read(&self.connection(), "NOT json ->> '$.is_over'", [])
    }
}

pub(crate) fn strike_from_rollouts(connection: &Connection, key: &CrashKey) -> Result<()> {
    let keys = HashSet::from([key.clone()]);
    let naming = read(connection, "instr(json, ?)", [key.crash.as_str()])?;
    naming.into_iter().try_for_each(|rollout| write(connection, rollout, &keys))
}

fn read(
    connection: &Connection,
    condition: &str,
    values: impl rusqlite::Params,
) -> Result<Vec<Payload<Rollout>>> {
    let query = format!("SELECT json FROM rollouts WHERE {condition} ORDER BY app, rowid");
    let payload = |row: &rusqlite::Row<'_>| {
        Ok(Payload::from_json(serde_json::from_str::<Value>(row.get_ref(0)?.as_str()?)?)?)
    };
    connection.prepare(&query)?.query_and_then(values, payload)?.collect()
}

fn write(
    connection: &Connection,
    mut payload: Payload<Rollout>,
    forgotten: &HashSet<CrashKey>,
) -> Result<()> {
    let Rollout { app, fixes, new_crashes, .. } = &mut payload.body;
    let titles = fixes.iter_mut().map(|it| (&it.crash, &mut it.title));
    for (crash, title) in titles.chain(new_crashes.iter_mut().map(|it| (&it.crash, &mut it.title)))
    {
        if forgotten.contains(&CrashKey { app: app.clone(), crash: crash.clone() }) {
            *title = "A forgotten crash".to_owned();
        }
    }
    connection.execute(
        "INSERT INTO rollouts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET json = ?3",
        [payload.body.app.as_str(), &payload.body.key(), &payload.to_json()?.to_string()],
    )?;
    Ok(())
}
