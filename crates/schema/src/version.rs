//! The order of version names.

use crate::Release;

pub fn release_order(release: &Release) -> impl Ord + use<> {
    (version_order(&release.version), release.build.as_deref().map(version_order))
}

/// Puts `2.9` before `2.10-beta2`, that before `2.10-beta10`, and that before `2.10`.
pub fn version_order(version: &str) -> (Vec<u64>, bool, String, Vec<u64>, bool) {
    let numbers = |text: &str| -> Vec<u64> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
    };
    let version = version.trim_start_matches(|c: char| !c.is_ascii_digit());
    let suffix = version.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    // `rc1-SNAPSHOT` leads up to `rc1`.
    let preview = suffix.strip_suffix("-SNAPSHOT").filter(|preview| !preview.is_empty());
    let stage = preview.unwrap_or(suffix).chars().filter(char::is_ascii_alphabetic).collect();
    let release = numbers(&version[..version.len() - suffix.len()]);
    (release, suffix.is_empty(), stage, numbers(suffix), preview.is_none())
}
