//! Tries each way into Slack, and finds the settings that would do nothing.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, anyhow};
use crashlane_schema::AppName;
use reqwest::Client;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{
    BOT_TOKEN, Slack, SlackSettings, WEBHOOK,
    post::{self, Route, Setback},
    settings::{Channel, handle},
};
use crate::Finding;

const PATIENCE: Duration = Duration::from_secs(10);
const GREETING: &str = "crashlane doctor: this channel can be reached.";
const MEND_NETWORK: &str = "Check this machine's network and proxy, and Slack's status page.";
const MEND_BOT: &str = "Copy the Bot User OAuth Token from the Slack app's OAuth & Permissions page \
                        into SLACK_BOT_TOKEN. It needs the scope chat:write.";

impl SlackSettings {
    /// `channels` are those of the teams' rules. Only with `may_post` does anyone see anything.
    pub async fn examine(
        &self,
        env: &dyn Fn(&str) -> Option<String>,
        channels: &BTreeSet<String>,
        may_post: bool,
    ) -> Vec<Finding> {
        let slack = Slack::new(self, env);
        let report: fn(&'static str, &'static str) -> Finding =
            if slack.is_some() { Finding::warning } else { Finding::failed };
        let mut findings = Vec::from_iter(match (env(BOT_TOKEN), &self.channel) {
            (Some(_), None) => Some(report(
                "SLACK_BOT_TOKEN is set, but is not used, as no channel is named.",
                "Set `channel` under [slack] in crashlane.toml, and invite the bot there.",
            )),
            (None, Some(_)) => Some(report(
                "`channel` under [slack] is not used, as SLACK_BOT_TOKEN is not set.",
                "Set SLACK_BOT_TOKEN where the nightly job runs, or remove `channel`.",
            )),
            (None, None) if slack.is_none() && !self.webhooks.is_empty() => Some(report(
                "[slack.webhooks] is not used, as the digest has nowhere to go.",
                "Set SLACK_WEBHOOK_URL, or SLACK_BOT_TOKEN and `channel` under [slack].",
            )),
            (None, None) if slack.is_none() => Some(Finding::skipped(
                "Neither SLACK_WEBHOOK_URL nor SLACK_BOT_TOKEN is set, so nobody is told.",
            )),
            _ => None,
        });
        if let Some(slack) = slack {
            findings.extend(match post::client(PATIENCE) {
                Ok(client) => slack.try_routes(&client, channels, may_post).await,
                Err(error) => vec![Finding::of_error(&error, "Install ca-certificates.")],
            });
        }
        findings
    }

    /// The names under `[slack.mentions]` that stand for nobody.
    pub fn examine_mentions(
        &self,
        apps: &[&AppName],
        owners: Option<&BTreeSet<String>>,
    ) -> Finding {
        let mentions = &self.mentions;
        let known: BTreeSet<_> = owners.into_iter().flatten().map(|name| handle(name)).collect();
        let no_app = mentions.apps.keys().filter(|app| !apps.contains(app));
        let no_owner = mentions.owners.keys().filter(|name| !known.contains(&handle(name)));
        let idle: Vec<_> = (no_app.map(|app| format!("there is no app `{app}`")))
            .chain(no_owner.filter(|_| owners.is_some()).map(|it| format!("`{it}` owns nothing")))
            .collect();
        if !idle.is_empty() {
            Finding::warning(
                format!("Some of [slack.mentions] is never used: {}.", idle.join("; ")),
                "Spell each owner as CODEOWNERS or the team's rules do, and each app as its table.",
            )
        } else if mentions.apps.is_empty() && mentions.owners.is_empty() {
            Finding::skipped("[slack.mentions] names nobody.")
        } else if owners.is_none() && !mentions.owners.is_empty() {
            Finding::skipped("Its names can be judged only once every app's owners have been read.")
        } else {
            Finding::ok("Each name under [slack.mentions] is an owner or an app.")
        }
    }
}

