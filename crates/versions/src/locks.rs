//! Files that record what a build resolved. Only the build's own tool can write them anew.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, is_test_path, is_vendored};
use crashlane_schema::version_order;

use crate::{Artifact, Ecosystem, apple, pattern, source::Source};

/// A file that names the old version, and that the bump cannot rewrite.
#[derive(Clone, Debug, PartialEq)]
pub struct StaleFile {
    pub path: String,
    /// The command that renews it, once the new versions are published.
    pub command: String,
}

const VERIFICATION: &str = "verification-metadata.xml";

type Entries = Vec<(Artifact, String)>;

/// Each lock file, with the versions that it records.
fn read(files: &Snapshot) -> Result<Vec<(&str, Entries)>> {
    let mut locks = Vec::new();
    for path in files.paths()? {
        let (ecosystem, entry) = match file_name(path) {
            VERIFICATION => (
                Ecosystem::Maven,
                pattern!(
                    r#"<component\s+group="(?<a>.*?)"\s+name="(?<b>.*?)"\s+version="(?<v>.*?)""#
                ),
            ),
            "Package.resolved" => (
                Ecosystem::SwiftPackage,
                pattern!(
                    r#""(?:location|repositoryURL)"\s*:\s*"(?<a>.*?)"(?:[^}]*?"version"\s*:\s*"(?<v>.*?)")?"#
                ),
            ),
            "Podfile.lock" => {
                (Ecosystem::Pod, pattern!(r#"(?m)^  - "?(?<a>[^\s/]+)\S* \((?<v>[0-9][^\s)]*)\)"#))
            }
            name if name.ends_with(".lockfile") => {
                (Ecosystem::Maven, pattern!(r"(?m)^(?<a>[^#:\s]+):(?<b>[^:\s]+):(?<v>[^=\s]+)"))
            }
            _ => continue,
        };
        if is_vendored(path) || is_test_path(path) {
            continue;
        }
        let Some(source) = Source::read(files, path)? else { continue };
        let entries = entry.captures_iter(&source.text).map(|found| {
            let artifact = match ecosystem {
                Ecosystem::Maven => Artifact::maven(format!("{}:{}", &found["a"], &found["b"])),
                Ecosystem::SwiftPackage => apple::package_at(&found["a"]),
                Ecosystem::Pod => Artifact { ecosystem, name: found["a"].to_owned() },
            };
            (artifact, found.name("v").map_or("", |it| it.as_str()).to_owned())
        });
        locks.push((path, entries.collect()));
    }
    Ok(locks)
}

/// The files that record one of the `released` artifacts, but only below its new version.
pub fn stale(files: &Snapshot, released: &BTreeMap<&Artifact, &str>) -> Result<Vec<StaleFile>> {
    let mut stale = Vec::new();
    for (path, entries) in read(files)? {
        let new = |artifact| released.get(artifact).copied();
        let is_current = |it: &&(Artifact, String)| {
            released.get(&it.0).is_some_and(|new| version_order(&it.1) >= version_order(new))
        };
        let current: BTreeSet<_> = entries.iter().filter(is_current).map(|it| &it.0).collect();
        let old =
            entries.iter().map(|it| &it.0).filter(|it| new(*it).is_some() && !current.contains(it));
        let names: BTreeSet<&str> = old.map(|artifact| artifact.name.as_str()).collect();
        if names.is_empty() {
            continue;
        }
        let names = Vec::from_iter(names);
        let command = match file_name(path) {
            VERIFICATION => "./gradlew --write-verification-metadata sha256 help".to_owned(),
            "Package.resolved" if path.contains("xcshareddata/") => {
                "xcodebuild -resolvePackageDependencies".to_owned()
            }
            "Package.resolved" => format!("swift package update {}", names.join(" ")),
            "Podfile.lock" => format!("pod update {}", names.join(" ")),
            _ => format!("./gradlew build --update-locks {}", names.join(",")),
        };
        stale.push(StaleFile { path: path.to_owned(), command });
    }
    Ok(stale)
}

/// The versions that the lock files hold a build to.
pub fn locked(files: &Snapshot) -> Result<Entries> {
    let locks = read(files)?.into_iter().filter(|(path, _)| file_name(path) != VERIFICATION);
    Ok(locks.flat_map(|(_, entries)| entries).filter(|entry| !entry.1.is_empty()).collect())
}
