//! What the files of Firebase and Sentry say of an app. They hold keys too, so only ids leave here.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use anyhow::Result;
use crashlane_checkout::{file_name, is_test_path, is_vendored};
use crashlane_proof::BuiltApp;
use crashlane_schema::Platform;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::Place;
use crate::without_secrets;

/// As deep as `apps/shop/android/app/src/free/release/google-services.json`.
const MOST_DEPTH: usize = 8;
/// The words that mark a build which is not the released one.
const TRIALS: &str = "debug dev development staging stage stg qa uat beta alpha test internal \
                      nightly sandbox mock";

#[derive(Clone, Serialize)]
pub struct Firebase {
    pub app_id: String,
    pub project: String,
    /// The application or bundle id that it is registered for.
    pub package: String,
    pub file: String,
}

impl Firebase {
    /// Whether it seems to be for a build of `app` that is not the released one.
    pub(super) fn is_trial(&self, app: &BuiltApp) -> bool {
        let file = self.file.strip_prefix(&app.folder).unwrap_or(&self.file);
        is_trial(&[file, &self.package, &self.project].join(" "))
    }
}

#[derive(Serialize)]
pub struct Sentry {
    pub organization: String,
    pub project: String,
    /// Only for a server of the team's own.
    pub api_url: Option<String>,
}

pub(super) struct Reporters {
    firebase: Vec<Firebase>,
    /// The text of each, by its path.
    sentry: BTreeMap<String, String>,
}

