//! The `[slack]` table. No error repeats an address, which may be a secret in the wrong place.

use std::collections::BTreeMap;

use crashlane_schema::AppName;
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use super::post::private_url;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlackSettings {
    /// Where the bot posts the digest: `#name`, or a channel's id.
    pub(super) channel: Option<Channel>,
    /// The HTTPS address of Slack's Web API.
    pub(super) api_url: ApiUrl,
    /// For each owner's channel, the variable that holds its webhook.
    #[serde(default, deserialize_with = "webhooks")]
    pub(super) webhooks: BTreeMap<Channel, Variable>,
    /// Who is mentioned when a fix is ready for review.
    #[serde(default)]
    pub(super) mentions: Mentions,
}

/// serde's own error for a string would quote it, and here that is most likely a webhook's URL.
fn webhooks<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<Channel, Variable>, D::Error> {
    match Value::deserialize(from)? {
        table @ Value::Object(_) => serde_json::from_value(table).map_err(Error::custom),
        _ => Err(Error::custom("expected a table that names a variable for each channel")),
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Mentions {
    /// For each owner, the ids of members or user groups.
    pub owners: BTreeMap<String, Vec<Mention>>,
    /// For each app, the ids to mention when no owner has any.
    pub apps: BTreeMap<AppName, Vec<Mention>>,
}

impl SlackSettings {
    /// The variable whose secret the digest is sent with.
    pub fn digest_variable(&self) -> &'static str {
        if self.channel.is_some() { super::BOT_TOKEN } else { super::WEBHOOK }
    }

    /// The variables that hold the webhooks of owners' channels.
    pub fn webhook_variables(&self) -> impl Iterator<Item = &str> {
        self.webhooks.values().map(Variable::as_str)
    }

    /// Those named for any of `owners`, or else for the app.
    pub(super) fn mentions(&self, app: &AppName, owners: &[String]) -> Vec<&Mention> {
        let owns = |name: &str| owners.iter().any(|owner| handle(owner) == handle(name));
        let named = self.mentions.owners.iter().filter(|(name, _)| owns(name));
        let mut mentions: Vec<_> = named.flat_map(|(_, mentions)| mentions).collect();
        if mentions.is_empty() {
            mentions.extend(self.mentions.apps.get(app).into_iter().flatten());
        }
        mentions.sort();
        mentions.dedup();
        mentions
    }
}

/// An owner's name as it is compared.
pub(super) fn handle(name: &str) -> String {
    name.trim().trim_start_matches('@').to_lowercase()
}

/// `#name`, or a channel's id. Never a person, to whom a bot would write directly.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(super) struct Channel(String);

impl TryFrom<String> for Channel {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        let name = text.strip_prefix('#').unwrap_or(text).to_lowercase();
        let is_name_part = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if is_id(text, ['C', 'G']) {
            Ok(Self(text.to_owned()))
        } else if (1..=80).contains(&name.chars().count()) && name.chars().all(is_name_part) {
            Ok(Self(format!("#{name}")))
        } else {
            Err("expected a Slack channel, such as \"#crashes\" or \"C0123456789\"")
        }
    }
}

impl From<Channel> for String {
    fn from(channel: Channel) -> Self {
        channel.0
    }
}

/// The id of a member or of a user group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = r"^\s*@*[UWS][A-Z0-9]{8,20}\s*$"))]
pub(super) struct Mention(String);

impl Mention {
    pub fn id(&self) -> &str {
        &self.0
    }

    pub fn is_group(&self) -> bool {
        self.0.starts_with('S')
    }
}

impl TryFrom<String> for Mention {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let id = text.trim().trim_start_matches('@');
        is_id(id, ['U', 'W', 'S']).then(|| Self(id.to_owned())).ok_or(
            "expected a member's id, such as \"U0123456789\", or a user group's, such as \
             \"S0123456789\"; Slack does not look up names, so copy the id from the profile",
        )
    }
}

fn is_id<const N: usize>(text: &str, kinds: [char; N]) -> bool {
    let is_id_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit();
    text.starts_with(kinds) && (9..=21).contains(&text.len()) && text.chars().all(is_id_part)
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[A-Za-z0-9_]+$"))]
pub(super) struct Variable(String);

impl Variable {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Variable {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name.then_some(Self(name)).ok_or(
            "expected the name of a variable, such as \"SLACK_WEBHOOK_CHECKOUT\"; the webhook's \
             URL is a secret, so put it in that variable",
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(super) struct ApiUrl(Url);

impl ApiUrl {
    /// The address of a method such as `chat.postMessage`.
    pub fn method(&self, name: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{name}", self.0.path().trim_end_matches('/')));
        url
    }
}

impl TryFrom<String> for ApiUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        private_url(&text)
            .map(Self)
            .ok_or("expected an https URL, such as \"https://slack.com/api\"")
    }
}

impl From<ApiUrl> for String {
    fn from(url: ApiUrl) -> Self {
        url.0.into()
    }
}
