//! Sound fixes that a person should still weigh: they avoid the crash more than they cure it.

use std::{collections::HashSet, sync::LazyLock};

use crashlane_checkout::syntax::{Function, SourceFile, ancestors, children, descendants, leaves};
use crashlane_schema::{Caution, CautionKind, Triage};
use regex::Regex;
use tree_sitter::Node;

use super::{api::changed_constant, catches::adds_catch, configuration::Configuration};
use crate::{
    regex,
    source::{
        BLOCKS, TRAPS,
        change::{Change, FileChange, surplus, tokens},
        condition_and_branches, is_any, is_identifier, is_logging, statements,
        tests::TestSource,
    },
};

static THROWS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(throws?|orElseThrow|requireNonNull|require(NotNull)? \(|check(NotNull|Argument|State)? \(|(Validate|Preconditions) \.)|[^.] (error|TODO) \(|\bNSException raise\b",
    )
});
/// What is left of a guard without its condition and its way out.
static SCAFFOLDING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^([(){};.:?=,*]|\?[.:?]|->|as\?|if|guard|else|return|let|va[lr]|it|self|this|safe|orEmpty|\w+OrNull)$",
    )
});
/// What a stand-in value is made of: literals, constants and empty collections.
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"^([-(){}\[\].:;<>@]|return@?|continue|break|null|nil|zero|none|true|false|@?["'\d].*|[A-Z][A-Z_\d]+|(NS|k)[A-Z]\w+|\w+Zero|(list|map|set)Of|Collections|Optional|List|Map|Set|of|empty\w*)$"#,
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
        (
            CautionKind::Configuration,
            change.app_files().find(|file| Configuration::of(file.path()).is_some()),
            "changes how the app is packaged, which no test checks",
        ),
    ];
    let worded = |(kind, file, what): (_, Option<&FileChange>, &str)| {
        Some(Caution { kind, detail: format!("The fix in {} {what}.", file?.path()) })
    };
    let constant = changed_constant(change).map(|(file, name)| Caution {
        kind: CautionKind::ChangesConstant,
        detail: format!(
            "The fix in {} changes the public `{name}` for all who use it.",
            file.path()
        ),
    });
    found.into_iter().filter_map(worded).chain(constant).collect()
}

/// A test that drops the result of the static call that crashed and then asks the class something
/// else. Whether the two share any state cannot be told from the test.
pub fn loose_assertion(triage: &Triage, test: &TestSource) -> Option<Caution> {
    let frames = triage.crash_site.iter().chain(&triage.callers);
    let on_stack: Vec<&str> = frames.filter_map(|frame| frame.function.as_deref()).collect();
    let function = dropped_static_call(&on_stack, test)?;
    let detail = format!(
        "The test drops the result of {function} and asserts only on the rest of its class; check that the two are related."
    );
    Some(Caution { kind: CautionKind::LooseAssertion, detail })
}

pub(super) fn dropped_static_call<'a>(on_stack: &[&'a str], test: &TestSource) -> Option<&'a str> {
    let methods = test.methods();
    on_stack.iter().copied().find(|function| {
        let mut names = function.rsplit('.');
        let (Some(name), Some(class)) = (names.next(), names.next()) else { return false };
        let call = [class, ".", name];
        let is_loose = |method: &Function<'_>| {
            let calls = test.source.tokens(method.node).windows(3).filter(|it| *it == call).count();
            let statements = statements(method.node).into_iter();
            let dropped =
                statements.filter(|&it| test.source.tokens(it).starts_with(&call)).count();
            calls > 0 && calls == dropped && !test.reader().ignoring(class).checks_result(method, 0)
        };
        methods.iter().any(is_loose)
    })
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
    file.gains_code(&THROWS).is_some()
        || file.gains_apple_call(TRAPS).is_some()
        || !file.newly_thrown().is_empty()
}

