//! One tiny request, to see that a model answers and can call a tool.

use anyhow::Result;
use serde_json::json;

use super::Model;
use crate::conversation::{Conversation, Stop, Tool, Turn};

const TOOL: &str = "ready";

/// How a model or a delegate answered a first word.
pub struct Greeting {
    /// Whether it answered in the way that it was asked to.
    pub has_complied: bool,
    pub usd: f64,
}

impl Model {
    /// Its words are not in `prompts/`, where any change makes unfixed crashes eligible again.
    pub async fn greet(&self) -> Result<Greeting> {
        let parameters = json!({
            "type": "object",
            "properties": { "word": { "type": "string" } },
            "required": ["word"],
            "additionalProperties": false,
        });
        let description = "Confirms that tools work.".to_owned();
        let conversation = Conversation {
            subject: "doctor".to_owned(),
            agent: "doctor".to_owned(),
            system: "This is a test of the connection. Answer with a tool call alone.".to_owned(),
            tools: vec![Tool { name: TOOL.to_owned(), description, parameters }],
            turns: vec![Turn::User(format!("Call the tool `{TOOL}` with the word \"yes\"."))],
            inherited: 0,
        };
        let reply = self.provider.reply(&conversation).await?;
        let has_called = reply.calls.iter().any(|call| call.name == TOOL);
        let usd = self.prices.usd(reply.tokens);
        Ok(Greeting { has_complied: has_called && reply.stop == Stop::Complete, usd })
    }
}
