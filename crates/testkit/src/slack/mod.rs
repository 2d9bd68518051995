//! A Slack workspace, reached by incoming webhooks and by the Web API's `chat.postMessage`.

mod message;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};

use crate::server::Server;
pub use message::transcript;

/// The part of [`FakeSlack::url`] that must appear in no output.
pub const WEBHOOK_SECRET: &str = "fake-webhook-secret";
/// The value for `SLACK_BOT_TOKEN`.
pub const BOT_TOKEN: &str = "fake-bot-token";
/// The one channel that a new workspace has. The bot is in it.
pub const CHANNEL: &str = "#crashes";

/// What goes wrong with one request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// 429, for this request and any other that comes before the time is up.
    RateLimit { retry_after_seconds: u64 },
    /// Such as 410 `channel_is_archived`. Nothing is posted.
    Answer { status: u16, body: String },
    /// 400 from a webhook, or 200 with `ok: false` from the Web API. Nothing is posted.
    Refuse(&'static str),
    /// The message is posted, and the answer is `internal_error`.
    ErrorAfterPosting,
    /// The message is posted, and no answer comes.
    HangAfterPosting,
}

/// Stops when dropped.
pub struct FakeSlack {
    server: Server,
    workspace: Shared,
}

type Shared = Arc<Mutex<Workspace>>;

#[derive(Default)]
struct Workspace {
    channels: BTreeMap<String, Channel>,
    messages: Vec<Value>,
    requests: usize,
    faults: VecDeque<Fault>,
    limited_until: Option<Instant>,
    pace: Duration,
    revoked: bool,
}

struct Channel {
    has_bot: bool,
    last_post: Option<Instant>,
}

impl FakeSlack {
    pub fn start() -> Self {
        let workspace = Shared::default();
        let router = Router::new()
            .route(&format!("/services/T000/{{channel}}/{WEBHOOK_SECRET}"), post(webhook))
            .route("/api/chat.postMessage", post(post_message))
            .route("/api/auth.test", post(auth_test))
            .fallback(async || (StatusCode::NOT_FOUND, "no_service"))
            .with_state(workspace.clone());
        let slack = Self { server: Server::start(router), workspace };
        slack.add_channel(CHANNEL, true);
        slack
    }

    /// The value for `SLACK_WEBHOOK_URL`.
    pub fn url(&self) -> String {
        self.webhook(CHANNEL)
    }

    pub fn webhook(&self, channel: &str) -> String {
        let name = channel.trim_start_matches('#');
        format!("{}/services/T000/{name}/{WEBHOOK_SECRET}", self.server.url)
    }

    /// The value for `api_url`.
    pub fn api_url(&self) -> String {
        format!("{}/api", self.server.url)
    }

    pub fn add_channel(&self, name: &str, has_bot: bool) {
        self.workspace().channels.insert(name.to_owned(), Channel { has_bot, last_post: None });
    }

    /// Every message, oldest first, each with its `channel` and `ts`.
    pub fn messages(&self) -> Vec<Value> {
        self.workspace().messages.clone()
    }

    /// Refused requests included.
    pub fn requests(&self) -> usize {
        self.workspace().requests
    }

    /// Queues a fault. Each spoils one valid request, in order.
    pub fn fail_next(&self, fault: Fault) {
        self.workspace().faults.push_back(fault);
    }

    /// Answers 429 to a message that follows its channel's last sooner than this.
    pub fn hold_to(&self, pace: Duration) {
        self.workspace().pace = pace;
    }

    /// Refuses the webhooks and the token, as when the app is removed, or takes them again.
    pub fn set_revoked(&self, revoked: bool) {
        self.workspace().revoked = revoked;
    }

    fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap()
    }
}

/// Why a request gets no `ok`.
enum Refusal {
    /// With the status that a webhook would give.
    Code(u16, &'static str),
    RateLimit(u64),
    Raw(u16, String),
    Silence,
}

async fn webhook(
    State(workspace): State<Shared>,
    Path(channel): Path<String>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let posted = workspace.lock().unwrap().by_webhook(&format!("#{channel}"), &headers, &body);
    match posted {
        Ok(_) => "ok".into_response(),
        Err(refusal) => refuse(refusal, |status, code| (status, code).into_response()).await,
    }
}

async fn post_message(
    State(workspace): State<Shared>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let posted = workspace.lock().unwrap().by_bot(&headers, &body);
    let word = |status, code: &'static str| {
        let status = if status == StatusCode::TOO_MANY_REQUESTS { status } else { StatusCode::OK };
        (status, Json(json!({"ok": false, "error": code}))).into_response()
    };
    match posted {
        Ok(message) => {
            let (channel, ts) = (&message["channel"], &message["ts"]);
            Json(json!({"ok": true, "channel": channel, "ts": ts, "message": message}))
                .into_response()
        }
        Err(refusal) => refuse(refusal, word).await,
    }
}

