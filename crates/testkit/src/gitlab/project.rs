//! The fake's state, and the way of a request to its answer.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{FakeGitlab, Quirk, contract, merge_requests::MergeRequest, pipelines::Pipeline};
use crate::{
    forge::{PullState, REVIEWER, Ticket},
    git::TestRepo,
};

pub const API_PATH: &str = "/gitlab/api/v4";
pub const WEB_URL: &str = "https://gitlab.example/example/mobile/shop/-";
/// A user's id is their place here.
pub const MEMBERS: [&str; 4] = [FakeGitlab::BOT, "reviewer-2", REVIEWER, "tester"];

/// A list is cut into pages afterwards, and a string is sent as plain text.
pub type Answer = (u16, Value);

#[derive(Default)]
pub struct Project {
    pub repo: TestRepo,
    pub branches: BTreeMap<String, String>,
    pub requests: Vec<MergeRequest>,
    pub tickets: Vec<Ticket>,
    pub pipelines: Vec<Pipeline>,
    pub protected: Vec<String>,
    pub quirks: Vec<Quirk>,
    pub breaches: Vec<String>,
}

/// The project, having noticed any pushes.
pub fn current(project: &Mutex<Project>) -> MutexGuard<'_, Project> {
    let mut guard = project.lock().unwrap();
    let Project { repo, branches, requests, .. } = &mut *guard;
    let listing = repo.git(&["branch", "--format=%(refname:short) %(objectname)"]);
    let pairs = listing.lines().filter_map(|line| line.split_once(' '));
    *branches = pairs.map(|(name, commit)| (name.into(), commit.into())).collect();
    for request in requests.iter_mut().filter(|request| request.is_own_and_open()) {
        match branches.get(&request.shown.head) {
            Some(commit) => request.shown.head_commit = commit.clone(),
            None => request.shown.state = PullState::Closed,
        }
    }
    guard
}

pub async fn serve(
    State(project): State<Arc<Mutex<Project>>>,
    Query(query): Query<BTreeMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    if headers.get("private-token").is_none_or(|token| token != FakeGitlab::TOKEN) {
        let refusal = json!({ "message": "401 Unauthorized" });
        return (StatusCode::UNAUTHORIZED, Json(refusal)).into_response();
    }
    let mut project = current(&project);
    let path = uri.path().strip_prefix(API_PATH).unwrap_or_default();
    let segments: Vec<_> = path.split('/').skip(1).map(|it| it.replace("%2F", "/")).collect();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let asked = match method {
        Method::GET => json!(query),
        _ => serde_json::from_str(&body).unwrap(),
    };
    let (status, mut answer) = match &segments[..] {
        ["projects", FakeGitlab::REPO, route @ ..] => {
            project.answer(method.as_str(), route, &asked)
        }
        ["user"] => (200, user(FakeGitlab::BOT)),
        ["personal_access_tokens", "self"] => (200, json!({ "expires_at": "2100-01-01" })),
        _ => not_found("Project"),
    };

    let mut breaches = Vec::new();
    if method != Method::GET {
        breaches.extend(contract::dangers(&asked));
        breaches.extend(uri.query().map(|_| "a write has a query".into()));
    }
    if status < 300 {
        let path = format!("/api/v4{path}");
        breaches.extend(contract::departures(method.as_str(), &path, &asked, status, &answer));
    }
    project.breaches.extend(breaches.iter().map(|breach| format!("{method} {uri}: {breach}")));

    let status = StatusCode::from_u16(status).unwrap();
    match &mut answer {
        Value::String(text) => (status, text.clone()).into_response(),
        Value::Array(items) => {
            let number = |name: &str, or| query.get(name).map_or(or, |it| it.parse().unwrap());
            let (page, size) = (number("page", 1), number("per_page", 20).min(100));
            let next =
                if items.len() > page * size { (page + 1).to_string() } else { String::new() };
            let page: Vec<_> = items.iter().skip((page - 1) * size).take(size).collect();
            (status, [("x-next-page", next)], Json(page)).into_response()
        }
        _ => (status, Json(answer)).into_response(),
    }
}

