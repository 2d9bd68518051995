//! What follows a frame's number. The layouts differ in where the binary stands; all of them
//! print the call itself as `symbol + distance`, with its place in the source if that is known.

use std::sync::LazyLock;

use crashlane_schema::Frame;
use regex::Regex;

use super::{Call, UNKNOWN_LIBRARY};
use crate::paste::regex;

const SOURCE_FILE: &str = r"[^\s()]+\.(?:swift|mm?|cc?|cpp|cxx|h|hpp|rs|kt)\b|<compiler-generated>";

/// `lines` are the one frame's, without its number.
pub(super) fn parse(lines: &[&str]) -> Option<Call> {
    let text = joined(lines);
    in_debugger(&text)
        .or_else(|| in_columns(&text))
        .or_else(|| in_prose(&text))
        .or_else(|| in_cells(lines))
}

pub(super) fn joined(lines: &[&str]) -> String {
    let mut text = String::new();
    for line in lines {
        // Mail programs also break a line after the hyphen within a name.
        let is_mid_word =
            text.strip_suffix('-').is_some_and(|word| word.ends_with(char::is_alphanumeric));
        if !text.is_empty() && !is_mid_word {
            text.push(' ');
        }
        text.push_str(line);
    }
    text
}

/// Crash logs, the console and Crashlytics' downloads: `Shop  0x1f2c0 call`.
fn in_columns(text: &str) -> Option<Call> {
    let (at, _) = text.match_indices("0x").find(|(at, _)| text[..*at].ends_with([' ', '\t']))?;
    let library = Some(text[..at].trim()).filter(|name| is_library(name))?;
    let (digits, rest) = split_hex(&text[at + 2..]);
    let address = u64::from_str_radix(digits, 16).ok()?;
    let mut frame = call(rest.trim(), library, Some(address));
    // Crashlytics prints the distance from the load address here. True addresses are longer.
    if digits.len() < 8 && !rest.is_empty() {
        frame.offset = frame.offset.or(Some(address));
        return Some(Call { frame, address: None });
    }
    Some(Call { frame, address: Some(address) })
}

/// lldb: ``0x1f2c0 Shop`call``.
fn in_debugger(text: &str) -> Option<Call> {
    static ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| regex(r"\([\w$]+="));
    let (address, rest) = leading_address(text);
    let (library, rest) = rest.split_once('`').filter(|(name, _)| is_library(name))?;
    // A call in the usual columns may quote a name in backticks.
    if library.contains(" 0x") {
        return None;
    }
    // The function that was inlined into comes first, and has the next frame too.
    let rest = rest.trim_end_matches(" [inlined]");
    let mut frame = call(rest.rsplit(" [inlined] ").next()?, library, address);
    // The arguments' values are the user's data.
    if let Some(symbol) = &mut frame.symbol
        && let Some(arguments) = ARGUMENTS.find(symbol)
    {
        symbol.truncate(arguments.start());
    }
    Some(Call { frame, address })
}

/// Swift's backtracer, `[ra] 0x1f2c0 call in Shop at Cart.swift:12`, and a copy of Xcode's debug
/// navigator, `0x1f2c0 in call at Cart.swift:12`.
fn in_prose(text: &str) -> Option<Call> {
    static NOTES: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:\[[a-z]+\]\s+)*"));
    static BINARY: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(?<call>.+) in (?<library>[\w.+-]+)(?<place> at .+)?$"));
    let text = &text[NOTES.find(text)?.end()..];
    let (address, rest) = leading_address(text);
    let frame = if let Some(rest) = rest.strip_prefix("in ").or(rest.strip_prefix("(null) in ")) {
        let frame = call(rest.trim_end_matches(" ()"), UNKNOWN_LIBRARY, address);
        // Xcode has the source only of what it built.
        Frame { in_app: frame.file.is_some(), ..frame }
    } else if let Some(parts) = BINARY.captures(rest) {
        let place = parts.name("place").map(|place| place.as_str());
        let text = format!("{}{}", &parts["call"], place.or(address.map(|_| ""))?);
        call(&text, &parts["library"], address)
    } else {
        call(rest, UNKNOWN_LIBRARY, Some(address?))
    };
    Some(Call { frame, address })
}

/// A web page's table, without addresses: the binary, perhaps the place, and the call.
fn in_cells(lines: &[&str]) -> Option<Call> {
    static BORDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\t|  +| \| "));
    let cells = lines.iter().flat_map(|line| BORDER.split(line));
    // The names of the page's icons are copied with it.
    let is_icon = |cell: &str| cell.starts_with("keyboard_arrow_") || cell == "arrow_right";
    let mut cells: Vec<&str> = cells.map(|cell| cell.trim_matches([' ', '|'])).collect();
    cells.retain(|cell| !cell.is_empty() && !is_icon(cell));
    if let [only] = cells[..] {
        let is_call = |rest: &str| rest.contains(" + ") && !rest.contains("= ");
        let (library, rest) = only.split_once(' ').filter(|(_, rest)| is_call(rest))?;
        cells = vec![library, rest];
    }
    let (library, rest) = cells.split_first().filter(|(name, _)| is_library(name))?;
    let place = worded_place(rest.first()?);
    let text = joined(&rest[usize::from(place.is_some())..]);
    let mut frame = call(Some(&text).filter(|text| !text.is_empty())?, library, None);
    if let Some((path, line)) = place {
        locate(&mut frame, path, line);
    }
    Some(Call { frame, address: None })
}

