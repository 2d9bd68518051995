//! Version numbers.

use crate::pattern;

/// Whether `text` names one version, and neither a range nor a moving target.
pub fn is_number(text: &str) -> bool {
    pattern!(r"^v?[0-9]+(?:[-._+]?[0-9A-Za-z]+)*$").is_match(text)
}

/// The smallest release after `version`. `None` if that is no version number.
///
/// | After | Comes |
/// |---|---|
/// | `1.2.3`, `1.2`, `1.2.3.4` | `1.2.4`, `1.2.1`, `1.2.3.5` |
/// | `1.3.0-SNAPSHOT` | `1.3.0` |
/// | `2.0.0-beta09`, `31.1.0-jre` | `2.0.0-beta10`, `31.1.1-jre` |
pub fn next_version(version: &str) -> Option<String> {
    if !is_number(version) {
        return None;
    }
    if let Some(release) = version.strip_suffix("-SNAPSHOT") {
        return Some(release.to_owned());
    }
    let (numbers, qualifier) =
        version.split_at(pattern!(r"^v?[0-9]+(?:\.[0-9]+)*").find(version)?.end());
    let preview =
        pattern!(r"(?i)^[-._]?(?:alpha|beta|rc|dev|preview|pre|eap|m)(?:[-._]?([0-9]+)|$)");
    Some(match preview.captures(qualifier).map(|found| found.get(1)) {
        Some(Some(count)) => {
            let (stage, rest) = qualifier.split_at(count.end());
            format!("{numbers}{}{rest}", counted_up(stage)?)
        }
        Some(None) => format!("{version}.1"),
        None if numbers.matches('.').count() == 1 => format!("{numbers}.1{qualifier}"),
        None => format!("{}{qualifier}", counted_up(numbers)?),
    })
}

/// With one added to the number at its end, which keeps its leading zeros.
fn counted_up(text: &str) -> Option<String> {
    let head = text.trim_end_matches(|sign: char| sign.is_ascii_digit());
    let digits = &text[head.len()..];
    let next = digits.parse::<u64>().ok()?.checked_add(1)?;
    Some(format!("{head}{next:0width$}", width = digits.len()))
}
