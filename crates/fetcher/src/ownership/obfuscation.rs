//! Whether a crash's frames need a mapping file, a dSYM or a source map.

use crashlane_checkout::file_stem;
use crashlane_schema::{Frame, Stack};
use crashlane_trace::{
    Language, javascript,
    jvm::{self, Symbol},
};

use super::frames;
use crate::libraries::is_sdk;

/// Libraries that R8 compiles with the app, and whose every file opens with a licence.
const BUNDLED: [&str; 6] =
    ["androidx", "android.support", "kotlin", "kotlinx", "okhttp3", "retrofit2"];
const LICENCE_LINES: u32 = 12;

pub fn is_symbolicated(stacks: &[Stack]) -> bool {
    unreadable_frames(stacks).next().is_none()
}

/// The app's frames that need symbols. Where no frame is known to be the app's, any that is not a
/// well-known library's may be.
pub fn unreadable_frames(stacks: &[Stack]) -> impl Iterator<Item = &Frame> {
    let has_app_frame = frames(stacks).any(|frame| frame.in_app);
    let is_renumbered = has_app_frame && is_renumbered(stacks);
    let may_be_app = move |frame: &&Frame| match Language::of(frame) {
        // A bundle holds the app and its libraries alike.
        Language::JavaScript => true,
        // An Android frame's folder has settled whose it is.
        Language::Ndk => frame.in_app,
        _ => frame.in_app || !(has_app_frame || is_sdk(frame)),
    };
    frames(stacks).filter(may_be_app).filter(move |frame| is_renumbered || is_obfuscated(frame))
}

/// R8 moves the app's classes and its libraries' into the same short packages.
pub fn was_moved(symbol: &Symbol, frame: &Frame) -> bool {
    symbol.package.split('.').all(is_minified) && is_obfuscated(frame)
}

pub fn is_obfuscated(frame: &Frame) -> bool {
    let file = frame.file.as_deref().unwrap_or_default();
    match (Language::of(frame), frame.symbol.as_deref()) {
        (Language::JavaScript, _) => javascript::is_bundle(file),
        (_, None) => frame.line.is_none(),
        (Language::Jvm, Some(symbol)) => {
            let Symbol { outer_class: class, method, .. } = Symbol::parse(symbol);
            let is_renamed = is_minified(&class) || (class.len() <= 2 && method.len() <= 2);
            ["SourceFile", "PG", "ProGuard"].contains(&file)
                || file.starts_with("r8-map-id-")
                || (is_renamed && file_stem(file) != class)
        }
        _ => false,
    }
}

pub(super) fn is_minified(name: &str) -> bool {
    name.len() <= 3 && !name.starts_with(char::is_uppercase)
}

/// R8 counts each method's lines from 1, even where it keeps every name. It shows in libraries,
/// whose frames then point into their licences.
pub fn is_renumbered(stacks: &[Stack]) -> bool {
    let is_bundled = |frame: &&Frame| {
        let symbol = frame.symbol.as_deref().unwrap_or_default();
        BUNDLED.iter().any(|package| jvm::is_within(symbol, package))
            && !Symbol::parse(symbol).is_synthetic()
    };
    let lines: Vec<u32> =
        frames(stacks).filter(is_bundled).filter_map(|frame| frame.line).collect();
    let impossible = lines.iter().filter(|&&line| line <= LICENCE_LINES).count();
    let is_small = |frame: &Frame| frame.line.is_none_or(|line| line <= 4 * LICENCE_LINES);
    impossible >= 3
        && 2 * impossible >= lines.len()
        && frames(stacks).filter(|frame| frame.in_app).all(is_small)
}
