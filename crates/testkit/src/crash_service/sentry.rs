//! The issues and events of the project `shop` of the organization `team`, in Sentry's web API.

use std::{cmp::Reverse, ops::Range};

use crashlane_schema::digest;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Data, Event, Issue, IssueState, PRIVATE, Reply, Request, SCREEN, midnight, users};

const NOT_FOUND: (u16, &str) = (404, "The requested resource does not exist");

pub(super) fn reply(data: &Data, request: &Request) -> Reply {
    let path = request.path.strip_prefix("/api/0/organizations/team/issues/").ok_or(NOT_FOUND)?;
    let issue =
        |id: &str| data.issues.iter().find(|it| it.number.to_string() == id).ok_or(NOT_FOUND);
    let interval = request.interval("start", "end").unwrap_or(Timestamp::MIN..Timestamp::MAX);
    let rows = match path.split('/').collect::<Vec<_>>()[..] {
        [""] => search(data, request, &interval)?,
        [id, "events", ""] => events(issue(id)?, request, &interval),
        [id, ""] => return Ok((details(issue(id)?), None)),
        [id, "events", event_id, ""] => {
            let issue = issue(id)?;
            let place: usize =
                event_id.trim_start_matches(PRIVATE).parse().map_err(|_| NOT_FOUND)?;
            return Ok((event(issue, &issue.events[place]), None));
        }
        _ => return Err(NOT_FOUND),
    };
    let cursor = request.get("cursor").unwrap_or("0:0:0");
    let from: usize = cursor.split(':').nth(1).unwrap().parse().unwrap();
    let to = rows.len().min(from + 100);
    let link = |rel: &str, cursor: String, has_results: bool| {
        let address = format!("{}{}?cursor={cursor}", data.elsewhere, request.path);
        format!(r#"<{address}>; rel="{rel}"; results="{has_results}"; cursor="{cursor}""#)
    };
    let links = [
        link("previous", "0:0:1".into(), from > 0),
        link("next", format!("0:{to}:0"), to < rows.len()),
    ];
    Ok((json!(rows[from..to]), Some(links.join(", "))))
}

fn search(
    data: &Data,
    request: &Request,
    interval: &Range<Timestamp>,
) -> Result<Vec<Value>, (u16, &'static str)> {
    let query = request.get("query").unwrap_or("is:unresolved");
    let by_short_id =
        query.strip_prefix("SHOP-").filter(|_| request.get("shortIdLookup") == Some("1"));
    if by_short_id.is_none() && request.get("project") != Some("shop") {
        return Err((403, "You do not have permission to perform this action."));
    }
    let number = by_short_id.or(query.strip_prefix("issue.id:"));
    let mut found = Vec::new();
    for issue in &data.issues {
        let events: Vec<&Event> =
            issue.events.iter().filter(|it| interval.contains(&it.time)).collect();
        let is_wanted = match number {
            Some(number) => number == issue.number.to_string(),
            None => {
                query == "is:unresolved"
                    && matches!(issue.state, IssueState::Open | IssueState::Reopened)
            }
        };
        if is_wanted && !events.is_empty() {
            let mut row = summary(issue, &events);
            row["lifetime"] = json!({ "firstSeen": issue.events.iter().map(|it| it.time).min() });
            found.push((events.len(), row));
        }
    }
    if request.get("sort") == Some("freq") {
        found.sort_by_key(|(events, _)| Reverse(*events));
    }
    Ok(found.into_iter().map(|(_, row)| row).collect())
}

fn summary(issue: &Issue, events: &[&Event]) -> Value {
    let (number, times) = (issue.number, events.iter().map(|event| event.time));
    json!({
        "id": number.to_string(), "shortId": format!("SHOP-{number}"),
        "title": PRIVATE, "culprit": PRIVATE, "shareId": PRIVATE, "metadata": { "value": PRIVATE },
        "assignedTo": { "type": "user", "name": PRIVATE, "email": PRIVATE },
        "permalink": format!("https://team.sentry.io/issues/{number}/"),
        "project": { "id": "5", "slug": "shop", "name": PRIVATE },
        "type": "error", "issueCategory": "error", "isUnhandled": issue.is_fatal,
        "level": if issue.is_fatal { "fatal" } else { "error" },
        "status": match issue.state {
            IssueState::Open | IssueState::Reopened => "unresolved",
            IssueState::Closed => "resolved",
            IssueState::Muted => "ignored",
        },
        "substatus": (issue.state == IssueState::Reopened).then_some("regressed"),
        "count": events.len().to_string(), "userCount": users(events),
        "firstSeen": times.clone().min(), "lastSeen": times.max(),
    })
}

/// Its counts cover the issue's whole life.
fn details(issue: &Issue) -> Value {
    let day = |back: i64| {
        let day = midnight(Timestamp::now() - SignedDuration::from_hours(24 * back));
        json!([day.as_second(), issue.events.iter().filter(|it| midnight(it.time) == day).count()])
    };
    let mut details = summary(issue, &Vec::from_iter(&issue.events));
    details["stats"] = json!({ "30d": (0..30).rev().map(day).collect::<Value>() });
    details
}

fn events(issue: &Issue, request: &Request, interval: &Range<Timestamp>) -> Vec<Value> {
    let excluded = request.get("query").map_or("[]", |it| it.strip_prefix("!release:").unwrap());
    let excluded: Vec<String> = serde_json::from_str(excluded).unwrap();
    let mut events = Vec::from_iter(issue.events.iter().enumerate());
    events.retain(|(_, it)| interval.contains(&it.time) && !excluded.contains(&release(it)));
    events.sort_by_key(|(_, event)| Reverse(event.time));
    if request.get("sample") == Some("true") {
        events.sort_by_cached_key(|(place, _)| digest(place));
    }
    let row = |(place, event): (usize, &Event)| {
        json!({
            "eventID": format!("{PRIVATE}{place}"), "title": event.message, "tags": tags(event),
            "culprit": format!("shop.Cart in {}", event.calls[0].0),
            "metadata": { "type": event.exception }, "user": { "id": PRIVATE },
        })
    };
    events.into_iter().map(row).collect()
}

fn release(event: &Event) -> String {
    format!("shop@{}+12", event.version)
}

fn tags(event: &Event) -> Value {
    let release = release(event);
    let known = [("release", release.as_str()), ("device", event.model), ("os", "Android 15")];
    let own = [("screen", SCREEN), ("user", PRIVATE), ("server_name", PRIVATE), (PRIVATE, PRIVATE)];
    known.iter().chain(&own).map(|(key, value)| json!({ "key": key, "value": value })).collect()
}

/// One event in full, as the API gives it.
pub fn event(issue: &Issue, event: &Event) -> Value {
    let frame = |(method, line): &(String, u32)| {
        json!({
            "module": "shop.Cart", "function": method, "filename": "Cart.java", "lineNo": line,
            "inApp": true, "absPath": PRIVATE, "vars": { PRIVATE: PRIVATE }, "context": [[1, PRIVATE]],
        })
    };
    let exception = json!({
        "module": "java.lang", "type": event.exception, "value": event.message,
        "mechanism": { "type": PRIVATE, "handled": !issue.is_fatal, "data": { PRIVATE: PRIVATE } },
        "stacktrace": { "frames": event.calls.iter().rev().map(frame).collect::<Value>() },
    });
    let thread =
        json!({ "id": 9, "name": PRIVATE, "stacktrace": { "frames": [{ "function": PRIVATE }] } });
    let crumb = json!({ "category": PRIVATE, "message": PRIVATE, "data": { PRIVATE: PRIVATE } });
    json!({
        "id": PRIVATE, "eventID": PRIVATE, "title": PRIVATE, "message": PRIVATE, "culprit": PRIVATE,
        "location": PRIVATE, "dist": PRIVATE, "context": { PRIVATE: PRIVATE },
        "user": { "id": PRIVATE, "email": PRIVATE, "username": PRIVATE, "name": PRIVATE, "ip_address": PRIVATE },
        "userReport": { "name": PRIVATE, "email": PRIVATE, "comments": PRIVATE },
        "groupID": issue.number.to_string(), "platform": "java", "dateCreated": event.time,
        "tags": tags(event),
        "contexts": {
            "app": { "app_version": event.version, "app_build": "12", "device_app_hash": PRIVATE },
            "device": { "model": event.model, "name": PRIVATE, "id": PRIVATE, "timezone": PRIVATE },
            "os": { "name": "Android", "version": "15", "build": PRIVATE },
            PRIVATE: { PRIVATE: PRIVATE },
        },
        "entries": [
            { "type": "message", "data": { "formatted": PRIVATE } },
            { "type": "exception", "data": { "values": [exception] } },
            { "type": "threads", "data": { "values": [thread] } },
            { "type": "breadcrumbs", "data": { "values": [crumb] } },
            { "type": "request", "data": { "url": PRIVATE, "cookies": [[PRIVATE, PRIVATE]] } },
        ],
    })
}
