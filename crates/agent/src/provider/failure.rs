//! Why a request failed, and whether and when to send it again.
//!
//! The status alone does not say: a 429 may be a rate limit or an empty account, and some gateways
//! report errors under a 200.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

/// With the wait doubling from a second, half a minute in all.
const ATTEMPTS_WHEN_BUSY: u32 = 6;
/// Fewer, since the usual cause is a wrong address, and a reply lost on its way is still billed.
const ATTEMPTS_WHEN_UNREACHABLE: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Codes and phrases, in lower case, found anywhere in an error.
const OUT_OF_MONEY: &[&str] = &[
    "billing_error",
    "credit balance is too low",
    "credit_balance_exhausted",
    "insufficient_quota",
    "spend_limit_",
    "usage_limit_exceeded",
    "you have reached your specified",
    // In the id of a Gemini quota that is not restored until tomorrow.
    "perday",
];
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "exceed context limit",
    "exceed_context_size_error",
    "exceeds the context window",
    "exceeds the maximum number of tokens",
    "maximum context length",
    "prompt is too long",
];
/// Gemini reports a wrong key as a 400.
const BAD_KEY: &[&str] = &["api key not valid", "api_key_invalid", "pass a valid api key"];
const TRANSIENT: &[&str] = &["overloaded_error", "rate_limit_exceeded", "server_error"];

/// What coding agents add to those, when they print the error themselves.
const AGENT_SHUT_OUT: &[&str] = &[
    "invalid api key",
    "authentication_error",
    "usage limit",
    "token has expired",
    "permission_error",
    "401 unauthorized",
    "403 forbidden",
    "incorrect api key",
];
const AGENT_CUT_OFF: &[&str] = &[
    "api error: 5",
    "connection error",
    "econnrefused",
    "econnreset",
    "enotfound",
    "error sending request",
    "exceeded retry limit",
    "fetch failed",
    "rate_limit_error",
    "request timed out",
    "resource_exhausted",
    "stream disconnected",
];

/// Whether a coding agent's last words are of its account, and not of its task.
pub fn tells_of_account(words: &str) -> bool {
    let words = words.to_lowercase();
    [OUT_OF_MONEY, BAD_KEY, AGENT_SHUT_OUT].concat().iter().any(|phrase| words.contains(phrase))
}

/// Whether they are of its model's server, which is busy or out of reach.
pub fn tells_of_outage(words: &str) -> bool {
    let words = words.to_lowercase();
    [TRANSIENT, AGENT_CUT_OFF].concat().iter().any(|phrase| words.contains(phrase))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Unreachable,
    Busy,
    Key,
    Money,
    ContextFull,
    Redirect,
    NotFound,
    NotJson,
    Request,
}

#[derive(Debug, thiserror::Error)]
pub struct Failure {
    pub cause: Cause,
    /// The server's or the network's own account.
    pub words: String,
    status: Option<StatusCode>,
    asked_wait: Option<Duration>,
}

impl Failure {
    pub fn unreachable(error: reqwest::Error) -> Self {
        let words = format!("{:#}", anyhow::Error::new(error.without_url()));
        Self { cause: Cause::Unreachable, words, status: None, asked_wait: None }
    }

    /// The JSON of a successful response, or what is wrong with it.
    pub fn check(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Result<Value, Self> {
        let json = match serde_json::from_slice::<Value>(body) {
            Ok(json) if status.is_success() && json["error"].is_null() => return Ok(json),
            json => json.ok(),
        };
        let is_json = json.is_some();
        let json = json.unwrap_or_else(|| String::from_utf8_lossy(body).into());
        // Gemini wraps its error in an array, and some servers do not wrap it at all.
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);

        let cause = if status.is_success() && !is_json {
            Cause::NotJson
        } else {
            classify(status, headers, error)
        };
        let words = match error["message"].as_str().or(error.as_str()) {
            // OpenAI's message repeats both ends of the key.
            _ if status == StatusCode::UNAUTHORIZED => String::new(),
            Some(message) => message.to_owned(),
            None => error.to_string(),
        };
        Err(Self { cause, words, status: Some(status), asked_wait: asked_wait(headers, error) })
    }

