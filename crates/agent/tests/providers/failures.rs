use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crashlane_agent::provider::ContextFull;
use serde_json::Value;
use tokio::net::TcpListener;

use super::*;

/// The error that a server's one answer ends in, and how many requests that took.
async fn failure(answer: Answer) -> (anyhow::Error, usize) {
    let fake = answering(vec![answer]);
    let error = first_reply(&model(ProviderKind::OpenaiCompatible, &fake)).await.unwrap_err();
    (error, fake.requests().len())
}

fn error(status: u16, error: Value) -> Answer {
    Answer::http(status, json!({ "error": error }))
}

#[tokio::test]
async fn passing_trouble_is_outlasted() {
    let answers = [
        error(529, json!({ "type": "overloaded_error" })),
        error(429, json!({ "message": "You exceeded your current quota. Please retry in 1s." })),
        Answer::http(502, "<html>Bad gateway</html>"),
        error(200, json!({ "code": 503, "message": "Upstream is down" })),
        error(200, json!({ "code": "server_error" })),
        Answer::text("At last."),
    ];
    for kind in LIVE {
        let (answers, asked) = (answers.clone(), AtomicUsize::new(0));
        let fake = FakeModel::start(move |_| answers[asked.fetch_add(1, Ordering::SeqCst)].clone());
        assert_eq!(first_reply(&model(kind, &fake)).await.unwrap().text, "At last.");
    }
}

#[tokio::test]
async fn lasting_trouble_ends_after_six_attempts_in_the_servers_words() {
    let (error, requests) = failure(error(503, json!({ "message": "Model is loading" }))).await;
    assert_eq!(requests, 6);
    assert_says(&error, &["failed 6 times", "HTTP 503: Model is loading"]);
}

#[tokio::test]
async fn a_server_can_call_off_the_retries() {
    let (error, requests) = failure(Answer::http(429, "").header("retry-after", "3600")).await;
    assert_eq!(requests, 1);
    assert_says(&error, &["run again in 3600 s"]);
    assert_eq!(failure(Answer::http(500, "").header("x-should-retry", "false")).await.1, 1);
}

#[tokio::test]
async fn an_empty_account_is_never_retried() {
    let daily = json!({ "violations": [{ "quotaId": "GenerateRequestsPerDayPerProject" }] });
    let capped = json!({ "error_code": "enforced_spend_limit_reached" });
    for answer in [
        error(402, json!({})),
        error(429, json!({ "code": "insufficient_quota" })).header("x-should-retry", "true"),
        error(429, json!({ "code": "credit_balance_exhausted" })),
        error(429, json!({ "code": "project_spend_limit_exceeded" })),
        error(429, json!({ "code": "organization_usage_limit_exceeded" })),
        error(429, json!({ "type": "rate_limit_error", "details": capped })),
        error(400, json!({ "message": "You have reached your specified API usage limits." })),
        error(400, json!({ "message": "Your credit balance is too low to access the API." })),
        Answer::http(429, json!([{ "error": { "code": 429, "details": [daily] } }])),
    ] {
        let (error, requests) = failure(answer).await;
        assert_says(&error, &["out of credit or quota", "retrying cannot help", "add credit"]);
        assert_eq!(requests, 1);
    }
}

#[tokio::test]
async fn other_final_errors_name_the_way_out() {
    let gemini = json!([{ "error": { "code": 400, "message": "API key not valid." } }]);
    for (answer, phrases) in [
        (error(403, json!({ "message": "No access" })), ["set OPENAI_API_KEY", "No access"]),
        (Answer::http(400, gemini), ["set OPENAI_API_KEY", "retrying cannot help"]),
        (error(404, json!("model 'x' not found")), ["model.name", "model 'x' not found"]),
        (error(400, json!({ "message": "Bad effort" })), ["model.effort", "400: Bad effort"]),
    ] {
        let (error, requests) = failure(answer).await;
        assert_says(&error, &phrases);
        assert_eq!(requests, 1);
        assert!(!error.is::<ContextFull>());
    }
}

