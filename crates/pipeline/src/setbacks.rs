//! What follows when an attempt does not finish: it is resumed, left for later, or parked.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use crashlane_schema::{AppName, CrashKey, Failure, Halt, Stage, Triage};
use crashlane_store::{CrashLimit, Unfinished};
use jiff::{SignedDuration, Timestamp};

use crate::{
    Pipeline, Run,
    ci::{Ending, Role},
    pipeline::failure,
};

const FAILURES_TO_PARK: u32 = 3;
const PARKING: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Kills that come closer together than this are a person's or a scheduler's, not the crash's.
const ANOTHER_NIGHT: SignedDuration = SignedDuration::from_hours(12);
const WAY_OUT: &str =
    "for a week, or until its code or settings change. `crashlane fix` takes it up now";

/// What this process has stopped asking.
#[derive(Default)]
pub(crate) struct Halts {
    model: bool,
    forges: BTreeSet<AppName>,
}

impl Pipeline {
    /// The triage to work from: that of an unfinished attempt whose replies are paid for, or else
    /// today's. Publishing brings a fix up to the target's new head.
    pub(crate) fn begin(&self, run: &Run, triage: &Triage, hint: Option<&str>) -> Result<Triage> {
        let (key, basis) = (triage.key(), self.basis(triage, &self.plan(triage)?, hint)?);
        let mut effort = self.store.effort(&key)?;
        let earlier = effort.unfinished.take().filter(|it| {
            let branches =
                |triage: &Triage| (triage.branch(), triage.target.clone().map(|it| it.branch));
            it.basis == basis && branches(&it.triage) == branches(triage)
        });
        let (mut triage, mut failures) = (triage.clone(), 0);
        if let Some(earlier) = earlier {
            failures = failures_of(&earlier, run.time);
            if run.time.duration_since(earlier.last_tried) < PARKING
                && self.journal(run, &earlier.triage, &basis)?.has_replies()?
            {
                tracing::info!(
                    mark = "decision",
                    decision = "resumed",
                    "going on from an unfinished attempt"
                );
                triage = earlier.triage;
            }
        }
        effort.unfinished = Some(Unfinished {
            basis,
            triage: triage.clone(),
            last_tried: run.time,
            is_open: true,
            failures,
            spent_limit: None,
        });
        self.store.keep_effort(&key, &effort)?;
        Ok(triage)
    }

    /// Whether a run died while it was at work, or one more death would park it.
    pub(crate) fn is_on_probation(&self, key: &CrashKey) -> Result<bool> {
        Ok(self
            .store
            .effort(key)?
            .unfinished
            .is_some_and(|it| it.is_open || it.failures + 1 >= FAILURES_TO_PARK))
    }

    /// Leaves an attempt for another run, so that it does not look like one that a run died on.
    pub(crate) fn leave_blameless(&self, key: &CrashKey) -> Result<()> {
        let mut effort = self.store.effort(key)?;
        effort.unfinished.iter_mut().for_each(|attempt| attempt.is_open = false);
        self.store.keep_effort(key, &effort)
    }

    /// Makes the next attempt a new one, with a journal and a spending limit of its own.
    pub(crate) fn force_retry(&self, run: &Run, key: &CrashKey) -> Result<()> {
        let mut effort = self.store.effort(key)?;
        (effort.retries, effort.retried) = (effort.retries.saturating_add(1), Some(run.time));
        self.store.keep_effort(key, &effort)
    }

