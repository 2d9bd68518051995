//! Takes off what terminals, mail programs and logcat put around a report.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant that the tests compile")
}

/// The text with `\n` for every line ending and plain spaces, and without terminal escapes,
/// control characters or invisible marks.
pub fn plain(text: &str) -> Cow<'_, str> {
    static UNWANTED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) \r+\n? | (?:\x1b\[|\x9b) [0-?]* [\x20-/]* [@-~]
            | \x1b[\]P^_] [^\x07\x1b\n]* (?:\x07|\x1b\\)? | \x1b [\x20-/]* [0-~]
            | [\p{Cc}\p{Cf}\p{Z}--[\t\n\x20]]",
        )
    });
    UNWANTED.replace_all(text, |found: &Captures| match found[0].chars().next() {
        Some('\r' | '\u{85}' | '\u{2028}' | '\u{2029}') => "\n",
        Some(other) if other.is_whitespace() => " ",
        _ => "",
    })
}

/// One line of a report, without e-mail quoting or a logcat prefix.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// Counted from 0.
    pub number: usize,
    /// Trimmed.
    pub text: &'a str,
    pub(crate) indent: usize,
    /// Logcat's priority letter.
    pub(crate) level: Option<&'a str>,
    /// Tells apart the threads and tags whose lines a log interleaves.
    pub(crate) writer: [&'a str; 2],
}

impl<'a> Line<'a> {
    /// The text without the `#` and backticks that Markdown adds.
    pub fn unmarked(&self) -> &'a str {
        self.text.trim_start_matches(['#', '`', ' ']).trim_end_matches('`')
    }

    pub fn is_logged(&self) -> bool {
        self.level.is_some()
    }
}

/// The lines of a [`plain`] text.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    // Android Studio prefixes only the first line of an entry.
    let (mut level, mut writer) = (None, ["", ""]);
    text.lines().enumerate().map(move |(number, line)| {
        let mut rest = unquoted(line);
        if let Some(prefix) = log_prefix(rest) {
            let part = |name| prefix.name(name).map(|part| part.as_str());
            level = part("level");
            let named = [part("ids").unwrap_or(""), part("tag").unwrap_or("")];
            if named != ["", ""] {
                writer = named;
            }
            rest = &rest[prefix[0].len()..];
        }
        let margin = rest.chars().take_while(|c| c.is_whitespace());
        let indent = margin.map(|c| if c == '\t' { 4 } else { 1 }).sum();
        Line { number, text: rest.trim(), indent, level, writer }
    })
}

fn unquoted(mut line: &str) -> &str {
    while let Some(rest) = line.trim_start().strip_prefix('>') {
        line = rest;
    }
    line
}

fn log_prefix(line: &str) -> Option<Captures<'_>> {
    static LAYOUTS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let time = r"(?:(?:[0-9]{4}-)?[0-9]{2}-[0-9]{2} +)?[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]+:? +";
        let level = "(?<level>[VDIWEFA])";
        [
            // `-v threadtime`, with or without a user column.
            format!(r"(?:[a-z0-9_]+ +)??(?<ids>[0-9]+ +[0-9]+) +{level} (?<tag>[^:]*):(?: |$)"),
            // `-v brief`, `-v time` and older Android Studio.
            format!(
                r"(?:[0-9]+-[0-9]+/[!-~]+ +)?{level}/(?<tag>[^:(﹕]*)(?:\((?<ids> *[0-9]+)\))?[:﹕](?: |$)"
            ),
            // Android Studio's columns, of which any but the level may be hidden.
            format!(r"(?:(?<ids>[0-9]+(?:-[0-9]+)?) +)?(?:[!-~]*[!-9;-~] +){{0,2}}?{level}(?:  | ?$)"),
        ]
        .map(|layout| regex(&format!(r"^[ \t]*(?:{time})?{layout}")))
    });
    LAYOUTS.iter().find(|layout| layout.is_match(line))?.captures(line)
}
