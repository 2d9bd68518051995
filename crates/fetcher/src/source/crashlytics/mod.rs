//! The Crashlytics REST API.

mod records;

use std::{cmp::Reverse, collections::BTreeMap, num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result};
use crashlane_schema::{Baseline, Release, release_order};
use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::records::{Events, Group, Report};
use super::{
    Env,
    google::Google,
    http::{Api, Query},
    service::{self, Counted, Issue, Listing, MOST_PAGES, Service},
};
use crate::{
    event::Event,
    group::MOST_SAMPLES,
    intake::Intake,
    settings::{TREND_DAYS, days_before},
    tally::Spread,
};

const DAY_SECONDS: i64 = 24 * 60 * 60;
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The app's id in Firebase, such as `1:1234567890:android:0a1b2c3d`.
    pub app_id: String,
    /// A Google credentials file, in place of the environment's.
    pub key_file: Option<PathBuf>,
    /// How many issues a run reads in full. 200 when absent.
    pub max_issues: Option<NonZeroUsize>,
    /// The API's HTTPS address, if it is not Google's.
    pub api_url: Option<String>,
}

impl Settings {
    /// The project's number, and `android` or `ios`.
    pub(super) fn project_and_platform(&self) -> Result<(&str, &str)> {
        match self.app_id.split(':').collect::<Vec<_>>()[..] {
            [_, project, platform @ ("android" | "ios"), _] => Ok((project, platform)),
            _ => anyhow::bail!(
                "the source's `app_id` must look like 1:1234567890:android:0a1b2c3d; copy it from \
                 the Firebase project's settings"
            ),
        }
    }
}

struct Crashlytics {
    api: Api,
    google: Google,
    devices_report: &'static str,
    /// Page tokens hold only for the very same interval, so these are fixed.
    trend_start: Timestamp,
    start: Timestamp,
    end: Timestamp,
}

pub async fn read(
    settings: &Settings,
    intake: &mut Intake<'_>,
    now: Timestamp,
    env: Env<'_>,
    only_issue: Option<&str>,
) -> Result<()> {
    let (project, platform) = settings.project_and_platform()?;
    let address = settings.api_url.as_deref();
    let address = address.unwrap_or("https://firebasecrashlytics.googleapis.com");
    let root = ["v1alpha", "projects", project, "apps", &settings.app_id];
    // The API goes back 90 days from each request, not from the start of the run.
    let earliest = days_before(now, TREND_DAYS).checked_add(SignedDuration::from_hours(6))?;
    let next_midnight = (earliest.as_second() / DAY_SECONDS + 1) * DAY_SECONDS;
    let crashlytics = Crashlytics {
        api: Api::new(Crashlytics::NAME, address, &root, advice)?.hurried(intake.is_sample),
        google: Google::new(settings.key_file.as_deref(), SCOPE, env)?,
        devices_report: if platform == "ios" { "topAppleDevices" } else { "topAndroidDevices" },
        trend_start: Timestamp::from_second(next_midnight)?,
        start: intake.app.thresholds.service_window(now).max(earliest),
        end: now,
    };
    service::read(&crashlytics, intake, settings.max_issues, only_issue).await?;
    if intake.is_halted {
        return Ok(());
    }
    match crashlytics.spread(&Vec::new()).await {
        Ok(spread) => intake.baseline = (spread.total > 0).then_some((Baseline::Events, spread)),
        Err(error) => intake.fail(format!("cannot read the whole app's spread: {error:#}")),
    }
    Ok(())
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 => "renew the Google credentials",
        403 => {
            "enable the Firebase Crashlytics API in the project, and give the account the role \
             Firebase Crashlytics Viewer"
        }
        404 => {
            "check the source's `app_id`. Service accounts have been refused in this way too: use \
             a user's credentials, or the BigQuery export"
        }
        _ => "check the source's `app_id`",
    }
}

impl Service for Crashlytics {
    const NAME: &'static str = "Crashlytics";

    async fn list(&self, least_events: u64) -> Result<Listing> {
        let query = vec![("filter.issue.states", "OPEN".into())];
        let is_last = |group: &Group| group.events() < least_events;
        let (groups, is_whole) = self.report("topIssues", self.start, query, is_last).await?;
        let open = groups.iter().filter(|group| !group.is_set_aside());
        let issues = open.map(|group| group.issue().ok_or_else(|| self.api.unexpected()));
        Ok(Listing { issues: issues.collect::<Result<_>>()?, is_whole })
    }

    async fn find(&self, id: &str) -> Result<Option<Issue>> {
        let groups = self.whole_report("topIssues", self.start, in_any_state(id)).await?;
        Ok(groups.iter().filter_map(Group::issue).find(|issue| issue.id == id))
    }

    /// Its issues can be closed, but neither deleted nor merged.
    async fn still_files_under(&self, _id: &str) -> Result<bool> {
        Ok(true)
    }

