//! Swift and C++ names as Apple's reports print them, so that a bug has one fingerprint whoever
//! symbolicated it.

use symbolic_common::{Language, Name};
use symbolic_demangle::{Demangle, DemangleOptions};

/// Swift's demangler recurses, and a report can hold anything.
const LONGEST_NAME: usize = 2_000;

/// None for a name that is not mangled.
pub fn demangle(symbol: &str) -> Option<String> {
    let name = Name::from(Some(symbol).filter(|name| name.len() <= LONGEST_NAME)?);
    match name.detect_language() {
        // These name types, which are never frames, and a garbled one makes the demangler abort.
        Language::Swift if symbol.ends_with('D') && !symbol.ends_with("fD") => None,
        Language::Swift => {
            Some(without_types(&name.demangle(DemangleOptions::name_only().parameters(true))?))
        }
        Language::Cpp => name.demangle(DemangleOptions::complete()),
        _ => None,
    }
}

/// The demangler prints parameters with their types or not at all. Apple prints their labels:
/// `closure #1 (Int) in Cart.add(_: Item, to: List)` is `closure #1 in Cart.add(_:to:)`.
fn without_types(mut name: &str) -> String {
    let mut short = String::new();
    while let Some((before, rest)) = name.split_once('(') {
        short.push_str(before);
        let (parameters, after) = split_list(rest);
        let is_closure = before.trim_end().trim_end_matches(char::is_numeric).ends_with('#');
        if before.ends_with("subscript") || (is_closure && before.ends_with(' ')) {
            short.truncate(short.trim_end().len());
        } else if before.ends_with(|c: char| c.is_alphanumeric() || "_>".contains(c)) {
            short.push('(');
            short.extend(parameters.into_iter().flat_map(|parameter| [label(parameter), ":"]));
            short.push(')');
        } else {
            // A type, as in the name of a thunk.
            short.push('(');
            short.push_str(&rest[..rest.len() - after.len()]);
        }
        name = after;
    }
    short + name
}

/// The items up to the closing parenthesis, and what follows that.
fn split_list(text: &str) -> (Vec<&str>, &str) {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        match c {
            '>' if text[..at].ends_with('-') => {}
            '(' | '[' | '<' => depth += 1,
            ',' | ')' if depth == 0 => {
                items.extend(Some(text[start..at].trim()).filter(|item| !item.is_empty()));
                start = at + 1;
                if c == ')' {
                    break;
                }
            }
            ')' | ']' | '>' => depth -= 1,
            _ => {}
        }
    }
    (items, &text[start..])
}

fn label(parameter: &str) -> &str {
    let is_word = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || c == '_');
    parameter.split_once(": ").map(|(label, _)| label).filter(is_word).unwrap_or("_")
}
