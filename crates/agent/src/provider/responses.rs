//! OpenAI's Responses API, used without state on OpenAI's side.

use anyhow::Result;
use async_trait::async_trait;
use crashlane_schema::digest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Provider,
    dialect::{Options, SILENCE, count, openai_tokens, view, without_unfinished_reasoning},
    endpoint::{Api, Endpoint},
};
use crate::conversation::{Conversation, Reply, Stop, Tool, ToolCall, ToolResult, Turn};

pub const API: Api = Api {
    name: "OpenAI Responses",
    address_variable: "OPENAI_BASE_URL",
    default_address: Some("https://api.openai.com/v1"),
    path: |base| format!("{base}/responses"),
    key_variable: "OPENAI_API_KEY",
    needs_key: true,
    authorize: |request, key| request.bearer_auth(key),
};

pub struct Responses {
    pub endpoint: Endpoint,
    pub options: Options,
}

#[async_trait]
impl Provider for Responses {
    fn identity(&self) -> Option<String> {
        Some(self.endpoint.identity())
    }

    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        let mut request = json!({
            "model": self.options.model,
            "max_output_tokens": self.options.max_output_tokens,
            "store": false,
            // Hashed, because a subject can be longer than the 64 characters allowed.
            "prompt_cache_key": digest(&conversation.subject),
            "instructions": conversation.system,
            "input": conversation.turns.iter().flat_map(items).collect::<Value>(),
        });
        if !conversation.tools.is_empty() {
            request["tools"] = conversation.tools.iter().map(tool).collect();
        }
        if let Some(effort) = &self.options.effort {
            request["reasoning"] = json!({ "effort": effort });
        }
        self.endpoint.ask(&request, parse).await
    }
}

fn tool(tool: &Tool) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        // Strict mode would make every optional parameter required.
        "strict": false,
    })
}

fn items(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::Evidence(text) | Turn::User(text) => vec![json!({ "role": "user", "content": text })],
        Turn::ToolResults(results) => results.iter().map(result_item).collect(),
        Turn::Assistant(raw) => {
            let mut items = without_unfinished_reasoning(raw.as_array().into_iter().flatten());
            if items.is_empty() {
                items.push(json!({ "role": "assistant", "content": SILENCE }));
            }
            items
        }
    }
}

fn result_item(result: &ToolResult) -> Value {
    json!({ "type": "function_call_output", "call_id": result.call_id, "output": result.text })
}

#[derive(Deserialize)]
struct Response {
    output: Vec<Item>,
    status: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        content: Vec<Part>,
    },
    FunctionCall {
        call_id: String,
        name: String,
        arguments: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    refusal: Option<String>,
}

fn parse(mut body: Value) -> Result<Reply> {
    let response: Response = view(&body)?;
    let (mut parts, mut calls) = (Vec::new(), Vec::new());
    for item in response.output {
        match item {
            Item::Message { content } => parts.extend(content),
            Item::FunctionCall { call_id, name, arguments } => {
                calls.push(ToolCall { id: call_id, name, arguments });
            }
            Item::Other => {}
        }
    }
    let is_filtered = body["incomplete_details"]["reason"] == "content_filter";
    let stop = if is_filtered || parts.iter().any(|part| part.refusal.is_some()) {
        Stop::Refused
    } else if response.status == "completed" {
        Stop::Complete
    } else {
        Stop::Incomplete
    };
    let texts: Vec<_> = parts.into_iter().filter_map(|part| part.text.or(part.refusal)).collect();
    let usage = &body["usage"];
    let tokens = openai_tokens(
        count(&usage["input_tokens"]),
        &usage["input_tokens_details"],
        count(&usage["output_tokens"]),
    );
    Ok(Reply { raw: body["output"].take(), text: texts.join("\n"), calls, stop, tokens })
}
