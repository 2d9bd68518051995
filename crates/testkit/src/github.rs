//! A stateful GitHub on loopback, for one repository whose branches are in a real git repository.
//!
//! It serves listing and creating pull requests. Any other request, or one that departs from
//! GitHub's OpenAPI description, fails the test when the fake is dropped.

mod contract;
mod hub;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::Router;
use serde_json::Value;

use self::hub::{Hub, current, serve};
use crate::server::Server;

pub struct FakeGithub {
    server: Server,
    hub: Arc<Mutex<Hub>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    /// From 1.
    pub number: usize,
    pub url: String,
    pub title: String,
    pub body: String,
    /// The branch that it comes from.
    pub head: String,
    /// Follows the branch while the pull request is open.
    pub head_commit: String,
    pub base: String,
    pub draft: bool,
    pub state: PullState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Creating answers 500 and does nothing.
    ErrorBeforeCreating,
    /// Creating works, but answers 500.
    ErrorAfterCreating,
    /// Creating a draft answers 422.
    RefusesDrafts,
    /// A draft is created as ready for review.
    IgnoresDrafts,
    /// Listing ignores its `head` filter.
    IgnoresFilter,
    /// Everything answers 401.
    ExpiredToken,
    /// Everything answers 403, with this many seconds in `retry-after`.
    RateLimited(u64),
}

impl FakeGithub {
    pub const TOKEN: &str = "fake-github-token";

    /// Serves `owner/name`, whose branches are those of the bare repository at `git_dir`.
    pub fn start(owner_and_name: &str, git_dir: impl AsRef<Path>) -> Self {
        let git_dir = git_dir.as_ref().to_owned();
        let hub = Hub { repo: owner_and_name.into(), git_dir, ..Hub::default() };
        let hub = Arc::new(Mutex::new(hub));
        Self { server: Server::start(Router::new().fallback(serve).with_state(hub.clone())), hub }
    }

    /// The value for a forge's `api_url`.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Oldest first.
    pub fn pulls(&self) -> Vec<Pull> {
        self.hub().pulls.clone()
    }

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

    /// Closes a pull request as a reviewer, and deletes its branch.
    pub fn close(&self, number: usize) {
        self.hub().end(number, PullState::Closed);
    }

    /// Squashes a pull request onto its base as a reviewer, and deletes its branch.
    pub fn merge(&self, number: usize) {
        let mut hub = self.hub();
        let Pull { base, head, title, .. } = &hub.pulls[number - 1];
        let tree = hub.git(&["merge-tree", "--write-tree", base, head]).expect("no conflict");
        let commit = hub.git(&["commit-tree", "-p", base, "-m", title, &tree]).unwrap();
        hub.git(&["update-ref", &format!("refs/heads/{base}"), &commit]).unwrap();
        hub.end(number, PullState::Merged);
    }

    fn hub(&self) -> MutexGuard<'_, Hub> {
        current(&self.hub)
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
