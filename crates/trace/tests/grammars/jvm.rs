use crashlane_schema::Cycle;
use crashlane_trace::{
    MAX_BYTES, MAX_CAUSES, TooLarge,
    jvm::{Severity, Trace, parse},
};

use crate::frames;

#[track_caller]
fn one(text: &str) -> Trace {
    let mut traces = parse(text).expect("the text is small");
    assert_eq!(traces.len(), 1, "{traces:#?}");
    traces.remove(0)
}

fn types(trace: &Trace) -> Vec<&str> {
    trace.stacks.iter().filter_map(|stack| stack.exception_type.as_deref()).collect()
}

const CHAIN: &str = "\
java.lang.RuntimeException: could not pay
\tat app//com.shop.Till.pay(Till.java:9)
\tat java.base@17.0.2/java.lang.Thread.run(Thread.java:840)
\tSuppressed: java.io.IOException: close failed
\t\tat com.shop.Drawer.close(Drawer.java:4)
\t\t... 2 more
\tCaused by: java.io.EOFException
\t\tat com.shop.Drawer.flush(Drawer.java:8)
\t\t... 3 more
Caused by: java.lang.ArithmeticException: / by zero
\tat com.shop.Cart.average(Cart.java:21)
\tat com.shop.Till.pay(Till.java:7)
\t... 1 more
";

#[test]
fn causes_are_expanded_and_suppressed_exceptions_left_out() {
    let trace = one(CHAIN);
    assert_eq!(types(&trace), ["java.lang.RuntimeException", "java.lang.ArithmeticException"]);
    let run = "java.lang.Thread.run(Thread.java:840)";
    assert_eq!(frames(&trace.stacks[0]), ["com.shop.Till.pay(Till.java:9)", run]);
    assert_eq!(
        frames(&trace.stacks[1]),
        ["com.shop.Cart.average(Cart.java:21)", "com.shop.Till.pay(Till.java:7)", run]
    );
    assert_eq!(trace.stacks[1].message.as_deref(), Some("/ by zero"));
    assert_eq!(trace.uncaught_in, None);

    let [close, flush] = &trace.suppressed[..] else { panic!("{:?}", trace.suppressed) };
    assert_eq!(close.message.as_deref(), Some("close failed"));
    assert_eq!(frames(close)[0], "com.shop.Drawer.close(Drawer.java:4)");
    assert_eq!(flush.exception_type.as_deref(), Some("java.io.EOFException"));
    assert_eq!(frames(flush)[1..], frames(close));
}

#[test]
fn no_prefix_or_line_ending_changes_the_stacks() {
    for prefix in [
        "    ",
        "> > ",
        "03-14 09:26:53.589  4012  4012 E AndroidRuntime: ",
        "03-14 09:26:53.589 u0_a12  4012  4012 E AndroidRuntime: ",
        "03-14 09:26:53.589 E/AndroidRuntime( 4012): ",
        "2026-03-14 09:26:53.589 4012-4012/com.shop E/AndroidRuntime: ",
        "2026-03-14 09:26:53.589  4012-4012  AndroidRuntime   com.shop     E  ",
        "09:26:53.589  W  ",
        "W/System.err: ",
        "\u{1b}[31m",
    ] {
        for ending in ["\n", "\r\n", "\r", "\n\n"] {
            let text: String = CHAIN.lines().flat_map(|line| [prefix, line, ending]).collect();
            assert_eq!(one(&text).stacks, one(CHAIN).stacks, "{prefix:?} {ending:?}");
        }
    }
}

#[test]
fn an_uncaught_exception_names_its_thread() {
    let trace = one(&format!("..Exception in thread \"pool-1 worker\" {CHAIN}"));
    assert_eq!(trace.uncaught_in.as_deref(), Some("pool-1 worker"));
    assert_eq!(trace.stacks, one(CHAIN).stacks);

    let trace = one(&format!("FATAL EXCEPTION: main\nProcess: com.shop:sync, PID: 7\n{CHAIN}"));
    assert_eq!(trace.uncaught_in.as_deref(), Some("main"));
    assert_eq!((trace.process.as_deref(), trace.severity), (Some("com.shop"), Severity::Fatal));
}

#[test]
fn a_message_may_span_lines_and_a_name_may_be_anything() {
    for (name, message) in [
        ("org.junit.ComparisonFailure", "expected:<a\n\nb> but was:<a\nshop.txt: c>"),
        ("com.shop.OutOfStock", "sku 7\nat example.com"),
        ("java.lang.AssertionError", "Expecting:\njava.io.IOException: gone\nto be null"),
        ("q7.b", "minified"),
    ] {
        let trace = one(&format!("{name}: {message}\n\tat com.shop.CartTest.adds(CartTest.kt:5)"));
        assert_eq!(types(&trace), [name]);
        assert_eq!(trace.stacks[0].message.as_deref(), Some(message));
    }
}

