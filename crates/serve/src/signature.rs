//! Whether a call is from its sender, and recent. Every sender signs with HMAC-SHA256.

use anyhow::{Result, anyhow};
use aws_lc_rs::hmac;
use axum::http::{HeaderMap, StatusCode};

use crate::{
    inbox::Receipt,
    senders::{Refusal, Sender},
};

const MOST_SKEW_SECONDS: u32 = 300;
/// Sentry signs no time, so only a memory of its calls tells a replay.
const SENTRY_MEMORY_SECONDS: i64 = 90 * 24 * 3600;
const SHORTEST_SECRET: usize = 16;

pub struct Secret {
    pub sender: Sender,
    key: hmac::Key,
}

/// What a call's headers say, before the body has borne it out.
pub struct Claim {
    /// What is signed ahead of the body.
    preamble: String,
    receipt: Receipt,
}

impl Secret {
    /// None if the sender's variable is unset or blank.
    pub fn from_env(sender: Sender) -> Option<Result<Self>> {
        let name = sender.variable();
        let value = std::env::var(name).ok()?;
        // An environment file read by Docker or systemd may keep the quotes.
        let value = value.trim().trim_matches(['"', '\'']);
        match value.len() {
            0 => None,
            1..SHORTEST_SECRET => Some(Err(anyhow!(
                "{name} is short enough to guess; use {SHORTEST_SECRET} characters or more, as from \
                 `openssl rand -hex 32`"
            ))),
            _ => {
                Some(Ok(Self { sender, key: hmac::Key::new(hmac::HMAC_SHA256, value.as_bytes()) }))
            }
        }
    }

    /// Compares in constant time.
    pub fn verify(
        &self,
        Claim { preamble, receipt }: Claim,
        body: &[u8],
    ) -> Result<Receipt, Refusal> {
        let signed = [preamble.as_bytes(), body].concat();
        match hmac::verify(&self.key, &signed, &receipt.signature) {
            Ok(()) => Ok(receipt),
            Err(_) => Err(unauthorized("the signature does not match; check the secret")),
        }
    }
}

impl Claim {
    pub fn read(sender: Sender, headers: &HeaderMap, now: i64) -> Result<Self, Refusal> {
        let header = |name: &str| {
            let value = headers.get(name).and_then(|value| value.to_str().ok());
            value.ok_or_else(|| unauthorized(format!("the header {name} is missing")))
        };
        let (version, signature, time) = match sender {
            Sender::Firebase | Sender::Generic => {
                ("v1", "X-Crashlane-Signature", "X-Crashlane-Timestamp")
            }
            Sender::Slack => ("v0", "X-Slack-Signature", "X-Slack-Request-Timestamp"),
            Sender::Sentry => {
                let signature = digest(header("Sentry-Hook-Signature")?, "")?;
                if let Ok(time) = header("Sentry-Hook-Timestamp") {
                    recent(time, now)?;
                }
                let delivery = header("Request-ID").unwrap_or_default().chars().take(64).collect();
                let receipt = Receipt { signature, delivery, expires: now + SENTRY_MEMORY_SECONDS };
                return Ok(Self { preamble: String::new(), receipt });
            }
        };
        let (signature, time) =
            (digest(header(signature)?, &format!("{version}="))?, header(time)?);
        // Twice the skew, so that a call that was slow to arrive cannot outlast its receipt.
        let expires = recent(time, now)? + 2 * i64::from(MOST_SKEW_SECONDS);
        let receipt = Receipt { signature, delivery: String::new(), expires };
        Ok(Self { preamble: format!("{version}:{time}:"), receipt })
    }
}

fn digest(header: &str, prefix: &str) -> Result<[u8; 32], Refusal> {
    let bytes = header.strip_prefix(prefix).and_then(|digits| hex::decode(digits).ok());
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or_else(|| {
        unauthorized(format!("the signature must be {prefix}<64 hexadecimal digits>"))
    })
}

fn recent(time: &str, now: i64) -> Result<i64, Refusal> {
    let is_recent = |time: &i64| time.abs_diff(now) <= u64::from(MOST_SKEW_SECONDS);
    time.parse().ok().filter(is_recent).ok_or_else(|| {
        unauthorized(format!(
            "the timestamp must be in seconds since 1970, and within {MOST_SKEW_SECONDS} of now; \
             check the clock and sign again"
        ))
    })
}

fn unauthorized(why: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, why)
}
