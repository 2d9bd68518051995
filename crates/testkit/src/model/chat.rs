//! Chat Completions, as demanding as its servers together: Gemini wants its signatures back and
//! knows no `prompt_cache_key`, Ollama parses the arguments in the history, and needs no key.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{
    answer::{Ending, Said},
    contract::{Dialect, Entry, Prompt, Usage, as_object, check_tool, list, require, string},
};

pub static DIALECT: Dialect = Dialect {
    path: "/v1/chat/completions",
    fields: &[
        "model",
        "max_tokens",
        "max_completion_tokens",
        "messages",
        "tools",
        "reasoning_effort",
    ],
    read,
    turn,
    signature_at: "/extra_content/google/thought_signature",
    signed_part,
    response,
};

fn read(_: &HeaderMap, body: &Value) -> Result<Prompt, String> {
    for tool in list(body, "tools")? {
        require(tool["type"] == "function", "a tool's type must be function")?;
        check_tool(&tool["function"], "parameters")?;
    }
    let entries = list(body, "messages")?.iter().map(|message| match message["role"].as_str() {
        Some("system" | "user") => Ok(Entry::Text(string(message, "content")?)),
        Some("tool") => Ok(Entry::Result {
            call_id: string(message, "tool_call_id")?,
            text: string(message, "content")?,
        }),
        Some("assistant") => assistant(message),
        _ => Err("role must be system, user, assistant or tool".into()),
    });
    Ok(Prompt::new(body, entries.collect::<Result<_, _>>()?))
}

fn assistant(message: &Value) -> Result<Entry, String> {
    let calls = list(message, "tool_calls")?;
    let has_text = message["content"].as_str().is_some_and(|text| !text.is_empty());
    require(has_text || !calls.is_empty(), "an assistant message needs content or tool_calls")?;
    for call in calls {
        let arguments = string(&call["function"], "arguments")?;
        require(as_object(&arguments).is_some(), "invalid tool call arguments")?;
    }
    let call_ids = calls.iter().map(|call| string(call, "id")).collect::<Result<_, _>>()?;
    Ok(Entry::Assistant { turn: message.clone(), call_ids })
}

/// Broken arguments are not accepted back, so an empty object stands for them.
fn signed_part(mut turn: Value) -> Value {
    for call in turn.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        let arguments = &mut call["function"]["arguments"];
        if arguments.as_str().and_then(as_object).is_none() {
            *arguments = json!("{}");
        }
    }
    turn
}

fn turn(said: &Said, number: usize) -> Value {
    let content = Some(&said.text).filter(|text| !text.is_empty());
    let mut message = json!({
        "role": "assistant",
        "content": content,
        "reasoning_content": "Weighing the evidence.",
        "extra_content": { "google": { "thought_signature": null } },
    });
    let calls = said.calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({
            "id": format!("chat_{number}_{index}"),
            "type": "function",
            "function": { "name": name, "arguments": arguments },
            "extra_content": { "google": { "thought_signature": "b3BhcXVl" } },
        })
    });
    if !said.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

fn response(turn: Value, said: &Said, usage: &Usage) -> Value {
    let finish_reason = match said.ending {
        Ending::Clean if said.calls.is_empty() => "stop",
        Ending::Clean => "tool_calls",
        Ending::CutShort => "length",
        Ending::Refused => "content_filter",
    };
    let total = usage.prompt + usage.output;
    json!({
        "id": "chatcmpl-fake",
        "object": "chat.completion",
        "choices": [{ "index": 0, "message": turn, "finish_reason": finish_reason }],
        "usage": {
            "prompt_tokens": usage.prompt,
            "prompt_tokens_details": { "cached_tokens": usage.cache_read },
            "completion_tokens": usage.output,
            "total_tokens": total,
        },
    })
}
