//! The API of Gitea, which Forgejo shares. A draft is a pull request whose title has a prefix.

mod access;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use crashlane_checkout::Token;
use crashlane_schema::{CiState, CommitId};
use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use url::Url;

use super::{
    Ci, CiFailure, Draft, Forge, PullRequest, PullState,
    ci::{log_end, overall},
    draft_prefix::DraftPrefixes,
    fix_branches, owner_of,
    rest::{Dialect, Listing, Rest, unless_refused},
};
use crate::Description;

const DIALECT: Dialect = Dialect {
    name: "Gitea",
    token_header: "authorization",
    token_prefix: "token ",
    unauthorized: "set GITEA_TOKEN to a token that has not expired",
    forbidden: "give the token the scopes write:repository and write:issue, and its account write access",
    api_path: "/api/v1",
    page_size: ("limit", "100"),
};

pub struct Gitea {
    rest: Rest,
    owner: String,
    /// `owner/name`.
    repo: String,
    prefixes: DraftPrefixes,
    /// Gitea cannot list by branch, and its `pulls/{base}/{head}` gives one at most.
    pulls: Listing<Listed>,
    issues: Listing<Issue>,
}

/// What never changes in a pull request, and what one of any age has.
#[derive(Deserialize)]
struct Listed {
    number: u64,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    /// The branch's name, which `ref` no longer is once the branch has been deleted.
    label: String,
    repo_id: i64,
}

impl Listed {
    /// Its branch, unless that is a fork's.
    fn own_branch(&self) -> Option<&str> {
        (self.head.repo_id == self.base.repo_id).then_some(&self.head.label)
    }
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    state: State,
    #[serde(default)]
    draft: bool,
    merged: bool,
    merged_at: Option<Timestamp>,
    closed_at: Option<Timestamp>,
    merge_commit_sha: Option<CommitId>,
    head: Commit,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    Open,
    Closed,
}

#[derive(Deserialize)]
struct Commit {
    sha: CommitId,
}

#[derive(Deserialize)]
struct Reference {
    object: Commit,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    html_url: String,
}

#[derive(Deserialize)]
struct Comment {
    body: String,
}

/// Its own `state` is of no use: that speaks for one page, and counts a skipped job as a success.
#[derive(Deserialize)]
struct CombinedStatus {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    status: String,
    context: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    target_url: String,
}

impl Status {
    fn state(&self) -> CiState {
        // Actions reports a cancelled job as a failure and, in older releases, a skipped one as a
        // success. Only these words tell them apart.
        match (self.status.as_str(), self.description.as_str()) {
            ("skipped" | "warning", _) | (_, "Has been skipped") => CiState::Absent,
            (_, "Has been cancelled") => CiState::Pending,
            ("success", _) => CiState::Green,
            ("failure" | "error", _) => CiState::Red,
            _ => CiState::Pending,
        }
    }

    /// Actions gives the address of its own jobs without a host, so it is read from `page`.
    fn failure(self, page: &str) -> CiFailure {
        let url = Url::parse(page).and_then(|page| page.join(&self.target_url)).ok();
        let url = url.filter(|_| !self.target_url.is_empty()).map(String::from);
        CiFailure { name: self.context, url, log: log_end(&self.description) }
    }
}

impl Gitea {
    pub fn new(
        repo: &str,
        api_url: &str,
        draft_prefix: Option<&str>,
        token: &Token,
    ) -> Result<Self> {
        Ok(Self {
            owner: owner_of(repo)?.into(),
            rest: Rest::new(&DIALECT, api_url, format!("/repos/{repo}"), token)?,
            repo: repo.into(),
            prefixes: DraftPrefixes::new(draft_prefix.unwrap_or("WIP:"), &["WIP:", "[WIP]"])?,
            pulls: Listing::new("/pulls", &[("state", "all")], |pull| pull.number),
            issues: Listing::new("/issues", &[("state", "all"), ("type", "issues")], |it| {
                it.number
            }),
        })
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let pull = self.rest.get(&format!("/pulls/{number}")).await;
        pull.with_context(|| format!("cannot read pull request {number} of {}", self.repo))
    }

