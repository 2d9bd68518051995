//! What a forge lets crashlane's token do, found out without changing anything there.

use anyhow::{Result, bail};
use async_trait::async_trait;
use crashlane_schema::CommitId;
use jiff::Timestamp;

use super::{Draft, Forge, http::is_refusal};
use crate::Description;

/// Stands for the name of a fix's branch.
pub const SAMPLE_BRANCH: &str = "crash-fix/000000000000";
/// How the forges refuse a request for what it says, which they read only once it is allowed.
const INVALID: &[u16] = &[400, 409, 422];

#[async_trait]
pub trait Access: Send + Sync {
    /// It also reads the repository, so an error means that nothing else will work.
    async fn identity(&self) -> Result<Identity>;

    async fn protection(&self, branch: &str, identity: &Identity) -> Result<Protection>;

    /// `existing` is one of crashlane's branches, which some forges need in order to tell.
    async fn fix_rule(&self, existing: Option<&str>, identity: &Identity) -> Result<FixRule>;

    async fn ci_sight(&self, commit: &CommitId) -> Result<CiSight>;

    /// For a forge on which comments need another right than pull requests.
    async fn try_comment(&self) -> Result<()> {
        Ok(())
    }
}

pub struct Identity {
    /// None if the token may not ask.
    pub name: Option<String>,
    /// None if it lasts, is renewed, or the forge does not say.
    pub expires: Option<Timestamp>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It may not push, on a forge that allows its dry run all the same.
    Reader,
    /// The forge names none above a writer's, or none at all.
    Ordinary,
    /// It can change the repository's rules, and is often exempt from them.
    Administrator,
}

/// What the token could do to a branch, from the least to the most.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Nothing, without a person.
    Protected,
    /// With the reason.
    Unknown(&'static str),
    MayMerge,
    MayPush,
}

/// Whether a rule covers `crash-fix/*`. Each text names the rule.
#[derive(Clone, Debug, PartialEq)]
pub enum FixRule {
    None,
    /// With the reason.
    Unknown(&'static str),
    /// It may refuse some pushes, such as the one that refreshes a fix.
    Hinders(String),
    Blocks(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CiSight {
    All,
    /// GitHub Actions and statuses, but not the check runs of other services.
    NoCheckRuns,
    /// The project has no CI.
    TurnedOff,
}

/// Asks for a pull request from `branch` to itself, which no forge makes.
pub async fn try_pull_request(forge: &dyn Forge, branch: &str) -> Result<()> {
    let description = titled("crashlane doctor");
    match forge.open_draft(&Draft { branch, base: branch, description: &description }).await {
        Ok(pull) => bail!("the forge opened {} from {branch} to itself; close it", pull.url),
        Err(error) if format!("{error:#}").contains("Draft pull requests") => Err(error),
        Err(error) if is_refusal(&error, INVALID) => forge.try_comment().await,
        Err(error) => Err(error),
    }
}

/// Asks for a ticket with no title, which no forge makes.
pub async fn try_ticket(forge: &dyn Forge) -> Result<()> {
    match forge.open_ticket(&titled("")).await {
        Ok(url) => bail!("the forge opened {url} with no title; close it"),
        Err(error) if is_refusal(&error, INVALID) => Ok(()),
        Err(error) => Err(error),
    }
}

fn titled(title: &str) -> Description {
    Description { title: title.to_owned(), body: String::new(), comments: Vec::new() }
}

/// What GitHub and Gitea both say of a repository.
#[derive(serde::Deserialize)]
pub(super) struct Repository {
    #[serde(default)]
    archived: bool,
    permissions: Option<Permissions>,
}

#[derive(serde::Deserialize)]
struct Permissions {
    admin: bool,
    push: Option<bool>,
}

impl Repository {
    pub fn role(&self) -> Result<Role> {
        anyhow::ensure!(!self.archived, ARCHIVED);
        let is_admin = self.permissions.as_ref().is_some_and(|it| it.admin);
        Ok(if is_admin { Role::Administrator } else { Role::Ordinary })
    }

    /// GitHub says so of every App, whatever it may do.
    pub fn is_read_only(&self) -> bool {
        self.permissions.as_ref().is_some_and(|it| it.push == Some(false))
    }
}

pub(super) const ARCHIVED: &str = "the repository is archived, so restore it or remove the app";

/// A name as one segment of a route.
pub(super) fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect()
}
