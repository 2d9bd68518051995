//! A store's JSON API. Only the configured address is asked, and no redirect is followed.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crashlane_schema::Outage;
use reqwest::{Client, Method, StatusCode, redirect};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::{Host, Url};

use crate::Tokens;

const ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(60);
const MOST_BYTES: usize = 16 << 20;
const MOST_WORDS: usize = 400;

pub struct Api {
    name: &'static str,
    base: Url,
    client: Client,
    tokens: Box<dyn Tokens>,
    /// The way out when the credentials are refused, or the app is not found.
    advice: &'static str,
}

/// The service has understood the request, and has not carried it out.
#[derive(Debug, thiserror::Error)]
#[error("{name} answered {status} ({words}){advice}")]
pub struct Refusal {
    name: &'static str,
    pub status: StatusCode,
    pub words: String,
    advice: String,
}

pub struct Request<'a> {
    pub method: Method,
    pub path: &'a [&'a str],
    pub query: &'a [(&'a str, &'a str)],
    pub body: Option<&'a Value>,
}

impl<'a> Request<'a> {
    pub fn get(path: &'a [&'a str]) -> Self {
        Self { method: Method::GET, path, query: &[], body: None }
    }

    pub fn with(method: Method, path: &'a [&'a str], body: &'a Value) -> Self {
        Self { method, body: Some(body), ..Self::get(path) }
    }
}

/// The address in the setting `key`, if it is safe to send a token there.
pub fn address(key: &str, text: &str) -> Result<Url> {
    let is_safe = |url: &Url| {
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let is_bare = !url.authority().contains('@') && url.query().is_none();
        is_bare && (url.scheme() == "https" || (url.scheme() == "http" && is_local))
    };
    Url::parse(text).ok().filter(is_safe).with_context(|| {
        format!("`{key}` must start with https://, and hold no login and no query")
    })
}

impl Api {
    pub fn new(
        (name, advice): (&'static str, &'static str),
        mut base: Url,
        root: &[&str],
        tokens: Box<dyn Tokens>,
    ) -> Result<Self> {
        let client = Client::builder()
            .user_agent(concat!("crashlane/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT)
            .build()
            .context("could not set up HTTPS; install ca-certificates")?;
        descend(&mut base, root);
        Ok(Self { name, base, client, tokens, advice })
    }

    /// For a request that does no harm if it is carried out twice.
    pub async fn ask<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T> {
        for attempt in 1..ATTEMPTS {
            match self.once(&request).await {
                Err(error) if error.is::<Outage>() => pause(attempt).await,
                answer => return self.read(answer?),
            }
        }
        self.read(self.once(&request).await?)
    }

    /// After an [`Outage`], the request may or may not have been carried out.
    pub async fn once(&self, Request { method, path, query, body }: &Request<'_>) -> Result<Value> {
        let (name, token, mut url) = (self.name, self.tokens.token().await?, self.base.clone());
        descend(&mut url, path);
        let request = self.client.request(method.clone(), url).query(query);
        let request = request.bearer_auth(token.expose_secret());
        let request = match body {
            Some(body) => request.json(body),
            // Google refuses a POST that states no length.
            None if method == Method::POST => request.header("content-length", 0),
            None => request,
        };
        let exchange = async {
            let (mut response, mut bytes) = (request.send().await?, Vec::new());
            while bytes.len() <= MOST_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                bytes.extend_from_slice(&chunk);
            }
            reqwest::Result::Ok((response.status(), bytes))
        };
        let (status, bytes) = exchange.await.map_err(|error| {
            let cause = anyhow!(error.without_url()).root_cause().to_string();
            Outage(format!("cannot reach {name}: {cause}; try again later"))
        })?;
        let answer = serde_json::from_slice::<Value>(&bytes);
        if status.is_success() {
            // Google sends no body for an empty list.
            let is_empty = status == StatusCode::NO_CONTENT || bytes.trim_ascii().is_empty();
            let answer = if is_empty { Ok(json!({})) } else { answer };
            return answer.map_err(|_| Outage(self.unexpected()).into());
        }
        let answer = answer.unwrap_or_default();
        let words = answer["error"]["message"].as_str().or(answer["errors"][0]["detail"].as_str());
        let words = words.unwrap_or("no reason given").replace(token.expose_secret(), "<secret>");
        let words = words.chars().take(MOST_WORDS).collect();
        let advice = match status.as_u16() {
            408 | 429 | 500.. => {
                let trouble = format!("{name} answered {status} ({words}); try again later");
                return Err(Outage(trouble).into());
            }
            300..=399 | 401 | 403 | 404 => format!("; {}", self.advice),
            _ => String::new(),
        };
        Err(Refusal { name, status, words, advice }.into())
    }

    pub fn read<T: DeserializeOwned>(&self, answer: Value) -> Result<T> {
        serde_json::from_value(answer).map_err(|_| anyhow!(self.unexpected()))
    }

    pub fn unexpected(&self) -> String {
        format!("the answer is not one that {} gives; check the rollout's addresses", self.name)
    }
}

pub async fn pause(attempt: u32) {
    tokio::time::sleep(FIRST_PAUSE * attempt * attempt).await;
}

/// Each segment is escaped, so none can lead elsewhere.
fn descend(url: &mut Url, segments: &[&str]) {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
}