    async fn pull_request(&self, pull: Pull) -> Result<PullRequest> {
        let state = match pull.state {
            State::Open if pull.draft => PullState::Draft,
            State::Open => PullState::Ready,
            State::Closed if pull.merged => PullState::Merged,
            State::Closed => PullState::Closed,
        };
        let has_ended = pull.state == State::Closed;
        let mut head = pull.head.sha;
        if has_ended {
            // `head.sha` goes on following the branch, even one made anew under the same name.
            let route = format!("/git/refs/pull/{}/head", pull.number);
            let found: Option<Vec<Reference>> =
                unless_refused(self.rest.get(&route).await, &[404])?;
            head = found.into_iter().flatten().next().map_or(head, |found| found.object.sha);
        }
        Ok(PullRequest {
            number: pull.number,
            url: pull.html_url,
            title: pull.title,
            body: pull.body.unwrap_or_default(),
            state,
            head,
            ended: pull.merged_at.or(pull.closed_at).filter(|_| has_ended),
            merged_as: pull.merge_commit_sha.filter(|_| pull.merged),
        })
    }

    async fn edit(&self, pull: &PullRequest, fields: &Value, is_draft: bool) -> Result<()> {
        let route = format!("/pulls/{}", pull.number);
        let edited: Result<Pull> = self.rest.write(Method::PATCH, &route, fields).await;
        let edited = edited.with_context(|| format!("cannot edit {}", pull.url))?;
        ensure!(
            edited.draft == is_draft,
            "Gitea does not tell drafts by crashlane's prefix, so {} is {}; set the forge's \
             `draft_prefix` to one of the server's WORK_IN_PROGRESS_PREFIXES",
            pull.url,
            if edited.draft { "still a draft" } else { "ready for review" },
        );
        Ok(())
    }

    /// The request for one owner's review, if Gitea has a way to name them.
    fn review_request(&self, owner: &str) -> Option<Value> {
        let name = owner.strip_prefix('@')?;
        let Some((organization, team)) = name.split_once('/') else {
            return Some(json!({ "reviewers": [name] }));
        };
        // A team is looked up by its name alone, in the repository's own organization.
        self.owner.eq_ignore_ascii_case(organization).then(|| json!({ "team_reviewers": [team] }))
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let own = |pull: &Listed| (pull.own_branch()? == branch).then_some(pull.number);
        let numbers = self.pulls.select(&self.rest, own).await;
        let numbers =
            numbers.with_context(|| format!("cannot list the pull requests of {}", self.repo))?;
        let mut pulls = Vec::new();
        for number in numbers.into_iter().rev() {
            // An administrator can delete one.
            if let Some(pull) = unless_refused(self.pull(number).await, &[404])? {
                pulls.push(self.pull_request(pull).await?);
            }
        }
        Ok(pulls)
    }

    async fn open_branches(&self) -> Result<Vec<String>> {
        let pulls: Vec<Option<Listed>> = (self.rest.all("/pulls", &[("state", "open")]).await)
            .with_context(|| format!("cannot list the pull requests of {}", self.repo))?;
        Ok(fix_branches(pulls.iter().flatten().filter_map(Listed::own_branch)))
    }

    async fn open_draft(&self, draft: &Draft<'_>) -> Result<PullRequest> {
        let fields = json!({
            "title": self.prefixes.title(&draft.description.title, true),
            "body": draft.description.body,
            "head": draft.branch,
            "base": draft.base,
        });
        let pull = (self.rest.write(Method::POST, "/pulls", &fields).await)
            .with_context(|| format!("cannot open a draft pull request in {}", self.repo))?;
        self.pull_request(pull).await
    }

