use crashlane_schema::{Crash, CrashKind, Platform};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{TRACE, crash, download, read};

const UUID: &str = "0A1B2C3D-0000-3000-8000-00000000ABCD";
const ID: &str = "0a1b2c3d00003000800000000000abcd";

pub const LOG: &str = "\
Incident Identifier: 11111111-2222-3333-4444-555555555555
CrashReporter Key:   5e1f5e1f5e1f
Hardware Model:      iPhone15,2
Process:             Shop [812]
Path:                /private/var/containers/Bundle/Application/*/Shop.app/Shop
Identifier:          com.shop.app
Version:             2.4.1 (310)

Date/Time:           2026-03-05 08:30:00.1234 +0900
OS Version:          iPhone OS 18.1 (22B83)

Exception Type:  EXC_BAD_ACCESS (SIGSEGV)
Exception Subtype: KERN_INVALID_ADDRESS at 0x10
Termination Reason: SIGNAL 11 Segmentation fault: 11
Terminating Process: exc handler [812]

Triggered by Thread:  1

Thread 0:
0   UIKitCore                     \t0x0000000190000010 UIApplicationMain + 16
1   Shop                          \t0x0000000100000020 main + 32 (main.swift:3)

Thread 1 name:   Dispatch queue: sync
Thread 1 Crashed:
0   libobjc.A.dylib               \t0x0000000180000020 objc_msgSend + 32
1   CartKit                       \t0x0000000100104010 closure #1 in Cart.total(with:) + 44 (Cart.swift:12)
2   Shop                          \t0x0000000100000400 Home.show() + 8 (Home.swift:7)

Binary Images:
       0x100000000 -        0x1000fffff Shop arm64  <ffffffffffffffffffffffffffffffff> /var/containers/Bundle/Application/*/Shop.app/Shop
       0x100100000 -        0x1001fffff CartKit arm64  <0a1b2c3d00003000800000000000abcd> /var/containers/Bundle/Application/*/Shop.app/Frameworks/CartKit.framework/CartKit
";

pub fn ips() -> String {
    let header = json!({"name": "Shop", "bug_type": "309", "platform": 2, "slice_uuid": UUID});
    let body = json!({
        "modelCode": "iPhone15,2",
        "osVersion": {"train": "iPhone OS 18.1"},
        "captureTime": "2026-03-05 08:30:00.1234 +0900",
        "incident": "11111111-2222-3333-4444-555555555555",
        "procName": "Shop",
        "procPath": "/private/var/containers/Bundle/Application/*/Shop.app/Shop",
        "bundleInfo": {"CFBundleShortVersionString": "2.4.1", "CFBundleVersion": "310"},
        "crashReporterKey": "5e1f5e1f5e1f",
        "exception": {"type": "EXC_BAD_ACCESS", "subtype": "KERN_INVALID_ADDRESS at 0x10"},
        "faultingThread": 1,
        "threads": [
            {"frames": [{"imageIndex": 2, "imageOffset": 32}, {"symbol": "start", "imageIndex": 3}]},
            {"queue": "sync", "frames": [
                {"symbol": "objc_msgSend", "imageIndex": 0, "imageOffset": 32},
                {"symbol": "closure #1 in Cart.total(with:)", "sourceFile": "Cart.swift",
                 "sourceLine": 12, "imageIndex": 1, "imageOffset": 0x4010},
                {"symbol": "Home.show()", "sourceFile": "Home.swift", "sourceLine": 7,
                 "imageIndex": 2, "imageOffset": 0x400},
            ]},
        ],
        "usedImages": [
            {"name": "libobjc.A.dylib", "path": "/usr/lib/libobjc.A.dylib"},
            {"name": "CartKit", "uuid": UUID, "path": "/a/Shop.app/Frameworks/CartKit"},
            {"name": "Shop", "uuid": "f".repeat(32), "path": "/a/Shop.app/Shop"},
        ],
    });
    format!("{header}\n{body:#}\n")
}

fn calls(crash: &Crash) -> Vec<String> {
    crash.stacks[0].frames.iter().map(ToString::to_string).collect()
}

