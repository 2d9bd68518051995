//! Which files a patch may touch. Whatever is not known to be app code, a test or prose is refused.

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_name, file_stem, is_test_path,
    syntax::{
        Language, SourceFile, child_of_kind, children, is_apple_source, is_jvm_source, is_type,
    },
};

use super::configuration::{Configuration, xml_root};
use crate::{
    runner::Runner,
    source::{
        change::{Change, FileChange, surplus, tokens},
        is_extension,
    },
};

const BUILD_FOLDERS: &[&str] = &["buildSrc", "build-logic", "META-INF", "mockito-extensions"];
/// Other people's code, which the next install overwrites.
const DEPENDENCY_FOLDERS: &[&str] = &["Pods", "Carthage", "node_modules"];
/// Where an Apple project keeps code that runs beside the app, at its top.
const TOOL_FOLDERS: &[&str] =
    &["buildsystem", "buildtools", "ci", "ci_scripts", "fastlane", "scripts", "tools", "tuist"];
/// A Swift file that imports one of these describes or joins the build, whatever its name.
const BUILD_MODULES: &[&str] =
    &["PackageDescription", "PackagePlugin", "ProjectDescription", "Danger"];
const APPLE_RESOURCES: &[&str] = &[".storyboard", ".xib", ".strings", ".stringsdict", ".xcstrings"];
const BUILD_NAMES: &[&str] = &[
    "pom.xml",
    "junit-platform.properties",
    "robolectric.properties",
    "module-info.java",
    "CMakeLists.txt",
    "Package.resolved",
    "Podfile",
    "Podfile.lock",
    "Cartfile",
    "Cartfile.resolved",
];
const BUILD_ENDINGS: &[&str] = &[
    ".gradle",
    ".kts",
    ".jar",
    ".aar",
    ".class",
    ".so",
    ".pbxproj",
    ".xcconfig",
    ".xcscheme",
    ".xctestplan",
    ".xcworkspacedata",
    ".podspec",
    ".entitlements",
    ".modulemap",
    ".pch",
];
const FRAMEWORK_PACKAGES: &[&str] =
    &["org.junit", "junit", "org.hamcrest", "org.opentest4j", "kotlin", "java"];

/// With `may_configure`, a keep rule, manifest or property list only has to be well-formed.
pub fn faults(
    change: &Change,
    runner: Option<&dyn Runner>,
    site: &str,
    may_configure: bool,
) -> Result<Vec<String>> {
    let site_package = change.before.source(site)?.as_ref().and_then(organisation);
    let mut faults = Vec::new();
    for file in &change.files {
        let path = file.path();
        let kind = Configuration::of(path).filter(|_| may_configure && !is_foreign(path));
        let texts = || anyhow::Ok((change.before.text(path)?, change.after.text(path)?));
        let found = match kind {
            Some(kind) => match texts()? {
                (old, Some(new)) => kind.fault(&old.unwrap_or_default(), &new),
                (_, None) => Some("was removed".to_owned()),
            },
            None => match fault(file, change, runner, site, site_package.as_deref())? {
                None if is_markup(file) => spoiled_markup(texts()?),
                found => found.map(str::to_owned),
            },
        };
        faults.extend(found.map(|fault| format!("{path} {fault}.")));
    }
    Ok(faults)
}

fn is_markup(file: &FileChange) -> bool {
    let endings = [".xml", ".storyboard", ".xib", ".stringsdict"];
    !file.summary.is_test && endings.iter().any(|ending| file.path().ends_with(ending))
}

fn spoiled_markup((old, new): (Option<String>, Option<String>)) -> Option<String> {
    let cause = xml_root(&new?).err().filter(|_| old.is_none_or(|old| xml_root(&old).is_ok()))?;
    Some(format!("is not well-formed XML ({cause})"))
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
    } else if is_build_file(path) || describes_build(file) || is_runners {
        Some("is a build, CI, dependency or runner file")
    } else if Configuration::of(path).is_some() {
        Some("is a keep rule, manifest or property list, which no test can vouch for")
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
        let is_app_source = is_jvm_source(path)
            && (is_beside(path, site)
                || shares_package
                || path.split('/').any(|folder| folder == "src"));
        let is_allowed = is_app_source
            || is_apple_app_file(path, site)
            || is_resource(path, &change.before)?
            || is_prose(path);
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

/// Xcode takes sources from any folder, so all count but the tools'.
fn is_apple_app_file(path: &str, site: &str) -> bool {
    let top = path.split_once('/').map(|(top, _)| top.to_ascii_lowercase()).unwrap_or_default();
    let is_tool = TOOL_FOLDERS.contains(&top.as_str()) && !is_beside(path, site);
    let is_resource =
        path.contains(".xcassets/") || APPLE_RESOURCES.iter().any(|it| path.ends_with(it));
    !is_jvm_source(site) && !is_tool && (is_apple_source(path) || is_resource)
}

fn is_foreign(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.') || DEPENDENCY_FOLDERS.contains(&name))
}

fn describes_build(file: &FileChange) -> bool {
    let imports_build_module = |source: &Option<SourceFile>| {
        let words = tokens(source.as_ref());
        words.windows(2).any(|words| words[0] == "import" && BUILD_MODULES.contains(&words[1]))
    };
    file.path() == "Package.swift"
        || imports_build_module(&file.old)
        || imports_build_module(&file.new)
}

fn is_build_file(path: &str) -> bool {
    is_foreign(path)
        || path.split('/').any(|name| BUILD_FOLDERS.contains(&name))
        || BUILD_NAMES.contains(&file_name(path))
        || BUILD_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn is_resource(path: &str, files: &Snapshot) -> Result<bool> {
    let names: Vec<&str> = path.split('/').collect();
    // Before source sets, `res` and `assets` lay beside the manifest.
    for at in (0..names.len() - 1).filter(|&at| matches!(names[at], "res" | "assets")) {
        if files.has_file(&[&names[..at], &["AndroidManifest.xml"]].concat().join("/"))? {
            return Ok(true);
        }
    }
    Ok(names.windows(4).any(|names| matches!(names, ["src", _, "res" | "resources" | "assets", _])))
}

fn is_prose(path: &str) -> bool {
    let is_named_so = matches!(file_stem(path), "CHANGES" | "CHANGELOG" | "NEWS" | "README");
    [".md", ".rst", ".adoc"].iter().any(|ending| path.ends_with(ending))
        || ((is_named_so || path.starts_with("docs/"))
            && (path.ends_with(".txt") || !path.contains('.')))
}

/// A test's own class wins over the app's of the same name, on the class path as in Swift.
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
            Language::of(path).is_some_and(|other| other.is_jvm() == source.language.is_jvm())
                && added.contains(&file_stem(path))
                && parent.ends_with(&folder)
                && !is_test_path(path)
        }))
}

fn top_level_types(source: &SourceFile) -> Vec<&str> {
    children(source.root())
        // Extensions and categories add to a type, and do not replace it.
        .filter(|&node| {
            is_type(node) && !is_extension(node) && child_of_kind(node, &["("]).is_none()
        })
        .filter_map(|node| source.name_of(node))
        .collect()
}
