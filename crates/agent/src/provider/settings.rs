//! The `[model]` table of the configuration. Keys come from the environment, never from here.

use std::path::PathBuf;

use anyhow::{Result, ensure};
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
