//! Credentials and identifiers, known by their label or by their shape.

use super::{Found, Rule, mask, mask_if};

const PASSWORDS: &str = "pass(?:word|wd|phrase|code)|pwd|secret(?:_?key)?|credentials?";
const TOKENS: &str = "token|(?:api|access|private|auth|license)[_ -]?key|signature|session\
                      |(?:session|user|account|customer|member|device|android|installation\
                      |advertising)[_ -]?id|user[_-]?name|login|imei|serial|iban|ssn|cvv|otp";
const PEOPLE: &str = "(?:first|last|full|display|given|family|nick|sur)?_?name|(?:e-?mail|phone\
                      |mobile|card)_?(?:number|address)?|address|street|(?:zip|postal|post)_?code\
                      |birth_?(?:day|date)|lat|latitude|lng|lon|longitude|user|pin";

/// A quoted value, which may be cut short, or may be JSON inside another string.
const QUOTED: &str = r#"Optional\("[^"\n]*"\)|\\"[^"\n]*"?|"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?"#;

pub(super) fn rules() -> Vec<Rule> {
    let labelled = |keys: &str, separator: &str, bare: &str| {
        format!(r#"(?<key>(?i-u:{keys})){separator}(?<it>{QUOTED}|{bare})"#)
    };
    let any_separator = r#"(?:\\?["'])? *(?<separator>=>|[=:]) *"#;
    vec![
        Rule::new(r"(?s)-----BEGIN [A-Z ]+-----.*?(?:-----END [A-Z ]+-----|$)", |_| mask("secret")),
        Rule::new(&labelled("authorization|cookie", any_separator, r"[^\n]+"), secret),
        Rule::new(r"(?i-u:bearer|basic) +(?<it>[A-Za-z0-9._~+/=-]{6,})", |found| {
            let mut rest = found.text.trim_end_matches('.').chars().skip(1);
            mask_if(rest.any(|c| !c.is_ascii_lowercase()), "secret")
        }),
        Rule::new(r"eyJ[A-Za-z0-9_=-]{8,}(?:\.[A-Za-z0-9_=-]+)*", |_| mask("secret")),
        Rule::new(&labelled(PASSWORDS, any_separator, r"\S*[^\s,;)}]"), secret),
        Rule::new(&labelled(r"\bauth", "=", r"[^\s,;&)}\]]+"), secret),
        Rule::new(&labelled(TOKENS, any_separator, r"[^\s,;&)}\]]+"), |found| {
            // A parser's `Unexpected token: }` is what debugging needs.
            let is_syntax = found.group("separator") == ":"
                && ["token", "signature", "session"].contains(&&*found.group("key").to_lowercase())
                && !found.groups[0].contains('"')
                && found.text.len() < 8;
            secret(found).filter(|_| !is_syntax)
        }),
        Rule::new(&format!(r"<(?i-u:{PASSWORDS}|{TOKENS}|{PEOPLE})>(?<it>[^<\n]+)</"), secret),
        // As a data class or JSON prints a field. In prose, `name: x` is seldom a person's.
        Rule::new(
            &labelled(
                &format!(r"(?:\b|_)(?:{PEOPLE})"),
                r#"(?: ?= ?|\\?" ?: ?)"#,
                r"[^\n,;&)}\]]+",
            ),
            personal,
        ),
        // As Swift does.
        Rule::new(&format!(r"\b(?i-u:{PEOPLE}): (?<it>{QUOTED})"), personal),
        Rule::new(r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}", |_| mask("id")),
        Rule::new(
            r"(?x) (?: AKIA | ASIA | AIza | gh[pousr]_ | github_pat_ | glpat- | xox[a-z]- | ya29\.
                | sk- | [spr]k_(?:live|test)_ ) [A-Za-z0-9_-]{12,}",
            |found| mask_if(found.stands_alone(), "secret"),
        ),
        Rule::new(r"[0-9A-Fa-f]{16,}", |found| {
            let has_letter = found.text.contains(|c: char| c.is_ascii_alphabetic());
            mask_if(has_letter && found.stands_alone(), "id")
        }),
        // Base64 may hold slashes, as a path does, but far more capitals.
        Rule::new(r"[A-Za-z0-9+/]{32,}=*", |found| {
            let tenths =
                |is: fn(&u8) -> bool| found.text.bytes().filter(is).count() * 10 / found.text.len();
            let is_mixed =
                tenths(u8::is_ascii_uppercase) >= 3 && tenths(u8::is_ascii_lowercase) >= 2;
            mask_if(is_mixed && !is_path(found.text) && !is_mangled(found), "secret")
        }),
        Rule::new(r"[A-Za-z0-9_+-]{16,}=*", |found| {
            let is_random = found.text.split(['_', '+', '-', '=']).any(looks_random);
            mask_if(is_random && !is_mangled(found), "secret")
        }),
    ]
}