fn wrapped(text: &str, width: usize) -> String {
    let mut wrapped = String::new();
    for line in text.lines() {
        let mut column = 0;
        for word in line.split_inclusive([' ', '\t']) {
            if column > 0 && column + word.len() > width {
                wrapped.push('\n');
                column = 0;
            }
            wrapped.push_str(word);
            column += word.len();
        }
        wrapped.push('\n');
    }
    wrapped
}

#[test]
fn an_ips_file_gives_its_exception_and_where_that_was_thrown() {
    let thrown = json!([{"symbol": "Home.load()", "imageIndex": 2, "imageOffset": 8}]);
    let reason = json!({"name": "NSRangeException", "composed_message": "index 3 beyond bounds"});
    let printed = json!({"CoreFoundation": [
        "*** Terminating app due to uncaught exception 'NSRangeException', reason: 'index 3 beyond bounds'"
    ]});
    let listed = json!(["0   Shop   0x0000000100000008 Home.load() + 8"]);
    for fields in [
        format!("\"exceptionReason\": {reason}, \"lastExceptionBacktrace\": {thrown}"),
        format!("\"asi\": {printed}, \"asiBacktraces\": {listed}"),
    ] {
        let crash = crash(ips().replace("\"procName\"", &format!("{fields}, \"procName\"")));
        assert_eq!(crash.exception_type.as_deref(), Some("NSRangeException"));
        assert_eq!(crash.message.as_deref(), Some("index 3 beyond bounds"));
        assert_eq!(crash.first_app_frame.unwrap().symbol.as_deref(), Some("Home.load()"));
    }
}

#[test]
fn other_reporters_backtraces_give_their_exception_and_app_frame() {
    for (report, exception) in [
        ("NSRangeException: 3\n\n0  Shop     Cart.total() (Cart.swift:12:5)", "NSRangeException"),
        ("EXC_BREAKPOINT: x\n  Shop   0x1023a4b5c  Cart.total (Cart.swift:12)", "EXC_BREAKPOINT"),
        (
            "Uncaught Kotlin exception: kotlin.Error: x\n at 0  Shop  0x1023a4b6c kfun:Cart#total(){} + 9 (/a/Cart.kt:12:3)",
            "kotlin.Error",
        ),
    ] {
        let crash = crash(report);
        assert_eq!(crash.exception_type.as_deref(), Some(exception));
        assert_eq!(crash.first_app_frame.unwrap().line, Some(12));
    }
}

#[test]
fn a_system_framework_does_not_pass_for_the_app() {
    let crash = crash(
        "Crashed: main\n0  MapKit  0x1a (Missing)\n1  PlugInKit  0x2b (Missing)\n\
         2  Webshop  0x3c Cart.total() + 12\n3  UIKitCore  0x4d UIApplicationMain + 8",
    );
    assert_eq!(crash.first_app_frame.unwrap().symbol.as_deref(), Some("Cart.total()"));
}

#[test]
fn a_crash_log_is_read_whatever_report_stands_above_it() {
    let apples =
        "# Crashlytics - Stack trace\nCrashed: main\n0  Shop  0x3c Till.open() + 1 (Till.swift:2)";
    for above in
        [&format!("Fatal Exception: {TRACE}"), &download("1.0", "ab", "s", 1, TRACE), apples]
    {
        let both = read(&[("a", format!("{above}\n\n{LOG}"))]).crashes;
        assert_eq!(
            Vec::from_iter(both.into_iter().map(|it| it.id)),
            [crash(above).id, crash(LOG).id]
        );
    }
}

