//! Takes off what terminals, mail programs and logcat put around a report.

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use regex::Regex;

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
    let (mut plain, mut copied) = (String::new(), 0);
    for found in UNWANTED.find_iter(text) {
        let replacement = match found.as_str().chars().next() {
            Some('\r' | '\u{85}' | '\u{2028}' | '\u{2029}') => "\n",
            Some(other) if other.is_whitespace() => " ",
            _ => "",
        };
        plain.extend([&text[copied..found.start()], replacement]);
        copied = found.end();
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(plain + &text[copied..]) }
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
    let (mut level, mut writer) = (None, UNLOGGED);
    text.lines().enumerate().map(move |(number, line)| {
        let mut rest = unstamped(unquoted(line));
        if let Some(prefix) = log_prefix(rest) {
            level = Some(prefix.level);
            if prefix.writer != UNLOGGED {
                writer = prefix.writer;
            }
            rest = prefix.rest;
        } else if rest.starts_with("```") {
            (level, writer) = (None, UNLOGGED);
        }
        let margin = rest.chars().take_while(|c| c.is_whitespace());
        let indent = margin.map(|c| if c == '\t' { 4 } else { 1 }).sum();
        // Loggers draw boxes around what they print.
        Line { number, text: rest.trim().trim_start_matches(['│', ' ']), indent, level, writer }
    })
}

/// Gives each line to the reader of whoever wrote it, since a log interleaves processes and threads.
pub fn read_by_writer<'a, R: Default, E>(
    text: &'a str,
    mut read: impl FnMut(&mut R, Line<'a>) -> Result<(), E>,
) -> Result<Vec<R>, E> {
    let mut readers = vec![R::default()];
    let mut places = HashMap::from([(UNLOGGED, 0)]);
    let (mut writer, mut place) = (UNLOGGED, 0);
    for line in lines(text) {
        if line.writer != writer {
            // A selection that starts after its first line's prefix still belongs with the rest.
            let goes_on = writer == UNLOGGED
                && ["at ", "#", "Process: "].iter().any(|start| line.text.starts_with(start));
            writer = line.writer;
            place = *places.entry(writer).or_insert(if goes_on { 0 } else { readers.len() });
            readers.resize_with(readers.len().max(place + 1), R::default);
        }
        read(&mut readers[place], line)?;
    }
    Ok(readers)
}

/// The line without a mail program's `>`.
pub fn unquoted(mut line: &str) -> &str {
    while let Some(rest) = line.trim_start().strip_prefix('>') {
        line = rest;
    }
    line
}

/// The line without the time that a CI service puts before everything.
fn unstamped(line: &str) -> &str {
    let is_stamp =
        |stamp: &str| stamp.len() <= 32 && stamp.bytes().all(|it| b"0123456789-T:.".contains(&it));
    let stamped = (line.as_bytes().get(10) == Some(&b'T')).then(|| line.split_once("Z ")).flatten();
    stamped.filter(|(stamp, _)| is_stamp(stamp)).map_or(line, |(_, rest)| rest)
}

const UNLOGGED: [&str; 2] = ["", ""];

struct Prefix<'a> {
    level: &'a str,
    writer: [&'a str; 2],
    rest: &'a str,
}

/// It runs on every line of a log, so it takes no capture groups, which cost ten times as much.
fn log_prefix(line: &str) -> Option<Prefix<'_>> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^ [\x20\t]* (?:\[\x20)? (?: (?: (?:[0-9]{4}-)? [0-9]{2}-[0-9]{2} [\x20\tT]+ )?
                [0-9]{2}:[0-9]{2}:[0-9]{2} (?:[.:][0-9]+)? (?:\x20[+-][0-9]{4})? :? [\x20\t]+
                | [0-9]+\.[0-9]{3,9} \x20+ )?",
        )
    });
    static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^ (?:
                # `-v threadtime`, with or without a user column, and the same with tabs.
                (?:[a-z0-9_]+\x20+)?? [0-9]+\x20+[0-9]+\x20+ [VDIWEFA] \x20 [^:]* : (?:\x20|$)
                | [0-9]+\t[0-9]+\t [VDIWEFA] \t+ [^\t]* \t
                # `-v long`.
                | [0-9]+:\x20*[0-9a-fx]+\x20 [VDIWEFA] / [^\]]* \] $
                # `-v brief`, `-v time`, `-v tag` and older Android Studio.
                | (?:[0-9]+-[0-9]+/[!-~]+\x20+)? [VDIWEFA] / [^:﹕]* [:﹕] (?:\x20|$)
                # The same, selected from its second character.
                | / [A-Za-z.]+ \x20* \(\x20*[0-9]+\) : \x20
                # `-v process` and `-v thread`.
                | [VDIWEFA] \(\x20*[0-9]+ (?::\x20*[0-9]+)? \) \x20 )",
        )
    });
    // Android Studio's columns, of which any but the level may be hidden.
    static COLUMNS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^ (?: (?:[0-9]+(?:-[0-9]+)?\x20+)? (?:[!-~]*[!-9;-~]\x20+){0,2}? [VDIWEFA] (?:\x20\x20|\x20?$)
                # A web page shows a run of spaces as one.
                | [0-9]+-[0-9]+\x20 [!-~]+\x20 [!-~]+\x20 [VDIWEFA]\x20 )",
        )
    });
    let line = &line[TIME.find(line)?.end()..];
    if let Some(prefix) = TAGGED.find(line) {
        let (prefix, rest) = line.split_at(prefix.end());
        let is_level = |&at: &usize| at == 0 || prefix[..at].ends_with([' ', '\t']);
        let mut letters = prefix.match_indices(['V', 'D', 'I', 'W', 'E', 'F', 'A']);
        let (ids, level, tag) = match letters.find(|(at, _)| is_level(at)) {
            Some((at, level)) => (&prefix[..at], level, &prefix[at + 1..]),
            None => ("", "E", prefix),
        };
        return Some(Prefix { level, writer: [ids.trim(), tag.trim()], rest });
    }
    let (prefix, rest) = line.split_at(COLUMNS.find(line)?.end());
    let ids = prefix.split(' ').next().filter(|ids| ids.starts_with(|c: char| c.is_ascii_digit()));
    let level = prefix.trim_end().rsplit(' ').next()?;
    Some(Prefix { level, writer: [ids.unwrap_or(""), ""], rest })
}
