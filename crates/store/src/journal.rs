//! The journal: every slow, costly or unrepeatable step of an attempt, with its result.
//!
//! A step is found by its request. An attempt that starts over therefore gets its finished steps
//! back at no cost and goes live where the journal ends.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use crashlane_schema::{CrashKey, digest};
use rusqlite::{OptionalExtension, params};
use serde::{Serialize, de::DeserializeOwned};

use crate::Store;

#[derive(Clone)]
pub struct Journal {
    store: Store,
    key: CrashKey,
    attempt: String,
    milliseconds: Arc<AtomicU64>,
}

impl Store {
    /// The journal of one attempt at one crash.
    pub fn journal(&self, key: CrashKey, attempt: String) -> Journal {
        Journal { store: self.clone(), key, attempt, milliseconds: Arc::default() }
    }
}

impl Journal {
    /// The recorded result of `request`, or else that of `live`, which is then recorded.
    pub async fn step<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        request: &impl Serialize,
        live: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.step_if(kind, request, live, |_| true).await
    }

    /// As [`Self::step`], but a result that `is_final` rejects is tried again next time.
    pub async fn step_if<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        request: &impl Serialize,
        live: impl Future<Output = Result<T>>,
        is_final: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        let digest = digest(request);
        let (app, crash) = (self.key.app.as_str(), self.key.crash.as_str());
        let recorded: Option<(String, u32)> = self
            .store
            .connection()
            .query_row(
                "SELECT response, milliseconds FROM journal
                 WHERE (app, crash, attempt, kind, digest) = (?, ?, ?, ?, ?)",
                [app, crash, &self.attempt, kind, &digest],
                |row| Ok((row.get(0)?, row.get(1)?)),
            )
            .optional()?;
        if let Some((response, milliseconds)) = recorded {
            self.milliseconds.fetch_add(milliseconds.into(), Ordering::Relaxed);
            return Ok(serde_json::from_str(&response)?);
        }

        let started = Instant::now();
        let response = live.await?;
        let milliseconds = u32::try_from(started.elapsed().as_millis()).unwrap_or(u32::MAX);
        self.milliseconds.fetch_add(milliseconds.into(), Ordering::Relaxed);
        if is_final(&response) {
            self.store.connection().execute(
                "INSERT OR IGNORE INTO journal
                 (app, crash, attempt, kind, digest, request, response, milliseconds)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    app,
                    crash,
                    self.attempt,
                    kind,
                    digest,
                    serde_json::to_string(request)?,
                    serde_json::to_string(&response)?,
                    milliseconds,
                ],
            )?;
        }
        Ok(response)
    }

    /// Notes what a live request has cost. A step that is answered from the journal costs nothing.
    pub fn spend(&self, prompt_version: &str, usd: f64) -> Result<()> {
        self.store.connection().execute(
            "INSERT INTO spending VALUES (?, ?, ?, ?)",
            params![self.key.app.as_str(), self.key.crash.as_str(), prompt_version, usd],
        )?;
        Ok(())
    }

    /// The time that the steps so far took when they ran live, so a replay meets the same limits.
    pub fn elapsed(&self) -> Duration {
        Duration::from_millis(self.milliseconds.load(Ordering::Relaxed))
    }
}
