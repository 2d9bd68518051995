//! What Gitea tells of a token's rights. It lists a repository's rules to administrators alone.

use anyhow::{Context, Result};
use async_trait::async_trait;
use crashlane_schema::CommitId;
use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{CombinedStatus, Gitea};
use crate::forge::{
    access::{Access, CiSight, FixRule, Identity, Protection, Repository, Role, segment},
    rest::unless_refused,
};

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Branch {
    protected: bool,
    required_approvals: u32,
    user_can_push: bool,
    user_can_merge: bool,
}

impl Gitea {
    async fn branch(&self, name: &str) -> Result<Branch> {
        let branch = self.rest.get(&format!("/branches/{}", segment(name))).await;
        branch.with_context(|| format!("cannot read the branch {name} of {}", self.repo))
    }
}

#[async_trait]
impl Access for Gitea {
    async fn identity(&self) -> Result<Identity> {
        let repository: Repository =
            self.rest.get("").await.with_context(|| format!("cannot read {}", self.repo))?;
        // Its own name takes the scope read:user, which nothing else needs.
        let user: Option<User> = unless_refused(self.rest.get_outside("/user").await, &[403])?;
        // Readers may push to `refs/for/`, so Gitea refuses them only once it is sent a branch.
        let role = repository.role()?;
        let role = if repository.is_read_only() { Role::Reader } else { role };
        Ok(Identity { name: user.map(|user| user.login), expires: None, role })
    }

    async fn protection(&self, branch: &str, identity: &Identity) -> Result<Protection> {
        Ok(match self.branch(branch).await? {
            Branch { protected: false, .. } | Branch { user_can_push: true, .. } => {
                Protection::MayPush
            }
            Branch { user_can_merge: true, required_approvals: 0, .. } => Protection::MayMerge,
            _ if identity.role == Role::Administrator => {
                Protection::Unknown("an administrator may be allowed to merge without approvals")
            }
            _ => Protection::Protected,
        })
    }

    async fn fix_rule(&self, existing: Option<&str>, _: &Identity) -> Result<FixRule> {
        let Some(name) = existing else {
            return Ok(FixRule::Unknown("Gitea tells only of a branch that exists"));
        };
        Ok(match self.branch(name).await? {
            Branch { protected: false, .. } => FixRule::None,
            Branch { user_can_push: true, .. } => {
                FixRule::Hinders(format!("the protection of {name}"))
            }
            _ => FixRule::Blocks(format!("the protection of {name}")),
        })
    }

    async fn ci_sight(&self, commit: &CommitId) -> Result<CiSight> {
        let _: CombinedStatus = self.rest.get(&format!("/commits/{commit}/status")).await?;
        Ok(CiSight::All)
    }

    /// Comments take the scope write:issue. Nothing has the number 0.
    async fn try_comment(&self) -> Result<()> {
        let body = json!({ "body": "" });
        let answer = self.rest.write::<IgnoredAny>(Method::POST, "/issues/0/comments", &body).await;
        unless_refused(answer, &[404, 422]).map(drop).context("cannot comment on a pull request")
    }
}
