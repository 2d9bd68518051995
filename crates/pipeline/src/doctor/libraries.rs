//! Whether the apps' build files say which version of a library they ship.

use std::collections::BTreeMap;

use anyhow::Context;
use crashlane_checkout::syntax::Language;
use crashlane_classifier::Code;
use crashlane_queue::{Finding, Need};
use crashlane_schema::AppName;

use super::notes::Notes;
use crate::{
    Config,
    libraries::{Part, Repositories, keep_target},
};

pub fn examine(notes: &Notes, config: &Config, fetched: &BTreeMap<&AppName, Code>) {
    let open = |name: &AppName| fetched.get(name).cloned().context("it was not fetched");
    let repositories = Repositories::new(config, open);
    for (name, code) in fetched.iter().filter(|(name, _)| config.is_library(name)) {
        // Only `triage` would miss it, and says so.
        drop(keep_target(code));
        notes.add(Need::Versions, Some(name), versions(&repositories, name));
    }
}

/// The other repositories that tell which version of `library` is shipped: its apps and their libraries.
pub fn around<'a>(config: &'a Config, library: &AppName) -> Vec<&'a AppName> {
    let apps = Vec::from_iter(config.app_names().filter(|app| config.cascades(app, library)));
    let is_theirs = |other: &&AppName| apps.iter().any(|app| config.cascades(app, other));
    let others = config.library_names().filter(|other| *other != library).filter(is_theirs);
    apps.iter().copied().chain(others).collect()
}

/// As a repository that only pins versions.
pub fn has_no_code(code: &Code) -> bool {
    let is_code = |path: &str| Language::of(path).is_some() && !path.ends_with(".kts");
    code.files.paths().is_ok_and(|mut paths| !paths.any(is_code))
}

fn versions(repositories: &Repositories<'_>, library: &AppName) -> Finding {
    let config = repositories.config;
    let users = Vec::from_iter(config.app_names().filter(|app| config.cascades(app, library)));
    if users.is_empty() {
        return Finding::warning(
            "No app in `cascade` mode names it, so no crash is taken for its own.",
            "Add it to an app's `libraries`, and set that app's `mode` to \"cascade\".",
        );
    }
    let (mut found, mut unknown) = (Vec::new(), Vec::new());
    for app in users {
        let Ok(code) = repositories.code(app) else { continue };
        match repositories.shipment_at(app, &code.target.commit, Part::whole(library)) {
            Ok(ref it) if let Some(commit) = &it.commit => {
                found.push(format!("{app} has {}, which is {}", it.version, commit.short()));
            }
            Ok(it) => unknown.push(format!("{app} has {}, whose commit is unknown.", it.version)),
            Err(why) => unknown.push(format!("{app}: {why:#}")),
        }
    }
    match (found.is_empty(), unknown.is_empty()) {
        (true, true) => Finding::skipped("No app that names it could be read."),
        (_, true) => Finding::ok(found.join("; ") + "."),
        _ => Finding::warning(
            "Not every app's version of it is known, so lines may be misplaced.",
            "Name a fixed version in the build files, list every repository in between under the \
             app's `libraries`, and push a tag for each of the library's releases.",
        )
        .showing(&unknown.join("\n")),
    }
}
