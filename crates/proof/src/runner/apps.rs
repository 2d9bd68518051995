//! The apps that a repository builds, as the runners' own reading of its build files shows them.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, is_test_path, is_vendored};
use crashlane_schema::Platform;
use serde::Serialize;

use super::{apple, gradle, maven};
use crate::RunnerKind;

/// An app, or a build that makes none. Every folder is empty or ends in `/`.
#[derive(Clone, Debug, Serialize)]
pub struct BuiltApp {
    pub platform: Platform,
    pub folder: String,
    /// None if crashlane cannot drive its build.
    pub runner: Option<RunnerKind>,
    pub is_library: bool,
    /// Its application or bundle ids, as far as they are stated plainly. The default comes first.
    pub ids: Vec<String>,
    /// Gradle's project paths, Maven's folders or Xcode's targets. An app's own comes first.
    pub modules: Vec<String>,
    pub flavours: Vec<String>,
    /// The scheme that runs its unit tests.
    pub scheme: Option<String>,
    /// Each folder of its build, and whether the Java and Kotlin there may ship in it.
    #[serde(skip)]
    pub(super) folders: Vec<(String, bool)>,
    /// On Apple's platforms: its own, and those of the frameworks and extensions that it may hold.
    #[serde(skip)]
    pub binaries: Vec<String>,
    /// The keys `org`, `project` and `url`, as its build gives them to Sentry's plugin.
    #[serde(skip)]
    pub sentry: Vec<(&'static str, String)>,
}

impl BuiltApp {
    pub(super) fn library(platform: Platform, folder: &str, runner: Option<RunnerKind>) -> Self {
        Self {
            platform,
            folder: folder.to_owned(),
            runner,
            is_library: true,
            ids: Vec::new(),
            modules: Vec::new(),
            flavours: Vec::new(),
            scheme: None,
            folders: vec![(folder.to_owned(), true)],
            binaries: Vec::new(),
            sentry: Vec::new(),
        }
    }

    /// Whether the Java or Kotlin file at `path` may ship in it.
    pub fn may_ship(&self, path: &str) -> bool {
        let holding = self.folders.iter().filter(|(folder, _)| path.starts_with(folder));
        holding.max_by_key(|(folder, _)| folder.len()).is_some_and(|(_, ships)| *ships)
    }
}

/// Every app and every build of the repository's own, samples included.
pub fn built_apps(files: &Snapshot) -> Result<Vec<BuiltApp>> {
    let own: Vec<&str> =
        files.paths()?.filter(|path| !is_test_path(path) && !is_vendored(path)).collect();
    let mut apps = gradle::apps(files, &own)?;
    apps.extend(maven::builds(files, &own)?);
    apps.extend(apple::apps(files, &own)?);

    // Another build system, or a project that is generated: only the sources show what it is.
    let has = |ends: &[&str]| own.iter().any(|path| ends.iter().any(|end| path.ends_with(end)));
    let is_apples = |app: &BuiltApp| matches!(app.platform, Platform::Ios | Platform::Macos);
    if apps.iter().all(is_apples) && has(&[".java", ".kt"]) {
        let is_android = has(&["AndroidManifest.xml"]);
        let platform = if is_android { Platform::Android } else { Platform::Jvm };
        apps.push(BuiltApp { is_library: !is_android, ..BuiltApp::library(platform, "", None) });
    }
    for path in own.iter().filter(|path| file_name(path) == "AndroidManifest.xml") {
        let folder = path.trim_end_matches(file_name(path));
        let is_read =
            |app: &BuiltApp| app.platform == Platform::Android && path.starts_with(&app.folder);
        if !apps.iter().any(is_read) && files.text(path)?.is_some_and(|it| it.contains("LAUNCHER"))
        {
            let folder = folder.trim_end_matches("src/main/");
            let runner = apps.iter().find(|app| app.folder == folder).and_then(|app| app.runner);
            apps.push(BuiltApp {
                is_library: false,
                ..BuiltApp::library(Platform::Android, folder, runner)
            });
        }
    }
    if apps.iter().all(|app| app.is_library || !is_apples(app)) && has(&[".swift"]) {
        let specs =
            own.iter().filter(|it| ["Project.swift", "project.yml"].contains(&file_name(it)));
        let specs = specs.filter(|path| !path.contains("Sources/"));
        if let Some(path) = specs.min_by_key(|path| path.len()) {
            let folder = path.trim_end_matches(file_name(path));
            apps.push(BuiltApp {
                is_library: false,
                ..BuiltApp::library(Platform::Ios, folder, None)
            });
        }
    }
    Ok(apps)
}
