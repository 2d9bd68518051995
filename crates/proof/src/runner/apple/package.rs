//! A Swift package's targets, read from its manifest without running it.

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_versions::apple::tokens::{argument, enclosed, literal};

use super::{Target, as_folder, folders_above, is_source, join, simulator::Platform, testers};

pub struct Package {
    /// Empty, or ending in `/`.
    pub root: String,
    pub targets: Vec<Target>,
    /// The first simulator that it names, if it names no Mac.
    pub simulator: Option<Platform>,
}

impl Package {
    /// The nearest package with a target that compiles `path`.
    pub fn holding(files: &Snapshot, path: &str) -> Result<Option<Self>> {
        for root in folders_above(path) {
            let package = Self::read(files, root)?;
            if package.iter().flat_map(|it| &it.targets).any(|target| target.compiles(path)) {
                return Ok(package);
            }
        }
        Ok(None)
    }

    pub fn read(files: &Snapshot, root: &str) -> Result<Option<Self>> {
        let Some(manifest) = files.source(&format!("{root}Package.swift"))? else {
            return Ok(None);
        };
        let tokens = manifest.tokens(manifest.root());
        let sources: Vec<&str> =
            files.paths()?.filter(|path| path.starts_with(root) && is_source(path)).collect();

        let (mut targets, mut has_computed_names) = (Vec::new(), false);
        let mut rest = tokens.as_slice();
        while let Some(at) = rest.windows(3).position(is_target_call) {
            let call = enclosed(&rest[at + 2..]);
            match declared(call, rest[at + 1] == "testTarget", root, &sources) {
                Some(target) => targets.push(target),
                None => has_computed_names = true,
            }
            // Its dependencies are spelled `.target(…)` too.
            rest = &rest[at + 3 + call.len()..];
        }
        if has_computed_names || targets.is_empty() {
            add_conventional(&mut targets, files, root, &sources)?;
        }

        let names = |platform: &str| tokens.windows(3).any(|words| words == [".", platform, "("]);
        let simulator = Platform::SIMULATED.into_iter().find(|platform| names(platform.name()));
        let simulator = simulator.filter(|_| !names("macOS"));
        Ok(Some(Self { root: root.to_owned(), targets, simulator }))
    }

    pub fn has_tests(&self) -> bool {
        self.targets.iter().any(|target| target.is_test)
    }

    /// The test target called `name`, or else the likeliest for the file at `path`.
    pub fn tester(&self, name: Option<&str>, path: &str) -> Option<&Target> {
        let mut testers = testers(&Vec::from_iter(&self.targets), path).into_iter();
        testers.find(|target| name.is_none_or(|name| name == target.name))
    }

    /// Whether `swift test`, which builds for this machine, would fail to compile it.
    pub fn needs_simulator(&self, files: &Snapshot) -> Result<bool> {
        let imports = || {
            files.search("^import (UIKit|SwiftUI|WatchKit)", &format!("{}*.swift", self.root), 1)
        };
        let is_own = |path: &str| self.targets.iter().any(|target| target.compiles(path));
        Ok(self.simulator.is_some() && imports()?.iter().any(|found| is_own(&found.path)))
    }
}

fn is_target_call(words: &[&str]) -> bool {
    matches!(words, [".", "target" | "executableTarget" | "testTarget", "("])
}

/// `None` if its name is computed.
fn declared(call: &[&str], is_test: bool, root: &str, sources: &[&str]) -> Option<Target> {
    let text = |label| match argument(call, label) {
        [only] => literal(only),
        _ => None,
    };
    let list = |label| argument(call, label).iter().filter_map(|token| literal(token));
    let name = text("name")?;
    let parents: &[&str] =
        if is_test { &["Tests", "Sources"] } else { &["Sources", "Source", "src", "srcs"] };
    let has_sources = |folder: &String| sources.iter().any(|path| path.starts_with(folder));
    let folder = match text("path") {
        Some(path) => as_folder(&join(root, path)),
        // A package's only target needs no folder of its own.
        None => (parents.iter().map(|parent| format!("{root}{parent}/{name}/")).find(has_sources))
            .unwrap_or_else(|| format!("{root}{}/", parents[0])),
    };

    let mut target = Target {
        name: name.to_owned(),
        is_test,
        needs: list("dependencies").map(str::to_owned).collect(),
        excluded: list("exclude").map(|path| join(&folder, path)).collect(),
        ..Target::default()
    };
    let listed: Vec<String> = list("sources").map(|path| join(&folder, path)).collect();
    target.folders.extend(listed.is_empty().then_some(folder));
    for path in listed {
        if is_source(&path) {
            target.files.insert(path);
        } else {
            target.folders.push(as_folder(&path));
        }
    }
    Some(target)
}

/// Adds a target for each folder of `Sources` and `Tests` that belongs to none yet.
fn add_conventional(
    targets: &mut Vec<Target>,
    files: &Snapshot,
    root: &str,
    sources: &[&str],
) -> Result<()> {
    let is_inner_manifest = |path: &&str| path.ends_with("/Package.swift");
    let manifests: Vec<&str> = files.paths()?.filter(is_inner_manifest).collect();
    for path in sources {
        let names: Vec<&str> = path[root.len()..].splitn(3, '/').collect();
        let [parent @ ("Sources" | "Tests"), name, _] = names[..] else { continue };
        let folder = format!("{root}{parent}/{name}/");
        let is_taken = targets.iter().any(|target| target.name == name || target.compiles(path));
        if !is_taken && !manifests.iter().any(|manifest| manifest.starts_with(&folder)) {
            let (name, is_test) = (name.to_owned(), parent == "Tests");
            targets.push(Target { name, is_test, folders: vec![folder], ..Target::default() });
        }
    }
    Ok(())
}
