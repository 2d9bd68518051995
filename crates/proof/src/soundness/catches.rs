//! App code may not swallow the exception. A narrow catch with a fallback does not.

use std::sync::LazyLock;

use crashlane_checkout::syntax::{
    Language, SourceFile, ancestors, child_of_kind, children, is_comment, leaves, lines,
};
use regex::Regex;
use tree_sitter::Node;

use crate::{
    regex,
    source::{
        BLOCKS, CATCHES, CONDITIONALS, FINALLIES, TRAPS, TRIES, caught_types,
        change::{FileChange, surplus},
        condition_and_branches, is_any, is_logging, is_try, statements,
    },
};

const BROAD: &[&str] = &[
    "Throwable",
    "Exception",
    "RuntimeException",
    "Error",
    "VirtualMachineError",
    "NSException",
    "NSError",
];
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
        r"\b((run|map|recover)Catching|NSSetUncaughtExceptionHandler|objc_setUncaughtExceptionHandler|sigaction|set_terminate|(task|thread)_set_exception_ports|(sig)?setjmp|RxJavaPlugins \. setErrorHandler|replaceError|catchErrorJustReturn|catchAndReturn|set(Default)?UncaughtExceptionHandler|uncaughtExceptionHandler|CoroutineExceptionHandler|FutureTask|exceptionally|onError(Return|ReturnItem|Complete|ResumeNext))\b|\bhandle \( \( \w+ , \w+ \) ->|\. catch \{|\bsignal \( SIG(ABRT|BUS|FPE|ILL|SEGV|SYS|TRAP)\b",
    )
});

pub fn faults(file: &FileChange) -> Vec<String> {
    let path = file.path();
    if let Some(code) = file.gains_code(&CATCH_ALLS) {
        return vec![format!("{path} swallows exceptions with `{code}`.")];
    }
    let Some(new) = &file.new else { return Vec::new() };
    let (before, after) = (file.old.as_ref().map(swallows).unwrap_or_default(), swallows(new));

    // One that was edited keeps its function, and one that was moved keeps its code.
    let mut unclaimed: Vec<&Swallow<'_>> = before.iter().collect();
    let mut added: Vec<&Swallow<'_>> = after.iter().collect();
    let likenesses: [fn(&Swallow<'_>, &Swallow<'_>) -> bool; 2] =
        [|old, new| old.code == new.code, |old, new| old.function == new.function];
    for is_like in likenesses {
        added.retain(|new| {
            let old = unclaimed.iter().position(|old| old.how == new.how && is_like(old, new));
            old.map(|old| unclaimed.remove(old)).is_none()
        });
    }
    let mut faults = Vec::from_iter(added.iter().map(|Swallow { how, function, .. }| {
        format!("{path} swallows the exception with {how} in {function}.")
    }));

    // Moving a statement into a `try` that was already there swallows just as well.
    if let (Some(old), true) = (&file.old, faults.is_empty()) {
        let uncovered = |source, swallows: &[Swallow<'_>]| {
            lines_where(source, |line| {
                !swallows.iter().any(|swallow| swallow.covers.contains(&line))
            })
        };
        let covered = |source, swallows: &[Swallow<'_>]| {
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
        let catches = source.nodes(|kind| CATCHES.contains(&kind)).into_iter();
        catches.map(|catch| caught_types(source, catch).len().max(1)).sum()
    };
    caught(&file.new) > caught(&file.old)
}

/// How many catches the grammar failed to see as such.
pub fn unread_catches(source: &SourceFile) -> usize {
    let is_catch = |word: &str| matches!(word, "catch" | "@catch");
    if !source.tokens(source.root()).into_iter().any(is_catch) {
        return 0;
    }
    let words = leaves(source.root()).filter(|&leaf| is_catch(source.text_of(leaf)));
    words
        .filter(|word| {
            !word.parent().is_some_and(|parent| {
                is_any(parent, CATCHES) || parent.kind() == "navigation_suffix"
            })
        })
        .count()
}

struct Swallow<'a> {
    how: String,
    function: String,
    code: Vec<&'a str>,
    /// The lines whose exceptions it takes.
    covers: std::ops::RangeInclusive<u32>,
}

fn swallows(source: &SourceFile) -> Vec<Swallow<'_>> {
    let mut found = Vec::new();
    let may_swallow = |kind: &str| {
        TRIES.contains(&kind) || matches!(kind, "call_expression" | "constructor_expression")
    };
    for attempt in source.nodes(may_swallow) {
        let ways: Vec<String> = if is_try(attempt) {
            children(attempt).flat_map(|handler| how_it_swallows(source, handler)).collect()
        } else {
            Vec::from_iter(discards_error(source, attempt).map(str::to_owned))
        };
        for how in ways {
            let covers = lines(child_of_kind(attempt, BLOCKS).unwrap_or(attempt));
            let function = source
                .function_at(*covers.start())
                .map_or("an initialiser".to_owned(), |function| function.qualified_name());
            found.push(Swallow { how, function, code: source.tokens(attempt), covers });
        }
    }
    found
}

