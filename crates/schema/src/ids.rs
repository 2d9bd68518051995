//! Identifiers. They end up in branch names, paths and commands, so each is checked when parsed.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidId {
    text: String,
    expected: &'static str,
}

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                if $is_valid(&text) {
                    Ok(Self(text))
                } else {
                    Err(InvalidId { text, expected: $expected })
                }
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

identifier!(
    /// An app's key in `crashlane.toml`.
    AppName,
    is_slug,
    "an app name: use up to 100 letters, digits, `-` and `_`"
);
identifier!(
    /// One bug of one app: the start of its fingerprint.
    CrashId,
    is_slug,
    "a crash id: up to 100 letters, digits, `-` and `_`"
);
identifier!(
    /// A crash class's key in the class table.
    ClassName,
    is_slug,
    "a class name: use up to 100 letters, digits, `-` and `_`"
);
identifier!(
    /// One pass through the pipeline.
    RunId,
    is_slug,
    "a run id: up to 100 letters, digits, `-` and `_`"
);
identifier!(
    /// A full git commit hash.
    CommitId,
    is_full_hash,
    "a full commit hash"
);
identifier!(
    /// `pkg.Class` or `pkg.Class#method`.
    TestId,
    is_test_id,
    "a test id: write pkg.Class or pkg.Class#method"
);

fn is_slug(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    (1..=100).contains(&text.len()) && !text.starts_with('-') && text.chars().all(is_allowed)
}

fn is_full_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_test_id(text: &str) -> bool {
    let is_name_part = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let (class, method) = text.split_once('#').unwrap_or((text, "all"));
    // Kotlin's backticked names hold spaces and punctuation.
    let is_method_part = |c: char| is_name_part(c) || " -,'".contains(c);
    class.split('.').all(|name| !name.is_empty() && name.chars().all(is_name_part))
        && !method.is_empty()
        && method.chars().all(is_method_part)
}

impl CrashId {
    /// The same bug always gets the same id, so its branch is found again after state is lost.
    pub fn new(fingerprint: &str) -> Self {
        let digits: String = fingerprint.chars().filter(char::is_ascii_hexdigit).take(12).collect();
        Self(format!("{digits:0>12}"))
    }
}

impl ClassName {
    pub fn unclassified() -> Self {
        Self("unclassified".to_owned())
    }
}

impl RunId {
    /// Sorts by time, and differs between runs that start in the same second.
    pub fn starting_at(time: jiff::Timestamp) -> Self {
        Self(time.strftime("%Y%m%d-%H%M%S-%6f").to_string())
    }

    /// The day in UTC on which it started, unless something else than crashlane named it.
    pub fn day(&self) -> Option<jiff::civil::Date> {
        self.0.get(..8)?.parse().ok()
    }

    /// When it started, unless it was named in another way.
    pub fn time(&self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::strptime("%Y%m%d-%H%M%S-%f%z", format!("{self}+0000")).ok()
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

impl TestId {
    pub fn class(&self) -> &str {
        self.0.split_once('#').map_or(&self.0, |(class, _)| class)
    }

    /// Whether it names `class`, or a whole class that `class` is nested in.
    pub fn covers_class(&self, class: &str) -> bool {
        class.strip_prefix(self.class()).is_some_and(|rest| {
            rest.is_empty() || (rest.starts_with('$') && self.method().is_none())
        })
    }

    pub fn method(&self) -> Option<&str> {
        self.0.split_once('#').map(|(_, method)| method)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_id_cannot_be_an_option_or_a_pattern() {
        for text in ["--init-script", "a.*", "a.B#", "a..B", "a.B#$(id)", "a.B#x\ny", ""] {
            assert!(text.parse::<TestId>().is_err(), "{text:?}");
        }
        let id: TestId = "a.B$C#doesn't crash".parse().unwrap();
        assert_eq!((id.class(), id.method()), ("a.B$C", Some("doesn't crash")));
    }
}
