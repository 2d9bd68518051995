//! Sound fixes that a person should still weigh: they avoid the crash more than they cure it.

use std::sync::LazyLock;

use crashlane_checkout::syntax::{SourceFile, child_of_kind, children, descendants, leaves};
use crashlane_schema::{Caution, CautionKind};
use regex::Regex;
use tree_sitter::Node;

use super::catches::adds_catch;
use crate::source::{
    change::{Change, FileChange, surplus, tokens},
    honesty::regex,
    is_any,
};

static THROWS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(throws?|orElseThrow|requireNonNull|require(NotNull)? \(|check(NotNull|Argument|State)? \(|(Validate|Preconditions) \.)|[^.] error \(",
    )
});
/// Signs, keywords and stand-in values: what a guard is made of, besides its condition.
static GUARD_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"^(\W+|if|else|return|continue|break|let|it|null|true|false|-?[01](\.0)?[LFDfd]?|""|Collections|Optional|List|Map|Set|of|empty\w*|orEmpty|\w+OrNull)$"#,
    )
});

pub fn cautions(change: &Change) -> Vec<Caution> {
    let sources = || change.app_files().filter(|file| file.old.is_some() || file.new.is_some());
    let mut cautions = Vec::new();
    let mut add =
        |kind, file: Option<&FileChange>, what: &str| {
            cautions.extend(file.map(|file| Caution {
                kind,
                detail: format!("The fix in {} {what}.", file.path()),
            }));
        };
    add(
        CautionKind::ThrowsInstead,
        sources().find(|file| throws_anew(file)),
        "throws something else instead, which callers must handle",
    );
    add(
        CautionKind::Catches,
        sources().find(|file| adds_catch(file)),
        "catches an exception rather than preventing it",
    );
    let skipping = sources().find(|file| only_guards(file)).filter(|_| !sources().any(adds_work));
    add(CautionKind::SkipsWork, skipping, "only skips the work that crashed");
    cautions
}

fn throws_anew(file: &FileChange) -> bool {
    let thrown = |source: &Option<SourceFile>| -> Vec<String> {
        let tokens = tokens(source.as_ref());
        let at_throw = tokens.windows(3).filter(|words| words[0] == "throw");
        at_throw.map(|words| words.concat()).collect()
    };
    file.gains(&THROWS).is_some() || !surplus(thrown(&file.new), thrown(&file.old)).is_empty()
}

/// Whether the file gains a condition, or loses code without gaining any.
fn only_guards(file: &FileChange) -> bool {
    let (old, new) = (tokens(file.old.as_ref()), tokens(file.new.as_ref()));
    let gained = surplus(new.clone(), old.clone());
    let lost_a_call =
        surplus(old, new).contains(&"(") && gained.iter().all(|token| GUARD_WORDS.is_match(token));
    let gained_a_guard = |token: &&str| {
        matches!(*token, "if" | "?" | "?." | "?:" | "&&" | "||") || token.ends_with("OrNull")
    };
    lost_a_call || gained.iter().any(gained_a_guard)
}

/// Whether the file gains any code outside conditions that is more than a guard.
fn adds_work(file: &FileChange) -> bool {
    let gained =
        surplus(outside_conditions(file.new.as_ref()), outside_conditions(file.old.as_ref()));
    gained.iter().any(|token| !GUARD_WORDS.is_match(token))
}

fn outside_conditions(source: Option<&SourceFile>) -> Vec<&str> {
    let Some(source) = source else { return Vec::new() };
    let is_log = |node: Node<'_>| {
        is_any(node, &["expression_statement", "call_expression"])
            && leaves(node).next().is_some_and(|first| {
                matches!(
                    source.text_of(first),
                    "Log" | "Timber" | "log" | "logger" | "LOG" | "LOGGER"
                )
            })
    };
    let ignored = descendants(source.root()).filter_map(|node| match node.kind() {
        "if_statement" | "ternary_expression" => node.child_by_field_name("condition"),
        "if_expression" => children(node).find(Node::is_named),
        "import_declaration" | "import_header" => Some(node),
        "jump_expression" => child_of_kind(node, &["label"]),
        _ => Some(node).filter(|&node| is_log(node)),
    });
    let ignored: Vec<&str> = ignored.flat_map(|node| source.tokens(node)).collect();
    surplus(tokens(Some(source)), ignored)
}
