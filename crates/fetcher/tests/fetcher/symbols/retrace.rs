//! What a mapping makes of frames, types and messages.

use std::fs;

use crashlane_schema::Cycle;
use crashlane_testkit::shared;
use proptest::{prelude::*, test_runner::RngSeed};

use super::{crash_with, frames, read};
use crate::{folder, only};

const MAPPING: &str = r#"# compiler: R8
# pg_map_id: 5eed123
com.shop.Cart -> a.a:
# {"id":"sourceFile","fileName":"Basket.kt"}
    int count -> a
    0:3:int total():20:23 -> a
    4:4:int com.shop.PricesKt.round(int):7:7 -> a
    4:4:int total():24 -> a
      # {"id":"com.android.tools.r8.rewriteFrame","conditions":["throws(Ljava/lang/NullPointerException;)"],"actions":["removeInnerFrames(1)"]}
    5:5:int total():0:0 -> a
      # {"id":"com.android.tools.r8.outlineCallsite","positions":{"1":6,"2":7},"outline":"La/d;a()V"}
    6:6:int total():31:31 -> a
    7:7:int total():32:32 -> a
    1:1:void add():40:40 -> b
    2:2:void remove():50:50 -> b
com.shop.Cart$Empty -> a.b:
com.shop.Main -> com.shop.Main:
# {"id":"sourceFile","fileName":"Main.kt"}
    1:9:void onCreate():8:16 -> onCreate
com.shop.Cart$$ExternalSyntheticOutline0 -> a.d:
    1:2:void m():0:0 -> a
      # {"id":"com.android.tools.r8.outline"}
okhttp3.Call -> a.e:
    void cancel() -> a
    void execute() -> a
"#;

const TOTAL: &str = "com.shop.Cart.total(Basket.kt:24)";
const ROUND: &str = "com.shop.PricesKt.round(Prices.kt:7)";

fn retraced(heading: &str, calls: &[&str]) -> crashlane_schema::Crash {
    let report = format!("{heading}\n\tat {}\n", calls.join("\n\tat "));
    crash_with(&report, &[("mapping.txt", MAPPING)])
}

#[test]
fn the_reference_cases_match() {
    let Some(cases) = shared("corpus/retrace") else { return };
    for case in ["inlined-method", "r8-empty-file-name", "r8-full-mode-source-file", "r8-outlines"]
    {
        let text = |name| fs::read_to_string(cases.join(case).join(name)).unwrap();
        let crash = only(read(&text("obfuscated.txt"), &[cases.join(case).join("mapping.txt")]));
        assert!(crash.symbolicated, "{case}: {:?}", crash.missing_symbols);
        assert_eq!(crash.stacks, only(read(&text("expected.txt"), &[])).stacks, "{case}");
    }
}

#[test]
fn a_frame_becomes_the_calls_that_were_written() {
    let cases: [(&str, &[&str], &[&str]); 8] = [
        ("java.lang.Error", &["a.a.a(SourceFile:2)"], &["com.shop.Cart.total(Basket.kt:22)"]),
        ("java.lang.Error", &["a.a.a(Unknown Source:0)"], &["com.shop.Cart.total(Basket.kt:20)"]),
        ("java.lang.Error", &["a.a.a(SourceFile)"], &["com.shop.Cart.total(Basket.kt)"]),
        ("java.lang.Error", &["a.a.a(Basket.kt:4)"], &[ROUND, TOTAL]),
        ("java.lang.NullPointerException", &["a.a.a(:4)"], &[TOTAL]),
        (
            "java.lang.NullPointerException",
            &["java.util.List.of(List.java:1)", "a.a.a(:4)"],
            &["java.util.List.of(List.java:1)", ROUND, TOTAL],
        ),
        ("java.lang.Error", &["a.d.a(:2)", "a.a.a(:5)"], &["com.shop.Cart.total(Basket.kt:32)"]),
        (
            "java.lang.Error",
            &["com.shop.Main.onCreate(SourceFile:9)"],
            &["com.shop.Main.onCreate(Main.kt:16)"],
        ),
    ];
    for (exception, calls, expected) in cases {
        let crash = retraced(exception, calls);
        assert_eq!(frames(&crash.stacks[0]), expected);
        assert!(crash.symbolicated, "{calls:?}");
    }
}

#[test]
fn a_cycle_keeps_the_frames_that_its_own_became() {
    let mut calls = vec!["a.d.a(:1)", "a.a.a(:5)"];
    calls.extend(["a.a.a(:4)", "a.a.b(:1)"].repeat(30));
    let stack = &retraced("java.lang.StackOverflowError", &calls).stacks[0];
    assert_eq!(stack.cycles, [Cycle { start: 1, len: 3, times: 30 }]);
    assert_eq!(frames(stack)[1..], [ROUND, TOTAL, "com.shop.Cart.add(Basket.kt:40)"]);
}

