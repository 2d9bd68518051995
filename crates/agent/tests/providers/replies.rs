//! Bodies written out by hand, apart from the fake's own idea of each format.

use std::sync::{Arc, Mutex};

use crashlane_agent::conversation::Stop;
use crashlane_schema::Tokens;
use serde_json::Value;

use super::*;

fn bodies() -> [Value; 3] {
    [
        json!({
            "content": [
                { "type": "redacted_thinking", "data": "b3BhcXVl" },
                { "type": "block_of_the_future" },
                { "type": "text", "text": "Reading." },
                { "type": "tool_use", "id": "one", "name": "read", "input": { "path": "A.kt" } },
            ],
            "stop_reason": "tool_use",
            "usage": {
                "input_tokens": 100,
                "cache_read_input_tokens": 600,
                "cache_creation_input_tokens": 300,
                "output_tokens": 50,
            },
        }),
        json!({
            "output": [
                { "type": "item_of_the_future" },
                { "type": "message", "content": [{ "type": "output_text", "text": "Reading." }] },
                {
                    "type": "function_call",
                    "call_id": "one",
                    "name": "read",
                    "arguments": r#"{"path":"A.kt"}"#,
                },
            ],
            "status": "completed",
            "usage": {
                "input_tokens": 1000,
                "input_tokens_details": { "cached_tokens": 600, "cache_write_tokens": 300 },
                "output_tokens": 50,
            },
        }),
        json!({
            "choices": [{
                "message": {
                    "content": [{ "type": "text", "text": "Reading." }],
                    "tool_calls": [
                        { "id": "one", "function": { "name": "read", "arguments": { "path": "A.kt" } } },
                    ],
                },
                "finish_reason": "stop",
            }],
            // As Gemini counts: 30 tokens of reasoning show in the total alone.
            "usage": {
                "prompt_tokens": 1000,
                "prompt_tokens_details": { "cached_tokens": 600, "cache_write_tokens": 300 },
                "completion_tokens": 20,
                "total_tokens": 1050,
            },
        }),
    ]
}

async fn reply_to(kind: ProviderKind, body: impl ToString) -> anyhow::Result<Reply> {
    first_reply(&model(kind, &answering(vec![Answer::http(200, body)]))).await
}

#[tokio::test]
async fn the_three_formats_give_the_same_reply_and_counts_that_do_not_overlap() {
    for (kind, body) in LIVE.into_iter().zip(bodies()) {
        let Reply { text, calls, stop, tokens, .. } = reply_to(kind, body).await.unwrap();
        assert_eq!((text.as_str(), stop), ("Reading.", Stop::Complete));
        let call = json!({ "id": "one", "name": "read", "arguments": r#"{"path":"A.kt"}"# });
        assert_eq!(json!(calls), json!([call]));
        assert_eq!(tokens, Tokens { input: 100, cache_read: 600, cache_write: 300, output: 50 });
    }
}

#[tokio::test]
async fn a_stop_that_is_not_known_to_be_clean_is_incomplete() {
    let places = ["/stop_reason", "/status", "/choices/0/finish_reason"];
    for ((kind, mut body), place) in LIVE.into_iter().zip(bodies()).zip(places) {
        *body.pointer_mut(place).unwrap() = json!("schema_enforcement_failed");
        assert_eq!(reply_to(kind, body).await.unwrap().stop, Stop::Incomplete);
    }
}

#[tokio::test]
async fn every_way_of_declining_is_a_refusal() {
    let filtered = json!({ "reason": "content_filter" });
    for (kind, body) in [
        (LIVE[0], json!({ "content": [], "stop_reason": "refusal" })),
        (LIVE[1], json!({ "output": [], "status": "incomplete", "incomplete_details": filtered })),
        (LIVE[2], json!({ "choices": [{ "finish_reason": "content_filter: SAFETY" }] })),
        (LIVE[2], json!({ "choices": [{ "message": { "refusal": "No." } }] })),
    ] {
        assert_eq!(reply_to(kind, body).await.unwrap().stop, Stop::Refused);
    }
}

#[tokio::test]
async fn usage_that_is_missing_or_zero_is_estimated() {
    for usage in [Value::Null, json!({ "prompt_tokens": 0, "completion_tokens": 0 })] {
        let choice = json!({ "message": { "content": "word ".repeat(300) } });
        let body = json!({ "choices": [choice], "usage": usage });
        let tokens = reply_to(ProviderKind::OpenaiCompatible, body).await.unwrap().tokens;
        assert!((450..900).contains(&tokens.input), "{tokens:?}");
        assert!((375..750).contains(&tokens.output), "{tokens:?}");
    }
}

#[tokio::test]
async fn calls_without_an_id_of_their_own_get_one_that_goes_back_too() {
    let call = |id: Value| json!({ "id": id, "function": { "name": "read" }, "extra": 1 });
    let calls = [Value::Null, json!(""), json!("same"), json!("same")].map(call);
    let body = json!({ "choices": [{ "message": { "tool_calls": calls } }] });
    let reply = reply_to(ProviderKind::OpenaiCompatible, body).await.unwrap();
    for (index, id) in ["call_0_0", "call_0_1", "same", "call_0_3"].into_iter().enumerate() {
        assert_eq!((&*reply.calls[index].id, &*reply.calls[index].arguments), (id, "{}"));
        let function = json!({ "name": "read", "arguments": "{}" });
        let sent_back = json!({ "id": id, "type": "function", "function": function, "extra": 1 });
        assert_eq!(reply.raw["tool_calls"][index], sent_back);
    }
}

#[tokio::test]
async fn a_body_of_another_shape_is_an_error_that_names_the_format() {
    let names = ["Anthropic Messages", "OpenAI Responses", "Chat Completions"];
    for (kind, name) in LIVE.into_iter().zip(names) {
        for body in ["", "<html>Sign in</html>", "{}", "[[]]", r#"{"choices":[]}"#, r#"{"conte"#] {
            let error = reply_to(kind, body).await.unwrap_err();
            assert_says(&error, &[&format!("did not answer in the {name} format"), "127.0.0.1"]);
        }
    }
}

fn pointers(json: &Value, at: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match json {
        Value::Object(fields) => fields.iter().map(|(key, json)| (key.clone(), json)).collect(),
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, json)| pointers(json, format!("{at}/{key}")));
    below.chain([at.clone()]).collect()
}

#[tokio::test]
async fn damage_to_any_field_gives_a_reply_that_is_charged_or_an_error_that_names_the_format() {
    let damage = [json!(null), json!(u64::MAX), json!(-1), json!(""), json!([[]]), json!({})];
    for (kind, intact) in LIVE.into_iter().zip(bodies()) {
        let served = Arc::new(Mutex::new(Value::Null));
        let body = Arc::clone(&served);
        let fake = FakeModel::start(move |_| Answer::http(200, body.lock().unwrap()));
        let model = model(kind, &fake);
        for pointer in pointers(&intact, String::new()) {
            for value in &damage {
                let mut body = intact.clone();
                *body.pointer_mut(&pointer).unwrap() = value.clone();
                *served.lock().unwrap() = body;
                match first_reply(&model).await {
                    Ok(Reply { tokens, .. }) => {
                        let prompt = tokens.input.max(tokens.cache_read).max(tokens.cache_write);
                        assert!(prompt > 0 && tokens.output > 0, "{pointer} = {value}");
                    }
                    Err(error) => assert_says(&error, &["did not answer in the"]),
                }
            }
        }
    }
}
