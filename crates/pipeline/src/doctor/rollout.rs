//! The store that an app's releases are followed in.

use std::time::Duration;

use crashlane_queue::{Finding, Need};
use crashlane_rollout::RolloutSettings;

use super::notes::{Subject, failure};
use crate::{env, rollout::connect};

/// Play takes five requests.
const PATIENCE: Duration = Duration::from_secs(45);

pub async fn examine(subject: &Subject<'_>) {
    let Some(settings) = &subject.app.rollout else { return };
    let identity = match settings {
        RolloutSettings::Play(_) => crashlane_fetcher::google_identity(settings.key_file(), &env),
        RolloutSettings::AppStore(it) => format!("the key {}", it.key_id),
    };
    let question = async { connect(settings)?.examine().await };
    let finding = match subject.notes.ask(settings.api_url(), PATIENCE, question).await {
        Ok(found) => Finding::ok(found),
        Err(error) => {
            let name = subject.name;
            failure(
                &error,
                &format!("Correct [apps.{name}.rollout], or the rights of its credentials."),
            )
        }
    };
    subject.add(Need::Rollout, finding.by(Some(identity)));
}
