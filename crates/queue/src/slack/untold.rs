//! What has happened that no message has told.
//!
//! Each thing worth telling is a fact with a lasting name, and the store keeps the names that have
//! been told. So it does not matter which run did a thing, or how often the queue is sent.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use crashlane_schema::{
    Cascade, CrashKey, Event, Failure, Payload, ProposalStatus, RunId, Stage, digest,
};
use crashlane_store::{CrashRuns, ProposalRecord, Store};
use jiff::{SignedDuration, Timestamp};

use super::Topic;
use crate::{Item, Queue, Section};

/// How far back a run that was made without Slack's variables is still news.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

const MOST_UNCHANGED_CASCADES: usize = 5;

pub(super) struct History {
    announced: BTreeSet<RunId>,
    /// Any run from this one on is news, announced or not.
    recent: RunId,
    told: HashSet<String>,
    crashes: HashMap<CrashKey, CrashRuns>,
    proposals: Vec<ProposalRecord>,
    failures: Vec<(RunId, Failure)>,
    cascades: Vec<Payload<Cascade>>,
}

impl History {
    pub fn load(store: &Store, now: Timestamp) -> Result<Self> {
        let announced = store.announced_runs()?;
        let first = announced.first().cloned().unwrap_or_else(|| RunId::starting_at(now));
        Ok(Self {
            told: store.told()?,
            crashes: store.crash_runs()?,
            proposals: store.proposals(None)?,
            failures: store.failures_from(&first)?,
            cascades: store.cascades()?,
            recent: first.max(RunId::starting_at(now.checked_sub(RECENT)?)),
            announced,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    /// A run's first digest, which is sent even if there is nothing to tell.
    Morning,
    /// More about a run whose digest is already written.
    Addition,
    OneCrash,
}

pub(super) struct Untold<'a> {
    pub occasion: Occasion,
    /// The names of all that follows.
    pub facts: Vec<String>,
    /// In the queue's order.
    pub items: Vec<&'a Item>,
    /// The failures that no item tells.
    pub problems: Vec<&'a (RunId, Failure)>,
    pub events: Vec<(&'a ProposalRecord, &'a Event)>,
    /// Crashes that were taken up, only for their pull request to be found merged.
    pub found_merged: Vec<&'a ProposalRecord>,
    /// Earlier fixes that wait for review. They are repeated each morning.
    pub reminders: Vec<&'a Item>,
    /// Those that have changed and then, each morning, the others that have an open draft.
    pub cascades: Vec<&'a Cascade>,
    pub changed_cascades: usize,
}

/// Collects the names of the facts that are news.
struct Facts<'a> {
    history: &'a History,
    new: Vec<String>,
}

impl Facts<'_> {
    fn is_new(&mut self, run: &RunId, name: String) -> bool {
        let History { announced, recent, told, .. } = self.history;
        let is_new = (run >= recent || announced.contains(run)) && !told.contains(&name);
        self.new.extend(is_new.then_some(name));
        is_new
    }
}

impl<'a> Untold<'a> {
    pub fn find(history: &'a History, queue: &'a Queue, topic: Topic, run: &RunId) -> Self {
        let mut facts = Facts { history, new: Vec::new() };
        let is_wanted = |key: &CrashKey| match topic {
            Topic::Digest => true,
            Topic::Crash(wanted) => key == wanted,
        };
        let digest_name = |run: Option<&RunId>| format!("digest {}", run.map_or("", RunId::as_str));
        let occasion = match topic {
            Topic::Digest if facts.is_new(run, digest_name(queue.last_run.as_ref())) => {
                Occasion::Morning
            }
            Topic::Digest => Occasion::Addition,
            Topic::Crash(_) => {
                facts.new.push(digest_name(Some(run)));
                Occasion::OneCrash
            }
        };

        let (mut proposed, mut events, mut found_merged) = (HashSet::new(), vec![], vec![]);
        for record in &history.proposals {
            let (key, outcome) = (record.outcome.body.triage.key(), &record.outcome.body);
            let Some(proposal) = outcome.proposal.as_ref().filter(|_| is_wanted(&key)) else {
                continue;
            };
            // Named by its branch, so a fix that was refreshed or repaired is the same fact.
            let name = format!("proposal {} {} {}", key.app, key.crash, proposal.branch);
            let story = record.follow_up.iter().flat_map(|follow_up| &follow_up.events);
            for (place, event) in story.enumerate() {
                if facts.is_new(&event.run, format!("{name} {place} {}", event.kind)) {
                    events.push((record, event));
                }
            }
            if facts.is_new(&record.first_run, name) {
                found_merged.extend((proposal.status == ProposalStatus::Merged).then_some(record));
                proposed.insert((key, proposal.branch.clone()));
            }
        }

        let mut problems = Vec::new();
        for entry @ (failed_run, failure) in &history.failures {
            let is_on_topic = match topic {
                Topic::Digest => true,
                Topic::Crash(key) => {
                    failed_run == run || failure.crash.as_ref() == Some(&key.crash)
                }
            };
            // Slack's own failures show there already, as late or redirected messages.
            if is_on_topic
                && failure.stage != Stage::Queue
                && facts
                    .is_new(failed_run, format!("failure {failed_run} {}", failure_name(failure)))
            {
                problems.push(entry);
            }
        }
        let failed: HashSet<_> =
            problems.iter().map(|(_, failure)| failure_name(failure)).collect();

        let (mut items, mut reminders, mut told_by_item) = (vec![], vec![], HashMap::new());
        for item in &queue.items {
            let key = item.triage.key();
            let Some(runs) = history.crashes.get(&key).filter(|_| is_wanted(&key)) else {
                continue;
            };
            let name = format!("crash {} {}", key.app, key.crash);
            let is_new = match (item.section, &item.branch, &runs.finished) {
                (Section::Failed, ..) => item.failure.as_ref().is_some_and(|failure| {
                    told_by_item.insert((Some(&item.app), Some(&item.crash_id)), failure);
                    failed.contains(&failure_name(failure))
                }),
                (_, Some(branch), _) => proposed.contains(&(key, branch.clone())),
                (.., Some(run)) if item.outcome.is_some() => {
                    facts.is_new(run, format!("{name} {run}"))
                }
                (Section::Analysis, ..) => facts.is_new(&runs.seen, name),
                _ => false,
            };
            if is_new {
                items.push(item);
            } else if item.lane.is_some() && occasion == Occasion::Morning {
                reminders.push(item);
            }
        }
        problems.retain(|(_, failure)| {
            told_by_item.get(&(failure.app.as_ref(), failure.crash.as_ref())) != Some(&failure)
        });
        let (mut cascades, mut unchanged) = (vec![], vec![]);
        for Payload { run, body, .. } in
            history.cascades.iter().filter(|it| is_wanted(&it.body.key))
        {
            if facts.is_new(run, format!("cascade {run} {}", digest(body))) {
                cascades.push(body);
            } else if body.has_open_step() && occasion == Occasion::Morning {
                unchanged.push(body);
            }
        }
        let changed_cascades = cascades.len();
        cascades.extend(unchanged.into_iter().take(MOST_UNCHANGED_CASCADES));
        Self {
            occasion,
            facts: facts.new,
            cascades,
            changed_cascades,
            items,
            problems,
            events,
            found_merged,
            reminders,
        }
    }
}

/// By its fields, so that the name outlasts a new one.
fn failure_name(Failure { stage, app, crash, message, .. }: &Failure) -> String {
    digest(&(stage, app, crash, message))
}
