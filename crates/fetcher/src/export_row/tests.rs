use crashlane_schema::{CrashKind, Cycle, Platform};
use serde_json::{Value, json};

use super::*;

fn event(row: Value) -> Event {
    serde_json::from_value::<Row>(row).unwrap().into_event().unwrap()
}

#[test]
fn every_spelling_of_a_timestamp_is_the_same_instant() {
    for spelled in [
        json!("2026-11-01T08:15:30.250Z"),
        json!("2026-11-01T17:15:30.25+09:00"),
        json!("2026-11-01 08:15:30.25 UTC"),
        json!("2026-11-01 08:15:30.250000"),
        json!("2026-11-01 08:15:30.25+00"),
        json!("1.79352093025E9"),
        json!(1_793_520_930.25),
        json!(1_793_520_930_250_u64),
        json!("1793520930250000"),
    ] {
        let time = event(json!({"event_timestamp": spelled, "threads": [{}]})).details.time;
        assert_eq!(time, "2026-11-01T08:15:30.25Z".parse().ok(), "{spelled}");
    }
    assert!(serde_json::from_value::<Row>(json!({"event_timestamp": "Friday"})).is_err());
}

#[test]
fn java_frames_have_no_library_and_their_recursion_is_folded() {
    let frame = |line: Value| {
        json!({"symbol": "com.shop.Tree.walk", "file": "Tree.kt", "line": line, "address": "0",
               "library": "com.shop", "owner": "DEVELOPER"})
    };
    let event = event(json!({
        "platform": "ANDROID", "error_type": "FATAL", "logs": null, "threads": null, "user": null,
        "device": {"manufacturer": "Google", "model": "Pixel 8"},
        "operating_system": {"name": "Android", "display_version": null},
        "exceptions": [
            {"type": "java.lang.RuntimeException"},
            {"type": "java.lang.OutOfMemoryError", "frames": [frame(json!(7)), frame(json!("7"))]},
        ],
    }));
    assert_eq!((event.kind, event.stacks.len()), (CrashKind::Oom, 2));
    let root = &event.stacks[1];
    assert_eq!(root.cycles, [Cycle { start: 0, len: 1, times: 2 }]);
    assert_eq!(root.frames[0].to_string(), "com.shop.Tree.walk(Tree.kt:7)");
    assert_eq!((&root.frames[0].library, root.frames[0].in_app), (&None, true));
    assert_eq!(event.details.device.as_deref(), Some("Google Pixel 8"));
    assert_eq!(event.details.system.as_deref(), Some("Android"));
}

#[test]
fn an_anr_is_its_blamed_thread_and_a_native_crash_its_crashed_one() {
    let threads = json!([
        {"thread_name": "audio", "crashed": "true", "signal_name": "SIGSEGV",
         "signal_code": "SEGV_MAPERR", "frames": [{"library": "libmix.so", "address": 64}]},
        {"thread_name": "main", "blamed": true, "frames": [{"symbol": "com.shop.Prefs.load"}]},
    ]);
    let anr = event(json!({"error_type": "ANR", "is_fatal": false, "threads": threads}));
    assert_eq!((anr.kind, anr.exception_type()), (CrashKind::Anr, None));
    assert_eq!(anr.stacks[0].thread.as_deref(), Some("main"));

    let native = event(json!({"error_type": "FATAL", "threads": threads}));
    assert_eq!((native.kind, native.exception_type()), (CrashKind::Native, Some("SIGSEGV")));
    assert_eq!(native.stacks[0].frames[0].library.as_deref(), Some("libmix.so"));
}

#[test]
fn a_swift_trap_takes_its_message_from_the_custom_key() {
    let event = event(json!({
        "platform": "IOS",
        "custom_keys": [{"key": SWIFT_MESSAGE_KEY, "value": "Fatal error: no cart"}],
        "threads": [{}, {"crashed": true, "signal": "SIGTRAP", "signalCode": "EXC_BREAKPOINT",
            "frames": [{"symbol": "Cart.total()", "file": "/ci/Cart.swift", "library": "Shop"}]}],
    }));
    assert_eq!((event.platform, event.exception_type()), (Platform::Ios, Some("EXC_BREAKPOINT")));
    assert_eq!(event.stacks[0].message.as_deref(), Some("Fatal error: no cart"));
    assert_eq!(event.stacks[0].frames[0].to_string(), "Cart.total()(Cart.swift)");
}

#[test]
fn an_apple_non_fatal_is_named_by_its_domain_and_starts_below_the_sdk() {
    let event = event(json!({
        "platform": "IOS", "error_type": "NON_FATAL", "issue_subtitle": "shop.sync (7) - Offline",
        "errors": [{"frames": [
            {"symbol": "-[FIRCLSNonFatalError init]", "library": "Shop"},
            {"symbol": "Sync.upload()", "library": "Shop"},
        ]}],
    }));
    assert_eq!((event.kind, event.exception_type()), (CrashKind::Nonfatal, Some("shop.sync")));
    assert_eq!(event.stacks[0].frames[0].symbol.as_deref(), Some("Sync.upload()"));
}

#[test]
fn a_row_without_any_stack_is_refused() {
    let error = Row::default().into_event().unwrap_err();
    assert_eq!(error.to_string(), "it has no exceptions, errors or threads");
}
