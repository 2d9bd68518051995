//! The values that text and JSON reports have in common.

use std::sync::LazyLock;

use crashlane_schema::Release;
use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::regex;

/// Of a reason or an explanation. More would be cut from the message anyway.
pub(super) const MOST_LINES: usize = 40;

/// A JSON string that is not blank.
pub(super) fn string(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// The text, if it has the shape of an id, a version or a model.
pub(super) fn word(text: &str) -> Option<String> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "._-+,".contains(c);
    (text.len() <= 100 && text.contains(char::is_alphanumeric) && text.chars().all(is_part))
        .then(|| text.to_owned())
}

/// An incident's or device's id. Reporters and people put zeros or a word where they withhold it.
pub(super) fn id(text: &str) -> Option<String> {
    word(text).filter(|id| id.contains(|c| matches!(c, '1'..='9'))).map(|id| id.to_uppercase())
}

pub(super) fn release(version: &str, build: Option<&str>) -> Option<Release> {
    let version = word(version).filter(|word| word.contains(|c: char| c.is_ascii_digit()))?;
    Some(Release { version, build: build.and_then(word) })
}

/// `iOS 17.1.2` for `iPhone OS 17.1.2 (21B101)`.
pub(super) fn system(text: &str) -> Option<String> {
    static SYSTEM: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^([A-Za-z ]{0,10}OS(?: X)?) ([0-9][0-9.]{0,10})"));
    let (_, [name, version]) = SYSTEM.captures(text)?.extract();
    let name = match name {
        "iPhone OS" => "iOS",
        "Mac OS X" => "macOS",
        other => other,
    };
    Some(format!("{name} {version}"))
}

/// `2026-04-12 21:39:30.7209 +0200`, or RFC 3339. MetricKit may leave out the zone.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    let with_zone = |text: &str| Timestamp::strptime("%F %T%.f %z", text).ok();
    text.parse().ok().or_else(|| with_zone(text)).or_else(|| with_zone(&format!("{text} +0000")))
}

/// The number that both Darwin and Linux give each signal, and Darwin's for `SIGBUS`.
pub(super) fn signal(number: u64) -> Option<&'static str> {
    Some(match number {
        4 => "SIGILL",
        5 => "SIGTRAP",
        6 => "SIGABRT",
        7 | 10 => "SIGBUS",
        8 => "SIGFPE",
        9 => "SIGKILL",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        _ => return None,
    })
}

/// Splits off the Mach exception or signal that starts the text.
pub(super) fn fault(text: &str) -> Option<(&str, &str)> {
    static FAULT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"^(?:signal )?(EXC_[A-Z_]+|SIG(?:ILL|TRAP|ABRT|BUS|FPE|KILL|SEGV|SYS|PIPE|TERM|QUIT))\b[: ]*(.*)$",
        )
    });
    FAULT.captures(text).map(|parts| parts.extract().1.into())
}

/// Termination codes are known by their hexadecimal spelling, such as `0x8badf00d`, but newer
/// systems print them in decimal.
pub(super) fn with_hex_code(text: &str) -> String {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^((?:Namespace )?[A-Z_]+,?(?: Code)? )([0-9]{6,10})\b"));
    let in_hex = |parts: &Captures| match parts[2].parse::<u64>() {
        Ok(code) => format!("{}{code:#x}", &parts[1]),
        Err(_) => parts[0].to_owned(),
    };
    CODE.replace(text, in_hex).into_owned()
}

/// A JSON array's items; none for anything else.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
