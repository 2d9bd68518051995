//! A scripted model that speaks Anthropic Messages, OpenAI Responses and Chat Completions.
//!
//! A request that breaks its format's contract gets a 400 and never reaches the script. Each turn
//! carries a signature over itself and all before it, so one that comes back changed, or after a
//! changed history, is such a request.

mod answer;
mod anthropic;
mod chat;
mod contract;
mod responses;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};

pub use self::answer::Answer;
use self::{
    answer::{Kind, Said},
    contract::{Dialect, Entry, Prompt, Usage, tokens},
};
use crate::server::Server;

pub struct FakeModel {
    server: Server,
    shared: Arc<Shared>,
}

/// One request, as the script sees it.
#[derive(Clone, Debug)]
pub struct Seen {
    /// The system prompt, then each user message and tool result, in order.
    pub texts: Vec<String>,
    /// Since it was last told to call a submit tool, as one agent may go on from another.
    pub replies_so_far: usize,
    pub body: Value,
}

struct Shared {
    script: Box<dyn Fn(&Seen) -> Answer + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    requests: Vec<Seen>,
    violations: Vec<String>,
    /// Digests of prefixes.
    cached: HashSet<String>,
    /// Digests of prompts that were answered with nothing that could be sent back.
    met_with_silence: HashSet<String>,
}

impl FakeModel {
    pub const KEY: &str = "sk-fake-4f9c2d7e1b8a";

    pub fn start(script: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared { script: Box::new(script), state: Mutex::default() });
        let mut router = Router::new();
        for dialect in [&anthropic::DIALECT, &responses::DIALECT, &chat::DIALECT] {
            let shared = Arc::clone(&shared);
            let handler = move |headers: HeaderMap, body: String| async move {
                shared.serve(dialect, &headers, &body).await
            };
            router = router.route(dialect.path, post(handler));
        }
        Self { server: Server::start(router.layer(DefaultBodyLimit::disable())), shared }
    }

    /// The server's root. The three formats are under `/v1`.
    pub fn url(&self) -> String {
        self.server.url.clone()
    }

    /// The requests that reached the script.
    pub fn requests(&self) -> Vec<Seen> {
        self.shared.state.lock().unwrap().requests.clone()
    }

    /// What was wrong with each request that broke its contract.
    pub fn violations(&self) -> Vec<String> {
        self.shared.state.lock().unwrap().violations.clone()
    }
}

impl Shared {
    async fn serve(&self, dialect: &Dialect, headers: &HeaderMap, body: &str) -> Response {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        if let Some(key) = bearer.or(header("x-api-key")).filter(|key| *key != FakeModel::KEY) {
            let message = format!("Incorrect API key provided: {key}");
            return error(StatusCode::UNAUTHORIZED, "authentication_error", &message);
        }
        let (prompt, seen) = match self.admit(dialect, headers, body) {
            Ok(admitted) => admitted,
            Err(violation) => {
                let response = error(StatusCode::BAD_REQUEST, "invalid_request_error", &violation);
                self.state.lock().unwrap().violations.push(violation);
                return response;
            }
        };
        let Answer { kind, headers } = (self.script)(&seen);
        match kind {
            Kind::Said(said) => {
                (headers, Json(self.say(dialect, &prompt, &said, &seen))).into_response()
            }
            Kind::Http(status, body) => (status, headers, body).into_response(),
            Kind::Hang => std::future::pending().await,
        }
    }

    fn admit(
        &self,
        dialect: &Dialect,
        headers: &HeaderMap,
        body: &str,
    ) -> Result<(Prompt, Seen), String> {
        let body: Value = serde_json::from_str(body).map_err(|error| error.to_string())?;
        let mut state = self.state.lock().unwrap();
        let prompt = dialect.check(headers, &body, &state.met_with_silence)?;
        let texts: Vec<_> = prompt.entries.iter().filter_map(Entry::text).collect();
        let is_task = |text: String| text.contains("all submit_");
        let since_task =
            prompt.entries.iter().rev().take_while(|it| !it.text().is_some_and(is_task));
        let replies_so_far = since_task.filter(|entry| entry.text().is_none()).count();
        let seen = Seen { replies_so_far, texts, body };
        state.requests.push(seen.clone());
        Ok((prompt, seen))
    }

    fn say(&self, dialect: &Dialect, prompt: &Prompt, said: &Said, seen: &Seen) -> Value {
        let prefixes = prompt.prefixes();
        let whole = prefixes.last().unwrap();
        let mut turn = (dialect.turn)(said, prompt.entries.len() - seen.texts.len());
        let signature = dialect.signature(&whole.digest, &turn);
        *turn.pointer_mut(dialect.signature_at).unwrap() = signature.into();

        let mut state = self.state.lock().unwrap();
        if said.is_silent() {
            state.met_with_silence.insert(whole.digest.clone());
        }
        let marked = prompt.breakpoints.clone().unwrap_or_else(|| (0..prefixes.len()).collect());
        let cacheable = &prefixes[..marked.last().map_or(0, |last| last + 1)];
        let hit = cacheable.iter().rfind(|prefix| state.cached.contains(&prefix.digest));
        let cache_read = hit.map_or(0, |prefix| prefix.tokens);
        let usage = Usage {
            prompt: whole.tokens,
            cache_read,
            cache_write: cacheable.last().map_or(0, |prefix| prefix.tokens) - cache_read,
            output: tokens(&turn.to_string()),
        };
        state.cached.extend(marked.iter().map(|index| prefixes[*index].digest.clone()));
        (dialect.response)(turn, said, &usage)
    }
}

fn error(status: StatusCode, kind: &str, message: &str) -> Response {
    let body = json!({ "type": "error", "error": { "type": kind, "message": message } });
    (status, Json(body)).into_response()
}
