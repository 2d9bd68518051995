//! Anthropic's Messages API.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{
    answer::{Ending, Said},
    contract::{Dialect, Entry, Prompt, Usage, as_object, check_tool, list, require, string},
};

pub static DIALECT: Dialect = Dialect {
    path: "/v1/messages",
    fields: &["model", "max_tokens", "system", "messages", "tools", "output_config"],
    read,
    turn,
    signature_at: "/0/signature",
    signed_part: |turn| turn,
    response,
};

fn read(headers: &HeaderMap, body: &Value) -> Result<Prompt, String> {
    let has = |name: &str| headers.contains_key(name);
    require(has("x-api-key") != has("authorization"), "the key must be sent exactly once")?;
    require(has("anthropic-version"), "anthropic-version is required")?;
    require(body["max_tokens"].as_u64() > Some(0), "max_tokens is required")?;
    list(body, "tools")?.iter().try_for_each(|tool| check_tool(tool, "input_schema"))?;

    let mut entries = vec![Entry::Text(string(body, "system")?)];
    let mut breakpoints = Vec::new();
    for message in list(body, "messages")? {
        let blocks = list(message, "content")?;
        require(!blocks.is_empty(), "a message needs content")?;
        for block in blocks.iter().filter(|block| block["type"] == "text") {
            require(!string(block, "text")?.trim().is_empty(), "a text block must not be blank")?;
        }
        if message["role"] == "assistant" {
            entries.push(assistant(blocks)?);
            continue;
        }
        require(message["role"] == "user", "role must be user or assistant")?;
        for block in blocks {
            if !block["cache_control"].is_null() {
                require(block["cache_control"]["type"] == "ephemeral", "invalid cache_control")?;
                breakpoints.push(entries.len());
            }
            entries.push(match block["type"].as_str() {
                Some("text") => Entry::Text(string(block, "text")?),
                Some("tool_result") => Entry::Result {
                    call_id: string(block, "tool_use_id")?,
                    text: string(block, "content")?,
                },
                _ => return Err("a user's block must be text or tool_result".into()),
            });
        }
    }
    require(breakpoints.len() <= 4, "at most 4 blocks may have cache_control")?;
    Ok(Prompt { breakpoints: Some(breakpoints), ..Prompt::new(body, entries) })
}

fn assistant(blocks: &[Value]) -> Result<Entry, String> {
    let ends_in_thought = blocks.last().is_some_and(|block| block["type"] == "thinking");
    require(!ends_in_thought, "the final block of an assistant message cannot be thinking")?;
    let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
    let call_ids = calls.map(|call| string(call, "id")).collect::<Result<_, _>>()?;
    Ok(Entry::Assistant { turn: blocks.into(), call_ids })
}

fn turn(said: &Said, number: usize) -> Value {
    let mut blocks = vec![json!({ "type": "thinking", "thinking": "", "signature": null })];
    if !said.text.is_empty() {
        blocks.push(json!({ "type": "text", "text": said.text, "citations": null }));
    }
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let (id, input) = (format!("toolu_{number}_{index}"), as_object(arguments));
        let input = input.unwrap_or_default();
        blocks.push(json!({ "type": "tool_use", "id": id, "name": name, "input": input }));
    }
    blocks.into()
}

fn response(turn: Value, said: &Said, usage: &Usage) -> Value {
    let stop_reason = match said.ending {
        Ending::Clean if said.calls.is_empty() => "end_turn",
        Ending::Clean => "tool_use",
        Ending::CutShort => "max_tokens",
        Ending::Refused => "refusal",
    };
    let uncached = usage.prompt - usage.cache_read - usage.cache_write;
    json!({
        "id": "msg_fake",
        "type": "message",
        "role": "assistant",
        "content": turn,
        "stop_reason": stop_reason,
        "usage": {
            "input_tokens": uncached,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    })
}
