//! Phone, card and account numbers, as against sizes, indexes and dates.

use super::{Found, Rule, mask_if};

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
        Rule::new(r"\+[0-9]{1,3}(?:[ .-]?\(?[0-9]\)?){6,13}", |found| {
            mask_if(found.stands_alone() && digits(found) >= 8, "phone")
        }),
        Rule::new(r"[0-9]{4}[ -][0-9]{4,6}[ -][0-9]{4,5}(?:[ -][0-9]{1,4}){0,2}", |found| {
            mask_if(found.stands_alone() && digits(found) >= 14, "card")
        }),
        Rule::new(
            r"(?x) (?: \( [0-9]{2,5} \) \x20? | (?: 0[0-9]{1,4} | [0-9]{2,3} ) [\x20.-] ) [0-9]{3,4} [\x20.-] [0-9]{3,4}
            | 0[0-9]{1,4} [\x20/-] [0-9]{6,8} | 0[0-9] (?: [\x20.] [0-9]{2} ){4}",
            |found| mask_if(found.stands_alone() && digits(found) >= 10, "phone"),
        ),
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

fn digits(found: &Found) -> usize {
    found.text.bytes().filter(u8::is_ascii_digit).count()
}

/// A bare number this long may be anyone's. Its length is enough to reproduce an overflow.
fn long_number(found: &Found) -> Option<String> {
    let is_bound = |value: u128| BOUNDS.iter().any(|bound| bound.abs_diff(value) <= 16);
    let is_fraction = found
        .before
        .strip_suffix('.')
        .is_some_and(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
    let is_quantity = found.text.parse().is_ok_and(is_bound)
        || is_fraction
        || found.follows(QUANTITIES)
        || UNITS.iter().any(|unit| found.after.trim_start().starts_with(unit));
    mask_if(found.stands_alone() && !is_quantity, &format!("{} digits", found.text.len()))
}
