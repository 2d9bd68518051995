//! A real Gitea. A test binary starts one, through `scripts/lib/gitea.sh`, and each test takes a
//! repository of its own.

mod server;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use crashlane_schema::CiState;
use serde_json::{Value, json};

use self::server::SERVER;
use crate::forge::{Pull, PullState, REVIEWER, TestForge, Ticket};

pub struct Gitea {
    /// `owner/name`.
    repo: String,
}

impl Gitea {
    /// The organization that owns every repository.
    pub const OWNER: &str = "example";
    /// Its team, of the reviewer and the bot, which may write.
    pub const TEAM: &str = "mobile";
    /// Who owns the token.
    pub const BOT: &str = "crashlane";

    /// A new repository, private and empty. Push `main` to [`TestForge::persons_url`] first.
    pub fn start() -> Self {
        Self::create(&format!("/orgs/{}/repos", Self::OWNER))
    }

    /// As [`Self::start`], but it is the reviewer's own, and the bot may only read it.
    pub fn start_read_only() -> Self {
        let gitea = Self::create("/user/repos");
        gitea.call(
            "PUT",
            &format!("/collaborators/{}", Self::BOT),
            json!({ "permission": "read" }),
        );
        gitea
    }

    fn create(route: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let name = format!("shop-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let fields = json!({ "name": name, "private": true, "default_branch": "main" });
        Self { repo: text(&SERVER.call("POST", route, &fields)["full_name"]) }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &SERVER.url
    }

    /// Calls a route of this repository's API as the reviewer, and expects a success.
    pub fn call(&self, method: &str, route: &str, body: Value) -> Value {
        SERVER.call(method, &format!("/repos/{}{route}", self.repo), &body)
    }

    /// Another token of the bot's.
    pub fn bot_token(&self, scopes: &[&str]) -> String {
        let fields =
            json!({ "name": format!("{} {}", self.repo, scopes.join(" ")), "scopes": scopes });
        text(&SERVER.call("POST", &format!("/users/{}/tokens", Self::BOT), &fields)["sha1"])
    }

    fn get(&self, route: &str) -> Value {
        self.call("GET", route, Value::Null)
    }

    /// Oldest first.
    fn issues(&self, kind: &str) -> Vec<Value> {
        let page = |number| self.get(&format!("/issues?state=all&type={kind}&page={number}"));
        let pages = (1..).map(page).map(|page| items(&page)).take_while(|page| !page.is_empty());
        let mut issues: Vec<_> = pages.flatten().collect();
        issues.reverse();
        issues
    }

    fn pull(&self, number: usize) -> Pull {
        let pull = self.get(&format!("/pulls/{number}"));
        let comments = self.get(&format!("/issues/{number}/comments"));
        let all = |list: &Value, field: &str| -> Vec<String> {
            items(list).iter().map(|item| text(&item[field])).collect()
        };
        let users = all(&pull["requested_reviewers"], "login");
        let state = match pull["state"].as_str() {
            Some("open") => PullState::Open,
            _ if pull["merged"] == true => PullState::Merged,
            _ => PullState::Closed,
        };
        Pull {
            number,
            url: text(&pull["html_url"]),
            title: text(&pull["title"]).replacen("WIP: ", "", 1),
            body: text(&pull["body"]),
            head: text(&pull["head"]["label"]),
            head_commit: text(&pull["head"]["sha"]),
            base: text(&pull["base"]["label"]),
            draft: pull["draft"] == true,
            state,
            reviewers: [users, all(&pull["requested_reviewers_teams"], "name")].concat(),
            comments: all(&comments, "body"),
        }
    }

    /// Waits until Gitea, which does so in the background, has taken in the last push to it.
    fn settled(&self, number: usize) -> Pull {
        let pull = self.pull(number);
        let route = format!("/git/refs/pull/{number}/head");
        eventually(&route, || self.get(&route)[0]["object"]["sha"] == pull.head_commit);
        pull
    }
}

impl TestForge for Gitea {
    fn settings(&self) -> String {
        format!("kind = \"gitea\"\nrepo = {:?}\napi_url = \"{}/api/v1\"\n", self.repo, self.url())
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        vec![("GITEA_TOKEN", SERVER.bot_token.clone())]
    }

    fn clone_url(&self) -> String {
        format!("{}/{}.git", self.url(), self.repo)
    }

    fn persons_url(&self) -> String {
        self.clone_url().replacen("://", &format!("://{REVIEWER}:{}@", SERVER.reviewer_token), 1)
    }

    fn pulls(&self) -> Vec<Pull> {
        let number = |issue: &Value| issue["number"].as_u64().unwrap() as usize;
        self.issues("pulls").iter().map(|issue| self.pull(number(issue))).collect()
    }

    fn tickets(&self) -> Vec<Ticket> {
        let ticket = |issue: &Value| Ticket {
            url: text(&issue["html_url"]),
            title: text(&issue["title"]),
            body: text(&issue["body"]),
        };
        self.issues("issues").iter().map(ticket).collect()
    }

    fn report_ci(&self, commit: &str, job: &str, state: CiState, log: &str) {
        let state = match state {
            CiState::Absent => "skipped",
            CiState::Pending => "pending",
            CiState::Green => "success",
            CiState::Red => "failure",
        };
        let status = json!({ "context": job, "state": state, "description": log });
        self.call("POST", &format!("/statuses/{commit}"), status);
    }

    /// Gitea merges no draft, so the reviewer marks one ready first.
    fn merge(&self, number: usize) {
        let pull = self.settled(number);
        if pull.draft {
            self.call("PATCH", &format!("/pulls/{number}"), json!({ "title": pull.title }));
        }
        let route = format!("/repos/{}/pulls/{number}/merge", self.repo);
        let fields = json!({ "Do": "squash", "delete_branch_after_merge": true });
        eventually(&route, || {
            let (status, answer) = SERVER.try_call("POST", &route, &fields);
            let is_checking = answer["message"] == "Please try again later";
            assert!(status == 200 || is_checking, "Gitea will not merge: {answer}");
            status == 200
        });
    }

    fn close(&self, number: usize) {
        let branch = self.settled(number).head;
        self.call("PATCH", &format!("/pulls/{number}"), json!({ "state": "closed" }));
        self.call("DELETE", &format!("/branches/{branch}"), Value::Null);
    }
}

fn eventually(what: &str, is_done: impl Fn() -> bool) {
    for _ in 0..300 {
        if is_done() {
            return;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    panic!("Gitea never got round to {what}");
}

/// Gitea writes an empty list as null.
fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
