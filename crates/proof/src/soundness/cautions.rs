//! Sound fixes that a person should still weigh: they avoid the crash more than they cure it.

use std::sync::LazyLock;

use crashlane_checkout::syntax::{SourceFile, children, descendants, leaves};
use crashlane_schema::{Caution, CautionKind, Triage};
use regex::Regex;
use tree_sitter::Node;

use super::catches::adds_catch;
use crate::{
    regex,
    source::{
        change::{Change, FileChange, surplus, tokens},
        is_any, is_logging,
        tests::TestSource,
    },
};

static THROWS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(throws?|orElseThrow|requireNonNull|require(NotNull)? \(|check(NotNull|Argument|State)? \(|(Validate|Preconditions) \.)|[^.] error \(",
    )
});
/// What is left of a guard without its condition and its way out.
static SCAFFOLDING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^([(){};.:?]|\?[.:]|if|else|let|it|orEmpty|\w+OrNull)$"));
/// What a stand-in value is made of: literals, constants and empty collections.
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"^([-().;<>]|return@?|continue|break|null|true|false|["'\d].*|[A-Z][A-Z_\d]+|Collections|Optional|List|Map|Set|of|empty\w*)$"#,
    )
});

pub fn cautions(change: &Change) -> Vec<Caution> {
    let sources = || change.app_files().filter(|file| file.is_source());
    let skipping = sources().find(|file| gains_guard(file)).filter(|_| !sources().any(adds_work));
    let found = [
        (
            CautionKind::ThrowsInstead,
            sources().find(|file| throws_anew(file)),
            "throws something else instead, which callers must handle",
        ),
        (
            CautionKind::Catches,
            sources().find(|file| adds_catch(file)),
            "catches an exception rather than preventing it",
        ),
        (CautionKind::SkipsWork, skipping, "only skips the work that crashed"),
    ];
    let worded = |(kind, file, what): (_, Option<&FileChange>, &str)| {
        Some(Caution { kind, detail: format!("The fix in {} {what}.", file?.path()) })
    };
    found.into_iter().filter_map(worded).collect()
}

/// A fix in what the test calls beforehand may only have changed the test's input.
pub fn off_stack(change: &Change, triage: &Triage, test: &TestSource) -> Option<Caution> {
    let changed: Vec<String> = change
        .app_files()
        .flat_map(FileChange::changed_functions)
        .map(|function| function.qualified_name())
        .collect();
    let on_stack = || {
        triage.crash_site.iter().chain(&triage.callers).filter_map(|frame| frame.function.as_ref())
    };
    let in_test = tokens(Some(&test.source));
    let is_setup = |name: &String| {
        !on_stack().any(|function| function == name)
            && in_test
                .windows(2)
                .any(|words| words[1] == "(" && name.ends_with(&format!(".{}", words[0])))
    };
    let first = changed.first().filter(|_| changed.iter().all(is_setup))?;
    let detail = format!(
        "The fix changes {first}, which the test calls and the crash's stack does not; check that production goes through it."
    );
    Some(Caution { kind: CautionKind::OffStack, detail })
}

fn throws_anew(file: &FileChange) -> bool {
    file.gains_code(&THROWS).is_some() || !file.newly_thrown().is_empty()
}

/// Whether the file gains a condition that can skip something, or loses a call.
fn gains_guard(file: &FileChange) -> bool {
    let (old, new) = (tokens(file.old.as_ref()), tokens(file.new.as_ref()));
    let gained = surplus(new.clone(), old.clone());
    let gains = |words: &[&str]| gained.iter().any(|token| words.contains(token));
    // An `||` usually accepts one more case.
    gains(&["if", "?", "?.", "?:", "&&"])
        || (gains(&["||"]) && gains(&["null", "isEmpty", "length", "size", "<", "<=", ">", ">="]))
        || gained.iter().any(|token| token.ends_with("OrNull"))
        || surplus(old, new).contains(&"(")
}

fn adds_work(file: &FileChange) -> bool {
    surplus(work(file.new.as_ref()), work(file.old.as_ref()))
        .iter()
        .any(|token| !SCAFFOLDING.is_match(token))
}

/// The tokens that do something, as opposed to deciding not to.
fn work(source: Option<&SourceFile>) -> Vec<&str> {
    let Some(source) = source else { return Vec::new() };
    let is_stand_in =
        |node: Node<'_>| source.tokens(node).iter().all(|token| STAND_IN.is_match(token));
    let mut idle: Vec<Node<'_>> = Vec::new();
    for node in descendants(source.root()) {
        let mut parts = children(node).filter(Node::is_named);
        match node.kind() {
            "if_statement" | "if_expression" | "ternary_expression" => {
                idle.extend(parts.next());
                idle.extend(parts.filter(|&branch| is_stand_in(branch)));
            }
            "elvis_expression" => {
                idle.extend(parts.last().filter(|&fallback| is_stand_in(fallback)))
            }
            "return_statement" | "continue_statement" | "break_statement" | "jump_expression"
                if is_stand_in(node) =>
            {
                idle.push(node)
            }
            "import_declaration" | "import_header" | "field_declaration" | "label" => {
                idle.push(node)
            }
            // A condition that has been given a name.
            "local_variable_declaration" if source.tokens(node).contains(&"boolean") => {
                idle.push(node)
            }
            _ if is_any(node, &["expression_statement", "call_expression"])
                && is_logging(source, node) =>
            {
                idle.push(node)
            }
            _ => {}
        }
    }
    let idle: std::collections::HashSet<usize> =
        idle.into_iter().flat_map(leaves).map(|leaf| leaf.start_byte()).collect();
    leaves(source.root())
        .filter(|leaf| !idle.contains(&leaf.start_byte()))
        .map(|leaf| source.text_of(leaf))
        .collect()
}