async fn auth_test(State(workspace): State<Shared>, headers: HeaderMap) -> Response {
    let answer = match workspace.lock().unwrap().admit(&headers) {
        Ok(()) => json!({"ok": true, "user": "crashlane", "team": "Example"}),
        Err(code) => json!({"ok": false, "error": code}),
    };
    ([("x-oauth-scopes", "chat:write")], Json(answer)).into_response()
}

async fn refuse(refusal: Refusal, word: impl Fn(StatusCode, &'static str) -> Response) -> Response {
    let status = |number| StatusCode::from_u16(number).unwrap();
    match refusal {
        Refusal::Code(number, code) => word(status(number), code),
        Refusal::RateLimit(seconds) => {
            let retry_after = [(header::RETRY_AFTER, seconds.to_string())];
            (retry_after, word(status(429), "rate_limited")).into_response()
        }
        Refusal::Raw(number, body) => (status(number), body).into_response(),
        Refusal::Silence => std::future::pending().await,
    }
}

impl Workspace {
    fn by_webhook(
        &mut self,
        channel: &str,
        headers: &HeaderMap,
        body: &str,
    ) -> Result<Value, Refusal> {
        self.requests += 1;
        if self.revoked {
            return Err(Refusal::Code(404, "no_service"));
        }
        let mut message = message::parse(headers, body).map_err(|code| Refusal::Code(400, code))?;
        // A webhook's channel is fixed.
        message["channel"] = channel.into();
        self.post(message)
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        match headers.get(header::AUTHORIZATION).ok_or("not_authed")? {
            token if *token != format!("Bearer {BOT_TOKEN}") => Err("invalid_auth"),
            _ if self.revoked => Err("token_revoked"),
            _ => Ok(()),
        }
    }

    fn by_bot(&mut self, headers: &HeaderMap, body: &str) -> Result<Value, Refusal> {
        self.requests += 1;
        let refusal = |code| Refusal::Code(400, code);
        self.admit(headers).map_err(refusal)?;
        let message = message::parse(headers, body).map_err(refusal)?;
        let channel = self.channels.get(message["channel"].as_str().unwrap_or_default());
        if channel.is_some_and(|channel| !channel.has_bot) {
            return Err(refusal("not_in_channel"));
        }
        self.post(message)
    }

    fn post(&mut self, mut message: Value) -> Result<Value, Refusal> {
        let now = Instant::now();
        let channel = self.channels.get_mut(message["channel"].as_str().unwrap_or_default());
        let channel = channel.ok_or(Refusal::Code(404, "channel_not_found"))?;
        let next_turn = channel.last_post.map(|last| last + self.pace).max(self.limited_until);
        if let Some(turn) = next_turn.filter(|turn| *turn > now) {
            return Err(Refusal::RateLimit((turn - now).as_secs() + 1));
        }
        let is_parent =
            |it: &Value| it["ts"] == message["thread_ts"] && it["channel"] == message["channel"];
        if !message["thread_ts"].is_null() && !self.messages.iter().any(is_parent) {
            return Err(Refusal::Code(400, "invalid_thread_ts"));
        }
        let refusal = match self.faults.pop_front() {
            Some(Fault::RateLimit { retry_after_seconds }) => {
                self.limited_until = Some(now + Duration::from_secs(retry_after_seconds));
                return Err(Refusal::RateLimit(retry_after_seconds));
            }
            Some(Fault::Answer { status, body }) => return Err(Refusal::Raw(status, body)),
            Some(Fault::Refuse(code)) => return Err(Refusal::Code(400, code)),
            Some(Fault::ErrorAfterPosting) => Some(Refusal::Code(500, "internal_error")),
            Some(Fault::HangAfterPosting) => Some(Refusal::Silence),
            None => None,
        };
        channel.last_post = Some(now);
        // The last digit would not survive being read as a number.
        message["ts"] = format!("1767754800.{:05}0", self.messages.len()).into();
        self.messages.push(message.clone());
        refusal.map_or(Ok(message), Err)
    }
}
