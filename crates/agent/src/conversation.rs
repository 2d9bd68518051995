//! A conversation in no provider's dialect. It only ever grows.

use crashlane_schema::Tokens;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize)]
pub struct Conversation {
    /// `APP/CRASH-ID`. Conversations about one crash share a prefix, and so a cache.
    pub subject: String,
    /// Which agent speaks: its task's name.
    pub agent: String,
    pub system: String,
    pub tools: Vec<Tool>,
    pub turns: Vec<Turn>,
    /// How many of its replies were given to the agent that it goes on from.
    #[serde(skip_serializing_if = "is_zero")]
    pub inherited: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Conversation {
    /// How many replies it holds, inherited ones included.
    pub(crate) fn replies(&self) -> usize {
        self.turns.iter().filter(|turn| matches!(turn, Turn::Assistant(_))).count()
    }

    /// What its next request may take, with nothing cached and a reply of the usual length.
    pub(crate) fn likely_tokens(&self) -> Tokens {
        let bytes = serde_json::to_vec(self).map_or(0, |json| json.len());
        Tokens { input: bytes as u64 / 4, output: 1000, ..Tokens::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// The user message that ends the prefix which every agent on this crash shares.
    Evidence(String),
    User(String),
    /// A [`Reply::raw`], to be sent back untouched.
    Assistant(Value),
    /// One for each call of the turn before.
    ToolResults(Vec<ToolResult>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// The turn as the provider sent it, with any opaque reasoning state.
    pub raw: Value,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub tokens: Tokens,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text, which a model may have got wrong.
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Complete,
    /// Cut short or discarded by the provider: its calls must not run.
    Incomplete,
    Refused,
}
