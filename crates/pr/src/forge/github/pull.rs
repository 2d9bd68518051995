//! A pull request as GitHub gives it: the few fields that are used, so that a change to any other
//! cannot break a run.

use crashlane_schema::CommitId;
use jiff::Timestamp;
use serde::Deserialize;

use crate::forge::{PullRequest, PullState};

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    /// Its name in GraphQL.
    pub node_id: String,
    html_url: String,
    title: String,
    body: Option<String>,
    state: State,
    #[serde(default)]
    pub draft: bool,
    closed_at: Option<Timestamp>,
    /// Lists have no `merged` field.
    merged_at: Option<Timestamp>,
    /// Only a trial merge until it is merged.
    merge_commit_sha: Option<String>,
    head: End,
    base: End,
    requested_reviewers: Option<Vec<Reviewer>>,
    requested_teams: Option<Vec<Reviewer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Open,
    Closed,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: CommitId,
    /// Null for a fork that has been deleted.
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    id: u64,
}

#[derive(Deserialize)]
struct Reviewer {
    login: Option<String>,
    slug: Option<String>,
}

impl Pull {
    /// Its branch, unless that is in a fork, where anyone can choose the name.
    pub fn own_branch(&self) -> Option<&str> {
        (self.head.repo == self.base.repo).then_some(&self.head.branch)
    }

    /// Whether a review is requested of the user or team called `name`.
    pub fn awaits(&self, name: &str) -> bool {
        let reviewers = self.requested_reviewers.iter().chain(&self.requested_teams).flatten();
        let mut names = reviewers.filter_map(|it| it.login.as_ref().or(it.slug.as_ref()));
        names.any(|asked| asked.eq_ignore_ascii_case(name))
    }
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let (state, ended) = match pull.state {
            State::Open if pull.draft => (PullState::Draft, None),
            State::Open => (PullState::Ready, None),
            State::Closed if pull.merged_at.is_some() => (PullState::Merged, pull.merged_at),
            State::Closed => (PullState::Closed, pull.closed_at),
        };
        let merged_as = pull.merge_commit_sha.filter(|_| state == PullState::Merged);
        Self {
            number: pull.number,
            url: pull.html_url,
            title: pull.title,
            body: pull.body.unwrap_or_default(),
            state,
            head: pull.head.sha,
            ended,
            merged_as: merged_as.and_then(|hash| hash.parse().ok()),
        }
    }
}
