//! GitHub and GitHub Enterprise Server, through octocrab.

mod access;
mod api;
mod app;
mod checks;
mod pull;

use std::{collections::BTreeMap, fmt::Display};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use crashlane_checkout::Token;
use crashlane_schema::CiState;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::sync::Mutex;

use self::{
    api::{Api, Call},
    app::App,
    pull::Pull,
};
use super::{
    Ci, Draft, Env, Forge, PullRequest, fix_branches,
    http::{checked_url, is_refusal},
    owner_of, token_in,
};
use crate::Description;

const API_URL: &str = "https://api.github.com";
const TOKEN: &str = "GITHUB_TOKEN";

pub struct Github {
    api: Api,
    owner: String,
    /// `owner/name`.
    repo: String,
    /// The issues read so far, by number, so that a run reads a long list only once.
    issues: Mutex<BTreeMap<u64, Issue>>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    html_url: String,
    /// Pull requests are listed as issues too.
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Comment {
    body: Option<String>,
    #[serde(rename = "id")]
    _id: u64,
}

/// An App comes first, since a job of GitHub Actions often has a token of its own as well.
pub fn token(repo: &str, api_url: Option<&str>, env: Env<'_>) -> Result<Token> {
    let has_key = env(app::KEY).or(env(app::KEY_FILE)).is_some();
    match (env(app::ID), has_key, env(TOKEN)) {
        // Half an App beside a token is there for something else.
        (Some(id), true, _) | (Some(id), false, None) => {
            owner_of(repo)?;
            Ok(App::new(&id, repo, checked_api_url(api_url)?, env)?.into_token())
        }
        (None, true, None) => bail!("an App's private key is set, so set {} too", app::ID),
        _ => token_in(TOKEN, env),
    }
}

/// What [`token`] is made from, if that succeeds.
pub fn credential(env: Env<'_>) -> &'static str {
    let is_app = env(app::ID).and(env(app::KEY).or(env(app::KEY_FILE))).is_some();
    if is_app { app::ID } else { TOKEN }
}

/// Where the repositories are. GitHub's own sites keep their API on a host of its own.
pub fn site(api_url: Option<&str>) -> String {
    let url = checked_api_url(api_url).unwrap_or_default();
    if url.ends_with("/api/v3") { url } else { url.replacen("://api.", "://", 1) }
}

fn checked_api_url(api_url: Option<&str>) -> Result<String> {
    checked_url("api_url", api_url.unwrap_or(API_URL), "https://HOST/api/v3")
}

impl Github {
    pub fn new(repo: &str, api_url: Option<&str>, token: Token) -> Result<Self> {
        Ok(Self {
            owner: owner_of(repo)?.into(),
            api: Api::new(checked_api_url(api_url)?, token)?,
            repo: repo.into(),
            issues: Mutex::default(),
        })
    }

    fn route(&self, below: impl Display) -> String {
        format!("/repos/{}/{below}", self.repo)
    }

    async fn pulls(&self, query: &[(&str, &str)]) -> Result<Vec<Pull>> {
        let pulls = self.api.list(&self.route("pulls"), query, None).await;
        pulls.with_context(|| format!("cannot list the pull requests of {}", self.repo))
    }

    async fn change_draft(&self, number: u64, is_draft: bool) -> Result<()> {
        let route = self.route(format_args!("pulls/{number}"));
        let pull: Pull = self.api.call(Call::Get, &route).await?;
        if pull.draft == is_draft {
            return Ok(());
        }
        // REST has no way to do this.
        let change =
            if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!(
            "mutation($id: ID!) {{ {change}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        );
        let data = self.api.graphql(&query, json!({ "id": pull.node_id })).await?;
        let is_done = data[change]["pullRequest"]["isDraft"] == is_draft;
        ensure!(is_done, "GitHub left it as it was; change it by hand");
        Ok(())
    }

    /// Asks one owner, as GitHub refuses a whole request over one name. False if it cannot be.
    async fn ask(&self, number: u64, owner: &str) -> Result<bool> {
        let (field, name) = match owner.strip_prefix('@').map(|name| (name, name.split_once('/'))) {
            Some((user, None)) => ("reviewers", user),
            Some((_, Some((org, team)))) if org.eq_ignore_ascii_case(&self.owner) => {
                ("team_reviewers", team)
            }
            _ => return Ok(false),
        };
        let route = self.route(format_args!("pulls/{number}/requested_reviewers"));
        match self.api.call::<Pull>(Call::Post(&json!({ field: [name] })), &route).await {
            // GitHub can drop a name without a word.
            Ok(pull) => Ok(pull.awaits(name)),
            Err(error) if is_refusal(&error, &[422]) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Forge for Github {
    async fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let head = format!("{}:{branch}", self.owner);
        let pulls = self.pulls(&[("head", &head), ("state", "all")]).await?;
        // GitHub ignores a filter that it does not understand.
        let own = pulls.into_iter().filter(|pull| pull.own_branch() == Some(branch));
        Ok(own.map(Into::into).collect())
    }

    async fn open_branches(&self) -> Result<Vec<String>> {
        let pulls = self.pulls(&[("state", "open")]).await?;
        Ok(fix_branches(pulls.iter().filter_map(Pull::own_branch)))
    }

    async fn open_draft(&self, draft: &Draft<'_>) -> Result<PullRequest> {
        let body = json!({
            "title": draft.description.title,
            "body": draft.description.body,
            "head": draft.branch,
            "base": draft.base,
            "draft": true,
        });
        let pull = self.api.call::<Pull>(Call::Post(&body), &self.route("pulls")).await;
        Ok(pull
            .with_context(|| format!("cannot open a draft pull request in {}", self.repo))?
            .into())
    }

    async fn describe(&self, pull: &PullRequest, description: &Description) -> Result<()> {
        let body = json!({ "title": description.title, "body": description.body });
        let route = self.route(format_args!("pulls/{}", pull.number));
        let changed = self.api.call::<Pull>(Call::Patch(&body), &route).await;
        changed.map(drop).with_context(|| format!("cannot update the description of {}", pull.url))
    }

    async fn set_draft(&self, pull: &PullRequest, is_draft: bool) -> Result<()> {
        let state = if is_draft { "a draft" } else { "ready for review" };
        let changed = self.change_draft(pull.number, is_draft).await;
        changed.with_context(|| format!("cannot mark {} as {state}", pull.url))
    }

    async fn close(&self, pull: &PullRequest) -> Result<()> {
        let route = self.route(format_args!("pulls/{}", pull.number));
        let closed =
            self.api.call::<Pull>(Call::Patch(&json!({ "state": "closed" })), &route).await;
        closed.map(drop).with_context(|| format!("cannot close {}", pull.url))
    }

    async fn request_review(&self, pull: &PullRequest, owners: &[String]) -> Result<Vec<String>> {
        let mut unasked = Vec::new();
        for owner in owners {
            let asked = self.ask(pull.number, owner).await;
            if !asked.with_context(|| format!("cannot request a review of {}", pull.url))? {
                unasked.push(owner.clone());
            }
        }
        Ok(unasked)
    }

    async fn comments(&self, pull: &PullRequest) -> Result<Vec<String>> {
        let route = self.route(format_args!("issues/{}/comments", pull.number));
        let comments = self.api.list::<Comment>(&route, &[], None).await;
        let comments =
            comments.with_context(|| format!("cannot read the comments on {}", pull.url))?;
        Ok(comments.into_iter().filter_map(|comment| comment.body).collect())
    }

    async fn comment(&self, pull: &PullRequest, body: &str) -> Result<()> {
        let route = self.route(format_args!("issues/{}/comments", pull.number));
        let made = self.api.call::<Comment>(Call::Post(&json!({ "body": body })), &route).await;
        made.map(drop).with_context(|| format!("cannot comment on {}", pull.url))
    }

    async fn ci(&self, pull: &PullRequest) -> Result<Ci> {
        let ci = self.ci_of(&pull.head).await;
        match ci.with_context(|| format!("cannot read the CI of {}", pull.url)) {
            // A token that can only open drafts is enough for those who want no more.
            Err(error) if is_refusal(&error, &[403]) => {
                tracing::warn!("{error:#}");
                Ok(Ci { state: CiState::Pending, failures: Vec::new() })
            }
            ci => ci,
        }
    }

    async fn find_ticket(&self, marker: &str) -> Result<Option<String>> {
        let mut issues = self.issues.lock().await;
        let known = issues.last_key_value().map_or(0, |(number, _)| *number);
        let query = [("state", "all"), ("sort", "created"), ("direction", "desc")];
        let newer = self
            .api
            .list_until(&self.route("issues"), &query, None, |issue: &Issue| issue.number <= known)
            .await
            .with_context(|| format!("cannot list the issues of {}", self.repo))?;
        issues.extend(newer.into_iter().map(|issue| (issue.number, issue)));
        let mut tickets = issues.values().filter(|issue| issue.pull_request.is_none());
        Ok(tickets.find(|it| it.title.contains(marker)).map(|it| it.html_url.clone()))
    }

    async fn open_ticket(&self, description: &Description) -> Result<String> {
        let body = json!({ "title": description.title, "body": description.body });
        let issue = self.api.call::<Issue>(Call::Post(&body), &self.route("issues")).await;
        Ok(issue.with_context(|| format!("cannot open an issue in {}", self.repo))?.html_url)
    }
}
