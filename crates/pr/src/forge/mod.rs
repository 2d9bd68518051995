//! Where pull requests live. The interface has no way to merge one, and must never gain one.

mod access;
mod ci;
mod draft_prefix;
mod gitea;
mod github;
mod gitlab;
mod http;
mod origin;
mod rest;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use async_trait::async_trait;
use crashlane_checkout::{ShutOut, Token};
use crashlane_schema::CommitId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::{
    access::{
        Access, CiSight, FixRule, Identity, Protection, Role, SAMPLE_BRANCH, try_pull_request,
        try_ticket,
    },
    ci::{Ci, CiFailure},
    http::{for_every_fix, is_outage, is_shut_out},
};
use crate::Description;

/// What the name of each of crashlane's branches starts with.
const BRANCH_PREFIX: &str = "crash-fix/";

/// Reads a variable of the environment.
type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(transform = with_alias)]
pub enum ForgeSettings {
    /// GitHub, with `GITHUB_TOKEN` or an App.
    Github {
        /// `owner/name`.
        repo: String,
        /// For Enterprise Server: `https://HOST/api/v3`.
        api_url: Option<String>,
    },
    /// GitLab, with `GITLAB_TOKEN`.
    Gitlab {
        /// `group/name`, with any subgroups between.
        repo: String,
        /// For a self-managed server: `https://HOST/api/v4`.
        api_url: Option<String>,
    },
    /// Gitea or Forgejo, with `GITEA_TOKEN`.
    #[serde(alias = "forgejo")]
    Gitea {
        /// `owner/name`.
        repo: String,
        /// `https://HOST/api/v1`.
        api_url: String,
        /// One of the server's `WORK_IN_PROGRESS_PREFIXES`, if `WIP:` is not.
        draft_prefix: Option<String>,
    },
}

/// schemars leaves out serde's aliases.
fn with_alias(schema: &mut schemars::Schema) {
    let forges = schema.get_mut("oneOf").and_then(|forges| forges.as_array_mut());
    let kinds = forges.into_iter().flatten().map(|forge| &mut forge["properties"]["kind"]);
    for kind in kinds.filter(|kind| kind["const"] == "gitea") {
        *kind = serde_json::json!({ "type": "string", "enum": ["gitea", "forgejo"] });
    }
}

impl ForgeSettings {
    /// The token for this forge's API and for git, from the environment. It sends nothing yet.
    pub fn token(&self, env: Env<'_>) -> Result<Token> {
        let token = match self {
            Self::Github { repo, api_url } => github::token(repo, api_url.as_deref(), env),
            Self::Gitlab { .. } | Self::Gitea { .. } => token_in(self.credential(env), env),
        };
        token.map_err(|lack| ShutOut(format!("{lack:#}")).into())
    }

    /// Whether the repository at `location` is on this forge, so that git may send it the token.
    pub fn hosts(&self, location: &str) -> bool {
        let origin = |url: &str| Some(Url::parse(url).ok()?.origin());
        origin(location).is_some_and(|host| Some(host) == origin(&self.site()))
    }

    /// Whether the path of the clone URL `location` is this repository's.
    pub fn is_at(&self, location: &str) -> bool {
        let (Self::Github { repo, .. } | Self::Gitlab { repo, .. } | Self::Gitea { repo, .. }) =
            self;
        let location = location.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        location.strip_suffix(&repo.to_lowercase()).is_some_and(|host| host.ends_with(['/', ':']))
    }

    /// An address on the host that has its repositories.
    pub fn site(&self) -> String {
        match self {
            Self::Github { api_url, .. } => github::site(api_url.as_deref()),
            Self::Gitlab { api_url, .. } => api_url.as_deref().unwrap_or(gitlab::API_URL).into(),
            Self::Gitea { api_url, .. } => api_url.clone(),
        }
    }

