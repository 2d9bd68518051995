//! A stateful GitLab on loopback, for one project whose branches are in a real git repository.
//!
//! A request that it does not know, a quick action, a field that could merge, or a departure from
//! GitLab's OpenAPI description fails the test when the fake is dropped. A push option fails the push.

mod contract;
mod merge_requests;
mod pipelines;
mod project;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::Router;
use crashlane_schema::CiState;

pub use self::pipelines::{Job, JobKind};
use self::project::{Project, current, serve};
use crate::{
    forge::{Pull, PullState, TestForge, Ticket},
    git::TestRepo,
    server::Server,
};

const REFUSE_PUSH_OPTIONS: &str = "#!/bin/sh\n[ \"${GIT_PUSH_OPTION_COUNT:-0}\" = 0 ]\n";

pub struct FakeGitlab {
    server: Server,
    project: Arc<Mutex<Project>>,
}

/// A way in which some servers and projects differ from others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// No title makes a draft.
    IgnoresDrafts,
    /// Listing ignores `source_branch`.
    IgnoresFilter,
    /// A merge request keeps only its first reviewer.
    FreeTier,
    /// Pipelines run on a merge of the head into the target branch.
    MergedResults,
    /// CI/CD is turned off, so pipelines may not be listed.
    NoPipelines,
    /// Merging moves the target branch to the head, and makes no commit.
    FastForward,
}

impl FakeGitlab {
    pub const TOKEN: &str = "fake-gitlab-token";
    pub const REPO: &str = "example/mobile/shop";
    /// Who owns the token.
    pub const BOT: &str = "crashlane";

    /// An empty project in a subgroup, on a server that lives under a path. Its members are the
    /// bot, `reviewer-2`, `reviewer` and `tester`, each with an address at example.com.
    pub fn start() -> Self {
        let repo = TestRepo::default();
        repo.git(&["config", "core.bare", "true"]);
        repo.git(&["config", "receive.advertisePushOptions", "true"]);
        let hook = repo.path().join(".git/hooks/pre-receive");
        fs::create_dir_all(hook.parent().unwrap()).unwrap();
        fs::write(&hook, REFUSE_PUSH_OPTIONS).unwrap();
        fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
        let project = Arc::new(Mutex::new(Project { repo, ..Project::default() }));
        let server = Server::start(Router::new().fallback(serve).with_state(project.clone()));
        Self { server, project }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn adopt(&self, quirk: Quirk) {
        self.project().quirks.push(quirk);
    }

    /// Shows these branches as open to Maintainers alone. `pattern` may end in `*`.
    pub fn protect(&self, pattern: &str) {
        self.project().protected.push(pattern.into());
    }

    /// Someone opens a merge request from `branch` of a fork.
    pub fn open_from_fork(&self, branch: &str) {
        self.project().add_request("Theirs", "", branch, "main").is_from_fork = true;
    }

    /// A person changes a title, and with it whether the merge request is a draft.
    pub fn retitle(&self, number: usize, title: &str) {
        self.project().retitle(number, title);
    }

    /// A person writes comments.
    pub fn add_comments(&self, number: usize, bodies: impl IntoIterator<Item = String>) {
        self.project().requests[number - 1].shown.comments.extend(bodies);
    }

    /// A person opens tickets.
    pub fn add_tickets(&self, titles: impl IntoIterator<Item = String>) {
        let mut project = self.project();
        for title in titles {
            project.add_ticket(&title, "");
        }
    }

    /// Replaces the pipeline of `commit`, which heads a merge request.
    pub fn run_pipeline(&self, commit: &str, status: &'static str, jobs: Vec<Job>) {
        self.project().run_pipeline(commit, status, jobs);
    }

    fn project(&self) -> MutexGuard<'_, Project> {
        current(&self.project)
    }
}

impl TestForge for FakeGitlab {
    fn settings(&self) -> String {
        let api_url = format!("{}{}", self.url(), project::API_PATH);
        format!("kind = \"gitlab\"\nrepo = {:?}\napi_url = {api_url:?}\n", Self::REPO)
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        vec![("GITLAB_TOKEN", Self::TOKEN.into())]
    }

    fn clone_url(&self) -> String {
        self.project().repo.path().join(".git").display().to_string()
    }

    fn persons_url(&self) -> String {
        self.clone_url()
    }

    fn pulls(&self) -> Vec<Pull> {
        self.project().requests.iter().map(|request| request.shown.clone()).collect()
    }

    fn tickets(&self) -> Vec<Ticket> {
        self.project().tickets.clone()
    }

    fn report_ci(&self, commit: &str, job: &str, state: CiState, log: &str) {
        let status = match state {
            CiState::Absent => "skipped",
            CiState::Pending => "running",
            CiState::Green => "success",
            CiState::Red => "failed",
        };
        let job = Job { kind: JobKind::Required, name: job.into(), status, log: log.into() };
        self.project().report_job(commit, job);
    }

    fn merge(&self, number: usize) {
        self.project().merge(number);
    }

    fn close(&self, number: usize) {
        self.project().end(number, PullState::Closed);
    }
}

impl Drop for FakeGitlab {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let breaches = &self.project.lock().unwrap().breaches;
            assert!(breaches.is_empty(), "GitLab's contract was broken: {breaches:#?}");
        }
    }
}
