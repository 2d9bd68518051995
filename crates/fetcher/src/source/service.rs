//! What Crashlytics and Sentry share: issues are listed, and those that matter are read in full.

use std::{cmp::Reverse, collections::HashSet, num::NonZeroUsize};

use anyhow::{Context, Result};
use crashlane_schema::{CrashKind, Halt};
use jiff::Timestamp;

use super::{IssueRef, http::Unavailable};
use crate::{Watch, event::Event, intake::Intake, scrub, tally::Tally};

/// Of 100 issues each, the most frequent first.
pub const MOST_PAGES: usize = 100;
const DEFAULT_MAX_ISSUES: usize = 200;
const SAMPLED_ISSUES: usize = 8;
/// After this many issues in a row have met an outage, the rest are not tried.
const MOST_OUTAGES: usize = 3;

/// An issue as a listing has it.
pub struct Issue {
    pub id: String,
    /// What its events may turn out to be.
    pub kinds: &'static [CrashKind],
    pub events: u64,
    pub users: Option<u64>,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    /// It came back after being closed.
    pub reopened: bool,
    pub link: Option<String>,
    /// Its fix has been merged, so a sample of its newest release is wanted.
    pub is_watched: bool,
}

pub struct Listing {
    pub issues: Vec<Issue>,
    /// False if it ended at [`MOST_PAGES`].
    pub is_whole: bool,
}

/// An issue's counts, and a few of its events, each with how many it stands for.
pub type Counted = (Tally, Vec<(Event, u64)>);

pub trait Service {
    const NAME: &str;

    /// The open issues, down to those with `least_events`.
    async fn list(&self, least_events: u64) -> Result<Listing>;
    /// One issue, in any state.
    async fn find(&self, id: &str) -> Result<Option<Issue>>;
    /// Whether new events of an issue that has none would still be filed under its id.
    async fn still_files_under(&self, id: &str) -> Result<bool>;
    async fn read(&self, issue: &Issue) -> Result<Counted>;
}

impl Issue {
    /// All that the listing tells.
    pub fn tally(&self) -> Tally {
        let Self { users, first_seen, last_seen, reopened, .. } = *self;
        let mut tally = Tally { users, first_seen, last_seen, reopened, ..Tally::default() };
        tally.spread.total = self.events;
        tally
    }

    fn is_fatal(&self) -> bool {
        !self.kinds.contains(&CrashKind::Nonfatal)
    }

    fn audience(&self) -> u64 {
        self.users.unwrap_or(self.events)
    }
}

pub async fn read<S: Service>(
    service: &S,
    intake: &mut Intake<'_>,
    max_issues: Option<NonZeroUsize>,
    only_issue: Option<&str>,
) -> Result<()> {
    let name = S::NAME;
    if let Some(id) = only_issue {
        let Some(issue) = service.find(id).await? else { return Ok(()) };
        return add(service, intake, &issue).await.with_context(|| format!("{name} issue {id}"));
    }

    let thresholds = intake.app.thresholds;
    intake.watches.retain(|watch| watch.merged.is_some());
    let least_events = thresholds.events.filter(|_| intake.watches.is_empty());
    let listing = service.list(least_events.unwrap_or(1).max(1)).await;
    let Listing { mut issues, is_whole } = listing.context("cannot list the issues")?;
    if issues.last().zip(thresholds.events).is_some_and(|(last, least)| last.events < least) {
        intake.gap = (!is_whole).then(|| format!("{name} has more issues than can be listed"));
    } else if !is_whole {
        intake.fail(format!(
            "{name} has more issues than the {} most frequent, which were listed; set \
             `thresholds.events`",
            issues.len()
        ));
    }
    // An issue whose count changes between two pages can be on both.
    let mut seen = HashSet::new();
    issues.retain(|issue| seen.insert(issue.id.clone()));
    let (mut issues, small): (Vec<_>, Vec<_>) =
        issues.into_iter().partition(|it| thresholds.admit_issue(it.events, it.users, it.kinds));
    let most = max_issues.map_or(DEFAULT_MAX_ISSUES, NonZeroUsize::get);
    let left_out = keep_most_urgent(&mut issues, most, intake.window);
    if let Some(largest) = left_out.iter().map(|issue| issue.events).max() {
        let fatal = left_out.iter().filter(|issue| issue.is_fatal()).count();
        intake.fail(format!(
            "{} less urgent {name} issues ({fatal} fatal, with at most {largest} events each) \
             were not read; raise the app's `thresholds`, or the source's `max_issues` from {most}",
            left_out.len()
        ));
    }

    add_watched(service, intake, &mut issues, small, most).await;
    if intake.is_sample {
        keep_most_urgent(&mut issues, SAMPLED_ISSUES, intake.window);
    }

    let mut outages = 0;
    for (done, issue) in issues.iter().enumerate() {
        if outages == if intake.is_sample { 1 } else { MOST_OUTAGES } {
            let left = issues.len() - done;
            intake.fail(format!("{name} stopped answering, with {left} more issues to read"));
            break;
        }
        let error = add(service, intake, issue).await.err();
        let is_outage = error.as_ref().is_some_and(anyhow::Error::is::<Unavailable>);
        outages = if is_outage { outages + 1 } else { 0 };
        let Some(error) = error else { continue };
        let mut failure = format!("{name} issue {}: {error:#}", scrub::identifier(&issue.id));
        let left = issues.len() - done - 1;
        intake.is_halted = error.is::<Halt>();
        if intake.is_halted && left > 0 {
            failure += &format!(". Issues left for the next run: {left}");
        }
        intake.fail(failure);
        if intake.is_halted {
            break;
        }
    }
    Ok(())
}