#[test]
fn a_crash_log_and_an_ips_file_give_the_same_crash_however_they_are_pasted() {
    let quoted = |text: &str| text.lines().map(|line| format!(">  {line}\r\n")).collect();
    let translated = format!("{LOG}\n-----------\nFull Report\n-----------\n\n{}", ips());
    let cut_translated = translated[..translated.find("\"usedImages").unwrap()].to_owned();
    let fenced = format!("It crashed:\n```\n{LOG}```\nThanks");
    let (log, json) = (quoted(LOG), quoted(&ips()));
    let wraps = (50..90).map(|width| wrapped(LOG, width));
    for text in
        [LOG.into(), ips(), translated, cut_translated, fenced, log, json].into_iter().chain(wraps)
    {
        let crash = crash(&text);
        let frames = [
            "objc_msgSend",
            "closure #1 in Cart.total(with:)(Cart.swift:12)",
            "Home.show()(Home.swift:7)",
        ];
        assert_eq!(calls(&crash), frames, "{text}");
        assert_eq!(crash.exception_type.as_deref(), Some("EXC_BAD_ACCESS"));
        assert_eq!(crash.message.as_deref(), Some("KERN_INVALID_ADDRESS at 0x10"));
        assert_eq!(crash.stacks[0].thread.as_deref(), Some("sync"));
        let frame = crash.first_app_frame.unwrap();
        assert_eq!((frame.library_id.as_deref(), frame.offset), (Some(ID), Some(0x4010)), "{text}");
        let sample = &crash.samples[0];
        assert_eq!(
            json!([
                sample.release,
                sample.device,
                sample.system,
                crash.impact.events,
                crash.impact.users
            ]),
            json!([{"version": "2.4.1", "build": "310"}, "iPhone15,2", "iOS 18.1", 1, 1]),
        );
    }
}

#[test]
fn every_crash_in_a_file_is_read() {
    let other = LOG.replace("Cart.total", "Cart.clear").replace("1111-", "9999-");
    let traps = "Shop/Cart.swift:12: Fatal error: Empty\nShop/Home.swift:7: Fatal error: Empty\n";
    let fetched =
        read(&[("a", format!("{LOG}{other}\n{traps}{}", ips().replace("1111-", "7777-")))]);
    let events: u64 = fetched.crashes.iter().map(|crash| crash.impact.events).sum();
    assert_eq!(events, 5, "{fetched:#?}");
}

#[test]
fn an_ips_file_cut_before_its_binaries_still_places_the_apps_own() {
    let whole = ips();
    let crash = crash(&whole[..whole.find("\"usedImages").unwrap()]);
    let frame = &crash.stacks[0].frames[2];
    assert_eq!((frame.library.as_deref(), frame.library_id.as_deref()), (Some("Shop"), Some(ID)));
}

#[test]
fn an_exceptions_own_backtrace_comes_before_the_thread_that_aborted() {
    let thrown = "Application Specific Information:
*** Terminating app due to uncaught exception 'NSRangeException', reason: 'index 3
beyond bounds'

Last Exception Backtrace:
(0x180000020 0x100104010)

Thread 0:";
    let crash = crash(LOG.replace("Thread 0:", thrown));
    assert_eq!(crash.exception_type.as_deref(), Some("NSRangeException"));
    assert_eq!(crash.message.as_deref(), Some("index 3\nbeyond bounds"));
    let frame = &crash.stacks[0].frames[1];
    assert_eq!((frame.library_id.as_deref(), frame.offset), (Some(ID), Some(0x4010)));
    assert!(!crash.symbolicated);
}

#[test]
fn a_watchdog_termination_is_a_hang_that_keeps_its_reason() {
    let reason = "FRONTBOARD 2343432205\n<RBSTerminateContext| explanation:scene-update>";
    let crash = crash(LOG.replace("SIGNAL 11 Segmentation fault: 11", reason));
    assert_eq!(crash.kind, CrashKind::Hang);
    let message = crash.message.unwrap();
    assert!(message.ends_with("0x8badf00d\n<RBSTerminateContext| explanation:scene-update>"));
}

#[test]
fn older_systems_print_the_build_before_the_version() {
    let old = LOG.replace("2.4.1 (310)", "2.4.1.7 (2.4.1)").replace("OS 18.1", "OS 13.6");
    assert_eq!(crash(old).release.unwrap().version, "2.4.1");
}

