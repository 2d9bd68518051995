//! What each sender's signed body asks for. No answer repeats a caller's own text.

mod firebase;
mod generic;
mod sentry;
pub mod slack;

use axum::http::StatusCode;
use crashlane_pipeline::{Apps, Job};
use serde::de::DeserializeOwned;

const LONGEST_HINT: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Firebase,
    Sentry,
    Generic,
    Slack,
}

pub enum Asked {
    /// One for each app that has the issue.
    Work(Vec<Job>),
    /// A proper call with nothing to do. It is no error, or its sender would retry or give up.
    Nothing(String),
}

pub struct Refusal {
    pub status: StatusCode,
    pub why: String,
}

impl Refusal {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, why: why.into() }
    }

    fn malformed(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }
}

impl Sender {
    pub const ALL: [Self; 4] = [Self::Firebase, Self::Sentry, Self::Generic, Self::Slack];

    pub fn variable(self) -> &'static str {
        match self {
            Self::Firebase => "CRASHLANE_FIREBASE_SECRET",
            Self::Sentry => "SENTRY_CLIENT_SECRET",
            Self::Generic => "CRASHLANE_WEBHOOK_SECRET",
            Self::Slack => "SLACK_SIGNING_SECRET",
        }
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Firebase => "/firebase",
            Self::Sentry => "/sentry",
            Self::Generic => "/alert",
            Self::Slack => "/slack",
        }
    }

    pub fn most_bytes(self) -> usize {
        match self {
            // A whole event, or a digest of issues.
            Self::Sentry | Self::Firebase => 1 << 20,
            Self::Generic | Self::Slack => 64 << 10,
        }
    }

    pub fn read(self, body: &[u8], apps: &Apps) -> Result<Asked, Refusal> {
        match self {
            Self::Firebase => firebase::read(body, apps),
            Self::Sentry => sentry::read(body, apps),
            Self::Generic => generic::read(body, apps),
            Self::Slack => slack::read(body, apps),
        }
    }
}

/// serde's own error may quote the body, so `shape` stands in for it.
fn parse<T: DeserializeOwned>(body: &[u8], shape: &str) -> Result<T, Refusal> {
    serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body)).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Refusal::malformed(format!("the body must be {shape}; see line {line}, column {column}"))
    })
}

/// An id, which some write as a number and some as text.
fn id_text(id: &serde_json::Value) -> Option<String> {
    id.as_str().map(str::to_owned).or(id.as_u64().map(|number| number.to_string()))
}

/// As it is stored: with personal data masked.
fn hint(text: &str) -> Result<Option<String>, String> {
    let text = text.trim();
    if text.chars().count() > LONGEST_HINT {
        return Err(format!("a hint may have {LONGEST_HINT} characters; shorten it"));
    }
    Ok((!text.is_empty()).then(|| crashlane_fetcher::scrub(text)))
}
