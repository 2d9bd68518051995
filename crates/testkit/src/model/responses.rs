//! OpenAI's Responses API, for an organisation that allows no stored responses.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{
    answer::{Ending, Said},
    contract::{Dialect, Entry, Prompt, Usage, check_tool, list, require, string},
};

pub static DIALECT: Dialect = Dialect {
    path: "/v1/responses",
    fields: &[
        "model",
        "max_output_tokens",
        "store",
        "prompt_cache_key",
        "instructions",
        "input",
        "tools",
        "reasoning",
    ],
    read,
    turn,
    signature_at: "/0/encrypted_content",
    signed_part: |turn| turn,
    response,
};

fn read(headers: &HeaderMap, body: &Value) -> Result<Prompt, String> {
    require(headers.contains_key("authorization"), "a bearer token is required")?;
    require(body["store"] == false, "store must be false")?;
    let cache_key = body["prompt_cache_key"].as_str().unwrap_or_default();
    require(cache_key.len() <= 64, "prompt_cache_key is longer than 64 characters")?;
    for tool in list(body, "tools")? {
        require(tool["type"] == "function", "a tool's type must be function")?;
        check_tool(tool, "parameters")?;
    }

    let mut entries = vec![Entry::Text(string(body, "instructions")?)];
    let is_models = |item: &Value| item["role"] != "user" && item["type"] != "function_call_output";
    for items in list(body, "input")?.chunk_by(|a, b| is_models(a) && is_models(b)) {
        let first = &items[0];
        entries.push(if is_models(first) {
            assistant(items)?
        } else if first["role"] == "user" {
            Entry::Text(string(first, "content")?)
        } else {
            Entry::Result { call_id: string(first, "call_id")?, text: string(first, "output")? }
        });
    }
    Ok(Prompt::new(body, entries))
}

fn assistant(items: &[Value]) -> Result<Entry, String> {
    let ends_in_thought = items.last().is_some_and(|item| item["type"] == "reasoning");
    require(!ends_in_thought, "a reasoning item came without its required following item")?;
    let calls = items.iter().filter(|item| item["type"] == "function_call");
    let call_ids = calls.map(|call| string(call, "call_id")).collect::<Result<_, _>>()?;
    Ok(Entry::Assistant { turn: items.into(), call_ids })
}

fn turn(said: &Said, number: usize) -> Value {
    let id = format!("rs_{number}");
    let mut items =
        vec![json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": null })];
    let part = match said.ending {
        Ending::Refused => Some(json!({ "type": "refusal", "refusal": "I can't help with that." })),
        _ if said.text.is_empty() => None,
        _ => Some(json!({ "type": "output_text", "text": said.text, "annotations": [] })),
    };
    items.extend(part.map(|part| {
        json!({
            "type": "message",
            "id": format!("msg_{number}"),
            "role": "assistant",
            "phase": "final_answer",
            "content": [part],
        })
    }));
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        items.push(json!({
            "type": "function_call",
            "id": format!("fc_{number}_{index}"),
            "call_id": format!("call_{number}_{index}"),
            "name": name,
            "arguments": arguments,
        }));
    }
    items.into()
}

fn response(turn: Value, said: &Said, usage: &Usage) -> Value {
    let (status, details) = match said.ending {
        Ending::CutShort => ("incomplete", json!({ "reason": "max_output_tokens" })),
        Ending::Clean | Ending::Refused => ("completed", Value::Null),
    };
    json!({
        "id": "resp_fake",
        "object": "response",
        "status": status,
        "error": null,
        "incomplete_details": details,
        "output": turn,
        "usage": {
            "input_tokens": usage.prompt,
            "input_tokens_details": { "cached_tokens": usage.cache_read },
            "output_tokens": usage.output,
        },
    })
}
