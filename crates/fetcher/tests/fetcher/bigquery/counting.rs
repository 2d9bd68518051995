use std::fs;

use crashlane_schema::{Baseline, CrashKind, Share};
use crashlane_testkit::shared;

use super::*;

const MARKER: &str = "PLANTED";

fn shares(shares: &[Share]) -> Vec<(&str, u64, Option<f64>)> {
    shares.iter().map(|share| (share.name.as_str(), share.events, share.of_app)).collect()
}

fn results(fake: &FakeBigQuery) -> String {
    fake.jobs().into_iter().flat_map(|job| job.rows).collect()
}

#[tokio::test]
async fn each_bug_is_counted_exactly_across_tables_issues_and_variants() {
    let by = |user: &str| json!({"installation_uuid": user});
    let galaxy = json!({"manufacturer": "samsung", "model": "SM-S911B"});
    let release = |version: &str| json!({"display_version": version, "build_version": "1"});
    let in_both = row(2, by("ann"));
    let called_from = |caller: &str, variant: &str| {
        let frames = [("com.example.shop.Price.parse", "Price.kt", 3), (caller, "Ui.kt", 9)];
        changed(crash_row("price", days_ago(1), NPE, &frames), json!({"variant_id": variant}))
    };
    let main = json!({"thread_name": "main", "blamed": true, "frames": [
        {"symbol": "com.example.shop.Prefs.load", "file": "Prefs.kt", "owner": "DEVELOPER"}]});
    let batch = [
        in_both.clone(),
        row(2, json!({"installation_uuid": "ann", "issue_id": "cart2", "device": galaxy})),
        row(3, json!({"installation_uuid": "bob", "application": release("1.10.0")})),
        // Sent nine days after it happened.
        row(10, json!({"installation_uuid": "cy", "received_timestamp": days_ago(1)})),
        // By a clock that is a year ahead.
        row(-365, json!({"installation_uuid": "cy", "received_timestamp": days_ago(20)})),
        row(60, json!({"variant_id": "old", "application": release("0.9")})),
        row(91, json!({})),
        crash_row("cart", days_ago(1), NPE, &[("com.example.shop.Cart.clear", "Cart.kt", 30)]),
        called_from("com.example.shop.Ui.search", "a"),
        called_from("com.example.shop.Ui.search", "a"),
        called_from("com.example.shop.Ui.checkout", "b"),
        row(
            1,
            json!({"issue_id": "anr", "error_type": "ANR", "is_fatal": false,
                      "exceptions": [], "threads": [{"thread_name": "other"}, main]}),
        ),
        crash_row("gone", days_ago(8), NPE, &[("com.example.shop.Old.run", "Old.kt", 1)]),
    ];
    let fake = FakeBigQuery::with_crashes(&batch);
    fake.set_table(CRASHES, REALTIME, &crash_fields(), &[in_both, row(0, by("ann"))]);
    let fetched = Run::default().on(&fake).await.unwrap();
    assert_eq!((fetched.crashes.len(), &fetched.failures[..]), (5, &[][..]));

    let cart = in_function(&fetched, "Cart.total");
    let impact = &cart.impact;
    assert_eq!((impact.events, impact.users, impact.estimated), (5, Some(3), false));
    assert_eq!(cart.issues, ["cart", "cart2"]);
    let days: Vec<String> =
        impact.days.iter().map(|it| format!("{} {}", it.day, it.events)).collect();
    assert_eq!(
        days.join(", "),
        "2026-09-06 1, 2026-10-16 1, 2026-10-26 1, 2026-11-02 1, 2026-11-03 2, 2026-11-05 1"
    );
    assert_eq!((impact.first_seen, impact.last_seen), (Some(days_ago(60)), Some(now())));
    assert_eq!(impact.baseline, Some(Baseline::Events));
    assert_eq!(shares(&impact.versions), [("1.2.3", 4, Some(0.9)), ("1.10.0", 1, Some(0.1))]);
    assert_eq!(
        shares(&impact.devices),
        [("Google Pixel 8", 4, Some(0.9)), ("samsung SM-S911B", 1, Some(0.1))]
    );
    assert_eq!(shares(&impact.systems), [("Android 15", 5, Some(1.0))]);
    assert_eq!(
        (cart.release.as_ref().unwrap().version.as_str(), cart.samples.len()),
        ("1.10.0", 3)
    );
    assert_eq!(
        cart.link.as_deref().unwrap(),
        "https://console.firebase.google.com/project/example-project/crashlytics/app/\
         android:com.example.shop/issues/cart"
    );

    for (function, events) in [("Cart.clear", 1), ("Ui.search", 2), ("Ui.checkout", 1)] {
        let impact = &in_function(&fetched, function).impact;
        assert_eq!((impact.events, impact.estimated), (events, false), "{function}");
    }
    assert_eq!(in_function(&fetched, "Prefs.load").kind, CrashKind::Anr);
}