#[test]
fn an_exception_that_is_only_talked_about_does_not_take_the_next_ones_frames() {
    for talk in ["retrying after java.io.IOException: timeout", "java.io.IOException: timeout"] {
        assert_eq!(one(&format!("{talk}\n{CHAIN}")).stacks, one(CHAIN).stacks);
        assert_eq!(parse(talk).unwrap(), []);
    }
}

#[test]
fn traces_that_a_log_interleaves_are_told_apart() {
    let traces = parse(
        "E/Cart( 1): java.lang.IllegalStateException\n\
         W/Sync( 2): java.io.IOException\n\
         E/Cart( 1): \tat com.shop.Cart.add(Cart.kt:3)\n\
         I/Zygote( 3): hello\n\
         W/Sync( 2): \tat com.mail.Sync.run(Sync.kt:4)",
    )
    .unwrap();
    assert_eq!(frames(&traces[0].stacks[0]), ["com.shop.Cart.add(Cart.kt:3)"]);
    assert_eq!(frames(&traces[1].stacks[0]), ["com.mail.Sync.run(Sync.kt:4)"]);
    assert_eq!(traces[1].severity, Severity::Handled);
}

#[test]
fn other_threads_are_no_part_of_a_trace() {
    let threads =
        "\n\nOkHttp Dispatcher:\n at a.B.wait(B.java:1)\n\ncom.shop.Queue:\n at a.C.wait(C.java:1)";
    let trace = one(&format!("Fatal Exception: java.lang.Error\n at a.A.run(A.java:1){threads}"));
    assert_eq!(frames(&trace.stacks[0]), ["a.A.run(A.java:1)"]);

    let frameless = one(&format!("Fatal Exception: java.lang.OutOfMemoryError: full{threads}"));
    assert_eq!(frameless.stacks[0].frames, []);
    assert_eq!(frameless.stacks[0].message.as_deref(), Some("full"));
    assert_eq!(parse("\"main\" prio=5 tid=1 Blocked\n  at a.B.wait(B.java:1)").unwrap(), []);
}

#[test]
fn frames_are_read_in_every_dialect() {
    for (line, expected) in [
        ("at com.shop.Cart.add (Cart.kt:3)", "com.shop.Cart.add(Cart.kt:3)"),
        ("at com.shop.Cart.add + 3(Cart.kt:3)", "com.shop.Cart.add(Cart.kt:3)"),
        ("at com.shop.Cart.add(Cart.kt:3) ~[shop.jar:1.0]", "com.shop.Cart.add(Cart.kt:3)"),
        ("com.shop.Cart.add(Cart.kt:3)", "com.shop.Cart.add(Cart.kt:3)"),
        ("at com.shop.Cart.add(Unknown Source:14)", "com.shop.Cart.add"),
        ("at com.shop.Cart.add(Cart.kt:3", "com.shop.Cart.add"),
        ("at com.shop.Cart.-$$Nest$madd", "com.shop.Cart.-$$Nest$madd"),
        ("at com.shop.-$$Lambda$Cart$x-1.run(lambda)", "com.shop.-$$Lambda$Cart$x-1.run(lambda)"),
        ("at app/shop@1/a.B$$Lambda/0x1f.run(Unknown Source)", "a.B$$Lambda/0x1f.run"),
        ("at a.BTest.doesn't crash(BTest.kt:8)", "a.BTest.doesn't crash(BTest.kt:8)"),
        ("at Main.<clinit>(Main.java:2)", "Main.<clinit>(Main.java:2)"),
    ] {
        assert_eq!(frames(&one(&format!("java.lang.Error\n{line}")).stacks[0]), [expected]);
    }
}

#[test]
fn shared_frames_are_not_invented_when_the_outer_stack_was_trimmed() {
    let trace = one(&CHAIN.replace("... 1 more", "... 30 more"));
    assert_eq!(trace.stacks[1].frames.len(), 2);
}

#[test]
fn an_overflow_folds_to_its_cycle_even_when_a_frame_recurs_within_it() {
    let cycle =
        ["visit", "left", "visit", "right"].map(|name| format!("\tat a.T.{name}(T.java:1)\n"));
    let top = "java.lang.StackOverflowError\n\tat java.util.HashMap.get(HashMap.java:5)\n";
    let stack = one(&format!("{top}{}", cycle.concat().repeat(256))).stacks.remove(0);
    assert_eq!(stack.cycles, [Cycle { start: 1, len: 4, times: 256 }]);
    assert_eq!(stack.frames.len(), 5);
}

#[test]
fn a_text_past_a_limit_is_refused() {
    assert_eq!(parse(&"x".repeat(MAX_BYTES + 1)), Err(TooLarge::Bytes));
    assert_eq!(parse(&"Caused by: a.BError\n".repeat(MAX_CAUSES + 2)), Err(TooLarge::Causes));
    let shared = "at a.B.c(B.java:1)\n".repeat(1_000);
    let causes = "Caused by: a.BError\n... 1000 more\n".repeat(600);
    assert_eq!(parse(&format!("a.BError\n{shared}{causes}")), Err(TooLarge::Frames));
}
