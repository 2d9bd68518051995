//! Chat Completions, as Gemini, Ollama, llama.cpp and gateways speak it.
//!
//! These servers are looser in what they send than in what they accept. A turn goes back with
//! every field it came with, mended only where a server would reject its own words.

use std::{
    collections::HashSet,
    iter,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Provider,
    dialect::{Options, SILENCE, call_id, count, openai_tokens, view},
    endpoint::{Api, Endpoint},
    failure::Failure,
    responses,
};
use crate::conversation::{Conversation, Reply, Stop, Tool, ToolCall, ToolResult, Turn};

pub const API: Api = Api {
    name: "Chat Completions",
    default_address: None,
    path: |base| format!("{base}/chat/completions"),
    needs_key: false,
    ..responses::API
};

/// Ollama ignores the newer name, and would write without limit.
const CAP: &str = "max_tokens";
/// OpenAI's own models, behind a gateway or on Azure, reject the older name and say so.
const NEWER_CAP: &str = "max_completion_tokens";

pub struct Chat {
    endpoint: Endpoint,
    options: Options,
    wants_newer_cap: AtomicBool,
}

#[async_trait]
impl Provider for Chat {
    fn identity(&self) -> Option<String> {
        Some(self.endpoint.identity())
    }

    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        if !self.wants_newer_cap.load(Ordering::Relaxed) {
            match self.ask(conversation, CAP).await {
                Err(error) if asks_for_newer_cap(&error) => {
                    self.wants_newer_cap.store(true, Ordering::Relaxed);
                }
                outcome => return outcome,
            }
        }
        self.ask(conversation, NEWER_CAP).await
    }
}

impl Chat {
    pub fn new(endpoint: Endpoint, options: Options) -> Self {
        Self { endpoint, options, wants_newer_cap: AtomicBool::new(false) }
    }

    async fn ask(&self, conversation: &Conversation, cap: &str) -> Result<Reply> {
        let system = json!({ "role": "system", "content": conversation.system });
        let turns = conversation.turns.iter().flat_map(messages);
        let mut request = json!({
            "model": self.options.model,
            cap: self.options.max_output_tokens,
            "messages": iter::once(system).chain(turns).collect::<Value>(),
        });
        if !conversation.tools.is_empty() {
            request["tools"] = conversation.tools.iter().map(tool).collect();
        }
        if let Some(effort) = &self.options.effort {
            request["reasoning_effort"] = json!(effort);
        }
        self.endpoint.ask(&request, |body| parse(&body, conversation.replies())).await
    }
}

fn asks_for_newer_cap(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Failure>().is_some_and(|failure| {
        failure.words.contains(NEWER_CAP) && failure.words.contains("not supported")
    })
}

fn tool(tool: &Tool) -> Value {
    json!({
        "type": "function",
        "function": {
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
        },
    })
}

fn messages(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::Evidence(text) | Turn::User(text) => vec![json!({ "role": "user", "content": text })],
        Turn::ToolResults(results) => results.iter().map(result_message).collect(),
        Turn::Assistant(raw) => vec![raw.clone()],
    }
}

fn result_message(result: &ToolResult) -> Value {
    json!({ "role": "tool", "tool_call_id": result.call_id, "content": result.text })
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    /// Gemini leaves it out when it blocks a reply.
    message: Option<Map<String, Value>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(default)]
    arguments: Value,
}

fn parse(body: &Value, reply_number: usize) -> Result<Reply> {
    let choice = view::<Completion>(body)?.choices.into_iter().next().context("no choices")?;
    let stop = choice.finish_reason.as_deref().map(stop);
    let message = choice.message.or(stop.map(|_| Map::new())).context("no message")?;
    let mut raw = Value::Object(message);

    let refusal = raw["refusal"].as_str().filter(|words| !words.is_empty()).map(str::to_owned);
    let stop = if refusal.is_some() { Stop::Refused } else { stop.unwrap_or(Stop::Complete) };
    let text = refusal.unwrap_or_else(|| text(&raw["content"]));
    let calls = match raw.get_mut("tool_calls") {
        None | Some(Value::Null) => Vec::new(),
        Some(calls) => {
            mend_calls(calls.as_array_mut().context("expected an array of calls")?, reply_number)?
        }
    };

    raw["role"] = json!("assistant");
    if calls.is_empty() {
        raw.as_object_mut().and_then(|message| message.shift_remove("tool_calls"));
        if text.trim().is_empty() || raw["content"].is_null() {
            raw["content"] = json!(SILENCE);
        }
    }

    let usage = &body["usage"];
    let prompt = count(&usage["prompt_tokens"]);
    // Gemini counts reasoning in the total alone.
    let beyond_prompt = count(&usage["total_tokens"]).saturating_sub(prompt);
    let output = count(&usage["completion_tokens"]).max(beyond_prompt);
    let tokens = openai_tokens(prompt, &usage["prompt_tokens_details"], output);
    Ok(Reply { raw, text, calls, stop, tokens })
}

fn stop(finish_reason: &str) -> Stop {
    match finish_reason.to_lowercase().as_str() {
        "" | "stop" | "tool_calls" | "eos" | "end_turn" | "tool_use" => Stop::Complete,
        // Gemini appends a category.
        reason if reason.starts_with("content_filter") => Stop::Refused,
        _ => Stop::Incomplete,
    }
}

fn text(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}

/// Reads the calls, and leaves each with an id of its own and arguments that a server can parse.
fn mend_calls(raw_calls: &mut [Value], reply_number: usize) -> Result<Vec<ToolCall>> {
    let mut ids = HashSet::new();
    let mut calls = Vec::new();
    for (index, raw) in raw_calls.iter_mut().enumerate() {
        let Function { name, arguments } =
            view(&raw["function"]).with_context(|| format!("tool_calls[{index}].function"))?;
        let id = match raw["id"].as_str() {
            Some(id) if !id.is_empty() && ids.insert(id.to_owned()) => id.to_owned(),
            _ => call_id(reply_number, index),
        };
        let arguments = match arguments {
            Value::String(text) if !text.trim().is_empty() => text,
            Value::String(_) | Value::Null => "{}".to_owned(),
            json => json.to_string(),
        };
        // Local servers parse the arguments in the history, and fail every later request on
        // broken ones. The agent still gets those, to tell the model what was wrong.
        let is_object = serde_json::from_str::<Map<_, _>>(&arguments).is_ok();
        raw["function"]["arguments"] = json!(if is_object { &arguments } else { "{}" });
        raw["id"] = json!(id);
        raw["type"] = json!("function");
        calls.push(ToolCall { id, name, arguments });
    }
    Ok(calls)
}
