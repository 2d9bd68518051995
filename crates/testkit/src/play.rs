//! Google Play's publishing and reporting APIs on loopback, for one app and one account.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date, tz::TimeZone};
use serde_json::{Value, json};

use crate::server::Server;

pub const TOKEN: &str = "token-for-the-play-store";
pub const PACKAGE: &str = "com.example.shop";

const ROWS_A_PAGE: usize = 4;

type Answer = Result<Value, (u16, &'static str)>;

/// What befalls the next commit.
#[derive(Clone)]
pub enum Mishap {
    /// It is made, and a gateway answers 502.
    AnswerLost,
    /// A gateway answers 502, and it is not made.
    RequestLost,
    /// As `AnswerLost`, and Play is down from then on.
    LastWords,
    /// Just before it, a person gives the production track these releases.
    Console(Value),
}

#[derive(Default)]
pub struct Console {
    /// Each track's releases.
    pub tracks: BTreeMap<String, Value>,
    /// By version code, where it is not simply published or a draft. Without the common prefix.
    pub lifecycles: BTreeMap<u64, &'static str>,
    pub is_in_review: bool,
    /// What commits have done that crashlane must never cause.
    pub damage: Vec<&'static str>,
    pub mishaps: VecDeque<Mishap>,
    pub is_down: bool,
    pub is_reporting_down: bool,
    /// How many days the crash rates are behind yesterday.
    pub lag: i32,
    pub edits_opened: u32,
    pub commits: u32,
    /// The account's one edit: its id, and its copy of the tracks.
    pub edit: Option<(String, BTreeMap<String, Value>)>,
    /// By version code and day: users, and the share of them that crashed.
    rates: BTreeMap<(u64, Date), (u64, f64)>,
}

/// Stops when dropped.
pub struct FakePlay {
    server: Server,
    console: Arc<Mutex<Console>>,
}

impl FakePlay {
    /// With these releases on the production track.
    pub fn start(releases: Value) -> Self {
        let tracks = BTreeMap::from([("production".to_owned(), releases)]);
        let console = Arc::new(Mutex::new(Console { tracks, ..Console::default() }));
        let router = Router::new().fallback(serve).with_state(console.clone());
        Self { server: Server::start(router), console }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn console(&self) -> MutexGuard<'_, Console> {
        self.console.lock().unwrap()
    }

    pub fn production(&self) -> Value {
        self.console().tracks["production"].clone()
    }

    /// A person's change.
    pub fn set_production(&self, releases: Value) {
        self.console().change(releases);
    }

    /// The same figures for each of the last `days` that have been counted.
    pub fn set_rate(&self, code: u64, days: i32, users: u64, rate: f64) {
        let mut console = self.console();
        let end = console.fresh_until();
        for back in 1..=days {
            console.rates.insert((code, end.checked_sub(back.days()).unwrap()), (users, rate));
        }
    }
}

/// A release with notes and a priority, as the console names it.
pub fn release(code: u64, version: &str, status: &str, fraction: Option<f64>) -> Value {
    let mut release = json!({
        "name": format!("{code} ({version})"),
        "versionCodes": [code.to_string()],
        "status": status,
        "releaseNotes": [{ "language": "en-GB", "text": format!("What is new in {version}") }],
        "inAppUpdatePriority": 2,
    });
    if let Some(fraction) = fraction {
        release["userFraction"] = fraction.into();
    }
    release
}

async fn serve(
    console: State<Arc<Mutex<Console>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut console = console.lock().unwrap();
    let body = serde_json::from_str(&body).unwrap_or_default();
    let path = Vec::from_iter(uri.path().split('/').skip(1));
    let is_known =
        headers.get(header::AUTHORIZATION).is_some_and(|it| *it == format!("Bearer {TOKEN}"));
    let answer = match path[..] {
        _ if console.is_down => Err((503, "The service is currently unavailable.")),
        _ if !is_known => Err((401, "Request had invalid authentication credentials.")),
        _ if method == Method::POST && !headers.contains_key(header::CONTENT_LENGTH) => {
            Err((411, "Length Required"))
        }
        ["androidpublisher", "v3", "applications", PACKAGE, ref rest @ ..] => {
            console.publish(method.as_str(), rest, uri.query().unwrap_or_default(), body)
        }
        ["v1beta1", "apps", PACKAGE, set] => console.report(method.as_str(), set, &body),
        _ => Err((404, "Package not found.")),
    };
    match answer {
        Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
        Ok(answer) if answer == json!({ "releases": [] }) => StatusCode::OK.into_response(),
        Ok(answer) => Json(answer).into_response(),
        Err((code, message)) => {
            let error = json!({ "error": { "code": code, "message": message } });
            (StatusCode::from_u16(code).unwrap(), Json(error)).into_response()
        }
    }
}

impl Console {
    fn change(&mut self, releases: Value) {
        self.tracks.insert("production".to_owned(), releases);
        self.edit = None;
    }

    fn publish(&mut self, method: &str, path: &[&str], query: &str, body: Value) -> Answer {
        match (method, path) {
            ("GET", ["tracks", track, "releases"]) => self.summaries(track),
            ("POST", ["edits"]) => {
                self.edits_opened += 1;
                self.edit = Some((self.edits_opened.to_string(), self.tracks.clone()));
                Ok(
                    json!({ "id": self.edits_opened.to_string(), "expiryTimeSeconds": "4000000000" }),
                )
            }
            ("POST", ["edits", call]) if call.ends_with(":commit") => {
                self.commit(call.trim_end_matches(":commit"), query)
            }
            ("DELETE", ["edits", id]) => {
                self.edited(id)?;
                self.edit = None;
                Ok(Value::Null)
            }
            ("GET", ["edits", id, "tracks"]) => {
                let tracks = self.edited(id)?.iter();
                let tracks = tracks.map(|(name, it)| json!({ "track": name, "releases": it }));
                Ok(json!({ "tracks": tracks.collect::<Vec<_>>() }))
            }
            ("GET", ["edits", id, "tracks", track]) => {
                let releases = self.edited(id)?.get(*track).ok_or((404, "Track not found."))?;
                Ok(json!({ "track": track, "releases": releases }))
            }
            ("PUT", ["edits", id, "tracks", track]) => {
                let tracks = self.edited(id)?;
                validate(list(&body["releases"]))?;
                tracks.insert((*track).to_owned(), body["releases"].clone());
                Ok(body)
            }
            _ => Err((404, "Method not found.")),
        }
    }

    fn edited(&mut self, id: &str) -> Result<&mut BTreeMap<String, Value>, (u16, &'static str)> {
        let own = self.edit.as_mut().filter(|(open, _)| open == id);
        own.map(|(_, tracks)| tracks).ok_or((400, "This Edit has been deleted."))
    }

    fn summaries(&self, track: &str) -> Answer {
        let releases = list(self.tracks.get(track).ok_or((404, "Track not found."))?).iter();
        let summaries = releases.map(|it| {
            let codes = list(&it["versionCodes"]).iter();
            let codes = Vec::from_iter(codes.map(|it| it.as_str().unwrap().parse::<u64>().unwrap()));
            let plain = if it["status"] == "draft" { "DRAFT" } else { "PUBLISHED" };
            let state = codes.iter().find_map(|code| self.lifecycles.get(code)).unwrap_or(&plain);
            json!({
                "releaseName": it["name"],
                "track": track,
                "activeArtifacts": Vec::from_iter(codes.iter().map(|it| json!({ "versionCode": it }))),
                "releaseLifecycleState": format!("RELEASE_LIFECYCLE_STATE_{state}"),
            })
        });
        Ok(json!({ "releases": summaries.collect::<Vec<_>>() }))
    }

    fn commit(&mut self, id: &str, query: &str) -> Answer {
        let mishap = self.mishaps.pop_front();
        match &mishap {
            Some(Mishap::RequestLost) => return Err((502, "Bad Gateway")),
            Some(Mishap::Console(releases)) => self.change(releases.clone()),
            _ => {}
        }
        let tracks = self.edited(id)?.clone();
        if query.contains("changesNotSentForReview") {
            return Err((400, "The query parameter changesNotSentForReview must not be set."));
        } else if self.is_in_review && query.contains("changesInReviewBehavior=ERROR_IF_IN_REVIEW")
        {
            return Err((400, "Changes are already in review."));
        }
        self.damage.extend(self.is_in_review.then_some("cancelled a review"));
        let is_waiting = self.lifecycles.values().any(|it| *it == "NOT_SENT_FOR_REVIEW");
        self.damage.extend(is_waiting.then_some("submitted waiting changes"));
        (self.tracks, self.edit) = (tracks, None);
        self.commits += 1;
        self.is_down = matches!(mishap, Some(Mishap::LastWords));
        if mishap.is_some() { Err((502, "Bad Gateway")) } else { Ok(json!({ "id": id })) }
    }

    fn fresh_until(&self) -> Date {
        let in_los_angeles = Timestamp::now() - SignedDuration::from_hours(8);
        TimeZone::UTC.to_datetime(in_los_angeles).date().checked_sub(self.lag.days()).unwrap()
    }

    fn report(&self, method: &str, set: &str, query: &Value) -> Answer {
        match (method, set) {
            _ if self.is_reporting_down => Err((403, "The caller does not have permission")),
            ("GET", "crashRateMetricSet") => Ok(json!({ "freshnessInfo": { "freshnesses": [
                { "aggregationPeriod": "HOURLY", "latestEndTime": { "year": 2100, "month": 1, "day": 1 } },
                { "aggregationPeriod": "DAILY", "latestEndTime": midnight(self.fresh_until()) },
            ] } })),
            ("POST", "crashRateMetricSet:query") => self.query(query),
            _ => Err((404, "Method not found.")),
        }
    }

    fn query(&self, query: &Value) -> Answer {
        let timeline = &query["timelineSpec"];
        let day = |time: &Value| {
            let part = |name: &str| time[name].as_i64().unwrap_or_default();
            let day = Date::new(part("year") as i16, part("month") as i8, part("day") as i8).ok();
            day.filter(|day| *time == midnight(*day)).ok_or((400, "Unsupported time or time zone."))
        };
        let (start, end) = (day(&timeline["startTime"])?, day(&timeline["endTime"])?);
        if end > self.fresh_until() {
            return Err((400, "The end date should be at most the current freshness."));
        } else if timeline["aggregationPeriod"] != "DAILY"
            || query["dimensions"] != json!(["versionCode"])
        {
            return Err((400, "Unsupported period or dimensions."));
        }
        let code =
            query["filter"].as_str().and_then(|it| it.strip_prefix("versionCode = ")?.parse().ok());
        let code: u64 = code.ok_or((400, "Invalid filter."))?;
        let rows =
            self.rates.range((code, start)..(code, end)).map(|(&(_, day), &(users, rate))| {
                let step = 10_u64.pow(users.max(100).ilog10().min(4) - 1);
                let values = [
                    ("crashRate", format!("{rate:.4}")),
                    ("distinctUsers", ((users + step / 2) / step * step).to_string()),
                ];
                let values = values
                    .into_iter()
                    .filter(|(name, _)| list(&query["metrics"]).contains(&json!(name)));
                let metrics = values
                    .map(|(name, it)| json!({ "metric": name, "decimalValue": { "value": it } }));
                json!({
                    "aggregationPeriod": "DAILY",
                    "startTime": midnight(day),
                    "dimensions": [{ "dimension": "versionCode", "stringValue": code.to_string() }],
                    "metrics": metrics.collect::<Vec<_>>(),
                })
            });
        let skipped = query["pageToken"].as_str().map_or(0, |it| it.parse().unwrap());
        let rows = Vec::from_iter(rows.skip(skipped));
        Ok(match rows.len() {
            0 => json!({}),
            1..=ROWS_A_PAGE => json!({ "rows": rows }),
            _ => {
                json!({ "rows": rows[..ROWS_A_PAGE], "nextPageToken": (skipped + ROWS_A_PAGE).to_string() })
            }
        })
    }
}

fn validate(releases: &[Value]) -> Result<(), (u16, &'static str)> {
    let with = |states: &[&str]| {
        releases.iter().filter(|it| states.iter().any(|state| it["status"] == *state)).count()
    };
    let has_its_fraction = |it: &Value| match (it["status"].as_str(), it["userFraction"].as_f64()) {
        (Some("inProgress" | "halted"), Some(fraction)) => fraction > 0.0 && fraction < 1.0,
        (Some("draft" | "completed" | "halted"), None) => true,
        _ => false,
    };
    let has_codes = |it: &Value| list(&it["versionCodes"]).iter().all(Value::is_string);
    if !releases.iter().all(|it| has_its_fraction(it) && has_codes(it)) {
        Err((400, "A release's status, fraction or version codes are wrong."))
    } else if with(&["completed"]) > 1 || with(&["inProgress", "halted"]) > 1 {
        Err((400, "Too many completed or staged releases specified."))
    } else {
        Ok(())
    }
}

fn midnight(day: Date) -> Value {
    let zone = json!({ "id": "America/Los_Angeles" });
    json!({ "year": day.year(), "month": day.month(), "day": day.day(), "timeZone": zone })
}

fn list(items: &Value) -> &[Value] {
    items.as_array().map_or(&[], Vec::as_slice)
}
