//! SwiftPM: a package that the root manifest takes from a folder replaces the published one.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::{file_name, is_test_path};
use crashlane_versions::{
    Ecosystem,
    apple::{is_manifest, with_local_packages},
};

use super::{Member, Stocked, Tested, Yard, not_built};
use crate::{End, RunnerKind, TestRun, bench::Bench, existing_tests::failing};

const MANIFEST: &str = "Package.swift";
const FOLDER: &str = ".crashlane-libraries/";

pub async fn test(yard: &Yard<'_>, member: &Member<'_>, earlier: &[Member<'_>]) -> Result<Tested> {
    let bumped = member.step.bumps.iter().find_map(|bump| bump.place.path.strip_suffix(MANIFEST));
    let Some(root) = bumped else {
        return Ok(not_built(
            "crashlane cannot build an Xcode project against a package that is not published.",
        ));
    };
    let is_test =
        |path: &&str| path.starts_with(root) && path.ends_with(".swift") && is_test_path(path);
    let Some(path) = member.files.paths()?.find(is_test) else {
        return Ok(not_built("Its package has no tests."));
    };
    let rig = match yard.rig(member, RunnerKind::Swiftpm, path)? {
        Ok(rig) => rig,
        Err(why) => return Ok(why),
    };

    let (mut added, mut packages) = (BTreeMap::new(), Vec::new());
    for library in earlier {
        let artifacts = library.step.releases.iter().flat_map(|release| &release.artifacts);
        for package in artifacts.filter(|it| it.ecosystem == Ecosystem::SwiftPackage) {
            for file in library.files.paths()? {
                let copy = format!("{root}{FOLDER}{package}/{file}");
                added.insert(copy, library.files.read(file)?.unwrap_or_default());
            }
            packages.push(package);
        }
    }
    let is_own =
        |path: &&str| is_manifest(path) && path.strip_suffix(file_name(path)) == Some(root);
    for manifest in member.files.paths()?.filter(is_own) {
        let text = member.files.text(manifest)?.unwrap_or_default();
        let Some(text) = with_local_packages(text, &packages, FOLDER) else {
            return Ok(not_built("Its manifests cannot be pointed at the patched packages."));
        };
        added.insert(manifest.to_owned(), text.into());
    }

    let stocked = Stocked::new(member, added)?;
    let bench = Bench::new(&rig, yard.journal, member.head, stocked.files.clone(), rig.timeout);
    let own = member.files.repo().snapshot(member.head)?;
    let is_built = |run: &TestRun| run.end == End::Exited(0) || !failing(run).is_empty();
    yard.compare((&rig, member.head), bench, (own, &[path]), is_built).await
}
