//! One provider's address and key, and the HTTP exchange with it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crashlane_schema::{Halt, Outage, Tokens};
use reqwest::{Client, RequestBuilder, StatusCode, Url, header::HeaderMap, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    ContextFull,
    failure::{Cause, Failure},
};
use crate::conversation::Reply;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_MIB: usize = 16;
const MAX_QUOTED_CHARS: usize = 400;
/// Low for prose and about right for code, so that an estimate errs towards the spend limit.
const BYTES_PER_TOKEN: u64 = 3;

/// How one wire format is addressed.
pub struct Api {
    pub name: &'static str,
    pub address_variable: &'static str,
    pub default_address: Option<&'static str>,
    /// The path of a request, given the path of the address without its final slash.
    pub path: fn(&str) -> String,
    pub key_variable: &'static str,
    pub needs_key: bool,
    /// Adds the key, and whatever other header the format requires.
    pub authorize: fn(RequestBuilder, &str) -> RequestBuilder,
}

pub struct Endpoint {
    api: &'static Api,
    url: Url,
    key: Option<SecretString>,
    /// Built on first use: loading the system's certificates is slow, and many runs ask nothing.
    client: OnceCell<Client>,
}

impl Endpoint {
    pub fn new(
        api: &'static Api,
        base_url: Option<&str>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let Api { address_variable, key_variable, .. } = api;
        let key = env(key_variable);
        ensure!(
            key.is_some() || !api.needs_key,
            "the provider that model.provider names needs a key: set {key_variable}"
        );
        ensure!(
            key.iter().flat_map(|key| key.chars()).all(|c| c.is_ascii_graphic()),
            "{key_variable} holds a space or a character that no key has: copy the key again"
        );

        let origin = if base_url.is_some() { "model.base_url" } else { address_variable };
        let from_env = env(address_variable);
        let address = base_url.or(from_env.as_deref()).or(api.default_address);
        let address = address.with_context(|| {
            format!("the model's server has no address: set model.base_url or {address_variable}")
        })?;
        // The address is not repeated, in case a key was pasted in its place.
        let mut url = Url::parse(address)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .with_context(|| format!("{origin} must be an http:// or https:// address"))?;
        url.set_path(&(api.path)(url.path().trim_end_matches('/')));

        Ok(Self { api, url, key: key.map(SecretString::from), client: OnceCell::new() })
    }

    /// Posts a request until it is answered or fails for good. A refusal can be downcast to
    /// [`Failure`].
    pub async fn ask(
        &self,
        request: &Value,
        parse: impl FnOnce(Value) -> Result<Reply>,
    ) -> Result<Reply> {
        let request = request.to_string();
        let body = self.post_with_retries(&request).await?;
        let mut reply = parse(body).map_err(|error| {
            Outage(format!(
                "{} did not answer in the {} format ({}): check model.provider and the address",
                self.address(),
                self.api.name,
                self.quote(&format!("{error:#}")),
            ))
        })?;
        estimate_unreported(&mut reply, &request);
        Ok(reply)
    }

