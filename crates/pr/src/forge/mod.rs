//! Where pull requests live. The interface has no way to merge one, and must never gain one.

mod github;

use anyhow::Result;
use async_trait::async_trait;
use crashlane_schema::CommitId;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::Description;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum ForgeSettings {
    Github {
        /// `owner/name`.
        repo: String,
        /// For Enterprise Server: `https://HOST/api/v3`.
        api_url: Option<String>,
    },
}

#[async_trait]
pub trait Forge: Send + Sync {
    /// The pull requests from this repository's own `branch`, in every state, newest first.
    async fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>>;

    /// Asks for a draft. The forge may have acted even when this fails.
    async fn open_draft(&self, draft: &Draft<'_>) -> Result<PullRequest>;
}

pub struct Draft<'a> {
    pub branch: &'a str,
    /// The branch that it is to be merged into.
    pub base: &'a str,
    pub description: &'a Description,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub url: String,
    pub state: PullState,
    pub head: CommitId,
}

/// Ordered by which pull request speaks for a branch that has had several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PullState {
    Draft,
    Ready,
    Merged,
    Closed,
}

/// Checks the settings and makes a client, inside a Tokio runtime. It sends nothing yet.
pub fn connect(settings: &ForgeSettings, token: SecretString) -> Result<Box<dyn Forge>> {
    match settings {
        ForgeSettings::Github { repo, api_url } => {
            Ok(Box::new(github::Github::new(repo, api_url.as_deref(), token)?))
        }
    }
}
