//! Backtraces of Apple's platforms: `3  Shop  0x1f2c0 Cart.total() + 44 (Cart.swift:12)`.
//!
//! Every kind of Apple report prints its frames much this way. What stands between them differs,
//! and reading that is left to the caller.

mod frame;
mod last_words;
mod reader;

use std::sync::LazyLock;

use crashlane_schema::{Frame, Stack};
use regex::Regex;

pub use self::{
    frame::{file_name, named},
    last_words::{Trap, trap, uncaught_exception},
    reader::pieces,
};
use crate::{fold::fold, paste::regex};

/// What Apple prints for a binary that it cannot name. A frame without a library would pass for
/// Java's.
pub const UNKNOWN_LIBRARY: &str = "???";

/// A frame, with what the report's list of binaries needs in order to complete it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub frame: Frame,
    /// In the process's memory.
    pub address: Option<u64>,
}

/// A line of a report, or the several lines of one frame.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece<'a> {
    /// A frame, and the number that it has in its backtrace.
    Call(u32, Call),
    /// Any other line, without Markdown's marks. It may be empty.
    Words(&'a str),
}

/// The frames as a stack, with recursion folded. It has a message only when a Swift trap gives
/// its reason.
pub fn stack(mut frames: &[Frame]) -> Stack {
    // An optimised Swift trap gives its reason as the name of a frame that does not exist.
    let top = frames.first().and_then(|frame| frame.symbol.as_deref());
    let reason = top.and_then(|name| name.strip_prefix("Swift runtime failure: "));
    if reason.is_some() {
        frames = &frames[1..];
    }
    let (frames, cycles) = fold(frames);
    let frames = frames.into_iter().cloned().collect();
    Stack { message: reason.map(str::to_owned), frames, cycles, ..Stack::default() }
}

/// The function as written, seeing through closures, blocks and specialisations. None for a frame
/// that the compiler made up altogether.
pub fn written_function(symbol: &str) -> Option<&str> {
    static WRAPPED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^ (?: specialized\x20 | merged\x20 | @objc\x20 | partial\x20apply\x20for\x20
                | (?:implicit\x20)? closure\x20\#[0-9]+\x20 (?:\(.*?\x20)?? in\x20 | __[0-9]+ )*
            (?<function> .+? ) (?: _block_invoke [_.0-9]* | \.cold\.[0-9]+ )? $",
        )
    });
    let function = WRAPPED.captures(symbol)?.name("function")?.as_str();
    let generated = ["thunk for ", "protocol witness ", "outlined ", "OUTLINED_"];
    (!generated.iter().any(|start| function.starts_with(start))).then_some(function)
}
