//! Stack trace grammars, one per platform, shared by crashlane's fetcher and proof.
//!
//! This crate turns text into stacks and does no I/O. It removes no personal data: messages come
//! out as they went in.

pub mod apple;
mod fold;
pub mod jvm;
pub mod paste;

use crashlane_schema::{Frame, Stack};
pub use fold::folded;

/// The longest text that is read.
pub const MAX_BYTES: usize = 32 << 20;
/// The most frames in one text, counting those that `... N more` stands for.
pub const MAX_FRAMES: usize = 500_000;
/// The most exceptions in one chain of causes.
pub const MAX_CAUSES: usize = 1_000;
/// The most levels of a JSON report. MetricKit takes two for each frame.
pub const MAX_NESTING: usize = 10_000;

/// A text is past one of the stated limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    Bytes,
    #[error("it has more than {MAX_FRAMES} frames")]
    Frames,
    #[error("it has a chain of more than {MAX_CAUSES} exceptions")]
    Causes,
    #[error("its JSON nests more than {MAX_NESTING} levels deep")]
    Nesting,
}

/// Sets `in_app` on every frame. A prefix is a package, a class or the name of a binary.
pub fn mark_app_frames(stacks: &mut [Stack], prefixes: &[String]) {
    for frame in stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
        frame.in_app = prefixes.iter().any(|prefix| claims(prefix, frame));
    }
}

/// The function that a frame is in, as its author named it: the same whatever the line, the
/// numbering of lambdas or the compiler. None for generated code and for a missing symbol.
pub fn written_function(frame: &Frame) -> Option<String> {
    let symbol = frame.symbol.as_deref()?;
    if frame.library.is_some() {
        return apple::written_function(symbol).map(str::to_owned);
    }
    let symbol = jvm::Symbol::parse(symbol);
    (!symbol.is_synthetic()).then(|| symbol.to_string())
}

fn claims(prefix: &str, frame: &Frame) -> bool {
    match (&frame.library, &frame.symbol) {
        // `Shop` claims `Shop-Beta` and `Shop.debug.dylib`, but not `ShopifyKit`.
        (Some(library), _) => library
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '.', ' '])),
        (None, Some(symbol)) => jvm::is_within(symbol, prefix),
        (None, None) => false,
    }
}
