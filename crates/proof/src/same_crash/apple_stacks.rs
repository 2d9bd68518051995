//! The stacks in a failed Swift or Objective-C test's trace. Often there is no backtrace, and a
//! stack is only the place that a trap names, or the one function that Xcode blames.

use std::sync::LazyLock;

use crashlane_schema::{Frame, Stack};
use crashlane_trace::apple::{self, Piece, UNKNOWN_LIBRARY};
use regex::Regex;

use crate::{regex, runner::apple::DIED};

pub const TRAP: &str = "a Swift trap";
pub const BAD_ACCESS: &str = "a bad memory access";
pub const ABORT: &str = "an abort";
pub const SILENT: &str = "a crash without a message";

pub fn read(trace: &str) -> Vec<Stack> {
    // A trap in a process that lived on was merely printed.
    match trace.strip_prefix(DIED).filter(|rest| rest.is_empty() || rest.starts_with('\n')) {
        Some(last_words) => vec![of_death(last_words)],
        None => of_caught_exception(trace).unwrap_or_default(),
    }
}

fn of_death(text: &str) -> Stack {
    static BLAMED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\bCrash: .+?(?: \([0-9]+\)| at) (.+)"));
    let mut frames = backtrace(text);
    if let Some(blamed) = BLAMED.captures(text).filter(|_| frames.is_empty()) {
        let library = Some(UNKNOWN_LIBRARY.to_owned());
        frames.push(Frame { symbol: Some(blamed[1].to_owned()), library, ..Frame::default() });
    }
    let mut stack = apple::stack(&frames);
    let says = |cause: &str| text.contains(&format!("Program crashed: {cause}"));
    let name = if let Some((name, reason)) = text.lines().find_map(apple::uncaught_exception) {
        stack.message = Some(reason.to_owned());
        Some(name)
    } else if let Some(trap) = text.lines().find_map(apple::trap) {
        stack.message = Some(trap.message.to_owned());
        stack.frames.splice(..0, trap.place.map(|(path, line)| place(path, line)));
        stack.cycles.clear();
        Some(TRAP)
    } else if says("Illegal instruction") || says("System trap") {
        Some(TRAP)
    } else if says("Bad pointer dereference") || says("Bus error") {
        Some(BAD_ACCESS)
    } else {
        says("Aborted").then_some(ABORT)
    };
    Stack { exception_type: Some(name.unwrap_or(SILENT).to_owned()), ..stack }
}

/// XCTest catches an exception on the test's thread. It gives a place, and once gave a backtrace.
fn of_caught_exception(text: &str) -> Option<Vec<Stack>> {
    static CAUGHT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?mx) ^ (?: (?<path> [^:\n]+ ) : (?<line> [0-9]+ ) :\x20 )? .*?
            (?: failed:\x20caught\x20"(?<old>[^"\n]+)" | \x20\( (?<new> [\w.]*Exception\w* ) \)$ )"#,
        )
    });
    let caught = CAUGHT.captures(text)?;
    let part = |name| caught.name(name).map(|part| part.as_str());
    let name = part("old").or(part("new"))?;
    let thrown_at = part("path").zip(part("line")).map(|(path, line)| place(path, line));
    let stacks = [Vec::from_iter(thrown_at), backtrace(text)].into_iter().map(|frames| Stack {
        exception_type: Some(name.to_owned()),
        frames,
        ..Stack::default()
    });
    Some(stacks.collect())
}

/// The crashed thread's frames, or else the first that are listed.
fn backtrace(text: &str) -> Vec<Frame> {
    let crashed = text.find(" crashed:\n").unwrap_or(0);
    let lines = text[crashed..].lines().take_while(|line| !line.starts_with("Thread "));
    let frame = |line| match apple::pieces(line).next()?.ok()? {
        (_, Piece::Call(_, call)) => call.address.map(|_| call.frame),
        _ => None,
    };
    lines.filter_map(frame).collect()
}

/// `path` is `Module/File.swift`, or the whole path.
fn place(path: &str, line: &str) -> Frame {
    let module = path.split_once('/').filter(|(_, file)| !file.contains('/'));
    Frame {
        file: apple::file_name(path).map(str::to_owned),
        line: line.parse().ok().filter(|&line| line > 0),
        library: Some(module.map_or(UNKNOWN_LIBRARY, |(module, _)| module).to_owned()),
        ..Frame::default()
    }
}
