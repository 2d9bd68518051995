//! Phone, card and account numbers, as against sizes, indexes and dates.

use std::sync::LazyLock;

use regex::Regex;

use super::{Found, Rule, mask, mask_if};

const QUANTITIES: &[&str] = &[
    "index",
    "length",
    "size",
    "count",
    "offset",
    "position",
    "capacity",
    "limit",
    "footprint",
    "time",
    "timestamp",
    "millis",
    "resource id",
];
const UNITS: [&str; 5] = ["byte", "free byte", "ms", "ns", "millis"];
/// Where integers overflow.
const BOUNDS: [u128; 4] = [1 << 31, 1 << 32, 1 << 63, 1 << 64];

pub(super) fn rules() -> Vec<Rule> {
    vec![
        Rule::new(r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[0-9]{1,3})?", |found| {
            mask_if(found.stands_alone() && digits(found) >= 12, "account")
        }),
        Rule::new(&written(r"[+＋] D{1,3} (?: S{0,3} D ){6,14}"), |found| {
            mask_if(found.stands_alone() && digits(found) >= 8, "phone")
        }),
        Rule::new(&written(r"D{4} G D{4,6} G D{4,5} (?: G D{1,4} ){0,2}"), |found| {
            mask_if(found.stands_alone() && digits(found) >= 13, "card")
        }),
        // An area code in brackets, or after the 0 that most countries dial first.
        Rule::new(
            &written(
                r"(?: (?: D{1,4} G? )? [(（] D{2,5} [)）] G? D | [0０]{1,2} [1-9１-９] D{0,4} (?: G | / ) D{2} )
                (?: G? D ){3,10}",
            ),
            |found| mask_if(is_phone(found) && digits(found) >= 9, "phone"),
        ),
        Rule::new(
            &written(
                r"(?: 1 G )? D{2,3} G D{3,4} G D{3,4} | [6-9] D{4} G D{5} | [6-9] D{2} (?: G D{2} ){3}",
            ),
            |found| mask_if(is_phone(found) && digits(found) >= 9, "phone"),
        ),
        Rule::new(r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}", |_| mask("id")),
        Rule::new(r"-?[0-9]{1,2}\.[0-9]{3,}, ?-?[0-9]{1,3}\.[0-9]{3,}", |found| {
            let places =
                ["gps", "fused", "network", "lng", "location", "coordinate", "coordinates"];
            mask_if(found.follows(&places), "personal")
        }),
        Rule::new(r"[0-9]{3}-[0-9]{2}-[0-9]{4}", |found| mask_if(found.stands_alone(), "id")),
        Rule::new(
            r"(?i-u:phone|tel|mobile)(?: number)?[: ]+(?<it>[0-9][0-9 -]{5,}[0-9])",
            |found| mask_if(found.stands_alone(), "phone"),
        ),
        Rule::new(r"(?i-u:user|account|customer|member)s?[ /#]+(?<it>[0-9]{4,})", |found| {
            mask_if(found.stands_alone(), "id")
        }),
        Rule::new(r"[0-9]{10,}", long_number),
    ]
}

/// A pattern in which `D` is a digit and `G` the gap between two groups, as any keyboard types
/// them, and `S` is a gap, a bracket or a slash.
fn written(pattern: &str) -> String {
    let pattern = pattern.replace('S', "(?:G|[()（）/])").replace('G', r"[\x20.\-‐-–−－ー]");
    format!("(?x){}", pattern.replace('D', "[0-9０-９]"))
}

fn digits(found: &Found) -> usize {
    found.text.chars().filter(|c| c.is_numeric()).count()
}

/// Dates, versions, decimals and amounts are groups of digits too.
fn is_phone(found: &Found) -> bool {
    static OTHER: LazyLock<Regex> = LazyLock::new(|| {
        crate::regex(
            r"(?x) ^ (?: [0-9]{2} [\x20./-] ){1,2} (?:19|20) [0-9]{2} \x20 [0-9]{1,2} (?:$|[.-])
            | ^ [0-9]{2} [\x20./-] [0-3][0-9] [\x20./-] (?:19|20) [0-9]{2} (?:$|\x20)
            | ^ [1-9][0-9]{2} (?: [\x20.] [0-9]{3} ){2} $ | ^ [0-9]+ \. [0-9]+ $",
        )
    });
    let mut before = found.before.chars().rev();
    let goes_on = before.next().is_some_and(|c| "-.:/".contains(c))
        && before.next().is_some_and(|c| c.is_ascii_digit())
        && digits(found) < 10;
    found.stands_alone() && !goes_on && !OTHER.is_match(found.text)
}

/// Android's are `0x7f`, a small type and an entry, and are often printed in decimal.
fn is_resource_id(value: u128) -> bool {
    (0x7f01..=0x7f1f).contains(&(value >> 16)) && value & 0xffff < 0x4000
}

/// A bare number this long may be anyone's. Its length is enough to reproduce an overflow.
fn long_number(found: &Found) -> Option<String> {
    let is_bound = |value: u128| BOUNDS.iter().any(|bound| bound.abs_diff(value) <= 16);
    let is_fraction = found
        .before
        .strip_suffix('.')
        .is_some_and(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
    let is_quantity =
        found.text.parse().is_ok_and(|value| is_bound(value) || is_resource_id(value))
            || is_fraction
            || found.follows(QUANTITIES)
            || UNITS.iter().any(|unit| found.after.trim_start().starts_with(unit));
    mask_if(found.stands_alone() && !is_quantity, &format!("{} digits", found.text.len()))
}