/// Whether the file gains a condition that can skip something, or loses a call.
fn gains_guard(file: &FileChange) -> bool {
    let (old, new) = (tokens(file.old.as_ref()), tokens(file.new.as_ref()));
    let gained = surplus(new.clone(), old.clone());
    let gains = |words: &[&str]| gained.iter().any(|token| words.contains(token));
    // An `||` usually accepts one more case.
    gains(&["if", "guard", "?", "?.", "?:", "??", "as?", "&&", "safe"])
        || conditions(file.new.as_ref()) > conditions(file.old.as_ref())
        || (gains(&["||"])
            && gains(&[
                "null", "nil", "!", "isEmpty", "count", "length", "size", "<", "<=", ">", ">=",
            ]))
        || gained.iter().any(|token| token.ends_with("OrNull"))
        || surplus(old, new).contains(&"(")
}

/// Swift joins conditions with commas.
fn conditions(source: Option<&SourceFile>) -> usize {
    let is_conditional = |kind: &str| matches!(kind, "if_statement" | "guard_statement");
    let conditionals = source.into_iter().flat_map(|source| source.nodes(is_conditional));
    conditionals.flat_map(children).filter(|part| part.kind() == ",").count()
}

fn adds_work(file: &FileChange) -> bool {
    // A new name for a value that was checked does nothing by itself.
    let names = surplus(locals(file.new.as_ref()), locals(file.old.as_ref()));
    surplus(work(file.new.as_ref()), work(file.old.as_ref()))
        .iter()
        .any(|token| !SCAFFOLDING.is_match(token) && !names.contains(token))
}

fn locals(source: Option<&SourceFile>) -> Vec<&str> {
    let Some(source) = source else { return Vec::new() };
    let name = |node: Node<'_>| {
        let holder = match node.kind() {
            "value_binding_pattern" => node.next_sibling()?,
            _ => node,
        };
        let is_local = ancestors(node).any(|around| is_any(around, BLOCKS));
        leaves(holder)
            .find(|&leaf| is_local && is_identifier(leaf))
            .map(|leaf| source.text_of(leaf))
    };
    let kinds =
        ["value_binding_pattern", "variable_declaration", "variable_declarator", "init_declarator"];
    source.nodes(|kind| kinds.contains(&kind)).into_iter().filter_map(name).collect()
}

/// The tokens that do something, as opposed to deciding not to.
fn work(source: Option<&SourceFile>) -> Vec<&str> {
    let Some(source) = source else { return Vec::new() };
    // Swift's `.unknown`.
    let is_case = |word: Node<'_>| {
        word.prev_sibling().is_some_and(|dot| dot.kind() == ".")
            && word.parent().is_some_and(|it| it.kind() == "prefix_expression")
    };
    let is_stand_in = |node: Node<'_>| {
        leaves(node).all(|word| {
            STAND_IN.is_match(source.text_of(word)) || word.kind() == "label" || is_case(word)
        })
    };
    let mut idle: Vec<Node<'_>> = Vec::new();
    for node in descendants(source.root()) {
        match node.kind() {
            "if_statement"
            | "if_expression"
            | "guard_statement"
            | "ternary_expression"
            | "conditional_expression" => {
                let (condition, branches) = condition_and_branches(node);
                idle.extend(condition);
                idle.extend(branches.into_iter().filter(|&branch| is_stand_in(branch)));
                idle.extend(children(node).filter(|part| part.kind() == "case"));
            }
            "elvis_expression" | "nil_coalescing_expression" => {
                let parts = children(node).filter(Node::is_named);
                idle.extend(parts.last().filter(|&fallback| is_stand_in(fallback)))
            }
            "return_statement"
            | "continue_statement"
            | "break_statement"
            | "jump_expression"
            | "control_transfer_statement"
                if is_stand_in(node) =>
            {
                idle.push(node)
            }
            "import_declaration" | "import_header" | "preproc_include" | "field_declaration"
            | "label" => idle.push(node),
            // A condition that has been given a name.
            "local_variable_declaration" if source.tokens(node).contains(&"boolean") => {
                idle.push(node)
            }
            "local_variable_declaration" | "declaration" => {
                idle.extend(node.child_by_field_name("type"))
            }
            _ if is_any(node, &["expression_statement", "call_expression"])
                && is_logging(source, node) =>
            {
                idle.push(node)
            }
            _ => {}
        }
    }
    let idle: HashSet<usize> =
        idle.into_iter().flat_map(leaves).map(|leaf| leaf.start_byte()).collect();
    leaves(source.root())
        .filter(|leaf| !idle.contains(&leaf.start_byte()))
        .map(|leaf| source.text_of(leaf))
        .collect()
}
