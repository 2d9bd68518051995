//! The journal: every slow, costly or unrepeatable step of an attempt, with its result.
//!
//! A step is found by its request. An attempt that starts over therefore gets its finished steps
//! back at no cost and goes live where the journal ends.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use crashlane_schema::{CrashKey, RunId, Step, StepKind, digest};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Budget, Store, Tape,
    turn::{self, Need, Stopwatch},
};

#[derive(Clone)]
pub struct Journal {
    store: Store,
    key: CrashKey,
    attempt: String,
    milliseconds: Arc<AtomicU64>,
    /// What the step in hand took when it ran for another crash.
    borrowed: Arc<AtomicU64>,
    tape: Option<Arc<Tape>>,
    budgets: Vec<Budget>,
    /// The run that pays, and its time.
    payer: Option<(RunId, Timestamp)>,
    /// What it had spent on other crashes when `budgets` were drawn up.
    on_others: f64,
}

impl Store {
    /// The journal of one attempt at one crash.
    pub fn journal(&self, key: CrashKey, attempt: String) -> Journal {
        let (milliseconds, borrowed, tape, budgets, payer, on_others) = Default::default();
        let store = self.clone();
        Journal { store, key, attempt, milliseconds, borrowed, tape, budgets, payer, on_others }
    }
}

impl Journal {
    /// Answers from `tape` first, and keeps only the costly steps that are not on it.
    pub fn replaying(self, tape: &Arc<Tape>) -> Self {
        Self { tape: Some(Arc::clone(tape)), ..self }
    }

    pub fn paid_by(self, run: RunId, time: Timestamp, budgets: Vec<Budget>) -> Result<Self> {
        let journal = Self { payer: Some((run, time)), budgets, ..self };
        Ok(Self { on_others: journal.spent_on_others()?, ..journal })
    }

    /// Whether any agent's answer is on record.
    pub fn has_replies(&self) -> Result<bool> {
        let connection = self.store.connection();
        let mut query = connection.prepare(
            "SELECT 1 FROM journal WHERE (app, crash, attempt) = (?, ?, ?) AND kind IN (?, ?)",
        )?;
        let [model, delegate] = [StepKind::Model, StepKind::Delegate].map(StepKind::as_str);
        let (app, crash) = (self.key.app.as_str(), self.key.crash.as_str());
        Ok(query.exists([app, crash, &self.attempt, model, delegate])?)
    }

    /// The recorded result of `request`, or else that of `live`, which is then recorded.
    pub async fn step<T: Serialize + DeserializeOwned>(
        &self,
        kind: StepKind,
        request: &impl Serialize,
        live: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.step_if(kind, request, live, |_| true).await
    }

    /// As [`Self::step`], but a result that `is_final` rejects is tried again next time.
    pub async fn step_if<T: Serialize + DeserializeOwned>(
        &self,
        kind: StepKind,
        request: &impl Serialize,
        live: impl Future<Output = Result<T>>,
        is_final: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        let answer = self.answer(kind, request, live, is_final).await;
        if let (Err(error), Some(tape)) = (&answer, &self.tape) {
            tape.played().failure.get_or_insert(format!("{error:#}"));
        }
        answer
    }

    async fn answer<T: Serialize + DeserializeOwned>(
        &self,
        kind: StepKind,
        request: &impl Serialize,
        live: impl Future<Output = Result<T>>,
        is_final: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        let digest = digest(request);
        let damaged = || format!("the journal's record of a {kind} step is damaged");
        if let Some(step) = self.tape.as_ref().and_then(|tape| tape.play(kind, &digest)) {
            self.pass(step.milliseconds);
            return T::deserialize(&step.response).with_context(damaged);
        }

        let (response, milliseconds) = match self.recorded(kind, &digest)? {
            Some((json, milliseconds)) => {
                (serde_json::from_str(&json).with_context(damaged)?, milliseconds)
            }
            None => {
                self.tape.iter().try_for_each(|tape| tape.allow(kind, request))?;
                self.store.ensure_room("")?;
                let _turn = match kind {
                    StepKind::Model => Some(turn::take(Need::Model).await),
                    _ => None,
                };
                let watch = Stopwatch::start();
                let response = self.unless_full(kind, live.await)?;
                let borrowed = Duration::from_millis(self.borrowed.swap(0, Ordering::Relaxed));
                let milliseconds =
                    u32::try_from((watch.elapsed() + borrowed).as_millis()).unwrap_or(u32::MAX);
                if is_final(&response) && (self.tape.is_none() || kind.is_costly()) {
                    let recorded = self.record(kind, &digest, (request, &response), milliseconds);
                    self.unless_full(kind, recorded)?;
                }
                (response, milliseconds)
            }
        };
        self.pass(milliseconds);
        if let Some(tape) = &self.tape {
            let (request, answer) =
                (serde_json::to_value(request)?, serde_json::to_value(&response)?);
            tape.add(Step { kind, request, response: answer, milliseconds });
        }
        Ok(response)
    }

