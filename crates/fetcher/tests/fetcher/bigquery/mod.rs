//! The BigQuery source, through the real client, with its SQL run on ZetaSQL.

mod counting;
mod service;

use anyhow::Result;
use crashlane_fetcher::{Allow, App, Fetched, IssueRef, Source, Thresholds, fetch, fetch_issue};
use crashlane_schema::Crash;
use crashlane_testkit::bigquery::*;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const REALTIME: &str = "com_example_shop_ANDROID_REALTIME";
const NPE: &str = "java.lang.NullPointerException";

fn now() -> Timestamp {
    "2026-11-05T03:00:00Z".parse().unwrap()
}

fn days_ago(days: i64) -> Timestamp {
    now() - SignedDuration::from_hours(24 * days)
}

/// A crash in `Cart.total`, with `changes` laid over it.
fn row(days: i64, changes: Value) -> Value {
    let frames = [("com.example.shop.Cart.total", "Cart.kt", 14)];
    changed(crash_row("cart", days_ago(days), NPE, &frames), changes)
}

fn changed(mut value: Value, changes: Value) -> Value {
    value.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    value
}

#[derive(Default)]
struct Run {
    source: Option<Value>,
    thresholds: Thresholds,
    allow: Allow,
    token: Option<&'static str>,
    issue: Option<IssueRef>,
}

impl Run {
    fn with(source: Value) -> Self {
        Self { source: Some(source), ..Self::default() }
    }

    async fn on(self, fake: &FakeBigQuery) -> Result<Fetched> {
        let source =
            json!({"kind": "bigquery", "project": PROJECT, "table": TABLE, "api_url": fake.url()});
        let source: Source =
            serde_json::from_value(changed(source, self.source.unwrap_or(json!({}))))?;
        let app = App {
            name: &"shop".parse().unwrap(),
            platform: None,
            prefixes: &[],
            code: None,
            thresholds: &self.thresholds,
            allow: &self.allow,
            symbols: &[],
            libraries: None,
        };
        let token = self.token.unwrap_or(TOKEN);
        let env = |name: &str| (name == "GOOGLE_OAUTH_ACCESS_TOKEN").then(|| token.to_owned());
        match &self.issue {
            Some(issue) => fetch_issue(&app, &source, issue, now(), &env).await,
            None => fetch(&app, &source, &[], now(), &env).await,
        }
    }

    async fn error(self, fake: &FakeBigQuery) -> String {
        format!("{:#}", self.on(fake).await.unwrap_err())
    }
}

#[track_caller]
fn in_function<'a>(fetched: &'a Fetched, function: &str) -> &'a Crash {
    let has = |crash: &&Crash| {
        crash.top_frames.iter().any(|frame| frame.symbol.as_deref().unwrap().contains(function))
    };
    let found: Vec<&Crash> = fetched.crashes.iter().filter(has).collect();
    assert_eq!(found.len(), 1, "{function} in {fetched:#?}");
    found[0]
}
