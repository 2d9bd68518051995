//! The reports and events of one Android app, in the Crashlytics REST API.

use std::{cmp::Reverse, collections::BTreeMap};

use crashlane_schema::digest;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    Data, Event, Issue, IssueState, PRIVATE, Reply, Request, SCREEN, Service, midnight, users,
};

pub const APP_ID: &str = "1:1234:android:0a1b";

type Hit<'a> = (&'a Issue, &'a Event);

pub(super) fn reply(data: &Data, request: &Request) -> Reply {
    let path = request.path.strip_prefix(&format!("/v1alpha/projects/1234/apps/{APP_ID}/"));
    let path = path.ok_or((404, "Method not found."))?;
    let interval = request.interval("filter.interval.startTime", "filter.interval.endTime");
    let interval = interval.ok_or((400, "The interval needs both ends."))?;
    if interval.start < Timestamp::now() - SignedDuration::from_hours(90 * 24) {
        return Err((400, "The interval starts more than 90 days ago."));
    }
    let (id, variant_id) = (request.get("filter.issue.id"), request.get("filter.issue.variantId"));
    let states = request.all("filter.issue.states");
    let build = request.get("filter.version.displayNames");
    let is_listing = path == "reports/topIssues";
    let needs_issue = ["events", "reports/topVariants"].contains(&path);
    if (!is_listing && !states.is_empty()) || (needs_issue && id.is_none()) {
        return Err((400, "The filter does not fit this report."));
    }
    let states = if states.is_empty() { vec!["OPEN"] } else { states };
    let issues = data.issues.iter().filter(|issue| {
        id.is_none_or(|id| id == issue_id(issue)) && (!is_listing || states.contains(&state(issue)))
    });
    let mut hits: Vec<Hit> = issues
        .flat_map(|issue| issue.events.iter().map(move |event| (issue, event)))
        .filter(|(_, event)| interval.contains(&event.time))
        .filter(|(_, event)| variant_id.is_none_or(|id| id == variant(event)))
        .filter(|(_, event)| build.is_none_or(|name| name == format!("{} (12)", event.version)))
        .collect();
    hits.sort_by_key(|(_, event)| Reverse(event.time));

    let is_daily = request.get("granularity") == Some("TIME_GRANULARITY_DAY");
    let by = |dimension: fn(&Hit) -> Value| groups(&hits, is_daily, dimension);
    let within = |parent: Value, subgroups: Vec<Value>| -> Vec<Value> {
        let mut parents = groups(&hits, false, |_| parent.clone());
        parents.iter_mut().for_each(|parent| parent["subgroups"] = json!(subgroups));
        parents
    };
    let (field, usual_size, all) = match path.trim_start_matches("reports/") {
        "events" => ("events", 10, hits.iter().take(100).map(event).collect()),
        "topIssues" => ("groups", 25, by(|(it, _)| json!({ "issue": issue(it) }))),
        "topVariants" => ("groups", 25, by(|(_, it)| json!({ "variant": { "id": variant(it) } }))),
        "topVersions" => ("groups", 25, by(|(_, it)| json!({ "version": version(it) }))),
        "topAndroidDevices" => {
            let models = by(|(_, it)| json!({ "device": device(it) }));
            ("groups", 25, within(json!({ "device": { "manufacturer": "Google" } }), models))
        }
        "topOperatingSystems" => {
            let versions = by(|_| json!({ "operatingSystem": system() }));
            ("groups", 25, within(json!({ "operatingSystem": { "os": "Android" } }), versions))
        }
        _ => return Err((404, "No such report.")),
    };

    let filters = request.query.iter().filter(|(name, _)| name.starts_with("filter."));
    let seal = digest(&filters.collect::<Vec<_>>());
    let from = request.get("pageToken").map_or(Some(0), |it| it.strip_prefix(&seal)?.parse().ok());
    let from: usize = from.ok_or((400, "The page token is for other filters."))?;
    let size = request.get("pageSize").map_or(usual_size, |size| size.parse().unwrap());
    let to = all.len().min(from + size.min(100));
    let mut body = json!({});
    if from < to {
        body[field] = json!(all[from..to]);
    }
    if to < all.len() {
        body["nextPageToken"] = json!(format!("{seal}{to}"));
    }
    Ok((body, None))
}

