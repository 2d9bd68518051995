use std::path::Path;

use crashlane_fetcher::{App, Source, fetch, read_reports};
use crashlane_schema::{CrashKind, Platform, Release};
use jiff::Timestamp;

use crate::{TRACE, crash, download, folder, only, read};

#[test]
fn a_download_gives_its_issue_release_and_time_but_not_its_other_threads() {
    let crash = crash(download("2.4.1.7 (310)", "ab12", "s1", 5, TRACE));
    assert_eq!(crash.id.as_str(), &crash.fingerprint[..12]);
    assert_eq!(
        crash.release,
        Some(Release { version: "2.4.1.7".into(), build: Some("310".into()) })
    );
    assert_eq!(crash.impact.last_seen, "2026-03-04T23:30:00Z".parse().ok());
    assert_eq!((crash.platform, crash.kind), (Platform::Android, CrashKind::Crash));
    assert_eq!((crash.stacks.len(), crash.stacks[0].frames.len()), (1, 3));
    assert_eq!(crash.first_app_frame.unwrap().to_string(), "com.shop.Price.parse(Price.java:14)");
}

#[test]
fn a_report_reads_the_same_however_it_was_saved_or_pasted() {
    let clean = download("2.4.1 (310)", "ab12", "s1", 5, TRACE);
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let quoted: String = clean.lines().flat_map(|line| ["> ", line, "\n"]).collect();
    for saved in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("It broke again:\n```text\n{clean}```\nAny idea?").into_bytes(),
        format!("Date: Friday\n\nSupport wrote:\n{quoted}\nThanks").into_bytes(),
        clean.replace(['\t', ' '], "\u{a0}").into_bytes(),
    ] {
        assert_eq!(crash(saved), crash(&clean));
    }
}

#[test]
fn each_crash_in_a_file_has_its_own_header_or_none() {
    let [second, third] =
        ["round", "split"].map(|name| TRACE.replace("parse(", &format!("{name}(")));
    let text =
        download("1.0", "aa", "s1", 5, TRACE) + &download("2.0", "bb", "s2", 5, &second) + &third;
    let crashes = read(&[("all.txt", text)]).crashes;
    let issues: Vec<_> =
        crashes.iter().map(|crash| crash.issues.first().map(String::as_str)).collect();
    assert_eq!(issues, [Some("aa"), Some("bb"), None]);
    assert_eq!(crashes[2].release, None);
}

#[test]
fn exceptions_that_a_log_merely_prints_are_not_crashes_beside_its_fatal_one() {
    let logged = |prefix, text: &str| -> String {
        text.lines().flat_map(|line| [prefix, line, "\n"]).collect()
    };
    let warning = logged("W/System.err( 9): ", "java.io.IOException\n\tat com.mail.A.b(A.java:1)");
    let fatal = logged("E/AndroidRuntime( 7): ", &format!("FATAL EXCEPTION: main\n{TRACE}"));
    assert_eq!(crash(warning.clone() + &fatal).fingerprint, crash(TRACE).fingerprint);
    assert_eq!(crash(warning).kind, CrashKind::Nonfatal);
}

#[test]
fn an_apple_download_gives_the_crashed_thread_or_the_exception() {
    let threads = "com.apple.main-thread\n0  UIKitCore  0x10 UIApplicationMain + 3\n\n\
                   Crashed: sync\nEXC_BREAKPOINT 0x01\n0  libswiftCore.dylib  0x20 _assertionFailure + 9\n\
                   1  Shop  0x30 Cart.total() + 18 (Cart.swift:18)\n";
    let header = "# Crashlytics - Stack trace\n# Platform: apple\n# Version: 3.1 (44)\n\n";
    let trap = crash(format!("{header}{threads}"));
    assert_eq!(trap.title(), "EXC_BREAKPOINT in Cart.total()");
    assert_eq!((trap.platform, trap.symbolicated), (Platform::Ios, true));
    assert_eq!(trap.release.unwrap().version, "3.1");

    let raised =
        "Fatal Exception: NSRangeException\nindex 3 beyond bounds\n0  Shop  0x40 (Missing)\n";
    let exception = crash(format!("{header}{raised}\n{threads}"));
    assert_eq!(exception.exception_type.as_deref(), Some("NSRangeException"));
    assert_eq!(exception.message.as_deref(), Some("index 3 beyond bounds"));
    assert!(!exception.symbolicated);
}

#[test]
fn a_bad_file_is_named_and_the_rest_go_on() {
    let huge = "x".repeat(crashlane_trace::MAX_BYTES + 1);
    let fetched = read(&[
        ("a/notes.txt", "nothing here"),
        ("b/deep/crash.log", TRACE),
        ("huge.txt", &huge),
        (".DS_Store", "junk"),
        (".git/crash.txt", TRACE),
    ]);
    assert_eq!(fetched.crashes[0].report.as_deref(), Some("b/deep/crash.log"));
    assert_eq!(fetched.crashes[0].impact.events, 1);
    let [notes, huge] = &fetched.failures[..] else { panic!("{:?}", fetched.failures) };
    assert!(notes.message.contains("notes.txt: no crash found; expected a Java or Kotlin stack"));
    assert!(huge.message.contains("huge.txt: it is larger than 256 MiB"));
}

#[test]
fn a_file_named_twice_counts_once_and_a_missing_one_fails_alone() {
    let folder = folder(&[("crash.txt", TRACE)]);
    let app = App {
        name: &"shop".parse().unwrap(),
        platform: None,
        prefixes: &[],
        code: None,
        thresholds: &Default::default(),
        allow: &Default::default(),
        symbols: &[],
        libraries: None,
    };
    let fetched =
        read_reports(&app, &["gone.txt", "", "crash.txt"].map(|name| folder.path().join(name)));
    assert_eq!(fetched.crashes[0].impact.events, 1);
    assert_eq!(fetched.failures.len(), 1);
    assert!(fetched.failures[0].message.contains("gone.txt: No such file"));
}

#[tokio::test]
async fn a_source_is_read_relative_to_the_configuration_and_must_exist() {
    let base = folder(&[("crashes/one.txt", TRACE)]);
    let source: Source = serde_json::from_str(r#"{"kind": "files", "path": "crashes"}"#).unwrap();
    let name = "shop".parse().unwrap();
    let app = App {
        name: &name,
        platform: Some(Platform::Android),
        prefixes: &[],
        code: None,
        thresholds: &Default::default(),
        allow: &Default::default(),
        symbols: &[],
        libraries: None,
    };

    let found =
        fetch(&app, &source.clone().relative_to(base.path()), &[], Timestamp::MAX, &|_| None).await;
    assert_eq!(only(found.unwrap()).platform, Platform::Android);
    assert_eq!(crash(TRACE).platform, Platform::Jvm);

    let missing = source.relative_to(&base.path().join(Path::new("elsewhere")));
    let error =
        fetch(&app, &missing, &[], Timestamp::MAX, &|_| None).await.unwrap_err().to_string();
    assert!(error.contains("elsewhere/crashes") && error.contains("`path`"), "{error}");
    assert!(
        serde_json::from_str::<Source>(r#"{"kind": "files", "path": "a", "pth": "b"}"#).is_err()
    );
}
