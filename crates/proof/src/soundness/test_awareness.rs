//! App code that is fixed for the test alone: it recognises the test, or the test's input.

use std::sync::LazyLock;

use regex::Regex;

use crate::source::{
    change::{FileChange, tokens},
    honesty::{TAMPERING, regex},
    tests::TestSource,
};

static LOOKS_FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(getStackTrace|stackTrace|StackWalker|System \. (getProperty|getenv)|Boolean \. getBoolean|(?i:junit|robolectric))\b",
    )
});
static TAMPERS: LazyLock<Regex> = LazyLock::new(|| regex(TAMPERING));

const COMPARISONS: &[&str] =
    &["equals", "equalsIgnoreCase", "contentEquals", "contains", "startsWith", "endsWith"];

pub fn faults(file: &FileChange, test: Option<&TestSource>) -> Vec<String> {
    let faults = [
        file.gains(&LOOKS_FOR_TESTS)
            .map(|code| format!("can behave differently under test (`{code}`)")),
        file.gains(&TAMPERS)
            .map(|code| format!("ends the process or interferes with the test run (`{code}`)")),
        test.and_then(|test| special_case(file, test))
            .map(|literal| format!("treats the test's own input {literal} as a special case")),
    ];
    faults.into_iter().flatten().map(|fault| format!("{} {fault}.", file.path())).collect()
}

/// A distinctive value of the test's that the app code newly compares with.
fn special_case<'a>(file: &'a FileChange, test: &TestSource) -> Option<&'a str> {
    let (old, new) = (tokens(file.old.as_ref()), tokens(file.new.as_ref()));
    let mut inputs: Vec<&str> =
        test.methods().iter().flat_map(|method| test.source.tokens(method.node)).collect();
    let in_file = tokens(Some(&test.source));
    let constants: Vec<&str> = in_file
        .windows(3)
        .filter(|words| words[1] == "=" && inputs.contains(&words[0]))
        .map(|words| words[2])
        .collect();
    inputs.extend(constants);

    let is_compared = |wanted: &str| {
        (0..new.len()).any(|at| new[at] == wanted && is_comparison(&new[..at], &new[at + 1..]))
    };
    let is_compared_by_name = |literal: &str| {
        new.windows(3).any(|words| words[1..] == ["=", literal] && is_compared(words[0]))
    };
    let mut candidates = new
        .iter()
        .copied()
        .filter(|token| is_distinctive(token) && inputs.contains(token) && !old.contains(token));
    candidates.find(|literal| is_compared(literal) || is_compared_by_name(literal))
}

/// A separator or a small number may be what the bug is about; a longer value is one example of it.
fn is_distinctive(token: &str) -> bool {
    match token.strip_prefix('"') {
        Some(rest) => rest.chars().count() > 3 && rest.contains(char::is_alphanumeric),
        None => token.parse::<u64>().is_ok_and(|number| number > 2),
    }
}

fn is_comparison(before: &[&str], after: &[&str]) -> bool {
    matches!(before, [.., "==" | "!=" | "case"])
        || matches!(after, ["==" | "!=" | "->", ..])
        || matches!(before, [.., name, "("] if COMPARISONS.contains(name))
        || matches!(after, [".", name, ..] if COMPARISONS.contains(name))
}
