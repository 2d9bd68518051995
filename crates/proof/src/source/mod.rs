//! Reading a change's source code, for the gates that no test run can decide.

pub mod assertions;
pub mod change;
pub mod honesty;
pub mod tests;

use crashlane_checkout::syntax::{SourceFile, child_of_kind, children, is_comment, leaves};
use tree_sitter::Node;

pub const CONDITIONALS: &[&str] = &[
    "if_statement",
    "if_expression",
    "switch_expression",
    "when_expression",
    "ternary_expression",
];
pub const CALLS: &[&str] = &["method_invocation", "call_expression", "infix_expression"];
pub const TRIES: &[&str] = &["try_statement", "try_with_resources_statement", "try_expression"];
pub const CATCHES: &[&str] = &["catch_clause", "catch_block"];
pub const LAMBDAS: &[&str] = &["lambda_expression", "lambda_literal", "anonymous_function"];
pub const ANNOTATIONS: &[&str] = &["annotation", "marker_annotation", "attribute"];

pub fn is_any(node: Node<'_>, kinds: &[&str]) -> bool {
    kinds.contains(&node.kind())
}

pub fn is_identifier(node: Node<'_>) -> bool {
    is_any(node, &["identifier", "simple_identifier", "type_identifier"])
}

/// The name of the function that a call calls.
pub fn callee<'a>(source: &'a SourceFile, mut call: Node<'_>) -> Option<&'a str> {
    // Kotlin reads a trailing lambda as a call of the call before it.
    while call.kind() == "call_expression" && call.named_child(0)?.kind() == "call_expression" {
        call = call.named_child(0)?;
    }
    let name = match call.kind() {
        "method_invocation" => call.child_by_field_name("name")?,
        "infix_expression" => call.named_child(1)?,
        _ => leaves(call.named_child(0)?).filter(|&leaf| is_identifier(leaf)).last()?,
    };
    Some(source.text_of(name))
}

/// Whether a statement only writes to a log.
pub fn is_logging(source: &SourceFile, statement: Node<'_>) -> bool {
    const LOGS: &[&str] =
        &["log", "logger", "timber", "println", "printstacktrace", "recordexception"];
    let mut before_arguments =
        source.tokens(statement).into_iter().take_while(|token| !token.starts_with('"'));
    !source.tokens(statement).iter().take(2).any(|token| matches!(*token, "return" | "="))
        && before_arguments.any(|token| LOGS.contains(&token.to_ascii_lowercase().as_str()))
}

/// The statements of a function, a catch or a finally.
pub fn statements(owner: Node<'_>) -> Vec<Node<'_>> {
    let owner = child_of_kind(owner, &["function_body"]).unwrap_or(owner);
    let block = child_of_kind(owner, &["block", "constructor_body", "statements"]);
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
