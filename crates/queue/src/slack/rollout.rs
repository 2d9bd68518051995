//! Rollouts: a list in the digest, and a message of its own for a halt or the need of one.

use anyhow::Result;
use crashlane_schema::{Payload, Rollout, RolloutState};
use crashlane_store::{Store, Thread};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    Slack,
    blocks::{List, header, messages, paragraph, rich_text, span, styled},
    outbox,
};
use crate::{
    rollout::{account, title, verdict},
    text::{clip, clip_error},
};

/// Under each label. `crashlane rollout` has the rest.
const MOST_LINES: usize = 3;
const LONGEST_LINE: usize = 240;

impl Slack {
    /// As [`Self::send`], for each halt and each release that needs one, if it has not been told.
    pub async fn tell_of_rollouts(
        &self,
        store: &Store,
        now: Timestamp,
    ) -> Result<Vec<anyhow::Error>> {
        let (told, mut facts, mut threads) = (store.told()?, Vec::new(), Vec::new());
        for Payload { body: rollout, .. } in store.open_rollouts()? {
            let halts =
                rollout.moves.iter().filter(|it| it.to.state == RolloutState::Halted).count();
            let (heading, fact) = match rollout.position.state {
                _ if !rollout.is_followed() => continue,
                RolloutState::Halted if halts > 0 => ("⚠ A rollout was halted", "halted"),
                // After such a resume, a person knows of the harm.
                _ if rollout.needs_halt() && !(halts > 0 && rollout.is_overruled) => {
                    ("⚠ A rollout should be halted", "harmful")
                }
                _ => continue,
            };
            let fact = format!("rollout {} {} {fact} {halts}", rollout.app, rollout.key());
            if !told.contains(&fact) {
                let opening = vec![header(heading), rich_text(vec![entry(&rollout)])];
                let messages =
                    messages(&format!("{heading}: {}", rollout.app), opening, Vec::new());
                threads.push(Thread { channel: None, messages });
                facts.push(fact);
            }
        }
        if threads.is_empty() {
            return Ok(Vec::new());
        }
        let last_overdue = store.unsent()?.last().map(|letter| letter.id);
        store.tell(&facts, &threads, now)?;
        outbox::deliver(self, store, last_overdue).await
    }
}

pub(super) fn list(rollouts: &[Payload<Rollout>]) -> List {
    let entries = rollouts.iter().map(|it| entry(&it.body)).collect();
    List { title: format!("Rollouts ({})", rollouts.len()), entries }
}

fn entry(rollout: &Rollout) -> Value {
    let mut details = format!("\nVerdict: {}", verdict(rollout));
    for (label, lines) in account(rollout) {
        for line in lines.iter().take(MOST_LINES) {
            details += &format!("\n{label}: {}", clip_error(line, LONGEST_LINE));
        }
        if let Some(rest @ 1..) = lines.len().checked_sub(MOST_LINES) {
            details += &format!(" (and {rest} more)");
        }
    }
    paragraph(vec![styled("bold", span(&clip(&title(rollout), 160))), span(&details)])
}
