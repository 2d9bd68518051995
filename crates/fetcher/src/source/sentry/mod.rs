//! Sentry's web API, hosted or self-hosted.

mod survey;

use std::{collections::BTreeMap, num::NonZeroUsize};

use anyhow::{Context, Result, ensure};
use crashlane_schema::CrashKind;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use reqwest::{StatusCode, header::HeaderMap};
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::survey::{choose_samples, count, estimate, spread, variants};
use super::{
    Env,
    http::{Api, Query, Unavailable},
    service::{self, Counted, Issue, Listing, MOST_PAGES, Service},
};
use crate::{
    intake::Intake,
    report::sentry::{self as report, tag},
    tally::Spread,
};

pub const TOKEN: &str = "SENTRY_AUTH_TOKEN";
/// How many times to ask for releases that have not been seen yet.
const RELEASE_SEARCHES: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The organisation's slug.
    pub organization: String,
    /// The project's slug or number.
    pub project: String,
    /// The environments to read. All, if there is none.
    #[serde(default)]
    pub environments: Vec<String>,
    /// How many issues a run reads in full. 200 when absent.
    pub max_issues: Option<NonZeroUsize>,
    /// For a self-hosted server: `https://HOST`.
    pub api_url: Option<String>,
}

struct Sentry<'a> {
    api: Api,
    token: SecretString,
    settings: &'a Settings,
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
    let token = env(TOKEN).with_context(|| format!("set {TOKEN} to a token with `event:read`"))?;
    let address = settings.api_url.as_deref().unwrap_or("https://sentry.io");
    let address = address.trim_end_matches('/').trim_end_matches("/api/0");
    let root = ["api", "0", "organizations", &settings.organization, "issues"];
    let sentry = Sentry {
        api: Api::new(Sentry::NAME, address, &root, advice)?.hurried(intake.is_sample),
        token: token.into(),
        settings,
        start: intake.app.thresholds.service_window(now),
        end: now,
    };
    service::read(&sentry, intake, settings.max_issues, only_issue).await
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 => "check SENTRY_AUTH_TOKEN",
        403 => "check the source's `project`, and that SENTRY_AUTH_TOKEN has `event:read` there",
        _ => "check the source's `organization`, `project`, `environments` and `api_url`",
    }
}

impl Service for Sentry<'_> {
    const NAME: &'static str = "Sentry";

    async fn list(&self, least_events: u64) -> Result<Listing> {
        let (mut issues, mut cursor) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let mut query = vec![("query", "is:unresolved".into()), ("sort", "freq".into())];
            query.extend(cursor.map(|cursor| ("cursor", cursor)));
            let (rows, next) = self.search(query).await?;
            let mut is_done = next.is_none();
            for row in &rows {
                let issue = issue(row).ok_or_else(|| self.api.unexpected())?;
                is_done |= issue.events < least_events;
                // Messages, feedback and slow screens are issues too.
                let is_error = row["type"] == "error"
                    && row["issueCategory"].as_str().is_none_or(|kind| kind == "error");
                issues.extend((is_error && row["status"] == "unresolved").then_some(issue));
            }
            if is_done {
                return Ok(Listing { issues, is_whole: true });
            }
            cursor = next;
        }
        Ok(Listing { issues, is_whole: false })
    }

    async fn find(&self, id: &str) -> Result<Option<Issue>> {
        let is_number = id.bytes().all(|byte| byte.is_ascii_digit());
        let search = if is_number { format!("issue.id:{id}") } else { id.to_owned() };
        let (rows, _) = self.search(vec![("query", search), ("shortIdLookup", "1".into())]).await?;
        let Some(row) = rows.iter().find(|row| row["id"] == id || row["shortId"] == id) else {
            return Ok(None);
        };
        // Looking up a short id ignores the project.
        let (project, wanted) = (&row["project"], self.settings.project.as_str());
        ensure!(
            project["slug"] == wanted || project["id"] == wanted,
            "Sentry issue {id} is not of the project {wanted}; name its app with --app"
        );
        issue(row).map(Some).ok_or_else(|| self.api.unexpected())
    }

    /// An issue can be deleted, with all its later events, or merged into another.
    async fn still_files_under(&self, id: &str) -> Result<bool> {
        match self.get(&[id, ""], Vec::new()).await {
            Ok((details, _)) => Ok(details["id"] == id),
            Err(error) if error.is::<Unavailable>() => Err(error),
            Err(_) => Ok(false),
        }
    }

    async fn read(&self, issue: &Issue) -> Result<Counted> {
        let mut tally = issue.tally();
        let (mut rows, has_more) = self.events(issue, None).await?;
        tally.estimated = has_more;
        let variants = variants(&rows);
        tally.spread = if has_more {
            let sampled = rows.len();
            let is_whole = self.add_other_releases(issue, &mut rows).await?;
            estimate(issue.events, &rows[..sampled], &rows[sampled..], is_whole)
        } else {
            Spread { total: issue.events.max(rows.len() as u64), ..spread(&rows) }
        };
        tally.days = days(&self.get(&[&issue.id, ""], Vec::new()).await?.0["stats"]["30d"]);

        let mut samples = Vec::new();
        for (id, weight) in choose_samples(&variants, &rows) {
            let (event, _) = self.get(&[&issue.id, "events", id, ""], Vec::new()).await?;
            let event = report::event(&event)?.context("its event holds no exception")?;
            samples.push((event, weight));
        }
        Ok((tally, samples))
    }
}