/// `Cart.swift - Line 12` in any language: a file's name, a number and a word or two.
fn worded_place(cell: &str) -> Option<(&str, &str)> {
    static FILE: LazyLock<Regex> = LazyLock::new(|| regex(SOURCE_FILE));
    let file = FILE.find(cell)?;
    let around = [&cell[file.end()..], &cell[..file.start()]];
    if around.iter().any(|words| words.contains(['(', '+', '['])) {
        return None;
    }
    let mut numbers = around.iter().flat_map(|words| words.split(|c: char| !c.is_ascii_digit()));
    Some((file.as_str(), numbers.find(|digits| !digits.is_empty()).unwrap_or("")))
}

fn call(text: &str, library: &str, address: Option<u64>) -> Frame {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(
            r"(?x) (?: ^ | \s ) (?: \( ([^()]*?) : (-?[0-9]+) (?::[0-9]+)? \) | \( ({SOURCE_FILE}) () \)
            | at\x20 ([^:=]+) : ([0-9]+) (?::[0-9]+)? | at\x20 ((?:/[^:=]*?)?(?:{SOURCE_FILE})) () ) $"
        ))
    });
    // atos names the binary again. The line may have been cut within the place.
    static DISTANCE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?: \(in [^()]+\))?(?: \+(?: (?<bytes>[0-9]+)(?: \([^()]*)?)?)?$")
    });
    // KSCrash gives the symbol last.
    static RESOLVED: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\S+ \+ [0-9]+) \((.+)\)$"));
    static MISSING: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^[(（][\p{L}\p{M} ]+?(?: ([0-9a-fA-F]{32}))?[\p{L} ]*[)）]$"));

    let mut frame = Frame { library: Some(library.to_owned()), ..Frame::default() };
    let mut text = text.trim_start_matches("[inlined] ");
    while let Some(rest) =
        [" [inlined]", " [opt]", " [artificial]"].iter().find_map(|note| text.strip_suffix(note))
    {
        text = rest;
    }
    if let Some((whole, [path, line])) = PLACE.captures(text).map(|place| place.extract()) {
        locate(&mut frame, path, line);
        text = &text[..text.len() - whole.len()];
    }
    if let Some(missing) = MISSING.captures(text) {
        frame.library_id = missing.get(1).map(|id| id.as_str().to_ascii_lowercase());
        return frame;
    }
    let calls = RESOLVED.captures(text).map_or([text, ""], |calls| calls.extract().1);
    for text in calls.into_iter().filter(|text| !text.is_empty()) {
        let Some(distance) = DISTANCE.captures(text) else { continue };
        let name = &text[..text.len() - distance[0].len()];
        let bytes = distance.name("bytes").and_then(|bytes| bytes.as_str().parse().ok());
        if [library, "_mh_execute_header"].contains(&name) {
            frame.offset = bytes;
        } else if let (Some(base), "") = leading_address(name) {
            // In atos' output this is the instruction's own address.
            let is_base = bytes.is_some() && !text.contains(" (in ");
            let offset = address.map_or(bytes, |address| address.checked_sub(base));
            frame.offset = offset.filter(|_| is_base && base > 0);
        } else {
            frame.symbol = named(name).map(str::to_owned);
        }
    }
    frame
}

/// The symbol, unless it only stands in for one that was stripped.
pub fn named(symbol: &str) -> Option<&str> {
    let starts =
        ["<redacted", "<unknown", "<unavailable", "0x", "_hidden#", "__hidden#", "___lldb_unnamed"];
    let is_missing = ["", "???", "(null)", "_mh_execute_header"].contains(&symbol)
        || symbol.starts_with("(Missing")
        || starts.iter().any(|start| symbol.starts_with(start));
    (!is_missing).then_some(symbol)
}

/// The file without its folders, which are the build machine's. None for generated code.
pub fn file_name(path: &str) -> Option<&str> {
    path.rsplit('/').next().filter(|name| !["", "<compiler-generated>"].contains(name))
}

fn locate(frame: &mut Frame, path: &str, line: &str) {
    frame.file = file_name(path).map(str::to_owned);
    frame.line = line.parse().ok().filter(|&line| line > 0 && frame.file.is_some());
}

fn is_library(name: &str) -> bool {
    // Android's native frames have `pc` in this column.
    !["", "pc"].contains(&name)
        && !name.starts_with("0x")
        && name.chars().all(|c| c.is_alphanumeric() || " ._-+?&'!@".contains(c))
}

fn leading_address(text: &str) -> (Option<u64>, &str) {
    let Some((digits, rest)) = text.strip_prefix("0x").map(split_hex) else { return (None, text) };
    (u64::from_str_radix(digits, 16).ok(), rest.trim_start())
}

fn split_hex(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(text.len()))
}