    async fn describe(&self, pull: &PullRequest, description: &Description) -> Result<()> {
        // A person may have changed it since `pull` was read.
        let is_draft = self.pull(pull.number).await?.draft;
        let title = self.prefixes.title(&description.title, is_draft);
        self.edit(pull, &json!({ "title": title, "body": description.body }), is_draft).await
    }

    async fn set_draft(&self, pull: &PullRequest, is_draft: bool) -> Result<()> {
        let current = self.pull(pull.number).await?;
        if current.draft == is_draft {
            return Ok(());
        }
        let title = self.prefixes.title(&current.title, is_draft);
        self.edit(pull, &json!({ "title": title }), is_draft).await
    }

    async fn close(&self, pull: &PullRequest) -> Result<()> {
        let (route, fields) = (format!("/pulls/{}", pull.number), json!({ "state": "closed" }));
        let closed: Result<IgnoredAny> = self.rest.write(Method::PATCH, &route, &fields).await;
        closed.map(drop).with_context(|| format!("cannot close {}", pull.url))
    }

    async fn request_review(&self, pull: &PullRequest, owners: &[String]) -> Result<Vec<String>> {
        let route = format!("/pulls/{}/requested_reviewers", pull.number);
        let mut unasked = Vec::new();
        // One at a time, as one bad name fails a whole request.
        for owner in owners {
            let asked: Option<IgnoredAny> = match self.review_request(owner) {
                Some(request) => {
                    let answer = self.rest.write(Method::POST, &route, &request).await;
                    unless_refused(answer, &[404, 422])
                        .with_context(|| format!("cannot ask for a review of {}", pull.url))?
                }
                None => None,
            };
            if asked.is_none() {
                unasked.push(owner.clone());
            }
        }
        Ok(unasked)
    }

    async fn comments(&self, pull: &PullRequest) -> Result<Vec<String>> {
        // This list has no pages.
        let route = format!("/issues/{}/comments", pull.number);
        let comments: Vec<Comment> = (self.rest.get(&route).await)
            .with_context(|| format!("cannot read the comments on {}", pull.url))?;
        Ok(comments.into_iter().map(|comment| comment.body).collect())
    }

    async fn comment(&self, pull: &PullRequest, body: &str) -> Result<()> {
        let route = format!("/issues/{}/comments", pull.number);
        let _: IgnoredAny = (self.rest.write(Method::POST, &route, &json!({ "body": body })).await)
            .with_context(|| format!("cannot comment on {}", pull.url))?;
        Ok(())
    }

    async fn ci(&self, pull: &PullRequest) -> Result<Ci> {
        let route = format!("/commits/{}/status", pull.head);
        let listed = |page: CombinedStatus| page.statuses.unwrap_or_default();
        let statuses = (self.rest.pages(&route, &[], listed, |_| false).await)
            .with_context(|| format!("cannot read the CI of {}", pull.url))?;
        let state = overall(statuses.iter().map(Status::state));
        let failed = statuses.into_iter().filter(|status| status.state() == CiState::Red);
        Ok(Ci { state, failures: failed.map(|status| status.failure(&pull.url)).collect() })
    }

    async fn find_ticket(&self, marker: &str) -> Result<Option<String>> {
        let marked = |issue: &Issue| issue.title.contains(marker).then(|| issue.html_url.clone());
        let found = (self.issues.select(&self.rest, marked).await).with_context(|| {
            format!("cannot list the issues of {}, which must be turned on", self.repo)
        })?;
        Ok(found.into_iter().next())
    }

    async fn open_ticket(&self, description: &Description) -> Result<String> {
        let fields = json!({ "title": description.title, "body": description.body });
        let issue: Issue = (self.rest.write(Method::POST, "/issues", &fields).await)
            .with_context(|| format!("cannot open an issue in {}", self.repo))?;
        Ok(issue.html_url)
    }
}
