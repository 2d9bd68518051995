//! Android vitals: each day's share of users who met a crash, by version code.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use crashlane_schema::{Exposure, RolloutDay, StoreRelease};
use jiff::{ToSpan, civil::Date};
use reqwest::Method;
use serde_json::{Value, json};

use crate::http::{Api, Request};

const DAYS: i32 = 90;
const MOST_PAGES: usize = 20;

/// The first day that Play has not finished counting.
pub async fn fresh_until(api: &Api) -> Result<Date> {
    let set: Value = api.ask(Request::get(&["crashRateMetricSet"])).await?;
    let mut periods = list(&set["freshnessInfo"]["freshnesses"]);
    let daily = periods.find(|it| it["aggregationPeriod"] == "DAILY");
    daily.and_then(|it| date(&it["latestEndTime"])).context("Play has no daily crash rates yet")
}

/// Every whole day on which either release had users.
pub async fn days(
    api: &Api,
    release: &StoreRelease,
    previous: &StoreRelease,
) -> Result<Vec<RolloutDay>> {
    let end = fresh_until(api).await?;
    // A bundle that was retained from one release to the next belongs to neither.
    let is_in = |it: &StoreRelease, code: &str| it.builds.iter().any(|build| build == code);
    let codes = release.builds.iter().chain(&previous.builds);
    let codes = codes.filter(|code| is_in(release, code) != is_in(previous, code));
    let mut days = BTreeMap::new();
    for code in codes {
        for row in rows(api, code, end).await? {
            let (day, exposure) = read_row(&row).with_context(|| api.unexpected())?;
            let none = Exposure::default();
            let both = days.entry(day).or_insert(RolloutDay { day, release: none, previous: none });
            let side = if is_in(release, code) { &mut both.release } else { &mut both.previous };
            *side = [*side, exposure].into_iter().sum();
        }
    }
    Ok(days.into_values().filter(|it| it.day < end).collect())
}

async fn rows(api: &Api, code: &str, end: Date) -> Result<Vec<Value>> {
    let midnight = |day: Date| {
        let zone = json!({ "id": "America/Los_Angeles" });
        json!({ "year": day.year(), "month": day.month(), "day": day.day(), "timeZone": zone })
    };
    let mut query = json!({
        "timelineSpec": {
            "aggregationPeriod": "DAILY",
            "startTime": midnight(end.checked_sub(DAYS.days())?),
            "endTime": midnight(end),
        },
        "dimensions": ["versionCode"],
        "metrics": ["crashRate", "distinctUsers"],
        "filter": format!("versionCode = {code}"),
    });
    let mut rows = Vec::new();
    for pages in 1.. {
        let request = Request::with(Method::POST, &["crashRateMetricSet:query"], &query);
        let page: Value = api.ask(request).await?;
        rows.extend(list(&page["rows"]).cloned());
        match page["nextPageToken"].as_str().filter(|token| !token.is_empty()) {
            Some(token) => query["pageToken"] = token.into(),
            None => break,
        }
        ensure!(pages < MOST_PAGES, api.unexpected());
    }
    Ok(rows)
}

/// A row that lacks its rate is not a day without crashes, and is left with no users.
fn read_row(row: &Value) -> Option<(Date, Exposure)> {
    let metric = |name: &str| list(&row["metrics"]).find(|it| it["metric"] == name);
    let number = |metric: &Value| metric["decimalValue"]["value"].as_str()?.parse::<f64>().ok();
    let day = date(&row["startTime"])?;
    let Some((rate, users)) = metric("crashRate").zip(metric("distinctUsers")) else {
        return Some((day, Exposure::default()));
    };
    let rate = number(rate).filter(|rate| (0.0..=1.0).contains(rate))?;
    let users = number(users).filter(|users| (0.0..1e12).contains(users))?;
    Some((day, Exposure { crashed: rate * users, of: users }))
}

fn date(time: &Value) -> Option<Date> {
    let part = |name: &str| time[name].as_i64();
    let (year, month, day) = (part("year")?, part("month")?, part("day")?);
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

fn list(items: &Value) -> impl Iterator<Item = &Value> {
    items.as_array().into_iter().flatten()
}