/// The most events first.
fn groups(hits: &[Hit], is_daily: bool, dimension: impl Fn(&Hit) -> Value) -> Vec<Value> {
    let mut groups = BTreeMap::<String, Vec<&Event>>::new();
    hits.iter().for_each(|hit| groups.entry(dimension(hit).to_string()).or_default().push(hit.1));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, events)| Reverse(events.len()));
    let metrics = |events: &[&Event]| {
        json!({
            "startTime": midnight(events[events.len() - 1].time),
            "eventsCount": events.len().to_string(),
            "impactedUsersCount": users(events).to_string(),
        })
    };
    let group = |(dimension, events): (String, Vec<&Event>)| {
        let mut group: Value = dimension.parse().unwrap();
        let grains = events.chunk_by(|a, b| !is_daily || midnight(a.time) == midnight(b.time));
        group["metrics"] = grains.map(metrics).collect();
        group
    };
    groups.into_iter().map(group).collect()
}

fn issue_id(issue: &Issue) -> String {
    Service::Crashlytics.issue_id(issue.number)
}

fn state(issue: &Issue) -> &'static str {
    match issue.state {
        IssueState::Open | IssueState::Reopened => "OPEN",
        IssueState::Closed => "CLOSED",
        IssueState::Muted => "MUTED",
    }
}

fn issue(issue: &Issue) -> Value {
    let (id, times) = (issue_id(issue), issue.events.iter().map(|event| event.time));
    let signal =
        if issue.state == IssueState::Reopened { "SIGNAL_REGRESSED" } else { "SIGNAL_FRESH" };
    json!({
        "id": id, "title": PRIVATE, "subtitle": PRIVATE, "sampleEvent": PRIVATE,
        "errorType": if issue.is_fatal { "FATAL" } else { "NON_FATAL" },
        "state": state(issue),
        "signals": [{ "signal": signal, "description": PRIVATE }],
        "firstSeenTime": times.clone().min(), "lastSeenTime": times.max(),
        "uri": format!("https://console.firebase.google.com/project/shop/crashlytics/app/android:shop/issues/{id}"),
    })
}

fn variant(event: &Event) -> String {
    digest(&event.calls)
}

fn version(event: &Event) -> Value {
    json!({ "displayVersion": event.version, "buildVersion": "12", "displayName": PRIVATE })
}

fn device(event: &Event) -> Value {
    json!({ "manufacturer": "Google", "model": event.model, "marketingName": PRIVATE })
}

fn system() -> Value {
    json!({ "os": "Android", "displayVersion": "15", "modificationState": PRIVATE })
}

fn event((of, event): &Hit) -> Value {
    let frame = |(method, line): &(String, u32)| {
        json!({
            "symbol": format!("shop.Cart.{method}"), "file": "Cart.java", "line": line.to_string(),
            "library": "shop", "owner": "DEVELOPER",
        })
    };
    json!({
        "name": PRIVATE, "eventId": PRIVATE, "sessionId": PRIVATE, "crashlyticsSessionId": PRIVATE,
        "installationUuid": PRIVATE, "user": { "id": PRIVATE }, "buildStamp": PRIVATE,
        "issueTitle": PRIVATE, "issueSubtitle": PRIVATE, "processState": PRIVATE,
        "routePath": PRIVATE, "crashlyticsSdkVersion": PRIVATE, "blameFrame": { "symbol": PRIVATE },
        "platform": "ANDROID", "bundleOrPackage": "shop", "eventTime": event.time,
        "issue": issue(of), "issueVariant": { "id": variant(event) },
        "version": version(event), "device": device(event), "operatingSystem": system(),
        "customKeys": { "screen": SCREEN, PRIVATE: PRIVATE },
        "logs": [{ "message": PRIVATE }],
        "breadcrumbs": [{ "title": PRIVATE, "params": { PRIVATE: PRIVATE } }],
        "threads": [{ "name": PRIVATE, "title": PRIVATE, "frames": [{ "symbol": PRIVATE }] }],
        "exceptions": [{
            "type": format!("java.lang.{}", event.exception), "exceptionMessage": event.message,
            "title": PRIVATE, "subtitle": PRIVATE,
            "frames": event.calls.iter().map(frame).collect::<Value>(),
        }],
    })
}
