//! Swift packages, Xcode's references to them, podspecs and Podfiles.

mod pods;
mod swift;
pub mod tokens;

use std::collections::HashMap;

use anyhow::Result;
use crashlane_checkout::{Repo, Snapshot, file_name, is_test_path, is_vendored};
use crashlane_schema::version_order;

pub use self::swift::{is_manifest, with_local_packages};
use crate::{
    Artifact, Build, Ecosystem, Form, Module, Span, Version,
    gradle::{layout::folders_above, script::folder_in},
    pattern,
    source::Source,
};

/// A module, and the paths of those that it builds from source.
type Manifest = (Module, Vec<String>);

pub(crate) fn read(files: &Snapshot, url: &str, build: &mut Build) -> Result<()> {
    let (first, mut locals) = (build.modules.len(), Vec::<Vec<String>>::new());
    let mut packages = HashMap::new();
    for path in files.paths()? {
        let read: fn(&Source) -> Manifest = match file_name(path) {
            _ if is_manifest(path) => swift::package,
            "project.pbxproj" => swift::project,
            "Podfile" => pods::podfile,
            name if name.ends_with(".podspec") => pods::podspec,
            _ => continue,
        };
        let is_own = !is_vendored(path) && !is_test_path(path);
        let Some(source) = Source::read(files, path)?.filter(|_| is_own) else { continue };
        let (mut module, paths) = read(&source);
        // A project's folder is no module's, so that no fixed file is taken for part of it.
        module.folder = folders_above(path).next().unwrap_or_default().to_owned();
        if path == "Package.swift" && !url.is_empty() {
            module.artifacts.push(package_at(url));
            module.is_published = true;
        }
        let folder = |it: &String| folder_in(&format!("\"{it}\""), &module.folder, "");
        let folders = Vec::from_iter(paths.iter().filter_map(folder));
        // A manifest for one version of Swift sorts after the plain one, and is the same package.
        if is_manifest(path) {
            let index = *packages.entry(module.folder.clone()).or_insert(locals.len());
            if let Some(known) = locals.get_mut(index) {
                known.extend(folders);
                build.modules[first + index].dependencies.extend(module.dependencies);
                continue;
            }
        }
        locals.push(folders);
        build.modules.push(module);
    }
    link(&mut build.modules, first, &locals);
    Ok(())
}

/// Joins the modules from `first` on to those in the folders `locals`, and to the repository's pods.
fn link(modules: &mut [Module], first: usize, locals: &[Vec<String>]) {
    let (mut in_folder, mut pods) = (HashMap::<String, Vec<usize>>::new(), HashMap::new());
    for (index, module) in modules.iter().enumerate().skip(first) {
        in_folder.entry(module.folder.clone()).or_default().push(index);
        pods.extend(module.artifacts.iter().map(|artifact| (artifact.clone(), index)));
    }
    // A package and a pod of one repository are released by one tag.
    let at_root = in_folder.get("").into_iter().flatten();
    let mut written: Vec<_> = at_root.filter_map(|it| modules[*it].version.clone()).collect();
    written.retain(|version| version.number().is_some());
    for (module, folders) in modules[first..].iter_mut().zip(locals) {
        module.needs.extend(folders.iter().filter_map(|it| in_folder.get(it)).flatten());
        module.needs.extend(module.dependencies.iter().filter_map(|it| pods.get(&it.artifact)));
        if module.artifacts.iter().any(|it| it.ecosystem == Ecosystem::SwiftPackage) {
            let span = Span { path: "Package.swift".to_owned(), ..Span::default() };
            module.version = written.first().cloned().or(Some(Version { form: Form::Tag, span }));
        }
    }
}

/// SwiftPM knows a package by the end of its address.
pub(crate) fn package_at(url: &str) -> Artifact {
    let folder = url.trim_end_matches('/').trim_end_matches("/.git");
    let last = folder.rsplit(['/', ':']).next().unwrap_or_default();
    let name = last.to_lowercase().trim_end_matches(".git").to_owned();
    Artifact { ecosystem: Ecosystem::SwiftPackage, name }
}

/// The highest version that a tag gives a package. A preview counts only if there is no release.
pub(crate) fn latest_tag(repo: &Repo) -> Result<Option<String>> {
    let is_version = pattern!(r"^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$");
    let tags = repo.tags()?.into_keys().filter(|tag| is_version.is_match(tag));
    let latest = tags.max_by_key(|tag| (!tag.contains('-'), version_order(tag)));
    Ok(latest.map(|tag| tag.trim_start_matches('v').to_owned()))
}
