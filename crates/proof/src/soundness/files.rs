//! Which files a patch may touch. Whatever is not known to be app code, a test or prose is refused.

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_name, file_stem, is_test_path,
    syntax::{Language, SourceFile, children, is_type},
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
];
const BUILD_ENDINGS: &[&str] = &[".gradle", ".kts", ".jar", ".aar", ".class", ".so"];
const FRAMEWORK_PACKAGES: &[&str] =
    &["org.junit", "junit", "org.hamcrest", "org.opentest4j", "kotlin", "java"];

pub fn faults(change: &Change, runner: &dyn Runner, site: &str) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for file in &change.files {
        faults.extend(
            fault(file, change, runner, site)?.map(|fault| format!("{} {fault}.", file.path())),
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
    runner: &dyn Runner,
    site: &str,
) -> Result<Option<&'static str>> {
    let path = file.path();
    let is_source = Language::of(path).is_some();
    let is_special =
        |files: &Snapshot| anyhow::Ok(files.has_entry(path)? && !files.has_file(path)?);
    let may_be_runner =
        !file.holds_tests() && !is_prose(path) && path != site && !path.contains("src/main/");

    Ok(if is_special(&change.before)? || is_special(&change.after)? {
        Some("is a link or a submodule")
    } else if is_build_file(path) || (may_be_runner && runner.owns(path, &change.before)?) {
        Some("is a build, CI, dependency or runner file")
    } else if is_source && change.after.has_file(path)? && file.new.is_none() {
        Some("is too large to check")
    } else if shadows(file, change)? {
        Some("declares a class that stands in for the app's or the test framework's")
    } else if file.summary.is_test {
        (!is_source && change.before.has_file(path)?)
            .then_some("is an existing test's data, which must stay as it is")
    } else {
        let is_beside_site = path.split('/').next() == site.split('/').next()
            || !(path.contains('/') || site.contains('/'));
        let is_app_source =
            is_source && (is_beside_site || path.split('/').any(|folder| folder == "src"));
        let is_allowed = is_app_source || is_resource(path) || is_prose(path);
        (!is_allowed).then_some(
            "is not the app's code or a test; build, CI and runner files must stay as they are",
        )
    })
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
    [".md", ".rst", ".adoc"].iter().any(|ending| path.ends_with(ending))
        || matches!(file_stem(path), "CHANGES" | "CHANGELOG" | "NEWS" | "README")
            && Language::of(path).is_none()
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
            Language::of(path).is_some()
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