#[tokio::test]
async fn more_events_cost_no_more_queries_or_rows_and_samples_differ() {
    let rows: Vec<Value> = (0..120)
        .map(|n| {
            let version = format!("1.{}", n % 12);
            let device = json!({"model": format!("Phone {}", n % 5)});
            row(n % 3, json!({"application": {"display_version": version}, "device": device}))
        })
        .collect();
    let fake = FakeBigQuery::with_crashes(&rows);
    let crash = crate::only(Run::default().on(&fake).await.unwrap());
    assert_eq!((crash.impact.events, crash.impact.users), (120, Some(120)));
    assert_eq!(fake.jobs().iter().map(|job| job.rows.len()).collect::<Vec<_>>(), [1, 1, 4, 1]);
    assert_eq!((crash.release.unwrap().version.as_str(), crash.samples.len()), ("1.11", 4));
    for job in fake.jobs() {
        assert_eq!(job.request["maximumBytesBilled"], (100_u64 << 30).to_string());
    }
}

#[tokio::test]
async fn only_allowed_data_leaves_bigquery_and_sessions_are_the_baseline() {
    let planted = json!({
        "event_id": MARKER, "installation_uuid": MARKER, "firebase_session_id": MARKER,
        "variant_id": MARKER, "issue_title": MARKER,
        "user": {"id": MARKER, "name": MARKER, "email": MARKER},
        "custom_keys": [{"key": MARKER, "value": MARKER}, {"key": "screen", "value": "basket"}],
        "logs": [{"message": "opened by ann@example.com"}],
        "breadcrumbs": [{"name": MARKER, "params": [{"key": MARKER, "value": MARKER}]}],
        "threads": [{}, {"thread_name": MARKER, "frames": [{"symbol": MARKER}]}],
    });
    let fake = FakeBigQuery::with_crashes(&[row(1, planted)]);
    let session = |id: &str, version: &str| {
        let id = format!("{MARKER}{id}");
        let application = json!({"display_version": version});
        let changes = json!({"session_id": id, "instance_id": id, "application": application});
        changed(session_row(days_ago(1)), changes)
    };
    let sessions = [session("a", "1.2.3"), session("b", "2"), session("c", "2"), session("d", "2")];
    fake.set_table(SESSIONS, TABLE, &session_fields(), &sessions[..3]);
    fake.set_table(SESSIONS, REALTIME, &session_fields(), &sessions[2..]);

    let crash = crate::only(Run::default().on(&fake).await.unwrap());
    assert_eq!(crash.impact.baseline, Some(Baseline::Sessions));
    assert_eq!(shares(&crash.impact.versions), [("1.2.3", 1, Some(0.25))]);
    assert!(!results(&fake).contains("basket") && !results(&fake).contains("opened"));

    let allow = Allow { custom_keys: vec!["screen".into()], logs: true, breadcrumbs: false };
    let crash = crate::only(Run { allow, ..Run::default() }.on(&fake).await.unwrap());
    let sample = &crash.samples[0];
    assert_eq!(sample.custom_keys["screen"], "basket");
    assert!(sample.logs[0].starts_with("opened by") && !sample.logs[0].contains("ann@"));
    assert!(!results(&fake).contains(MARKER), "{}", results(&fake));
}

#[tokio::test]
async fn stalled_export_with_few_columns_gives_its_crashes_and_says_what_is_missing() {
    let absent = "error_type variant_id received_timestamp installation_uuid threads device errors";
    let mut fields = crash_fields();
    fields.retain(|field| !absent.split(' ').any(|name| field["name"] == name));
    let caught = |function| {
        let row = crash_row(function, days_ago(4), NPE, &[(function, "A.kt", 1)]);
        changed(row, json!({"is_fatal": false}))
    };
    let stackless = row(4, json!({"issue_id": "empty", "exceptions": []}));
    let rows = [row(4, json!({})), stackless, caught("com.example.A.a"), caught("com.example.A.a")];
    let fake = FakeBigQuery::start();
    fake.set_table(CRASHES, TABLE, &fields, &rows);
    fake.set_table(SESSIONS, TABLE, &session_fields(), &[session_row(days_ago(5))]);

    let fetched = Run::with(json!({"max_signatures": 2})).on(&fake).await.unwrap();
    let impact = &in_function(&fetched, "Cart.total").impact;
    assert_eq!((fetched.crashes.len(), impact.events, impact.users), (1, 1, None));
    assert_eq!(impact.baseline, Some(Baseline::Events));
    let expected =
        ["only the first 2 signatures", "last event arrived on 2026-11-01", "issue empty"];
    assert_eq!(fetched.failures.len(), expected.len(), "{:#?}", fetched.failures);
    for (failure, expected) in fetched.failures.iter().zip(expected) {
        assert!(failure.message.contains(expected), "{}", failure.message);
    }
}

