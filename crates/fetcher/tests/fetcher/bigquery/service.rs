use std::sync::LazyLock;

use super::*;

/// The same rows every time, so that the engine answers from memory.
fn one_crash() -> FakeBigQuery {
    static ROW: LazyLock<Value> = LazyLock::new(|| row(1, json!({})));
    FakeBigQuery::with_crashes(std::slice::from_ref(&ROW))
}

#[tokio::test]
async fn passing_faults_are_waited_out() {
    let fake = one_crash();
    fake.close(SESSIONS);
    for fault in [
        Fault::Refusal { status: 403, reason: "rateLimitExceeded" },
        Fault::GatewayPage,
        Fault::JobFails { reason: "jobBackendError" },
        Fault::Unfinished { answers: 2 },
    ] {
        fake.fail_next(fault);
    }
    assert_eq!(crate::only(Run::default().on(&fake).await.unwrap()).impact.events, 1);
    let jobs = fake.jobs();
    assert_ne!(jobs[0].request["requestId"], jobs[1].request["requestId"]);
    assert!(jobs.iter().all(|job| !job.is_cancelled));
}

#[tokio::test]
async fn lasting_faults_end_the_reading_with_a_way_out() {
    for (fault, way_out) in [
        (Fault::Refusal { status: 500, reason: "bytesBilledLimitExceeded" }, "`max_gib_billed`"),
        (Fault::Refusal { status: 403, reason: "accessDenied" }, "BigQuery Job User"),
        (Fault::RowMissing, "sent 0 of 1 rows"),
    ] {
        let fake = one_crash();
        fake.fail_next(fault);
        let error = Run::default().error(&fake).await;
        assert!(error.contains(way_out) && error.contains(TABLE), "{error}");
    }
    let error = Run { token: Some("expired"), ..Run::default() }.error(&one_crash()).await;
    assert!(error.contains("renew the Google credentials"), "{error}");
}

#[tokio::test]
async fn job_that_never_finishes_is_an_error_and_is_cancelled() {
    let fake = one_crash();
    // Afterwards the engine has the answer, and takes none of the time allowed.
    Run::default().on(&fake).await.unwrap();
    fake.fail_next(Fault::Unfinished { answers: usize::MAX });
    let error = Run::with(json!({"timeout_seconds": 2})).error(&fake).await;
    assert!(error.contains("did not finish in 2 s"), "{error}");
    assert!(fake.jobs().last().unwrap().is_cancelled);
}

#[tokio::test]
async fn missing_table_names_those_that_exist() {
    let error = Run::with(json!({"table": "shop_ANDROID"})).error(&one_crash()).await;
    assert!(error.ends_with(&format!("set the source's `table` to one of {TABLE}")), "{error}");
    let error = Run::default().error(&FakeBigQuery::start()).await;
    assert!(error.contains("link Crashlytics to BigQuery"), "{error}");
}

#[tokio::test]
async fn silence_is_no_crashes_only_while_the_export_is_fresh() {
    let fake = FakeBigQuery::with_crashes(&[row(9, json!({}))]);
    let error = Run::default().error(&fake).await;
    assert!(error.contains("its last event arrived on 2026-10-27"), "{error}");
    let quiet = Run::with(json!({"stale_after_days": 14})).on(&fake).await.unwrap();
    assert_eq!(Fetched { census: None, ..quiet }, Fetched::default());
    let error = Run::default().error(&FakeBigQuery::with_crashes(&[])).await;
    assert!(error.contains("it has no recent event"), "{error}");
}

#[tokio::test]
async fn short_window_waits_for_the_daily_export() {
    let thresholds = Thresholds { window_days: Some(1), ..Thresholds::default() };
    let fake = FakeBigQuery::with_crashes(&[row(2, json!({})), row(4, json!({}))]);
    let crash = crate::only(Run { thresholds, ..Run::default() }.on(&fake).await.unwrap());
    assert_eq!(crash.impact.events, 1);
}

#[tokio::test]
async fn unusable_settings_are_refused_before_any_query() {
    let fake = one_crash();
    for (key, value) in [
        ("table", json!("shop` WHERE FALSE")),
        ("project", json!("My Project")),
        ("dataset", json!("")),
        ("max_gib_billed", json!(0)),
        ("api_url", json!("bigquery/v2")),
    ] {
        let error = Run::with(json!({key: value})).error(&fake).await;
        assert!(error.contains(&format!("the source's `{key}`")), "{error}");
    }
    assert!(fake.jobs().is_empty());
}
