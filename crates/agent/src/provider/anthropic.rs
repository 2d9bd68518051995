//! Anthropic's Messages API.

use anyhow::Result;
use async_trait::async_trait;
use crashlane_schema::Tokens;
use reqwest::{RequestBuilder, header::HeaderValue};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Provider,
    dialect::{Options, SILENCE, count, view, without_unfinished_reasoning},
    endpoint::{Api, Endpoint},
};
use crate::conversation::{Conversation, Reply, Stop, Tool, ToolCall, ToolResult, Turn};

pub const API: Api = Api {
    name: "Anthropic Messages",
    address_variable: "ANTHROPIC_BASE_URL",
    default_address: Some("https://api.anthropic.com"),
    // Anthropic's addresses omit the version and OpenAI's include it, so people write both.
    path: |base| format!("{}/v1/messages", base.trim_end_matches("/v1")),
    key_variable: "ANTHROPIC_API_KEY",
    needs_key: true,
    authorize,
};

fn authorize(request: RequestBuilder, key: &str) -> RequestBuilder {
    let mut key = HeaderValue::from_str(key).expect("an endpoint's key is printable ASCII");
    key.set_sensitive(true);
    request.header("x-api-key", key).header("anthropic-version", "2023-06-01")
}

pub struct Messages {
    pub endpoint: Endpoint,
    pub options: Options,
}

#[async_trait]
impl Provider for Messages {
    fn identity(&self) -> Option<String> {
        Some(self.endpoint.identity())
    }

    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        let mut request = json!({
            "model": self.options.model,
            "max_tokens": self.options.max_output_tokens,
            "system": conversation.system,
            "messages": messages(&conversation.turns),
        });
        if !conversation.tools.is_empty() {
            request["tools"] = conversation.tools.iter().map(tool).collect();
        }
        if let Some(effort) = &self.options.effort {
            request["output_config"] = json!({ "effort": effort });
        }
        self.endpoint.ask(&request, parse).await
    }
}

fn tool(tool: &Tool) -> Value {
    json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters })
}

fn messages(turns: &[Turn]) -> Vec<Value> {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        let (role, mut blocks) = match turn {
            Turn::Evidence(text) | Turn::User(text) => ("user", vec![text_block(text)]),
            Turn::ToolResults(results) => ("user", results.iter().map(result_block).collect()),
            Turn::Assistant(raw) => ("assistant", assistant_blocks(raw)),
        };
        // The evidence is read again by the next agent, and the whole by the next request. A build
        // between turns can outlast the default five minutes.
        let is_breakpoint = matches!(turn, Turn::Evidence(_)) || index + 1 == turns.len();
        if is_breakpoint && let Some(Value::Object(last)) = blocks.last_mut() {
            last.insert("cache_control".into(), json!({ "type": "ephemeral", "ttl": "1h" }));
        }
        match messages.last_mut() {
            Some((last_role, content)) if *last_role == role => content.extend(blocks),
            _ => messages.push((role, blocks)),
        }
    }
    messages
        .into_iter()
        .map(|(role, content)| json!({ "role": role, "content": content }))
        .collect()
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn result_block(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": result.text,
        "is_error": result.is_error,
    })
}

/// The API sends blank text blocks and empty turns, but accepts neither.
fn assistant_blocks(raw: &Value) -> Vec<Value> {
    let is_blank = |block: &Value| block["text"].as_str().is_some_and(|t| t.trim().is_empty());
    let blocks = raw.as_array().into_iter().flatten().filter(|block| !is_blank(block));
    let blocks = without_unfinished_reasoning(blocks);
    if blocks.is_empty() { vec![text_block(SILENCE)] } else { blocks }
}

#[derive(Deserialize)]
struct Message {
    content: Vec<Block>,
    stop_reason: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        input: Value,
    },
    #[serde(other)]
    Other,
}

fn parse(mut body: Value) -> Result<Reply> {
    let message: Message = view(&body)?;
    let (mut texts, mut calls) = (Vec::new(), Vec::new());
    for block in message.content {
        match block {
            Block::Text { text } => texts.push(text),
            Block::ToolUse { id, name, input } => {
                calls.push(ToolCall { id, name, arguments: input.to_string() });
            }
            Block::Other => {}
        }
    }
    let stop = match message.stop_reason.as_str() {
        "end_turn" | "stop_sequence" | "tool_use" => Stop::Complete,
        "refusal" => Stop::Refused,
        _ => Stop::Incomplete,
    };
    let usage = &body["usage"];
    let tokens = Tokens {
        input: count(&usage["input_tokens"]),
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]),
        output: count(&usage["output_tokens"]),
    };
    Ok(Reply { raw: body["content"].take(), text: texts.join("\n"), calls, stop, tokens })
}