impl Sentry<'_> {
    /// With the next page's cursor.
    async fn get(&self, path: &[&str], mut query: Query) -> Result<(Value, Option<String>)> {
        query.extend(self.settings.environments.iter().map(|name| ("environment", name.clone())));
        let answer = self.api.get(&self.token, path, &query).await?;
        Ok((answer.body, next_cursor(&answer.headers)))
    }

    async fn page(&self, path: &[&str], mut query: Query) -> Result<(Vec<Value>, Option<String>)> {
        let time = |time: Timestamp| time.strftime("%FT%T%.6fZ").to_string();
        query.extend([("start", time(self.start)), ("end", time(self.end))]);
        match self.get(path, query).await? {
            (Value::Array(rows), cursor) => Ok((rows, cursor)),
            _ => Err(self.api.unexpected()),
        }
    }

    async fn search(&self, mut query: Query) -> Result<(Vec<Value>, Option<String>)> {
        query.extend([("project", self.settings.project.clone()), ("limit", "100".into())]);
        self.page(&[""], query).await
    }

    /// Up to 100 of the window's events at random, without stacks, and whether there are more.
    async fn events(&self, issue: &Issue, search: Option<String>) -> Result<(Vec<Value>, bool)> {
        let mut query = vec![("sample", "true".into())];
        query.extend(search.map(|search| ("query", search)));
        let (rows, cursor) = self.page(&[&issue.id, "events", ""], query).await?;
        Ok((rows, cursor.is_some()))
    }

    /// A sample misses a release that has only begun to roll out, and the lanes depend on knowing
    /// every one. Gives whether every one is now among `rows`.
    async fn add_other_releases(&self, issue: &Issue, rows: &mut Vec<Value>) -> Result<bool> {
        for _ in 0..RELEASE_SEARCHES {
            let seen = count(rows.iter().filter_map(|row| tag(row, "release")));
            if seen.is_empty() {
                break;
            }
            let seen: Vec<String> =
                seen.keys().map(|name| Value::from(*name).to_string()).collect();
            let search = format!("!release:[{}]", seen.join(","));
            let (others, has_more) = self.events(issue, Some(search)).await?;
            rows.extend(others);
            if !has_more {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn issue(row: &Value) -> Option<Issue> {
    use CrashKind::{Anr, Crash, Hang, Native, Nonfatal, Oom};
    // `count` and `firstSeen` cover the interval that was asked for.
    let first_seen =
        report::time(&row["lifetime"]["firstSeen"]).or(report::time(&row["firstSeen"]));
    let is_handled = row["isUnhandled"] == false && row["level"] != "fatal";
    // Hangs and ANRs that the app survives are reported as handled errors.
    let is_stall = row["metadata"]["type"].as_str().and_then(report::stall).is_some();
    Some(Issue {
        id: row["id"].as_str()?.to_owned(),
        kinds: match (is_stall, is_handled) {
            (true, _) => &[Anr, Hang],
            (_, true) => &[Nonfatal],
            _ => &[Crash, Native, Oom, Anr, Hang],
        },
        events: row["count"].as_str()?.parse().ok()?,
        // None are counted for an app that names no users.
        users: row["userCount"].as_u64().filter(|&users| users > 0),
        first_seen,
        last_seen: report::time(&row["lastSeen"]),
        reopened: row["substatus"] == "regressed",
        link: row["permalink"].as_str().map(String::from),
        is_watched: false,
    })
}

/// There is always a next link; `results` says whether it leads anywhere.
fn next_cursor(headers: &HeaderMap) -> Option<String> {
    let links = headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
    let mut parameters = links
        .flat_map(|links| links.split('<'))
        .filter_map(|link| link.split_once('>').map(|(_address, parameters)| parameters));
    let next = parameters.find(|link| link.contains(r#"rel="next""#))?;
    let cursor = next.split_once(r#"cursor=""#)?.1.split('"').next()?;
    next.contains(r#"results="true""#).then(|| cursor.to_owned())
}

fn days(series: &Value) -> BTreeMap<Date, u64> {
    let mut days = BTreeMap::new();
    for point in series.as_array().into_iter().flatten() {
        if let (Some(time), Some(events @ 1.0..)) = (report::time(&point[0]), point[1].as_f64()) {
            *days.entry(TimeZone::UTC.to_datetime(time).date()).or_default() += events as u64;
        }
    }
    days
}
