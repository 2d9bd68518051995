//! The line that a Swift or Objective-C process prints as it dies.

use std::sync::LazyLock;

use regex::Regex;

use crate::paste::regex;

pub struct Trap<'a> {
    pub message: &'a str,
    /// The path and line that it names.
    pub place: Option<(&'a str, &'a str)>,
}

/// An NSException's name, and the start of its reason.
pub fn uncaught_exception(line: &str) -> Option<(&str, &str)> {
    static UNCAUGHT: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"due to uncaught exception ['‘"]([^'’"]+)['’"],?(?: reason:)? ?['‘]?(.*)$"#)
    });
    let (_, [name, reason]) = UNCAUGHT.captures(line)?.extract();
    Some((name, reason))
}

pub fn trap(line: &str) -> Option<Trap<'_>> {
    // The place comes first since Swift 5.4, and came last before.
    static TRAP: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) (?: (?<path> (?:^/[^:]*/)? [^\s:]+\.swift ) : (?<line>[0-9]+) :\x20 | ^ (?:\*\*\*\x20)? )
            (?<message> (?: [Ff]atal\x20error | [Pp]recondition\x20failed | [Aa]ssertion\x20failed
                | Swift\x20runtime\x20failure | Fatal\x20access\x20conflict\x20detected ) (?::.*?)?? )
            (?: :\x20file\x20 (?<old_path>[^,]+\.swift) ,\x20line\x20 (?<old_line>[0-9]+) )? [\x20*.]* $",
        )
    });
    let parts = TRAP.captures(line)?;
    let part = |name| parts.name(name).map(|part| part.as_str());
    let place = part("path").zip(part("line")).or(part("old_path").zip(part("old_line")));
    let message = part("message")?.trim_start_matches("Swift runtime failure: ");
    Some(Trap { message, place })
}
