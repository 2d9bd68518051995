//! Which mapping is used, and what is said when none is.

use crashlane_schema::Crash;
use serde_json::json;

use super::{crash_with, frames, read};
use crate::{download, folder};

const TRACE: &str = "java.lang.Error\n\tat a.a.a(SourceFile:1)\n";

/// Every one of these fits [`TRACE`], and reads it as its own `method`.
fn mapping(method: &str) -> String {
    format!(
        "# compiler: R8\n# pg_map_id: {method}\ncom.shop.Cart -> a.a:\n    1:1:void {method}():9:9 -> a\n"
    )
}

fn of_release(release: &str) -> String {
    download(release, "1", "s", 1, TRACE)
}

fn method(crash: &Crash) -> Option<&str> {
    assert_eq!(crash.symbolicated, crash.missing_symbols.is_empty());
    crash.first_app_frame.as_ref()?.symbol.as_deref()?.strip_prefix("com.shop.Cart.")
}

#[test]
fn the_path_must_name_the_release_or_none() {
    for (path, is_used) in [
        ("mapping.txt", true),
        ("2.4.1/mapping.txt", true),
        ("shop-v2.4.1-310/outputs/mapping/release/mapping.txt", true),
        ("2.4.1 (310)/mapping.txt", true),
        ("mapping-2.4.1+310.txt", true),
        ("310/mapping.txt", true),
        ("2.4/mapping.txt", false),
        ("2.4.10/mapping.txt", false),
        ("12.4.1/mapping.txt", false),
        ("2.4.1-rc1/mapping.txt", false),
        ("2.4.1/309/mapping.txt", false),
        ("mapping-2.4.1-3100.txt", false),
        ("build-309/mapping.txt", false),
    ] {
        let crash = crash_with(&of_release("2.4.1 (310)"), &[(path, &mapping("add"))]);
        assert_eq!((method(&crash).is_some(), crash.symbolicated), (is_used, is_used), "{path}");
    }
}

#[test]
fn among_several_only_an_id_or_a_release_decides() {
    let (old, new) = (mapping("old"), mapping("new"));
    let files = [("2.3/mapping.txt", &*old), ("2.4/mapping.txt", &*new), ("2.4/seeds.txt", "a.a")];
    let with_id = |id| of_release("2.4").replace("SourceFile", &format!("r8-map-id-{id}"));
    assert_eq!(method(&crash_with(&of_release("2.3"), &files)), Some("old"));
    assert_eq!(method(&crash_with(&of_release("2.4"), &files)), Some("new"));
    assert_eq!(method(&crash_with(&with_id("old"), &files)), Some("old"));

    let other_builds = "is missing: the ids or paths of those given name other builds.";
    for (report, sentence) in [
        (with_id("f00"), format!("with id f00 {other_builds}")),
        (of_release("2.5 (9)"), format!("of version 2.5 (build 9) {other_builds}")),
        (
            TRACE.into(),
            "of this build is missing: several are given, and nothing says which it is.".into(),
        ),
    ] {
        let crash = crash_with(&report, &files);
        assert_eq!(method(&crash), None);
        assert_eq!(crash.missing_symbols, [format!("The R8 or ProGuard mapping {sentence}")]);
    }
}

#[test]
fn the_flavours_of_a_release_are_told_apart_by_their_fit_or_not_at_all() {
    let chosen = |free: &str| {
        let files = [("2.4/free/mapping.txt", free), ("2.4/paid/mapping.txt", &mapping("pay"))];
        method(&crash_with(&of_release("2.4"), &files)).map(str::to_owned)
    };
    assert_eq!(chosen(&mapping("pay")).as_deref(), Some("pay"));
    assert_eq!(chosen(&mapping("show").replace("1:1:", "2:2:")).as_deref(), Some("pay"));
    assert_eq!(chosen(&mapping("show")), None);
}

#[test]
fn one_frame_that_does_not_fit_keeps_a_mapping_from_all_of_them() {
    for stranger in ["a.a.a(SourceFile:2)", "a.a.b(SourceFile:1)", "a.z.a(SourceFile:1)"] {
        let crash = crash_with(&format!("{TRACE}\tat {stranger}"), &[("a.txt", &mapping("add"))]);
        assert_eq!(method(&crash), None);
        assert!(crash.missing_symbols[0].ends_with(&format!("a.txt does not fit {stranger}.")));
    }
}

#[test]
fn a_minified_frame_above_a_kept_class_needs_a_mapping() {
    let report = "java.lang.Error\n\tat k2.c.a(Cart.kt:3)\n\tat com.shop.Main.onCreate(Main.kt:2)";
    let crash = &read(report, &[]).crashes[0];
    assert!(!crash.symbolicated);
    assert_eq!(crash.missing_symbols, ["The R8 or ProGuard mapping of this build is missing."]);
}

#[test]
fn a_bad_path_is_named_once_and_the_crashes_are_still_read() {
    let cut = format!("{}com.shop.Main -> a.b:\n    1:1:void on", mapping("add"));
    let files = folder(&[("cut.txt", &*cut), ("dSYMs.zip", "PK"), ("empty/notes.txt", "")]);
    for (name, cause) in [
        ("absent", "No such file"),
        ("cut.txt", "line 6 is damaged or cut short"),
        ("dSYMs.zip", "it is not an R8 or ProGuard mapping"),
        ("empty", "it holds no mapping file or dSYM"),
    ] {
        let fetched = read(&TRACE.repeat(2), &[files.path().join(name)]);
        let [failure] = &fetched.failures[..] else { panic!("{:?}", fetched.failures) };
        assert!(failure.message.contains(&format!("{name}: {cause}")), "{}", failure.message);
        assert!(!fetched.crashes[0].symbolicated);
    }
}

#[test]
fn a_mapping_is_not_read_for_a_trace_that_has_no_need_of_it() {
    let damaged = format!("{}garbage\n", mapping("add"));
    assert!(crash_with(crate::TRACE, &[("mapping.txt", &damaged)]).symbolicated);
}

#[test]
fn sentrys_uuid_finds_the_mapping_for_both_threads_of_an_anr() {
    let stack = json!({"frames": [{"module": "a.a", "function": "a", "lineno": 1}]});
    let event = |uuid: &str| {
        let event = json!({
            "event_id": "1",
            "platform": "java",
            "debug_meta": {"images": [{"type": "proguard", "uuid": uuid}]},
            "exception": {"values": [{"type": "ApplicationNotResponding", "thread_id": 1}]},
            "threads": [
                {"id": 1, "stacktrace": stack, "held_locks": {"0x1": {"type": 8, "thread_id": 5}}},
                {"id": 5, "stacktrace": stack, "held_locks": {"0x1": {"type": 1}}},
            ],
        });
        event.to_string()
    };
    let (of_content, made_up) =
        ("f9697588-c864-5364-a6a4-ca09bdfa1c73", "0a1b2c3d-4e5f-4071-8293-a4b5c6d7e8f9");
    let files = [("a.txt", &*mapping("add")), (&format!("{made_up}.txt"), &mapping("pay"))];

    let crash = crash_with(&event(of_content), &files);
    assert_eq!(method(&crash), Some("add"));
    assert_eq!(frames(&crash.lock_holder.unwrap()), ["com.shop.Cart.add(Cart.java:9)"]);
    assert_eq!(method(&crash_with(&event(made_up), &files)), Some("pay"));
    assert_eq!(method(&crash_with(&event(made_up), &files[..1])), None);
}
