//! App code may not swallow the exception. A narrow catch with a fallback does not.

use std::sync::LazyLock;

use crashlane_checkout::syntax::{SourceFile, child_of_kind, children, descendants, lines};
use regex::Regex;
use tree_sitter::Node;

use crate::{
    regex,
    source::{
        CATCHES, TRIES, caught_types,
        change::{FileChange, surplus},
        is_any, is_logging, statements,
    },
};

const BROAD: &[&str] =
    &["Throwable", "Exception", "RuntimeException", "Error", "VirtualMachineError"];
/// These always mean a bug, which a fallback can only hide.
const BUGS: &[&str] = &[
    "NullPointerException",
    "KotlinNullPointerException",
    "UninitializedPropertyAccessException",
    "ConcurrentModificationException",
    "StackOverflowError",
    "OutOfMemoryError",
];

static CATCH_ALLS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(runCatching|set(Default)?UncaughtExceptionHandler|uncaughtExceptionHandler|CoroutineExceptionHandler|FutureTask|exceptionally|onError(Return|ReturnItem|Complete|ResumeNext))\b|\bhandle \( \( \w+ , \w+ \) ->",
    )
});

pub fn faults(file: &FileChange) -> Vec<String> {
    let path = file.path();
    let mut faults = Vec::from_iter(
        file.gains_code(&CATCH_ALLS)
            .map(|code| format!("{path} swallows exceptions with `{code}`.")),
    );
    let Some(new) = &file.new else { return faults };
    let (before, after) = (file.old.as_ref().map(swallows).unwrap_or_default(), swallows(new));

    let names = |swallows: &[Swallow]| -> Vec<String> {
        swallows.iter().map(|swallow| swallow.description.clone()).collect()
    };
    faults.extend(
        surplus(names(&after), names(&before))
            .into_iter()
            .map(|what| format!("{path} swallows the exception with {what}.")),
    );

    // Moving a statement into a `try` that was already there swallows just as well.
    if let (Some(old), true) = (&file.old, faults.is_empty()) {
        let uncovered = |source, swallows: &[Swallow]| {
            lines_where(source, |line| {
                !swallows.iter().any(|swallow| swallow.covers.contains(&line))
            })
        };
        let covered = |source, swallows: &[Swallow]| {
            lines_where(source, |line| {
                swallows.iter().any(|swallow| swallow.covers.contains(&line))
            })
        };
        let left = surplus(uncovered(old, &before), uncovered(new, &after));
        if let Some(line) = surplus(covered(new, &after), covered(old, &before))
            .iter()
            .find(|line| left.contains(line))
        {
            faults.push(format!("{path} moves `{line}` into a try that swallows its exceptions."));
        }
    }
    faults
}

/// Whether the file gains a catch of any kind.
pub fn adds_catch(file: &FileChange) -> bool {
    let caught = |source: &Option<SourceFile>| {
        let Some(source) = source else { return 0 };
        let catches = descendants(source.root()).filter(|&node| is_any(node, CATCHES));
        catches.map(|catch| caught_types(source, catch).len()).sum()
    };
    caught(&file.new) > caught(&file.old)
}

struct Swallow {
    description: String,
    /// The lines whose exceptions it takes.
    covers: std::ops::RangeInclusive<u32>,
}

fn swallows(source: &SourceFile) -> Vec<Swallow> {
    let mut found = Vec::new();
    for attempt in descendants(source.root()).filter(|&node| is_any(node, TRIES)) {
        let covers = lines(child_of_kind(attempt, &["block", "statements"]).unwrap_or(attempt));
        let function = source
            .function_at(*covers.start())
            .map_or("an initialiser".to_owned(), |function| function.qualified_name());
        for how in children(attempt).filter_map(|handler| how_it_swallows(source, handler)) {
            found.push(Swallow {
                description: format!("{how} in {function}"),
                covers: covers.clone(),
            });
        }
    }
    found
}

fn how_it_swallows(source: &SourceFile, handler: Node<'_>) -> Option<String> {
    if is_any(handler, &["finally_clause", "finally_block"]) {
        return source
            .tokens(handler)
            .contains(&"return")
            .then(|| "a `finally` that returns".to_owned());
    }
    if !is_any(handler, CATCHES) {
        return None;
    }
    let body: Vec<Vec<&str>> =
        statements(handler).into_iter().map(|statement| source.tokens(statement)).collect();
    let always_throws = body.last().is_some_and(|last| last.first() == Some(&"throw"))
        && !body.iter().flatten().any(|token| matches!(*token, "return" | "continue" | "break"));
    let types = caught_types(source, handler);
    if always_throws {
        None
    } else if let Some(name) = types.iter().find(|name| BROAD.contains(name)) {
        Some(format!("a broad catch of {name}"))
    } else if let Some(name) = types.iter().find(|name| BUGS.contains(name)) {
        Some(format!("a catch of {name}, which hides the bug,"))
    } else {
        let is_empty =
            !statements(handler).into_iter().any(|statement| is_fallback(source, statement));
        is_empty.then(|| format!("a catch of {} that has no fallback", types.join(" or ")))
    }
}

/// Whether a statement does more than log, leave, or declare what nothing outside can see.
fn is_fallback(source: &SourceFile, statement: Node<'_>) -> bool {
    let only_leaves = source
        .tokens(statement)
        .iter()
        .all(|token| matches!(*token, "return" | "continue" | "break" | "Unit" | ";"));
    !only_leaves
        && !is_logging(source, statement)
        && !is_any(statement, &["local_variable_declaration", "property_declaration"])
}

/// The trimmed lines of code whose number passes `keep`.
fn lines_where(source: &SourceFile, keep: impl Fn(u32) -> bool) -> Vec<&str> {
    let numbered = (1..).zip(source.text().lines().map(str::trim));
    numbered
        .filter(|&(number, text)| keep(number) && text.contains(char::is_alphabetic))
        .map(|(_, text)| text)
        .collect()
}
