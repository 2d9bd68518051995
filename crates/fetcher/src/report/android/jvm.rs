//! Which of a text's Java and Kotlin traces are crashes.

use crashlane_schema::{CrashKind, Frame, Platform, Stack};
use crashlane_trace::{
    TooLarge,
    jvm::{self, Severity, Trace},
};

use super::{Candidate, Certainty, Found};

const ANDROID_PACKAGES: [&str; 4] = ["android", "androidx", "com.android", "dalvik"];
/// An exception of one of these is the JVM's even without frames.
const RUNTIME_PACKAGES: [&str; 6] =
    ["java", "kotlin", "android", "io.flutter", "io.invertase", "com.facebook.react"];

pub(super) fn crashes(text: &str) -> Result<Vec<Candidate>, TooLarge> {
    // Crashlytics heads an Objective-C exception as it heads a Java one.
    let is_jvm = |stack: &Stack| {
        let name = stack.exception_type.as_deref();
        !stack.frames.is_empty() || name.is_some_and(|name| is_within_any(name, &RUNTIME_PACKAGES))
    };
    let mut traces = jvm::parse(text)?;
    traces.retain(|trace| trace.uncaught_in.is_some() || trace.stacks.iter().any(is_jvm));
    let candidate = |trace: Trace| {
        let certainty = if trace.stacks.iter().all(|stack| stack.exception_type.is_none()) {
            Certainty::Fragment
        } else if trace.logged && trace.severity != Severity::Fatal {
            Certainty::Printed
        } else {
            Certainty::Stated
        };
        found(trace).with(certainty)
    };
    Ok(traces.into_iter().map(candidate).collect())
}

pub(super) fn found(trace: Trace) -> Found {
    let mut names = trace.stacks.iter().filter_map(|stack| stack.exception_type.as_deref());
    // Watchdog libraries report a stuck main thread as an exception.
    let is_anr =
        |name: &str| name.ends_with(".ApplicationNotResponding") || name.ends_with(".ANRError");
    let kind = match (trace.severity, names.clone().next_back()) {
        _ if names.any(is_anr) => CrashKind::Anr,
        (Severity::Handled, _) => CrashKind::Nonfatal,
        (_, Some("java.lang.OutOfMemoryError")) => CrashKind::Oom,
        _ => CrashKind::Crash,
    };
    let mut frames = trace.stacks.iter().flat_map(|stack| &stack.frames);
    let is_androids = |frame: &Frame| {
        frame.symbol.as_deref().is_some_and(|symbol| is_within_any(symbol, &ANDROID_PACKAGES))
            || frame
                .file
                .as_deref()
                .is_some_and(|file| file.starts_with("r8-map-id-") || file.starts_with("D8$$"))
    };
    // Only Crashlytics calls an exception fatal or non-fatal without naming its thread.
    let from_crashlytics = trace.severity != Severity::Unstated && trace.uncaught_in.is_none();
    let on_android =
        trace.logged || from_crashlytics || trace.process.is_some() || frames.any(is_androids);
    let platform = if on_android { Platform::Android } else { Platform::Jvm };
    let mut found = Found::new(trace.line, trace.stacks, kind, platform);
    found.event.details.application = trace.process;
    found
}

fn is_within_any(name: &str, packages: &[&str]) -> bool {
    packages.iter().any(|package| jvm::is_within(name, package))
}
