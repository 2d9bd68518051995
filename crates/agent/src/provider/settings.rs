//! The `[model]` table of the configuration. Keys come from the environment, never from here.

use std::path::PathBuf;

use crashlane_schema::Tokens;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// When absent, the environment decides.
    pub provider: Option<ProviderKind>,
    pub name: Option<String>,
    /// Overrides the address of any provider.
    pub base_url: Option<String>,
    /// Passed through, since each provider has its own levels and changes them often.
    pub effort: Option<String>,
    /// For one reply, reasoning included.
    pub max_output_tokens: u32,
    /// The folder that the `recorded` provider plays.
    pub recordings: Option<PathBuf>,
    /// A folder to which every live reply is also written.
    pub record_to: Option<PathBuf>,
    pub default_names: DefaultNames,
    pub prices: Prices,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProviderKind {
    Anthropic,
    Openai,
    OpenaiCompatible,
    Recorded,
}

/// The model to ask when [`ModelSettings::name`] is absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DefaultNames {
    pub anthropic: String,
    pub openai: String,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl Prices {
    pub fn usd(&self, tokens: Tokens) -> f64 {
        let millionths = tokens.input as f64 * self.input
            + tokens.cache_read as f64 * self.cache_read
            + tokens.cache_write as f64 * self.cache_write
            + tokens.output as f64 * self.output;
        millionths / 1e6
    }
}
