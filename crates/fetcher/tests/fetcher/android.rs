use crashlane_schema::{Crash, CrashKind, Platform};

use crate::{TRACE, crash, folder, logged, only, read, read_path};

pub const TOMBSTONE: &str = "\
*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
Build fingerprint: 'google/lynx/lynx:15/AP4A.1/1:user/release-keys'
Timestamp: 2026-03-05 09:00:00.5+0900
pid: 70, tid: 75, name: Decoder  >>> com.shop:media <<<
signal 6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------
Abort message: 'JNI DETECTED ERROR with pending exception
java.lang.IllegalStateException: closed
  at com.shop.Codec.open(Codec.kt:4)
'
    x0  0000000000000000  x1  000000000000004b

backtrace:
      #00 pc 0000000000051974  /apex/com.android.runtime/lib64/bionic/libc.so (abort+164) (BuildId: 0A1B)
      #01 pc 0000000000001000  /data/app/~~x==/com.shop-y==/lib/arm64/libc++_shared.so (__cxa_throw+8)
      #02 pc 0000000000002a10  /data/app/~~x==/com.shop-y==/base.apk!libcodec.so (offset 0x4000) (Codec::next(int)+44) (BuildId: c0de)
--- --- --- --- --- --- --- --- --- --- --- --- --- --- --- ---
pid: 70, tid: 70, name: com.shop  >>> com.shop:media <<<
backtrace:
      #00 pc 00000000000a1000  /system/lib64/libc.so (__epoll_pwait+8)
";

const THREADS: &str = "\
\"main\" prio=5 tid=1 Blocked
  | group=\"main\" sCount=1
  at com.shop.Cart.total(Cart.kt:~12)
  - waiting to lock <0x0d3a2f0a> (a com.shop.Store) held by thread 9
  at android.os.Looper.loop(Looper.java:288)

\"Sync\" daemon prio=5 tid=9 Native
  native: #00 pc 000a20f4  /system/lib64/libc.so (read+4)
  at com.shop.Store.save(Store.kt:40)
";

fn process(name: &str, time: &str, threads: &str) -> String {
    format!(
        "----- pid 7 at 2026-03-05 {time} -----\nCmd line: {name}\n\n{threads}\n----- end 7 -----\n"
    )
}

fn site(crash: &Crash) -> String {
    crash.first_app_frame.as_ref().map(ToString::to_string).unwrap_or_default()
}

#[test]
fn a_tombstone_gives_its_crashed_thread_bare_or_in_a_busy_log() {
    let bare = crash(TOMBSTONE);
    assert_eq!((bare.kind, bare.exception_type.as_deref()), (CrashKind::Native, Some("SIGABRT")));
    assert!(bare.message.as_ref().unwrap().starts_with("JNI DETECTED ERROR with pending"));
    assert_eq!((bare.stacks[0].frames.len(), site(&bare)), (3, "Codec::next(int)".into()));
    let frame = bare.first_app_frame.as_ref().unwrap();
    assert_eq!(
        (frame.library.as_deref(), frame.library_id.as_deref(), frame.offset),
        (Some("libcodec.so"), Some("c0de"), Some(0x2a10))
    );
    assert_eq!(bare.samples[0].device.as_deref(), Some("google lynx"));
    assert_eq!(bare.samples[0].system.as_deref(), Some("Android 15"));
    assert_eq!(bare.impact.last_seen, "2026-03-05T00:00:00.5Z".parse().ok());

    let notice = "F/libc    (  70): Fatal signal 6 (SIGABRT), code -1 in tid 75 (Decoder)\n";
    let warning = logged("W/System.err(  12): ", TRACE);
    let tombstone =
        logged("F/DEBUG   (  99): ", TOMBSTONE).replace('\n', "\nI/Wifi    (   3): scan:\n");
    assert_eq!(crash(format!("{warning}{notice}{tombstone}")), bare);
    assert_eq!(crash(notice).exception_type.as_deref(), Some("SIGABRT"));

    let by_id = only(read_path(folder(&[("a", TOMBSTONE)]).path(), &["com.shop".into()], None));
    assert_eq!(by_id.stacks, bare.stacks);
}

