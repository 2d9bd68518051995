//! The variables that the agent is given, and keeping their values out of what it hands back.

use anyhow::{Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

/// The credentials of forges, chat and crash sources.
pub const SERVICE_CREDENTIALS: &[&str] = &[
    "APP_STORE_CONNECT_PRIVATE_KEY",
    "CI_JOB_TOKEN",
    "CRASHLANE_FIREBASE_SECRET",
    "CRASHLANE_WEBHOOK_SECRET",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_APP_PRIVATE_KEY",
    "GITHUB_APP_PRIVATE_KEY_FILE",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "SENTRY_AUTH_TOKEN",
    "SENTRY_CLIENT_SECRET",
    "SLACK_BOT_TOKEN",
    "SLACK_SIGNING_SECRET",
    "SLACK_WEBHOOK_URL",
];
/// A shorter value is a switch such as `1`, which would be found everywhere.
const SHORTEST_SECRET: usize = 8;

pub struct Keys(Vec<(String, SecretString)>);

impl Keys {
    /// `forbidden` names the credentials whose variables the configuration chose.
    pub fn read(
        names: &[String],
        env: &dyn Fn(&str) -> Option<String>,
        forbidden: &[&str],
    ) -> Result<Self> {
        let mut keys = Vec::new();
        for name in names {
            let value = env(name);
            let is_same =
                |other: &&&str| *other == name || (value.is_some() && env(other) == value);
            if let Some(token) = SERVICE_CREDENTIALS.iter().chain(forbidden).find(is_same) {
                bail!(
                    "{name} would give the agent {token}, which it may not have; give it a key of its own"
                );
            }
            keys.extend(value.map(|value| (name.clone(), value.into())));
        }
        Ok(Self(keys))
    }

    /// Checked only when the agent starts, as other stages run without its key.
    pub fn require(&self, names: &[String]) -> Result<()> {
        for name in names {
            ensure!(
                self.variables().any(|(known, _)| known == name),
                "the agent needs {name}; set it, or list what it needs instead in `env` under [delegate]"
            );
        }
        Ok(())
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.expose_secret()))
    }

    /// The name of a variable whose value `after` holds more often than `before`.
    pub fn added(&self, before: &[u8], after: &[u8]) -> Option<&str> {
        let count = |bytes: &[u8], value: &str| memchr::memmem::find_iter(bytes, value).count();
        let mut secrets = self.secrets();
        secrets.find(|(_, value)| count(after, value) > count(before, value)).map(|(name, _)| name)
    }

    pub fn hidden(&self, text: &str) -> String {
        let hide = |text: String, (name, value)| text.replace(value, &format!("[{name}]"));
        self.secrets().fold(text.to_owned(), hide)
    }

    /// JSON can spell a value with escapes, so it is looked for again after parsing.
    pub fn hidden_in(&self, json: Value) -> Value {
        match json {
            Value::String(text) => self.hidden(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.hidden_in(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(key, it)| (self.hidden(&key), self.hidden_in(it)))
                .collect(),
            plain => plain,
        }
    }

    fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables().filter(|(_, value)| value.len() >= SHORTEST_SECRET)
    }
}
