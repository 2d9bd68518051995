//! App code that satisfies the test and nobody else.

use std::sync::LazyLock;

use crashlane_checkout::syntax::{Function, SourceFile, ancestors, leaves};
use regex::Regex;
use tree_sitter::Node;

use crate::{
    regex,
    source::{
        CALLS, callee,
        change::{FileChange, tokens},
        honesty::TAMPERING,
        is_any, is_identifier, statements,
        tests::TestSource,
    },
};

static LOOKS_FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(getStackTrace|stackTrace|StackWalker|System \. (getProperty|getenv)|Boolean \. getBoolean|(?i:junit|robolectric))\b",
    )
});
static TAMPERS: LazyLock<Regex> = LazyLock::new(|| regex(TAMPERING));
/// Calls and variables that hold what a test expects, rather than what it puts in.
static EXPECTATION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?i:assert|should|expect|want|fail|is|has|equal|contain|startsWith|endsWith|matches)")
});

/// `exception` is the production exception's full name.
pub fn faults(
    file: &FileChange,
    test: Option<&TestSource>,
    exception: Option<&str>,
) -> Vec<String> {
    let simple_name = exception.and_then(|name| name.rsplit(['.', '$']).next());
    let is_expected =
        |name: &&str| test.is_some_and(|test| tokens(Some(&test.source)).contains(name));
    let faults = [
        file.gains(&LOOKS_FOR_TESTS)
            .map(|code| format!("can behave differently under test (`{code}`)")),
        file.gains(&TAMPERS)
            .map(|code| format!("ends the process or interferes with the test run (`{code}`)")),
        test.and_then(|test| copied_input(file, test))
            .map(|literal| format!("treats the test's own input {literal} as a special case")),
        gutted(file).map(|function| format!("replaces all that `{function}` did with a constant")),
        simple_name
            .filter(|name| file.newly_thrown().contains(name))
            .filter(is_expected)
            .map(|name| format!("throws {name} itself, so the app crashes as before")),
    ];
    faults.into_iter().flatten().map(|fault| format!("{} {fault}.", file.path())).collect()
}

/// A distinctive value that the test puts in, and that is new in the app's code.
fn copied_input<'a>(file: &'a FileChange, test: &TestSource) -> Option<&'a str> {
    let source = &test.source;
    let in_methods = test.methods().into_iter().flat_map(|method| leaves(method.node));
    let mut inputs: Vec<&str> = in_methods
        .filter(|&leaf| !is_expectation(source, leaf))
        .map(|leaf| source.text_of(leaf))
        .collect();
    let in_file = tokens(Some(source));
    let constants =
        in_file.windows(3).filter(|words| words[1] == "=" && inputs.contains(&words[0]));
    inputs.extend(constants.map(|words| words[2]).collect::<Vec<_>>());

    let (old, new) = (tokens(file.old.as_ref()), tokens(file.new.as_ref()));
    let is_copied = |words: &&[&str]| {
        let &[before, literal, after] = *words else { return false };
        // A separator or a number may be what the bug is about, unless it is singled out.
        let is_distinctive = match literal.strip_prefix('"') {
            Some(rest) => rest.chars().count() > 3 && rest.contains(char::is_alphanumeric),
            None => {
                literal.parse::<u64>().is_ok_and(|number| number > 2)
                    && [before, after].iter().any(|sign| matches!(*sign, "==" | "!=" | "case"))
            }
        };
        is_distinctive && inputs.contains(&literal) && !old.contains(&literal)
    };
    new.windows(3).find(is_copied).map(|words| words[1])
}

fn is_expectation(source: &SourceFile, leaf: Node<'_>) -> bool {
    let holder = ancestors(leaf).find_map(|node| match node.kind() {
        "variable_declarator" | "property_declaration" => {
            leaves(node).find(|&name| is_identifier(name)).map(|name| source.text_of(name))
        }
        "object_creation_expression" => Some("new"),
        _ => callee(source, Some(node).filter(|&node| is_any(node, CALLS))?),
    });
    holder.is_some_and(|name| EXPECTATION.is_match(name))
}

/// A function that used to compute something and now names nothing at all.
fn gutted(file: &FileChange) -> Option<String> {
    let computes = |function: &Function<'_>| {
        statements(function.node).into_iter().flat_map(leaves).any(is_identifier)
    };
    let old = file.old.as_ref()?.functions();
    let did_compute = |name: &str| {
        old.iter().filter(|function| function.qualified_name() == name).all(computes)
            && old.iter().any(|function| function.qualified_name() == name)
    };
    let constant = file
        .changed_functions()
        .into_iter()
        .filter(|function| !statements(function.node).is_empty() && !computes(function));
    constant.map(|function| function.qualified_name()).find(|name| did_compute(name))
}
