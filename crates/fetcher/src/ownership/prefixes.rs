//! The `app_prefixes` that a repository's sources call for.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::{Snapshot, is_test_path, is_vendored};
use crashlane_trace::jvm;

use super::organisation;
use crate::{libraries::is_known_package, regex};

/// The package of each Java and Kotlin file, apart from tests, by its path.
pub struct Packages(Vec<(String, String)>);

impl Packages {
    pub fn read(code: &Snapshot) -> Result<Self> {
        let declaration = regex(r"^\W*package\s+([\w.`]+)\s*(?:;|$|/)");
        let mut packages = Vec::new();
        for files in ["*.java", "*.kt"] {
            for found in code.search("^[^[:alnum:]*/]*package[[:space:]]", files, 1)? {
                if let Some(declared) = declaration.captures(&found.text)
                    && !is_test_path(&found.path)
                    && !is_vendored(&found.path)
                {
                    packages.push((found.path, declared[1].replace('`', "")));
                }
            }
        }
        Ok(Self(packages))
    }

    /// Prefixes that claim the files for which `ships` holds, the most used first. `ids` are the
    /// app's application ids, which claim its native code.
    pub fn prefixes(&self, ships: impl Fn(&str) -> bool, ids: &[String]) -> Vec<String> {
        let mut own: Vec<&str> =
            self.0.iter().filter(|(path, _)| ships(path)).map(|(_, name)| name.as_str()).collect();
        let is_ours = |name: &str| ids.iter().any(|id| jvm::is_within(name, id));
        // An app puts a few files in a library's package to reach its insides. An SDK has all there.
        if own.iter().filter(|name| is_known_package(name)).count() * 2 < own.len() {
            own.retain(|name| !is_known_package(name) || is_ours(name));
        }
        own.retain(|name| !["android", "java"].iter().any(|system| jvm::is_within(name, system)));
        let (total, mut groups) = (own.len(), BTreeMap::<&str, Vec<&str>>::new());
        for package in own {
            groups.entry(organisation(package)).or_default().push(package);
        }
        let mut groups = Vec::from_iter(groups);
        // Even then, a stray file must not claim a library's package.
        groups.retain(|(_, packages)| {
            !is_known_package(packages[0]) || packages.len() * 50 > total || is_ours(packages[0])
        });
        groups.sort_by_key(|(_, packages)| std::cmp::Reverse(packages.len()));

        let mut prefixes = Vec::new();
        for (rank, (whole, packages)) in groups.into_iter().enumerate() {
            // The team's next module will be in its organisation. Copied code claims only itself.
            let is_teams = rank == 0 || ids.iter().any(|id| organisation(id) == whole);
            let shared = packages.iter().copied().reduce(common).unwrap_or(whole);
            prefixes.push(if is_teams && !is_known_package(shared) { whole } else { shared });
        }
        // Alone, an id would hide code that was not seen here.
        if !prefixes.is_empty() {
            prefixes.extend(ids.iter().map(String::as_str));
        }
        let is_covered = |(at, name): &(usize, &&str)| {
            let covers = |(other_at, other): (usize, &&str)| {
                jvm::is_within(name, other) && (*name != other || other_at < *at)
            };
            prefixes.iter().enumerate().any(covers)
        };
        let needed = prefixes.iter().enumerate().filter(|prefix| !is_covered(prefix));
        needed.map(|(_, name)| (*name).to_owned()).collect()
    }
}

/// The longest package that holds both.
fn common<'a>(mut one: &'a str, other: &'a str) -> &'a str {
    while !jvm::is_within(other, one)
        && let Some((above, _)) = one.rsplit_once('.')
    {
        one = above;
    }
    one
}

/// The name in a `pubspec.yaml`.
pub fn dart_package(pubspec: &str) -> Option<&str> {
    let name = pubspec.lines().find_map(|line| line.strip_prefix("name:")?.split('#').next())?;
    Some(name.trim().trim_matches(['"', '\'']))
}