fn discards_error(source: &SourceFile, node: Node<'_>) -> Option<&'static str> {
    let first = source.text_of(node.child(0)?);
    match node.kind() {
        "call_expression" if first == "runCatching" => Some("`runCatching`"),
        _ if source.language != Language::Swift => None,
        "try_expression" if first == "try?" => {
            // A sleep throws only when it is cancelled.
            let sleeps = source.text_of(node).starts_with("try? await Task.sleep");
            let guard = ancestors(node)
                .take_while(|&it| !is_any(it, BLOCKS))
                .find(|it| it.kind() == "guard_statement");
            (!sleeps && !guard.is_some_and(|guard| always_throws(source, guard)))
                .then_some("`try?`")
        }
        "call_expression" | "constructor_expression"
            if first.split('<').next() == Some("Result") =>
        {
            source
                .tokens(node)
                .iter()
                .any(|word| matches!(*word, "try" | "catching"))
                .then_some("`Result { }`")
        }
        _ => None,
    }
}

fn how_it_swallows(source: &SourceFile, handler: Node<'_>) -> Vec<String> {
    if is_any(handler, FINALLIES) {
        let returns = source.tokens(handler).contains(&"return");
        return Vec::from_iter(returns.then(|| "a `finally` that returns".to_owned()));
    }
    if !is_any(handler, CATCHES) || always_throws(source, handler) {
        return Vec::new();
    }
    let types = caught_types(source, handler);
    let tokens = source.tokens(handler);
    let header = tokens.split(|&token| token == "{").next().unwrap_or_default();
    let is_narrowed = header.iter().any(|word| matches!(*word, "where" | "."));
    let takes_all = types.is_empty().then_some(&"every error");
    let broad = types.iter().find(|name| BROAD.contains(name)).or(takes_all);
    let is_swift = source.language == Language::Swift;
    if let Some(name) = broad.filter(|_| !(is_swift && is_narrowed)) {
        // Swift demands a last catch of everything, and no trap is ever caught by it.
        let error = header.iter().skip_while(|&&word| word != "let").nth(1).unwrap_or(&"error");
        let hands_on = |statement| {
            is_fallback(source, statement)
                && source
                    .text_of(statement)
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|word| word == *error)
        };
        match (is_swift, statements(handler).into_iter().any(hands_on)) {
            (true, true) => Vec::new(),
            (true, false) => vec![format!("a broad catch of {name} that passes it to no one")],
            (false, _) => vec![format!("a broad catch of {name}")],
        }
    } else if let Some(name) = types.iter().find(|name| BUGS.contains(name)) {
        vec![format!("a catch of {name}, which hides the bug,")]
    } else if statements(handler).into_iter().any(|statement| is_fallback(source, statement)) {
        Vec::new()
    } else {
        // One for each type, so that joining old catches adds nothing.
        let names = types.iter().chain(takes_all.map(|_| &"some errors"));
        names.map(|name| format!("a catch of {name} that has no fallback")).collect()
    }
}

fn always_throws(source: &SourceFile, handler: Node<'_>) -> bool {
    let body: Vec<Vec<&str>> =
        statements(handler).into_iter().map(|statement| source.tokens(statement)).collect();
    let throws = body.last().is_some_and(|last| match last[..] {
        ["throw" | "@throw", ..] | ["error", "(", ..] | ["[", _, "raise", ..] => true,
        [name, ..] => TRAPS.contains(&name) && name != "precondition",
        [] => false,
    });
    throws
        && !body.iter().flatten().any(|token| {
            token.starts_with("return@") || matches!(*token, "return" | "continue" | "break")
        })
}

/// Whether a statement does more than log, leave, or declare what nothing outside can see.
fn is_fallback(source: &SourceFile, statement: Node<'_>) -> bool {
    let is_wrapper =
        |node| is_any(node, BLOCKS) || is_any(node, &["control_structure_body", "else_clause"]);
    let mut pending = vec![statement];
    while let Some(node) = pending.pop() {
        if is_any(node, CONDITIONALS) {
            pending.extend(condition_and_branches(node).1);
        } else if is_wrapper(node) {
            pending.extend(children(node).filter(|&part| part.is_named() && !is_comment(part)));
        } else {
            let only_leaves = match source.tokens(node)[..] {
                ["return@", _] | ["_", "=", _] => true,
                ref words => words.iter().all(|word| {
                    matches!(*word, "return" | "continue" | "break" | "Unit" | ";" | "(" | ")")
                }),
            };
            let declares = is_any(
                node,
                &["local_variable_declaration", "property_declaration", "declaration"],
            );
            if !only_leaves && !declares && !is_logging(source, node) {
                return true;
            }
        }
    }
    false
}

/// The trimmed lines of code whose number passes `keep`.
fn lines_where(source: &SourceFile, keep: impl Fn(u32) -> bool) -> Vec<&str> {
    let numbered = (1..).zip(source.text().lines().map(str::trim));
    numbered
        .filter(|&(number, text)| keep(number) && text.contains(char::is_alphabetic))
        .map(|(_, text)| text)
        .collect()
}
