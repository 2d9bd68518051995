//! Dart's frames: `#2  Cart.total (package:shop/cart.dart:12:5)`.

use crashlane_schema::Frame;

use crate::LONGEST_FRAME;

/// The frame on a line: as the VM prints it, as `package:stack_trace` does, or, from a build
/// without debug information, as an address.
pub fn frame(line: &str) -> Option<Frame> {
    if line.len() > LONGEST_FRAME {
        return None;
    }
    let Some(numbered) = line.strip_prefix('#') else { return terse(line) };
    let rest = numbered.strip_prefix(|c: char| c.is_ascii_digit())?;
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = rest.strip_prefix([' ', '\t'])?.trim_start();
    // An editor's console prints the place without brackets.
    let unbracketed = || {
        rest.rsplit_once(' ')
            .filter(|_| !rest.contains('('))
            .and_then(|(symbol, place)| placed(symbol, place))
    };
    call(rest).or_else(unbracketed).or_else(|| stripped(rest))
}

/// `Cart.total (cart.dart:12)`, which is also how Crashlytics puts Dart in another's stack.
pub fn call(text: &str) -> Option<Frame> {
    let (symbol, place) = text.strip_suffix(')')?.rsplit_once('(')?;
    let symbol = symbol.split(" + ").next()?.trim();
    placed(symbol.trim_start_matches("(null)").trim_start_matches('.'), place)
}

/// `package:shop/cart.dart 12:5  Cart.total`.
fn terse(line: &str) -> Option<Frame> {
    let (file, rest) = line.split_once(' ').filter(|(file, _)| is_file(file))?;
    let (position, symbol) = rest.trim_start().split_once(' ')?;
    let line = position.split_once(':')?.0.parse().ok()?;
    Some(Frame { line: Some(line), ..placed(symbol.trim(), file)? })
}

/// `abs 007a1c4d2b virt 00002d2b _kDartIsolateSnapshotInstructions+0x112b`.
fn stripped(text: &str) -> Option<Frame> {
    let mut words = text.strip_prefix("abs ")?.split(' ');
    u64::from_str_radix(words.next()?, 16).ok()?;
    let offset = words.skip_while(|word| *word != "virt").nth(1);
    let offset = offset.and_then(|offset| u64::from_str_radix(offset, 16).ok());
    Some(Frame { offset, ..Frame::default() })
}

fn placed(symbol: &str, place: &str) -> Option<Frame> {
    let (file, line, _) = crate::position(place);
    let symbol = Some(symbol.to_owned()).filter(|symbol| !symbol.is_empty());
    is_file(file).then(|| Frame { symbol, file: Some(file.to_owned()), line, ..Frame::default() })
}

pub(crate) fn is_file(file: &str) -> bool {
    file.ends_with(".dart") || file.starts_with("dart:")
}

/// `shop` for `package:shop/cart.dart`.
pub fn package(file: &str) -> Option<&str> {
    Some(file.strip_prefix("package:")?.split_once('/')?.0)
}

/// A closure has the name of the function around it.
pub(crate) fn written_function(symbol: &str) -> &str {
    symbol.split(".<").next().unwrap_or(symbol)
}
