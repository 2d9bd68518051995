//! The queue in Slack.
//!
//! `untold` finds what no message has told yet, `digest` words it with the parts in `blocks`, and
//! the messages go into the store. `outbox` then sends whatever the store holds, through `post`.

mod alarm;
mod blocks;
mod cascades;
mod checkup;
mod digest;
mod notice;
mod outbox;
mod post;
mod rollout;
mod settings;
mod untold;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, anyhow};
use crashlane_schema::{CrashKey, RunId};
use crashlane_store::Store;
use jiff::Timestamp;
use secrecy::SecretString;

use crate::Queue;
pub use notice::Notice;
use post::Route;
use settings::Channel;
pub use settings::SlackSettings;
use untold::Untold;

const BOT_TOKEN: &str = "SLACK_BOT_TOKEN";
const WEBHOOK: &str = "SLACK_WEBHOOK_URL";

/// The ways into a team's Slack. No error, log or stored message holds their secrets.
pub struct Slack {
    settings: SlackSettings,
    /// By the name of their variable.
    secrets: BTreeMap<String, SecretString>,
    /// Between two messages to one channel.
    pub pace: Duration,
    /// For each request.
    pub timeout: Duration,
}

/// What to write about.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// All that is untold, and what still waits for review.
    Digest,
    /// This crash alone. The rest keeps until the next digest.
    Crash(&'a CrashKey),
}

impl Slack {
    /// None unless the digest has somewhere to go.
    pub fn new(settings: &SlackSettings, env: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let names = [BOT_TOKEN, WEBHOOK].into_iter().chain(settings.webhook_variables());
        // An environment file read by Docker or systemd may keep the quotes.
        let read = |name| Some(env(name)?.trim().trim_matches(['"', '\'']).into());
        let slack = Self {
            settings: settings.clone(),
            secrets: names.filter_map(|name| Some((name.to_owned(), read(name)?))).collect(),
            pace: Duration::from_secs(1),
            timeout: Duration::from_secs(20),
        };
        (slack.bot().is_some() || slack.secrets.contains_key(WEBHOOK)).then_some(slack)
    }

    /// Writes the messages about `topic` into the outbox, and sends all that it holds. Returns
    /// what went wrong with Slack; an error is the store's. Only one caller may be at work.
    pub async fn send(
        &self,
        store: &Store,
        topic: Topic<'_>,
        run: &RunId,
        now: Timestamp,
    ) -> Result<Vec<anyhow::Error>> {
        store.announce(run)?;
        let last_overdue = store.unsent()?.last().map(|letter| letter.id);
        // Read first: if a run is at work meanwhile, a fact is at worst told again.
        let history = untold::History::load(store, now)?;
        let queue = Queue::load(store)?;
        let untold = Untold::find(&history, &queue, topic, run);
        store.tell(&untold.facts, &digest::threads(&untold, &queue, self), now)?;
        outbox::deliver(self, store, last_overdue).await
    }

    /// The token, and the digest's channel.
    fn bot(&self) -> Option<(&SecretString, &Channel)> {
        self.secrets.get(BOT_TOKEN).zip(self.settings.channel.as_ref())
    }

    /// The channel that an owner's rules name, if it is not the digest's and can be posted to.
    fn own_channel(&self, written: Option<&str>) -> Option<String> {
        let channel = Channel::try_from(written?.to_owned());
        let warn = |error: &_| tracing::warn!("an owner's `channel` gets nothing: {error}");
        let channel = channel.inspect_err(warn).ok()?;
        let has_route = self.bot().is_some() || self.settings.webhooks.contains_key(&channel);
        (has_route && self.settings.channel.as_ref() != Some(&channel)).then(|| channel.into())
    }

    /// The way to an owner's channel, or to the digest's.
    fn route(&self, channel: Option<&str>) -> Result<Route<'_>> {
        let channel = channel.map(|name| Channel::try_from(name.to_owned())).transpose();
        let channel = channel.map_err(anyhow::Error::msg)?;
        let variable = channel.as_ref().and_then(|channel| self.settings.webhooks.get(channel));
        let variable = match (variable, self.bot(), channel) {
            (Some(variable), ..) => variable.as_str(),
            (None, Some((token, digest)), channel) => {
                let channel = channel.unwrap_or_else(|| digest.clone()).into();
                return Ok(Route::Bot {
                    url: self.settings.api_url.method("chat.postMessage"),
                    token,
                    channel,
                });
            }
            (None, None, None) => WEBHOOK,
            (None, None, Some(_)) => return Err(anyhow!("[slack.webhooks] does not name it")),
        };
        let secret = self.secrets.get(variable).ok_or_else(|| anyhow!("{variable} is not set"))?;
        Route::webhook(variable, secret)
    }
}
