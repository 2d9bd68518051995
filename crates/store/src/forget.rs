//! Forgetting one crash: its text goes, and its id stays so that it is not taken in again.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use crashlane_schema::{CrashKey, digest};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::Store;

/// Every table that is by crash, each before those that it refers to. Two hold no text and stay:
/// the day's limit counts `spending`.
const TABLES: &str = "SELECT name FROM sqlite_schema own WHERE type = 'table'
    AND name NOT IN ('forgotten', 'spending')
    AND (SELECT count(*) FROM pragma_table_info(own.name) WHERE name IN ('app', 'crash')) = 2
    ORDER BY name = 'payloads'";

impl Store {
    pub fn forgotten(&self) -> Result<HashSet<CrashKey>> {
        forgotten(&self.connection())
    }

    pub fn ensure_remembered(&self, key: &CrashKey) -> Result<()> {
        refuse_forgotten(key, &self.forgotten()?)
    }

    /// Lets a forgotten crash be taken in again, as a new one.
    pub fn readmit(&self, key: &CrashKey) -> Result<()> {
        let readmit = "DELETE FROM forgotten WHERE (app, crash) = (?, ?)";
        Ok(self.connection().execute(readmit, [key.app.as_str(), key.crash.as_str()]).map(drop)?)
    }

    /// Deletes all that tells of the crash with this `title`; [`Self::compact`] clears the file of
    /// it. Returns how many unsent messages went with it.
    pub fn forget(&self, key: &CrashKey, title: Option<&str>) -> Result<usize> {
        let (app, crash) = (key.app.as_str(), key.crash.as_str());
        let mut namesakes = vec![key.crash.clone()];
        let alike = self.crashes()?.into_iter().map(|record| record.triage.crash);
        namesakes.extend(alike.filter(|it| Some(&*it.title()) == title).map(|it| it.id));
        let tables: Vec<String> = self.rows(TABLES, [], |row| Ok(row.get(0)?))?;
        let mut unsent = self.unsent()?;
        // A message may have cut or escaped the title, but not its first word.
        let word = title.and_then(|title| title.split(|c: char| !c.is_alphanumeric()).next());
        unsent.retain(|letter| {
            let text = letter.message.to_string();
            [word, Some(crash)].into_iter().flatten().any(|sign| text.contains(sign))
        });

        let mut connection = self.connection();
        let change = connection.transaction()?;
        change.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", [app, crash])?;
        // Once it had a proposal, the runbook agent may have been shown it for other crashes.
        change.execute(
            "DELETE FROM journal
             WHERE EXISTS (SELECT 1 FROM proposals WHERE (app, crash) = (?1, ?2))
             AND (app, crash) IN (SELECT app, crash FROM payloads
                 WHERE crash IS NOT NULL AND json ->> '$.decision.runbook' IS NOT NULL)
             AND crash NOT IN (SELECT value FROM json_each(?3))
             AND (instr(request, ?4) OR instr(response, ?4))",
            params![app, crash, json!(namesakes).to_string(), title.map(as_in_json)],
        )?;
        for table in tables {
            let delete = format!("DELETE FROM {table} WHERE (app, crash) = (?, ?)");
            change.execute(&delete, [app, crash])?;
        }
        change.execute(
            "DELETE FROM failures WHERE (json ->> '$.app', json ->> '$.crash') = (?, ?)",
            [app, crash],
        )?;
        for letter in &unsent {
            change.execute("UPDATE outbox SET state = 'abandoned' WHERE id = ?", [letter.id.0])?;
        }
        change.execute("UPDATE outbox SET json = '{}' WHERE state != 'unsent'", [])?;
        strike_from_payloads(&change, key)?;
        crate::rollouts::strike_from_rollouts(&change, key)?;
        change.commit()?;
        Ok(unsent.len())
    }
}

pub(crate) fn forgotten(connection: &Connection) -> Result<HashSet<CrashKey>> {
    let mut query = connection.prepare_cached("SELECT app, crash FROM forgotten")?;
    query.query_and_then([], crate::history::key)?.collect()
}

pub(crate) fn refuse_forgotten(key: &CrashKey, forgotten: &HashSet<CrashKey>) -> Result<()> {
    let CrashKey { app, crash } = key;
    ensure!(
        !forgotten.contains(key),
        "crash {crash} was forgotten; `crashlane forget {crash} --app {app} --readmit` lets it back in"
    );
    Ok(())
}

fn as_in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn strike_from_payloads(connection: &Connection, key: &CrashKey) -> Result<()> {
    let mut naming = connection.prepare("SELECT id FROM payloads WHERE instr(json, ?)")?;
    let ids = naming.query_map([key.crash.as_str()], |row| row.get(0))?;
    let keys = HashSet::from([key.clone()]);
    for id in ids.collect::<Result<Vec<i64>, _>>()? {
        let read = "SELECT json FROM payloads WHERE id = ?";
        let json: String = connection.query_row(read, [id], |row| row.get(0))?;
        let mut json = serde_json::from_str(&json)?;
        strike(&mut json, &keys);
        connection.execute(
            "UPDATE OR REPLACE payloads SET digest = ?, json = ? WHERE id = ?",
            params![digest(&json), json.to_string(), id],
        )?;
    }
    Ok(())
}

/// Takes the crashes out of a batch, and out of the precedents of another crash's payload.
pub(crate) fn strike(payload: &mut Value, keys: &HashSet<CrashKey>) {
    let is_struck = |app: &Value, crash: &Value| {
        let names = app.as_str().zip(crash.as_str());
        let key = names.and_then(|(app, crash)| app.parse().ok().zip(crash.parse().ok()));
        key.is_some_and(|(app, crash)| keys.contains(&CrashKey { app, crash }))
    };
    let remove = |from: &mut Value, list: &str, is_it: &dyn Fn(&Value) -> bool| {
        if let Some(Value::Array(items)) = from.pointer_mut(list) {
            items.retain(|item| !is_it(item));
        }
    };
    remove(payload, "/crashes", &|it| is_struck(&it["app"], &it["crash"]["id"]));
    for list in ["/selected", "/failures"] {
        remove(payload, list, &|it| is_struck(&it["app"], &it["crash"]));
    }
    remove(payload, "/decision/runbook/incidents", &|it| {
        is_struck(&it["source"]["crash"]["app"], &it["source"]["crash"]["crash"])
    });
    for app in payload.get_mut("apps").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = app["app"].clone();
        for list in ["/crashes", "/census/set_aside"] {
            remove(app, list, &|it| {
                let library = &it["library"];
                let mut own_ids = library["own_ids"].as_array().into_iter().flatten();
                is_struck(&name, &it["id"])
                    || is_struck(&library["name"], &it["id"])
                    || own_ids.any(|id| is_struck(&name, id))
            });
        }
    }
}