#[test]
fn swifts_message_is_kept_with_whatever_backtrace_follows() {
    let message = "Shop/Cart.swift:12: Fatal error: No price: 3\n";
    let logged = format!("{message}2026-03-05 08:30:00.123456+0900 Shop[812:9001] {message}");
    let lldb = "* thread #1, queue = 'main', stop reason = Fatal error: No price: 3
    frame #0: 0x0000000100104010 Shop`Cart.total(self=0x1) at Cart.swift:12:9
(lldb) bt
* thread #1, queue = 'main', stop reason = Fatal error: No price: 3
  * frame #0: 0x0000000100104010 Shop`Cart.total(self=0x1) at Cart.swift:12:9
  thread #2
    frame #0: 0x0000000180000020 libsystem_pthread.dylib`start_wqthread";
    let linux = "*** Signal 4: Backtracing from 0x55e8f46101ab... done ***

*** Program crashed: Illegal instruction at 0x000055e8f46101ab ***

Thread 0 \"Shop\" crashed:

0 [ra] 0x000055e8f46101ab Cart.total() + 44 in Shop at /src/Cart.swift:12:9";
    for (text, frame) in [
        (logged.clone(), "Shop(Shop/Cart.swift:12)"),
        (
            "Fatal error: No price: 3: file /Users/ann/My Shop/Cart.swift,\nline 12".into(),
            "???(Cart.swift:12)",
        ),
        (format!("{logged}{lldb}"), "Cart.total(Cart.swift:12)"),
        (format!("{message}{linux}"), "Cart.total()(Cart.swift:12)"),
    ] {
        let crash = crash(&text);
        assert_eq!(crash.message.as_deref(), Some("Fatal error: No price: 3"), "{text}");
        assert_eq!((calls(&crash), crash.impact.events), (vec![frame.to_owned()], 1));
    }
}

#[test]
fn other_programs_fatal_errors_and_numbered_lists_are_no_crashes() {
    let text = "Fatal error: Uncaught Error in index.php\nCart.swift:3:8: fatal error: no module\n\
                1  Open  the cart\n2  Tap  Pay\n";
    assert_eq!(read(&[("a", text)]).crashes, []);
}

/// `depth` frames of the app under one of the system's, nested as MetricKit nests them.
fn diagnostic(metadata: &Value, depth: usize, offset: u64) -> String {
    let frame = format!(
        r#"{{"binaryName":"Shop","binaryUUID":"{UUID}","address":4294983696,
        "offsetIntoBinaryTextSegment":{offset},"subFrames":["#
    );
    format!(
        r#"{{"diagnosticMetaData":{metadata},"callStackTree":{{"callStackPerThread":true,"callStacks":[
        {{"threadAttributed":false,"callStackRootFrames":[{{"binaryName":"Other"}}]}},
        {{"threadAttributed":true,"callStackRootFrames":[
        {{"binaryName":"libobjc.A.dylib","subFrames":[{}{}]}}]}}]}}}}"#,
        frame.repeat(depth),
        "]}".repeat(depth)
    )
}

#[test]
fn metrickit_gives_its_crashes_and_hangs_however_deep() {
    let crashed = json!({"exceptionType": 1, "signal": 11, "osVersion": "macOS 15.1 (24B83)"});
    let payload = format!(
        r#"{{"crashDiagnostics":[{}],"hangDiagnostics":[{}]}}"#,
        diagnostic(&crashed, 512, 0x1_0000_0000),
        diagnostic(&json!({"hangDuration": "4 sec"}), 1, 0x4010),
    );
    let crashes = read(&[("a", payload)]).crashes;
    let [crash, hang] = &crashes[..] else { panic!("{crashes:#?}") };
    assert_eq!(crash.exception_type.as_deref(), Some("EXC_BAD_ACCESS"));
    assert_eq!((crash.platform, crash.stacks[0].cycles[0].times), (Platform::Macos, 512));
    assert_eq!(hang.kind, CrashKind::Hang);
    for frame in crashes.iter().map(|crash| &crash.stacks[0].frames[1]) {
        assert_eq!((frame.library_id.as_deref(), frame.offset), (Some(ID), Some(0x4010)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_report_cut_anywhere_after_its_exception_is_one_crash(is_json: bool, share in 0.0..1.0) {
        let text = if is_json { ips() } else { LOG.to_owned() };
        let least = text.find("KERN_").unwrap();
        let crash = crash(&text[..least + ((text.len() - least) as f64 * share) as usize]);
        prop_assert_eq!(crash.exception_type.as_deref(), Some("EXC_BAD_ACCESS"));
        prop_assert!(!calls(&crash).iter().any(|call| call.contains("main")));
    }
}
