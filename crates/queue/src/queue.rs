//! Every unresolved crash, and what the last run amounted to.

use std::{cmp::Reverse, collections::HashMap};

use anyhow::{Context, Result};
use crashlane_schema::{
    Cascade, Failure, Payload, ProposalStatus, Proposed, Rollout, RunId, Stage,
};
use crashlane_store::{CrashRecord, Store};
use serde::Serialize;

use crate::{
    Item, News, Section,
    standing::DORMANT_DAYS,
    wording::{RECORDED, count, tally},
};

/// Its JSON is the output of `crashlane queue --json`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Queue {
    /// Null before the first run.
    pub last_run: Option<RunId>,
    /// All that went wrong in the last run.
    pub failures: Vec<Failure>,
    /// What it learnt of earlier proposals, or did to them.
    pub news: Vec<News>,
    /// Each library's fix that is on its way to the apps, and those that the last run ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cascades: Vec<Cascade>,
    /// The releases with its fixes that are on their way to users, as they were last looked at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rollouts: Vec<Payload<Rollout>>,
    /// By section; within one, the last run's news first, then by priority.
    pub items: Vec<Item>,
    /// Crashes that the last run took up, only to find their fix merged. They are no items.
    #[serde(skip)]
    pub(crate) found_merged: Vec<Proposed>,
}

impl Queue {
    pub fn load(store: &Store) -> Result<Self> {
        Self::read(store).context("cannot read the queue from the database")
    }

    fn read(store: &Store) -> Result<Self> {
        let mut rollouts = store.open_rollouts()?;
        rollouts.retain(|it| it.body.is_followed());
        let Some(run) = store.last_run()? else { return Ok(Self { rollouts, ..Self::default() }) };
        let mut failures = store.failures(&run)?;
        let records = store.crashes()?;
        let found_merged = records.iter().filter_map(|it| found_merged(it, &run)).collect();
        let mut items: Vec<_> =
            records.into_iter().filter_map(|record| Item::new(record, &run, &failures)).collect();
        items.sort_by_cached_key(|item| {
            // Waiting crashes stay in order of urgency, as runs will take them.
            let leads = item.is_new() && item.section != Section::Waiting;
            (item.section, Reverse((leads, item.priority, item.events)))
        });
        in_order_of(&items, &mut failures);
        let news = store.proposals_followed_in(&run)?;
        let news = news.iter().flat_map(|proposal| News::of(proposal, &run)).collect();
        let cascades = crate::cascades::load(store, &run)?;
        Ok(Self { last_run: Some(run), failures, news, cascades, rollouts, items, found_merged })
    }

    /// The sections that hold anything, without their dormant crashes.
    pub(crate) fn sections(&self) -> impl Iterator<Item = (Section, Vec<&Item>)> {
        self.items.chunk_by(|a, b| a.section == b.section).filter_map(|items| {
            let live: Vec<_> = items.iter().filter(|item| !item.dormant).collect();
            Some((live.first()?.section, live))
        })
    }

    pub(crate) fn dormant_notice(&self) -> Option<String> {
        let dormant = self.items.iter().filter(|item| item.dormant).count();
        let crashes = count(dormant, "crash", "crashes");
        (dormant > 0).then(|| {
            format!("Set aside: {crashes} that no source has shown for {DORMANT_DAYS} days.")
        })
    }

    /// The failures that the Failed section does not already tell.
    pub(crate) fn other_failures(&self) -> Vec<&Failure> {
        let failed = self.items.iter().filter(|item| item.section == Section::Failed);
        let told: HashMap<_, _> = failed
            .filter_map(|item| Some(((&item.app, &item.crash_id), item.failure.as_ref()?)))
            .collect();
        let is_told = |failure: &Failure| {
            let key = failure.app.as_ref().zip(failure.crash.as_ref());
            key.and_then(|key| told.get(&key)).is_some_and(|told| *told == failure)
        };
        self.failures.iter().filter(|failure| !is_told(failure)).collect()
    }

    /// The last run in a sentence or two. It holds no crash text.
    pub(crate) fn headline(&self) -> String {
        if self.last_run.is_none() {
            return "No run yet. `crashlane run` fills the queue.".to_owned();
        }
        let number = |is: &dyn Fn(&Item) -> bool| self.items.iter().filter(|item| is(item)).count();
        let new_in = |section| number(&|item| item.is_new() && item.section == section);
        let others = [
            (new_in(Section::Waiting), "new crash waiting", "new crashes waiting"),
            (self.failures.len(), "failure", "failures"),
        ];
        let news = tally(new_in, others);
        let unfinished = number(&|item| {
            item.seen_in_last_run && matches!(item.section, Section::Failed | Section::Waiting)
        });

        let night = if !news.is_empty() {
            format!("{}.", news.join(", "))
        } else if unfinished > 0 {
            // A run that was killed, or is still going, leaves neither news nor a failure.
            format!("Nothing new, with {} left unfinished.", count(unfinished, "crash", "crashes"))
        } else if !(self.news.is_empty() && self.cascades.is_empty() && self.rollouts.is_empty()) {
            "No new crash, and nothing failed.".to_owned()
        } else {
            "A quiet night: nothing new, and nothing failed.".to_owned()
        };
        match number(&|item| item.lane.is_some() && !item.is_new()) {
            0 => night,
            fixes => {
                let earlier = count(fixes, "earlier fix still waits", "earlier fixes still wait");
                format!("{night} {earlier} for review.")
            }
        }
    }

    /// Keeps a broken source from passing for a night with few crashes.
    pub(crate) fn source_warning(&self) -> Option<&'static str> {
        let is_broken = self.failures.iter().any(|failure| failure.stage == Stage::Fetch);
        is_broken.then_some("Not every crash report could be read, so crashes may be missing.")
    }

    pub(crate) fn recording_notice(&self) -> Option<String> {
        let recorded = self.items.iter().filter(|item| item.recorded).count();
        let crashes = count(recorded, "crash", "crashes");
        (recorded > 0).then(|| format!("The model's replies for {crashes} were {RECORDED}."))
    }
}

/// Crashes that were at work together fail in no fixed order, so theirs take that of the items.
fn in_order_of(items: &[Item], failures: &mut [Failure]) {
    let keys = items.iter().map(|item| (&item.app, &item.crash_id));
    let places: HashMap<_, usize> = keys.zip(0..).collect();
    let place = |it: &Failure| places.get(&it.app.as_ref().zip(it.crash.as_ref())?).copied();
    for together in failures.chunk_by_mut(|a, b| place(a).is_some() && place(b).is_some()) {
        together.sort_by_key(place);
    }
}

fn found_merged(record: &CrashRecord, run: &RunId) -> Option<Proposed> {
    let outcome = &record.outcome.as_ref().filter(|payload| payload.run == *run)?.body;
    (outcome.proposal.as_ref()?.status == ProposalStatus::Merged).then(|| outcome.clone())
}