/// Adds what the thresholds and the tracker would hide of a merged fix's effect: the crash's own
/// issues, and the `small` ones that are new, since a service may file it afresh.
async fn add_watched<S: Service>(
    service: &S,
    intake: &mut Intake<'_>,
    issues: &mut Vec<Issue>,
    mut small: Vec<Issue>,
    most: usize,
) {
    let listed = issues.len();
    let mut has_failed = false;
    for watch in std::mem::take(&mut intake.watches) {
        // After a change of crash reporter, the ids are another service's.
        let is_own = |id: &String| IssueRef::parse(id).is_some_and(|it| it.service() == S::NAME);
        let ids = &watch.crash.issues;
        let mut is_sought = !has_failed && !ids.is_empty() && ids.iter().all(is_own);
        for id in ids {
            if !is_sought {
                break;
            }
            let sought = seek(service, id, issues).await.inspect_err(|error| {
                has_failed = true;
                intake.fail(format!("{} issue {id}: {error:#}", S::NAME));
            });
            is_sought = sought.unwrap_or(false);
        }
        intake.watches.extend(is_sought.then_some(watch));
    }

    small.retain(|issue| {
        let could_follow = |watch: &Watch| {
            issue.kinds.contains(&watch.crash.kind)
                && issue.first_seen.is_none_or(|seen| Some(seen) >= watch.merged.max(intake.window))
        };
        intake.watches.iter().any(could_follow) && issues.iter().all(|it| it.id != issue.id)
    });
    if small.len() > most {
        intake.gap = Some(format!("over {most} small issues are new; raise `max_issues`"));
    }
    issues.extend(small.into_iter().take(most));
    intake.side_issues = issues[listed..].iter().map(|it| scrub::identifier(&it.id)).collect();
}

/// Sees to it that the issue is among `issues` if it has events, and gives whether that is sure.
async fn seek(service: &impl Service, id: &str, issues: &mut Vec<Issue>) -> Result<bool> {
    if let Some(listed) = issues.iter_mut().find(|issue| issue.id == id) {
        listed.is_watched = true;
    } else if let Some(found) = service.find(id).await?.filter(|issue| issue.events > 0) {
        issues.push(Issue { is_watched: true, ..found });
    } else {
        return service.still_files_under(id).await;
    }
    Ok(true)
}

/// Gives the rest. Fatal issues come first, by their audience. A quarter of the places is held for
/// new ones, since the crash of a release that has only begun to roll out is still small.
fn keep_most_urgent(issues: &mut Vec<Issue>, most: usize, window: Option<Timestamp>) -> Vec<Issue> {
    issues.sort_by_key(|issue| Reverse((issue.is_fatal(), issue.audience(), issue.events)));
    if let Some(others) = issues.get_mut(most - most / 4..) {
        others.sort_by_key(|issue| Reverse((issue.is_fatal(), issue.first_seen >= window)));
    }
    issues.split_off(most.min(issues.len()))
}

async fn add(service: &impl Service, intake: &mut Intake<'_>, issue: &Issue) -> Result<()> {
    let (tally, mut samples) = service.read(issue).await?;
    anyhow::ensure!(!samples.is_empty(), "none of its events is to be had yet; try again later");
    for (event, _) in &mut samples {
        event.details.issue = Some(issue.id.clone());
        event.details.link.clone_from(&issue.link);
    }
    intake.add_weighted(&tally, samples, None)
}
