//! Telling Slack, if it is set up. What goes wrong there is a failure of the run, and loses nothing.

use std::{fs::File, path::Path};

use anyhow::Result;
use crashlane_queue::{Notice, Slack, Topic};
use crashlane_schema::{RunId, Stage};

use crate::{
    Assets, Pipeline, Run,
    config::{FILE, slack_settings},
    env,
    pipeline::failure,
};

/// Tells the Slack of the configuration in `folder`, if it has one, that a run cannot go on.
pub async fn tell_of_stop(folder: &Path, assets: &Assets, run: &RunId, cause: &str) -> Result<()> {
    match Slack::new(&slack_settings(folder, assets)?, &env) {
        Some(slack) => slack.tell_of_stop(run, cause).await,
        None => Ok(()),
    }
}

impl Pipeline {
    /// Sends the digest, and whatever earlier runs could not send.
    pub async fn send_queue(&self, run: &Run) -> Result<()> {
        self.tell_slack(run, Topic::Digest).await
    }

    pub(crate) async fn tell_slack(&self, run: &Run, topic: Topic<'_>) -> Result<()> {
        let Some(slack) = self.slack() else {
            if env("SLACK_BOT_TOKEN").is_some() {
                tracing::warn!(
                    "SLACK_BOT_TOKEN is not used: set `channel` under [slack] in {FILE}"
                );
            }
            return Ok(());
        };
        self.as_only_sender(run, slack.send(&self.store, topic, &run.id, run.time)).await
    }

    pub(crate) async fn notify(&self, run: &Run, notice: &Notice) -> Result<()> {
        let Some(slack) = self.slack() else { return Ok(()) };
        self.as_only_sender(run, slack.notify(&self.store, notice, run.time)).await
    }

    pub(crate) async fn tell_of_rollouts(&self, run: &Run) -> Result<()> {
        let Some(slack) = self.slack() else { return Ok(()) };
        self.as_only_sender(run, slack.tell_of_rollouts(&self.store, run.time)).await
    }

    async fn as_only_sender(
        &self,
        run: &Run,
        send: impl Future<Output = Result<Vec<anyhow::Error>>>,
    ) -> Result<()> {
        // Not the run's lock, which `stage queue` does not hold.
        let one_sender = File::create(self.config.state_folder().join("slack.lock"))?;
        one_sender.lock()?;
        let problems = send.await?;
        let record = |error| self.record(run, &failure(Stage::Queue, None, None, error));
        problems.iter().try_for_each(record)
    }

    /// Called before a run does any work, so that a later one tells of it if it is killed.
    pub(crate) fn announce(&self, run: &RunId) -> Result<()> {
        self.slack().map_or(Ok(()), |_| self.store.announce(run))
    }

    fn slack(&self) -> Option<Slack> {
        Slack::new(&self.config.settings.slack, &env)
    }
}