#[test]
fn names_in_a_message_are_restored_only_where_they_are_surely_names() {
    for (heading, expected) in [
        ("a.b: no route to a.a", "com.shop.Cart$Empty: no route to a.a"),
        ("a.b: closed: a.a@1b6d358", "com.shop.Cart$Empty: closed: com.shop.Cart@1b6d358"),
        (
            "java.lang.ClassCastException: a.b cannot be cast to a.a",
            "java.lang.ClassCastException: com.shop.Cart$Empty cannot be cast to com.shop.Cart",
        ),
        (
            "java.lang.NullPointerException: method 'a.b a.a.a(a.e)' on null",
            "java.lang.NullPointerException: method 'com.shop.Cart$Empty com.shop.Cart.total(okhttp3.Call)' on null",
        ),
    ] {
        let crash = retraced(&format!("Fatal Exception: {heading}"), &["a.a.a(:1)"]);
        assert_eq!(
            format!("{}: {}", crash.exception_type.unwrap(), crash.message.unwrap()),
            expected
        );
    }
}

#[test]
fn an_ambiguous_frame_leaves_the_crash_unsymbolicated_unless_it_is_a_librarys() {
    let crash = retraced("java.lang.Error", &["a.a.b(Unknown Source)"]);
    assert_eq!(frames(&crash.stacks[0]), ["com.shop.Cart.b(Basket.kt)"]);
    assert!(!crash.symbolicated);
    assert!(crash.missing_symbols[0].contains("a.a.b stands for several methods"));

    assert!(retraced("java.lang.Error", &["a.e.a(:3)", "a.a.b(:2)"]).symbolicated);
}

#[test]
fn a_trace_that_is_already_readable_is_left_alone() {
    let kept = "com.shop.Main.onCreate(Main.kt:9)";
    for calls in [&[kept][..], &["com.ads.a.b(SourceFile:3)", TOTAL, kept]] {
        let report = format!("java.lang.Error\n\tat {}\n", calls.join("\n\tat "));
        let report = crate::download("2.4 (7)", "1", "s", 1, &report);
        let crash = crash_with(&report, &[("2.4/mapping.txt", MAPPING)]);
        assert_eq!(frames(&crash.stacks[0]), calls);
        assert!(crash.symbolicated);
    }
}

#[test]
fn renumbered_lines_are_restored_even_where_every_name_was_kept() {
    let kept =
        ["create", "start", "resume"].map(|it| format!("androidx.app.Page.{it}(Page.java:2)"));
    let calls = ["com.shop.Main.onCreate(Main.kt:2)", &kept[0], &kept[1], &kept[2]];
    let members =
        ["create", "start", "resume"].map(|it| format!("    1:3:void {it}():70:72 -> {it}\n"));
    let mapping = format!("{MAPPING}androidx.app.Page -> androidx.app.Page:\n{}", members.concat());
    let report = format!("java.lang.Error\n\tat {}\n", calls.join("\n\tat "));
    let crash = crash_with(&report, &[("mapping.txt", &mapping)]);
    assert_eq!(frames(&crash.stacks[0])[0], "com.shop.Main.onCreate(Main.kt:9)");
    assert!(crash.symbolicated);
}

#[test]
fn code_that_play_services_loaded_is_no_reason_to_doubt_a_mapping() {
    let crash =
        retraced("java.lang.Error", &["a.a.a(SourceFile:4)", "m.ebb.a(:com.google.gms@25:9)"]);
    assert_eq!(frames(&crash.stacks[0]), [ROUND, TOTAL, "m.ebb.a(com.google.gms:9)"]);
    assert!(crash.symbolicated);
}

#[test]
fn a_mapping_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", MAPPING.replace('\n', "\r\n"));
    let crash = crash_with("java.lang.Error\n\tat a.a.a(:4)", &[("shop.map", &saved)]);
    assert_eq!(frames(&crash.stacks[0]), [ROUND, TOTAL]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_damage_to_a_mapping_loses_the_crash(
        at in 0..MAPPING.len(),
        cut in 0..40_usize,
        junk in "[0-9]{0,21}|[ -~\n]{0,9}",
        position in 0..9_u32,
    ) {
        let mut mapping = MAPPING.to_owned();
        mapping.replace_range(at..MAPPING.len().min(at + cut), &junk);
        let report = format!("java.lang.Error\nat a.d.a(:1)\n{}", format!("at a.a.a(:{position})\n").repeat(3));
        let fetched = read(&report, &[folder(&[("mapping.txt", mapping)]).path().to_owned()]);
        prop_assert_eq!(fetched.crashes.len(), 1);
        let stack = &fetched.crashes[0].stacks[0];
        prop_assert!(stack.cycles.iter().all(|cycle| cycle.start + cycle.len <= stack.frames.len()));
    }
}
