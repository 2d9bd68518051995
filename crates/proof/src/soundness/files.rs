//! Which files a patch may touch. Whatever is not known to be app code, a test or prose is refused.

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_name, file_stem, is_test_path,
    syntax::{Language, SourceFile, children, is_jvm_source, is_type},
};

use crate::{
    runner::Runner,
    source::change::{Change, FileChange, surplus},
};

const BUILD_FOLDERS: &[&str] = &["buildSrc", "build-logic", "META-INF", "mockito-extensions"];
const BUILD_NAMES: &[&str] = &[
    "pom.xml",
    "junit-platform.properties",
    "robolectric.properties",
    "module-info.java",
    "CMakeLists.txt",
    "Package.swift",
];
const BUILD_ENDINGS: &[&str] = &[".gradle", ".kts", ".jar", ".aar", ".class", ".so"];
const FRAMEWORK_PACKAGES: &[&str] =
    &["org.junit", "junit", "org.hamcrest", "org.opentest4j", "kotlin", "java"];

pub fn faults(change: &Change, runner: Option<&dyn Runner>, site: &str) -> Result<Vec<String>> {
    let site_package = change.before.source(site)?.as_ref().and_then(organisation);
    let mut faults = Vec::new();
    for file in &change.files {
        faults.extend(
            fault(file, change, runner, site, site_package.as_deref())?
                .map(|fault| format!("{} {fault}.", file.path())),
        );
    }
    Ok(faults)
}

pub fn changes_app(change: &Change) -> bool {
    change.app_files().any(|file| !is_prose(file.path()))
}

fn fault(
    file: &FileChange,
    change: &Change,
    runner: Option<&dyn Runner>,
    site: &str,
    site_package: Option<&str>,
) -> Result<Option<&'static str>> {
    let path = file.path();
    let is_source = Language::of_source_or_header(path).is_some();
    let is_special =
        |files: &Snapshot| anyhow::Ok(files.has_entry(path)? && !files.has_file(path)?);
    // In a flat project the runner's own source may lie beside the app's.
    let is_with_app =
        (is_beside(path, site) && path.contains('/')) || path == site || path.contains("src/main/");
    let may_be_runner =
        !file.holds_tests() && !is_prose(path) && (file.summary.is_test || !is_with_app);
    let is_runners = match runner {
        Some(runner) if may_be_runner => runner.owns(path, &change.before)?,
        _ => false,
    };

    Ok(if is_special(&change.before)? || is_special(&change.after)? {
        Some("is a link or a submodule")
    } else if is_build_file(path) || is_runners {
        Some("is a build, CI, dependency or runner file")
    } else if is_source && change.after.has_file(path)? && file.new.is_none() {
        Some("is too large to check")
    } else if shadows(file, change)? {
        Some("declares a class that stands in for the app's or the test framework's")
    } else if file.summary.is_test {
        (!is_source && change.before.has_file(path)?)
            .then_some("is an existing test's data, which must stay as it is")
    } else {
        let shares_package = site_package.is_some()
            && file.new.as_ref().or(file.old.as_ref()).and_then(organisation).as_deref()
                == site_package;
        let is_app_source = is_source
            && (is_beside(path, site)
                || shares_package
                || path.split('/').any(|folder| folder == "src"));
        let is_allowed = is_app_source || is_resource(path) || is_prose(path);
        (!is_allowed).then_some(
            "is not the app's code or a test; build, CI and runner files must stay as they are",
        )
    })
}

/// Whether two files share their top folder.
fn is_beside(path: &str, other: &str) -> bool {
    path.split_once('/').map(|(top, _)| top) == other.split_once('/').map(|(top, _)| top)
}

/// The first two names of a file's package.
fn organisation(source: &SourceFile) -> Option<String> {
    Some(source.package()?.split('.').take(2).collect::<Vec<_>>().join("."))
}

fn is_build_file(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.') || BUILD_FOLDERS.contains(&name))
        || BUILD_NAMES.contains(&file_name(path))
        || BUILD_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn is_resource(path: &str) -> bool {
    let names: Vec<&str> = path.split('/').collect();
    names.windows(4).any(|names| matches!(names, ["src", _, "res" | "resources" | "assets", _]))
}

fn is_prose(path: &str) -> bool {
    let is_named_so = matches!(file_stem(path), "CHANGES" | "CHANGELOG" | "NEWS" | "README");
    [".md", ".rst", ".adoc"].iter().any(|ending| path.ends_with(ending))
        || ((is_named_so || path.starts_with("docs/"))
            && (path.ends_with(".txt") || !path.contains('.')))
}

/// Test classes come first on the class path, so one with the app's name would replace it.
fn shadows(file: &FileChange, change: &Change) -> Result<bool> {
    let Some(source) = &file.new else { return Ok(false) };
    let package = source.package().unwrap_or_default();
    let is_framework = |prefix: &&str| {
        package.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    if file.old.is_none() && FRAMEWORK_PACKAGES.iter().any(is_framework) {
        return Ok(true);
    }
    let added = surplus(top_level_types(source), file.old.iter().flat_map(top_level_types));
    let folder = package.replace('.', "/");
    Ok(file.summary.is_test
        && change.before.paths()?.any(|path| {
            let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
            is_jvm_source(path)
                && added.contains(&file_stem(path))
                && parent.ends_with(&folder)
                && !is_test_path(path)
        }))
}

fn top_level_types(source: &SourceFile) -> Vec<&str> {
    children(source.root())
        .filter(|&node| is_type(node))
        .filter_map(|node| source.name_of(node))
        .collect()
}
