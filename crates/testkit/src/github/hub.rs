//! The fake's state, and its answers to requests.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{FakeGithub, Fault, Pull, PullState, Request, contract::CONTRACT};

const DOCS: &str = "https://docs.github.com/rest";

#[derive(Default)]
pub struct Hub {
    pub repo: String,
    pub git_dir: PathBuf,
    pub pulls: Vec<Pull>,
    pub requests: Vec<Request>,
    /// With the number of times that it will still strike.
    pub fault: Option<(Fault, u32)>,
    pub breaches: Vec<String>,
}

/// The hub, having noticed any pushes.
pub fn current(hub: &Mutex<Hub>) -> MutexGuard<'_, Hub> {
    let mut hub = hub.lock().unwrap();
    for index in 0..hub.pulls.len() {
        if hub.pulls[index].state == PullState::Open {
            match hub.branch(&hub.pulls[index].head) {
                Some(commit) => hub.pulls[index].head_commit = commit,
                None => hub.pulls[index].state = PullState::Closed,
            }
        }
    }
    hub
}

pub async fn serve(
    State(hub): State<Arc<Mutex<Hub>>>,
    Query(query): Query<BTreeMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut hub = current(&hub);
    let parameters = if method == Method::GET {
        let typed = |text: String| text.parse::<u64>().map_or(text.into(), Value::from);
        query.into_iter().map(|(name, text)| (name, typed(text))).collect()
    } else {
        serde_json::from_str(&body).unwrap_or_default()
    };
    let mut request =
        Request { method: method.to_string(), path: uri.path().into(), parameters, status: 0 };

    let mut answer_headers = HeaderMap::new();
    let (status, answer) = if let Some((fault @ Fault::RateLimited(seconds), _)) = hub.fault
        && hub.strikes(fault)
    {
        answer_headers.insert("retry-after", seconds.into());
        refusal(403, "You have exceeded a secondary rate limit.")
    } else {
        hub.answer(&request, &headers)
    };

    request.status = status;
    if !request.path.ends_with("/pulls") || ![Method::GET, Method::POST].contains(&method) {
        hub.breaches.push(format!("unexpected request: {method} {uri}"));
    } else if let Some(contract) = &*CONTRACT {
        hub.breaches.extend(contract.breaches(&request, &answer));
    }
    hub.requests.push(request);
    (StatusCode::from_u16(status).unwrap(), answer_headers, Json(answer)).into_response()
}

type Answer = (u16, Value);

impl Hub {
    fn answer(&mut self, request: &Request, headers: &HeaderMap) -> Answer {
        if !headers.contains_key("user-agent") {
            return refusal(403, "Please make sure your request has a User-Agent header.");
        }
        let bearer = format!("Bearer {}", FakeGithub::TOKEN);
        let has_token = headers.get("authorization").is_some_and(|value| *value == *bearer);
        if !has_token || self.strikes(Fault::ExpiredToken) {
            return refusal(401, "Bad credentials");
        }
        if headers.get("x-github-api-version").is_none_or(|value| value != "2022-11-28") {
            self.breaches.push("the API version is not pinned to 2022-11-28".into());
        }
        // Enterprise Server has the same API under a prefix.
        let path = request.path.trim_start_matches("/api/v3");
        let is_pulls = path.eq_ignore_ascii_case(&format!("/repos/{}/pulls", self.repo));
        match request.method.as_str() {
            "GET" if is_pulls => self.list(&request.parameters),
            "POST" if is_pulls => self.create(&request.parameters),
            _ => refusal(404, "Not Found"),
        }
    }

    fn list(&mut self, query: &Value) -> Answer {
        let head = query["head"].as_str().filter(|head| head.contains(':'));
        let head = head.filter(|_| !self.strikes(Fault::IgnoresFilter));
        let state = query["state"].as_str().unwrap_or("open");
        let is_wanted = |pull: &Value| {
            let label = pull["head"]["label"].as_str().unwrap();
            (state == "all" || pull["state"] == state)
                && head.is_none_or(|head| head.eq_ignore_ascii_case(label))
        };
        let pulls = self.pulls.iter().rev().map(|pull| self.json(pull)).filter(is_wanted);
        (200, pulls.take(query["per_page"].as_u64().unwrap_or(30).min(100) as usize).collect())
    }

