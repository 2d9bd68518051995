//! What GitLab tells of a token's rights.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use crashlane_schema::CommitId;
use jiff::{civil::Date, tz::TimeZone};
use regex::Regex;
use serde::{Deserialize, de::IgnoredAny};

use super::{Gitlab, User};
use crate::forge::{
    access::{
        ARCHIVED, Access, CiSight, FixRule, Identity, Protection, Role, SAMPLE_BRANCH, segment,
    },
    rest::unless_refused,
};

const DEVELOPER: u32 = 30;
const MAINTAINER: u32 = 40;

#[derive(Deserialize)]
struct Project {
    #[serde(default)]
    archived: bool,
    permissions: Option<Memberships>,
}

#[derive(Deserialize)]
struct Memberships {
    project_access: Option<Level>,
    group_access: Option<Level>,
}

#[derive(Deserialize)]
struct Level {
    access_level: Option<u32>,
    user_id: Option<u64>,
    group_id: Option<u64>,
}

#[derive(Deserialize)]
struct OwnToken {
    expires_at: Option<Date>,
}

#[derive(Deserialize)]
struct Branch {
    protected: bool,
    can_push: bool,
    developers_can_merge: bool,
}

#[derive(Deserialize)]
struct Rule {
    name: String,
    push_access_levels: Vec<Level>,
    #[serde(default)]
    allow_force_push: bool,
}

impl Rule {
    fn covers(&self, branch: &str) -> bool {
        let pattern = regex::escape(&self.name).replace(r"\*", ".*");
        Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(branch))
    }
}

#[async_trait]
impl Access for Gitlab {
    async fn identity(&self) -> Result<Identity> {
        let project: Project =
            self.rest.get("").await.with_context(|| format!("cannot read {}", self.repo))?;
        ensure!(!project.archived, ARCHIVED);
        let user: Option<User> = unless_refused(self.rest.get_outside("/user").await, &[403])?;
        // A token from OAuth is none of these.
        let token = self.rest.get_outside("/personal_access_tokens/self").await;
        let token: Option<OwnToken> = unless_refused(token, &[400, 401, 403, 404])?;
        // It ends as that day begins.
        let expires =
            token.and_then(|token| token.expires_at?.to_zoned_datetime(TimeZone::UTC).ok());
        let memberships = project.permissions.into_iter();
        let mut levels = memberships.flat_map(|it| [it.project_access, it.group_access]).flatten();
        let is_maintainer = levels.any(|it| it.access_level >= Some(MAINTAINER));
        Ok(Identity {
            name: user.map(|user| user.username),
            expires: expires.map(|day| day.timestamp()),
            role: if is_maintainer { Role::Administrator } else { Role::Ordinary },
        })
    }

    async fn protection(&self, branch: &str, identity: &Identity) -> Result<Protection> {
        let found = self.rest.get(&format!("/repository/branches/{}", segment(branch))).await;
        Ok(match found.with_context(|| format!("cannot read the branch {branch}"))? {
            Branch { protected: false, .. } | Branch { can_push: true, .. } => Protection::MayPush,
            Branch { developers_can_merge: false, .. } if identity.role == Role::Ordinary => {
                Protection::Protected
            }
            _ => Protection::Unknown(
                "its role may merge there, unless an approval rule forbids it, and those are not read",
            ),
        })
    }

    async fn fix_rule(&self, _: Option<&str>, identity: &Identity) -> Result<FixRule> {
        let rules = self.rest.all::<Rule>("/protected_branches", &[]).await;
        let Some(mut rules) = unless_refused(rules, &[403])? else {
            return Ok(FixRule::Unknown(
                "this GitLab lists protected branches to Maintainers alone",
            ));
        };
        rules.retain(|rule| rule.covers(SAMPLE_BRANCH));
        let Some(first) = rules.first() else { return Ok(FixRule::None) };
        let name = format!("the protected branch `{}`", first.name);

        // Where several match, the most lenient one counts.
        let own = if identity.role == Role::Ordinary { DEVELOPER } else { MAINTAINER };
        let allowed = rules.iter().flat_map(|rule| &rule.push_access_levels);
        let (named, roles): (Vec<_>, Vec<_>) =
            allowed.partition(|it| it.user_id.or(it.group_id).is_some());
        let may_push =
            roles.iter().any(|it| it.access_level.is_some_and(|it| (1..=own).contains(&it)));
        Ok(if may_push && rules.iter().any(|rule| rule.allow_force_push) {
            FixRule::None
        } else if may_push || !named.is_empty() {
            FixRule::Hinders(name)
        } else {
            FixRule::Blocks(name)
        })
    }

    async fn ci_sight(&self, commit: &CommitId) -> Result<CiSight> {
        let listed = self.rest.all::<IgnoredAny>("/pipelines", &[("sha", commit.as_str())]).await;
        Ok(unless_refused(listed, &[403])?.map_or(CiSight::TurnedOff, |_| CiSight::All))
    }
}
