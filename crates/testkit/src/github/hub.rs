//! The fake's state, and the way of a request to its answer.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json,
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Check, Fault, Request, access::Grant, contract::CONTRACT, issues::Issue, pulls::StoredPull,
    rules::Settings,
};

const DOCS: &str = "https://docs.github.com/rest";
/// Stands for the status of a request that gets no answer.
const UNANSWERED: u16 = 0;

pub type Answer = (u16, Value);

#[derive(Default)]
pub struct Hub {
    pub repo: String,
    pub git_dir: PathBuf,
    pub storage_url: String,
    pub pulls: Vec<StoredPull>,
    pub issues: Vec<Issue>,
    pub checks: Vec<Check>,
    pub settings: Settings,
    pub grants: Vec<Grant>,
    /// How long the App's next tokens last, if not an hour.
    pub token_minutes: Option<i64>,
    pub requests: Vec<Request>,
    /// With the number of times that it will still strike.
    pub fault: Option<(Fault, u32)>,
    pub breaches: Vec<String>,
    /// Those of the answer being made.
    pub headers: HeaderMap,
}

/// The hub, having noticed any pushes.
pub fn current(hub: &Mutex<Hub>) -> MutexGuard<'_, Hub> {
    let mut hub = hub.lock().unwrap();
    hub.follow_branches();
    hub
}

pub async fn serve(
    State(hub): State<Arc<Mutex<Hub>>>,
    Query(query): Query<BTreeMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut hub = current(&hub);
    if let Some(path) = uri.path().strip_prefix(&format!("/{}.git", hub.repo)) {
        return hub.serve_git(&method, path, uri.query(), &headers, &body);
    }
    let parameters = if method == Method::GET {
        let typed = |text: String| text.parse::<u32>().map_or(text.into(), Value::from);
        query.into_iter().map(|(name, text)| (name, typed(text))).collect()
    } else {
        serde_json::from_slice(&body).unwrap_or_default()
    };
    let mut request =
        Request { method: method.to_string(), path: uri.path().into(), parameters, status: 0 };
    // Enterprise Server has the same API under a prefix, but not GraphQL.
    let path = match uri.path() {
        "/graphql" | "/api/graphql" => None,
        path => Some(path.strip_prefix("/api/v3").unwrap_or(path)),
    };

    let (status, answer) = hub.answer(&request, path, &headers);
    request.status = status;
    if let (Some(contract), Some(path)) = (&*CONTRACT, path) {
        hub.breaches.extend(contract.breaches(&request, path, &answer));
    }
    hub.requests.push(request);
    let headers = std::mem::take(&mut hub.headers);
    drop(hub);
    if status == UNANSWERED {
        // This ends the connection's task, and unlike a panic prints nothing.
        std::panic::resume_unwind(Box::new(()));
    }
    (StatusCode::from_u16(status).unwrap(), headers, Json(answer)).into_response()
}

impl Hub {
    /// `path` is `None` for GraphQL.
    fn answer(&mut self, request: &Request, path: Option<&str>, headers: &HeaderMap) -> Answer {
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        if header("user-agent").is_empty() {
            return refusal(403, "Please make sure your request has a User-Agent header.");
        }
        if header("x-github-api-version") != "2022-11-28" {
            self.breaches.push("the API version is not pinned to 2022-11-28".into());
        }
        if let Some(answer) = self.rate_limit(path.is_none()) {
            return answer;
        }
        let token = header("authorization").strip_prefix("Bearer ").unwrap_or_default();
        let (method, asked) = (request.method.as_str(), &request.parameters);
        let route: Vec<_> = path.unwrap_or_default().split('/').skip(1).collect();
        match (method, &route[..]) {
            ("GET", ["repos", owner, name, "installation"]) => {
                self.installation(token, self.is_repo(owner, name))
            }
            ("POST", ["app", "installations", id, "access_tokens"]) => self.grant(token, id, asked),
            _ if !self.accepts(token) => refusal(401, "Bad credentials"),
            ("POST", []) if path.is_none() => {
                self.query_settings(asked, token).unwrap_or_else(|| self.graphql(asked))
            }
            (_, ["repos", owner, name, ..]) if !self.is_repo(owner, name) => not_found(),
            (_, ["repos", _, _, below @ ..]) => match self.lacks_permission(token, method, below) {
                Some(refusal) => refusal,
                None => self.in_repository(request, below),
            },
            _ => self.unexpected(request),
        }
    }