    async fn post_with_retries(&self, request: &str) -> Result<Value> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut failure = match self.post(request).await {
                Ok((status, headers, body)) => match Failure::check(status, &headers, &body) {
                    Ok(json) => return Ok(json),
                    Err(failure) => failure,
                },
                Err(error) => Failure::unreachable(error.downcast()?),
            };
            failure.words = self.quote(&failure.words);
            let Some(wait) = failure.wait_after(attempts) else {
                return Err(self.give_up(failure, attempts));
            };
            let (address, seconds) = (self.address(), wait.as_secs());
            tracing::warn!("asking {address} again in {seconds} s: {failure}");
            tokio::time::sleep(wait).await;
        }
    }

    /// A [`reqwest::Error`] means that the connection failed; any other error is final.
    async fn post(&self, request: &str) -> Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let client = self.client.get_or_try_init(|| async { new_client() }).await?;
        let mut post = client.post(self.url.clone()).header("content-type", "application/json");
        if let Some(key) = &self.key {
            post = (self.api.authorize)(post, key.expose_secret());
        }
        let mut response = post.body(request.to_owned()).send().await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MAX_RESPONSE_MIB << 20 {
                bail!(
                    "{} sent more than {MAX_RESPONSE_MIB} MiB, which no model's reply is: check \
                     the address",
                    self.address()
                );
            }
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), response.headers().clone(), body))
    }

    fn give_up(&self, failure: Failure, attempts: u32) -> anyhow::Error {
        let (address, key) = (self.address(), self.api.key_variable);
        let advice = match failure.cause {
            Cause::ContextFull => return anyhow!(failure).context(ContextFull),
            Cause::Unreachable => format!(
                "could not reach {address} in {attempts} attempts; check the address, the network \
                 and that the server is running"
            ),
            Cause::Busy => match failure.excessive_wait().map(|wait| wait.as_secs()) {
                Some(seconds) => format!("{address} is busy; run again in {seconds} s, as it asks"),
                None => format!("{address} failed {attempts} times in a row; run again later"),
            },
            Cause::Key => format!(
                "{address} denied access, and retrying cannot help; set {key} to a key that may \
                 use this model"
            ),
            Cause::Money => format!(
                "the account behind {key} is out of credit or quota, and retrying cannot help; \
                 add credit or raise its limit with the provider"
            ),
            Cause::Redirect => format!(
                "{address} redirects, and keys and code are not sent on; use the final address"
            ),
            Cause::NotFound => format!(
                "{address} knows no such model or path; check model.name and the address, which \
                 for OpenAI-compatible servers usually ends in /v1"
            ),
            Cause::NotJson => format!(
                "{address} did not answer in the {} format; check model.provider and the address",
                self.api.name
            ),
            Cause::Request => format!(
                "{address} rejected the request; check that the model supports tools, and \
                 model.name, model.effort and model.max_output_tokens"
            ),
        };
        match failure.cause {
            Cause::Key | Cause::Money => anyhow!(failure).context(Halt(advice)),
            _ if failure.excessive_wait().is_some() => anyhow!(failure).context(Halt(advice)),
            Cause::Request => anyhow!(failure).context(advice),
            _ => anyhow!(failure).context(Outage(advice)),
        }
    }

    pub fn identity(&self) -> String {
        let key = if self.key.is_some() { self.api.key_variable } else { "a caller with no key" };
        format!("{key}, at {}", self.address())
    }

    /// The URL without its password and query, where gateways take keys.
    fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    /// A server's words as one short line, without the credentials that it may have echoed.
    fn quote(&self, words: &str) -> String {
        let key = self.key.as_ref().map(ExposeSecret::expose_secret);
        let pairs = self.url.query().unwrap_or_default().split('&');
        let in_query = pairs.filter_map(|pair| Some(pair.split_once('=')?.1));
        let secrets = key.into_iter().chain(self.url.password()).chain(in_query);
        let words = secrets
            .filter(|secret| !secret.is_empty())
            .fold(words.to_owned(), |words, secret| words.replace(secret, "[hidden]"));
        let plain = |c: char| if c.is_control() { ' ' } else { c };
        words.trim().chars().take(MAX_QUOTED_CHARS).map(plain).collect()
    }
}

fn new_client() -> Result<Client> {
    Client::builder()
        .user_agent(concat!("crashlane/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none())
        .build()
        .map_err(|error| {
            anyhow!("could not set up HTTPS ({:#}): install ca-certificates", anyhow!(error))
        })
}

/// Some servers report no usage, or zeros. Their replies must still count towards the limit.
fn estimate_unreported(reply: &mut Reply, request: &str) {
    let estimate = |json: &str| (json.len() as u64).div_ceil(BYTES_PER_TOKEN);
    if let Tokens { input: 0, cache_read: 0, cache_write: 0, .. } = reply.tokens {
        reply.tokens.input = estimate(request);
    }
    if reply.tokens.output == 0 {
        reply.tokens.output = estimate(&reply.raw.to_string());
    }
}
