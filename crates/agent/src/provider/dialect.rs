//! What the three wire formats have in common.

use anyhow::{Result, ensure};
use crashlane_schema::Tokens;
use serde::Deserialize;
use serde_json::Value;

/// Goes back in place of a turn that said nothing, which providers send but do not accept.
pub const SILENCE: &str = "…";

/// What every request says, whatever the conversation.
pub struct Options {
    pub model: String,
    pub effort: Option<String>,
    pub max_output_tokens: u32,
}

/// Reads a typed view of a JSON object. An error names the field.
pub fn view<'a, T: Deserialize<'a>>(json: &'a Value) -> Result<T> {
    // serde would otherwise fill a struct's fields from an array.
    ensure!(json.is_object(), "expected a JSON object");
    Ok(serde_path_to_error::deserialize(json)?)
}

/// For a call that came without an id. Unique within a conversation.
pub fn call_id(reply: usize, call: usize) -> String {
    format!("call_{reply}_{call}")
}

/// A turn's blocks without the reasoning that it ends in when it is cut short: providers accept
/// reasoning only together with what it led to.
pub fn without_unfinished_reasoning<'a>(blocks: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let is_reasoning = |block: &Value| {
        matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking" | "reasoning"))
    };
    let mut blocks: Vec<Value> = blocks.cloned().collect();
    while blocks.pop_if(|block| is_reasoning(block)).is_some() {}
    blocks
}

/// A count that a server may leave out or send as null.
pub fn count(json: &Value) -> u64 {
    json.as_u64().unwrap_or(0)
}

/// Splits OpenAI's count of the whole prompt, which includes what `details` says was cached.
pub fn openai_tokens(prompt: u64, details: &Value, output: u64) -> Tokens {
    let cache_read = count(&details["cached_tokens"]).min(prompt);
    let cache_write = count(&details["cache_write_tokens"]).min(prompt - cache_read);
    Tokens { input: prompt - cache_read - cache_write, cache_read, cache_write, output }
}
