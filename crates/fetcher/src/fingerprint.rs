//! What makes two events one bug. Branches are named after it: a change here makes every known
//! crash new, and opens its pull request again.

use std::collections::{BTreeSet, HashSet};

use crashlane_schema::{Frame, STACK_OVERFLOW, Stack, digest};
use crashlane_trace::written_function;

use crate::{event::Event, ownership::is_symbolicated, scrub};

/// How many of the app's functions tell bugs apart. One would merge all that fail in a shared
/// helper; more would split a bug by its far callers, or by where a report was cut short.
const APP_FUNCTIONS: usize = 3;
/// How many functions tell apart the crashes that never reach the app's code.
const TOP_FUNCTIONS: usize = 5;
/// How many words of a message tell apart the crashes that have nothing else.
const MESSAGE_WORDS: usize = 12;

pub fn fingerprint(event: &Event) -> String {
    let functions = match (event.telling_stack(), event.exception_type()) {
        (Some(stack), Some(STACK_OVERFLOW)) => recursion(stack),
        (Some(stack), _) => call_path(stack.interrupted_frames()),
        (None, _) => Vec::new(),
    };
    let wording = wording(event);
    // Without symbols the frames say too little, so the source's own grouping stands.
    if functions.is_empty() || wording.is_some() || !is_symbolicated(&event.stacks) {
        let issue = event.details.issue.clone().or_else(|| addresses(event)).or(wording);
        return digest(&(event.exception_type(), functions, issue));
    }
    digest(&(event.exception_type(), functions))
}

/// Where no source has grouped them, nameless frames differ by their offsets. Those change with
/// every build, but that is better than one crash for all the bugs in a binary.
fn addresses(event: &Event) -> Option<String> {
    let frames = event.telling_stack()?.interrupted_frames();
    let has_app_frame = frames.iter().any(|frame| frame.in_app);
    let telling = frames.iter().filter(|frame| frame.in_app || !has_app_frame);
    let top = telling.take(if has_app_frame { APP_FUNCTIONS } else { TOP_FUNCTIONS });
    let nameless = top.filter(|frame| frame.symbol.is_none());
    let offsets: Vec<u64> = nameless.filter_map(|frame| frame.offset).collect();
    (!offsets.is_empty()).then(|| digest(&offsets))
}

/// Where no frame names a function, as in Swift's one line, only the message tells bugs apart. Its
/// numbers and addresses differ from one event to the next.
fn wording(event: &Event) -> Option<String> {
    let is_javas = event.exception_type().is_some_and(|name| name.contains('.'));
    let mut frames = event.stacks.iter().flat_map(|stack| &stack.frames);
    let is_mute = !is_javas && frames.all(|frame| frame.symbol.is_none());
    let message = event.stacks.last()?.message.as_deref().filter(|_| is_mute)?;
    let message = scrub::message(message);
    let words = message.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && !word.contains(char::is_numeric));
    Some(digest(&Vec::from_iter(words.take(MESSAGE_WORDS))))
}

/// The app's functions in order, each once, so that neither lambdas nor depth of recursion count.
fn call_path(frames: &[Frame]) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut is_new = |function: &String| seen.insert(function.clone());
    let in_app = frames.iter().filter(|frame| frame.in_app);
    let in_app: Vec<String> =
        in_app.filter_map(function).filter(&mut is_new).take(APP_FUNCTIONS).collect();
    if in_app.is_empty() {
        frames.iter().filter_map(function).filter(is_new).take(TOP_FUNCTIONS).collect()
    } else {
        in_app
    }
}

/// The stack can run out anywhere in the cycle, or in anything that it calls, so neither the top
/// frames nor the cycle's order mean anything.
fn recursion(stack: &Stack) -> Vec<String> {
    let mut cycle: Vec<&Frame> = stack.main_cycle().iter().collect();
    if cycle.is_empty() {
        // Recursion that follows its data need not repeat exactly.
        let mut seen = HashSet::new();
        cycle = stack.frames.iter().filter(|frame| !seen.insert(*frame)).collect();
    }
    if cycle.iter().any(|frame| frame.in_app) {
        cycle.retain(|frame| frame.in_app);
    }
    let functions: BTreeSet<String> = cycle.into_iter().filter_map(function).collect();
    if functions.is_empty() { call_path(&stack.frames) } else { Vec::from_iter(functions) }
}

fn function(frame: &Frame) -> Option<String> {
    match &frame.symbol {
        Some(_) => written_function(frame),
        None => frame.file.as_ref().or(frame.library.as_ref()).cloned(),
    }
}
