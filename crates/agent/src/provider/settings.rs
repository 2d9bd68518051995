//! The `[model]` table of the configuration. Keys come from the environment, never from here.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use crashlane_schema::Tokens;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// Whose API is asked. When absent, the environment decides.
    pub provider: Option<ProviderKind>,
    /// The model to ask. Set `prices` with it.
    pub name: Option<String>,
    /// Overrides the address of any provider.
    pub base_url: Option<String>,
    /// Reasoning effort. It is passed on as written, since each provider has its own levels.
    pub effort: Option<String>,
    /// The cap on one reply, reasoning included.
    #[schemars(range(min = 1))]
    pub max_output_tokens: u32,
    /// The folder that the `recorded` provider plays.
    pub recordings: Option<PathBuf>,
    /// A folder to which every live reply is also written.
    pub record_to: Option<PathBuf>,
    pub default_names: DefaultNames,
    pub prices: Prices,
}

impl ModelSettings {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.max_output_tokens > 0, "model.max_output_tokens must be at least 1");
        // TOML can spell `nan`, which like a negative price would switch the spend limit off.
        let Prices { input, cache_read, cache_write, output } = self.prices;
        ensure!(
            [input, cache_read, cache_write, output].iter().all(|p| p.is_finite() && *p >= 0.0),
            "each of model.prices must be 0 or more, in US dollars per million tokens"
        );
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProviderKind {
    Anthropic,
    Openai,
    OpenaiCompatible,
    Recorded,
}

/// The model to ask when `name` is absent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DefaultNames {
    /// For the `anthropic` provider.
    pub anthropic: String,
    /// For `openai` and `openai-compatible`.
    pub openai: String,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// Dollars for a million tokens of input.
    #[schemars(range(min = 0))]
    pub input: f64,
    /// Dollars for a million tokens read from the cache.
    #[schemars(range(min = 0))]
    pub cache_read: f64,
    /// Dollars for a million tokens written to the cache.
    #[schemars(range(min = 0))]
    pub cache_write: f64,
    /// Dollars for a million tokens of output.
    #[schemars(range(min = 0))]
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
