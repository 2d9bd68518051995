//! Which of a repository's builds are its apps, and what each is called.

use std::collections::BTreeSet;

use anyhow::Result;
use crashlane_checkout::{file_name, is_test_path, is_vendored};
use crashlane_classifier::{TagConvention, tag_convention};
use crashlane_fetcher::{Packages, dart_package};
use crashlane_proof::{BuiltApp, built_apps};
use crashlane_schema::{AppName, Platform};
use serde::Serialize;

use super::{
    Place,
    reporters::{Firebase, Reporters, Sentry},
};

/// The words that mark a folder as no part of what a team ships.
const SAMPLES: &str = "sample samples example examples demo demos fixture fixtures benchmark \
                       benchmarks playground test tests";
/// Names of folders and targets that say nothing of which app it is.
const PLAIN_NAMES: &str =
    "app apps application mobile android ios macos runner src androidapp iosapp composeapp";

#[derive(Serialize)]
pub struct FoundApp {
    pub name: AppName,
    #[serde(flatten)]
    pub build: BuiltApp,
    /// Flutter or React Native.
    pub framework: Option<Platform>,
    pub app_prefixes: Vec<String>,
    /// The likeliest to be the released app first.
    pub firebase: Vec<Firebase>,
    pub sentry: Option<Sentry>,
    pub tags: Option<TagConvention>,
}

/// The apps for the folder, and the folders of the samples that were passed over.
pub(super) fn find(place: &Place<'_>) -> Result<(Vec<FoundApp>, Vec<String>)> {
    let Place { files, below, .. } = place;
    let is_sample = |path: &str| {
        // Someone who starts in a sample's folder means it.
        let path = if below.starts_with(path) { "" } else { path.trim_start_matches(&**below) };
        let folders = path.split("src/").next().unwrap_or(path).to_lowercase();
        let words = Vec::from_iter(folders.split(['/', '-', '_']));
        SAMPLES.split_whitespace().any(|word| words.contains(&word))
    };
    let (mut samples, mut builds): (Vec<_>, Vec<_>) =
        built_apps(files)?.into_iter().partition(|build| is_sample(&build.folder));
    samples.retain(|sample| !sample.is_library);
    if builds.iter().any(|build| !build.is_library) {
        builds.retain(|build| !build.is_library);
    } else {
        let folders = Vec::from_iter(builds.iter().map(|build| build.folder.clone()));
        builds.retain(|it| {
            !folders.iter().any(|outer| it.folder != *outer && it.folder.starts_with(outer))
        });
        builds.dedup_by_key(|build| (build.folder.clone(), build.platform));
    }

    let names = names(place, &builds)?;
    let (packages, reporters) = (Packages::read(files)?, Reporters::read(place)?);
    let mut apps = Vec::new();
    for (name, build) in names.iter().zip(&builds) {
        let mut app_prefixes = match build.platform {
            Platform::Ios | Platform::Macos => build.binaries.clone(),
            _ => packages.prefixes(
                |path| build.may_ship(path) && !(build.is_library && is_sample(path)),
                &build.ids,
            ),
        };
        let framework = framework(place, build)?;
        if framework == Some(Platform::Flutter) && !app_prefixes.is_empty() {
            let pubspecs = files.paths()?.filter(|path| file_name(path) == "pubspec.yaml");
            for path in pubspecs
                .filter(|it| !it.contains("example/") && !is_test_path(it) && !is_vendored(it))
            {
                let text = files.text(path)?.unwrap_or_default();
                app_prefixes.extend(dart_package(&text).map(|name| format!("package:{name}")));
            }
        }
        let mut seen = BTreeSet::new();
        app_prefixes.retain(|prefix| seen.insert(prefix.clone()));
        // A name that the build computes would go unclaimed. With no prefixes, the sources decide.
        if app_prefixes.iter().any(|prefix| prefix.contains('$')) {
            app_prefixes.clear();
        }

        let called = |(name, build): (&AppName, &BuiltApp)| format!("{name} {}", build.platform);
        let others = names.iter().zip(&builds).filter(|(other, _)| *other != name).map(called);
        let (own, others) = ([called((name, build))], Vec::from_iter(others));
        apps.push(FoundApp {
            name: name.clone(),
            framework,
            app_prefixes,
            firebase: reporters.firebase(build, &builds),
            sentry: reporters.sentry(build),
            tags: tag_convention(files.repo(), name, build.platform, &own, &others)?,
            build: build.clone(),
        });
    }
    let is_here = |app: &FoundApp| {
        let folder = &app.build.folder;
        folder.starts_with(below) || (!folder.is_empty() && below.starts_with(folder))
    };
    if apps.iter().any(is_here) {
        apps.retain(is_here);
    }
    let passed_over = BTreeSet::from_iter(samples.into_iter().map(|sample| sample.folder));
    Ok((apps, passed_over.into_iter().collect()))
}

/// Both keep the native projects in folders beside their own manifest.
fn framework(place: &Place<'_>, build: &BuiltApp) -> Result<Option<Platform>> {
    let folder = build.folder.strip_suffix("app/").unwrap_or(&build.folder);
    let above = ["android/", "ios/", "macos/"].iter().find_map(|name| folder.strip_suffix(name));
    let Some(above) = above else { return Ok(None) };
    if place.files.has_file(&format!("{above}pubspec.yaml"))? {
        return Ok(Some(Platform::Flutter));
    }
    let manifest = place.files.text(&format!("{above}package.json"))?.unwrap_or_default();
    Ok(manifest.contains("\"react-native\"").then_some(Platform::ReactNative))
}

/// The repository's name, with the platform if need be. Apps of one platform go by their own.
fn names(place: &Place<'_>, builds: &[BuiltApp]) -> Result<Vec<AppName>> {
    let by_origin = place.origin.as_deref().and_then(|origin| {
        // Anything odd, such as a query, may be a credential.
        let name = origin.trim_end_matches('/').rsplit_once('/')?.1.trim_end_matches(".git");
        name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)).then(|| slug(name))
    });
    let by_folder = || slug(&place.top.file_name().unwrap_or_default().to_string_lossy());
    let repository = by_origin.unwrap_or_else(by_folder);
    let repository = if repository.is_empty() { "app".to_owned() } else { repository };

    let platforms = BTreeSet::from_iter(builds.iter().map(|build| build.platform));
    let stem = |build: &BuiltApp| {
        let target = build.binaries.first().and(build.modules.first()).map(String::as_str);
        let mut own = target.into_iter().chain(build.folder.rsplit('/')).map(slug);
        let is_plain = |name: &str| PLAIN_NAMES.split(' ').any(|plain| plain == name);
        own.find(|name| platforms.len() < builds.len() && !name.is_empty() && !is_plain(name))
            .unwrap_or_else(|| repository.clone())
    };
    let stems = Vec::from_iter(builds.iter().map(stem));
    let mut names: Vec<AppName> = Vec::new();
    for (stem, build) in stems.iter().zip(builds) {
        let is_shared = stems.iter().filter(|other| *other == stem).count() > 1;
        let base = if is_shared { format!("{stem}-{}", build.platform) } else { stem.clone() };
        let (mut name, mut number) = (base.parse()?, 1);
        while names.contains(&name) {
            number += 1;
            name = format!("{base}-{number}").parse()?;
        }
        names.push(name);
    }
    Ok(names)
}

fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_lowercase().chars().take(60).collect()
}