    async fn read(&self, issue: &Issue) -> Result<Counted> {
        let of_issue = vec![("filter.issue.id", issue.id.clone())];
        let mut daily = in_any_state(&issue.id);
        daily.push(("granularity", "TIME_GRANULARITY_DAY".into()));
        let (spread, trend, (variants, _)) = tokio::try_join!(
            self.spread(&of_issue),
            self.whole_report("topIssues", self.trend_start, daily),
            self.report("topVariants", self.start, of_issue.clone(), |_| true),
        )?;
        let mut tally = issue.tally();
        tally.spread = Spread { total: issue.events, ..spread };
        tally.days = trend.iter().flat_map(Group::days).collect();

        let mut variants: Vec<(Option<&str>, u64)> = variants
            .iter()
            .filter_map(|group| Some((Some(group.variant()?), group.events())))
            .collect();
        variants.sort_by_key(|&(_, events)| Reverse(events));
        variants.truncate(MOST_SAMPLES);
        if variants.is_empty() {
            variants.push((None, issue.events));
        }
        let mut samples = Vec::new();
        for &(variant, events) in &variants {
            let mut query = of_issue.clone();
            query.extend(variant.map(|id| ("filter.issue.variantId", id.to_owned())));
            query.push(("pageSize", MOST_SAMPLES.div_ceil(variants.len()).to_string()));
            let newest: Events = self.get(&["events"], self.start, query).await?;
            let weight = events.div_ceil(newest.events.len().max(1) as u64);
            for event in newest.events {
                samples.push((event.into_event().context("its event cannot be used")?, weight));
            }
        }
        if issue.is_watched {
            // The latest events are mostly of old releases while a new one rolls out.
            let newest = self.of_newest_build(of_issue).await?;
            samples.extend(newest.map(|event| (event, 1)));
        }
        Ok((tally, samples))
    }
}

/// Without states, `topIssues` has only the open ones.
fn in_any_state(id: &str) -> Query {
    let states = ["OPEN", "CLOSED", "MUTED"].map(|state| ("filter.issue.states", state.into()));
    [("filter.issue.id", id.to_owned())].into_iter().chain(states).collect()
}

impl Crashlytics {
    async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        start: Timestamp,
        mut query: Query,
    ) -> Result<T> {
        query.push(("filter.interval.startTime", start.to_string()));
        query.push(("filter.interval.endTime", self.end.to_string()));
        let body = self.api.get(&self.google.token().await?, path, &query).await?.body;
        let read = body.is_object().then(|| serde_json::from_value(body).ok());
        read.flatten().ok_or_else(|| self.api.unexpected())
    }

    /// The groups, largest first, to the end of the page that has one that `is_last`; and whether
    /// that end was reached.
    async fn report(
        &self,
        name: &str,
        start: Timestamp,
        mut query: Query,
        is_last: impl Fn(&Group) -> bool,
    ) -> Result<(Vec<Group>, bool)> {
        query.push(("pageSize", "100".into()));
        let (mut groups, mut token) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let query = query.iter().cloned().chain(token.map(|token| ("pageToken", token)));
            let page: Report = self.get(&["reports", name], start, query.collect()).await?;
            let is_done = page.next_page_token.is_empty() || page.groups.iter().any(&is_last);
            groups.extend(page.groups);
            if is_done {
                return Ok((groups, true));
            }
            token = Some(page.next_page_token);
        }
        Ok((groups, false))
    }

    async fn whole_report(&self, name: &str, start: Timestamp, query: Query) -> Result<Vec<Group>> {
        Ok(self.report(name, start, query, |_| false).await?.0)
    }

    async fn of_newest_build(&self, mut filter: Query) -> Result<Option<Event>> {
        let versions = self.whole_report("topVersions", self.start, filter.clone()).await?;
        let newest = versions.iter().flat_map(Group::builds).max_by_key(release_order);
        let Some(Release { version, build: Some(build) }) = newest else { return Ok(None) };
        filter.push(("filter.version.displayNames", format!("{version} ({build})")));
        filter.push(("pageSize", "1".into()));
        let Events { mut events } = self.get(&["events"], self.start, filter).await?;
        events.pop().map(|event| event.into_event().context("its event cannot be used")).transpose()
    }

    /// Every version, and the first page of devices and of systems.
    async fn spread(&self, filter: &Query) -> Result<Spread> {
        let first_page = |name| self.report(name, self.start, filter.clone(), |_| true);
        let (versions, (devices, _), (systems, _)) = tokio::try_join!(
            self.whole_report("topVersions", self.start, filter.clone()),
            first_page(self.devices_report),
            first_page("topOperatingSystems"),
        )?;
        let counts = |groups: &[Group]| {
            let mut counts = BTreeMap::new();
            groups.iter().for_each(|group| group.count_into(&mut counts));
            counts
        };
        Ok(Spread {
            total: versions.iter().map(Group::events).sum(),
            versions: counts(&versions),
            devices: counts(&devices),
            systems: counts(&systems),
        })
    }
}
