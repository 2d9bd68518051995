use std::{collections::BTreeSet, io::Write};

use crashlane_fetcher::{Allow, App, Fetched, Source, Thresholds, fetch};
use crashlane_schema::{Crash, CrashKind};
use flate2::{Compression, write::GzEncoder};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{TRACE, crash, folder, only, read};

/// Event `id` of user `id % 3`, with the crash of [`TRACE`] in `function`.
fn row(id: usize, issue: &str, function: &str) -> Value {
    let frame = |symbol: &str, file, line| json!({"symbol": symbol, "file": file, "line": line});
    json!({
        "platform": "ANDROID", "bundle_identifier": "com.shop", "error_type": "FATAL",
        "event_id": id.to_string(), "issue_id": issue,
        "event_timestamp": format!("2026-03-{:02} 08:30:00.25 UTC", 1 + id % 28),
        "installation_uuid": format!("INSTALL{}", id % 3),
        "device": {"manufacturer": "Google", "model": format!("Pixel {}", id % 2)},
        "operating_system": {"name": "Android", "display_version": "15"},
        "application": {"display_version": "2.4.1", "build_version": "310"},
        "exceptions": [{
            "type": "java.lang.NumberFormatException",
            "exception_message": "For input string: \"12,5\" }] \\",
            "frames": [
                frame("java.lang.Double.parseDouble", "Double.java", "651"),
                frame(&format!("com.shop.Price.{function}"), "Price.java", "14"),
                frame("com.shop.Cart.lambda$total$0", "Cart.java", "30"),
            ],
        }],
        "threads": [{"frames": []}, {"frames": [frame("com.shop.Idle.run", "Idle.java", "1")]}],
    })
}

fn rows(ids: impl IntoIterator<Item = usize>) -> Vec<Value> {
    ids.into_iter().map(|id| row(id, "aa", "parse")).collect()
}

