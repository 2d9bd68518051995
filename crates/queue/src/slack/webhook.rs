//! Posts to an incoming webhook, at most once.
//!
//! A webhook has no idempotency key, so a request is repeated only if Slack cannot have acted on
//! it.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Client, Response, StatusCode, Url, header::RETRY_AFTER, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) struct Patience {
    attempts: u32,
    timeout: Duration,
    /// Between attempts, unless Slack says how long.
    pause: Duration,
    longest_pause: Duration,
}

pub(super) const PATIENCE: Patience = Patience {
    attempts: 4,
    timeout: Duration::from_secs(20),
    pause: Duration::from_secs(1),
    longest_pause: Duration::from_secs(60),
};

const MAY_HAVE_ARRIVED: &str = "the message may have arrived, so it was not sent again";
const WAY_OUT: &str = "check SLACK_WEBHOOK_URL against the Slack app's Incoming Webhooks page";

pub(super) async fn post(
    webhook: &SecretString,
    message: &Value,
    patience: Patience,
) -> Result<()> {
    let url = address(webhook)?;
    let client = Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(patience.timeout / 2)
        .timeout(patience.timeout)
        .build()?;
    let mut attempt = 1;
    loop {
        let (problem, asked_pause) = match client.post(url.clone()).json(message).send().await {
            Ok(answer) if answer.status() == StatusCode::TOO_MANY_REQUESTS => {
                (anyhow!("Slack is limiting this webhook's rate"), retry_after(&answer))
            }
            Ok(answer) => return accepted(answer).await,
            Err(error) if error.is_connect() => {
                (anyhow!(error.without_url()).context("Slack could not be reached"), None)
            }
            Err(error) => {
                let context = format!("Slack did not answer; {MAY_HAVE_ARRIVED}");
                return Err(error.without_url()).context(context);
            }
        };
        let pause = asked_pause.unwrap_or(patience.pause * attempt);
        if pause > patience.longest_pause {
            bail!("{problem}, and asks for a pause of {} seconds", pause.as_secs());
        }
        if attempt == patience.attempts {
            return Err(problem.context(format!("gave up after {attempt} attempts")));
        }
        tracing::warn!("{problem}; trying again in {} s", pause.as_secs());
        tokio::time::sleep(pause).await;
        attempt += 1;
    }
}

/// Plain HTTP would show the secret to the network, so it is for this machine alone.
fn address(webhook: &SecretString) -> Result<Url> {
    let is_loopback = |host: &str| {
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
    };
    let is_private = |url: &Url| match url.scheme() {
        "http" => url.host_str().is_some_and(is_loopback),
        scheme => scheme == "https",
    };
    // An environment file read by Docker or systemd may keep the quotes.
    let url = Url::parse(webhook.expose_secret().trim().trim_matches(['"', '\''])).ok();
    url.filter(is_private).with_context(|| format!("the webhook is not an https URL; {WAY_OUT}"))
}

fn retry_after(answer: &Response) -> Option<Duration> {
    answer.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

async fn accepted(answer: Response) -> Result<()> {
    let status = answer.status();
    let code = answer_code(answer).await;
    let said = format!("{} {}", status.as_u16(), code.as_deref().unwrap_or("without `ok`"));
    if status.is_success() && code.as_deref() == Some("ok") {
        Ok(())
    } else if status.is_server_error() {
        bail!("Slack answered {said}; {MAY_HAVE_ARRIVED}")
    } else {
        bail!("Slack answered {said}; {WAY_OUT}")
    }
}

/// Slack's one word, such as `no_service`. Any other body is dropped: it may quote the URL.
async fn answer_code(mut answer: Response) -> Option<String> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await.ok()? {
        body.extend(chunk);
        if body.len() > 64 {
            return None;
        }
    }
    let code = str::from_utf8(&body).ok()?.trim();
    let is_word = code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    (is_word && !code.is_empty()).then(|| code.to_owned())
}

#[cfg(test)]
mod tests {
    use crashlane_testkit::slack::{FakeSlack, Fault, WEBHOOK_SECRET};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_time_out_is_reported_without_the_url_and_never_sent_twice() {
        let slack = FakeSlack::start();
        slack.fail_next(Fault::HangAfterPosting);
        let patience = Patience { timeout: Duration::from_secs(1), ..PATIENCE };
        let error = post(&slack.url().into(), &json!({"text": "hi"}), patience).await.unwrap_err();
        assert!(format!("{error:#}").contains("timed out"), "{error:#}");
        assert!(!format!("{error:#?}").contains(WEBHOOK_SECRET));
        assert!(slack.messages().len() <= 1);
    }

    #[tokio::test]
    async fn a_connection_that_fails_is_tried_again_and_reported_without_the_url() {
        let slack = FakeSlack::start();
        // The fake speaks no TLS, so every handshake fails.
        let url = slack.url().replace("http:", "https:").into();
        let patience = Patience { pause: Duration::ZERO, ..PATIENCE };
        let error = post(&url, &json!({"text": "hi"}), patience).await.unwrap_err();
        let expected = "gave up after 4 attempts: Slack could not be reached";
        assert!(format!("{error:#}").starts_with(expected), "{error:#}");
        assert!(!format!("{error:#?}").contains(WEBHOOK_SECRET));
    }

    #[test]
    fn the_secret_never_leaves_the_machine_in_the_clear() {
        let is_accepted = |url: &str| address(&url.into()).is_ok();
        for url in ["https://chat.example/a", " \"https://chat.example/a\"\r\n", "http://[::1]/a"] {
            assert!(is_accepted(url), "{url}");
        }
        for url in ["http://chat.example/a", "http://127.0.0.1.example/a", "chat.example/a", ""] {
            assert!(!is_accepted(url), "{url}");
        }
    }
}