impl Project {
    fn answer(&mut self, method: &str, route: &[&str], asked: &Value) -> Answer {
        match (method, route) {
            ("GET", []) => {
                let access =
                    json!({ "project_access": { "access_level": 30 }, "group_access": null });
                (200, json!({ "archived": false, "permissions": access }))
            }
            ("GET", ["protected_branches"]) => {
                let rule =
                    |name| json!({ "name": name, "push_access_levels": [{ "access_level": 40 }] });
                (200, self.protected.iter().map(rule).collect())
            }
            ("GET", ["merge_requests"]) => self.list_requests(asked),
            ("POST", ["merge_requests"]) => self.create_request(asked),
            ("GET", ["merge_requests", iid]) => (200, self.whole_request(number(iid))),
            ("PUT", ["merge_requests", iid]) => self.edit_request(number(iid), asked),
            ("GET", ["merge_requests", iid, "notes"]) => self.notes(number(iid), asked),
            ("POST", ["merge_requests", iid, "notes"]) => {
                self.requests[number(iid) - 1].shown.comments.push(text(asked, "body").into());
                (201, json!({ "body": asked["body"], "system": false }))
            }
            ("GET", ["issues"]) => {
                (200, (1..=self.tickets.len()).rev().map(|iid| self.issue(iid)).collect())
            }
            ("POST", ["issues"]) => {
                self.add_ticket(text(asked, "title"), text(asked, "description"));
                (201, self.issue(self.tickets.len()))
            }
            ("GET", ["users"]) => {
                let search = text(asked, "search").to_lowercase();
                let is_found = |name: &&&str| name.contains(&search) || address(name) == search;
                (200, MEMBERS.iter().filter(is_found).map(|name| user(name)).collect())
            }
            ("GET", ["repository", "branches", name]) => match self.branches.get(*name) {
                Some(commit) => {
                    let is_protected = self.protected.iter().any(|pattern| pattern == name);
                    let mut branch = json!({ "name": name, "commit": { "id": commit } });
                    branch["protected"] = is_protected.into();
                    branch["can_push"] = (!is_protected).into();
                    branch["developers_can_merge"] = false.into();
                    (200, branch)
                }
                None => not_found("Branch"),
            },
            ("GET", ["repository", "commits", sha]) => {
                let parents = self.repo.git(&["rev-parse", &format!("{sha}^@")]);
                (200, json!({ "id": sha, "parent_ids": parents.lines().collect::<Vec<_>>() }))
            }
            ("GET", ["repository", "commits", sha, "statuses"]) => self.statuses(sha, asked),
            ("GET", ["pipelines"]) => self.list_pipelines(asked),
            ("GET", ["jobs", id, "trace"]) => self.trace(number(id)),
            _ => {
                self.breaches.push(format!("unexpected request: {method} {route:?}"));
                not_found("Route")
            }
        }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn add_ticket(&mut self, title: &str, body: &str) {
        let url = format!("{WEB_URL}/issues/{}", self.tickets.len() + 1);
        self.tickets.push(Ticket { url, title: title.into(), body: body.into() });
    }

    fn issue(&self, iid: usize) -> Value {
        let Ticket { url, title, body } = &self.tickets[iid - 1];
        json!({ "iid": iid, "web_url": url, "title": title, "description": body })
    }
}

pub fn user(name: &str) -> Value {
    let id = MEMBERS.iter().position(|member| *member == name);
    json!({ "id": id, "username": name, "public_email": address(name) })
}

pub fn text<'a>(asked: &'a Value, field: &str) -> &'a str {
    asked[field].as_str().unwrap_or_default()
}

pub fn not_found(what: &str) -> Answer {
    (404, json!({ "message": format!("404 {what} Not Found") }))
}

fn address(name: &str) -> String {
    format!("{name}@example.com")
}

fn number(segment: &str) -> usize {
    segment.parse().unwrap()
}
