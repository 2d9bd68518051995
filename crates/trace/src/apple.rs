//! Backtraces of Apple's platforms: `3  Shop  0x1f2c0 Cart.total() + 44 (Cart.swift:12)`.
//!
//! Every kind of Apple report prints its frames this way. What stands above them differs, and
//! reading that is left to the caller.

use std::sync::LazyLock;

use crashlane_schema::{Frame, Stack};
use regex::Regex;

use crate::{
    MAX_BYTES, MAX_FRAMES, TooLarge,
    fold::fold,
    paste::{self, regex},
};

/// Swift's generic symbols run long, but not this long.
const LONGEST_LINE: usize = 8_000;

/// The frames of one thread or exception.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Backtrace {
    /// The paragraph above the frames, such as `Crashed: com.apple.main-thread`.
    pub heading: Vec<String>,
    /// It has no exception type, and a message only when a Swift trap gives its reason.
    pub stack: Stack,
    /// The [`paste::Line::number`] of the first frame.
    pub line: usize,
}

/// Every backtrace in a text, in order.
pub fn parse(text: &str) -> Result<Vec<Backtrace>, TooLarge> {
    if text.len() > MAX_BYTES {
        return Err(TooLarge::Bytes);
    }
    let text = paste::plain(text);
    let mut backtraces: Vec<Backtrace> = Vec::new();
    let mut paragraph = Vec::new();
    let (mut after_blank, mut last_index) = (false, None);
    let mut frames_left = MAX_FRAMES;
    for line in paste::lines(&text) {
        let words = line.unmarked();
        if let Some((index, frame)) = frame(words) {
            frames_left = frames_left.checked_sub(1).ok_or(TooLarge::Frames)?;
            let goes_on = paragraph.is_empty() && last_index.is_some_and(|last| last <= index);
            match backtraces.last_mut().filter(|_| goes_on) {
                Some(open) => open.stack.frames.push(frame),
                None => backtraces.push(Backtrace {
                    heading: paragraph.drain(..).map(str::to_owned).collect(),
                    stack: Stack { frames: vec![frame], ..Stack::default() },
                    line: line.number,
                }),
            }
            last_index = Some(index);
        } else if !words.is_empty() && !line.text.starts_with("```") {
            if after_blank {
                paragraph.clear();
            }
            paragraph.push(words);
        }
        after_blank = words.is_empty();
    }
    for Backtrace { stack, .. } in &mut backtraces {
        // An optimised Swift trap gives its reason as the name of a frame that does not exist.
        let top = stack.frames.first().and_then(|frame| frame.symbol.as_deref());
        if let Some(reason) = top.and_then(|name| name.strip_prefix("Swift runtime failure: ")) {
            stack.message = Some(reason.to_owned());
            stack.frames.remove(0);
        }
        let (frames, cycles) = fold(&stack.frames);
        (stack.frames, stack.cycles) = (frames.into_iter().cloned().collect(), cycles);
    }
    Ok(backtraces)
}

fn frame(line: &str) -> Option<(u32, Frame)> {
    let (index, rest) = line.split_once([' ', '\t']).filter(|_| line.len() <= LONGEST_LINE)?;
    let index = index.parse().ok()?;
    let (address, _) =
        rest.match_indices("0x").find(|(at, _)| rest[..*at].ends_with([' ', '\t']))?;
    let library = rest[..address].trim();
    let call = rest[address + 2..].trim_start_matches(|c: char| c.is_ascii_hexdigit()).trim();
    if library.is_empty() || !library.chars().all(|c| c.is_alphanumeric() || " ._-+?".contains(c)) {
        return None;
    }

    let call = call.trim_end_matches(" [inlined]");
    let (call, file, line) = match location(call) {
        Some((call, "<compiler-generated>", _)) => (call, None, None),
        Some((call, file, line)) => (call, Some(file.to_owned()), line),
        None => (call, None, None),
    };
    let symbol = match call.rsplit_once(" + ") {
        Some((symbol, offset)) if offset.bytes().all(|byte| byte.is_ascii_digit()) => symbol,
        _ => call,
    };
    let is_missing = ["", "<redacted>", library].contains(&symbol)
        || ["0x", "(Missing", "_hidden#", "__hidden#"].iter().any(|mark| symbol.starts_with(mark));
    let (symbol, library) = ((!is_missing).then(|| symbol.to_owned()), Some(library.to_owned()));
    Some((index, Frame { symbol, file, line, library, ..Frame::default() }))
}

/// Splits off a closing `(path/File.swift:12)`. The folders are the build machine's.
fn location(call: &str) -> Option<(&str, &str, Option<u32>)> {
    let (call, place) = call.strip_suffix(')')?.rsplit_once(" (")?;
    let (path, line) = place.split_once(':').unwrap_or((place, "0"));
    let line: u64 = line.split(':').next()?.parse().ok()?;
    let file = path.rsplit('/').next()?;
    let is_file = file == "<compiler-generated>"
        || file.rsplit_once('.').is_some_and(|(_, ending)| {
            ["swift", "m", "mm", "c", "cc", "cpp", "h", "hpp"].contains(&ending)
        });
    is_file.then_some((call, file, u32::try_from(line).ok().filter(|&line| line > 0)))
}

/// The function as written, seeing through closures, blocks and specialisations. None for a frame
/// that the compiler made up altogether.
pub fn written_function(symbol: &str) -> Option<&str> {
    static WRAPPED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^ (?: specialized\x20 | merged\x20 | @objc\x20 | partial\x20apply\x20for\x20
                | (?:implicit\x20)? closure\x20\#[0-9]+\x20in\x20 | __[0-9]+ )*
            (?<function> .+? ) (?: _block_invoke [_.0-9]* | \.cold\.[0-9]+ )? $",
        )
    });
    let function = WRAPPED.captures(symbol)?.name("function")?.as_str();
    let generated = ["thunk for ", "protocol witness ", "outlined ", "OUTLINED_"];
    (!generated.iter().any(|start| function.starts_with(start))).then_some(function)
}
