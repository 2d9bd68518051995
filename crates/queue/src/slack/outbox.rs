//! Sends the stored messages, each channel's in order, at least once.
//!
//! Slack has no idempotency key. A message that may have been posted is sent again, and says so.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use anyhow::{Error, Result};
use crashlane_store::{Letter, LetterId, Store};
use reqwest::Client;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Slack,
    blocks::{as_text, with_note},
    post::{Posted, Setback, client},
};
use crate::wording::count;

const ATTEMPTS: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// From this many doubtful requests, a message no longer holds up those behind it.
const DOUBTS_TO_PASS: u32 = 4;
const DOUBTS_TO_ABANDON: u32 = 10;

struct Delivery<'a> {
    slack: &'a Slack,
    store: &'a Store,
    client: Client,
    /// Letters up to this one were left by an earlier delivery.
    last_overdue: Option<LetterId>,
    next_turn: HashMap<Option<String>, Instant>,
    /// The channels that must wait for the next delivery: why, and with how many messages.
    stopped: BTreeMap<Option<String>, (Error, usize)>,
    /// The owners' channels that take nothing, and why.
    closed: BTreeMap<String, Error>,
    problems: Vec<Error>,
}

/// Returns what went wrong with Slack.
pub(super) async fn deliver(
    slack: &Slack,
    store: &Store,
    last_overdue: Option<LetterId>,
) -> Result<Vec<Error>> {
    let mut delivery = Delivery {
        slack,
        store,
        client: client(slack.timeout)?,
        last_overdue,
        next_turn: HashMap::new(),
        stopped: BTreeMap::new(),
        closed: BTreeMap::new(),
        problems: Vec::new(),
    };
    for letter in store.unsent()? {
        delivery.settle(letter).await?;
    }
    let stopped = delivery.stopped.into_iter().map(|(channel, (error, kept))| {
        let (kept, place) = (count(kept, "message", "messages"), place(channel.as_deref()));
        error.context(format!("{kept} for {place} will be sent by the next run"))
    });
    let closed = delivery.closed.into_iter().map(|(channel, error)| {
        error.context(format!("cannot post to {channel}, so its messages go to {}", place(None)))
    });
    Ok(stopped.chain(closed).chain(delivery.problems).collect())
}

fn place(channel: Option<&str>) -> &str {
    channel.unwrap_or("the digest's channel")
}

impl Delivery<'_> {
    /// Sends a letter, keeps it for later, or gives it up.
    async fn settle(&mut self, mut letter: Letter) -> Result<()> {
        let mut is_plain = false;
        loop {
            if let Some((channel, why)) =
                letter.channel.as_ref().and_then(|channel| self.closed.get_key_value(channel))
            {
                let note = format!("This was meant for {channel}: {why}.");
                (letter.message, letter.channel) = (with_note(letter.message, &note), None);
                self.store.amend(&letter)?;
            }
            if let Some((_, kept)) = self.stopped.get_mut(&letter.channel) {
                *kept += 1;
                return Ok(());
            }
            let (setback, error) = match self.persist(&mut letter, is_plain).await? {
                Ok(ts) => return self.store.mark_sent(letter.id, ts.as_deref()),
                Err(failed) => failed,
            };
            let place = place(letter.channel.as_deref());
            match (setback, &letter.channel) {
                (Setback::Channel, Some(channel)) => {
                    self.closed.insert(channel.clone(), error);
                }
                (Setback::Message, _) if !is_plain => {
                    tracing::warn!("{error:#}; sending the message as plain text");
                    is_plain = true;
                }
                (Setback::Doubt, _)
                    if (DOUBTS_TO_PASS..DOUBTS_TO_ABANDON).contains(&letter.doubts) =>
                {
                    let context =
                        format!("a message for {place} keeps failing, so others go first");
                    self.problems.push(error.context(context));
                    return Ok(());
                }
                _ if setback == Setback::Message || letter.doubts >= DOUBTS_TO_ABANDON => {
                    self.problems.push(error.context(format!(
                        "gave up a message for {place}; `crashlane queue` still shows its crashes"
                    )));
                    return self.store.abandon(letter.id);
                }
                _ => {
                    self.stopped.insert(letter.channel.clone(), (error, 0));
                }
            }
        }
    }

    /// Posts a letter, and again while that may soon help.
    async fn persist(&mut self, letter: &mut Letter, is_plain: bool) -> Result<Posted> {
        let (mut attempt, doubts_before) = (1, letter.doubts);
        loop {
            let posted = self.post(letter, is_plain).await?;
            let usual = self.slack.pace * attempt;
            let (pause, error) = match &posted {
                Err((Setback::Busy(asked), error)) => (asked.unwrap_or(usual), error),
                // Each repeat may be a duplicate, so there is one at most.
                Err((Setback::Doubt, error))
                    if letter.doubts == doubts_before + 1 && letter.doubts < DOUBTS_TO_PASS =>
                {
                    (usual, error)
                }
                _ => return Ok(posted),
            };
            if attempt == ATTEMPTS || pause > LONGEST_PAUSE {
                return Ok(posted);
            }
            tracing::warn!("{error}; trying again in {} s", pause.as_secs());
            sleep(pause).await;
            attempt += 1;
        }
    }

    async fn post(&mut self, letter: &mut Letter, is_plain: bool) -> Result<Posted> {
        let route = match self.slack.route(letter.channel.as_deref()) {
            Ok(route) => route,
            Err(error) => return Ok(Err((Setback::Channel, error))),
        };
        let mut message = letter.message.clone();
        if letter.doubts > 0 {
            message = with_note(message, "Slack did not confirm this, so it may be a repeat.");
        }
        if Some(letter.id) <= self.last_overdue {
            let written = letter.written.strftime("%Y-%m-%d %H:%M UTC");
            message = with_note(message, &format!("Late: this is from the run of {written}."));
        }
        let (message, thread) = match is_plain {
            true => (as_text(&message), None),
            false => (message, self.store.thread_of(letter.id)?),
        };
        if let Some(turn) = self.next_turn.get(&letter.channel) {
            sleep_until(*turn).await;
        }

        // Counted beforehand, in case this process is killed before it can mark the letter.
        letter.doubts += 1;
        self.store.amend(letter)?;
        let posted = route.post(&self.client, message, thread.as_deref()).await;
        self.next_turn.insert(letter.channel.clone(), Instant::now() + self.slack.pace);
        if matches!(posted, Err((setback, _)) if setback != Setback::Doubt) {
            letter.doubts -= 1;
            self.store.amend(letter)?;
        }
        Ok(posted)
    }
}