    /// What [`Self::token`] is made from.
    pub fn credential(&self, env: Env<'_>) -> &'static str {
        match self {
            Self::Github { .. } => github::credential(env),
            Self::Gitlab { .. } => "GITLAB_TOKEN",
            Self::Gitea { .. } => "GITEA_TOKEN",
        }
    }
}

/// Checks the settings and makes a client. It sends nothing yet.
pub fn connect(settings: &ForgeSettings, token: Token) -> Result<Box<dyn Forge>> {
    match settings {
        ForgeSettings::Github { repo, api_url } => {
            Ok(Box::new(github::Github::new(repo, api_url.as_deref(), token)?))
        }
        ForgeSettings::Gitlab { repo, api_url } => {
            Ok(Box::new(gitlab::Gitlab::new(repo, api_url.as_deref(), &token)?))
        }
        ForgeSettings::Gitea { repo, api_url, draft_prefix } => {
            Ok(Box::new(gitea::Gitea::new(repo, api_url, draft_prefix.as_deref(), &token)?))
        }
    }
}

/// The owner in a `repo` of `owner/name`.
fn owner_of(repo: &str) -> Result<&str> {
    let (owner, _) = (repo.split_once('/'))
        .filter(|(owner, name)| is_name(owner) && is_name(name))
        .context("the forge's `repo` is not owner/name; write it like \"example/shop\"")?;
    Ok(owner)
}

/// Whether it can name an owner, a group or a repository, and so stand in a route as it is.
fn is_name(name: &str) -> bool {
    !name.trim_matches('.').is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Those of `branches` that are crashlane's, sorted and once each.
fn fix_branches<'a>(branches: impl Iterator<Item = &'a str>) -> Vec<String> {
    let own: BTreeSet<_> = branches.filter(|name| name.starts_with(BRANCH_PREFIX)).collect();
    own.into_iter().map(Into::into).collect()
}

/// The token that `variable` holds, if it can go in a header.
fn token_in(variable: &str, env: Env<'_>) -> Result<Token> {
    let token =
        env(variable).with_context(|| format!("the app names a forge, so set {variable}"))?;
    let token = token.trim();
    anyhow::ensure!(
        !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic()),
        "{variable} is empty, or holds characters that no token has; set it again"
    );
    Ok(token.into())
}

#[async_trait]
pub trait Forge: Access {
    /// The pull requests from this repository's own `branch`, in every state, newest first.
    async fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>>;

    /// The `crash-fix/` branches of this repository that have an open pull request.
    async fn open_branches(&self) -> Result<Vec<String>>;

    /// Asks for a draft. The forge may have acted even when this fails.
    async fn open_draft(&self, draft: &Draft<'_>) -> Result<PullRequest>;

    /// Replaces the title and body. A draft stays a draft.
    async fn describe(&self, pull: &PullRequest, description: &Description) -> Result<()>;

    /// Marks it ready for review, or makes it a draft again. Doing so twice is harmless.
    async fn set_draft(&self, pull: &PullRequest, is_draft: bool) -> Result<()>;

    /// Closes it unmerged. Doing so twice is harmless.
    async fn close(&self, pull: &PullRequest) -> Result<()>;

    /// `owners` are as CODEOWNERS has them: `@user`, `@org/team`, an address, a GitLab group or
    /// role. One that cannot be asked (unknown, or the author) does not stop the others; it is
    /// returned.
    async fn request_review(&self, pull: &PullRequest, owners: &[String]) -> Result<Vec<String>>;

    /// The bodies of its comments, oldest first.
    async fn comments(&self, pull: &PullRequest) -> Result<Vec<String>>;

    /// The forge may have acted even when this fails.
    async fn comment(&self, pull: &PullRequest, body: &str) -> Result<()>;

    /// CI for exactly `pull.head`. Skipped, cancelled or awaiting approval is never green.
    async fn ci(&self, pull: &PullRequest) -> Result<Ci>;

    /// The address of the ticket, open or closed, whose title holds `marker`. It uses no search
    /// index, which would lag behind a ticket just opened.
    async fn find_ticket(&self, marker: &str) -> Result<Option<String>>;

    /// Gives its address. The forge may have acted even when this fails.
    async fn open_ticket(&self, description: &Description) -> Result<String>;
}

pub struct Draft<'a> {
    pub branch: &'a str,
    /// The branch that it is to be merged into.
    pub base: &'a str,
    pub description: &'a Description,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    /// As the forge has it, with any prefix that marks a draft.
    pub title: String,
    pub body: String,
    pub state: PullState,
    /// Still the last head after a merge has deleted the branch.
    pub head: CommitId,
    /// When it was merged or closed.
    pub ended: Option<Timestamp>,
    /// The merge or squash commit, once it is merged.
    pub merged_as: Option<CommitId>,
}

/// Ordered by which pull request speaks for a branch that has had several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PullState {
    Draft,
    Ready,
    Merged,
    Closed,
}
