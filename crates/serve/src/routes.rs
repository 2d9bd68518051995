//! The answers: one route for each sender that has a secret, and the health check.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    thread::Thread,
    time::Duration,
};

use axum::{
    Json, Router,
    body::{Bytes, HttpBody},
    extract::{DefaultBodyLimit, FromRequest, Request},
    http::{HeaderValue, StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use crashlane_pipeline::Apps;
use serde_json::json;

use crate::{
    inbox::{Admission, Call, Clerk, Inbox, now},
    senders::{Asked, Refusal, Sender, slack},
    signature::{Claim, Secret},
};

struct Route {
    secret: Secret,
    apps: Arc<Apps>,
    clerk: Clerk,
    /// For a body to arrive.
    patience: Duration,
    /// The second in which a call that started nothing was last logged.
    last_logged: AtomicI64,
}

pub fn router(
    secrets: Vec<Secret>,
    apps: Apps,
    inbox: Arc<Inbox>,
    worker: Thread,
    patience: Duration,
) -> Router {
    let (apps, clerk) = (Arc::new(apps), Clerk::start(Arc::clone(&inbox), worker));
    let mut router = Router::new().route("/health", get(move || health(Arc::clone(&inbox))));
    for secret in secrets {
        let (sender, apps, clerk) = (secret.sender, Arc::clone(&apps), clerk.clone());
        let route = Arc::new(Route { secret, apps, clerk, patience, last_logged: 0.into() });
        let handler = post(move |request: Request| Arc::clone(&route).answer(request));
        router =
            router.route(sender.path(), handler.layer(DefaultBodyLimit::max(sender.most_bytes())));
    }
    router
}

async fn health(inbox: Arc<Inbox>) -> Response {
    match tokio::task::spawn_blocking(move || inbox.backlog()).await {
        Ok(Ok(backlog)) => Json(json!({ "status": "ok", "backlog": backlog })).into_response(),
        _ => {
            (StatusCode::SERVICE_UNAVAILABLE, Json(json!({ "status": "failing" }))).into_response()
        }
    }
}

impl Route {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        self.take(request).await.unwrap_or_else(|Refusal { status, why }| {
            self.log(&format!("refused with {}: {why}", status.as_u16()));
            let mut response = (status, Json(json!({ "error": why }))).into_response();
            if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
                response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(300));
            }
            response
        })
    }

    async fn take(&self, request: Request) -> Result<Response, Refusal> {
        let sender = self.secret.sender;
        let claim = Claim::read(sender, request.headers(), now())?;
        let body = self.body(request).await?;
        let receipt = self.secret.verify(claim, &body)?;
        let jobs = match sender.read(&body, &self.apps)? {
            Asked::Work(jobs) => jobs,
            Asked::Nothing(why) if sender == Sender::Slack => {
                return Ok(slack::reply(&why).into_response());
            }
            Asked::Nothing(why) => {
                self.log(&format!("ignored: {why}"));
                return Ok(Json(json!({ "status": "ignored", "reason": why })).into_response());
            }
        };

        let subject = Vec::from_iter(jobs.iter().map(ToString::to_string)).join(" and ");
        let admission = self.clerk.admit(Call { receipt, jobs }).await.ok_or_else(|| {
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "it could not be stored; send it again")
        })?;
        let says = |code: StatusCode, status: &str| {
            (code, Json(json!({ "status": status }))).into_response()
        };
        let replies = |words: &str| slack::reply(&format!("{subject}: {words}")).into_response();
        if admission == Admission::Queued {
            let (mark, decision) = ("decision", "queued");
            tracing::info!(mark, decision, "{subject}: queued by a call to {}", sender.path());
        }
        Ok(match (admission, sender) {
            (Admission::Replayed, _) => {
                return Err(Refusal::new(StatusCode::CONFLICT, "this call is stored already"));
            }
            (Admission::Queued, Sender::Slack) => {
                replies("queued. The result will be in crashlane's channel.")
            }
            (Admission::Merged, Sender::Slack) => replies("already queued or under way."),
            (Admission::Full, Sender::Slack) => replies("not queued, as too much is waiting."),
            (Admission::Full, _) => {
                let why = "as many issues are waiting as `max_backlog` allows; send it again later";
                return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, why));
            }
            (Admission::Queued, _) => says(StatusCode::ACCEPTED, "queued"),
            (Admission::Merged, _) => says(StatusCode::ACCEPTED, "merged"),
            (Admission::Retried, _) => says(StatusCode::OK, "duplicate"),
        })
    }

    async fn body(&self, request: Request) -> Result<Bytes, Refusal> {
        let most = self.secret.sender.most_bytes();
        let too_large =
            || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {most} bytes"));
        if request.body().size_hint().lower() > most as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(self.patience, Bytes::from_request(request, &())).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
            Ok(Err(_)) => Err(Refusal::new(StatusCode::BAD_REQUEST, "the body is incomplete")),
            Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
        }
    }

    /// At most once a second, so that a flood of calls cannot fill the disk.
    fn log(&self, what: &str) {
        let now = now();
        if self.last_logged.swap(now, Ordering::Relaxed) != now {
            tracing::warn!("a call to {} was {what}", self.secret.sender.path());
        }
    }
}
