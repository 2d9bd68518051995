//! Stands before a forge, real or fake, as a network and a proxy do, and fails as they can.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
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
}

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
    passages: Mutex<Vec<Passage>>,
}

impl Relay {
    /// `forge` is `http://HOST:PORT`.
    pub fn start(forge: &str) -> Self {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let (mishap, passages) = Default::default();
        let shared = Arc::new(Shared { forge: forge.into(), client, mishap, passages });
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
    let credentials = headers.get(header::AUTHORIZATION).or(headers.get("private-token"));
    let credentials = credentials.map(|value| value.to_str().unwrap().to_owned());
    let (path, complaint) = (uri.to_string(), json!({ "message": format!("{credentials:?}") }));
    let passage = Passage { method: method.to_string(), path, credentials };
    shared.passages.lock().unwrap().push(passage);

    let applies = |mishap: &mut Mishap| *mishap != Mishap::LostAnswer || method != Method::GET;
    let mishap = shared.mishap.lock().unwrap().take_if(applies);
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
        Some(Mishap::LostAnswer) => {
            forward.send().await.unwrap().bytes().await.unwrap();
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