impl Slack {
    async fn try_routes(
        &self,
        client: &Client,
        written: &BTreeSet<String>,
        may_post: bool,
    ) -> Vec<Finding> {
        let (mut findings, mut has_bot) = (Vec::new(), false);
        if let Some((token, _)) = self.bot() {
            let name = self.bot_name(client, token).await;
            has_bot = name.is_ok();
            findings.push(match name {
                Ok(name) => Finding::ok("Slack accepts SLACK_BOT_TOKEN.").by(Some(name)),
                Err(error) if error.is::<reqwest::Error>() => {
                    Finding::of_error(&error, MEND_NETWORK)
                }
                Err(error) => Finding::of_error(&error, MEND_BOT),
            });
        }
        let mut channels: BTreeSet<_> = self.settings.webhooks.keys().cloned().collect();
        for name in written {
            match Channel::try_from(name.clone()) {
                Ok(channel) if self.bot().is_some() || channels.contains(&channel) => {
                    channels.insert(channel);
                }
                Ok(channel) if self.settings.channel.as_ref() == Some(&channel) => {}
                _ => findings.push(Finding::warning(
                    format!("The team's rules name the channel {name}, which gets nothing."),
                    "Write it like \"#checkout\", and give it a line under [slack.webhooks] or use a bot.",
                )),
            }
        }
        channels.retain(|channel| self.bot().is_none_or(|(_, digest)| digest != channel));

        let (mut untried, mut is_silent) = (Vec::new(), false);
        for channel in [None].into_iter().chain(channels.into_iter().map(String::from).map(Some)) {
            let route = self.route(channel.as_deref());
            let name = match &route {
                Ok(Route::Bot { channel, .. }) => channel.clone(),
                _ => channel.unwrap_or_else(|| "the digest's channel".to_owned()),
            };
            let remedy = match &route {
                Ok(Route::Bot { .. }) => format!("In {name}, type /invite and choose the bot."),
                _ => format!(
                    "Copy the address for {name} from the Slack app's Incoming Webhooks page into \
                     its variable, such as {WEBHOOK}."
                ),
            };
            let route = match route {
                Ok(Route::Bot { .. }) if !(may_post && has_bot) => {
                    untried.push(name);
                    continue;
                }
                Ok(_) if is_silent => {
                    findings
                        .push(Finding::skipped(format!("{name}: Slack did not answer before.")));
                    continue;
                }
                Ok(route) => route,
                Err(error) => {
                    findings.push(Finding::of_error(&error.context(name), remedy));
                    continue;
                }
            };
            // A webhook that exists refuses an empty message, and any other is refused itself.
            let message = if may_post { json!({ "text": GREETING }) } else { json!({}) };
            findings.push(match route.post(client, message, None).await {
                Ok(_) if may_post => Finding::ok(format!("Posted a line to {name}.")),
                Err((Setback::Message, _)) if !may_post => {
                    Finding::ok(format!("Slack knows the webhook of {name}. Nothing was posted."))
                }
                Ok(_) => Finding::failed(
                    format!("The webhook of {name} took an empty message, which Slack never does."),
                    remedy,
                ),
                Err((Setback::Busy(_) | Setback::Doubt, error)) => {
                    is_silent = true;
                    Finding::of_error(&error.context(name), MEND_NETWORK)
                }
                Err((Setback::Token, error)) => Finding::of_error(&error.context(name), MEND_BOT),
                Err((_, error)) => Finding::of_error(&error.context(name), remedy),
            });
        }
        if has_bot && !untried.is_empty() {
            findings.push(Finding::skipped(format!(
                "Only a post shows whether the bot is in {}; add --post to send one.",
                untried.join(", ")
            )));
        }
        findings
    }

    async fn bot_name(&self, client: &Client, token: &SecretString) -> Result<String> {
        let request = client.post(self.settings.api_url.method("auth.test"));
        let answer = request.bearer_auth(token.expose_secret()).send().await;
        let answer =
            answer.map_err(|it| anyhow!(it.without_url()).context("Slack could not be reached"))?;
        let scopes = answer.headers().get("x-oauth-scopes").and_then(|it| it.to_str().ok());
        let lacks_scope =
            scopes.is_some_and(|it| !it.split(',').any(|it| it.trim() == "chat:write"));
        let status = answer.status().as_u16();
        let body = post::body(answer).await.unwrap_or_default();
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let text = |field: &str| json[field].as_str().unwrap_or_default();
        anyhow::ensure!(
            json["ok"] == true,
            "Slack answered {status} {}",
            post::word(text("error"))
        );
        anyhow::ensure!(!lacks_scope, "{BOT_TOKEN} lacks the scope chat:write");
        Ok(format!("{} in {}", text("user"), text("team")))
    }
}