fn lines(rows: &[Value]) -> String {
    rows.iter().flat_map(|row| [row.to_string(), "\n".into()]).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn counts(crash: &Crash) -> (u64, Option<u64>) {
    (crash.impact.events, crash.impact.users)
}

/// The events that were counted, and the one failure.
#[track_caller]
fn partly(content: impl AsRef<[u8]>) -> (u64, String) {
    let Fetched { crashes, failures, .. } = read(&[("rows", content)]);
    let [failure] = &failures[..] else { panic!("{failures:?}") };
    (crashes.iter().map(|crash| crash.impact.events).sum(), failure.message.clone())
}

#[test]
fn an_extract_reads_the_same_however_it_was_saved() {
    let rows = rows(0..5);
    let clean = lines(&rows);
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n"));
    let pretty = |value: &Value| serde_json::to_string_pretty(value).unwrap() + "\n";
    let expected = crash(&clean);
    assert_eq!(counts(&expected), (5, Some(3)));
    assert_eq!(expected.fingerprint, crash(TRACE).fingerprint);
    for saved in [
        clean.trim_end().into(),
        marked.repeat(2).into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(&marked),
        [gzip(&clean[..100]), gzip(&clean[100..])].concat(),
        json!(rows).to_string().into_bytes(),
        gzip(&pretty(&json!(rows)).replace('\n', "\r\n")),
        rows.iter().map(pretty).collect::<String>().into_bytes(),
    ] {
        assert_eq!(crash(saved), expected);
    }
}

#[test]
fn shards_count_an_event_once_and_may_be_empty() {
    let shards = [
        ("0.json", lines(&rows(0..2_000)).into_bytes()),
        ("1.json.gz", gzip("")),
        ("2.json.gz", gzip(&lines(&rows(1_500..3_000)))),
    ];
    assert_eq!(counts(&only(read(&shards))), (3_000, Some(3)));
    assert!(partly("").1.contains("rows: no crash found"));
}

#[test]
fn users_are_exact_across_issues_and_bugs_are_exact_under_one_issue() {
    let rows = [(0, "aa", "parse"), (3, "bb", "parse"), (1, "bb", "parse"), (2, "aa", "round")];
    let crashes = read(&[("rows", lines(&rows.map(|(id, issue, at)| row(id, issue, at))))]).crashes;
    assert_eq!(Vec::from_iter(crashes.iter().map(counts)), [(3, Some(2)), (1, Some(1))]);
    assert_eq!(crashes[0].issues, ["aa", "bb"]);
    assert!(crashes.iter().all(|crash| !crash.impact.estimated));
}

#[test]
fn javascript_stacks_in_messages_tell_bugs_apart_under_the_same_frames() {
    let mut rows = rows(0..40);
    for (id, row) in rows.iter_mut().enumerate() {
        let function = if id < 30 { "total" } else { "pay" };
        row["exceptions"][0] = json!({
            "type": "com.facebook.react.common.JavascriptException",
            "exception_message": format!("No cart {id}, stack:\n{function}@src/cart.js:3:9"),
        });
    }
    let crashes = read(&[("rows", lines(&rows))]).crashes;
    assert_eq!(Vec::from_iter(crashes.iter().map(|crash| crash.impact.events)), [30, 10]);
}

#[test]
fn the_samples_differ_and_the_newest_release_gives_the_lines() {
    let mut rows = rows(0..50);
    rows[20]["application"]["display_version"] = json!("2.10.0");
    rows[20]["exceptions"][0]["frames"][1]["line"] = json!(19);
    let crash = crash(lines(&rows));
    assert_eq!(crash.first_app_frame.unwrap().line, Some(19));
    let devices = Vec::from_iter(crash.samples.iter().filter_map(|it| it.device.as_deref()));
    assert_eq!(devices, ["Google Pixel 0", "Google Pixel 0", "Google Pixel 1"]);
}

#[tokio::test]
async fn events_before_the_window_count_towards_the_trend_alone() {
    let folder = folder(&[("rows", lines(&rows(0..10)))]);
    let app = App {
        name: &"shop".parse().unwrap(),
        platform: None,
        prefixes: &[],
        code: None,
        thresholds: &Thresholds { window_days: Some(2), ..Thresholds::default() },
        allow: &Allow::default(),
        symbols: &[],
        libraries: None,
    };
    let (source, now) = (Source::Files { path: folder.path().into() }, "2026-03-11T00:00:00Z");
    let crash = only(fetch(&app, &source, &[], now.parse().unwrap(), &|_| None).await.unwrap());
    assert_eq!((counts(&crash), crash.impact.days.len()), ((2, Some(2)), 10));
}

#[test]
fn bad_rows_are_counted_and_named_but_never_quoted() {
    let good = lines(&rows(0..2_000));
    let broken_frames = row(9_999, "aa", "parse").to_string().replace("\"651\"", "Hanako");
    let text = format!(
        "Hanako\n{good}{{\"logs\": \"Hanako\n{{\"device\": \"Hanako\"}}\n{{}}\n{broken_frames}\n{}",
        lines(&rows([2_000]))
    );
    let (events, failure) = partly(text);
    assert_eq!(events, 2_001);
    let expected = "rows: left out 5 bad rows (line 1: it is not JSON; line 2002: it is cut short; \
                    line 2003: a column is not of the export's type; and 2 more)";
    assert!(failure.contains(expected) && !failure.contains("Hanako"), "{failure}");
}

#[test]
fn a_long_row_is_read_up_to_the_limit_and_left_out_past_it() {
    let mut rows = rows(0..4);
    rows[1]["logs"] = json!([{"message": "x".repeat(1 << 20)}]);
    let huge = format!("{{\"logs\": \"{}\"}}\n", "x".repeat(18 << 20));
    let (events, failure) = partly(lines(&rows[..3]) + &huge + &lines(&rows[3..]));
    assert_eq!(events, 4);
    assert!(failure.contains("line 4: it is larger than 16 MiB"), "{failure}");
}

#[test]
fn a_file_that_is_cut_short_keeps_what_it_has_and_says_so() {
    let whole = gzip(&lines(&rows(0..1_000)));
    let Fetched { crashes, failures, .. } = read(&[("rows", &whole[..whole.len() / 2])]);
    assert!((400..600).contains(&crashes[0].impact.events));
    assert!(failures[0].message.contains("rows: the gzip is cut short"), "{failures:?}");

    let (events, failure) = partly(json!(rows(0..3)).to_string().trim_end_matches(']'));
    assert_eq!(events, 3);
    assert!(failure.contains("the array has no end"), "{failure}");
}

#[test]
fn any_report_may_be_gzipped_but_not_past_the_limit_of_size() {
    assert_eq!(crash(gzip(TRACE)), crash(TRACE));
    let (_, failure) = partly(gzip(&"x".repeat(1 << 20)).repeat(10_000));
    assert!(failure.contains("it is larger than 256 MiB"), "{failure}");
}

#[test]
fn only_named_columns_pass() {
    let mut row = row(0, "aa", "parse");
    let pairs = json!([{"key": "MARKER", "value": "MARKER"}]);
    for column in ["event_id", "installation_uuid", "firebase_session_id", "issue_title"] {
        row[column] = json!("MARKER");
    }
    row["user"] = json!({"id": "MARKER", "name": "MARKER", "email": "MARKER"});
    row["logs"] = json!([{"message": "MARKER"}]);
    row["breadcrumbs"] = json!([{"name": "MARKER", "params": pairs}]);
    row["custom_keys"] = pairs;
    row["exceptions"][0]["exception_message"] = json!("no cart for MARKER@example.com");
    assert!(!format!("{:?}", crash(row.to_string())).contains("MARKER"));
}

#[test]
fn the_sample_rows_of_the_export_give_their_crashes() {
    let name = "specs/crashlytics/bigquery-rows.decoded.sample.json";
    let Some(path) = crashlane_testkit::shared(name) else { return };
    let crashes = crate::read_path(&path, &[], None).crashes;
    assert_eq!(
        Vec::from_iter(crashes.iter().map(|crash| (crash.kind, crash.title()))),
        [
            (CrashKind::Crash, "NoSuchElementException in CartViewModel.firstItem".into()),
            (CrashKind::Anr, "anr in Prefs.load".into()),
            (CrashKind::Crash, "EXC_BREAKPOINT in CartStore.firstItem()".into()),
            (CrashKind::Nonfatal, "com.example.shop.sync in SyncService.upload()".into()),
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
    })]

    /// Rows are skimmed, and most are never parsed in full. One that is read alone always is.
    #[test]
    fn each_row_counts_for_the_bug_that_it_is_when_read_alone(
        picks in prop::collection::vec((0..3_usize, 0..3_usize, 0..2_usize, 0..3_usize), 1..12),
    ) {
        let make = |(id, (function, error, class, text)): (usize, (usize, usize, usize, usize))| {
            let mut row = row(id, "aa", ["parse", "round", "odd}]"][function]);
            row["error_type"] = json!(["FATAL", "NON_FATAL", "ANR"][error]);
            row["threads"][1]["blamed"] = json!(true);
            row["exceptions"][0]["type"] = json!(["a.Bad", "a.Worse"][class]);
            row["exceptions"][0]["exception_message"] = json!(["", "\"frames\":[{", "}]"][text]);
            row
        };
        let rows = Vec::from_iter(picks.into_iter().enumerate().map(make));
        let alone = Vec::from_iter(rows.iter().map(|row| crash(row.to_string()).id));
        let together = read(&[("rows", lines(&rows))]).crashes;
        prop_assert_eq!(together.len(), BTreeSet::from_iter(&alone).len());
        for crash in together {
            let expected = alone.iter().filter(|&id| *id == crash.id).count();
            prop_assert_eq!(crash.impact.events, expected as u64);
        }
    }

    #[test]
    fn a_damaged_row_is_counted_only_if_it_is_still_json(at in 0..700_usize, byte in "[]\\[{}\",:\\\\x]") {
        let mut damaged = row(9, "aa", "parse").to_string();
        let at = at % damaged.len();
        damaged.replace_range(at..=at, &byte);
        let fetched = read(&[("rows", format!("{}{damaged}\n{}", lines(&rows([0])), lines(&rows([1]))))]);
        let events: u64 = fetched.crashes.iter().map(|crash| crash.impact.events).sum();
        prop_assert_eq!(events + fetched.failures.len() as u64, 3);
        prop_assert!(events == 2 || serde_json::from_str::<Value>(&damaged).is_ok());
    }
}
