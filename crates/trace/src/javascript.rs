//! JavaScript's frames: `at total (src/cart.ts:12:5)` from Hermes and V8, and `total@1:40213` from
//! JavaScriptCore and React Native itself.

use crashlane_schema::Frame;

use crate::LONGEST_FRAME;

/// Stands for the file where a release build prints none.
const UNNAMED_BUNDLE: &str = "index.bundle";

/// The frame on a line. The engine's own frames, which have no place, give none. In a bundle, the
/// `offset` is the column.
pub fn frame(line: &str) -> Option<Frame> {
    if line.len() > LONGEST_FRAME {
        return None;
    }
    let (symbol, place) = match line.strip_prefix("at ") {
        Some(call) => match call.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((symbol, place)) => (symbol, place.trim_start_matches("address at ")),
            None => ("", call),
        },
        None => line.split_once('@').filter(|(symbol, _)| symbol.split(' ').count() <= 2)?,
    };
    let (path, line, column) = crate::position(place);
    // A development server's bundle has a query, and a release's lies in the device's folders.
    let path = path.split(['?', '&']).next()?.trim_end_matches('/');
    let file = match path.rsplit('/').next()? {
        "" if column.is_some() => UNNAMED_BUNDLE,
        name if is_bundle(name) => name,
        _ => path,
    };
    let symbol = symbol.trim().trim_start_matches("async ").trim_start_matches('.');
    (is_file(file) && line.is_some()).then(|| Frame {
        symbol: Some(symbol.to_owned()).filter(|symbol| !symbol.is_empty()),
        file: Some(file.to_owned()),
        line,
        offset: column.filter(|_| is_bundle(file)).map(u64::from),
        ..Frame::default()
    })
}

/// Whether a line is part of a JavaScript stack, though it may give no frame.
pub fn is_stack_line(line: &str) -> bool {
    let engine = ["(native)", "(<anonymous>)", "[native code]"];
    engine.iter().any(|ending| line.ends_with(ending)) || frame(line).is_some()
}

/// Whether lines in this file mean nothing without a source map.
pub fn is_bundle(file: &str) -> bool {
    [".bundle", ".jsbundle", ".hbc", "Bytecode.js"].iter().any(|ending| file.ends_with(ending))
}

pub(crate) fn is_file(file: &str) -> bool {
    let endings = [".js", ".jsx", ".ts", ".tsx", ".mjs", ".cjs"];
    is_bundle(file) || endings.iter().any(|ending| file.ends_with(ending))
}
