//! Crashlytics and Sentry, which count and page the same issues as their APIs describe.
//!
//! Every field that must not leave the Fetcher holds [`PRIVATE`]. A request or an answer that
//! departs from the API's description, when that is at hand, fails the test.

mod contract;
mod crashlytics;
mod sentry;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use self::sentry::event as sentry_event;
use crate::server::Server;

pub const PRIVATE: &str = "Zq7Private";
/// The value of the custom key `screen`.
pub const SCREEN: &str = "Zq7Screen";
pub const TOKEN: &str = "Zq7Token";

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Crashlytics,
    Sentry,
}

#[derive(Clone)]
pub struct Issue {
    pub number: u64,
    pub state: IssueState,
    pub is_fatal: bool,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IssueState {
    Open,
    Reopened,
    Closed,
    Muted,
}

/// A Java exception in the package `shop`.
#[derive(Clone)]
pub struct Event {
    pub time: Timestamp,
    pub user: u64,
    pub version: &'static str,
    /// Google's.
    pub model: &'static str,
    /// A class of `java.lang`.
    pub exception: &'static str,
    pub message: String,
    /// Methods of `shop.Cart` with their lines, innermost first.
    pub calls: Vec<(String, u32)>,
}

impl Event {
    pub fn in_method(method: &str) -> Self {
        Self {
            time: Timestamp::now() - SignedDuration::from_hours(1),
            user: 0,
            version: "1.2.3",
            model: "Pixel 8",
            exception: "IllegalStateException",
            message: "empty".into(),
            calls: vec![(method.into(), 7), ("checkout".into(), 30)],
        }
    }

    /// Once for each of so many users.
    pub fn times(&self, users: u64) -> Vec<Self> {
        (0..users).map(|user| Self { user, ..self.clone() }).collect()
    }
}

impl Issue {
    pub fn open(number: u64, events: Vec<Event>) -> Self {
        Self { number, state: IssueState::Open, is_fatal: true, events }
    }
}

impl Service {
    pub fn issue_id(self, number: u64) -> String {
        if self == Self::Sentry { number.to_string() } else { format!("{number:032x}") }
    }

    /// The variable that holds [`TOKEN`].
    pub fn token_variable(self) -> &'static str {
        if self == Self::Sentry { "SENTRY_AUTH_TOKEN" } else { "GOOGLE_OAUTH_ACCESS_TOKEN" }
    }
}

/// Stops when dropped.
pub struct FakeService {
    server: Server,
    data: Arc<Mutex<Data>>,
}

struct Data {
    service: Service,
    issues: Vec<Issue>,
    requests: Vec<String>,
    faults: Vec<Fault>,
    /// Where paging links and redirects point.
    elsewhere: String,
    breaches: Vec<String>,
}

struct Fault {
    about: String,
    status: u16,
    times: u32,
}

struct Request {
    path: String,
    query: Vec<(String, String)>,
}

/// A body with its `Link` header, or a refusal.
type Reply = Result<(Value, Option<String>), (u16, &'static str)>;

impl FakeService {
    pub fn start(service: Service, issues: Vec<Issue>) -> Self {
        let (requests, faults, elsewhere, breaches) = Default::default();
        let data = Data { service, issues, requests, faults, elsewhere, breaches };
        let data = Arc::new(Mutex::new(data));
        let server = Server::start(Router::new().fallback(serve).with_state(data.clone()));
        data.lock().unwrap().elsewhere.clone_from(&server.url);
        Self { server, data }
    }

    /// The keys and values of the source's table.
    pub fn settings(&self) -> Value {
        let url = &self.server.url;
        match self.data().service {
            Service::Crashlytics => {
                json!({ "kind": "crashlytics", "app_id": crashlytics::APP_ID, "api_url": url })
            }
            Service::Sentry => {
                json!({ "kind": "sentry", "organization": "team", "project": "shop", "api_url": url })
            }
        }
    }

    /// Each one's path and query.
    pub fn requests(&self) -> Vec<String> {
        self.data().requests.clone()
    }

    /// Answers the next requests that mention `about` with `status`, and echoes their token.
    pub fn fail(&self, about: &str, status: u16, times: u32) {
        self.data().faults.push(Fault { about: about.into(), status, times });
    }

    /// Makes paging links and redirects lead to `other`.
    pub fn point_at(&self, other: &Self) {
        self.data().elsewhere.clone_from(&other.server.url);
    }

    fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }
}

impl Drop for FakeService {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.data().breaches, [""; 0]);
        }
    }
}

async fn serve(
    State(data): State<Arc<Mutex<Data>>>,
    uri: Uri,
    Query(query): Query<Vec<(String, String)>>,
    headers: HeaderMap,
) -> Response {
    let mut data = data.lock().unwrap();
    let (service, line) = (data.service, uri.to_string());
    data.requests.push(line.clone());
    let refusal = |status: u16, words: &str| {
        let body = match service {
            Service::Crashlytics => json!({ "error": { "code": status, "message": words } }),
            Service::Sentry => json!({ "detail": words }),
        };
        (StatusCode::from_u16(status).unwrap(), Json(body))
    };
    let location = format!("{}{line}", data.elsewhere);
    let mut faults = data.faults.iter_mut();
    if let Some(fault) = faults.find(|fault| fault.times > 0 && line.contains(&fault.about)) {
        fault.times -= 1;
        let headers = [("retry-after", "0"), ("location", &location)];
        return (headers, refusal(fault.status, &format!("Not for {TOKEN}"))).into_response();
    }
    if headers.get("authorization").is_none_or(|given| *given != format!("Bearer {TOKEN}")) {
        return refusal(401, "Invalid token").into_response();
    }
    let request = Request { path: uri.path().into(), query };
    let reply = match service {
        Service::Crashlytics => crashlytics::reply(&data, &request),
        Service::Sentry => sentry::reply(&data, &request),
    };
    match reply {
        Ok((body, link)) => {
            data.breaches.extend(contract::breaches(service, &request, &body));
            (link.map(|link| [("link", link)]), Json(body)).into_response()
        }
        Err((status, words)) => refusal(status, words).into_response(),
    }
}

impl Request {
    fn all(&self, name: &str) -> Vec<&str> {
        self.query.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_str()).collect()
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.all(name).pop()
    }

    fn interval(&self, start: &str, end: &str) -> Option<std::ops::Range<Timestamp>> {
        Some(self.get(start)?.parse().ok()?..self.get(end)?.parse().ok()?)
    }
}

fn users(events: &[&Event]) -> usize {
    events.iter().map(|event| event.user).collect::<HashSet<_>>().len()
}

fn midnight(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() / 86_400 * 86_400).unwrap()
}
