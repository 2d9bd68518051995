//! Saying that a run has stopped. It goes round the outbox, since the store may be the cause.

use std::time::Duration;

use anyhow::Result;
use crashlane_schema::RunId;
use serde_json::json;

use super::{
    Slack,
    post::{Setback, client},
};
use crate::clip;

/// Whatever has sent SIGTERM will not wait long.
const PATIENCE: Duration = Duration::from_secs(5);

impl Slack {
    pub async fn tell_of_stop(&self, run: &RunId, cause: &str) -> Result<()> {
        let lead = format!("crashlane's run {run} stopped before its end.");
        let section = |text: &str| json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } });
        let blocks = [section(&lead), section(&format!("Cause: {}", clip(cause, 1000)))];
        let message =
            json!({ "text": lead, "blocks": blocks, "unfurl_links": false, "unfurl_media": false });
        let (route, client) = (self.route(None)?, client(PATIENCE)?);
        let mut posted = route.post(&client, message.clone(), None).await;
        // The digest may have gone out a moment ago.
        if let Err((Setback::Busy(Some(pause)), _)) = posted
            && pause < PATIENCE
        {
            tokio::time::sleep(pause).await;
            posted = route.post(&client, message, None).await;
        }
        posted.map(drop).map_err(|(_, error)| error)
    }
}
