//! Which of a text's Java and Kotlin traces are crashes.

use crashlane_schema::{CrashKind, Platform, Stack};
use crashlane_trace::{
    TooLarge,
    jvm::{self, Severity, Trace},
};

use super::Found;

const ANDROID_PACKAGES: [&str; 4] = ["android", "androidx", "com.android", "dalvik"];

pub(super) fn crashes(text: &str) -> Result<Vec<Found>, TooLarge> {
    let mut traces = jvm::parse(text)?;
    // Crashlytics heads an Objective-C exception as it heads a Java one.
    traces.retain(|trace| {
        let is_java = |name: &str| name.starts_with("java.");
        let is_jvm = |stack: &Stack| {
            !stack.frames.is_empty() || stack.exception_type.as_deref().is_some_and(is_java)
        };
        trace.uncaught_in.is_some() || trace.stacks.iter().any(is_jvm)
    });
    // A log that ends in a crash is full of exceptions that other code caught and printed.
    let is_aside = |trace: &Trace| trace.logged && trace.severity != Severity::Fatal;
    if !traces.iter().all(is_aside) || is_native_crash(text) {
        traces.retain(|trace| !is_aside(trace));
    }
    Ok(traces.into_iter().map(found).collect())
}

fn is_native_crash(text: &str) -> bool {
    text.contains("*** *** *** ***") || text.contains("Fatal signal ")
}

fn found(trace: Trace) -> Found {
    let root = trace.stacks.last().and_then(|stack| stack.exception_type.as_deref());
    let kind = match (trace.severity, root) {
        (Severity::Handled, _) => CrashKind::Nonfatal,
        (_, Some("java.lang.OutOfMemoryError")) => CrashKind::Oom,
        _ => CrashKind::Crash,
    };
    let frames = trace.stacks.iter().flat_map(|stack| &stack.frames);
    let mut symbols = frames.filter_map(|frame| frame.symbol.as_deref());
    let is_android = |symbol| ANDROID_PACKAGES.iter().any(|name| jvm::is_within(symbol, name));
    let on_android = trace.logged || trace.process.is_some() || symbols.any(is_android);
    let platform = if on_android { Platform::Android } else { Platform::Jvm };
    let mut found = Found::new(trace.line, trace.stacks, kind, platform);
    found.event.details.application = trace.process;
    found
}