#[test]
fn nameless_native_crashes_are_told_apart_by_their_addresses() {
    let report = |address| {
        format!(
            "Crashed: Thread: SIGSEGV  0x0\n#00 pc {address} libcodec.so\n\nThread:\n#00 pc 0x1 libc.so\n"
        )
    };
    let crashes =
        read(&[("a", report("0x10")), ("b", report("0x20")), ("c", report("0x10"))]).crashes;
    let read: Vec<_> =
        crashes.iter().map(|crash| (crash.impact.events, crash.symbolicated)).collect();
    assert_eq!(read, [(2, false), (1, false)]);
}

#[test]
fn an_anr_is_the_main_thread_of_the_process_that_hung_with_its_locks_holder() {
    let bystander = process("com.mail", "09:00:01", &THREADS.replace("com.shop", "com.mail"));
    let dump = process("com.shop", "09:00:00", THREADS) + &bystander;
    let anr = crash(&dump);
    assert_eq!((anr.kind, site(&anr)), (CrashKind::Anr, "com.shop.Cart.total(Cart.kt:12)".into()));
    assert_eq!(
        anr.message.as_deref(),
        Some("Thread state: blocked, waiting to lock com.shop.Store")
    );
    let holder = anr.lock_holder.as_ref().unwrap();
    assert_eq!(holder.thread.as_deref(), Some("Sync"));
    assert_eq!(holder.app_frames().next().unwrap().to_string(), "com.shop.Store.save(Store.kt:40)");

    let with_reason = crash(format!("Subject: Input dispatching timed out\n\n{dump}"));
    assert_eq!(with_reason.message.as_deref(), Some("Input dispatching timed out"));
    assert_eq!(crash(dump.repeat(2)).impact.events, 2);

    let native = process(
        "com.shop",
        "09:00:00",
        "\"com.shop\" sysTid=7\n#00 pc 10  /data/app/libdb.so (commit+4)",
    );
    assert_eq!(site(&crash(&native)), "commit");
    assert_eq!(crash(format!("{dump}{native}")), anr);

    let crashlytics = "main (blocked):tid=1 systid=7 | waiting to lock <0x1> (com.shop.Store) held by thread 9\n\
        at com.shop.Cart.total(Cart.kt:12)\n\nSync (native):tid=9 systid=8\nat com.shop.Store.save(Store.kt:40)";
    let crashlytics = crash(crashlytics);
    assert_eq!((crashlytics.id, crashlytics.message), (anr.id, anr.message));
    assert_eq!(crashlytics.lock_holder.unwrap().thread.as_deref(), Some("Sync"));
}

#[test]
fn crashes_of_different_kinds_in_one_file_are_all_read() {
    let fatal = logged("E/AndroidRuntime( 7): ", &format!("FATAL EXCEPTION: main\n{TRACE}"));
    let text = process("com.shop", "09:00:00", THREADS) + TOMBSTONE + &fatal;
    let kinds: Vec<_> = read(&[("a", text)]).crashes.iter().map(|crash| crash.kind).collect();
    assert_eq!(kinds, [CrashKind::Anr, CrashKind::Native, CrashKind::Crash]);
}

#[test]
fn acra_gives_its_named_fields_and_never_its_log() {
    let log = logged(
        "E/AndroidRuntime( 7): ",
        "FATAL EXCEPTION: main\njava.lang.Error\nat a.B.c(B.java:1)",
    );
    let json = serde_json::json!({
        "APP_VERSION_NAME": "2.4", "APP_VERSION_CODE": 31, "PACKAGE_NAME": "com.shop",
        "BRAND": "google", "PHONE_MODEL": "Pixel 8", "ANDROID_VERSION": "15",
        "STACK_TRACE": TRACE, "LOGCAT": log,
    });
    let list = format!(
        "APP_VERSION_NAME=2.4\nAPP_VERSION_CODE=31\nPACKAGE_NAME=com.shop\nBRAND=google\n\
         BUILD=BOARD=x\nBRAND=other\nPHONE_MODEL=Pixel 8\nANDROID_VERSION=15\nSTACK_TRACE={TRACE}LOGCAT={log}"
    );
    let read = crash(json.to_string());
    assert_eq!((&read.fingerprint, read.platform), (&crash(TRACE).fingerprint, Platform::Android));
    assert_eq!(read.release.as_ref().unwrap().build.as_deref(), Some("31"));
    assert_eq!(read.samples[0].device.as_deref(), Some("google Pixel 8"));
    assert_eq!(crash(&list), read);
    assert_eq!(crash(list.repeat(2)).impact.events, 2);
}

