//! What GitHub tells of a token's rights. Rulesets are shown to anyone. Classic protection is shown
//! only through GraphQL, for a branch that exists.

use anyhow::{Context, Result};
use async_trait::async_trait;
use crashlane_schema::CommitId;
use jiff::{Timestamp, fmt::strtime};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{Github, api::Call};
use crate::forge::{
    access::{
        Access, CiSight, FixRule, Identity, Protection, Repository, Role, SAMPLE_BRANCH, segment,
    },
    rest::unless_refused,
};

const EXPIRY: &str = "github-authentication-token-expiration";
const VIEWER: &str = "query { viewer { login } }";
const CLASSIC_RULE: &str = "query($owner: String!, $name: String!, $ref: String!) { \
    repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) { \
    refUpdateRule { requiredApprovingReviewCount viewerCanPush } } } }";

/// GraphQL refuses under 200.
const HIDDEN: &[u16] = &[200, 403];
const CLASSIC_IS_HIDDEN: &str = "GitHub does not show it the classic protection";

/// Rules under which crashlane's unsigned, untested commit cannot be pushed.
const BLOCKING: &[&str] = &[
    "creation",
    "merge_queue",
    "pull_request",
    "required_deployments",
    "required_signatures",
    "required_status_checks",
    "update",
];
const HARMLESS: &[&str] = &["deletion", "required_linear_history", "copilot_code_review"];

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    ruleset_id: u64,
    #[serde(default)]
    parameters: Value,
}

#[derive(Deserialize)]
struct Ruleset {
    name: String,
    current_user_can_bypass: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClassicRule {
    required_approving_review_count: Option<u32>,
    viewer_can_push: bool,
}

impl Github {
    /// The rules for `branch`, without those that the token is always exempt from.
    async fn rules(&self, branch: &str) -> Result<Vec<(Rule, Ruleset)>> {
        let route = self.route(format_args!("rules/branches/{}", segment(branch)));
        // Some plans, and older servers, have no rulesets.
        let rules = unless_refused(self.api.list::<Rule>(&route, &[], None).await, &[403, 404])?;
        let mut binding = Vec::new();
        for rule in rules.into_iter().flatten().filter(|it| !HARMLESS.contains(&&*it.kind)) {
            let route = self.route(format_args!("rulesets/{}", rule.ruleset_id));
            let set: Ruleset = self.api.call(Call::Get, &route).await?;
            if !matches!(set.current_user_can_bypass.as_deref(), Some("always" | "exempt")) {
                binding.push((rule, set));
            }
        }
        Ok(binding)
    }

    async fn classic_rule(&self, branch: &str) -> Result<Option<ClassicRule>> {
        let (name, reference) = (self.repo.rsplit('/').next(), format!("refs/heads/{branch}"));
        let variables = json!({ "owner": self.owner, "name": name, "ref": reference });
        let data = self.api.graphql(CLASSIC_RULE, variables).await?;
        let found = &data["repository"]["ref"];
        anyhow::ensure!(found.is_object(), "{} has no branch {branch}", self.repo);
        Ok(Option::deserialize(&found["refUpdateRule"])?)
    }
}

#[async_trait]
impl Access for Github {
    async fn identity(&self) -> Result<Identity> {
        let answer = self.api.get_with_header(&format!("/repos/{}", self.repo), EXPIRY).await;
        let (repository, expiry): (Repository, _) =
            answer.with_context(|| format!("cannot read {}", self.repo))?;
        // REST's `/user` refuses an App.
        let viewer = self.api.graphql(VIEWER, json!({})).await.unwrap_or_default();
        let name = viewer["viewer"]["login"].as_str().map(str::to_owned);
        // An App's token, and a job's, is made anew each time.
        let is_renewed = name.as_ref().is_some_and(|name| name.ends_with("[bot]"));
        let expires = expiry.filter(|_| !is_renewed).and_then(|it| expiry_time(&it));
        Ok(Identity { name, expires, role: repository.role()? })
    }

    async fn protection(&self, branch: &str, identity: &Identity) -> Result<Protection> {
        let by_ruleset = self.rules(branch).await?.into_iter().map(|(rule, set)| {
            let needs_review =
                rule.parameters["required_approving_review_count"].as_u64() > Some(0);
            match (rule.kind.as_str(), set.current_user_can_bypass.as_deref()) {
                ("update" | "pull_request", None) => {
                    Protection::Unknown("GitHub does not say whether it may bypass the ruleset")
                }
                ("update", Some("never")) => Protection::Protected,
                ("pull_request", Some("never")) if needs_review => Protection::Protected,
                ("update" | "pull_request", _) => Protection::MayMerge,
                _ => Protection::MayPush,
            }
        });
        let by_ruleset = by_ruleset.min().unwrap_or(Protection::MayPush);
        if by_ruleset == Protection::Protected {
            return Ok(by_ruleset);
        }
        let Some(classic) = unless_refused(self.classic_rule(branch).await, HIDDEN)? else {
            return Ok(by_ruleset.min(Protection::Unknown(CLASSIC_IS_HIDDEN)));
        };
        let classic = match classic {
            None => Protection::MayPush,
            Some(_) if identity.role == Role::Administrator => {
                Protection::Unknown("an administrator may be exempt from a classic rule")
            }
            Some(rule) => match (rule.viewer_can_push, rule.required_approving_review_count) {
                (_, Some(1..)) => Protection::Protected,
                (false, _) | (_, Some(0)) => Protection::MayMerge,
                (true, None) => Protection::MayPush,
            },
        };
        Ok(by_ruleset.min(classic))
    }

    async fn fix_rule(&self, existing: Option<&str>, _: &Identity) -> Result<FixRule> {
        let rules = self.rules(SAMPLE_BRANCH).await?;
        let name = |(rule, set): &(Rule, Ruleset)| {
            format!("the rule `{}` of the ruleset \"{}\"", rule.kind, set.name)
        };
        if let Some(rule) = rules.iter().find(|(rule, _)| BLOCKING.contains(&&*rule.kind)) {
            return Ok(FixRule::Blocks(name(rule)));
        } else if let Some(rule) = rules.first() {
            return Ok(FixRule::Hinders(name(rule)));
        }
        let Some(branch) = existing else {
            return Ok(FixRule::Unknown(
                "no ruleset does, but GitHub shows classic protection only for a branch that exists",
            ));
        };
        let name = format!("the classic protection of {branch}");
        let Some(classic) = unless_refused(self.classic_rule(branch).await, HIDDEN)? else {
            return Ok(FixRule::Unknown(CLASSIC_IS_HIDDEN));
        };
        Ok(match classic {
            None => FixRule::None,
            Some(ClassicRule { viewer_can_push: true, required_approving_review_count: None }) => {
                FixRule::Hinders(name)
            }
            Some(_) => FixRule::Blocks(name),
        })
    }

    async fn ci_sight(&self, commit: &CommitId) -> Result<CiSight> {
        self.ci_of(commit).await?;
        let route = self.route(format_args!("commits/{commit}/check-runs"));
        let checks = self.api.call::<IgnoredAny>(Call::Get, &route).await;
        Ok(unless_refused(checks, &[403])?.map_or(CiSight::NoCheckRuns, |_| CiSight::All))
    }
}

/// `2027-01-09 12:00:00 UTC`, or with an offset such as `+0900`.
fn expiry_time(header: &str) -> Option<Timestamp> {
    let time = strtime::parse("%Y-%m-%d %H:%M:%S %z", header.replace("UTC", "+0000"));
    time.ok()?.to_timestamp().ok()
}