fn secret(found: &Found) -> Option<String> {
    // `-[Auth setToken:forUser:]`, `signIn(token:completion:)`, and a JVM method's signature.
    let labels = found.text.trim_end_matches([']', ')', ':']);
    let is_selector = found.before.ends_with(':')
        && found.text[labels.len()..].starts_with(':')
        && labels.chars().all(|c| c.is_ascii_alphabetic() || "_:".contains(c));
    let is_signature = found.text.starts_with('(') && found.follows(&["signature"]);
    mask_if(has_value(found) && !is_selector && !is_signature, "secret")
}

fn personal(found: &Found) -> Option<String> {
    // Room prints the schema that it expected.
    let is_schema = found.follows(&["Column{name", "TableInfo{name", "Index{name"]);
    mask_if(has_value(found) && !is_schema, "personal")
}

/// A path's letters make words, which those of Base64 seldom do.
fn is_path(text: &str) -> bool {
    let runs = || text.split(|c: char| !c.is_ascii_lowercase()).map(str::len);
    text.contains('/')
        && !text.contains(['+', '='])
        && text.bytes().filter(u8::is_ascii_digit).count() <= 2
        && runs().filter(|&len| len >= 3).sum::<usize>() * 10 >= runs().sum::<usize>() * 6
}

/// A Swift or C++ symbol.
fn is_mangled(found: &Found) -> bool {
    let is_swift = found.before.ends_with('$')
        && found.text.starts_with(['s', 'S'])
        && matches!(found.word_before(), "$" | "_$");
    let is_cpp = found.text.starts_with("_ZN")
        || (found.before.ends_with('_') && found.text.starts_with("ZN"));
    is_swift || is_cpp
}

/// That a value was missing is often the very cause of the crash.
fn has_value(found: &Found) -> bool {
    let value = found.text.trim_matches(['"', '\'', '\\', ' ']);
    let is_mask = value.starts_with('<') && value.find('>') == Some(value.len() - 1);
    // SQL's placeholders.
    let is_placeholder = value.split(' ').next() == Some("?")
        || (found.text.starts_with(':') && found.before.ends_with("= "));
    !is_mask && !is_placeholder && !["", "null", "nil", "true", "false"].contains(&value)
}

/// Names change between digits and letters, or between cases, far less often than keys do.
fn looks_random(word: &str) -> bool {
    let pairs = || word.as_bytes().windows(2);
    let numbers = pairs().filter(|pair| pair[0].is_ascii_digit() && !pair[1].is_ascii_digit());
    let humps = pairs().filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let (numbers, humps) = (numbers.count(), humps.count());
    let lower_case = word.bytes().filter(u8::is_ascii_lowercase).count();
    let is_pointer = word.starts_with("0x") && word.len() <= 18;
    let is_wordy = lower_case * 10 > word.len() * 7 && humps > 0;
    word.len() >= 16
        && !is_pointer
        && (numbers >= if is_wordy { 4 } else { 3 }
            || (!is_wordy && (numbers + humps) * 5 >= word.len()))
}
