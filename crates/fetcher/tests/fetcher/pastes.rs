//! What mail, chat and web pages do to a report must not change what is read from it.

use crashlane_schema::{Frame, Stack};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::{
    android::{DART, TOMBSTONE},
    apple::{LOG, ips},
    crash, logged, read,
};

const CHAIN: &str = "\
java.lang.RuntimeException: \"a\" < b
\tat com.shop.checkout.payment.TillController.<init>(TillController.java:90)
\tat java.lang.reflect.Method.invoke(Native Method)
Caused by: java.lang.ArithmeticException: / by zero
\tat com.shop.checkout.CartSummary$Companion.average(CartSummary.kt:21)
\t... 2 more
";

fn frames(report: &str) -> Vec<(Option<String>, Vec<Frame>)> {
    let parts = |stack: Stack| (stack.exception_type, stack.frames);
    crash(report).stacks.into_iter().map(parts).collect()
}

fn filled(text: &str, width: usize) -> String {
    let mut lines = vec![String::new()];
    for word in text.split_whitespace() {
        if lines.last().is_some_and(|line| !line.is_empty() && line.len() + word.len() > width) {
            lines.push(String::new());
        }
        lines.last_mut().unwrap().extend([word, " "]);
    }
    lines.join("\n")
}

#[test]
fn an_escaped_or_run_together_trace_gives_the_same_frames() {
    let escaped = CHAIN.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    assert_eq!(crash(format!("<pre>{}</pre>", escaped.replace('\n', "<br>"))), crash(CHAIN));
    for pasted in [
        CHAIN.replace('\n', " "),
        CHAIN.replace('\n', "\\n").replace('\t', "\\t"),
        logged(" * ", CHAIN),
        format!("[ 03-14 09:26:53.589  4012: 4012 E/AndroidRuntime ]\n{CHAIN}"),
        logged("2026-03-14\t09:26:53.589\t40\t40\tE\t\tAndroidRuntime\t\t", CHAIN),
        logged("1773480413.589  4012  4012 E AndroidRuntime: ", CHAIN),
        logged("E/AndroidRuntime( 7): ", CHAIN).replacen("E/AndroidRuntime( 7): ", "", 1),
        logged("E  ", CHAIN).split_whitespace().collect::<Vec<_>>().join(" "),
        logged("03-14 09:26:53.589  4012  4012 E AndroidRuntime: ", CHAIN).replacen(
            "Exception",
            "Excep\ntion",
            1,
        ),
        filled(&CHAIN.replace("average(", "average + 21("), 60),
        logged("2026-03-14T09:26:53.5890000Z ", CHAIN),
        logged("2026-03-14 09:26:53.589 40-40 AndroidRuntime com.shop E ", CHAIN),
        "\n".repeat(300_000) + CHAIN,
        filled(CHAIN, 76),
        filled(CHAIN, 120),
    ] {
        assert_eq!(frames(&pasted), frames(CHAIN), "{pasted}");
    }
    assert_eq!(
        frames(&DART.replace('\n', " ").replace("<asynchronous suspension>", "")),
        frames(DART)
    );
}

#[test]
fn frames_that_were_wrapped_are_joined() {
    for width in [60, 72, 80] {
        for report in [CHAIN, TOMBSTONE, DART] {
            let wrap = |line: &str| {
                if line.trim_start().starts_with(['a', '#']) {
                    filled(line, width)
                } else {
                    line.into()
                }
            };
            let wrapped: Vec<String> = report.lines().map(wrap).collect();
            let quoted = logged("> ", &wrapped.join("\n"));
            assert_eq!(frames(&quoted), frames(report), "{quoted}");
        }
    }
    for column in 8..CHAIN.lines().nth(1).unwrap().len() {
        let mut cut = CHAIN.to_owned();
        cut.insert(CHAIN.find('\t').unwrap() + column, '\n');
        assert_eq!(frames(&cut), frames(CHAIN), "{cut}");
    }
}

