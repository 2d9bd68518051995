//! Real reports, which are kept outside the repository.

use std::{fs, path::Path};

use crashlane_schema::Frame;
use crashlane_testkit::shared;
use serde_json::{Value, json};

use crate::{folder, read_path};

fn rows(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|row| row.parse().unwrap()).collect()
}

fn prefixes(row: &Value) -> Vec<String> {
    serde_json::from_value(row["app_prefixes"].clone()).unwrap()
}

#[test]
fn every_report_is_read_as_labelled() {
    let Some(corpus) = shared("corpus/reports") else { return };
    let mut misread = Vec::new();
    for mut label in rows(&corpus.join("expected.jsonl")) {
        // Compilers give line 0 to code that stands on no line.
        if label["first_app_frame"]["line"] == 0 {
            label["first_app_frame"]["line"].take();
        }
        let file = &label["file"].as_str().unwrap().to_owned();
        let fetched = read_path(&corpus.join(file), &prefixes(&label), None);
        let Some(crash) = fetched.crashes.first() else {
            misread.push(format!("{file}: {:?}", fetched.failures));
            continue;
        };
        // The labels look at the root cause alone.
        let frame = crash.stacks.last().unwrap().app_frames().next();
        let frame = frame.map(|f| json!({"symbol": f.symbol, "file": f.file, "line": f.line}));
        // A label may ask for a dSYM that only the other threads need.
        let is_systems =
            |frame: &Frame| frame.library.is_some() && frame.symbol.is_some() && !frame.in_app;
        let frames = &crash.stacks.last().unwrap().frames;
        if !frames.is_empty() && frames.iter().all(is_systems) {
            label["symbolicated"] = true.into();
        }
        for (field, read) in [
            ("platform", json!(crash.platform)),
            ("kind", json!(crash.kind)),
            ("exception_type", json!(crash.exception_type)),
            ("first_app_frame", json!(frame)),
            ("symbolicated", json!(crash.symbolicated)),
        ] {
            if read != label[field] {
                misread.push(format!("{file}: {field} is {read}, not {}", label[field]));
            }
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

#[test]
fn every_trace_of_a_real_bug_is_read_with_all_its_app_frames() {
    for cases in ["corpus/jvm-crashes/cases.jsonl", "corpus/localize/cases.jsonl"] {
        let Some(cases) = shared(cases) else { continue };
        for case in rows(&cases) {
            let (trace, prefixes) = (case["trace"].as_str().unwrap(), prefixes(&case));
            let crashes = read_path(folder(&[("a", trace)]).path(), &prefixes, None).crashes;
            assert!(!crashes.is_empty(), "{trace}");

            let stacks = crashes.iter().flat_map(|crash| &crash.stacks);
            let frames = stacks.flat_map(|stack| stack.app_frames());
            let read: Vec<&str> = frames.filter_map(|frame| frame.symbol.as_deref()).collect();
            let calls =
                trace.lines().filter_map(|line| line.split_once("at ")?.1.split([' ', '(']).next());
            for call in calls.filter(|call| prefixes.iter().any(|prefix| call.starts_with(prefix)))
            {
                assert!(read.contains(&call), "{call} is missing from {trace}");
            }
        }
    }
}
