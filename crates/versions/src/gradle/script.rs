//! Reads Groovy and Kotlin build scripts without running them, so only what they state plainly.

use std::sync::LazyLock;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use regex::{Captures, Match, Regex};

/// A pattern that is compiled once.
#[macro_export]
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<::regex::Regex> =
            std::sync::LazyLock::new(|| $crate::regex($text));
        &*PATTERN
    }};
}
pub use pattern;

static STRING_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    crate::regex(concat!(
        r#"(?s)"""(.*?)""""*|'''(.*?)'''"#,
        r#"|"((?:\\.|\$\{[^}\n]*\}|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'"#,
        r"|//[^\n]*|/\*.*?\*/|[\r\u{feff}]"
    ))
});

/// The script at `path` in [plain] form.
pub fn read(files: &Snapshot, path: &str) -> Result<Option<String>> {
    Ok(files.text(path)?.map(|text| plain(&text)))
}

/// Without comments, and with every string in double quotes and free of brackets and line ends.
pub fn plain(text: &str) -> String {
    let rewrite = |found: &Captures<'_>| match found.iter().skip(1).flatten().next() {
        Some(string) => {
            format!("\"{}\"", string.as_str().replace(|c| "\"{}()[]\n".contains(c), ""))
        }
        None => String::new(),
    };
    STRING_OR_COMMENT.replace_all(text, rewrite).into_owned()
}

/// Byte for byte as long, with comments as spaces and every string as `"___"`.
pub(crate) fn masked(text: &str, is_kotlin: bool) -> String {
    mask_with(text, &STRING_OR_COMMENT, |found| {
        if !(is_kotlin && found.as_str().starts_with("/*")) {
            return found.end();
        }
        // Kotlin's comments nest.
        let mut depth = 0;
        let last = pattern!(r"/\*|\*/").find_iter(&text[found.start()..]).find(|mark| {
            depth += if mark.as_str() == "/*" { 1 } else { -1 };
            depth == 0
        });
        last.map_or(text.len(), |mark| found.start() + mark.end())
    })
}

/// As [`masked`], for any language. `end` says where each match of `hidden` really ends.
pub(crate) fn mask_with(text: &str, hidden: &Regex, end: impl Fn(Match<'_>) -> usize) -> String {
    let (mut mask, mut at) = (text.as_bytes().to_vec(), 0);
    while let Some(found) = hidden.find_at(text, at) {
        at = end(found);
        let part = &mut mask[found.start()..at];
        if matches!(part[0], b'"' | b'\'') {
            part.fill(b'_');
            (part[0], part[part.len() - 1]) = (b'"', b'"');
        } else {
            part.fill(b' ');
        }
    }
    mask.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'_');
    String::from_utf8(mask).unwrap_or_default()
}

pub fn strings(text: &str) -> impl Iterator<Item = &str> {
    text.split('"').skip(1).step_by(2)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `text` up to the bracket that closes around it, or the first sign outside brackets that `ends`.
pub(crate) fn until(text: &str, ends: impl Fn(usize, char) -> bool) -> &str {
    let mut depth = 0_usize;
    for (at, sign) in text.char_indices() {
        match sign {
            _ if depth == 0 && ends(at, sign) => return &text[..at],
            '{' | '(' | '[' => depth += 1,
            '}' | ')' | ']' if depth == 0 => return &text[..at],
            '}' | ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    text
}

/// `text` up to the bracket that closes around it.
pub(crate) fn enclosed(text: &str) -> &str {
    until(text, |_, _| false)
}

fn ends_statement(before: &str, sign: char) -> bool {
    sign == ';' || (sign == '\n' && !before.trim_end_matches([' ', '\t']).ends_with([',', '=']))
}

fn statement(text: &str) -> &str {
    until(text, |at, sign| ends_statement(&text[..at], sign))
}

/// The first statement, up to any block.
pub(crate) fn head(text: &str) -> &str {
    until(text, |at, sign| sign == '{' || ends_statement(&text[..at], sign))
}

/// Each match of `opening` with what `extent` takes after it. Matches inside that are passed over.
fn spans<'a>(
    text: &'a str,
    opening: &Regex,
    extent: fn(&str) -> &str,
) -> Vec<(Captures<'a>, &'a str)> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(head) = opening.captures_at(text, at) {
        let end = head.get_match().end();
        let rest = extent(&text[end..]);
        at = end + rest.len();
        found.push((head, rest));
    }
    found
}

/// The insides of the brackets that `opening` ends with.
pub fn blocks<'a>(text: &'a str, opening: &Regex) -> Vec<(Captures<'a>, &'a str)> {
    spans(text, opening, enclosed)
}

/// The rest of each statement in which `opening` stands.
pub fn statements<'a>(text: &'a str, opening: &Regex) -> Vec<(Captures<'a>, &'a str)> {
    spans(text, opening, statement)
}

/// The parts of `text` between any `separators` outside brackets.
pub fn split<'a>(mut text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let part = until(text, |_, sign| separators.contains(&sign));
        text = text.get(part.len() + 1..).unwrap_or_default();
        parts.extend(Some(part.trim()).filter(|part| !part.is_empty()));
    }
    parts
}

/// The repository path that an expression such as `new File(rootDir, "../a")` names, from `folder`.
pub fn path_in(expression: &str, folder: &str, root: &str) -> Option<String> {
    let named = strings(expression).collect::<Vec<_>>().join("/");
    let variable = pattern!(r"^\$(?:\w+\.)*(?:rootDir|settingsDir|projectDir)\b");
    let relative = variable.replace(&named, ".");
    if relative.is_empty() || relative.contains('$') || relative.starts_with('/') {
        return None;
    }
    let is_from_root = words(expression).any(|word| matches!(word, "rootDir" | "rootProject"));
    let mut names = Vec::new();
    for name in (if is_from_root { root } else { folder }).split('/').chain(relative.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}

/// As [`path_in`], for a folder: empty, or ending in `/`.
pub fn folder_in(expression: &str, folder: &str, root: &str) -> Option<String> {
    path_in(expression, folder, root).map(|path| if path.is_empty() { path } else { path + "/" })
}

/// The scripts that `text` brings in with `apply from`.
pub fn applied_paths(text: &str, folder: &str, root: &str) -> Vec<String> {
    let applied = statements(text, pattern!(r"\bapply[ (]*from\b"));
    applied.iter().filter_map(|(_, rest)| path_in(rest, folder, root)).collect()
}

pub fn builds_plugins(script: &str) -> bool {
    pattern!(r"kotlin-dsl|-gradle-plugin|\bgradlePlugin *[{.]").is_match(script)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn strings_and_comments_hide_nothing_and_open_nothing() {
        let text = "\u{feff}a { // it's }\r\n b '**/*.kt', \"${c(\"}\")}\" /* { */ }\r\nd { }";
        let text = plain(text);
        let found = blocks(&text, pattern!(r"(\w) \{"));
        assert_eq!(found.iter().map(|(head, _)| &head[1]).collect::<Vec<_>>(), ["a", "d"]);
        assert_eq!(strings(found[0].1).next(), Some("**/*.kt"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_script_names_a_path_outside_the_repository(text in r#"(apply from|\.\.|[aé/'"$(){},;\n ]){0,40}"#) {
            let text = plain(&text);
            for part in split(&text, &[';', '\n']) {
                for path in applied_paths(part, "a/b/", "a/") {
                    prop_assert!(!path.starts_with('/') && path.split('/').all(|name| name != ".."));
                }
            }
        }
    }
}
