//! Gate 2 for Swift and Objective-C: the same kind of failure, at the same line or else in the
//! same function.

use std::collections::BTreeSet;

use crashlane_checkout::{
    file_name, file_stem,
    syntax::{Function, SourceFile, leaves, lines},
};
use crashlane_schema::{Callers, Frame, LineBasis, Stack};
use crashlane_trace::apple::written_function;

use super::{
    Matcher,
    apple_stacks::{ABORT, BAD_ACCESS, SILENT, TRAP},
};

/// What a release build and a debug build say of one trap, in lower case. The first match decides.
const TRAPS: &[&[&str]] = &[
    &["'try!' expression"],
    &["unexpectedly found nil", "force unwrapped a nil"],
    &["index out of range", "index is out of range", "index out of bounds"],
    &["arithmetic overflow"],
    &["division by zero"],
    &["could not cast value", "cast failed", "failed cast"],
    &["range requires lowerbound", "can't form range"],
];
const HEADINGS: &[&str] = &["fatal error", "precondition failed", "precondition failure"];

impl Matcher<'_> {
    /// One of [`TRAP`], [`BAD_ACCESS`] and [`ABORT`], or else the name in the report.
    pub(super) fn apple_failure(&self) -> &str {
        let is_trap = || self.production.message.as_deref().and_then(known_trap).is_some();
        match self.production.exception_type.as_deref() {
            None | Some("EXC_BREAKPOINT" | "EXC_BAD_INSTRUCTION" | "SIGTRAP" | "SIGILL") => TRAP,
            Some("EXC_BAD_ACCESS" | "SIGSEGV" | "SIGBUS") => BAD_ACCESS,
            Some("EXC_CRASH" | "SIGABRT") if is_trap() => TRAP,
            Some("EXC_CRASH" | "SIGABRT") => ABORT,
            Some(name) => name,
        }
    }

    pub(super) fn compare_apple(&self, stack: &Stack) -> Option<Callers> {
        let at = self.apple_site_in(stack).filter(|_| self.is_same_failure(stack))?;
        // Otherwise it was raised by a test's callback, a mock or deeper app code.
        if stack.frames[..at].iter().any(|frame| self.is_apple_project_code(frame)) {
            return None;
        }
        let mut observed = stack.frames[at + 1..].iter().filter_map(function).peekable();
        let has_backtrace = observed.peek().is_some() && stack.frames.len() > 2;
        let callers = || self.written_frames().skip(1).filter(|_| has_backtrace);
        let matched =
            callers().take_while(|caller| observed.any(|name| is_same(name, caller))).count();
        Some(Callers { matched, total: callers().count() })
    }

    /// Whether a stack that matches does so by a line, which the marker vouches for.
    pub fn shows_line(&self, stack: &Stack) -> bool {
        !self.is_apple
            || self.apple_site_in(stack).is_some_and(|at| line(&stack.frames[at]).is_some())
    }

    /// Where no backtrace says which line of a test crashed: those that name a function of the
    /// report, the last first, or failing that all of them.
    pub fn likely_entry_lines(&self, test: &SourceFile, method: &Function<'_>) -> Vec<u32> {
        if !self.is_apple {
            return Vec::new();
        }
        let names: Vec<&str> = self.written_frames().filter_map(bare_name).collect();
        let uses = leaves(method.node).filter(|&leaf| names.contains(&test.text_of(leaf)));
        let mut found: Vec<u32> = uses.map(|leaf| *lines(leaf).start()).collect();
        found.reverse();
        if found.is_empty() { method.lines.clone().collect() } else { found }
    }

    /// Whether `frame` names the crash's file, and not another module's file of that name.
    pub(super) fn is_in_apple_site_file(&self, frame: &Frame) -> bool {
        let name = file_name(&self.site.path);
        let is_in_module = |path: &str| {
            let module = frame.library.as_deref();
            path.split('/').any(|folder| Some(folder) == module)
        };
        let is_namesake = |path: &&str| file_name(path) == name && is_in_module(path);
        frame.file.as_deref() == Some(name)
            && !is_standard_library(frame)
            && (is_in_module(&self.site.path) || !self.sources.iter().any(is_namesake))
    }

    fn apple_site_in(&self, stack: &Stack) -> Option<usize> {
        let own = self.written_frames().next();
        stack.frames.iter().position(|frame| match line(frame) {
            Some(line) => {
                let line = self.marker.original(line).filter(|_| self.is_in_apple_site_file(frame));
                line.is_some_and(|line| match self.site.line_basis {
                    LineBasis::Symbol => self.marker.function.contains(&line),
                    _ => line == self.site.line,
                })
            }
            None => function(frame).zip(own).is_some_and(|(name, own)| is_same(name, own)),
        })
    }

    fn is_same_failure(&self, stack: &Stack) -> bool {
        let (expected, message) = (self.apple_failure(), self.production.message.as_deref());
        match stack.exception_type.as_deref() {
            Some(TRAP) => expected == TRAP && is_same_trap(message, stack.message.as_deref()),
            // A failed cast aborts, without a trap's line.
            Some(ABORT) => {
                expected == ABORT || message.and_then(known_trap) == known_trap("cast failed")
            }
            // An exception and most traps would have said something.
            Some(SILENT) => {
                [BAD_ACCESS, ABORT].contains(&expected)
                    || (expected == TRAP && is_same_trap(message, None))
            }
            name => name == Some(expected),
        }
    }

    /// The app's functions in the report, from the crash outwards.
    fn written_frames(&self) -> impl Iterator<Item = &str> {
        let frames = self.production.interrupted_frames().iter();
        frames.filter(|frame| frame.in_app && !frame.is_swift_support()).filter_map(function)
    }

    fn is_apple_project_code(&self, frame: &Frame) -> bool {
        let owner = function(frame).and_then(|name| {
            name.trim_start_matches(['-', '+', '[']).split(['.', ' ', '(']).next()
        });
        let is_its_file = |path: &&str| match frame.file.as_deref() {
            Some(file) => file == file_name(path),
            None => owner == Some(file_stem(path)),
        };
        let is_in_tests = frame.library.as_deref().is_some_and(|name| name.ends_with("Tests"));
        !is_standard_library(frame)
            && !frame.is_swift_support()
            && (is_in_tests || self.sources.iter().any(is_its_file))
    }
}

