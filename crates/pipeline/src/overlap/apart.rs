//! Talks to the model on a thread of its own, so that no checkout delays or times out a request.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use crashlane_agent::{
    conversation::{Conversation, Reply},
    provider::{Model, Provider},
};
use tokio::{
    runtime::{Builder, Runtime},
    task::JoinSet,
};
use tracing::Instrument;

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

struct Apart(Arc<dyn Provider>);

pub(crate) fn apart(model: Model) -> Model {
    Model { provider: Box::new(Apart(model.provider.into())), ..model }
}

#[async_trait]
impl Provider for Apart {
    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        let runtime =
            RUNTIME.as_ref().map_err(|error| anyhow!("cannot start a thread: {error}"))?;
        let (provider, conversation) = (Arc::clone(&self.0), conversation.clone());
        let request = async move { provider.reply(&conversation).await };
        // Dropping a set ends its request.
        let mut requests = JoinSet::new();
        requests.spawn_on(request.in_current_span(), runtime.handle());
        requests.join_all().await.remove(0)
    }

    fn identity(&self) -> Option<String> {
        self.0.identity()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Broken;

    #[async_trait]
    impl Provider for Broken {
        async fn reply(&self, _: &Conversation) -> Result<Reply> {
            panic!("a bug in a provider")
        }
    }

    #[tokio::test]
    #[should_panic(expected = "a bug in a provider")]
    async fn a_panic_on_the_models_thread_is_one_of_the_run() {
        let (subject, agent, system, tools, turns, inherited) = Default::default();
        let conversation = Conversation { subject, agent, system, tools, turns, inherited };
        let _ = Apart(Arc::new(Broken)).reply(&conversation).await;
    }
}
