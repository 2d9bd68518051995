//! Removes personal data from free text, leaving a mask such as `<email>` that says what stood
//! there. Rules run in order: each sees the masks of those before it.

mod addresses;
mod numbers;
mod secrets;

use std::sync::LazyLock;

use crashlane_trace::paste;
use regex::{Captures, Regex};

/// In characters.
const LONGEST_MESSAGE: usize = 2_000;
/// In bytes. Looking back no further keeps each rule linear.
const LONGEST_WORD: usize = 200;

/// The text without personal data, control characters or terminal escapes.
pub fn scrub(text: &str) -> String {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        [addresses::rules(), secrets::rules(), numbers::rules()].into_iter().flatten().collect()
    });
    RULES.iter().fold(paste::plain(text).into_owned(), |text, rule| rule.apply(text))
}

/// Cut after scrubbing, since no rule would know half of an address.
pub fn message(text: &str) -> String {
    let mut text = scrub(text);
    if let Some((end, _)) = text.char_indices().nth(LONGEST_MESSAGE) {
        text.replace_range(end.., "…");
    }
    text
}

/// A class's name is code. Apple's exceptions and error domains can be named anything.
pub fn exception_type(name: &str) -> String {
    let is_code = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "._$".contains(c));
    if is_code { name.to_owned() } else { message(name) }
}

/// A version, a device model or a system's name. A version may look like an address or a number.
pub fn label(text: &str) -> String {
    let is_plain =
        text.len() <= 64 && text.chars().all(|c| c.is_alphanumeric() || " .,+-_()".contains(c));
    if is_plain { text.to_owned() } else { file_name(text) }
}

/// A frame's symbol, file or binary. Only a path, a URL or an address in it can be personal.
pub fn code(text: &str) -> String {
    let is_plain = !text.contains(|c: char| c.is_control() || "/\\@".contains(c));
    if is_plain { text.to_owned() } else { file_name(text) }
}

/// A source's id for an issue.
pub fn identifier(text: &str) -> String {
    text.chars().filter(|&c| c.is_ascii_alphanumeric() || "-_".contains(c)).take(64).collect()
}

pub fn file_name(path: &str) -> String {
    message(path).replace(['\n', '\t'], " ")
}

struct Rule {
    /// Its group `it` is what gets masked; without one, the whole match is.
    pattern: Regex,
    /// The mask, or none to leave the text.
    judge: fn(&Found) -> Option<String>,
}

/// A match and its surroundings, which stand in for the look-around that `regex` lacks.
struct Found<'a> {
    before: &'a str,
    text: &'a str,
    after: &'a str,
    groups: &'a Captures<'a>,
}

impl Rule {
    fn new(pattern: &str, judge: fn(&Found) -> Option<String>) -> Self {
        Self { pattern: crate::regex(pattern), judge }
    }

    fn apply(&self, text: String) -> String {
        let (mut masked, mut done) = (String::new(), 0);
        for groups in self.pattern.captures_iter(&text) {
            let it = groups.name("it").unwrap_or(groups.get_match());
            let (before, after) = (&text[..it.start()], &text[it.end()..]);
            if let Some(mask) =
                (self.judge)(&Found { before, text: it.as_str(), after, groups: &groups })
            {
                masked.extend([&text[done..it.start()], &mask]);
                done = it.end();
            }
        }
        if done == 0 { text } else { masked + &text[done..] }
    }
}

impl Found<'_> {
    /// Unlike `\b`, this takes `_` and Japanese text for boundaries.
    fn stands_alone(&self) -> bool {
        let joins = |c: char| c.is_ascii_alphanumeric();
        !self.before.ends_with(joins) && !self.after.starts_with(joins)
    }

    /// Whether the last word before it ends with one of `words`, in any case.
    fn follows(&self, words: &[&str]) -> bool {
        let before = self.before.trim_end_matches([' ', ':', '=', '"', '\'', '(', '-']).as_bytes();
        words.iter().any(|word| {
            let (rest, ending) = before.split_at(before.len().saturating_sub(word.len()));
            // `itemCount` is a count, and `discount` is not.
            let is_within = rest.last().is_some_and(u8::is_ascii_alphabetic)
                && ending.first().is_some_and(u8::is_ascii_lowercase);
            ending.eq_ignore_ascii_case(word.as_bytes()) && !is_within
        })
    }

    /// The end of the text before it, back to a space or a quote.
    fn word_before(&self) -> &str {
        let near = self.before.ceil_char_boundary(self.before.len().saturating_sub(LONGEST_WORD));
        self.before[near..]
            .rsplit([' ', '\t', '\n', '"', '\'', '(', '='])
            .next()
            .unwrap_or_default()
    }

    fn group(&self, name: &str) -> &str {
        self.groups.name(name).map_or("", |group| group.as_str())
    }
}

fn mask(what: &str) -> Option<String> {
    Some(format!("<{what}>"))
}

fn mask_if(is_personal: bool, what: &str) -> Option<String> {
    mask(what).filter(|_| is_personal)
}
