//! Stack trace grammars, one per platform, shared by crashlane's fetcher and proof.
//!
//! This crate turns text into stacks and does no I/O. It removes no personal data: messages come
//! out as they went in.

pub mod android;
pub mod apple;
pub mod dart;
mod fold;
pub mod javascript;
pub mod jvm;
mod language;
pub mod paste;
pub mod repair;
pub mod transport;

use crashlane_schema::{Frame, Stack};
pub use fold::folded;
pub use language::Language;

/// The longest text that is read.
pub const MAX_BYTES: usize = 256 << 20;
/// The most frames in one text, counting those that `... N more` stands for.
pub const MAX_FRAMES: usize = 500_000;
/// The most exceptions in one chain of causes.
pub const MAX_CAUSES: usize = 1_000;
/// The most levels of a JSON report. MetricKit takes two for each frame.
pub const MAX_NESTING: usize = 10_000;

/// C++ and Swift symbols run long, but a longer line than this is no frame.
const LONGEST_FRAME: usize = 8_000;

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

/// Counts a text's frames against [`MAX_FRAMES`].
#[derive(Default)]
pub struct FrameCount(usize);

impl FrameCount {
    pub fn add(&mut self, frames: usize) -> Result<(), TooLarge> {
        self.0 += frames;
        if self.0 > MAX_FRAMES { Err(TooLarge::Frames) } else { Ok(()) }
    }
}

/// Sets `in_app` on every frame, by whether one of the prefixes [`claims`] it.
pub fn mark_app_frames(stacks: &mut [Stack], prefixes: &[String]) {
    for frame in stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
        frame.in_app = prefixes.iter().any(|prefix| claims(prefix, frame));
    }
}

/// The function that a frame is in, as its author named it: the same whatever the line, the
/// numbering of lambdas or the compiler. None for generated code and for a missing symbol.
pub fn written_function(frame: &Frame) -> Option<String> {
    let symbol = frame.symbol.as_deref()?;
    match Language::of(frame) {
        Language::Jvm => {
            let symbol = jvm::Symbol::parse(symbol);
            (!symbol.is_synthetic()).then(|| symbol.to_string())
        }
        Language::Apple => {
            // Some reporters add the module and the result's type, and some drop the brackets.
            let function = apple::written_function(symbol)?;
            let own = frame.library.as_deref().and_then(|module| function.strip_prefix(module));
            let own = own.and_then(|name| name.strip_prefix('.')).filter(|name| name.contains('.'));
            let function = own.unwrap_or(function).split(" -> ").next()?;
            Some(function.trim_end_matches("()").to_owned())
        }
        Language::Ndk => android::written_function(symbol).map(str::to_owned),
        Language::Dart => Some(dart::written_function(symbol).to_owned()),
        // Most functions are anonymous, or named as in many other files.
        Language::JavaScript => {
            Some(format!("{} {symbol}", frame.file.as_deref()?.rsplit('/').next()?))
        }
    }
}

/// Whether a frame lies in a package, a class, a binary or a Dart package of this name.
pub fn claims(prefix: &str, frame: &Frame) -> bool {
    let prefix = prefix.trim();
    match Language::of(frame) {
        Language::Jvm => frame.symbol.as_deref().is_some_and(|name| jvm::is_within(name, prefix)),
        // `Shop` claims `Shop-Beta` and `Shop.debug.dylib`, but not `ShopifyKit`.
        Language::Apple | Language::Ndk => {
            let rest = frame.library.as_deref().and_then(|library| library.strip_prefix(prefix));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '.', ' ']))
        }
        Language::Dart => {
            let name = prefix.trim_start_matches("package:").trim_end_matches('/');
            frame.file.as_deref().and_then(dart::package) == Some(name)
        }
        Language::JavaScript => false,
    }
}

/// Splits `path:line:column`, of which the numbers may be missing.
fn position(place: &str) -> (&str, Option<u32>, Option<u32>) {
    fn numbered(text: &str) -> Option<(&str, u32)> {
        let (rest, number) = text.rsplit_once(':').unwrap_or(("", text));
        Some((rest, number.parse().ok()?))
    }
    match numbered(place).map(|(rest, last)| (rest, numbered(rest), last)) {
        Some((_, Some((path, line)), column)) => (path, Some(line), Some(column)),
        Some((path, None, line)) => (path, Some(line), None),
        None => (place, None, None),
    }
}
