//! A Slack incoming webhook that holds messages to Block Kit's documented limits.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::Value;

use crate::server::Server;

/// The part of [`FakeSlack::url`] that must appear in no output.
pub const WEBHOOK_SECRET: &str = "fake-webhook-secret";

/// Slack publishes no total, but has been seen to refuse blocks near this size.
const MOST_BLOCKS_CHARACTERS: usize = 13_000;

/// What goes wrong with one request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// 429, for this request and any other that comes before the time is up.
    RateLimit { retry_after_seconds: u64 },
    /// Such as 410 `channel_is_archived`. Nothing is posted.
    Answer { status: u16, body: String },
    /// The message is posted, and the answer is 500.
    ErrorAfterPosting,
    /// The message is posted, and no answer comes.
    HangAfterPosting,
}

/// Stops when dropped.
pub struct FakeSlack {
    server: Server,
    channel: Arc<Mutex<Channel>>,
}

#[derive(Default)]
struct Channel {
    messages: Vec<Value>,
    requests: usize,
    faults: VecDeque<Fault>,
    limited_until: Option<Instant>,
    revoked: bool,
}

impl FakeSlack {
    pub fn start() -> Self {
        let channel = Arc::<Mutex<Channel>>::default();
        let router = Router::new()
            .route(&path(), post(receive))
            .fallback(async || (StatusCode::NOT_FOUND, "no_service"))
            .with_state(channel.clone());
        Self { server: Server::start(router), channel }
    }

    /// The value for `SLACK_WEBHOOK_URL`.
    pub fn url(&self) -> String {
        format!("{}{}", self.server.url, path())
    }

    /// The messages in the channel, oldest first.
    pub fn messages(&self) -> Vec<Value> {
        self.channel.lock().unwrap().messages.clone()
    }

    /// Refused requests included.
    pub fn requests(&self) -> usize {
        self.channel.lock().unwrap().requests
    }

    /// Queues a fault. Each spoils one valid request, in order.
    pub fn fail_next(&self, fault: Fault) {
        self.channel.lock().unwrap().faults.push_back(fault);
    }

    /// Answers 404 `no_service` from now on, as a removed webhook does.
    pub fn revoke(&self) {
        self.channel.lock().unwrap().revoked = true;
    }
}

/// What a reader sees of a message's blocks, with a link as `[label](url)`.
pub fn transcript(message: &Value) -> String {
    fn read(node: &Value) -> String {
        let children = || list(&node["elements"]).iter().chain(list(&node["fields"])).map(read);
        let text = node["text"].as_str().unwrap_or_default();
        match node["type"].as_str().unwrap_or_default() {
            "divider" => "---".to_owned(),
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

fn path() -> String {
    format!("/services/T000/B000/{WEBHOOK_SECRET}")
}

async fn receive(
    State(channel): State<Arc<Mutex<Channel>>>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let answer = channel.lock().unwrap().answer(&headers, &body);
    match answer {
        Some(answer) => answer,
        None => std::future::pending().await,
    }
}

impl Channel {
    fn answer(&mut self, headers: &HeaderMap, body: &str) -> Option<Response> {
        let plain = |status, body: &str| {
            Some((StatusCode::from_u16(status).unwrap(), body.to_owned()).into_response())
        };
        let rate_limited = |seconds: u64| {
            let retry_after = [(header::RETRY_AFTER, seconds.to_string())];
            Some((StatusCode::TOO_MANY_REQUESTS, retry_after, "rate_limited").into_response())
        };
        self.requests += 1;
        if self.revoked {
            return plain(404, "no_service");
        }
        let now = Instant::now();
        if let Some(until) = self.limited_until.filter(|until| *until > now) {
            return rate_limited((until - now).as_secs() + 1);
        }
        let message = match parse(headers, body) {
            Ok(message) => message,
            Err(error) => return plain(400, error),
        };
        let answer = match self.faults.pop_front() {
            Some(Fault::RateLimit { retry_after_seconds }) => {
                self.limited_until = Some(now + Duration::from_secs(retry_after_seconds));
                return rate_limited(retry_after_seconds);
            }
            Some(Fault::Answer { status, body }) => return plain(status, &body),
            Some(Fault::ErrorAfterPosting) => plain(500, "internal_error"),
            Some(Fault::HangAfterPosting) => None,
            None => plain(200, "ok"),
        };
        self.messages.push(message);
        answer
    }
}

fn parse(headers: &HeaderMap, body: &str) -> Result<Value, &'static str> {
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
        Some("emoji" | "user" | "usergroup" | "channel" | "broadcast") => true,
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
