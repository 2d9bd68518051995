//! Finds the lines of each frame: a web page spreads one over several, and a mail program wraps it.

use std::{collections::VecDeque, sync::LazyLock};

use regex::Regex;

use super::{Call, Piece, frame};
use crate::{
    LONGEST_FRAME, MAX_BYTES, MAX_FRAMES, TooLarge,
    paste::{self, Line, regex},
};

const MOST_LINES_IN_FRAME: usize = 24;

/// The pieces of a [`paste::plain`] text, each with the [`Line::number`] at which it starts.
pub fn pieces(text: &str) -> impl Iterator<Item = Result<(usize, Piece<'_>), TooLarge>> {
    let mut reader = Reader { lines: paste::lines(text), ahead: VecDeque::new(), last: None };
    let (mut frames, mut unnumbered) = (0, 0);
    std::iter::from_fn(move || {
        let line = reader.ahead.pop_front().or_else(|| reader.lines.next())?;
        let call = numbered(line.text).and_then(|(index, rest)| {
            reader.call(index, rest).map(|call| Piece::Call(index, call))
        });
        let bare = call.is_none().then(|| without_number(line.text)).flatten();
        let index = unnumbered;
        unnumbered = if bare.is_some() { index + 1 } else { 0 };
        let call = call.or(bare.map(|call| Piece::Call(index, call)));
        frames += usize::from(call.is_some());
        Some(match call {
            _ if text.len() > MAX_BYTES => Err(TooLarge::Bytes),
            _ if frames > MAX_FRAMES => Err(TooLarge::Frames),
            call => Ok((line.number, call.unwrap_or(Piece::Words(line.unmarked())))),
        })
    })
}

struct Reader<'a, I> {
    lines: I,
    ahead: VecDeque<Line<'a>>,
    /// The last frame's number.
    last: Option<u32>,
}

impl<'a, I: Iterator<Item = Line<'a>>> Reader<'a, I> {
    fn peek(&mut self, at: usize) -> Option<&'a str> {
        let missing = (at + 1).saturating_sub(self.ahead.len());
        self.ahead.extend(self.lines.by_ref().take(missing));
        self.ahead.get(at).map(|line| line.text.trim_end_matches('`'))
    }

    /// The frame that starts with `first`. The lines that continue it are consumed.
    fn call(&mut self, index: u32, first: &'a str) -> Option<Call> {
        static TAIL: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:\(\S|\[inlined\]|in\b|at\b)"));
        static HEADING: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"^(?:\)|\(lldb\)|-> |\[\w+\] [^0]|[*# ]*(?:[Tt]hread[ :]|[A-Z][\w -]+:(?: |$)))")
        });
        // Only a web page leaves empty lines within a frame, and it shows no addresses.
        let is_spaced = !first.contains("0x");
        let mut lines = vec![first];
        // How many lines ahead each of `lines` takes, and how many of them end the frame.
        let mut taken = vec![0];
        let mut whole = is_whole(first).then_some(1);
        let mut size = first.len();
        for at in 0..MOST_LINES_IN_FRAME {
            let Some(next) = self.peek(at) else { break };
            if next.is_empty() && is_spaced && whole.is_none() {
                continue;
            }
            let awaits_number = lines.last().is_some_and(|last| last.ends_with('+'));
            if let Some((following, _)) = numbered(next).filter(|_| !awaits_number) {
                if index.checked_add(1) == Some(following) {
                    whole = Some(lines.len());
                }
                break;
            }
            size += next.len();
            let has_ended = whole == Some(lines.len()) && !TAIL.is_match(next);
            if has_ended || next.is_empty() || size > LONGEST_FRAME || HEADING.is_match(next) {
                break;
            }
            lines.push(next);
            taken.push(at + 1);
            if is_whole(&frame::joined(&lines[lines.len() - 2..])) {
                whole = Some(lines.len());
            }
        }
        // With no sign of where it ends, it is the fewest lines that make a frame.
        let mut lengths = whole.into_iter().chain(1..=lines.len().min(4));
        let (len, call) = lengths.find_map(|len| Some((len, frame::parse(&lines[..len])?)))?;
        // Debuggers list numbered lines of source between frames.
        let skips = self.last.is_some_and(|last| index.saturating_sub(last) > 1);
        let is_placed = call.address.is_some() || call.frame.offset.is_some();
        if skips && !is_placed && !is_whole(lines[len - 1]) {
            return None;
        }
        self.last = Some(index);
        self.ahead.drain(..taken[len - 1]);
        Some(call)
    }
}

/// Sentry prints the usual columns without the first.
fn without_number(line: &str) -> Option<Call> {
    static COLUMNS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^[A-Za-z][A-Za-z0-9_.+-]*  +0x[0-9a-f]{8,}  +[^0-9 ]"));
    (line.len() <= LONGEST_FRAME && COLUMNS.is_match(line)).then(|| frame::parse(&[line]))?
}

/// Whether the text ends as a frame does: in a distance or a place.
fn is_whole(text: &str) -> bool {
    static END: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?:\+ [0-9]+\)?|[^:]:-?[0-9]+\)?|\[(?:inlined|opt)\])$"));
    END.is_match(text)
}

/// Splits off the `3`, `#3` or `frame #3:` that starts a frame.
fn numbered(line: &str) -> Option<(u32, &str)> {
    let line = line.trim_matches('`').trim_start_matches(['*', '|', ' ']);
    let marked = line.strip_prefix("frame #").or(line.strip_prefix('#'));
    // Kotlin/Native puts `at` before the number.
    let kotlins = line.strip_prefix("at ").filter(|rest| rest.contains(" 0x"));
    let text = marked.or(kotlins).unwrap_or(line);
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let rest = rest.strip_prefix(':').filter(|_| marked.is_some()).unwrap_or(rest);
    let stands_alone = rest.is_empty() || rest.starts_with([' ', '\t']);
    let rest = rest.trim_start();
    // A wrapped line may start in the middle of `closure #1 in`.
    let is_frame = !line.starts_with('#') || rest.starts_with("0x") || rest.starts_with("(null)");
    (stands_alone && is_frame && line.len() <= LONGEST_FRAME)
        .then_some((digits.parse().ok()?, rest))
}