    fn in_repository(&mut self, request: &Request, route: &[&str]) -> Answer {
        let asked = &request.parameters;
        let id = route.iter().find_map(|part| part.parse().ok()).unwrap_or(0);
        let is_pull = self.pulls.iter().any(|pull| pull.shown.number == id);
        match (request.method.as_str(), route) {
            ("GET", []) => self.repository(),
            ("GET", ["rules", "branches", branch]) => self.rules(branch, asked),
            ("GET", ["rulesets", _]) => self.ruleset(id),
            ("GET", ["pulls"]) => self.list_pulls(asked),
            ("POST", ["pulls"]) => self.creating(|hub| hub.create_pull(asked)),
            ("GET", ["issues"]) => self.list_issues(asked),
            ("POST", ["issues"]) => self.creating(|hub| hub.create_issue(asked)),
            (_, ["pulls" | "issues", ..]) if !is_pull => not_found(),
            ("GET", ["pulls", _]) => (200, self.pull_json(id)),
            ("PATCH", ["pulls", _]) => self.update_pull(id, asked),
            ("POST", ["pulls", _, "requested_reviewers"]) => self.request_reviewers(id, asked),
            ("GET", ["issues", _, "comments"]) => self.list_comments(id, asked),
            ("POST", ["issues", _, "comments"]) => self.creating(|hub| hub.comment(id, asked)),
            ("GET", ["commits", commit, "status"]) => self.statuses(commit, asked),
            ("GET", ["commits", commit, "check-runs"]) => self.check_runs(commit, asked),
            ("GET", ["check-runs", _, "annotations"]) => self.annotations(id),
            ("GET", ["actions", "runs"]) => self.workflow_runs(asked),
            ("GET", ["actions", "runs", _, "jobs"]) => self.jobs(id),
            ("GET", ["actions", "jobs", _, "logs"]) => self.log_location(id),
            _ => self.unexpected(request),
        }
    }

    fn unexpected(&mut self, request: &Request) -> Answer {
        self.breaches.push(format!("unexpected request: {} {}", request.method, request.path));
        not_found()
    }

    fn rate_limit(&mut self, is_graphql: bool) -> Option<Answer> {
        match self.fault?.0 {
            fault @ Fault::RateLimited(seconds) if self.strikes(fault) => {
                self.headers.insert("retry-after", seconds.into());
                Some(refusal(403, "You have exceeded a secondary rate limit."))
            }
            fault @ Fault::QuotaSpent(seconds) if !is_graphql && self.strikes(fault) => {
                Some(refusal(403, self.spend_quota(seconds)))
            }
            fault @ Fault::GraphqlQuotaSpent(seconds) if is_graphql && self.strikes(fault) => {
                Some(graphql_error("RATE_LIMITED", self.spend_quota(seconds)))
            }
            _ => None,
        }
    }

    fn spend_quota(&mut self, seconds: i64) -> &'static str {
        self.headers.insert("x-ratelimit-remaining", 0.into());
        self.headers.insert("x-ratelimit-reset", (Timestamp::now().as_second() + seconds).into());
        "API rate limit exceeded"
    }

    fn creating(&mut self, create: impl FnOnce(&mut Self) -> Answer) -> Answer {
        if self.strikes(Fault::ErrorBeforeCreating) {
            return refusal(500, "Server Error");
        }
        match create(self) {
            (201, _) if self.strikes(Fault::ErrorAfterCreating) => refusal(500, "Server Error"),
            (201, _) if self.strikes(Fault::TimeoutAfterCreating) => (UNANSWERED, Value::Null),
            answer => answer,
        }
    }

    pub fn strikes(&mut self, fault: Fault) -> bool {
        let Some((_, times)) = self.fault.filter(|(armed, _)| *armed == fault) else {
            return false;
        };
        self.fault = (times > 1).then_some((fault, times - 1));
        true
    }

    fn is_repo(&self, owner: &str, name: &str) -> bool {
        self.repo.eq_ignore_ascii_case(&format!("{owner}/{name}"))
    }

    /// Pull requests and issues share their numbers.
    pub fn next_number(&self) -> usize {
        self.pulls.len() + self.issues.len() + 1
    }

    pub fn web_url(&self, kind: &str, number: usize) -> String {
        format!("https://github.example/{}/{kind}/{number}", self.repo)
    }

    pub fn git_command(&self) -> Command {
        let mut git = Command::new("git");
        git.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        git.args(["-c", "user.name=Shop team", "-c", "user.email=shop@example.com"]);
        git
    }

    pub fn git(&self, args: &[&str]) -> Option<String> {
        let output = self.git_command().env("GIT_DIR", &self.git_dir).args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// The page of `items` that `query` asks for.
pub fn page(items: impl IntoIterator<Item = Value>, query: &Value) -> Value {
    let size = query["per_page"].as_u64().unwrap_or(30).min(100) as usize;
    let number = query["page"].as_u64().unwrap_or(1) as usize;
    items.into_iter().skip((number - 1) * size).take(size).collect()
}

/// The refusal of a title or body that is too long, or of an empty title.
pub fn bad_text(asked: &Value) -> Option<Answer> {
    let length = |field: &str| asked[field].as_str().map(|text| text.chars().count());
    if length("title").is_some_and(|length| !(1..=256).contains(&length)) {
        return Some(invalid_field("title"));
    }
    (length("body") > Some(65_536))
        .then(|| invalid("body is too long (maximum is 65536 characters)"))
}

pub fn text(asked: &Value, field: &str) -> String {
    asked[field].as_str().unwrap_or_default().to_owned()
}

pub fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({ "message": message, "documentation_url": DOCS }))
}

pub fn graphql_error(kind: &str, message: &str) -> Answer {
    (200, json!({ "data": null, "errors": [{ "type": kind, "message": message }] }))
}

pub fn not_found() -> Answer {
    refusal(404, "Not Found")
}

pub fn invalid(message: &str) -> Answer {
    failed_validation(json!({ "code": "custom", "message": message }))
}

pub fn invalid_field(field: &str) -> Answer {
    failed_validation(json!({ "code": "invalid", "field": field }))
}

fn failed_validation(error: Value) -> Answer {
    (422, json!({ "message": "Validation Failed", "errors": [error], "documentation_url": DOCS }))
}
