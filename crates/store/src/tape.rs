//! The steps of an earlier attempt, which answer for a replay of it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Result, bail};
use crashlane_schema::{Step, StepKind, digest};
use serde::Serialize;
use serde_json::Value;

pub struct Tape {
    recorded: HashMap<(StepKind, String), Arc<Step>>,
    is_live: bool,
    played: Mutex<Played>,
}

/// What a replay has asked so far.
#[derive(Clone, Default)]
pub struct Played {
    pub steps: Vec<Arc<Step>>,
    /// Whether an agent gave an answer that is not on the tape.
    pub has_new_reply: bool,
    /// The first step's error, which a stage that can do without the step would hide.
    pub failure: Option<String>,
    /// The first costly request that nothing could answer.
    pub gap: Option<(StepKind, Value)>,
}

impl Tape {
    /// Unless it `is_live`, a costly step that is not on record is an error.
    pub fn new(steps: impl IntoIterator<Item = Arc<Step>>, is_live: bool) -> Self {
        let recorded = steps.into_iter().map(|step| ((step.kind, digest(&step.request)), step));
        Self { recorded: recorded.collect(), is_live, played: Mutex::default() }
    }

    pub fn played(&self) -> MutexGuard<'_, Played> {
        self.played.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn play(&self, kind: StepKind, digest: &str) -> Option<Arc<Step>> {
        let step = self.recorded.get(&(kind, digest.to_owned()))?;
        self.played().steps.push(Arc::clone(step));
        Some(Arc::clone(step))
    }

    pub(crate) fn allow(&self, kind: StepKind, request: &impl Serialize) -> Result<()> {
        if self.is_live || !kind.is_costly() {
            return Ok(());
        }
        self.played().gap.get_or_insert((kind, serde_json::to_value(request)?));
        bail!("this step is not on record")
    }

    pub(crate) fn add(&self, step: Step) {
        let mut played = self.played();
        played.has_new_reply |= step.kind.asks_an_agent();
        played.steps.push(Arc::new(step));
    }
}
