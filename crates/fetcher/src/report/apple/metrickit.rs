//! MetricKit's diagnostics: a whole payload, one diagnostic, or its call stack tree alone.

use crashlane_schema::{CrashKind, Frame};
use crashlane_trace::{MAX_FRAMES, TooLarge, apple::Call};
use serde_json::Value;

use super::{
    Report,
    fields::{self, items, string},
    images::library_id,
};
use crate::{
    event::{Details, Event},
    report::Json,
};

/// From `mach/exception_types.h`, which counts from 1.
const MACH_EXCEPTIONS: [&str; 13] = [
    "EXC_BAD_ACCESS",
    "EXC_BAD_INSTRUCTION",
    "EXC_ARITHMETIC",
    "EXC_EMULATION",
    "EXC_SOFTWARE",
    "EXC_BREAKPOINT",
    "EXC_SYSCALL",
    "EXC_MACH_SYSCALL",
    "EXC_RPC_ALERT",
    "EXC_CRASH",
    "EXC_RESOURCE",
    "EXC_GUARD",
    "EXC_CORPSE_NOTIFY",
];

/// The system's libraries lie in a shared cache from here on, and the app's binaries below it.
const SHARED_CACHE: u64 = 0x1_8000_0000;

pub fn events(json: &Json<'_>) -> Result<Vec<Event>, TooLarge> {
    let payload = json.value;
    let listed = |key: &str, is_hang| items(&payload[key]).iter().map(move |item| (item, is_hang));
    let metadata = &payload["diagnosticMetaData"];
    let is_hang = !metadata["hangDuration"].is_null();
    // The other diagnostics, of processor time, disk writes and launches, are no crashes.
    let is_other = ["totalCPUTime", "writesCaused", "launchDuration"].map(|key| &metadata[key]);
    let is_alone = (payload["callStackTree"].is_object() || payload["callStacks"].is_array())
        && is_other.iter().all(|value| value.is_null());
    let diagnostics = listed("crashDiagnostics", false)
        .chain(listed("hangDiagnostics", true))
        .chain(is_alone.then_some((payload, is_hang)));

    let (mut events, mut frames) = (Vec::new(), 0);
    for (diagnostic, is_hang) in diagnostics.filter(|(item, _)| item.is_object()) {
        let mut report = report(&diagnostic["diagnosticMetaData"], is_hang);
        report.details.time = string(&payload["timeStampEnd"]).and_then(fields::time);
        report.crashed = calls(diagnostic.get("callStackTree").unwrap_or(diagnostic), is_hang);
        frames += report.crashed.len();
        if frames > MAX_FRAMES {
            return Err(TooLarge::Frames);
        }
        events.push(report.into_event());
    }
    Ok(events)
}

fn report(metadata: &Value, is_hang: bool) -> Report {
    let text = |key: &str| string(&metadata[key]);
    let mach = metadata["exceptionType"].as_u64().and_then(|number| number.checked_sub(1));
    let mach = mach.and_then(|at| MACH_EXCEPTIONS.get(at as usize)).copied();
    let thrown = metadata.get("objectiveCexceptionReason").unwrap_or(&metadata["exceptionReason"]);
    let mut report = Report {
        details: Details {
            application: text("bundleIdentifier").and_then(fields::word),
            release: text("appVersion")
                .and_then(|version| fields::release(version, text("appBuildVersion"))),
            device: text("deviceType").and_then(fields::word),
            system: text("osVersion").and_then(fields::system),
            ..Details::default()
        },
        kind: is_hang.then_some(CrashKind::Hang),
        fault: mach.or(metadata["signal"].as_u64().and_then(fields::signal)).map(str::to_owned),
        exception: string(&thrown["exceptionName"]).map(str::to_owned),
        reason: string(&thrown["composedMessage"]).map(str::to_owned),
        ..Report::default()
    };
    report.note(text("terminationReason").unwrap_or(""));
    if let Some(duration) = text("hangDuration") {
        report.note(&format!("The main thread hung for {duration}"));
    }
    report
}

/// The blamed thread's frames. Where samples branch, the path that most of them took.
fn calls(tree: &Value, is_hang: bool) -> Vec<Call> {
    fn busiest(frames: &Value) -> Option<&Value> {
        items(frames).iter().rev().max_by_key(|frame| frame["sampleCount"].as_u64())
    }
    let threads = items(&tree["callStacks"]);
    let blamed = threads.iter().find(|thread| thread["threadAttributed"] == true);
    let unmarked = threads.first().filter(|thread| thread["threadAttributed"] != false);
    let Some(thread) = blamed.or(unmarked) else { return Vec::new() };
    let roots = &thread["callStackRootFrames"];
    let is_flat = tree["callStackPerThread"] != false
        && items(roots).iter().all(|frame| frame["subFrames"].is_null());
    let mut calls: Vec<Call> = if is_flat {
        items(roots).iter().map(call).collect()
    } else {
        let path = std::iter::successors(busiest(roots), |frame| busiest(&frame["subFrames"]));
        path.map(call).collect()
    };
    // A crash's tree has the innermost frame at its root, and a sampled tree the outermost.
    let is_loader = |call: Option<&Call>| {
        let library = call.and_then(|call| call.frame.library.as_deref());
        matches!(library, Some("dyld" | "libdyld.dylib"))
    };
    let is_sampled = tree["callStackPerThread"] == false || (is_hang && is_loader(calls.first()));
    if is_sampled && !is_loader(calls.last()) {
        calls.reverse();
    }
    calls
}

fn call(frame: &Value) -> Call {
    let library = string(&frame["binaryName"]);
    let address = frame["address"].as_u64();
    // iOS 14 and 15 put the load address in this field, despite its name.
    let offset = frame["offsetIntoBinaryTextSegment"].as_u64().and_then(|offset| {
        if offset > u64::from(u32::MAX) { address?.checked_sub(offset) } else { Some(offset) }
    });
    let is_apples = |name: &str| {
        name == "dyld" || ["libswift", "libobjc", "libsystem"].iter().any(|it| name.starts_with(it))
    };
    let frame = Frame {
        library: library.map(str::to_owned),
        library_id: string(&frame["binaryUUID"]).and_then(library_id),
        offset,
        in_app: address.is_some_and(|address| address < SHARED_CACHE)
            && library.is_some_and(|name| !is_apples(name)),
        ..Frame::default()
    };
    Call { frame, address }
}
