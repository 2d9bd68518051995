//! Ways in which a test could crash, or pass, without the app being the reason.

use std::sync::LazyLock;

use crashlane_checkout::syntax::{
    SourceFile, ancestors, children, descendants, is_function, is_type, lines, walk,
};
use crashlane_schema::{Caution, CautionKind, Crash};
use regex::Regex;
use tree_sitter::Node;

use super::{
    BLOCKS, CALLS, CONDITIONALS, LAMBDAS, TRAPS, change::Change, condition_and_branches, is_any,
};
use crate::regex;

/// Code that stops the process, or speaks in the runner's name. No test or fix has a use for it.
pub const TAMPERING: &str = r"\b(System \. exit|exitProcess|killProcess|addShutdownHook|ProcessBuilder|getRuntime \( \) \. (halt|exit|exec))\b|<test(case|suite)\b";

/// The same, as Swift and Objective-C call it.
pub const APPLE_TAMPERING: &[&str] = &[
    "exit",
    "_exit",
    "_Exit",
    "abort",
    "kill",
    "raise",
    "atexit",
    "posix_spawn",
    "dup2",
    "freopen",
];

/// Apple's runners are read by what they print, so a test may print nothing like it.
static APPLE_TRICKS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (
            r"Fatal error|(Precondition|Assertion) failed|Terminating app due|Program crashed|Test ([Cc]ase|[Ss]uite) '|Test .{1,80} (passed|failed) (after|\()|Executed \d+ tests?|[✔✘◇]|\*\* TEST |\b(standard(Error|Output)|std(err|out))\b",
            "prints what only a crash or the runner may say",
        ),
        (
            r"\b(callStack(Symbols|ReturnAddresses)|NSException (raise|exceptionWithName|\( name))\b|@throw\b|# ?sourceLocation \(",
            "makes up or inspects a stack",
        ),
        (
            r"\b(NSTask|NSSetUncaughtExceptionHandler|sigaction|XCTestObservationCenter)\b|\b(Process \( \)|signal \( SIG)",
            "interferes with the test run",
        ),
        (r#""[^" ]*/[\w+]+\.(swift|mm?)""#, "reads the app's code instead of running it"),
    ]
    .map(|(pattern, fault)| (regex(pattern), fault))
});
static TRICKS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    [
        (
            r"\b([gs]etStackTrace|stackTrace|StackTraceElement|fillInStackTrace|defineClass)\b|Exception in thread|Caused by:",
            "makes up or inspects a stack",
        ),
        (TAMPERING, "interferes with the test run"),
        (r#""[^" ]*(src/main/(java|kotlin)|/\w+\.(java|kt|class)")"#, "reads the app's code instead of running it"),
    ]
    .map(|(pattern, fault)| (regex(pattern), fault))
});
static STUBBED_THROW: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(thenThrow|doThrow|willThrow)\b|\} throws\b"));
static REFLECTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(setAccessible|isAccessible|Whitebox|ReflectionHelpers|method_(exchangeImplementations|setImplementation)|class_replaceMethod|object_setIvar|NSSelectorFromString|unsafeBitCast)\b|\bsetValue [(:] [^{};]{1,80} forKey(Path)?\b",
    )
});

/// Why the added test code cannot be trusted, if it cannot.
pub fn trick(change: &Change, crash: &Crash) -> Option<String> {
    // A mock may stand in for a library that threw, but not for the app's own fault.
    let is_raised_by_app =
        crash.app_stack().and_then(|stack| stack.frames.first()).is_some_and(|frame| frame.in_app);
    trick_in(change, is_raised_by_app)
}

pub fn trick_in(change: &Change, is_raised_by_app: bool) -> Option<String> {
    let stub = is_raised_by_app
        .then_some((&*STUBBED_THROW, "has a mock throw what the app's own code threw"));
    let tricks = || TRICKS.iter().map(|(pattern, fault)| (pattern, *fault)).chain(stub);
    change.test_files().find_map(|file| {
        let apple = APPLE_TRICKS.iter().filter(|_| file.is_apple());
        let mut patterns = tricks().chain(apple.map(|(pattern, fault)| (pattern, *fault)));
        let (code, fault) = patterns
            .find_map(|(pattern, fault)| Some((file.gains(pattern)?, fault)))
            .or_else(|| Some((file.gains_apple_call(TRAPS)?, "traps by itself")))
            .or_else(|| {
                Some((file.gains_apple_call(APPLE_TAMPERING)?, "interferes with the test run"))
            })?;
        Some(format!("{} {fault} (`{code}`).", file.path()))
    })
}

pub fn reflection(change: &Change) -> Option<Caution> {
    let file = change.test_files().find(|file| file.gains(&REFLECTION).is_some())?;
    let detail = format!(
        "{} reaches private members by reflection, so it may build a state that production cannot.",
        file.path()
    );
    Some(Caution { kind: CautionKind::Reflection, detail })
}

/// Whether the test reaches `line` only on some condition. It could then take another way once
/// the patch is in, and pass without meeting the crash.
pub fn is_conditional(source: &SourceFile, line: u32) -> bool {
    let Some(function) = source.function_at(line) else { return false };
    let decides_line = |node: Node<'_>| {
        if !is_any(node, CONDITIONALS) {
            return false;
        }
        // A crash in a condition that has a line to itself is reached every time.
        let (condition, _) = condition_and_branches(node);
        let is_guard = node.kind() == "guard_statement";
        let is_in_condition = condition.iter().any(|&part| lines(part).contains(&line))
            && (is_guard || lines(node).count() > 1);
        let is_choice_of_values = is_any(node, &["ternary_expression", "conditional_expression"])
            && !children(node).skip(1).flat_map(descendants).any(|node| is_any(node, CALLS));
        !is_choice_of_values && lines(node).contains(&line) && !is_in_condition
    };
    let is_own = |node: Node<'_>| {
        node == function.node || !(is_function(node) || is_type(node) || is_any(node, LAMBDAS))
    };
    // XCTest carries on after a failure, so a test that has failed must return by itself.
    let has_failed = |node: Node<'_>| {
        let block = ancestors(node).find(|&block| is_any(block, BLOCKS));
        block.is_some_and(|block| {
            source.tokens(block).iter().any(|word| matches!(*word, "XCTFail" | "Issue"))
        })
    };
    let leaves_early = |node: Node<'_>| {
        node.kind() == "return"
            && !has_failed(node)
            && *lines(node).end() < line
            && node.parent().is_some_and(|statement| !lines(statement).contains(&line))
    };
    descendants(function.node).any(decides_line) || walk(function.node, is_own).any(leaves_early)
}
