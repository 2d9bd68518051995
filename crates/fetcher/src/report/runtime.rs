//! Flutter and React Native report their errors inside the platform's own. This brings them out,
//! whatever source the event came from.

use crashlane_schema::{CrashKind, Frame, Platform, Stack};
use crashlane_trace::{Language, android, dart, folded, javascript};

use crate::event::Event;

pub fn unwrap(event: &mut Event) {
    for stack in &mut event.stacks {
        lift_javascript(stack);
        stack.frames.iter_mut().for_each(lift_dart);
    }
    let frames = || event.stacks.iter().flat_map(|stack| &stack.frames);
    let has = |language| frames().any(|frame| Language::of(frame) == language);
    let is_named = |ending: &str| {
        let mut names = event.stacks.iter().filter_map(|stack| stack.exception_type.as_deref());
        names.any(|name| name.ends_with(ending))
    };
    let mapping = frames().find_map(|frame| frame.file.as_deref()?.strip_prefix("r8-map-id-"));
    if event.details.mapping_id.is_none() {
        event.details.mapping_id = mapping.map(str::to_owned);
    }
    if has(Language::Dart) || is_named("FlutterError") {
        event.platform = Platform::Flutter;
    } else if has(Language::JavaScript) || is_named(".JavascriptException") {
        event.platform = Platform::ReactNative;
    } else if event.platform == Platform::Ios && has(Language::Ndk) {
        // Crashlytics used to print Android's native frames as it prints Apple's.
        (event.platform, event.kind) = (Platform::Android, CrashKind::Native);
        for frame in event.stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
            frame.in_app = !frame.library.as_deref().is_none_or(android::is_system_library);
        }
    }
}

/// The JavaScript frames in a message. Nothing else in one has a bearing on its bug.
pub fn frames_in(message: &str) -> Vec<Frame> {
    // The components that were being rendered come before `stack:`, and look like frames.
    let calls = message.rsplit_once("stack:\n").map_or(message, |(_, calls)| calls);
    calls.lines().filter_map(|line| javascript::frame(line.trim())).collect()
}

/// Moves a JavaScript stack out of the message, to above the frames that reported it.
fn lift_javascript(stack: &mut Stack) {
    let Some(message) = &stack.message else { return };
    let frames = frames_in(message);
    if frames.is_empty() {
        return;
    }
    let words = message.split(", stack:").next().unwrap_or_default().lines();
    let words = words.take_while(|line| !javascript::is_stack_line(line.trim()));
    let words = words.collect::<Vec<_>>().join("\n");
    let words = words.trim_end_matches("This error is located at:");
    stack.message = Some(words.trim().to_owned()).filter(|words| !words.is_empty());

    let Stack { mut frames, mut cycles, .. } = folded(frames);
    stack.cycles.iter_mut().for_each(|cycle| cycle.start += frames.len());
    cycles.append(&mut stack.cycles);
    frames.append(&mut stack.frames);
    (stack.frames, stack.cycles) = (frames, cycles);
}

/// On iOS, Crashlytics gives a Dart frame as the symbol of a binary named `???`.
fn lift_dart(frame: &mut Frame) {
    let symbol = frame.symbol.as_deref().filter(|_| frame.library.as_deref() == Some("???"));
    let printed = symbol.map(|symbol| symbol.trim_start_matches("(null). "));
    if let Some(dart) = printed.and_then(|line| dart::frame(line).or_else(|| dart::call(line))) {
        *frame = dart;
    }
}
