//! Carries a library's fix to the apps: one draft in each repository on the way.
//!
//! One step does it all, after a fix is published and on every run. It works out what should stand
//! from git and the forges, and changes only what differs. So it also finishes what was cut short.

mod builds;
mod caps;
mod drafts;
mod members;
mod numbers;
mod route;
mod start;

use anyhow::Result;
use crashlane_schema::{AppName, Cascade, CrashKey, Fate, Payload, Stage, StepState};
use serde_json::json;
use tracing::Instrument;

use self::start::Start;
use crate::{Pipeline, Run, pipeline::failure, progress};

/// One cascade, while it is brought up to date.
struct Pass<'a> {
    pipeline: &'a Pipeline,
    run: &'a Run,
    /// As it was last stored. Its steps are replaced at the end.
    before: Cascade,
    /// That of the library's fix, which only the ledger knows where there is no forge.
    fate: Option<Fate>,
}

impl Pipeline {
    /// Brings every cascade up to date, or those of one crash.
    pub(crate) async fn follow_cascades(&self, run: &Run, only: Option<&CrashKey>) -> Result<()> {
        if self.config.settings.libraries.is_empty() {
            return Ok(());
        }
        let mut stored = self.store.cascades()?;
        let starts = self.cascade_starts(&stored)?;
        for start in starts.into_iter().filter(|it| only.is_none_or(|key| *key == it.key())) {
            let key = start.key();
            let work = self.follow_cascade(run, start, &mut stored);
            if let Err(error) = work.instrument(progress::about(&run.id, &key)).await {
                let error = error.context("the next run goes on with its cascade");
                self.record(run, &failure(Stage::Pr, Some(&key.app), Some(&key.crash), &error))?;
                self.halt_on(&key.app, &error);
            }
        }
        Ok(())
    }

    async fn follow_cascade(
        &self,
        run: &Run,
        start: Start,
        stored: &mut Vec<Payload<Cascade>>,
    ) -> Result<()> {
        let own = stored.iter().find(|it| start.is_of(&it.body));
        let is_settled = own.is_some_and(|it| is_settled(it, run));
        if is_settled || self.is_halted(&start.key().app, false) {
            return Ok(());
        }
        let mut last = own.map(|it| it.body.clone());
        let fate = start.fate;
        let Some(mut before) = self.begin_cascade(start, last.clone(), stored)? else {
            return Ok(());
        };
        // Crashes that one release of the library has fixed share their drafts.
        let is_shared = |it: &&Payload<Cascade>| {
            (&it.body.key.app, &it.body.stem) == (&before.key.app, &before.stem)
        };
        if let Some(latest) = stored.iter().rfind(is_shared) {
            before.steps.clone_from(&latest.body.steps);
        }
        let mut keep = |cascade: &Cascade| {
            if last.as_ref() != Some(cascade) {
                let payload = run.payload(json!({}), cascade.clone());
                self.store.save(&payload)?;
                stored.push(payload);
                last = Some(cascade.clone());
            }
            anyhow::Ok(())
        };
        Pass { pipeline: self, run, before, fate }.reconcile(&mut keep).await
    }
}

impl Pass<'_> {
    async fn reconcile(&self, keep: &mut dyn FnMut(&Cascade) -> Result<()>) -> Result<()> {
        let mut members = self.members()?;
        let mut route = self.route(&mut members).await?;
        let mut cascade = self.write_drafts(&mut route, &members).await?;
        let due = self.builds_due(&route, &members, &mut cascade)?;
        if !due.steps.is_empty() {
            // Builds take long, and a draft must not stand without its order meanwhile.
            keep(&cascade)?;
            self.link(&mut route, &members, &cascade).await?;
            self.build(&route, &members, due, &mut cascade.steps).await?;
        }
        keep(&cascade)?;
        self.link(&mut route, &members, &cascade).await
    }

    /// Reports a failure that stops the work in one repository, and gives its message.
    fn record(&self, repository: &AppName, error: anyhow::Error) -> Result<String> {
        let failure = failure(Stage::Pr, Some(repository), None, &error);
        self.pipeline.halt_on(repository, &error);
        self.pipeline.record(self.run, &failure).map(|()| failure.message)
    }
}

/// A draft that was closed may be reopened, and a bump that was left may be made, for a while.
fn is_settled(stored: &Payload<Cascade>, run: &Run) -> bool {
    let was_refused = stored.body.steps.iter().any(|step| step.state == StepState::Rejected);
    stored.is_abandoned(run.time) || (stored.body.is_finished() && !was_refused)
}
