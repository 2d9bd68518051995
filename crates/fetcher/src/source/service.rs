//! What Crashlytics and Sentry share: issues are listed, and those that matter are read in full.

use std::{cmp::Reverse, collections::HashSet, num::NonZeroUsize};

use anyhow::{Context, Result};
use crashlane_schema::CrashKind;
use jiff::Timestamp;

use super::http::Unavailable;
use crate::{event::Event, intake::Intake, scrub, tally::Tally};

/// Of 100 issues each, the most frequent first.
pub const MOST_PAGES: usize = 100;
const DEFAULT_MAX_ISSUES: usize = 200;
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
    let listing = service.list(thresholds.events.unwrap_or(1).max(1)).await;
    let Listing { mut issues, is_whole } = listing.context("cannot list the issues")?;
    if !is_whole {
        intake.fail(format!(
            "{name} has more issues than the {} most frequent, which were listed; set \
             `thresholds.events`",
            issues.len()
        ));
    }
    // An issue whose count changes between two pages can be on both.
    let mut seen = HashSet::new();
    issues.retain(|issue| {
        thresholds.admit_issue(issue.events, issue.users, issue.kinds)
            && seen.insert(issue.id.clone())
    });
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

    let mut outages = 0;
    for (done, issue) in issues.iter().enumerate() {
        if outages == MOST_OUTAGES {
            let left = issues.len() - done;
            intake.fail(format!("{name} stopped answering, with {left} more issues to read"));
            break;
        }
        let error = add(service, intake, issue).await.err();
        let is_outage = error.as_ref().is_some_and(anyhow::Error::is::<Unavailable>);
        outages = if is_outage { outages + 1 } else { 0 };
        if let Some(error) = error {
            intake.fail(format!("{name} issue {}: {error:#}", scrub::identifier(&issue.id)));
        }
    }
    Ok(())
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
