//! One request to a webhook or to the Web API, and what Slack's answer means.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Error, Result, anyhow};
use reqwest::{Client, Response, StatusCode, Url, header::RETRY_AFTER, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::BOT_TOKEN;

/// The Web API repeats the message in its answer.
const LONGEST_ANSWER: usize = 1 << 20;

pub(super) enum Route<'a> {
    Webhook { url: Url, variable: &'a str },
    Bot { url: Url, token: &'a SecretString, channel: String },
}

/// Why a request did not end in a posted message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setback {
    /// Nothing was posted, and a pause may help. Slack may say how long.
    Busy(Option<Duration>),
    /// Nothing was posted, and nothing will be until someone mends the token.
    Token,
    /// The same, for the channel or its webhook.
    Channel,
    /// Slack will never take this message.
    Message,
    /// It may have been posted.
    Doubt,
}

/// If posted, Slack's name for the message. A webhook gives none.
pub(super) type Posted = Result<Option<String>, (Setback, Error)>;

pub(super) fn client(timeout: Duration) -> Result<Client> {
    let client = Client::builder().redirect(redirect::Policy::none());
    Ok(client.connect_timeout(timeout / 2).timeout(timeout).build()?)
}

impl<'a> Route<'a> {
    pub fn webhook(variable: &'a str, secret: &SecretString) -> Result<Self> {
        let url = private_url(secret.expose_secret()).with_context(|| {
            format!("the webhook is not an https URL; {}", check_webhook(variable))
        })?;
        Ok(Self::Webhook { url, variable })
    }

    pub async fn post(&self, client: &Client, mut message: Value, thread: Option<&str>) -> Posted {
        let request = match self {
            Self::Webhook { url, .. } => client.post(url.clone()),
            Self::Bot { url, token, channel } => {
                message["channel"] = channel.as_str().into();
                if let Some(thread) = thread {
                    message["thread_ts"] = thread.into();
                }
                client.post(url.clone()).bearer_auth(token.expose_secret())
            }
        };
        let error = match request.json(&message).send().await {
            Ok(answer) => return self.read(answer).await,
            Err(error) => error.without_url(),
        };
        Err(if error.is_builder() {
            (Setback::Token, anyhow!("{BOT_TOKEN} holds a line break or the like; set it again"))
        } else if error.is_connect() {
            (Setback::Busy(None), anyhow!(error).context("Slack could not be reached"))
        } else {
            (Setback::Doubt, anyhow!(error).context("Slack did not answer"))
        })
    }

    async fn read(&self, answer: Response) -> Posted {
        let (status, pause) = (answer.status(), retry_after(&answer));
        let body = body(answer).await.unwrap_or_default();
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let (is_ok, code) = match self {
            Self::Webhook { .. } => (body.trim() == "ok", body.trim()),
            Self::Bot { .. } => (json["ok"] == true, json["error"].as_str().unwrap_or_default()),
        };
        if is_ok && status.is_success() {
            return Ok(json["ts"].as_str().map(str::to_owned));
        }
        let code = word(code);
        let setback = setback(status, code, pause);
        let way_out = match (setback, self) {
            (Setback::Busy(Some(pause)), _) => {
                format!(", and asks for a pause of {} seconds", pause.as_secs())
            }
            (Setback::Token | Setback::Channel, Self::Webhook { variable, .. }) => {
                format!("; {}", check_webhook(variable))
            }
            (Setback::Channel, Self::Bot { channel, .. }) if status.is_success() => {
                format!("; check that {channel} exists, and invite the bot to it")
            }
            (Setback::Channel, _) => "; check `api_url` under [slack]".to_owned(),
            (Setback::Token, _) => format!("; check {BOT_TOKEN}, which needs the scope chat:write"),
            _ => String::new(),
        };
        let setback = match (setback, self) {
            (Setback::Token, Self::Webhook { .. }) => Setback::Channel,
            _ => setback,
        };
        Err((setback, anyhow!("Slack answered {} {code}{way_out}", status.as_u16())))
    }
}

/// Only Slack's one word is repeated. Any other text may quote the secret.
pub(super) fn word(code: &str) -> &str {
    let is_word = code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if is_word && (1..=64).contains(&code.len()) { code } else { "without `ok`" }
}

fn setback(status: StatusCode, code: &str, pause: Option<Duration>) -> Setback {
    match code {
        _ if status == StatusCode::TOO_MANY_REQUESTS => Setback::Busy(pause),
        "rate_limited" | "ratelimited" | "service_unavailable" => Setback::Busy(pause),
        "not_authed"
        | "invalid_auth"
        | "account_inactive"
        | "token_revoked"
        | "token_expired"
        | "missing_scope"
        | "not_allowed_token_type"
        | "team_access_not_granted" => Setback::Token,
        "channel_not_found" | "not_in_channel" | "is_archived" | "no_permission" => {
            Setback::Channel
        }
        _ if code.starts_with("restricted_action") && !code.contains("thread") => Setback::Channel,
        "invalid_payload"
        | "invalid_blocks"
        | "invalid_blocks_format"
        | "msg_blocks_too_long"
        | "msg_too_long"
        | "no_text"
        | "missing_text_or_fallback_or_attachments"
        | "invalid_arguments" => Setback::Message,
        _ if code.contains("thread") || status == StatusCode::PAYLOAD_TOO_LARGE => Setback::Message,
        _ if status.is_client_error() || status.is_redirection() => Setback::Channel,
        _ => Setback::Doubt,
    }
}

fn check_webhook(variable: &str) -> String {
    format!("check {variable} against the Slack app's Incoming Webhooks page")
}

/// Plain HTTP would show the secret to the network, so it is for this machine alone.
pub(super) fn private_url(address: &str) -> Option<Url> {
    let is_loopback = |host: &str| {
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
    };
    Url::parse(address).ok().filter(|url| match url.scheme() {
        "http" => url.host_str().is_some_and(is_loopback),
        scheme => scheme == "https",
    })
}

fn retry_after(answer: &Response) -> Option<Duration> {
    answer.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

pub(super) async fn body(mut answer: Response) -> Option<String> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await.ok()? {
        body.extend(chunk);
        if body.len() > LONGEST_ANSWER {
            return None;
        }
    }
    String::from_utf8(body).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_never_leaves_the_machine_in_the_clear() {
        for url in ["https://chat.example/a", "http://[::1]/a"] {
            assert!(private_url(url).is_some(), "{url}");
        }
        for url in ["http://chat.example/a", "http://127.0.0.1.example/a", "chat.example/a", ""] {
            assert!(private_url(url).is_none(), "{url}");
        }
    }
}
