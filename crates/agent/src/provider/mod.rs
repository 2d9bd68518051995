//! Asks a model for the next turn of a conversation.
//!
//! Each wire format is spoken directly. Providers attach opaque reasoning state to a turn and
//! refuse the next request if it comes back changed, so turns are kept as the JSON that was sent.

mod anthropic;
mod chat;
mod dialect;
mod endpoint;
mod failure;
mod greeting;
mod recording;
mod responses;
mod settings;

use anyhow::{Context, Result};
use async_trait::async_trait;

use self::{
    dialect::Options,
    endpoint::{Api, Endpoint},
    recording::{Player, Recorder},
};
pub(crate) use self::{
    dialect::count,
    failure::{tells_of_account, tells_of_outage},
};
pub use self::{
    greeting::Greeting,
    settings::{DefaultNames, ModelSettings, Prices, ProviderKind},
};
use crate::conversation::{Conversation, Reply};

#[async_trait]
pub trait Provider: Send + Sync {
    /// Has no deadline of its own: the caller drops the future when time is up.
    async fn reply(&self, conversation: &Conversation) -> Result<Reply>;

    /// Whose key it sends, and where. It holds no secret.
    fn identity(&self) -> Option<String> {
        None
    }
}

pub struct Model {
    pub name: String,
    /// True when replies are played from files.
    pub recorded: bool,
    pub prices: Prices,
    pub provider: Box<dyn Provider>,
}

impl Model {
    /// One that is known by name alone, for a replay that takes its replies from the journal.
    pub fn out_of_reach(name: String, recorded: bool, prices: Prices) -> Self {
        Self { name, recorded, prices, provider: Box::new(OutOfReach) }
    }
}

struct OutOfReach;

#[async_trait]
impl Provider for OutOfReach {
    async fn reply(&self, _: &Conversation) -> Result<Reply> {
        anyhow::bail!(NO_MODEL)
    }
}

pub const NO_MODEL: &str = "no model: set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL";

/// The provider refused a conversation for its length.
#[derive(Debug, thiserror::Error)]
#[error("the conversation no longer fits the model's context")]
pub struct ContextFull;

/// Chooses the model, without making a request. `None` when nothing names one.
pub fn connect(
    settings: &ModelSettings,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<Model>> {
    settings.check()?;
    // A secret pasted into a CI setting often ends in a line break.
    let env = |name: &str| Some(env(name)?.trim().to_owned()).filter(|value| !value.is_empty());
    let Some(kind) = settings.provider.or_else(|| implied_provider(&env)) else {
        return Ok(None);
    };

    let name = settings.name.as_deref().unwrap_or(match kind {
        ProviderKind::Anthropic => &settings.default_names.anthropic,
        ProviderKind::Openai | ProviderKind::OpenaiCompatible => &settings.default_names.openai,
        ProviderKind::Recorded => "recorded",
    });
    let options = Options {
        model: name.to_owned(),
        effort: settings.effort.clone(),
        max_output_tokens: settings.max_output_tokens,
    };
    let endpoint = |api: &'static Api| Endpoint::new(api, settings.base_url.as_deref(), &env);
    let mut provider: Box<dyn Provider> = match kind {
        ProviderKind::Anthropic => {
            Box::new(anthropic::Messages { endpoint: endpoint(&anthropic::API)?, options })
        }
        ProviderKind::Openai => {
            Box::new(responses::Responses { endpoint: endpoint(&responses::API)?, options })
        }
        ProviderKind::OpenaiCompatible => Box::new(chat::Chat::new(endpoint(&chat::API)?, options)),
        ProviderKind::Recorded => {
            let folder = settings.recordings.clone().context(
                "model.provider is \"recorded\": set model.recordings to the folder to play",
            )?;
            Box::new(Player { folder })
        }
    };

    let recorded = kind == ProviderKind::Recorded;
    if !recorded && let Some(folder) = settings.record_to.clone() {
        provider = Box::new(Recorder { live: provider, model: name.to_owned(), folder });
    }
    Ok(Some(Model { name: name.to_owned(), recorded, prices: settings.prices, provider }))
}

/// An address is more deliberate than a key, which may be in the environment for another tool.
fn implied_provider(env: &dyn Fn(&str) -> Option<String>) -> Option<ProviderKind> {
    [
        (chat::API.address_variable, ProviderKind::OpenaiCompatible),
        (anthropic::API.key_variable, ProviderKind::Anthropic),
        (responses::API.key_variable, ProviderKind::Openai),
    ]
    .into_iter()
    .find_map(|(variable, kind)| env(variable).map(|_| kind))
}