#[test]
fn a_report_that_was_broken_at_a_column_is_read_whole() {
    let deep = ips().replace("  ", &" ".repeat(25));
    for width in [60, 72, 80] {
        for report in [CHAIN, TOMBSTONE, DART, LOG, &ips().replace("\n ", " "), &deep] {
            let pieces = |line: &str| {
                let letters: Vec<char> = line.chars().collect();
                Vec::from_iter(letters.chunks(width).map(String::from_iter)).join("\n")
            };
            let broken = Vec::from_iter(report.lines().map(pieces)).join("\n");
            let fenced = format!("{}\n```\n{broken}\n```", "It crashed. ".repeat(20));
            for pasted in [logged("> > ", &broken), fenced, broken] {
                assert_eq!(frames(&pasted), frames(report), "{pasted}");
            }
        }
    }
}

#[test]
fn a_frame_that_was_wrapped_within_its_brackets_costs_no_other() {
    for report in [
        "#00 pc 01  /system/lib64/libutils.so (android::Looper::pollOnce(int,¶int*)+4)",
        "ReactNativeJS\nTypeError: x\nat total (address at¶index.android.bundle:1:20)",
        "ReactNativeJS\nTypeError: x\nat total (address¶at index.android.bundle:1:20)",
    ] {
        assert_eq!(frames(&report.replace('¶', "\n")), frames(&report.replace('¶', " ")));
    }
    let anr = "\"main\" prio=5 tid=1 Blocked\nat a.b.C.d (:maps@7@24.1 (190400-0)\nbeta:3)\nat a.b.C.e (C.java:1)";
    assert_eq!(crash(anr).stacks[0].frames.len(), 2);
}

#[test]
fn a_saved_mail_is_decoded_with_or_without_its_header() {
    let body = "java.lang.IllegalStateException: size=3D0 f=C3=BCr\r\n\
                =09at com.shop.checkout.payment.TillController.openDrawer(TillController.ja=\r\n\
                va:90)\r\n";
    let header =
        "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable";
    for mail in [body, &format!("{header}\r\n\r\n{body}")] {
        let crash = crash(mail);
        assert_eq!(crash.message.as_deref(), Some("size=0 für"));
        assert_eq!(crash.first_app_frame.unwrap().line, Some(90));
    }
    assert_eq!(crash("java.lang.Error: a=20\nat a.B.c(B.java:1)").message.unwrap(), "a=20");
}

#[test]
fn json_is_found_wherever_it_was_pasted_and_gives_what_it_still_holds() {
    let json = serde_json::json!({"PACKAGE_NAME": "com.shop", "STACK_TRACE": CHAIN, "BRAND": "x"});
    let (compact, pretty) = (json.to_string(), format!("{json:#}"));
    for (pasted, events) in [
        (format!("See:\n```json\n{pretty}\n```\nThanks"), 1),
        (logged("> > ", &pretty), 1),
        (compact.replace("\"com.shop\"", "NaN"), 1),
        (format!("[{compact},{pretty}]"), 2),
        (format!("{compact}\n{}\n{compact}", &compact[..compact.len() - 3]), 3),
        (compact[..compact.find("\",\"BRAND").unwrap()].to_owned(), 1),
    ] {
        let crash = crash(&pasted);
        assert_eq!(crash.impact.events, events, "{pasted}");
        assert_eq!(crash.stacks, crate::crash(CHAIN).stacks, "{pasted}");
    }
}

#[test]
fn deep_json_is_read_up_to_the_limit_and_refused_past_it() {
    let nested =
        |depth: usize| format!("{{\"STACK_TRACE\": {CHAIN:?}, \"BUILD\": {}", "[".repeat(depth));
    assert_eq!(crash(nested(crashlane_trace::MAX_NESTING - 1)).id, crash(CHAIN).id);
    let failures = read(&[("a", nested(1_000_000))]).failures;
    assert!(failures[0].message.contains("nests more than 10000 levels"), "{failures:?}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_report_that_was_cut_short_gives_no_frame_that_it_did_not_have(
        report in select(&[CHAIN, TOMBSTONE, DART][..]),
        cut in any::<prop::sample::Index>(),
    ) {
        let kept = &report[..cut.index(report.len())];
        let crashes = read(&[("a", kept)]).crashes;
        for frame in crashes.iter().flat_map(|crash| &crash.stacks).flat_map(|stack| &stack.frames) {
            if let (Some(file), Some(line)) = (&frame.file, frame.line) {
                let is_whole = [')', ':'].iter().any(|end| kept.contains(&format!("{file}:{line}{end}")));
                prop_assert!(is_whole, "{frame}");
            }
        }
    }
}
