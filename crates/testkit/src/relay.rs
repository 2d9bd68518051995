//! Stands before a service, real or fake, as a network and a proxy do, and fails as they can.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{AppendHeaders, IntoResponse, Response},
};
use serde_json::json;

use crate::server::Server;

pub struct Relay {
    server: Server,
    shared: Arc<Shared>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mishap {
    /// Answers 429, with this many seconds in `retry-after`.
    RateLimit(u64),
    /// Answers 401, and repeats the request's credentials in its message.
    Unauthorized,
    /// Passes a write on, and breaks the connection before the answer is whole.
    LostAnswer,
    /// Answers 307 with the same path at this `http://HOST:PORT`.
    Redirect(String),
    /// A status, headers and a body, in which `{credentials}` stands for the request's.
    Answer(u16, &'static [(&'static str, &'static str)], &'static str),
    /// Passes nothing on, and breaks the connection before its answer is whole.
    Cut,
    /// Passes nothing on, and never answers.
    Silence,
}

/// Gives what befalls a request, if anything does.
type Rule = Box<dyn FnMut(&Passage) -> Option<Mishap> + Send>;

#[derive(Clone, Debug)]
pub struct Passage {
    pub method: String,
    /// With its query.
    pub path: String,
    pub credentials: Option<String>,
}

struct Shared {
    forge: String,
    client: reqwest::Client,
    mishap: Mutex<Option<Mishap>>,
    rule: Mutex<Option<Rule>>,
    passages: Mutex<Vec<Passage>>,
}

impl Relay {
    /// `forge` is `http://HOST:PORT`.
    pub fn start(forge: &str) -> Self {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let (mishap, rule, passages) = Default::default();
        let shared = Arc::new(Shared { forge: forge.into(), client, mishap, rule, passages });
        let server = Server::start(Router::new().fallback(pass).with_state(shared.clone()));
        Self { server, shared }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Strikes the next request that it applies to.
    pub fn fail_once(&self, mishap: Mishap) {
        *self.shared.mishap.lock().unwrap() = Some(mishap);
    }

    /// Asks `rule` about each request from now on, in place of any earlier one.
    pub fn follow(&self, rule: impl FnMut(&Passage) -> Option<Mishap> + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// The requests that have come since this was last asked.
    pub fn take_passages(&self) -> Vec<Passage> {
        std::mem::take(&mut self.shared.passages.lock().unwrap())
    }
}

async fn pass(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let credentials =
        ["authorization", "private-token", "x-api-key"].iter().find_map(|it| headers.get(*it));
    let credentials = credentials.map(|value| value.to_str().unwrap().to_owned());
    let (path, complaint) = (uri.to_string(), json!({ "message": format!("{credentials:?}") }));
    let passage = Passage { method: method.to_string(), path, credentials };
    let ruled = shared.rule.lock().unwrap().as_mut().and_then(|rule| rule(&passage));
    let echo = passage.credentials.clone().unwrap_or_default();
    shared.passages.lock().unwrap().push(passage);

    let applies = |mishap: &mut Mishap| *mishap != Mishap::LostAnswer || method != Method::GET;
    let mishap = shared.mishap.lock().unwrap().take_if(applies).or(ruled);
    let forward = shared.client.request(method, format!("{}{uri}", shared.forge));
    let forward = forward.headers(headers).body(body);
    match mishap {
        Some(Mishap::RateLimit(seconds)) => {
            (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, seconds)], "Retry later")
                .into_response()
        }
        Some(Mishap::Unauthorized) => (StatusCode::UNAUTHORIZED, Json(complaint)).into_response(),
        Some(Mishap::Redirect(site)) => {
            (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, format!("{site}{uri}"))])
                .into_response()
        }
        Some(Mishap::Answer(status, headers, body)) => {
            let headers = AppendHeaders(headers.iter().copied());
            (StatusCode::from_u16(status).unwrap(), headers, body.replace("{credentials}", &echo))
                .into_response()
        }
        Some(Mishap::Silence) => std::future::pending().await,
        Some(mishap @ (Mishap::LostAnswer | Mishap::Cut)) => {
            if mishap == Mishap::LostAnswer {
                forward.send().await.unwrap().bytes().await.unwrap();
            }
            let promise = [(header::CONTENT_LENGTH, "100"), (header::CONNECTION, "close")];
            (promise, Body::empty()).into_response()
        }
        None => {
            let answer = forward.send().await.unwrap();
            let (status, mut headers) = (answer.status(), answer.headers().clone());
            headers.remove(header::TRANSFER_ENCODING);
            (status, headers, answer.bytes().await.unwrap()).into_response()
        }
    }
}
