//! An answer to a request that brought no news of a crash.

use anyhow::Result;
use crashlane_store::{Store, Thread};
use jiff::Timestamp;

use super::{
    Slack,
    blocks::{header, linked, messages, paragraph, rich_text, span},
    outbox,
};
use crate::text::clip;

const LONGEST_TEXT: usize = 1500;

pub struct Notice {
    pub title: &'static str,
    pub text: String,
    pub pull_request: Option<String>,
}

impl Slack {
    /// As [`Self::send`], with one message to the digest's channel.
    pub async fn notify(
        &self,
        store: &Store,
        Notice { title, text, pull_request }: &Notice,
        now: Timestamp,
    ) -> Result<Vec<anyhow::Error>> {
        let last_overdue = store.unsent()?.last().map(|letter| letter.id);
        let mut parts = vec![paragraph(vec![span(&clip(text, LONGEST_TEXT))])];
        let link = pull_request.as_ref().and_then(|url| linked(span("Pull request"), url));
        parts.extend(link.map(|link| paragraph(vec![link])));
        let messages = messages(title, vec![header(title), rich_text(parts)], Vec::new());
        store.tell(&[], &[Thread { channel: None, messages }], now)?;
        outbox::deliver(self, store, last_overdue).await
    }
}
