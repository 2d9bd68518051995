//! Finds the JSON documents in a pasted text.
//!
//! serde_json reads the strings and numbers. The structure is read here, because a document that
//! was cut short must give what it holds, and call trees nest deeper than recursion allows.

use std::{ops::Range, sync::LazyLock};

use crashlane_trace::{MAX_NESTING, TooLarge, paste};
use regex::Regex;
use serde_json::{Map, Value};

/// An object, or an array of them.
pub struct Document {
    /// It may be [`MAX_NESTING`] deep: walk it with a loop, and do not clone or compare it.
    pub value: Value,
    pub span: Range<usize>,
}

impl Document {
    pub fn objects(&self) -> &[Value] {
        self.value.as_array().map_or(std::slice::from_ref(&self.value), Vec::as_slice)
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        dismantle(self.value.take());
    }
}

/// Drops a value without recursion.
fn dismantle(value: Value) {
    let mut left = vec![value];
    while let Some(value) = left.pop() {
        match value {
            Value::Array(items) => left.extend(items),
            Value::Object(fields) => left.extend(fields.into_values()),
            _ => {}
        }
    }
}

/// Every document in a text, in order.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Document, TooLarge>> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| crate::regex(r#"(?-u)(?:\[[\s>]*)?\{[\s>]*""#));
    let mut at = 0;
    std::iter::from_fn(move || {
        let document = document(text, START.find_at(text, at)?.start());
        at = document.as_ref().map_or(text.len(), |document| document.span.end);
        Some(document)
    })
}

/// A container that is still being read, with the key that awaits its value.
struct Open {
    container: Value,
    key: Option<String>,
}

impl Open {
    fn awaits_key(&self) -> bool {
        self.container.is_object() && self.key.is_none()
    }

    fn add(&mut self, value: Value) {
        match (&mut self.container, self.key.take(), value) {
            (Value::Array(items), _, value) => items.push(value),
            (Value::Object(fields), Some(key), value) => {
                fields.insert(key, value).into_iter().for_each(dismantle);
            }
            (_, _, Value::String(key)) => self.key = Some(key),
            _ => {}
        }
    }
}

fn document(text: &str, start: usize) -> Result<Document, TooLarge> {
    // `>` is a mail program's, and dots stand where someone left lines out.
    let is_filler = |c: char| c.is_ascii_whitespace() || ",:>.…".contains(c);
    let mut open: Vec<Open> = Vec::new();
    let mut rest = &text[start..];
    while open.len() <= MAX_NESTING {
        let next = rest.trim_start_matches(is_filler);
        let awaits_key = open.last().is_some_and(Open::awaits_key);
        let (value, len) = match next.as_bytes().first() {
            Some(b'"') => string(next),
            Some(b'}' | b']') if open.len() > 1 => (open.pop().map(|done| done.container), 1),
            Some(b'}' | b']') => (None, 1),
            _ if awaits_key => break,
            Some(&bracket @ (b'{' | b'[')) => {
                let container =
                    if bracket == b'{' { Map::new().into() } else { Value::Array(Vec::new()) };
                open.push(Open { container, key: None });
                rest = &next[1..];
                continue;
            }
            _ => scalar(next),
        };
        rest = &next[len..];
        let (Some(value), Some(parent)) = (value, open.last_mut()) else { break };
        parent.add(value);
    }
    let is_too_deep = open.len() > MAX_NESTING;
    let closed = open.into_iter().rev().reduce(|inner, mut outer| {
        outer.add(inner.container);
        outer
    });
    let value = closed.map_or(Value::Null, |root| root.container);
    let document = Document { value, span: start..text.len() - rest.len() };
    if is_too_deep { Err(TooLarge::Nesting) } else { Ok(document) }
}

/// The string that starts `text`, and its length there.
fn string(text: &str) -> (Option<Value>, usize) {
    let is_unescaped = |&at: &usize| {
        text.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
    };
    let quote = memchr::memchr_iter(b'"', text.as_bytes()).skip(1).find(is_unescaped);
    let whole = &text[..quote.map_or(text.len(), |at| at + 1)];
    let first_line = whole.lines().next().unwrap_or(whole);
    if quote.is_some() && first_line.len() == whole.len() {
        // One bad escape should not cost the rest of the document.
        return (Some(decode(whole).unwrap_or(whole.trim_matches('"').into())), whole.len());
    }
    if quote.is_some() && text[whole.len()..].trim_start().starts_with([',', ':', '}', ']']) {
        // A writer that escapes its line breaks made none of these: they stand for spaces.
        let glue = if whole.contains("\\n") { " " } else { "\\n" };
        let lines: Vec<&str> = whole.lines().map(|line| paste::unquoted(line).trim()).collect();
        return (decode(&lines.join(glue)), whole.len());
    }
    // It was cut short. Part of a name would mislead, but the whole lines of a trace are of use.
    let lines = first_line.rsplit_once("\\n").map(|(lines, _)| format!("{lines}\""));
    (lines.as_deref().and_then(decode), first_line.len())
}

fn decode(literal: &str) -> Option<Value> {
    let decoded = serde_json::from_str(literal);
    decoded.or_else(|_| serde_json::from_str(&literal.replace('\t', "\\t"))).ok()
}

/// A number, boolean or null. At the very end of the text it may have lost digits.
fn scalar(text: &str) -> (Option<Value>, usize) {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let (word, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
    // Some writers print these, though JSON has no such numbers.
    let is_unbounded = ["NaN", "Infinity", "-Infinity"].contains(&word);
    let value = if is_unbounded { Some(Value::Null) } else { serde_json::from_str(word).ok() };
    let value = value.filter(|_| !rest.trim_start().is_empty());
    let len = if value.is_some() { word.len() } else { 0 };
    (value, len)
}
