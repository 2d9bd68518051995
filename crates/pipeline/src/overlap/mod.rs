//! A run's crashes, several at a time: one builds while another waits for the model.
//!
//! A crash gets ahead of a more urgent one only where that cannot change how either ends.

mod apart;
mod table;

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use crashlane_schema::{AppName, Tokens, Triage};
use crashlane_store::turn::{self, Need, Seat};
use tracing::Instrument;

pub(crate) use self::apart::apart;
use self::table::{Agenda, work_through};
use crate::{Asked, Pipeline, Run, manners::is_same_bug, progress};

/// No request is expected to be longer.
const LONGEST_REQUEST_TOKENS: u64 = 200_000;

/// The crashes that are at work, the most urgent first.
#[derive(Default)]
pub(crate) struct InHand(RefCell<Vec<Rc<Triage>>>);

/// A crash is in hand until this is dropped.
struct Entered<'a>(&'a InHand, Rc<Triage>);

impl InHand {
    fn enter(&self, triage: &Triage) -> Entered<'_> {
        let triage = Rc::new(triage.clone());
        self.0.borrow_mut().push(Rc::clone(&triage));
        Entered(self, triage)
    }

    fn ahead_of(&self, triage: &Triage) -> Vec<Rc<Triage>> {
        let all = self.0.borrow();
        all[..all.iter().position(|it| it.key() == triage.key()).unwrap_or(0)].to_vec()
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.0.0.borrow_mut().retain(|it| !Rc::ptr_eq(it, &self.1));
    }
}

impl Pipeline {
    /// `crashes` are published in their order.
    pub(crate) async fn work_on_all(&self, run: &Run, crashes: &[&Triage]) -> Result<()> {
        let goes_alone = crashes.iter().map(|triage| self.is_on_probation(&triage.key()));
        let goes_alone = goes_alone.collect::<Result<_>>()?;
        work_through(&Night { pipeline: self, run, crashes, goes_alone }, crashes.len()).await
    }

    /// Waits if a more urgent crash that is at work may be the same bug, whose fix would serve both.
    pub(crate) async fn await_same_bug(&self, triage: &Triage) {
        let is_alike = |it: &Rc<Triage>| it.crash.id == triage.crash.id || is_same_bug(it, triage);
        if self.in_hand.ahead_of(triage).iter().any(is_alike) {
            drop(turn::take(Need::Front).await);
        }
    }

    /// How many more urgent crashes that are at work may yet open a pull request in its repository.
    pub(crate) fn rivals_for_room(&self, triage: &Triage) -> usize {
        let apps = self.apps_with(&triage.app);
        let may_be_bumped = |name: &AppName, library: &AppName| {
            self.config.is_library(name)
                || self.config.app(name).is_ok_and(|it| it.cascades_to().contains(library))
        };
        let is_rival = |it: &&Rc<Triage>| {
            apps.contains(&it.app)
                || (it.library.is_some() && apps.iter().any(|name| may_be_bumped(name, &it.app)))
        };
        self.in_hand.ahead_of(triage).iter().filter(is_rival).count()
    }
}

struct Night<'a> {
    pipeline: &'a Pipeline,
    run: &'a Run,
    crashes: &'a [&'a Triage],
    /// For each, so that no crash is parked for what another does to the machine.
    goes_alone: Vec<bool>,
}

impl Agenda for Night<'_> {
    async fn work(&self, item: usize) -> Result<()> {
        let (Self { pipeline, run, crashes, .. }, triage) = (self, self.crashes[item]);
        let _entered = pipeline.in_hand.enter(triage);
        let _warm = triage.target.as_ref().map(|target| pipeline.workshop.reserve(&target.commit));
        let work = pipeline.work_on(run, triage, Asked::default());
        work.instrument(progress::at(item + 1, crashes.len())).await.map(drop)
    }

    fn may_start(&self, item: usize, ahead: &[usize]) -> bool {
        let Pipeline { config, delegate, .. } = self.pipeline;
        // A team's own agent may build as it pleases, so it needs the model and the machine at once.
        if ahead.len() >= config.settings.at_once.get() || delegate.is_some() {
            return false;
        }
        ahead.iter().chain([&item]).all(|&item| !self.goes_alone[item])
    }

    /// Only with money that those ahead could not need, even if each went up to its own limit.
    fn may_ask(&self, item: usize, ahead: &[usize]) -> Result<bool> {
        let settings = &self.pipeline.config.settings;
        let (limits, output) = (settings.spending, settings.model.max_output_tokens.into());
        let longest = Tokens { input: LONGEST_REQUEST_TOKENS, output, ..Tokens::default() };
        let spent_by = |item: usize| self.pipeline.spent(self.run, &self.crashes[item].key());
        let mut needed = settings.model.prices.usd(longest);
        for &other in ahead {
            needed += (limits.crash - spent_by(other)?.on_crash).max(0.0);
        }
        let spent = spent_by(item)?;
        Ok(spent.in_run + needed <= limits.run && spent.in_day + needed <= limits.day)
    }

    fn must_stop(&self, item: usize, seat: &Seat) -> bool {
        let is_at_front = seat.holds(|it| it == Need::Front);
        // A reply that is on its way has been paid for, and a pull request is not left half made.
        if seat.holds(|it| it == Need::Model || (is_at_front && it == Need::Pause)) {
            return false;
        }
        // A fix that is ready needs no model.
        let needs_model = !is_at_front && seat.wants() != Some(Need::Front);
        self.pipeline.is_halted(&self.crashes[item].app, needs_model)
    }

    fn set_aside(&self, item: usize) -> Result<()> {
        self.pipeline.leave_blameless(&self.crashes[item].key())
    }
}