#[tokio::test]
async fn sql_runs_on_the_published_schemas() {
    let Some(specs) = shared("specs/crashlytics") else { return };
    let read = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(specs.join(name)).unwrap()).unwrap()
    };
    let fields = |name: &str| read(name)["fields"].as_array().unwrap().clone();
    let rows = read("bigquery-rows.decoded.sample.json").as_array().unwrap().clone();
    let (fake, table) = (FakeBigQuery::start(), "com_example_shop_IOS");
    for table in [table, "com_example_shop_IOS_REALTIME"] {
        fake.set_table(CRASHES, table, &fields("bigquery-events.schema.json"), &rows);
    }
    let sessions = [session_row(days_ago(1))];
    fake.set_table(SESSIONS, table, &fields("bigquery-sessions.schema.json"), &sessions);

    let allow = Allow { breadcrumbs: true, ..Allow::default() };
    let run = Run { allow, ..Run::with(json!({"table": "com.example.shop_IOS_REALTIME"})) };
    let fetched = run.on(&fake).await.unwrap();
    assert_eq!((fetched.crashes.len(), &fetched.failures[..]), (4, &[][..]));
    assert!(fetched.crashes.iter().all(|crash| crash.impact.events == 1));
    let chained = in_function(&fetched, "CartViewModel.firstItem");
    assert_eq!(chained.exception_type.as_deref(), Some("java.util.NoSuchElementException"));
    assert!(chained.samples[0].breadcrumbs[0].starts_with("screen_view"));
    let trap = in_function(&fetched, "CartStore.firstItem");
    assert!(trap.message.as_deref().unwrap().ends_with("Index out of range"));
    assert!(trap.link.as_deref().unwrap().contains("/app/ios:com.example.shop/issues/bb80"));
    assert_eq!(trap.impact.devices[0].name, trap.samples[0].device.clone().unwrap());
    assert_eq!(in_function(&fetched, "Prefs.load").kind, CrashKind::Anr);
    assert_eq!(in_function(&fetched, "SyncService.upload").kind, CrashKind::Nonfatal);
    assert!(!results(&fake).contains("user-0001") && !results(&fake).contains("person@"));
}

#[tokio::test]
async fn one_issue_is_read_by_its_link_however_old_and_rare() {
    let id = "0123456789abcdef0123456789abcdef";
    let fake = FakeBigQuery::with_crashes(&[row(40, json!({"issue_id": id})), row(1, json!({}))]);
    let run = |id: &str| {
        let thresholds = Thresholds { events: Some(100), ..Thresholds::default() };
        Run { thresholds, issue: IssueRef::parse(id), ..Run::default() }
    };
    let crash = crate::only(run(id).on(&fake).await.unwrap());
    assert_eq!((&crash.issues[..], crash.impact.events), (&[id.to_owned()][..], 1));
    assert!(run(&"f".repeat(32)).error(&fake).await.contains("has no event of"));

    let issue = IssueRef::parse(&crash.link.unwrap()).unwrap();
    let source = |table: &str| -> Source {
        serde_json::from_value(json!({"kind": "bigquery", "project": PROJECT, "table": table}))
            .unwrap()
    };
    assert!(issue.may_be_in(&source(TABLE)) && !issue.may_be_in(&source("com_example_shop_IOS")));
}

#[tokio::test]
async fn sessions_that_end_before_or_after_the_crashes_give_a_rollout_no_rate() {
    let fake = FakeBigQuery::with_crashes(&[row(1, json!({}))]);
    for (table, days, wanted) in [(TABLE, 2, true), (TABLE, 1, false), (REALTIME, 1, true)] {
        fake.set_table(SESSIONS, table, &session_fields(), &[session_row(days_ago(days))]);
        let census = Run::default().on(&fake).await.unwrap().census.unwrap();
        assert_eq!((census.baseline, census.is_out_of_step), (Baseline::Sessions, wanted));
    }
}

#[tokio::test]
async fn for_a_rollout_a_users_crash_loop_counts_once_a_day() {
    let by = |user: &str| row(1, json!({"installation_uuid": user}));
    let earlier = row(2, json!({"installation_uuid": "ann"}));
    let fake = FakeBigQuery::with_crashes(&[by("ann"), by("ann"), by("ann"), by("bob"), earlier]);
    let version = &crate::only(Run::default().on(&fake).await.unwrap()).impact.versions[0];
    assert_eq!((version.events, version.user_days), (5, Some(3)));
}
