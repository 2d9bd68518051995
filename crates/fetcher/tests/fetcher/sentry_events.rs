//! Sentry's JSON as a report file.

use crashlane_schema::{Crash, CrashKind, Platform};
use crashlane_testkit::{
    crash_service::{Event, Issue, sentry_event},
    shared,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{crash, read};

fn symbols(crash: &Crash) -> Vec<&str> {
    let frames = &crash.stacks.last().unwrap().frames;
    frames.iter().map(|frame| frame.symbol.as_deref().unwrap_or("?")).collect()
}

fn java(methods: &[&str]) -> Value {
    let frame = |method: &&str| json!({ "module": "shop.Cart", "function": method, "filename": "Cart.java", "lineno": 7 });
    json!({ "frames": methods.iter().map(frame).collect::<Value>() })
}

fn sent(platform: &str, exceptions: Value) -> Value {
    json!({ "event_id": "1", "platform": platform, "exception": { "values": exceptions } })
}

#[test]
fn both_shapes_and_a_plain_trace_are_one_crash() {
    let mut event = sent(
        "java",
        json!([
            { "module": "java.lang", "type": "IllegalStateException", "stacktrace": java(&["checkout", "total"]) },
            { "type": "Cause", "mechanism": { "type": "chained", "exception_id": 2, "parent_id": 1 } },
            { "type": "Aside", "mechanism": { "type": "suppressed", "exception_id": 1 } },
            { "type": "Wrapper", "mechanism": { "handled": false }, "stacktrace": java(&["run"]) },
        ]),
    );
    event["tags"] = json!([["release", "com.shop@2.4.1+310"]]);
    event["timestamp"] = json!(1_772_000_000.5);
    let sent = crash(format!("See this:\n```json\n{event:#}\n```"));
    assert_eq!(symbols(&sent), ["shop.Cart.total", "shop.Cart.checkout"]);
    assert_eq!((sent.stacks.len(), sent.kind), (2, CrashKind::Crash));
    assert_eq!(json!(sent.release), json!({ "version": "2.4.1", "build": "310" }));
    assert_eq!(sent.impact.last_seen.unwrap().as_second(), 1_772_000_000);

    let served = sentry_event(&Issue::open(1, Vec::new()), &Event::in_method("total"));
    let plain = "java.lang.IllegalStateException\n\tat shop.Cart.total(Cart.java:1)\n\tat shop.Cart.checkout(Cart.java:2)";
    assert_eq!([&crash(served.to_string()).id, &crash(plain).id], [&sent.id; 2]);
}

#[test]
fn the_kind_follows_the_mechanism_and_the_type() {
    for (platform, name, mechanism, kind) in [
        ("java", "IOException", json!({ "handled": true }), CrashKind::Nonfatal),
        ("java", "IOException", json!(null), CrashKind::Nonfatal),
        ("java", "java.lang.OutOfMemoryError", json!({ "handled": false }), CrashKind::Oom),
        ("java", "ApplicationNotResponding", json!({ "type": "AppExitInfo" }), CrashKind::Anr),
        ("cocoa", "App Hanging", json!({ "type": "AppHang", "handled": true }), CrashKind::Hang),
        ("cocoa", "WatchdogTermination", json!({ "handled": false }), CrashKind::Oom),
        ("native", "SIGSEGV", json!({ "handled": false }), CrashKind::Native),
    ] {
        let event = sent(platform, json!([{ "type": name, "mechanism": mechanism }]));
        assert_eq!(crash(event.to_string()).kind, kind, "{name}");
    }
}

#[test]
fn an_anr_takes_its_threads_stack_and_names_the_holder_of_its_lock() {
    let mut event = sent("java", json!([{ "type": "ApplicationNotResponding", "thread_id": 1 }]));
    event["threads"] = json!([
        { "id": 5, "name": "sync", "stacktrace": java(&["save"]), "held_locks": { "0x1": { "type": 1 } } },
        { "id": 1, "name": "main", "stacktrace": java(&["load"]), "held_locks": { "0x1": { "type": 8, "thread_id": 5 } } },
    ]);
    let crash = crash(event.to_string());
    assert_eq!(symbols(&crash), ["shop.Cart.load"]);
    assert_eq!(crash.lock_holder.unwrap().thread.as_deref(), Some("sync"));
}

#[test]
fn native_frames_are_placed_in_their_binaries_and_the_apps_is_taken_from_the_marks() {
    let frames = json!([
        { "instruction_addr": "0x1040", "function": "<redacted>", "in_app": true },
        { "instruction_addr": "0x9000" },
        { "instruction_addr": "0x30", "addr_mode": "rel:1", "filename": "/ci/maps.c" },
    ]);
    let mut event =
        sent("cocoa", json!([{ "type": "EXC_BAD_ACCESS", "stacktrace": { "frames": frames } }]));
    event["debug_meta"] = json!({ "images": [
        { "type": "macho", "code_file": "/var/Shop.app/Shop", "image_addr": "0x1000", "image_size": 256, "debug_id": "2C656702-AA16-3E5F-94D9-D4430DA53398" },
        { "type": "elf", "code_file": "/data/Maps", "debug_id": "02010403", "code_id": "01020304" },
    ] });
    let crash = crash(event.to_string());
    let frames = crash.stacks[0].frames.iter();
    assert_eq!(
        frames
            .map(|it| json!([it.library, it.library_id, it.offset, it.in_app]))
            .collect::<Value>(),
        json!([
            ["Maps", "01020304", 48, false],
            ["???", null, null, false],
            ["Shop", "2c656702aa163e5f94d9d4430da53398", 64, true]
        ])
    );
    assert_eq!((crash.platform, crash.symbolicated), (Platform::Ios, false));
}

#[test]
fn dart_and_javascript_frames_keep_the_paths_that_tell_whose_they_are() {
    for (platform, filename, abs_path, file) in [
        ("dart", "cart.dart", "package:shop/cart.dart", "package:shop/cart.dart"),
        ("javascript", "app:///src/cart.ts?dev=1", "", "src/cart.ts"),
    ] {
        let frame = json!({ "function": "total", "filename": filename, "abs_path": abs_path, "lineno": 3, "in_app": true });
        let event =
            sent(platform, json!([{ "type": "Error", "stacktrace": { "frames": [frame] } }]));
        assert_eq!(crash(event.to_string()).first_app_frame.unwrap().file.unwrap(), file);
    }
}

#[test]
fn a_message_is_no_crash() {
    let fetched =
        read(&[("a.json", r#"{"event_id": "1", "platform": "java", "message": "hello"}"#)]);
    assert!(fetched.crashes.is_empty() && fetched.failures[0].message.contains("no crash found"));
}

#[test]
fn the_apis_samples_and_the_corpus_are_read() {
    let Some(shared) = shared("") else { return };
    for (file, platform, top) in [
        ("specs/sentry/event-android.sample.json", Platform::Android, "kotlin.collections."),
        ("specs/sentry/event-apple.sample.json", Platform::Ios, "_assertionFailure"),
        ("corpus/reports/sentry-android-anr.json", Platform::Android, "android.content."),
        ("corpus/reports/sentry-cocoa-bad-access.json", Platform::Ios, "_platform_memmove"),
        ("corpus/reports/sentry-java-chained.json", Platform::Jvm, "sun.nio.ch.Net.bind0"),
    ] {
        let crash = crash(std::fs::read(shared.join(file)).unwrap());
        assert!(crash.platform == platform && symbols(&crash)[0].starts_with(top), "{file}");
    }
}

/// Puts `with` in place of the value that comes `nth` in a walk.
fn replace(value: &mut Value, nth: &mut usize, with: &Value) {
    *nth = nth.wrapping_sub(1);
    match value {
        _ if *nth == 0 => *value = with.clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, nth, with)),
        Value::Object(fields) => fields.values_mut().for_each(|item| replace(item, nth, with)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_event_with_a_field_of_any_type_is_read_or_refused(mut nth in 1..140usize, kind in 0..6usize) {
        let odd = [json!(null), json!(-1e300), json!(""), json!([[]]), json!({}), json!(u64::MAX)];
        let mut event = sentry_event(&Issue::open(1, Vec::new()), &Event::in_method("total"));
        replace(&mut event, &mut nth, &odd[kind]);
        let fetched = read(&[("a.json", event.to_string())]);
        prop_assert_eq!(fetched.crashes.len() + fetched.failures.len(), 1);
    }
}
