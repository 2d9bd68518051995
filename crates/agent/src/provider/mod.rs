//! Asks a model for the next turn of a conversation.

mod settings;

use anyhow::{Result, ensure};
use async_trait::async_trait;

pub use self::settings::{DefaultNames, ModelSettings, Prices, ProviderKind};
use crate::conversation::{Conversation, Reply};

#[async_trait]
pub trait Provider: Send + Sync {
    /// Has no deadline of its own: the caller drops the future when time is up.
    async fn reply(&self, conversation: &Conversation) -> Result<Reply>;
}

pub struct Model {
    pub name: String,
    /// True when replies are played from files.
    pub recorded: bool,
    pub prices: Prices,
    pub provider: Box<dyn Provider>,
}

/// The provider refused a conversation for its length.
#[derive(Debug, thiserror::Error)]
#[error("the conversation no longer fits the model's context")]
pub struct ContextFull;

/// Chooses the model, without making a request. `None` when nothing names one.
pub fn connect(
    settings: &ModelSettings,
    _env: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<Model>> {
    ensure!(settings.provider.is_none(), "no provider is built in yet");
    Ok(None)
}