    fn create(&mut self, asked: &Value) -> Answer {
        let text = |field: &str| asked[field].as_str().unwrap_or_default().to_owned();
        let (title, body, head, base) = (text("title"), text("body"), text("head"), text("base"));
        let wants_draft = asked["draft"] == true;
        if self.strikes(Fault::ErrorBeforeCreating) {
            return refusal(500, "Server Error");
        }
        let Some(head_commit) = self.branch(&head) else { return invalid_field("head") };
        let Some(base_commit) = self.branch(&base) else { return invalid_field("base") };
        if !(1..=256).contains(&title.chars().count()) {
            return invalid_field("title");
        }
        if body.chars().count() > 65_536 {
            return invalid("body is too long (maximum is 65536 characters)");
        }
        if self.git(&["merge-base", "--is-ancestor", &head_commit, &base_commit]).is_some() {
            return invalid(&format!("No commits between {base} and {head}"));
        }
        let is_twin = |pull: &Pull| pull.head == head && pull.base == base;
        if self.pulls.iter().any(|pull| pull.state == PullState::Open && is_twin(pull)) {
            return invalid(&format!("A pull request already exists for {}.", self.label(&head)));
        }
        if wants_draft && self.strikes(Fault::RefusesDrafts) {
            return invalid("Draft pull requests are not supported in this repository.");
        }

        let number = self.pulls.len() + 1;
        let url = format!("https://github.example/{}/pull/{number}", self.repo);
        let draft = wants_draft && !self.strikes(Fault::IgnoresDrafts);
        let state = PullState::Open;
        self.pulls.push(Pull { number, url, title, body, head, head_commit, base, draft, state });
        if self.strikes(Fault::ErrorAfterCreating) {
            return refusal(500, "Server Error");
        }
        (201, self.json(&self.pulls[number - 1]))
    }

    pub fn end(&mut self, number: usize, state: PullState) {
        self.pulls[number - 1].state = state;
        let branch = format!("refs/heads/{}", self.pulls[number - 1].head);
        self.git(&["update-ref", "-d", &branch]).unwrap();
    }

    fn strikes(&mut self, fault: Fault) -> bool {
        let Some((_, times)) = self.fault.filter(|(armed, _)| *armed == fault) else {
            return false;
        };
        self.fault = (times > 1).then_some((fault, times - 1));
        true
    }

    fn json(&self, pull: &Pull) -> Value {
        json!({
            "number": pull.number,
            "html_url": pull.url,
            "title": pull.title,
            "body": pull.body,
            "state": if pull.state == PullState::Open { "open" } else { "closed" },
            "draft": pull.draft,
            "merged_at": (pull.state == PullState::Merged).then_some("2026-01-07T09:00:00Z"),
            "head": { "label": self.label(&pull.head), "ref": pull.head, "sha": pull.head_commit },
            "base": { "label": self.label(&pull.base), "ref": pull.base },
        })
    }

    fn label(&self, branch: &str) -> String {
        format!("{}:{branch}", self.repo.split('/').next().unwrap())
    }

    fn branch(&self, name: &str) -> Option<String> {
        self.git(&["show-ref", "--verify", "--hash", &format!("refs/heads/{name}")])
    }

    pub fn git(&self, args: &[&str]) -> Option<String> {
        let output = Command::new("git")
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .env("GIT_DIR", &self.git_dir)
            .args(["-c", "user.name=Shop team", "-c", "user.email=shop@example.com"])
            .args(args)
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({ "message": message, "documentation_url": DOCS }))
}

fn invalid(message: &str) -> Answer {
    failed_validation(json!({ "resource": "PullRequest", "code": "custom", "message": message }))
}

fn invalid_field(field: &str) -> Answer {
    failed_validation(json!({ "resource": "PullRequest", "code": "invalid", "field": field }))
}

fn failed_validation(error: Value) -> Answer {
    (422, json!({ "message": "Validation Failed", "errors": [error], "documentation_url": DOCS }))
}
