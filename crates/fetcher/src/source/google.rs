//! Access tokens for Google's APIs.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated, mds,
    service_account::{self, AccessSpecifier},
    user_account,
};
use secrecy::SecretString;
use serde_json::Value;

use super::Env;

const TOKEN: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";
/// The library goes on retrying a token server that does not answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// After a busy answer, the library repeats it for ten seconds before it asks again.
const BUSY_SECONDS: u32 = 15;
/// The library ends each link of an error's chain with this.
const REFRAIN: &str = " and future attempts will not succeed";
const WAY_OUT: &str = "set `key_file` or GOOGLE_APPLICATION_CREDENTIALS to valid \
                       credentials, or run `gcloud auth application-default login`";

#[derive(Clone)]
pub struct Google(Tokens);

#[derive(Clone)]
enum Tokens {
    Given(SecretString),
    Renewed { credentials: AccessTokenCredentials, origin: String },
}

impl Google {
    /// Takes the first of `key_file`, a token in `GOOGLE_OAUTH_ACCESS_TOKEN`, and Google's default
    /// credentials. Those are looked up here, because the library would read past `env`.
    pub fn new(key_file: Option<&Path>, scope: &str, env: Env<'_>) -> Result<Self> {
        // A program may have chosen its provider already; without one, building a client panics.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let file = match choose(key_file, env) {
            Choice::Token(token) => return Ok(Self(Tokens::Given(token.into()))),
            Choice::File(file) => Some(file),
            Choice::Machine => None,
        };
        let (credentials, origin) = match file {
            Some(file) => {
                let origin = crate::scrub::file_name(&file.to_string_lossy());
                let credentials = from_file(&file, scope).map_err(|error| {
                    anyhow!("cannot use the Google credentials in {origin}: {error:#}; {WAY_OUT}")
                })?;
                (credentials, origin)
            }
            None => {
                let mut server = mds::Builder::default().with_scopes([scope]);
                if let Some(host) = variable(env, "GCE_METADATA_HOST") {
                    server = server.with_endpoint(format!("http://{host}"));
                }
                let origin = "the metadata server, as no credentials are set";
                (server.build_access_token_credentials()?, origin.to_owned())
            }
        };
        Ok(Self(Tokens::Renewed { credentials, origin }))
    }

    /// Ask before every request: a token is kept until it is about to expire.
    pub async fn token(&self) -> Result<SecretString> {
        let (credentials, origin) = match &self.0 {
            Tokens::Given(token) => return Ok(token.clone()),
            Tokens::Renewed { credentials, origin } => (credentials, origin),
        };
        let mut waits = 0;
        let (cause, may_pass) = loop {
            let error = match tokio::time::timeout(PATIENCE, credentials.access_token()).await {
                Ok(Ok(access)) => return Ok(access.token.into()),
                Ok(Err(error)) => error,
                Err(_) => break (format!("no answer in {} seconds", PATIENCE.as_secs()), true),
            };
            let is_transient = error.is_transient();
            let cause = format!("{:#}", anyhow!(error)).replace(REFRAIN, "");
            // A machine that has no metadata server should say so at once.
            let is_busy = is_transient && cause.contains("HTTP status");
            if !is_busy || waits == BUSY_SECONDS {
                let is_garbled = cause.contains("error decoding response");
                break (cause, is_transient || is_garbled);
            }
            waits += 1;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        let first = if may_pass { "check the network and run again, or else " } else { "" };
        bail!("cannot get a Google access token through {origin}: {cause}; {first}{WAY_OUT}")
    }
}

/// Whom [`Google::new`] would sign in as, as far as can be told without asking.
pub fn identity(key_file: Option<&Path>, env: Env<'_>) -> String {
    match choose(key_file, env) {
        Choice::Token(_) => TOKEN.to_owned(),
        Choice::Machine => "this machine's Google Cloud account, as no other is set".to_owned(),
        Choice::File(file) => {
            let json = read_json(&file).unwrap_or_default();
            let account = json["client_email"].as_str().or(json["account"].as_str());
            let account = account.filter(|it| !it.is_empty()).unwrap_or("the login");
            format!("{account}, from {}", crate::scrub::file_name(&file.to_string_lossy()))
        }
    }
}

enum Choice {
    Token(String),
    File(PathBuf),
    Machine,
}

fn choose(key_file: Option<&Path>, env: Env<'_>) -> Choice {
    if let (None, Some(token)) = (key_file, variable(env, TOKEN)) {
        return Choice::Token(token);
    }
    let gcloud_login = || {
        let folder = variable(env, "CLOUDSDK_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable(env, "HOME")?).join(".config/gcloud")))?;
        Some(folder.join("application_default_credentials.json")).filter(|file| file.exists())
    };
    key_file
        .map(Path::to_owned)
        .or_else(|| variable(env, "GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from))
        .or_else(gcloud_login)
        .map_or(Choice::Machine, Choice::File)
}

/// CI sets a secret that is missing to nothing.
fn variable(env: Env<'_>, name: &str) -> Option<String> {
    Some(env(name)?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn read_json(file: &Path) -> Result<Value> {
    serde_json::from_str(&encoding_rs::UTF_8.decode(&fs::read(file)?).0).context("it is not JSON")
}

fn from_file(file: &Path, scope: &str) -> Result<AccessTokenCredentials> {
    let (json, scopes) = (read_json(file)?, [scope]);
    Ok(match json["type"].as_str() {
        Some("service_account") => service_account::Builder::new(json)
            .with_access_specifier(AccessSpecifier::from_scopes(scopes))
            .build_access_token_credentials(),
        // A refresh token has the scopes of its login, and asking for any other is refused.
        Some("authorized_user") => {
            user_account::Builder::new(json).build_access_token_credentials()
        }
        Some("external_account_authorized_user") => {
            external_account_authorized_user::Builder::new(json).build_access_token_credentials()
        }
        Some("external_account") => external_account::Builder::new(json)
            .with_scopes(scopes)
            .build_access_token_credentials(),
        Some("impersonated_service_account") => {
            impersonated::Builder::new(json).with_scopes(scopes).build_access_token_credentials()
        }
        _ => bail!("it is not a service account key, a gcloud login or a federation's settings"),
    }?)
}

#[cfg(test)]
mod tests;
