//! The morning digest in Slack: `digest` words it, and `webhook` delivers it.

mod digest;
mod webhook;

use anyhow::{Context, Result};
use secrecy::SecretString;

use crate::Queue;

/// Posts one digest through an incoming webhook. No error or log holds the webhook's URL.
pub async fn send_to_slack(queue: &Queue, webhook: &SecretString) -> Result<()> {
    let posted = webhook::post(webhook, &digest::digest(queue), webhook::PATIENCE).await;
    posted.context("cannot send the queue to Slack (`crashlane queue` still shows it)")
}
