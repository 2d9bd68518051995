//! The repository's settings: who the token is, and the rules on its branches. GitHub's description,
//! as far as it is at hand, covers none of this but the repository itself.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    FakeGithub,
    hub::{Answer, Hub, page},
};

/// A ruleset of one rule.
pub struct Ruleset {
    /// The start of the names of the branches that it covers.
    pub prefix: &'static str,
    pub rule: &'static str,
    pub approvals: u32,
    /// `never`, `pull_requests_only` or `always`.
    pub bypass: &'static str,
}

#[derive(Default)]
pub struct Settings {
    pub rulesets: Vec<Ruleset>,
    /// The approvals that classic protection requires of `main`.
    pub classic_approvals: Option<u32>,
    pub token_expires: Option<Timestamp>,
}

impl Hub {
    pub fn repository(&mut self) -> Answer {
        if let Some(end) = self.settings.token_expires {
            let end = end.strftime("%F %T UTC").to_string().parse().unwrap();
            self.headers.insert("github-authentication-token-expiration", end);
        }
        let permissions = json!({ "admin": false, "push": true, "pull": true });
        (200, json!({ "archived": false, "permissions": permissions }))
    }

    pub fn rules(&self, branch: &str, query: &Value) -> Answer {
        let branch = branch.replace("%2F", "/");
        let sets = self.settings.rulesets.iter().enumerate();
        let rules = sets.filter(|(_, set)| branch.starts_with(set.prefix)).map(|(id, set)| {
            let parameters = json!({ "required_approving_review_count": set.approvals });
            json!({ "type": set.rule, "ruleset_id": id, "parameters": parameters })
        });
        (200, page(rules, query))
    }

    pub fn ruleset(&self, id: usize) -> Answer {
        let bypass = self.settings.rulesets[id].bypass;
        (200, json!({ "id": id, "name": "House rules", "current_user_can_bypass": bypass }))
    }

    /// `None` for any other query.
    pub fn query_settings(&self, asked: &Value, token: &str) -> Option<Answer> {
        let query = asked["query"].as_str()?;
        let data = if query.contains("viewer { login }") {
            let suffix = if token.contains("installation") { "[bot]" } else { "" };
            json!({ "viewer": { "login": format!("{}{suffix}", FakeGithub::AUTHOR) } })
        } else if query.contains("refUpdateRule") {
            let is_main = asked["variables"]["ref"] == "refs/heads/main";
            let rule = self.settings.classic_approvals.filter(|_| is_main).map(
                |count| json!({ "requiredApprovingReviewCount": count, "viewerCanPush": true }),
            );
            json!({ "repository": { "ref": { "refUpdateRule": rule } } })
        } else {
            return None;
        };
        Some((200, json!({ "data": data })))
    }
}
