//! A stateful GitHub on loopback, for one repository whose branches are in a real git repository.
//!
//! A request that it does not know, or one that departs from GitHub's OpenAPI description, fails
//! the test when the fake is dropped.

mod access;
mod ci;
mod contract;
mod git_http;
mod hub;
mod issues;
mod pulls;
mod rules;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::Router;
use crashlane_schema::CiState;
use serde_json::Value;

use self::hub::{Hub, current, serve};
pub use self::{
    ci::{Check, Reporter},
    rules::Ruleset,
};
use crate::{
    forge::{Pull, PullState, TestForge, Ticket},
    server::Server,
};

pub struct FakeGithub {
    server: Server,
    /// Another host, which serves the logs of jobs.
    _storage: Server,
    hub: Arc<Mutex<Hub>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// The query of a GET, or else the JSON body.
    pub parameters: Value,
    /// What it was answered with.
    pub status: u16,
}

/// "Creating" is of a pull request, a comment or a ticket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Creating answers 500 and does nothing.
    ErrorBeforeCreating,
    /// Creating works, but answers 500.
    ErrorAfterCreating,
    /// Creating works, but the connection ends with no answer.
    TimeoutAfterCreating,
    /// Creating a draft, or going back to one, is refused.
    RefusesDrafts,
    /// A draft is created as ready for review.
    IgnoresDrafts,
    /// Listing ignores its `head` filter.
    IgnoresFilter,
    /// Everything answers 401.
    ExpiredToken,
    /// Everything answers 403, with this many seconds in `retry-after`.
    RateLimited(u64),
    /// The hour's requests are spent until this many seconds from now.
    QuotaSpent(i64),
    /// The same for GraphQL, which has a quota of its own and says so under 200.
    GraphqlQuotaSpent(i64),
    /// Statuses answer 403, as to a token that may only open drafts.
    HidesStatuses,
    /// The logs of jobs are gone.
    ExpiredLogs,
}

impl FakeGithub {
    pub const TOKEN: &str = "fake-github-token";
    /// It may not read check runs.
    pub const FINE_GRAINED_TOKEN: &str = "fake-fine-grained-token";
    /// Who owns the tokens, and so cannot review.
    pub const AUTHOR: &str = "crashlane";
    /// A team of the repository's owner.
    pub const TEAM: &str = "mobile";

    /// Serves `owner/name`, whose branches are those of the bare repository at `git_dir`.
    pub fn start(owner_and_name: &str, git_dir: impl AsRef<Path>) -> Self {
        let git_dir = git_dir.as_ref().to_owned();
        let hub = Hub { repo: owner_and_name.into(), git_dir, ..Hub::default() };
        let hub = Arc::new(Mutex::new(hub));
        let storage = Server::start(Router::new().fallback(ci::serve_log).with_state(hub.clone()));
        hub.lock().unwrap().storage_url = storage.url.clone();
        let server = Server::start(Router::new().fallback(serve).with_state(hub.clone()));
        Self { server, _storage: storage, hub }
    }

    /// The value for a forge's `api_url`.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Those to the API, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.hub().requests.clone()
    }

    /// Fails every request that the fault applies to, until [`Self::recover`].
    pub fn fail(&self, fault: Fault) {
        self.hub().fault = Some((fault, u32::MAX));
    }

    /// Fails the next request that the fault applies to.
    pub fn fail_once(&self, fault: Fault) {
        self.hub().fault = Some((fault, 1));
    }

    pub fn recover(&self) {
        self.hub().fault = None;
    }

    /// The variables of an App that is installed on the repository, and may do more than it needs.
    pub fn app_env(&self) -> Vec<(&'static str, String)> {
        vec![("GITHUB_APP_ID", access::APP_ID.into()), ("GITHUB_APP_PRIVATE_KEY", access::pem())]
    }

    /// Ends the App's tokens so far. Later ones last `minutes`.
    pub fn expire_app_tokens(&self, minutes: i64) {
        let mut hub = self.hub();
        hub.grants.iter_mut().for_each(|grant| grant.expires = jiff::Timestamp::UNIX_EPOCH);
        hub.token_minutes = Some(minutes);
    }

    /// Announces the end of every token.
    pub fn expire_token_at(&self, end: jiff::Timestamp) {
        self.hub().settings.token_expires = Some(end);
    }

    /// They are only shown, and refuse no push. `classic_approvals` are required of `main`.
    pub fn set_rules(&self, rulesets: Vec<Ruleset>, classic_approvals: Option<u32>) {
        let settings = &mut self.hub().settings;
        (settings.rulesets, settings.classic_approvals) = (rulesets, classic_approvals);
    }

    /// Adds a report, beside any earlier ones.
    pub fn report(&self, check: Check) {
        self.hub().checks.push(check);
    }

    /// Someone opens a pull request from `branch` of a fork that has the same owner.
    pub fn open_from_fork(&self, branch: &str) {
        self.hub().add_pull_from_fork(branch);
    }

    /// A person writes comments.
    pub fn add_comments(&self, number: usize, bodies: impl IntoIterator<Item = String>) {
        self.hub().pull(number).shown.comments.extend(bodies);
    }

    /// A person opens tickets, and closes them.
    pub fn add_closed_tickets(&self, titles: impl IntoIterator<Item = String>) {
        let mut hub = self.hub();
        for title in titles {
            hub.add_issue(title, String::new(), false);
        }
    }

    fn hub(&self) -> MutexGuard<'_, Hub> {
        current(&self.hub)
    }
}

impl TestForge for FakeGithub {
    fn settings(&self) -> String {
        format!("kind = \"github\"\nrepo = {:?}\napi_url = {:?}\n", self.hub().repo, self.url())
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        vec![("GITHUB_TOKEN", Self::TOKEN.into())]
    }

    fn clone_url(&self) -> String {
        format!("{}/{}.git", self.url(), self.hub().repo)
    }

    fn persons_url(&self) -> String {
        self.hub().git_dir.display().to_string()
    }

    fn pulls(&self) -> Vec<Pull> {
        self.hub().pulls.iter().map(|pull| pull.shown.clone()).collect()
    }

    fn tickets(&self) -> Vec<Ticket> {
        self.hub().issues.iter().map(|issue| issue.shown.clone()).collect()
    }

    fn report_ci(&self, commit: &str, job: &str, state: CiState, log: &str) {
        let outcome = match state {
            CiState::Absent => "skipped",
            CiState::Pending => "in_progress",
            CiState::Green => "success",
            CiState::Red => "failure",
        };
        let mut hub = self.hub();
        hub.checks.retain(|check| check.commit != commit || check.name != job);
        let (commit, name, log) = (commit.into(), job.into(), log.into());
        hub.checks.push(Check { reporter: Reporter::Actions, commit, name, outcome, log });
    }

    fn merge(&self, number: usize) {
        let mut hub = self.hub();
        let Pull { base, head, title, .. } = hub.pull(number).shown.clone();
        let tree = hub.git(&["merge-tree", "--write-tree", &base, &head]).expect("no conflict");
        let commit = hub.git(&["commit-tree", "-p", &base, "-m", &title, &tree]).unwrap();
        hub.git(&["update-ref", &format!("refs/heads/{base}"), &commit]).unwrap();
        hub.pull(number).merged_as = Some(commit);
        hub.end(number, PullState::Merged);
    }

    fn close(&self, number: usize) {
        self.hub().end(number, PullState::Closed);
    }
}

impl Drop for FakeGithub {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let breaches = &self.hub.lock().unwrap().breaches;
            assert!(breaches.is_empty(), "GitHub's contract was broken: {breaches:#?}");
        }
    }
}
