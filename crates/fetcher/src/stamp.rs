//! The commit that a build says it was made from.

use crashlane_schema::CommitId;

/// What teams call the custom key, tag or `BuildConfig` field, without case or punctuation.
const KEYS: &[&str] = &[
    "commit",
    "commithash",
    "commitid",
    "commitsha",
    "gitcommit",
    "gitcommithash",
    "gitcommitsha",
    "githash",
    "gitrevision",
    "gitsha",
    "revision",
    "vcsrevision",
];

/// The value of a key that names a commit, if it is a full hash.
pub fn of_key(key: &str, value: &str) -> Option<CommitId> {
    let key = key.replace(['-', '_', '.', ' '], "").to_ascii_lowercase();
    value.trim().parse().ok().filter(|_| KEYS.contains(&key.as_str()))
}

/// The one full hash in Crashlytics' `buildStamp` or in a Sentry release's name.
pub fn in_text(text: &str) -> Option<CommitId> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let mut hashes = words.filter_map(|word| word.parse().ok());
    hashes.next().filter(|_| hashes.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: &str = "0123456789abcdef0123456789abcdef01234567";

    #[test]
    fn only_a_full_hash_under_a_commits_name_is_a_stamp() {
        assert_eq!(of_key("GIT_SHA", HASH), HASH.parse().ok());
        assert_eq!([of_key("user_hash", HASH), of_key("commit", "0123456")], [None, None]);
    }

    #[test]
    fn a_text_must_name_one_commit() {
        let stamp = format!("repositories {{\n  system: GIT\n  revision: \"{HASH}\"\n}}\n");
        assert_eq!(in_text(&stamp), HASH.parse().ok());
        assert_eq!(in_text(&format!("com.shop@2.4+{HASH}")), HASH.parse().ok());
        assert_eq!(in_text(&(stamp.clone() + &stamp.replace('0', "f"))), None);
    }
}
