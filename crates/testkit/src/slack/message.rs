//! Block Kit's documented limits, and what a reader sees of a message.

use axum::http::{HeaderMap, header};
use serde_json::Value;

/// Slack publishes no total, but has been seen to refuse blocks near this size.
const MOST_BLOCKS_CHARACTERS: usize = 13_000;

/// What a reader sees of a message's blocks, with a link as `[label](url)`.
pub fn transcript(message: &Value) -> String {
    fn read(node: &Value) -> String {
        let children = || list(&node["elements"]).iter().chain(list(&node["fields"])).map(read);
        let text = node["text"].as_str().unwrap_or_default();
        match node["type"].as_str().unwrap_or_default() {
            "divider" => "---".to_owned(),
            "user" => format!("@{}", node["user_id"].as_str().unwrap_or_default()),
            "usergroup" => format!("@{}", node["usergroup_id"].as_str().unwrap_or_default()),
            "link" => format!("[{text}]({})", node["url"].as_str().unwrap_or_default()),
            "rich_text_section" | "rich_text_quote" => children().collect(),
            "rich_text_list" => children().map(|item| format!("• {item}\n")).collect(),
            _ if node["text"].is_object() => read(&node["text"]),
            _ if node["text"].is_string() => text.to_owned(),
            _ => children().collect::<Vec<_>>().join("\n"),
        }
    }
    list(&message["blocks"]).iter().map(|block| read(block) + "\n").collect()
}

pub fn parse(headers: &HeaderMap, body: &str) -> Result<Value, &'static str> {
    let content_type = headers.get(header::CONTENT_TYPE);
    let is_json = content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let message = serde_json::from_str::<Value>(body).ok();
    let message = message.filter(|json| is_json && json.is_object()).ok_or("invalid_payload")?;
    let blocks = &message["blocks"];
    if !blocks.is_null() && !blocks.is_array() {
        Err("invalid_blocks_format")
    } else if list(blocks).is_empty() && !is_text(&message["text"], usize::MAX) {
        Err("no_text")
    } else if list(blocks).len() > 50 || !list(blocks).iter().all(is_block) {
        Err("invalid_blocks")
    } else if blocks.to_string().chars().count() > MOST_BLOCKS_CHARACTERS {
        Err("msg_blocks_too_long")
    } else if !is_optional_text(&message["text"], 40_000) {
        // Slack would cut it short, which loses as much.
        Err("msg_too_long")
    } else {
        Ok(message)
    }
}

fn is_block(block: &Value) -> bool {
    let (text, fields, elements) = (&block["text"], &block["fields"], &block["elements"]);
    let is_valid = match block["type"].as_str() {
        Some("divider") => true,
        Some("header") => is_plain_text(text, 150),
        Some("section") => {
            !(text.is_null() && fields.is_null())
                && (text.is_null() || is_text_object(text, 3000))
                && (fields.is_null() || is_list(fields, 10, |field| is_text_object(field, 2000)))
        }
        Some("context") => is_list(elements, 10, |element| is_text_object(element, 3000)),
        Some("actions") => is_list(elements, 25, is_button),
        Some("rich_text") => is_list(elements, usize::MAX, is_rich_part),
        _ => false,
    };
    is_valid && is_optional_text(&block["block_id"], 255)
}

fn is_button(button: &Value) -> bool {
    button["type"] == "button"
        && is_plain_text(&button["text"], 75)
        && is_optional_text(&button["value"], 2000)
        && is_optional_text(&button["url"], 3000)
}

fn is_rich_part(part: &Value) -> bool {
    match part["type"].as_str() {
        Some("rich_text_section" | "rich_text_quote" | "rich_text_preformatted") => {
            is_list(&part["elements"], usize::MAX, is_rich_span)
        }
        Some("rich_text_list") => {
            let is_item = |item: &Value| item["type"] == "rich_text_section" && is_rich_part(item);
            (part["style"] == "bullet" || part["style"] == "ordered")
                && is_list(&part["elements"], usize::MAX, is_item)
        }
        _ => false,
    }
}

fn is_rich_span(span: &Value) -> bool {
    match span["type"].as_str() {
        Some("text") => is_text(&span["text"], usize::MAX),
        Some("link") => is_text(&span["url"], 3000) && is_optional_text(&span["text"], usize::MAX),
        Some("user") => is_text(&span["user_id"], usize::MAX),
        Some("usergroup") => is_text(&span["usergroup_id"], usize::MAX),
        Some("emoji" | "channel" | "broadcast") => true,
        _ => false,
    }
}

fn is_text_object(object: &Value, most: usize) -> bool {
    let is_mrkdwn = object["type"] == "mrkdwn" && object["emoji"].is_null();
    is_plain_text(object, most) || is_mrkdwn && is_text(&object["text"], most)
}

fn is_plain_text(object: &Value, most: usize) -> bool {
    object["type"] == "plain_text" && object["verbatim"].is_null() && is_text(&object["text"], most)
}

fn is_optional_text(text: &Value, most: usize) -> bool {
    text.is_null() || is_text(text, most)
}

fn is_text(text: &Value, most: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

fn is_list(items: &Value, most: usize, is_item: impl Fn(&Value) -> bool) -> bool {
    (1..=most).contains(&list(items).len()) && list(items).iter().all(is_item)
}

fn list(items: &Value) -> &[Value] {
    items.as_array().map_or(&[], Vec::as_slice)
}
