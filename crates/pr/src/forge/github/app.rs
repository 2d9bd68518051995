//! Signing in as a GitHub App, whose tokens last an hour.

use std::{collections::BTreeMap, fs, sync::Mutex, thread};

use anyhow::{Context, Result, bail};
use crashlane_checkout::{ShutOut, Token};
use crashlane_schema::Outage;
use jiff::{SignedDuration, Timestamp};
use octocrab::{EncodingKey, auth::create_jwt, models::AppId};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use super::api::{Api, Call};
use crate::forge::{Env, http::Refusal, is_outage};

pub const ID: &str = "GITHUB_APP_ID";
pub const KEY: &str = "GITHUB_APP_PRIVATE_KEY";
pub const KEY_FILE: &str = "GITHUB_APP_PRIVATE_KEY_FILE";

/// A token with less time left is replaced, so that it outlasts a long push.
const MARGIN: SignedDuration = SignedDuration::from_mins(10);

/// The most that a token is given, whatever else the App may do.
const PERMISSIONS: [(&str, &str); 8] = [
    ("actions", "read"),
    ("checks", "read"),
    ("contents", "write"),
    ("issues", "write"),
    ("members", "read"),
    ("metadata", "read"),
    ("pull_requests", "write"),
    ("statuses", "read"),
];

pub struct App {
    id: AppId,
    key: EncodingKey,
    api_url: String,
    /// `owner/name`.
    repo: String,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
    permissions: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Grant {
    token: String,
    expires_at: Timestamp,
}

impl App {
    pub fn new(id: &str, repo: &str, api_url: String, env: Env<'_>) -> Result<Self> {
        let id = id.trim().parse().ok().map(AppId).with_context(|| {
            format!("{ID} is not a number; copy the App ID, not the client ID, from the App's page")
        })?;
        let (variable, pem) = match (env(KEY), env(KEY_FILE)) {
            (Some(pem), _) => (KEY, pem),
            // The value is not quoted, as it may be the key itself.
            (None, Some(file)) => {
                let advice = || format!("cannot read the file that {KEY_FILE} names");
                (KEY_FILE, fs::read_to_string(file).with_context(advice)?)
            }
            (None, None) => bail!("{ID} is set, so set {KEY} or {KEY_FILE} too"),
        };
        // Stores of secrets often keep a key on one line, with its line breaks spelt out.
        let key = EncodingKey::from_rsa_pem(pem.replace("\\n", "\n").as_bytes());
        let key = key.ok().filter(|key| create_jwt(id, key).is_ok()).with_context(|| {
            format!("{variable} gives no RSA private key; use the App's whole .pem file")
        })?;
        Ok(Self { id, key, api_url, repo: repo.into() })
    }

    pub fn into_token(self) -> Token {
        let latest = Mutex::new(None::<Grant>);
        Token::renewing(move || {
            let mut latest = latest.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let is_fresh = |it: &Grant| Timestamp::now().duration_until(it.expires_at) > MARGIN;
            let grant = latest.take().filter(is_fresh).map_or_else(|| self.wait_for_grant(), Ok)?;
            Ok(SecretString::from(latest.insert(grant).token.as_str()))
        })
    }

    /// git asks from blocking code inside the run's own runtime, so this needs another.
    fn wait_for_grant(&self) -> Result<Grant> {
        let ask = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(self.grant())
        };
        let grant = thread::scope(|scope| scope.spawn(ask).join());
        grant.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|error| {
            // No longer a refusal, which a caller would take for one of its own request.
            let is_outage = is_outage(&error);
            let error = error.downcast::<Refusal>().map_or_else(
                |other| format!("{other:#}"),
                |refusal| refusal.advising(advice).to_string(),
            );
            let why = format!("cannot sign in to {} as GitHub App {}: {error}", self.repo, self.id);
            if is_outage { Outage(why).into() } else { ShutOut(why).into() }
        })
    }

    async fn grant(&self) -> Result<Grant> {
        let api = Api::new(self.api_url.clone(), create_jwt(self.id, &self.key)?.as_str().into())?;
        let Installation { id, permissions } =
            api.call(Call::Get, &format!("/repos/{}/installation", self.repo)).await?;
        // Asking for more than the installation has is refused.
        let narrowed = PERMISSIONS.into_iter().filter_map(|(name, wanted)| {
            Some((name, if permissions.get(name)? == "read" { "read" } else { wanted }))
        });
        let body = json!({
            "repositories": [self.repo.rsplit('/').next()],
            "permissions": narrowed.collect::<BTreeMap<_, _>>(),
        });
        api.call(Call::Post(&body), &format!("/app/installations/{id}/access_tokens")).await
    }
}

fn advice(refusal: &Refusal) -> Option<&'static str> {
    match refusal.status {
        401 => Some("check GITHUB_APP_ID, its private key and this machine's clock"),
        403 | 404 | 422 => Some("install the App on that repository, and check the forge's `repo`"),
        _ => None,
    }
}
