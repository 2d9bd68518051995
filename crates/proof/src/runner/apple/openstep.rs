//! The old property list format of `project.pbxproj`: JSON with other punctuation and fewer quotes.
//!
//! The `plist` crate reads an id made of digits as a number, and then refuses it as a key.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;

use crate::regex;

pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?s)//[^\n]*|/\*.*?(?:\*/|$)|"(?:[^"\\]|\\.)*"?|[{}();,=]|[^\s{}();,="]+"#)
    });
    let mut json = String::new();
    for token in TOKEN.find_iter(text.trim_start_matches('\u{feff}')).map(|it| it.as_str()) {
        match token {
            "{" => json.push('{'),
            "(" => json.push('['),
            "=" => json.push(':'),
            ";" | "," => json.push(','),
            "}" | ")" => {
                json.truncate(json.trim_end_matches(',').len());
                json.push(if token == "}" { '}' } else { ']' });
            }
            _ if token.starts_with("//") || token.starts_with("/*") => {}
            _ => json.push_str(&serde_json::to_string(&unquoted(token))?),
        }
    }
    serde_json::from_str(&json)
}

fn unquoted(token: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r#"\\(["\\])"#));
    let inner = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    ESCAPE.replace_all(inner.unwrap_or(token), "$1").into_owned()
}
