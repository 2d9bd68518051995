//! What every forge's client needs: a connection, a refusal in words, and patience with rate limits.

use std::{fmt, time::Duration};

use anyhow::{Context, Result};
use crashlane_checkout::ShutOut;
use crashlane_schema::Outage;
use jiff::Timestamp;
use reqwest::{Client, Response, header::HeaderMap, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::description::inert::one_line;

const TIMEOUT: Duration = Duration::from_secs(60);
/// A rate limit that lasts longer is left to the next run.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// For a rate limit that names no time.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const RETRIES: u32 = 2;
const MOST_REDIRECTS: usize = 5;
const TAIL_BYTES: usize = 1 << 20;

/// The setting `key` as an address with no final slash. The error never quotes it, as it may hold
/// a password.
pub fn checked_url(key: &str, address: &str, example: &str) -> Result<String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "https" | "http")
            && url.username().is_empty()
            && (url.password(), url.query(), url.fragment()) == (None, None, None)
    };
    let url = Url::parse(address).ok().filter(is_plain);
    let url = url
        .with_context(|| format!("the forge's `{key}` is not usable; write it like {example:?}"))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// Honours `HTTPS_PROXY` and `NO_PROXY`. It follows no redirect to another host, so no token goes
/// there.
pub fn client() -> Result<Client> {
    let redirects = Policy::custom(|step| match step.previous() {
        all @ [first, ..]
            if first.origin() == step.url().origin() && all.len() <= MOST_REDIRECTS =>
        {
            step.follow()
        }
        _ => step.stop(),
    });
    Client::builder()
        .user_agent(concat!("crashlane/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .timeout(TIMEOUT)
        .build()
        .context("cannot set up HTTPS; install the system's CA certificates")
}

/// For a request that got no answer, or one that is not the API's. `key` set `address`.
pub fn unanswered(error: impl Into<anyhow::Error>, key: &str, address: &str) -> anyhow::Error {
    let cause = one_line(&error.into().root_cause().to_string(), 200);
    let advice = format!("check the network and the forge's `{key}`");
    Outage(format!("no usable answer from {address} ({cause}); {advice}")).into()
}

/// A forge's answer that it will not do what was asked.
#[derive(Debug)]
pub struct Refusal {
    forge: &'static str,
    pub status: u16,
    /// The forge's own reason, on one line.
    pub words: String,
    /// How long it asks to be left alone, if this is a rate limit.
    wait: Option<Duration>,
    advice: &'static str,
}

impl Refusal {
    /// `token` is taken out of `words`, since a gateway's error page may echo the request.
    pub fn new(
        forge: &'static str,
        status: u16,
        headers: &HeaderMap,
        words: &str,
        token: &SecretString,
    ) -> Self {
        let words = one_line(&words.replace(token.expose_secret(), "<secret>"), 300);
        let wait = rate_limit_wait(status, headers, &words);
        Self { forge, status, words, wait, advice: "the next run tries again" }
    }

    /// Whether the repository's plan has no drafts.
    pub fn is_about_drafts(&self) -> bool {
        self.words.contains("Draft pull requests")
    }

    /// Names the way out, if the caller knows one. A rate limit has none but waiting.
    pub fn advising(mut self, advice: impl FnOnce(&Self) -> Option<&'static str>) -> Self {
        self.advice = advice(&self).filter(|_| self.wait.is_none()).unwrap_or(self.advice);
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { forge, status, words, advice, .. } = self;
        write!(f, "{forge} answered {status}, {}; {advice}", words.trim_end_matches('.'))
    }
}

impl std::error::Error for Refusal {}

/// Whether the forge refused with one of `statuses`, and not for a rate limit.
pub fn is_refusal(error: &anyhow::Error, statuses: &[u16]) -> bool {
    let refusal = error.downcast_ref::<Refusal>();
    refusal.is_some_and(|it| it.wait.is_none() && statuses.contains(&it.status))
}

/// Whether the forge or git refused its credential, or has a rate limit that is too long to sit out.
pub fn is_shut_out(error: &anyhow::Error) -> bool {
    error.is::<ShutOut>()
        || error.downcast_ref::<Refusal>().is_some_and(|it| it.status == 401 || it.wait.is_some())
}

/// Whether a server failed, or could not be reached.
pub fn is_outage(error: &anyhow::Error) -> bool {
    error.is::<Outage>() || error.downcast_ref::<Refusal>().is_some_and(|it| it.status >= 500)
}

/// For a request that every fix needs: where one lacks the right or the repository, all do.
pub fn for_every_fix(error: anyhow::Error) -> anyhow::Error {
    let has_no_drafts = error.downcast_ref().is_some_and(Refusal::is_about_drafts);
    if has_no_drafts || is_refusal(&error, &[301, 302, 307, 308, 403, 404, 423]) {
        ShutOut(format!("{error:#}")).into()
    } else {
        error
    }
}

/// Sends a request, and repeats it only after a [`Refusal`] for a rate limit, when the forge is
/// sure not to have acted on it.
pub async fn patiently<T, F>(request: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for attempt in 1..=RETRIES {
        let answer = request().await;
        match answer.as_ref().err().and_then(|error| error.downcast_ref()) {
            Some(&Refusal { forge, wait: Some(wait), .. }) if wait <= LONGEST_WAIT => {
                // One that strikes again gets longer.
                let wait = LONGEST_WAIT.min(wait * attempt);
                tracing::info!("waiting {} s for {forge}'s rate limit", wait.as_secs());
                tokio::time::sleep(wait).await;
            }
            _ => return answer,
        }
    }
    request().await
}

/// The last megabyte or two of a body that may be far larger, such as a job's log.
pub async fn tail(mut response: Response) -> reqwest::Result<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() > 2 * TAIL_BYTES {
            bytes.drain(..bytes.len() - TAIL_BYTES);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn rate_limit_wait(status: u16, headers: &HeaderMap, words: &str) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    // A second more, as the forge's clock may be behind.
    let until = |reset: u64| {
        reset.saturating_add(1).saturating_sub(Timestamp::now().as_second().unsigned_abs())
    };
    let named = number("retry-after").or(reset.map(until)).map(Duration::from_secs);
    // GitHub refuses with 403 too, and under 200 in GraphQL.
    match status {
        429 => named.or(Some(USUAL_WAIT)),
        200 | 403 => named.or(words.contains("rate limit").then_some(USUAL_WAIT)),
        _ => None,
    }
}