/// A release build often keeps no message, and a debug build prints none for an overflow.
fn is_same_trap(production: Option<&str>, observed: Option<&str>) -> bool {
    // `assert` is compiled out of a release.
    let is_assertion =
        |message: Option<&str>| message.is_some_and(|it| it.starts_with("Assertion"));
    if is_assertion(observed) && !is_assertion(production) {
        return false;
    }
    let Some(production) = production else { return true };
    let (expected, shown) = (words(production), words(observed.unwrap_or_default()));
    match (known_trap(production), observed.map(known_trap)) {
        (kind, None) => kind == known_trap("arithmetic overflow") || expected.is_empty(),
        // The app's own words, among which values may differ.
        (None, Some(None)) => {
            2 * expected.intersection(&shown).count() >= expected.len().min(shown.len())
        }
        (kind, Some(other)) => kind == other,
    }
}

fn known_trap(message: &str) -> Option<usize> {
    let message = message.to_lowercase();
    TRAPS.iter().position(|wordings| wordings.iter().any(|words| message.contains(words)))
}

fn words(message: &str) -> BTreeSet<String> {
    let message = message.to_lowercase();
    let said = HEADINGS.iter().find_map(|heading| Some(message.split_once(heading)?.1));
    let words = said.unwrap_or(&message).split(|c: char| !c.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn line(frame: &Frame) -> Option<u32> {
    frame.line.filter(|_| frame.file.is_some())
}

fn is_standard_library(frame: &Frame) -> bool {
    frame.library.as_deref().is_some_and(|name| name == "Swift" || name.starts_with("libswift"))
}

/// `Cart.total` or `-[Cart totalFor:]`, without closures, parameters or what follows them.
fn function(frame: &Frame) -> Option<&str> {
    let name = written_function(frame.symbol.as_deref()?)?.trim_start_matches("static ");
    if name.starts_with(['-', '+']) {
        name.split_inclusive(']').next()
    } else {
        name.split(['(', ' ']).next().map(|name| name.trim_end_matches('.'))
    }
}

/// Some tools put the module first.
fn is_same(one: &str, other: &str) -> bool {
    let is_within = |long: &str, short: &str| {
        short.contains('.') && long.split_once('.').is_some_and(|(_, rest)| rest == short)
    };
    one == other || is_within(one, other) || is_within(other, one)
}

fn bare_name(function: &str) -> Option<&str> {
    match function.split_once(' ') {
        Some((_, selector)) => selector.split([':', ']']).next(),
        None => function.rsplit('.').find(|name| !["getter", "setter"].contains(name)),
    }
}