    /// Whether runs leave the crash alone. If it was kills that parked it, no run has lived to say
    /// so, and that is added to `failures`.
    pub(crate) fn is_parked(
        &self,
        run: &Run,
        key: &CrashKey,
        basis: &str,
        failures: &mut Vec<Failure>,
    ) -> Result<bool> {
        let is_recent = |it: &Unfinished| run.time.duration_since(it.last_tried) < PARKING;
        let attempt = self.store.effort(key)?.unfinished;
        let Some(attempt) = attempt.filter(|it| it.basis == basis && is_recent(it)) else {
            return Ok(false);
        };
        let has_failed_often = failures_of(&attempt, run.time) >= FAILURES_TO_PARK;
        if has_failed_often && attempt.is_open {
            let why = anyhow!(
                "Parked {WAY_OUT}. Runs keep dying while they work on it; check this machine's \
                 memory and time limits."
            );
            failures.push(failure(Stage::Repro, Some(&key.app), Some(&key.crash), &why));
        }
        let limit = self.config.settings.spending.crash;
        Ok(has_failed_often || attempt.spent_limit.is_some_and(|spent| spent >= limit))
    }

    /// Whether work on the app's crashes must wait for another run.
    pub(crate) fn is_halted(&self, app: &AppName, needs_model: bool) -> bool {
        let halts = self.halts.borrow();
        halts.forges.contains(app) || (needs_model && halts.model)
    }

    /// Whether `error` stops more than the work in hand, which it then does.
    pub(crate) fn halt_on(&self, app: &AppName, error: &anyhow::Error) -> bool {
        if crashlane_pr::is_shut_out(error) {
            self.halt_forge(app);
        } else if error.is::<Halt>() {
            self.halts.borrow_mut().model = true;
            log_halt(app, "a model");
        } else {
            return false;
        }
        true
    }

    pub(crate) fn halt_forge(&self, app: &AppName) {
        self.halts.borrow_mut().forges.insert(app.clone());
        log_halt(app, "this app's forge");
    }

    /// Records that a stage could not do its job, and what follows from that.
    pub(crate) fn set_back(
        &self,
        run: &Run,
        stage: Stage,
        key: &CrashKey,
        error: &anyhow::Error,
    ) -> Result<()> {
        // The publisher has the ledger, and draws the consequences.
        if let Role::Worker { setback, .. } = &self.role {
            setback.replace(Some(Ending::failed(stage, error)));
            return Ok(());
        }
        let mut failure = failure(stage, Some(&key.app), Some(&key.crash), error);
        let is_halt = self.halt_on(&key.app, error);
        if is_halt {
            failure.message += ". This and like work is kept for the next run.";
        }
        let mut effort = self.store.effort(key)?;
        if let Some(attempt) = &mut effort.unfinished {
            let is_outage = crashlane_pr::is_outage(error);
            let is_own = !is_halt && !is_outage && self.store.ensure_room(&failure.message).is_ok();
            attempt.spent_limit = error.downcast_ref().map(|CrashLimit(usd)| *usd);
            // A publisher that is run again hears of the same failure again.
            let is_news = attempt.is_open || attempt.last_tried != run.time;
            attempt.failures += u32::from(is_own && is_news && attempt.spent_limit.is_none());
            (attempt.is_open, attempt.last_tried) = (false, run.time);
            if attempt.spent_limit.is_some() {
                let way_out =
                    "Raise `spending.crash`, or start afresh with `crashlane fix --retry`";
                failure.message = format!("Parked, as {}. {way_out}.", failure.message);
            } else if is_own && attempt.failures >= FAILURES_TO_PARK {
                let (count, last) = (attempt.failures, &failure.message);
                failure.message =
                    format!("Parked {WAY_OUT}. It failed {count} times, last as: {last}");
            }
            if failure.message.starts_with("Parked") {
                crate::progress::decided(
                    "parked",
                    key,
                    format_args!("parked {}/{}", key.app, key.crash),
                );
            }
            self.store.keep_effort(key, &effort)?;
        }
        self.record(run, &failure)
    }
}

fn log_halt(app: &AppName, service: &str) {
    tracing::info!(mark = "decision", decision = "halted", %app, "{app}: work that needs {service} waits for another run");
}

/// A crash whose tests take the machine down fails without a word, night after night.
fn failures_of(attempt: &Unfinished, now: Timestamp) -> u32 {
    let was_killed = attempt.is_open && now.duration_since(attempt.last_tried) >= ANOTHER_NIGHT;
    attempt.failures + u32::from(was_killed)
}