#[test]
fn xcrash_counts_once_though_its_log_repeats_the_crash() {
    let log = logged("E/AndroidRuntime( 7): ", &format!("FATAL EXCEPTION: main\n{TRACE}"));
    let report = format!(
        "*** *** *** ***\nTombstone maker: 'xCrash 3.1'\nApp ID: 'com.shop'\nApp version: '2.4'\n\
         Manufacturer: 'Google'\nModel: 'Pixel'\n\njava stacktrace:\n{TRACE}\nlogcat:\n{log}"
    );
    let crash = crash(report.replace("at com.shop.Cart", "at android.app.Cart"));
    assert_eq!((crash.impact.events, crash.release.unwrap().version), (1, "2.4".into()));
    assert_eq!(crash.samples[0].device.as_deref(), Some("Google Pixel"));
}

pub const DART: &str = "\
[ERROR:flutter/runtime/dart_vm_initializer.cc(40)] Unhandled Exception: RangeError (index): too far
#0      List.[] (dart:core-patch/array.dart:10:3)
#1      Carousel.page (package:carousel/src/pages.dart:5:1)
#2      Cart.line.<anonymous closure> (package:shop/cart.dart:12:5)
<asynchronous suspension>
#3      State.setState (package:flutter/src/widgets/framework.dart:1203:30)
";

#[test]
fn a_dart_error_is_read_from_the_console_the_framework_or_crashlytics() {
    let error = crash(logged("E/flutter ( 7): ", DART));
    assert_eq!((error.platform, error.kind), (Platform::Flutter, CrashKind::Nonfatal));
    assert_eq!(error.exception_type.as_deref(), Some("RangeError"));
    assert_eq!(site(&error), "Cart.line.<anonymous closure>(package:shop/cart.dart:12)");

    let frames = DART.split_once('\n').unwrap().1;
    let caught = crash(format!(
        "══╡ EXCEPTION CAUGHT BY WIDGETS LIBRARY ╞══\nThe following RangeError was thrown building\n\
         Home(dirty):\ntoo far\n\nWhen the exception was thrown, this was the stack:\n{frames}"
    ));
    assert_eq!((caught.id, caught.message.as_deref()), (error.id, Some("too far")));

    let recorded = crash(
        "Non-fatal Exception: io.flutter.plugins.firebase.crashlytics.FlutterError: too far\n\
         at State.setState(framework.dart:1203)\nat new Cart.fromJson(cart.dart:12)",
    );
    assert_eq!(
        (recorded.platform, site(&recorded)),
        (Platform::Flutter, "new Cart.fromJson(cart.dart:12)".into())
    );

    let stripped = crash(
        "Unhandled Exception: Bad state\n*** *** *** ***\npid: 1, tid: 2, name 1.ui\nbuild_id: 'ab12'\n\
         #00 abs 007a1c4d2b virt 00002d2b _kDartIsolateSnapshotInstructions+0x112b",
    );
    assert_eq!((stripped.symbolicated, stripped.message.as_deref()), (false, Some("Bad state")));
    assert_eq!(stripped.stacks[0].frames[0].library_id.as_deref(), Some("ab12"));
}

#[test]
fn react_natives_javascript_frames_come_out_of_the_java_message() {
    let report = |calls: &str| {
        format!(
            "com.facebook.react.common.JavascriptException: TypeError: no total\n\n\
             This error is located at:\n    at Home (src/Home.tsx:1:1), stack:\n{calls}\n\n\
             \tat com.facebook.react.modules.core.ExceptionsManagerModule.report(ExceptionsManagerModule.java:7)"
        )
    };
    let minified = crash(report("total@1:4021\nanonymous@1:77"));
    assert_eq!((minified.platform, minified.symbolicated), (Platform::ReactNative, false));
    assert_eq!(
        (site(&minified), minified.message.as_deref()),
        (String::new(), Some("TypeError: no total"))
    );
    assert_ne!(minified.id, crash(report("checkout@1:90")).id);

    let mapped = crash(report(
        "at map (native)\nat get (node_modules/lodash/get.js:3:1)\nat total (src/cart.ts:12:5)",
    ));
    assert_eq!((site(&mapped), mapped.symbolicated), ("total(src/cart.ts:12)".into(), true));

    let alone = "TypeError: no total\n    at total (address at index.android.bundle:1:4021)";
    assert_eq!(
        crash(logged("E/ReactNativeJS( 7): ", alone)).exception_type.as_deref(),
        Some("TypeError")
    );
}
