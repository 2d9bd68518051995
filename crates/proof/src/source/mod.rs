//! Reading a change's source code, for the gates that no test run can decide.

pub mod assertions;
pub mod change;
pub mod honesty;
pub mod tests;

use std::sync::LazyLock;

use crashlane_checkout::syntax::{SourceFile, child_of_kind, children, is_comment, leaves};
use regex::Regex;
use tree_sitter::Node;

use crate::regex;

pub const CONDITIONALS: &[&str] = &[
    "if_statement",
    "if_expression",
    "guard_statement",
    "switch_expression",
    "switch_statement",
    "when_expression",
    "ternary_expression",
    "conditional_expression",
];
pub const CALLS: &[&str] = &[
    "method_invocation",
    "call_expression",
    "infix_expression",
    "macro_invocation",
    "message_expression",
];
pub const BLOCKS: &[&str] = &["block", "constructor_body", "statements", "compound_statement"];
pub const TRIES: &[&str] =
    &["try_statement", "try_with_resources_statement", "try_expression", "do_statement"];
pub const CATCHES: &[&str] = &["catch_clause", "catch_block"];
pub const FINALLIES: &[&str] = &["finally_clause", "finally_block"];
pub const LAMBDAS: &[&str] =
    &["lambda_expression", "lambda_literal", "anonymous_function", "block_literal"];
pub const ANNOTATIONS: &[&str] = &["annotation", "marker_annotation", "attribute"];

/// Calls that stop a Swift or Objective-C app on purpose.
pub const TRAPS: &[&str] = &["fatalError", "precondition", "preconditionFailure", "__builtin_trap"];

static LOGS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^((?i:_?log|_?logger|timber|println|printStackTrace|recordException|debugPrint|os_log|assertionFailure|(Firebase)?Crashlytics)|[A-Z]{1,4}(Log|LOG)(ger|[A-Z_]\w*)?|log(Error|Warning|Exception))$",
    )
});

pub fn is_any(node: Node<'_>, kinds: &[&str]) -> bool {
    kinds.contains(&node.kind())
}

pub fn is_identifier(node: Node<'_>) -> bool {
    is_any(node, &["identifier", "simple_identifier", "type_identifier"])
}

/// Whether `node` is a block of code with handlers for what it throws.
pub fn is_try(node: Node<'_>) -> bool {
    let has_handler =
        || children(node).any(|part| is_any(part, CATCHES) || is_any(part, FINALLIES));
    is_any(node, TRIES) && has_handler()
}

pub fn is_extension(node: Node<'_>) -> bool {
    child_of_kind(node, &["extension"]).is_some()
}

pub fn is_string(token: &str) -> bool {
    token.trim_start_matches(['@', '#']).starts_with('"')
}

/// A conditional's parts: those that decide, and those that they decide between.
pub fn condition_and_branches(node: Node<'_>) -> (Vec<Node<'_>>, Vec<Node<'_>>) {
    // Swift lists any number of conditions before a bare brace.
    let brace = child_of_kind(node, &["{"]).map(|brace| brace.start_byte());
    let parts = children(node).filter(|&part| part.is_named() && !is_comment(part));
    let mut parts: Vec<_> = parts.filter(|part| part.kind() != "else").collect();
    let count = brace.map_or(1, |brace| parts.iter().filter(|it| it.start_byte() < brace).count());
    let branches = parts.split_off(count.min(parts.len()));
    (parts, branches)
}

/// The name of the function that a call calls.
pub fn callee<'a>(source: &'a SourceFile, mut call: Node<'_>) -> Option<&'a str> {
    // Kotlin reads a trailing lambda as a call of the call before it.
    while call.kind() == "call_expression" && call.named_child(0)?.kind() == "call_expression" {
        call = call.named_child(0)?;
    }
    let name = match call.kind() {
        "method_invocation" => call.child_by_field_name("name")?,
        "message_expression" => call.child_by_field_name("method")?,
        "infix_expression" => call.named_child(1)?,
        _ => leaves(call.named_child(0)?).filter(|&leaf| is_identifier(leaf)).last()?,
    };
    Some(source.text_of(name))
}

/// Whether a statement only writes to a log.
pub fn is_logging(source: &SourceFile, statement: Node<'_>) -> bool {
    let tokens = source.tokens(statement);
    let mut opening = tokens.iter().take_while(|token| !is_string(token) && **token != "{");
    !tokens.iter().take(2).any(|token| matches!(*token, "return" | "="))
        && (tokens.first() == Some(&"print") || opening.any(|token| LOGS.is_match(token)))
}

/// The statements of a function, a catch or a finally.
pub fn statements(owner: Node<'_>) -> Vec<Node<'_>> {
    let owner = child_of_kind(owner, &["function_body"]).unwrap_or(owner);
    let is_expression = owner.child(0).is_some_and(|first| first.kind() == "=");
    let block = if is_expression { Some(owner) } else { child_of_kind(owner, BLOCKS) };
    block
        .into_iter()
        .flat_map(children)
        .filter(|&node| node.is_named() && !is_comment(node))
        .collect()
}

/// The simple names of the exception types that a catch takes.
pub fn caught_types<'a>(source: &'a SourceFile, catch: Node<'_>) -> Vec<&'a str> {
    let header = source.tokens(catch).into_iter().take_while(|&token| token != "{");
    header.filter(|token| token.starts_with(char::is_uppercase)).collect()
}

/// A declaration's annotations, by simple name.
pub fn annotations<'a>(source: &'a SourceFile, declaration: Node<'a>) -> Vec<(&'a str, Node<'a>)> {
    let modifiers = child_of_kind(declaration, &["modifiers"]).into_iter().flat_map(children);
    let named = |node: Node<'a>| {
        let name = source.tokens(node).into_iter().take_while(|&token| token != "(").last()?;
        Some((name, node))
    };
    modifiers.filter(|&node| is_any(node, ANNOTATIONS)).filter_map(named).collect()
}

/// Whether `inner` lies inside `outer`.
pub fn is_within(inner: Node<'_>, outer: Node<'_>) -> bool {
    outer.start_byte() <= inner.start_byte() && inner.end_byte() <= outer.end_byte()
}