impl Reporters {
    pub fn read(place: &Place<'_>) -> Result<Self> {
        let is_wanted = |path: &str| {
            let name = file_name(path);
            (["google-services.json", "sentry.properties", ".sentryclirc"].contains(&name)
                || (name.starts_with("GoogleService-Info") && name.ends_with(".plist")))
                && !is_test_path(path)
                && !is_vendored(path)
        };
        let mut texts = BTreeMap::new();
        for path in place.files.paths()?.filter(|path| is_wanted(path)) {
            texts.insert(path.to_owned(), place.files.text(path)?.unwrap_or_default());
        }
        let walk = WalkDir::new(place.top).min_depth(1).max_depth(MOST_DEPTH).into_iter();
        let walk = walk.filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            let is_made = name.starts_with('.') || name == "build" || name == "DerivedData";
            !entry.file_type().is_dir() || !(is_made || is_vendored(&name))
        });
        for entry in walk.flatten().filter(|entry| entry.file_type().is_file()) {
            let path = entry.path().strip_prefix(place.top)?.to_string_lossy();
            if is_wanted(&path)
                && let Ok(bytes) = fs::read(entry.path())
            {
                texts.insert(path.into_owned(), encoding_rs::UTF_8.decode(&bytes).0.into_owned());
            }
        }

        let entry = Regex::new(r"<key>(\w+)</key>\s*<string>([^<]*)</string>")?;
        let id = Regex::new("^[0-9]+:[0-9]+:(android|ios):[0-9a-f]+$")?;
        let (mut firebase, mut sentry) = (Vec::new(), BTreeMap::new());
        for (path, text) in texts {
            let found = match path.rsplit('.').next() {
                Some("json") => android_apps(&path, &text),
                Some("plist") => Vec::from_iter(apple_app(&path, &text, &entry)),
                _ => {
                    sentry.insert(path, text);
                    continue;
                }
            };
            let found = Vec::from_iter(found.into_iter().filter(|app| id.is_match(&app.app_id)));
            if found.is_empty() {
                tracing::warn!("{path} holds no Firebase app id; download it again from Firebase");
            }
            firebase.extend(found);
        }
        Ok(Self { firebase, sentry })
    }

    /// The Firebase apps that may be `app`'s and are not another of `all`'s, the likeliest first.
    pub fn firebase(&self, app: &BuiltApp, all: &[BuiltApp]) -> Vec<Firebase> {
        let kind = if app.platform == Platform::Android { ":android:" } else { ":ios:" };
        // The length of the longest id that the package is, or adds a flavour's suffix to.
        let fit = |app: &BuiltApp, package: &str| {
            let fits = |id: &&String| package == *id || package.starts_with(&format!("{id}."));
            app.ids.iter().filter(fits).map(String::len).max()
        };
        let is_own = |found: &&Firebase| {
            let (own, is_beside) = (fit(app, &found.package), found.file.starts_with(&app.folder));
            let mut rivals = all.iter().filter(|other| other.platform == app.platform);
            found.app_id.contains(kind)
                && !app.is_library
                && !rivals.any(|other| fit(other, &found.package) > own)
                && (own.is_some() || (is_beside && app.ids.is_empty()))
        };
        let mut found = Vec::from_iter(self.firebase.iter().filter(is_own).cloned());
        found.sort_by_key(|it| {
            let rank = app.ids.iter().position(|id| *id == it.package).unwrap_or(usize::MAX);
            (it.is_trial(app), !it.file.starts_with(&app.folder), rank, it.package.len())
        });
        let mut seen = BTreeSet::new();
        found.retain(|it| seen.insert(it.app_id.clone()));
        found
    }

    /// Each key is the build's, or else that of the nearest file above the app or in it.
    pub fn sentry(&self, app: &BuiltApp) -> Option<Sentry> {
        let nearness = |path: &str| {
            let folder = &path[..path.len() - file_name(path).len()];
            match folder.strip_prefix(&app.folder) {
                _ if app.folder.starts_with(folder) => Some((0, app.folder.len() - folder.len())),
                // Gradle's plugin also looks in each variant's source set.
                Some(inside) if inside.starts_with("src/") => {
                    Some((1, usize::from(is_trial(inside))))
                }
                _ => None,
            }
        };
        let mut files =
            Vec::from_iter(self.sentry.iter().filter(|(path, _)| nearness(path).is_some()));
        files.sort_by_key(|(path, _)| nearness(path));
        let lines = files.iter().flat_map(|(_, text)| text.split(['\r', '\n']));
        let stated = lines.filter_map(|line| line.split_once('=')).map(|(key, value)| {
            (
                key.trim().trim_start_matches("defaults."),
                value.trim().trim_matches('"').replace("\\:", ":"),
            )
        });
        let settings = Vec::from_iter(app.sentry.iter().cloned().chain(stated));
        let value =
            |key| settings.iter().find(|(it, _)| *it == key).map(|(_, value)| value.clone());
        let is_slug = |text: &String| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let api_url = value("url").filter(|url| !url.is_empty()).map(|url| {
            let address = without_secrets(&url);
            address.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').to_owned()
        });
        // Without its address, the token of the team's own server would go to sentry.io.
        if api_url.as_ref().is_some_and(|url| !url.starts_with("http")) {
            return None;
        }
        Some(Sentry {
            organization: value("org").filter(is_slug)?,
            project: value("project").filter(is_slug)?,
            api_url: api_url.filter(|url| url != "https://sentry.io"),
        })
    }
}

fn is_trial(text: &str) -> bool {
    let spaced: String =
        text.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c])).collect();
    let spaced = format!("{spaced} {text}").to_lowercase();
    spaced
        .split(|c: char| !c.is_alphabetic())
        .any(|word| TRIALS.split_whitespace().any(|it| it == word))
}

fn android_apps(path: &str, text: &str) -> Vec<Firebase> {
    let file: Value = serde_json::from_str(text).unwrap_or_default();
    let app = |client: &Value| {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(Firebase {
            app_id: text(&client["client_info"]["mobilesdk_app_id"])?,
            project: text(&file["project_info"]["project_id"])?,
            package: text(&client["client_info"]["android_client_info"]["package_name"])?,
            file: path.to_owned(),
        })
    };
    file["client"].as_array().into_iter().flatten().filter_map(app).collect()
}

fn apple_app(path: &str, text: &str, entry: &Regex) -> Option<Firebase> {
    let value =
        |key| Some(entry.captures_iter(text).find(|it| &it[1] == key)?[2].trim().to_owned());
    Some(Firebase {
        app_id: value("GOOGLE_APP_ID")?,
        project: value("PROJECT_ID")?,
        package: value("BUNDLE_ID")?,
        file: path.to_owned(),
    })
}
