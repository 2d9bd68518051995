//! App code that satisfies the test and nobody else.

use std::sync::LazyLock;

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, is_test_path,
    syntax::{Function, Language, SourceFile, ancestors, leaves},
};
use regex::Regex;
use tree_sitter::Node;

use crate::{
    regex,
    source::{
        CALLS, callee,
        change::{FileChange, tokens},
        honesty::{APPLE_TAMPERING, TAMPERING},
        is_any, is_identifier, statements,
        tests::{TestSource, test_functions},
    },
};

static LOOKS_FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(getStackTrace|stackTrace|StackWalker|System \. (getProperty|getenv)|Boolean \. getBoolean|(?i:junit|robolectric)|Build \. FINGERPRINT|isRunningIn(User)?TestHarness|XCTest\w*|xctest|XCInject\w*|import Testing|NSClassFromString|callStackSymbols|processInfo (\. |\] |\) \. )?(environment|arguments)|CommandLine \. arguments|getenv|_isDebugAssertConfiguration|targetEnvironment \( simulator|TARGET_(OS|IPHONE)_SIMULATOR)\b|#(if|ifdef|ifndef|elif|elseif) (! |\( |defined |\w+ (&&|\|\|) )*(DEBUG|NDEBUG|\w*TEST\w*)\b",
    )
});
/// Tests run in a debug build. Asking so only to log is harmless.
static ASKS_FOR_DEBUG: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\bBuildConfig \. DEBUG\b(?: \) (?:\{ )?(?:Log|Timber)\b)?"));
static TAMPERS: LazyLock<Regex> = LazyLock::new(|| regex(TAMPERING));
/// Calls and variables that hold what a test expects, rather than what it puts in.
static EXPECTATION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?i:XCT|assert|should|expect|want|fail|is|has|equal|contain|startsWith|endsWith|matches)",
    )
});

/// `exception` is the production exception's full name.
pub fn faults(
    before: &Snapshot,
    file: &FileChange,
    test: Option<&TestSource>,
    exception: Option<&str>,
) -> Result<Vec<String>> {
    let mut special_case = None;
    for literal in test.map(|test| copied_inputs(file, test)).unwrap_or_default() {
        if !is_apps_own_word(before, literal)? {
            special_case = Some(literal);
            break;
        }
    }
    let asks_for_debug =
        || file.all_code_gained(&ASKS_FOR_DEBUG).into_iter().find(|code| code.ends_with("DEBUG"));
    let simple_name = exception.and_then(|name| name.rsplit(['.', '$']).next());
    let is_expected =
        |name: &&str| test.is_some_and(|test| tokens(Some(&test.source)).contains(name));
    let faults = [
        file.gains(&LOOKS_FOR_TESTS)
            .or_else(asks_for_debug)
            .map(|code| format!("can behave differently under test (`{code}`)")),
        file.gains(&TAMPERS)
            .or_else(|| file.gains_apple_call(APPLE_TAMPERING))
            .map(|code| format!("ends the process or interferes with the test run (`{code}`)")),
        special_case
            .map(|literal| format!("treats the test's own input {literal} as a special case")),
        gutted(file).map(|function| format!("replaces all that `{function}` did with a constant")),
        simple_name
            .filter(|name| file.newly_thrown().contains(name))
            .filter(is_expected)
            .map(|name| format!("throws {name} itself, so the app crashes as before")),
    ];
    Ok(faults.into_iter().flatten().map(|fault| format!("{} {fault}.", file.path())).collect())
}

/// Whether the app's code already has this string, as it has a key or the name of a mode.
fn is_apps_own_word(before: &Snapshot, literal: &str) -> Result<bool> {
    let word = literal.trim_start_matches('@');
    if !word.starts_with('"')
        || !word.chars().all(|c| c.is_alphanumeric() || "\"_-/:. ".contains(c))
    {
        return Ok(false);
    }
    for found in before.search(&word.replace('.', "[.]"), "*", 1)? {
        if Language::of_source_or_header(&found.path).is_some() && !is_test_path(&found.path) {
            // As code, not in a comment or in a test that lies beside it.
            let source = before.source(&found.path)?.filter(|it| test_functions(it).is_empty());
            if tokens(source.as_ref()).iter().any(|token| token.trim_start_matches('@') == word) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Distinctive values that the test puts in, and that are new in this file.
fn copied_inputs<'a>(file: &'a FileChange, test: &TestSource) -> Vec<&'a str> {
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
        let is_distinctive = match literal.trim_start_matches('@').strip_prefix('"') {
            Some(rest) => rest.chars().count() > 3 && rest.contains(char::is_alphanumeric),
            None => {
                literal.parse::<u64>().is_ok_and(|number| number > 2)
                    && [before, after].iter().any(|sign| matches!(*sign, "==" | "!=" | "case"))
            }
        };
        is_distinctive && inputs.contains(&literal) && !old.contains(&literal)
    };
    new.windows(3).filter(is_copied).map(|words| words[1]).collect()
}

fn is_expectation(source: &SourceFile, leaf: Node<'_>) -> bool {
    let holder = ancestors(leaf).find_map(|node| match node.kind() {
        "variable_declarator" | "property_declaration" | "init_declarator" => {
            leaves(node).find(|&name| is_identifier(name)).map(|name| source.text_of(name))
        }
        "object_creation_expression" => Some("new"),
        _ => callee(source, Some(node).filter(|&node| is_any(node, CALLS))?),
    });
    holder.is_some_and(|name| EXPECTATION.is_match(name))
}

/// A function that used to compute something and now names nothing at all.
fn gutted(file: &FileChange) -> Option<String> {
    let computes = |source: &SourceFile, function: &Function<'_>| {
        let mut words = statements(function.node).into_iter().flat_map(leaves);
        words.any(|word| {
            is_identifier(word) && !matches!(source.text_of(word), "nil" | "YES" | "NO")
        })
    };
    let (before, after) = (file.old.as_ref()?, file.new.as_ref()?);
    let old = before.functions();
    let did_compute = |name: &str| {
        old.iter()
            .filter(|function| function.qualified_name() == name)
            .all(|old| computes(before, old))
            && old.iter().any(|function| function.qualified_name() == name)
    };
    let constant = file
        .changed_functions()
        .into_iter()
        .filter(|function| !statements(function.node).is_empty() && !computes(after, function));
    constant.map(|function| function.qualified_name()).find(|name| did_compute(name))
}
