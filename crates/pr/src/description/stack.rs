//! A crash printed as the JVM prints it, so that the text can be saved as a report.

use crashlane_schema::{Crash, Frame, Stack};

use super::inert::one_line;

/// Frames shown from the top of a stack, and again from its first app frame.
const WINDOW: usize = 30;
/// Exceptions shown from each end of a chain of causes.
const CHAIN_END: usize = 3;
const PART_CHARS: usize = 400;

pub struct Trace {
    pub text: String,
    pub is_shortened: bool,
}

pub fn trace(crash: &Crash) -> Trace {
    let app_stack = crash.app_stack();
    let mut lines = Vec::new();
    let mut is_shortened = false;
    for (index, stack) in crash.stacks.iter().enumerate() {
        let is_shown = index < CHAIN_END
            || crash.stacks.len() - index <= CHAIN_END
            || app_stack.is_some_and(|app_stack| std::ptr::eq(app_stack, stack));
        if !is_shown {
            is_shortened = true;
            continue;
        }
        let lead = if index == 0 { "" } else { "Caused by: " };
        let name = stack.exception_type.as_deref().unwrap_or(crash.kind.as_str());
        // On one line, a message cannot pose as frames.
        let heading = [Some(name), stack.message.as_deref()].into_iter().flatten();
        let heading: Vec<_> = heading.map(|part| one_line(part, PART_CHARS)).collect();
        lines.push(format!("{lead}{}", heading.join(": ")));

        let frames = shown_frames(stack);
        is_shortened |= frames.len() < stack.frames.len() || !stack.cycles.is_empty();
        lines.extend(frames.into_iter().map(frame_line));
    }
    Trace { text: lines.join("\n"), is_shortened }
}

/// The main cycle stands twice, which is enough to be read as a recursion again.
fn shown_frames(stack: &Stack) -> Vec<&Frame> {
    let first_app = stack.frames.iter().position(|frame| frame.in_app).unwrap_or(0);
    let cycle = stack.main_cycle();
    let cycle_start = cycle.first().and_then(|first| stack.frames.element_offset(first));
    let in_cycle = cycle_start.map_or(0..0, |start| start..start + cycle.len());
    let windows = [0..WINDOW, first_app..first_app + WINDOW, in_cycle];
    let mut shown = Vec::new();
    for (index, frame) in stack.frames.iter().enumerate() {
        if Some(index) == cycle_start {
            shown.extend(cycle);
        }
        if windows.iter().any(|window| window.contains(&index)) {
            shown.push(frame);
        }
    }
    shown
}

fn frame_line(frame: &Frame) -> String {
    let file = frame.file.clone().unwrap_or_else(|| "Unknown Source".into());
    let located = Frame { file: Some(file), ..frame.clone() };
    format!("\tat {}", one_line(&located.to_string(), PART_CHARS))
}
