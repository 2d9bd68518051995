//! Keeping secrets out of text that is logged or stored, whoever has quoted them.

use std::{
    cmp::Reverse,
    env,
    sync::{LazyLock, PoisonError, RwLock},
};

use regex::Regex;

const ENDINGS: [&str; 4] = ["TOKEN", "KEY", "SECRET", "PASSWORD"];
/// A shorter value is a switch such as `1`, which would be found everywhere.
const SHORTEST: usize = 8;

/// Each value with its variable's name, the longest first, as one may hold another.
static KNOWN: LazyLock<RwLock<Vec<(String, String)>>> = LazyLock::new(|| {
    let mut known = Vec::new();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_secret = |name: &String| {
        let name = name.to_uppercase();
        name.contains("WEBHOOK") || ENDINGS.iter().any(|ending| name.ends_with(ending))
    };
    names.filter(is_secret).for_each(|name| add(&mut known, &name));
    RwLock::new(known)
});

/// `text` with each secret variable's name in place of its value, and no login in any URL.
pub fn without_secrets(text: &str) -> String {
    // A password may hold a slash that should have been escaped; a port is followed by one too.
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"://(?:[^\s/]*|[^\s/@:\[]*:[0-9]*[^\s/0-9][^\s@]*)@").expect("it is valid")
    });
    let mut text = text.to_owned();
    for (value, name) in KNOWN.read().unwrap_or_else(PoisonError::into_inner).iter() {
        if text.contains(value) {
            text = text.replace(value, &format!("[{name}]"));
        }
    }
    if text.contains('@') { LOGIN.replace_all(&text, "://").into_owned() } else { text }
}

/// The configuration says that this variable holds a secret, whatever it is called.
pub(crate) fn note_variable(name: &str) {
    add(&mut KNOWN.write().unwrap_or_else(PoisonError::into_inner), name);
}

fn add(known: &mut Vec<(String, String)>, name: &str) {
    // By the line, since a private key may be quoted in part.
    for line in env::var(name).unwrap_or_default().lines() {
        let entry = (line.trim().trim_matches(['"', '\'']).to_owned(), name.to_owned());
        if entry.0.len() >= SHORTEST && !entry.0.starts_with("-----") && !known.contains(&entry) {
            known.push(entry);
        }
    }
    known.sort_by_key(|(value, _)| Reverse(value.len()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_login_and_nothing_else() {
        for login in ["me:pw@", "token@", "me:p@w@", "me:4p/w@"] {
            let text = format!("see 'https://{login}example.com/a'");
            assert_eq!(without_secrets(&text), "see 'https://example.com/a'");
        }
        let plain = "http://example.com:8080/@scope and http://[::1]:80/@a of me@example.com";
        assert_eq!(without_secrets(plain), plain);
    }
}
