//! Calls in the tokens of a Swift file.

/// Each token, with how many brackets are open after it.
fn depths<'a>(tokens: &'a [&str]) -> impl Iterator<Item = (&'a str, i32)> {
    tokens.iter().scan(0, |depth, &token| {
        *depth += i32::from(matches!(token, "(" | "[" | "{"));
        *depth -= i32::from(matches!(token, ")" | "]" | "}"));
        Some((token, *depth))
    })
}

/// What lies between the bracket that starts `tokens` and its partner.
pub fn enclosed<'a, 'b>(tokens: &'a [&'b str]) -> &'a [&'b str] {
    &tokens[1..depths(tokens).position(|(_, depth)| depth == 0).unwrap_or(tokens.len())]
}

pub fn argument<'a, 'b>(mut call: &'a [&'b str], label: &str) -> &'a [&'b str] {
    loop {
        let end = depths(call).position(|found| found == (",", 0));
        match (&call[..end.unwrap_or(call.len())], end) {
            ([name, ":", value @ ..], _) if *name == label => return value,
            (_, Some(end)) => call = &call[end + 1..],
            (_, None) => return &[],
        }
    }
}

pub fn literal(token: &str) -> Option<&str> {
    token.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.contains('\\'))
}