    /// An error unless a live request of about this cost may be made.
    pub fn afford(&self, usd: f64) -> Result<()> {
        let by_others = self.spent_on_others()? - self.on_others;
        self.budgets.iter().try_for_each(|budget| budget.allow(usd, by_others))
    }

    fn spent_on_others(&self) -> Result<f64> {
        let Some((run, time)) = &self.payer else { return Ok(0.0) };
        let query = "SELECT total(usd) FROM spending WHERE (second, run) = (?, ?) AND (app, crash) != (?, ?)";
        let CrashKey { app, crash } = &self.key;
        let values = (time.as_second(), run.as_str(), app.as_str(), crash.as_str());
        Ok(self.store.connection().query_row(query, values, |row| row.get(0))?)
    }

    /// The live step in hand takes over a result that took `time`, and is recorded as that long.
    pub fn borrow_time(&self, time: Duration) {
        self.borrowed.store(time.as_millis().try_into().unwrap_or(u64::MAX), Ordering::Relaxed);
    }

    /// Notes what a live request has cost. A step that is answered from the journal costs nothing.
    pub fn spend(&self, prompt_version: &str, usd: f64) -> Result<()> {
        self.budgets.iter().for_each(|budget| budget.spend(usd));
        let (run, second) =
            self.payer.as_ref().map(|(run, time)| (run.as_str(), time.as_second())).unzip();
        self.store.connection().execute(
            "INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)",
            params![
                self.key.app.as_str(),
                self.key.crash.as_str(),
                prompt_version,
                usd,
                run,
                second
            ],
        )?;
        Ok(())
    }

    /// The time that the steps so far took when they ran live, so a replay meets the same limits.
    pub fn elapsed(&self) -> Duration {
        Duration::from_millis(self.milliseconds.load(Ordering::Relaxed))
    }

    /// A full disk spoils any result but a model's reply, which has been paid for.
    fn unless_full<T>(&self, kind: StepKind, result: Result<T>) -> Result<T> {
        match &result {
            Ok(_) if kind == StepKind::Model => {}
            Ok(_) => self.store.ensure_room("")?,
            Err(error) => self.store.ensure_room(&format!("{error:#}"))?,
        }
        result
    }

    fn pass(&self, milliseconds: u32) {
        self.milliseconds.fetch_add(milliseconds.into(), Ordering::Relaxed);
    }

    fn recorded(&self, kind: StepKind, digest: &str) -> Result<Option<(String, u32)>> {
        let (app, crash) = (self.key.app.as_str(), self.key.crash.as_str());
        let recorded = self.store.connection().query_row(
            "SELECT response, milliseconds FROM journal
             WHERE (app, crash, attempt, kind, digest) = (?, ?, ?, ?, ?)",
            [app, crash, &self.attempt, kind.as_str(), digest],
            |row| Ok((row.get(0)?, row.get(1)?)),
        );
        Ok(recorded.optional()?)
    }

    fn record(
        &self,
        kind: StepKind,
        digest: &str,
        (request, response): (&impl Serialize, &impl Serialize),
        milliseconds: u32,
    ) -> Result<()> {
        self.store.connection().execute(
            "INSERT OR IGNORE INTO journal
             (app, crash, attempt, kind, digest, request, response, milliseconds)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.key.app.as_str(),
                self.key.crash.as_str(),
                self.attempt,
                kind.as_str(),
                digest,
                serde_json::to_string(request)?,
                serde_json::to_string(response)?,
                milliseconds,
            ],
        )?;
        Ok(())
    }
}
