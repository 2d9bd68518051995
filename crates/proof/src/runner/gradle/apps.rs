//! A repository's Gradle builds, and the Android apps in them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use crashlane_schema::Platform;

use super::{
    frameworks::names_project,
    layout::{BUILD_FILES, Layout, Place, SETTINGS_FILES, build_root, build_script},
    logic::Logic,
    module::Module,
    script::{self, pattern},
};
use crate::{BuiltApp, RunnerKind};

/// Each app of each build that holds one of `paths`, and then that build itself.
pub fn apps(files: &Snapshot, paths: &[&str]) -> Result<Vec<BuiltApp>> {
    let mut builds = BTreeMap::<String, Vec<&str>>::new();
    for &path in paths {
        let name = file_name(path);
        if (BUILD_FILES.contains(&name) || SETTINGS_FILES.contains(&name))
            && !path.split('/').any(|name| name == "buildSrc")
            && let Some(root) = build_root(files, path)?
        {
            builds.entry(root).or_default().push(path);
        }
    }
    let mut apps = Vec::new();
    for (root, scripts) in &builds {
        let (modules, mut foreign) = modules(files, root, scripts)?;
        foreign.extend(builds.keys().filter(|other| *other != root).cloned());
        let reaches: BTreeMap<usize, BTreeSet<usize>> = (0..modules.len())
            .filter(|&index| is_app(&modules[index]))
            .map(|index| (index, reach(&modules, index)))
            .collect();
        let made_of =
            |app: BuiltApp, is_part: &dyn Fn(usize) -> bool, ships: &dyn Fn(usize) -> bool| {
                let places = || modules.iter().map(|module| &module.place).enumerate();
                let mut folders = Vec::from_iter(foreign.iter().map(|it| (it.clone(), false)));
                folders.extend(places().map(|(index, place)| (place.folder.clone(), ships(index))));
                let mut own: Vec<&Place> =
                    places().filter(|(index, _)| is_part(*index)).map(|(_, place)| place).collect();
                own.retain(|place| !is_group(&modules, place));
                own.sort_by_key(|place| place.folder != app.folder);
                let paths = own.iter().map(|place| place.path.clone()).filter(|it| !it.is_empty());
                BuiltApp { modules: paths.collect(), folders, ..app }
            };
        for (&own, reached) in &reaches {
            // A script may compute its dependencies, so only what is seen to be another's is left out.
            let ships = |index| {
                reached.contains(&index) || !reaches.values().any(|other| other.contains(&index))
            };
            apps.push(made_of(app(&modules[own]), &|index| reached.contains(&index), &ships));
        }
        let is_android = |(index, module): (usize, &Module)| {
            !reaches.contains_key(&index) && module.device_test_folder().is_some()
        };
        let platform = match modules.iter().enumerate().any(is_android) {
            true => Platform::Android,
            false => Platform::Jvm,
        };
        let build = BuiltApp::library(platform, root, Some(RunnerKind::Gradle));
        let is_no_app = |index| !reaches.contains_key(&index);
        apps.push(made_of(build, &is_no_app, &is_no_app));
    }
    Ok(apps)
}

/// The modules of one build, and the folders whose code only the build runs.
fn modules(files: &Snapshot, root: &str, scripts: &[&str]) -> Result<(Vec<Module>, Vec<String>)> {
    let layout = Layout::read(files, root)?;
    let logic = Logic::read(files, &layout, root)?;
    let mut places = Vec::from_iter(layout.places().cloned());
    for path in scripts {
        let place = layout.place_of(files, path)?;
        places.extend(place.filter(|place| !places.contains(place)));
    }
    let (mut modules, mut plugins) = (Vec::new(), vec![format!("{root}buildSrc/")]);
    for place in places {
        if script::builds_plugins(&build_script(files, &place.folder)?) && place.build != root {
            plugins.push(place.folder);
        } else {
            let scripts = logic.scripts(files, &place)?;
            modules.push(Module::new(files, place, scripts)?);
        }
    }
    Ok((modules, plugins))
}

/// Whether it only holds other projects, as `:core` holds `:core:model`.
fn is_group(modules: &[Module], place: &Place) -> bool {
    let start = format!("{}:", place.path);
    let is_parent = modules.iter().any(|module| module.place.path.starts_with(&start));
    (is_parent || place.folder == place.build)
        && modules.iter().any(|it| it.place == *place && it.scripts.own.trim().is_empty())
}

fn is_app(module: &Module) -> bool {
    let applies = |id| module.scripts.plugins.contains(id);
    // A plugin from outside the repository may apply Android's.
    let names_id = || !applies("com.android.library") && !ids(module).is_empty();
    applies("com.android.application") || applies("android") || names_id()
}

fn ids(module: &Module) -> Vec<String> {
    let stated = script::statements(
        &module.scripts.own,
        pattern!(r"(?m)(?:^|[{;]|Config\.)\s*applicationId\b"),
    );
    let is_id = pattern!(r"^[A-Za-z]\w*(\.[A-Za-z]\w*)+$");
    let mut ids = Vec::new();
    for id in stated.iter().filter_map(|(_, rest)| module.scripts.name_in(rest)) {
        if is_id.is_match(&id) && !ids.contains(&id) {
            ids.push(id);
        }
    }
    ids
}

/// The module at `start`, and those that it depends on at any remove.
fn reach(modules: &[Module], start: usize) -> BTreeSet<usize> {
    let (mut reached, mut waiting) = (BTreeSet::from([start]), vec![start]);
    while let Some(index) = waiting.pop() {
        let lines = modules[index].scripts.own.lines().filter(|line| line.contains("project"));
        let uses = Vec::from_iter(lines).join("\n");
        for (other, module) in modules.iter().enumerate() {
            if !reached.contains(&other) && names_project(&uses, &module.place.path) {
                reached.insert(other);
                waiting.push(other);
            }
        }
    }
    reached
}

fn app(module: &Module) -> BuiltApp {
    let mut sentry = Vec::new();
    for (_, block) in script::blocks(&module.scripts.own, pattern!(r"\bsentry *\{")) {
        let setting = pattern!(r#"(?m)^\s*(org|projectName|url)(?: *= *|\.set\(| +)"([^"]*)""#);
        for (_, [key, value]) in setting.captures_iter(block).map(|found| found.extract()) {
            let known = ["org", "project", "url"].into_iter().find(|it| key.starts_with(it));
            sentry.extend(known.map(|key| (key, value.to_owned())));
        }
    }
    BuiltApp {
        is_library: false,
        ids: ids(module),
        flavours: module.flavours(),
        sentry,
        ..BuiltApp::library(Platform::Android, &module.place.folder, Some(RunnerKind::Gradle))
    }
}