#[tokio::test]
async fn an_overflow_of_the_context_has_its_own_type() {
    let gemini = "The input token count (9) exceeds the maximum number of tokens allowed (8).";
    for answer in [
        error(400, json!({ "message": "prompt is too long: 9 tokens > 8 maximum" })),
        error(400, json!({ "code": "context_length_exceeded" })),
        error(400, json!({ "type": "exceed_context_size_error" })),
        error(400, json!({ "message": gemini })),
        error(413, json!({ "type": "request_too_large" })),
    ] {
        let (error, requests) = failure(answer).await;
        assert!(error.is::<ContextFull>(), "{error:#}");
        assert_eq!(requests, 1);
    }
}

#[tokio::test]
async fn a_wrong_key_is_named_by_its_variable() {
    let fake = answering(vec![]);
    let variables = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_API_KEY"];
    for (kind, variable) in LIVE.into_iter().zip(variables) {
        let model = connect_in(&settings_for(kind, &fake.url()), &[(variable, "sk-mistyped")]);
        let error = first_reply(&model.unwrap().unwrap()).await.unwrap_err();
        assert_says(&error, &[&format!("set {variable}"), "HTTP 401"]);
        assert!(!format!("{error:#?}").contains("mistyped"), "{error:#?}");
    }
}

#[tokio::test]
async fn a_key_that_the_server_echoes_reaches_no_error() {
    let key = FakeModel::KEY;
    for answer in [
        error(500, json!({ "message": format!("upstream refused {key} and in-query") })),
        Answer::http(400, format!("{}{key}", "x".repeat(390))),
        Answer::http(200, format!("Authorization: Bearer {key}")),
        Answer::http(200, json!({ "choices": key })),
    ] {
        let fake = answering(vec![answer]);
        let base_url = Some(format!("{}/v1?key=in-query", fake.url()));
        let provider = Some(ProviderKind::OpenaiCompatible);
        let model = with_keys(&ModelSettings { provider, base_url, ..settings() });
        let error = first_reply(&model).await.unwrap_err();
        let shown = format!("{error:#} {error:#?}");
        assert!(shown.contains("[hidden]"), "{shown}");
        assert!(!shown.contains(&key[..8]) && !shown.contains("in-query"), "{shown}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = answering(vec![Answer::text("Hi.")]);
    let location = format!("{}/v1/chat/completions", elsewhere.url());
    let (error, _) = failure(Answer::http(307, "").header("location", &location)).await;
    assert_says(&error, &["redirects", "use the final address"]);
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn an_oversized_response_is_refused() {
    let (error, requests) = failure(Answer::http(200, " ".repeat(17 << 20))).await;
    assert_says(&error, &["more than 16 MiB"]);
    assert_eq!(requests, 1);
}

#[tokio::test]
async fn dropped_connections_end_after_three_attempts() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let root = format!("http://team:hunter2@{}", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&connections);
    tokio::spawn(async move {
        while let Ok(_dropped) = listener.accept().await {
            counter.fetch_add(1, Ordering::SeqCst);
        }
    });
    let model = with_keys(&settings_for(ProviderKind::Anthropic, &root));
    let error = first_reply(&model).await.unwrap_err();
    assert_says(&error, &["could not reach http://127.0.0.1:", "3 attempts"]);
    assert!(!format!("{error:#?}").contains("hunter2"));
    assert_eq!(connections.load(Ordering::SeqCst), 3);
}

#[tokio::test]
async fn a_request_that_hangs_can_be_abandoned_and_the_model_asked_again() {
    let arrived = Arc::new(tokio::sync::Notify::new());
    let notify = Arc::clone(&arrived);
    let fake = FakeModel::start(move |seen| {
        notify.notify_one();
        if seen.texts[2].contains("repro") { Answer::hang() } else { Answer::text("Hi.") }
    });
    let model = model(ProviderKind::Anthropic, &fake);
    tokio::select! {
        reply = first_reply(&model) => panic!("answered: {reply:?}"),
        () = arrived.notified() => {}
    }
    assert_eq!(advance(&model, &mut conversation("patch")).await.text, "Hi.");
}