    /// `None` when it is time to give up.
    pub fn wait_after(&self, attempts: u32) -> Option<Duration> {
        let most = match self.cause {
            Cause::Busy if self.excessive_wait().is_none() => ATTEMPTS_WHEN_BUSY,
            Cause::Unreachable => ATTEMPTS_WHEN_UNREACHABLE,
            _ => 1,
        };
        let backoff = || Duration::from_secs(1 << (attempts - 1));
        (attempts < most).then(|| self.asked_wait.unwrap_or_else(backoff))
    }

    /// The wait that the server asked for, if it is too long to sit out.
    pub fn excessive_wait(&self) -> Option<Duration> {
        self.asked_wait.filter(|wait| *wait > LONGEST_WAIT)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.status.map(|status| status.as_u16()), self.words.as_str()) {
            (Some(status), "") => write!(f, "HTTP {status}"),
            (Some(status), words) => write!(f, "HTTP {status}: {words}"),
            (None, words) => f.write_str(words),
        }
    }
}

fn classify(status: StatusCode, headers: &HeaderMap, error: &Value) -> Cause {
    let text = error.to_string().to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    // Under a 200, a gateway gives the status that it got as the error's code.
    let relayed = error["code"].as_u64().filter(|_| status.is_success());
    let should_retry = headers.get("x-should-retry").map(|value| value == "true");
    match relayed.unwrap_or(status.as_u16().into()) {
        300..=399 => Cause::Redirect,
        402 => Cause::Money,
        _ if mentions(OUT_OF_MONEY) => Cause::Money,
        401 | 403 => Cause::Key,
        _ if mentions(BAD_KEY) => Cause::Key,
        413 => Cause::ContextFull,
        _ if mentions(TOO_LONG) => Cause::ContextFull,
        404 | 405 => Cause::NotFound,
        code => {
            let is_transient = matches!(code, 408 | 409 | 429 | 500..) || mentions(TRANSIENT);
            if should_retry.unwrap_or(is_transient) { Cause::Busy } else { Cause::Request }
        }
    }
}

fn asked_wait(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |date: &str| {
        let time = jiff::fmt::rfc2822::parse(date).ok()?.timestamp();
        Some(time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    };
    let gemini = |detail: &Value| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?);
    header("retry-after-ms")
        .and_then(|text| Some(seconds(text)? / 1000))
        .or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| until(text))))
        .or_else(|| error["details"].as_array()?.iter().find_map(gemini))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(header: Option<(&'static str, &str)>, body: &str) -> Vec<f64> {
        let headers = header.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let headers = HeaderMap::from_iter(headers);
        let failure = Failure::check(StatusCode::TOO_MANY_REQUESTS, &headers, body.as_bytes());
        let failure = failure.unwrap_err();
        (1..).map_while(|attempts| Some(failure.wait_after(attempts)?.as_secs_f64())).collect()
    }

    #[test]
    fn the_wait_doubles_unless_the_server_names_one() {
        let doubling = [1.0, 2.0, 4.0, 8.0, 16.0];
        assert_eq!(waits(None, ""), doubling);
        for nonsense in ["soon", "-1", "NaN", "1e99"] {
            assert_eq!(waits(Some(("retry-after", nonsense)), ""), doubling);
        }
        assert_eq!(waits(Some(("retry-after", "7")), ""), [7.0; 5]);
        assert_eq!(waits(Some(("retry-after-ms", "250")), ""), [0.25; 5]);
        assert_eq!(waits(Some(("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")), ""), [0.0; 5]);
        assert_eq!(waits(None, r#"[{"error":{"details":[{},{"retryDelay":"31s"}]}}]"#), [31.0; 5]);
    }

    #[test]
    fn a_wait_that_is_too_long_is_not_begun() {
        assert!(waits(Some(("retry-after", "121")), "").is_empty());
        assert!(waits(Some(("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")), "").is_empty());
    }
}
