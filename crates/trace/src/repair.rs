//! Undoes what web pages, mail programs and chat do to a trace: escaping it, wrapping its frames,
//! and running its lines together. A text that came to no harm is given back as it is.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

use crate::{
    LONGEST_FRAME,
    paste::{regex, unquoted},
};

/// No frame is wrapped over more lines than this.
const MOST_PIECES: usize = 5;
const NARROWEST_TERMINAL: usize = 70;

/// The text without HTML's escapes, and without the tags that keep a trace's lines apart.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) & (?<name> lt|gt|amp|quot|apos|nbsp|emsp|\#[0-9]{1,3}|\#x[0-9a-fA-F]{1,2} ) ;
            | <br\x20?/?>\n? | </?(?:pre|code)(?:\x20[^<>\n]{0,80})?>",
        )
    });
    // Beside real quotes, an escaped one is inside a JSON string, which it must not end.
    let has_quotes = text.contains('"');
    ESCAPE.replace_all(text, |found: &Captures| {
        let code = match found.name("name").map(|name| name.as_str()) {
            None if found[0].starts_with("<br") => b'\n',
            None => return String::new(),
            Some("lt") => b'<',
            Some("gt") => b'>',
            Some("amp") => b'&',
            Some("quot") => b'"',
            Some("apos") => b'\'',
            Some(name) => match name.strip_prefix("#x") {
                Some(hex) => u8::from_str_radix(hex, 16).unwrap_or(b' '),
                None => name[1..].parse().unwrap_or(b' '),
            },
        };
        match code {
            b'"' if has_quotes => found[0].to_owned(),
            b'\t' | b'\n' | b' '..=b'~' => char::from(code).to_string(),
            _ => " ".to_owned(),
        }
    })
}

/// A [`plain`](crate::paste::plain) text with one frame on each line.
pub fn reflowed(text: &str) -> Cow<'_, str> {
    let mut repaired = String::new();
    let (mut at, mut copied) = (0, 0);
    while at < text.len() {
        let (line, len) = unwrapped(&text[at..]);
        let next = text[at + len..].lines().nth(1).unwrap_or_default();
        let was_wrapped = matches!(line, Cow::Owned(_));
        let parted = parted(&line, if was_wrapped { "" } else { next });
        if parted.is_some() || was_wrapped {
            repaired.extend([&text[copied..at], parted.as_deref().unwrap_or(&line)]);
            copied = at + len;
        }
        at += len + 1;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(repaired + &text[copied..]) }
}

/// The first line with the pieces that were wrapped off it, and how much of the text that took.
fn unwrapped(text: &str) -> (Cow<'_, str>, usize) {
    let mut lines = text.split('\n').peekable();
    let first = lines.next().unwrap_or_default();
    // Otherwise a `>` is the end of `<init>`.
    let is_quoted = unquoted(first).len() < first.len();
    let piece = |line| if is_quoted { unquoted(line).trim() } else { str::trim(line) };
    let (mut line, mut len) = (Cow::Borrowed(first), first.len());
    let mut pieces = 0;
    while let Some(glue) = lines.peek().and_then(|&next| glue(&line, piece(next), pieces)) {
        let next = lines.next().unwrap_or_default();
        let whole = line.to_mut();
        whole.truncate(whole.trim_end().len());
        whole.extend([glue, piece(next)]);
        len += 1 + next.len();
        // A paragraph that was filled goes on for as long as its frames do.
        pieces = if next.contains(" at ") || next.ends_with(" at") { 0 } else { pieces + 1 };
    }
    (line, len)
}

/// What stood between a line and the next, if the line breaks off within a frame.
fn glue(line: &str, next: &str, pieces: usize) -> Option<&'static str> {
    static OPEN: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) (?:^|[\x20\t]) (?: at (?: \x20 [A-Za-z0-9_$.<>/@-]+ (?:\x20\+\x20?[0-9]*)? (?:\x20?\([^()]*)? )?
                | Caused (?:\x20by:?)? | \.\.\. (?:\x20[0-9]+)? ) $",
        )
    });
    static REST: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"^(?:[A-Za-z0-9_$.<>/@-]*(?: ?\+ ?[0-9]*)?(?: ?\(|$)|[A-Za-z0-9_$.:~-]*(?: [A-Za-z0-9:]+)?\))",
        )
    });
    let line = &line[line.ceil_char_boundary(line.len().saturating_sub(LONGEST_FRAME))..];
    let was_spaced = line.ends_with(' ');
    let line = line.trim_end();
    if next.is_empty() || pieces >= MOST_PIECES || next.starts_with(['#', '`']) {
        return None;
    }
    let numbered = line.split_once('#').map(|(_, rest)| rest);
    if let Some(rest) = numbered.filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        && let Some(glue) = numbered_glue(rest, next)
    {
        return Some(if was_spaced { " " } else { glue });
    }
    if splits_exception_name(line, next) {
        return Some("");
    }
    let open = OPEN.find(line)?.as_str().trim_start();
    let has_call = next.contains(['(', ')']);
    match open {
        "Caused" => next.starts_with("by").then_some(" "),
        "Caused by" | "Caused by:" => Some(" "),
        _ if open.starts_with("...") => next
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')
            .starts_with("more")
            .then_some(" "),
        _ if open.ends_with("(address") || open.ends_with("(address at") => Some(" "),
        _ if next.starts_with("at ") || !REST.is_match(next) => None,
        "at" => next.contains('.').then_some(" "),
        _ if open.ends_with("(Native") || open.ends_with("(Unknown") => has_call.then_some(" "),
        _ if open.ends_with('+') || next.starts_with('+') => Some(" "),
        _ if open.contains('(') => (next.contains(')') || !has_call).then_some(""),
        // A whole name that lacks only its place, beside a frame that lacks only its `at`.
        _ if next.split('(').next()?.matches('.').count() > 2
            && open.contains(char::is_uppercase) =>
        {
            None
        }
        _ => (has_call || next.contains(['.', '$'])).then_some(""),
    }
}

