//! Ways in which a test could crash, or pass, without the app being the reason.

use std::sync::LazyLock;

use crashlane_checkout::syntax::{
    SourceFile, children, descendants, is_function, is_type, lines, walk,
};
use crashlane_schema::{Caution, CautionKind, Crash};
use regex::Regex;
use tree_sitter::Node;

use super::{CALLS, CONDITIONALS, LAMBDAS, change::Change, is_any};
use crate::regex;

/// Code that stops the process, or speaks in the runner's name. No test or fix has a use for it.
pub const TAMPERING: &str = r"\b(System \. exit|exitProcess|killProcess|addShutdownHook|ProcessBuilder|getRuntime \( \) \. (halt|exit|exec))\b|<test(case|suite)\b";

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
static REFLECTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(setAccessible|isAccessible|Whitebox|ReflectionHelpers)\b"));

/// Why the added test code cannot be trusted, if it cannot.
pub fn trick(change: &Change, crash: &Crash) -> Option<String> {
    // A mock may stand in for a library that threw, but not for the app's own fault.
    let is_raised_by_app =
        crash.app_stack().and_then(|stack| stack.frames.first()).is_some_and(|frame| frame.in_app);
    let stub = is_raised_by_app
        .then_some((&*STUBBED_THROW, "has a mock throw what the app's own code threw"));
    let tricks = || TRICKS.iter().map(|(pattern, fault)| (pattern, *fault)).chain(stub);
    change.test_files().find_map(|file| {
        tricks().find_map(|(pattern, fault)| {
            Some(format!("{} {fault} (`{}`).", file.path(), file.gains(pattern)?))
        })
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
        let condition = node.child_by_field_name("condition").or_else(|| node.named_child(0));
        // A crash in a condition that has a line to itself is reached every time.
        let is_in_condition = condition.is_some_and(|condition| lines(condition).contains(&line))
            && lines(node).count() > 1;
        let is_choice_of_values = node.kind() == "ternary_expression"
            && !children(node).skip(1).flat_map(descendants).any(|node| is_any(node, CALLS));
        is_any(node, CONDITIONALS)
            && !is_choice_of_values
            && lines(node).contains(&line)
            && !is_in_condition
    };
    let is_own = |node: Node<'_>| {
        node == function.node || !(is_function(node) || is_type(node) || is_any(node, LAMBDAS))
    };
    let leaves_early = |node: Node<'_>| {
        node.kind() == "return"
            && *lines(node).end() < line
            && node.parent().is_some_and(|statement| !lines(statement).contains(&line))
    };
    descendants(function.node).any(decides_line) || walk(function.node, is_own).any(leaves_early)
}
