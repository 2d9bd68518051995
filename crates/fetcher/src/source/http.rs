//! Reading a crash service's JSON API. Only the configured address is ever asked: no redirect is
//! followed, and no address in an answer.

use std::{fmt, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use crashlane_schema::Halt;
use jiff::Timestamp;
use reqwest::{Client, StatusCode, header::HeaderMap, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Host, Url};

use crate::scrub;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(90);
const HURRIED_ATTEMPTS: u32 = 2;
const HURRIED_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 64 << 20;

pub type Query = Vec<(&'static str, String)>;

pub struct Api {
    name: &'static str,
    client: Client,
    base: Url,
    /// The way out of a refusal.
    advice: fn(StatusCode) -> &'static str,
    attempts: u32,
    timeout: Duration,
    longest_pause: Duration,
}

pub struct Answer {
    pub body: Value,
    pub headers: HeaderMap,
}

/// The service is down or overloaded, so the next request is unlikely to fare better.
#[derive(Debug)]
pub struct Unavailable(String);

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; try again later", self.0)
    }
}

impl std::error::Error for Unavailable {}

/// A source's `api_url`, if it is safe to send a token there.
pub fn api_url(address: &str) -> Result<Url> {
    let url = Url::parse(address).context("the source's `api_url` is not a URL")?;
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    ensure!(
        url.scheme() == "https" || (url.scheme() == "http" && is_local),
        "the source's `api_url` must start with https://, since the token is sent there"
    );
    ensure!(
        url.username().is_empty() && url.password().is_none() && url.query().is_none(),
        "the source's `api_url` must hold no credentials and no query"
    );
    Ok(url)
}

impl Api {
    /// Requests go to `root` below `address`.
    pub fn new(
        name: &'static str,
        address: &str,
        root: &[&str],
        advice: fn(StatusCode) -> &'static str,
    ) -> Result<Self> {
        let url = api_url(address)?;
        let client = Client::builder()
            .user_agent(concat!("crashlane/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
            .context("could not set up HTTPS; install ca-certificates")?;
        let (attempts, timeout, longest_pause) = (ATTEMPTS, TIMEOUT, LONGEST_PAUSE);
        Ok(Self { name, client, base: below(url, root), advice, attempts, timeout, longest_pause })
    }

    /// With little patience, if a person is waiting.
    pub fn hurried(self, is_hurried: bool) -> Self {
        if !is_hurried {
            return self;
        }
        let (timeout, longest_pause) = (HURRIED_TIMEOUT, HURRIED_TIMEOUT);
        Self { attempts: HURRIED_ATTEMPTS, timeout, longest_pause, ..self }
    }

    pub async fn get(&self, token: &SecretString, path: &[&str], query: &Query) -> Result<Answer> {
        let (name, url) = (self.name, below(self.base.clone(), path));
        let mut attempt = 1;
        loop {
            let (trouble, pause) = match self.send(token, &url, query).await {
                Ok((status, headers, bytes)) if status.is_success() => {
                    ensure!(bytes.len() <= MOST_BYTES, "{name} answered with more than 64 MiB");
                    let body = serde_json::from_slice(&bytes).map_err(|_| self.unexpected())?;
                    return Ok(Answer { body, headers });
                }
                Ok((status, ..)) if status.is_redirection() => {
                    bail!("{name} answered {status}; set the source's `api_url` to its own address")
                }
                Ok((status, headers, bytes)) => {
                    let trouble = format!("{name} answered {status}{}", reason(&bytes, token));
                    let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
                    let advised = || format!("{trouble}; {}", (self.advice)(status));
                    ensure!(!matches!(status.as_u16(), 401 | 403), Halt(advised()));
                    ensure!(may_pass, advised());
                    (trouble, requested_pause(status, &headers))
                }
                Err(error) if error.is_builder() => {
                    bail!("the token for {name} holds characters that no token has; set it again")
                }
                Err(error) => {
                    let cause = anyhow!(error.without_url()).root_cause().to_string();
                    (format!("cannot reach {name}: {cause}"), None)
                }
            };
            let pause = pause.unwrap_or(FIRST_PAUSE * 3u32.pow(attempt - 1));
            if pause > self.longest_pause {
                let wait = Halt(format!("it asks for a wait of {} s", pause.as_secs()));
                return Err(anyhow!(Unavailable(trouble)).context(wait));
            } else if attempt == self.attempts {
                return Err(Unavailable(trouble).into());
            }
            tokio::time::sleep(pause).await;
            attempt += 1;
        }
    }

    /// For an answer that is not what the API describes. It quotes nothing, which may be personal.
    pub fn unexpected(&self) -> anyhow::Error {
        anyhow!("the answer is not that of {}'s API; check the source's `api_url`", self.name)
    }

    async fn send(
        &self,
        token: &SecretString,
        url: &Url,
        query: &Query,
    ) -> reqwest::Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let request = self.client.get(url.clone()).query(query).bearer_auth(token.expose_secret());
        let mut response = request.timeout(self.timeout).send().await?;
        let mut bytes = Vec::new();
        while bytes.len() <= MOST_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok((response.status(), response.headers().clone(), bytes))
    }
}

/// Each segment is escaped, so none can lead elsewhere.
fn below(mut url: Url, segments: &[&str]) -> Url {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// The service's own words, as Sentry and Google give them.
fn reason(body: &[u8], token: &SecretString) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let words = body["detail"].as_str().or(body["error"]["message"].as_str());
    let masked = |words: &str| scrub::file_name(&words.replace(token.expose_secret(), "<secret>"));
    words.map_or_else(String::new, |words| format!(" ({})", masked(words)))
}

fn requested_pause(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    // Sentry names the reset on every answer, and to the second by its own clock.
    let reset = number("x-sentry-rate-limit-reset")
        .filter(|_| status == StatusCode::TOO_MANY_REQUESTS)
        .map(|reset| (reset - Timestamp::now().as_second() as f64).max(1.0));
    Duration::try_from_secs_f64(number("retry-after").or(reset)?).ok()
}
