//! Makes crash text and model output safe to show.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use reqwest::Url;
use textwrap::core::display_width;

/// Characters that act on a terminal or reorder what is around them.
const ACTIVE: &str = r"[\p{Cc}\p{Bidi_Control}--\n\t]";

/// `text` without terminal escapes, bidi controls, or control characters but newlines and tabs.
pub fn printable(text: &str) -> String {
    static UNPRINTABLE: LazyLock<Regex> = LazyLock::new(|| {
        let control_sequence = r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]";
        // One left open loses only its escape character, so it cannot hide the text after it.
        let command_string = r"\x1b[\]PX^_][^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)";
        Regex::new(&format!("{control_sequence}|{command_string}|{ACTIVE}")).expect("it is valid")
    });
    if is_plain(text) { text.to_owned() } else { UNPRINTABLE.replace_all(text, "").into_owned() }
}

/// Nearly all text is, and this is far quicker to tell than by a pattern.
pub(crate) fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
}

/// For code under review, where dropping such a character would hide part of the change.
pub(crate) fn spelled_out(code: &str) -> String {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(ACTIVE).expect("it is valid"));
    let spell = |found: &Captures| -> String {
        found[0].chars().map(|character| format!("<U+{:04X}>", u32::from(character))).collect()
    };
    PATTERN.replace_all(code, spell).into_owned()
}

/// Printable and without line breaks, so that it cannot pose as a line of ours.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One line of at most `columns`.
pub fn clip(text: &str, columns: usize) -> String {
    cut(one_line(text), columns)
}

/// As [`clip`], but it loses its middle, since an error ends with its way out.
pub(crate) fn clip_error(text: &str, columns: usize) -> String {
    let line = one_line(text);
    if line.len() <= columns {
        return line;
    }
    let (start, end) = line.split_at(line.ceil_char_boundary(line.len() - columns / 2));
    cut(start.to_owned(), columns / 2) + end
}

/// A line that is already safe, with its spaces kept, within `columns`.
pub(crate) fn cut(line: String, columns: usize) -> String {
    // A character of no width counts as one, so that the size in bytes is bounded too.
    let width = |character: char| display_width(character.encode_utf8(&mut [0; 4])).max(1);
    let cut_at = |most| {
        let mut used = 0;
        line.char_indices().find_map(|(at, character)| {
            used += width(character);
            (used > most).then_some(at)
        })
    };
    match cut_at(columns).and_then(|_| cut_at(columns.saturating_sub(1))) {
        Some(end) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

/// The address, encoded, if it may become a link.
pub(crate) fn web_link(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.into())
}