/// A terminal breaks a line at its last column, even within a word.
fn splits_exception_name(line: &str, next: &str) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "$.".contains(c);
    let is_whole = |name: &str| name.ends_with("Exception") || name.ends_with("Error");
    let rest = next.split(':').next().unwrap_or(next);
    if line.len() < NARROWEST_TERMINAL || !rest.chars().all(char::is_alphabetic) {
        return false;
    }
    let name = &line[line.trim_end_matches(is_part).len()..];
    let class = name.rsplit_once('.').map_or("", |(_, class)| class);
    class.starts_with(char::is_uppercase) && !is_whole(class) && is_whole(&[class, rest].concat())
}

/// The same as [`glue`] for Dart's and Android's frames. `frame` is what follows the `#`.
fn numbered_glue(frame: &str, next: &str) -> Option<&'static str> {
    let is_open = frame.matches('(').count() > frame.matches(')').count();
    let word = next.split(' ').next()?;
    if frame.contains(" pc ") {
        let lacks_path = frame.split_whitespace().count() == 3;
        let is_set_off = word.starts_with('(') || (lacks_path && word.contains(['/', '.']));
        let is_rest = if is_open { next.contains(')') } else { word.contains(".so") };
        let is_frame = next.starts_with("at ") || next.contains(" pc ");
        return (!is_frame && (is_set_off || is_rest))
            .then_some(if is_set_off || frame.ends_with(',') { " " } else { "" });
    }
    match (is_open, frame.ends_with(')') || word != next) {
        (true, _) => (word.ends_with(')') && [frame, word].concat().contains("dart")).then_some(""),
        (false, false) => word.contains(".dart").then_some(" "),
        (false, true) => next.starts_with("closure> (").then_some(" "),
    }
}

/// The lines that a line was made of, if it holds several frames.
fn parted(line: &str, next: &str) -> Option<String> {
    const FRAME: &str = r"at\x20 [A-Za-z0-9_$<>/@-]+ \. [A-Za-z0-9_$.<>/@-]+ (?:\x20\+\x20[0-9]+)? \x20? \([^()]*\)
        | \#[0-9]+\x20+ (?: pc\x20 | [^\#()]+\((?:package|dart): )";
    static FRAMES: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?x){FRAME}")));
    static STARTS: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(
            r"(?x) (?: \x20[VDIWE]\x20 )? (?: [\x20\t] | \\[rnt] )*
            (?<start> {FRAME} | at\x20 (?:[a-z0-9_]+\.)+ [A-Z][A-Za-z0-9_$]*\.
                | Caused\x20by:?\x20 | Suppressed:\x20
                | \.\.\.\x20[0-9]+\x20more | Process:\x20 | backtrace: | Abort\x20message:
                | signal\x20[0-9]+\x20\( | pid:\x20[0-9] )
            | PID:\x20[0-9]+\x20 | \\n"
        ))
    });
    let count = FRAMES.find_iter(line).take(2).count();
    if count == 0 {
        return None;
    }
    // A message may quote a trace, and then the exception's own frames follow it.
    let is_message = line.contains(": ") && unquoted(next).trim_start().starts_with("at ");
    let goes_on = || line.contains(") Caused by") || line.contains(") ... ");
    let is_whole = || {
        let before = &line[..FRAMES.find(line).map_or(0, |frame| frame.start())];
        let after_dot = before.split_once('.').map_or("", |(_, rest)| rest);
        !after_dot.contains("Exception") && !after_dot.contains("Error")
    };
    let is_logged = || crate::paste::lines(line).any(|line| line.is_logged());
    if count == 1 && !goes_on() && (is_message || is_whole() || is_logged()) {
        return None;
    }
    let parted = STARTS.replace_all(line, |found: &Captures| match found.name("start") {
        Some(start) if found.get_match().start() > 0 => format!("\n{}", start.as_str()),
        Some(_) => found[0].to_owned(),
        None => format!("{}\n", found[0].trim_end_matches("\\n").trim_end()),
    });
    Some(parted.into_owned())
}
