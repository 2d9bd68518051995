//! What each Gradle project publishes and depends on.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};

use super::{
    catalog::Catalog,
    layout::Place,
    notation::Declared,
    outline::Script,
    scope::{Expression, Layer, Scope},
    workspace::{Workspace, plugin_in},
};
use crate::{Artifact, Build, Form, Module, Pin, Role, Version, pattern};

/// `build` has no modules yet.
pub fn read(files: &Snapshot, build: &mut Build) -> Result<()> {
    let workspace = Workspace::read(files)?;
    let places = &workspace.places;
    // An included build's projects name each other without its prefix.
    let roots = places.iter().filter(|place| place.folder == place.build);
    let prefixes: HashMap<&str, &str> = roots.map(|it| (&*it.build, &*it.path)).collect();
    let path_of = |place: &'_ Place| -> String {
        let prefix = prefixes.get(&*place.build).copied().unwrap_or_default();
        place.path.strip_prefix(prefix).unwrap_or(&place.path).to_owned()
    };
    let by_path: HashMap<(&str, String), usize> = (places.iter().enumerate())
        .map(|(index, place)| ((&*place.build, comparable(&path_of(place))), index))
        .collect();

    let (mut catalogs, mut platforms) = (BTreeMap::new(), Vec::new());
    for place in places {
        if !catalogs.contains_key(&place.build) {
            catalogs.insert(&place.build, workspace.catalogs(&place.build, build)?);
        }
        let path = path_of(place);
        let name = match path.rsplit_once(':') {
            Some((_, name)) => name.to_owned(),
            None => root_name(&workspace, place),
        };
        let layers = workspace.layers(&place.folder, &place.build);
        let scope = Scope::new(layers, &catalogs[&place.build], &path, &name);
        let (mut module, projects, is_platform) = module(&workspace, &scope, place, build)?;
        let needed = projects.iter().map(|path| (&*place.build, comparable(path)));
        module.needs.extend(needed.filter_map(|key| by_path.get(&key)));
        platforms.extend(is_platform.then_some(build.modules.len()));
        build.modules.push(module);
    }
    substitute_included(places, &mut build.modules);
    for index in platforms {
        list_pins(&mut build.modules, index);
    }
    // A root with nothing of its own applies the publishing plugin only for the projects below it.
    if let [root, below @ ..] = &mut build.modules[..]
        && root.folder.is_empty()
        && root.pins.is_empty()
        && below.iter().any(|it| it.is_published)
    {
        root.is_published &= files.paths()?.any(|path| path.starts_with("src/"));
    }
    Ok(())
}

/// The module, the projects that it ships, and whether it is a BOM.
fn module(
    workspace: &Workspace<'_>,
    scope: &Scope<'_>,
    place: &Place,
    build: &mut Build,
) -> Result<(Module, Vec<String>, bool)> {
    let mut module = Module { folder: place.folder.clone(), ..Module::default() };
    let (mut declared, mut plugins) = (Declared::default(), Vec::new());
    for &(script, layer) in &scope.layers {
        // Which projects a plugin's class is applied to is not known, so all count.
        let is_class = !pattern!(r"\.(gradle|kts)$").is_match(&script.source.path);
        let is_whole = is_class || layer == Layer::Own;
        let statements = if is_whole { &script.statements } else { script.for_other_projects() };
        for statement in statements {
            if is_class {
                declared.add(scope, script, statement);
            }
            if is_class || !scope.is_reached(script, layer, statement) {
                continue;
            }
            declared.add(scope, script, statement);
            plugins.extend(plugin_in(script, statement));
            let version_at = |range| scope.version(&Expression::new(script, range)).span;
            match statement.verb() {
                "versionCatalog" => {
                    let mut catalog = Catalog::default();
                    let folders = (&*place.folder, &*place.build);
                    workspace.fill(&mut catalog, scope, (script, statement), folders, build)?;
                    module.pins.extend(catalog.all_pins());
                }
                "versionName" => build.version_names.push(version_at(statement.value.clone())),
                "publishing" | "mavenPublishing" => module.is_published = true,
                "id" => {
                    let value = &script.mask[statement.value.clone()];
                    let id = plugin_in(script, statement).unwrap_or("a plugin");
                    let version = value
                        .split_once("version")
                        .map(|it| it.1.split(" apply").next().unwrap_or(it.1));
                    build
                        .mentions
                        .extend(version.map(|it| (id.to_owned(), version_at(script.range_of(it)))));
                }
                _ => {}
            }
        }
    }
    let applies = |part: &str| plugins.iter().any(|id| id.to_lowercase().contains(part));
    let own_name = |layer: &(&Script, Layer)| {
        layer.1 == Layer::Own && layer.0.bindings.contains_key("POM_ARTIFACT_ID")
    };
    module.is_published |= applies("publish") || scope.layers.iter().any(own_name);
    module.version = own_version(scope);
    if module.is_published || !applies("application") {
        module.artifacts = artifacts(scope);
    }
    module.dependencies = declared.dependencies;
    Ok((module, declared.projects, applies("java-platform")))
}

fn artifacts(scope: &Scope<'_>) -> Vec<Artifact> {
    let first_known = |keys: &[&str]| {
        let mut texts = Vec::new();
        for key in keys {
            scope.each_value(key, None, |it| {
                texts.extend(scope.text(&it).known().map(String::from))
            });
            if !texts.is_empty() {
                break;
            }
        }
        texts.dedup();
        texts
    };
    let Some(group) = first_known(&["@groupId", "GROUP", "group"]).pop() else { return Vec::new() };
    let mut names = first_known(&["@artifactId", "POM_ARTIFACT_ID"]);
    if names.is_empty() && !scope.name.is_empty() {
        names.push(scope.name.to_owned());
    }
    names.iter().map(|name| Artifact::maven(format!("{group}:{name}"))).collect()
}

fn own_version(scope: &Scope<'_>) -> Option<Version> {
    // The publishing plugin that reads `GROUP` prefers its own property to the project's version.
    let follows_convention = scope.layers.iter().any(|it| it.0.bindings.contains_key("GROUP"));
    let keys = if follows_convention {
        ["@version", "VERSION_NAME", "version"]
    } else {
        ["@version", "version", "VERSION_NAME"]
    };
    keys.into_iter().find_map(|key| {
        let mut versions = Vec::new();
        scope.each_value(key, None, |value| versions.push(scope.version(&value)));
        versions.dedup();
        let mut version = versions.pop()?;
        if !versions.is_empty() || version.number().is_none() {
            version.form = Form::Computed;
        }
        Some(version)
    })
}

fn root_name(workspace: &Workspace<'_>, place: &Place) -> String {
    let named = workspace.settings(&place.build).into_iter().find_map(|script| {
        let statement = script.statements.iter().find(|it| it.name == "rootProject.name")?;
        script.literal(statement.value.clone())
    });
    named.unwrap_or(file_name(place.folder.trim_end_matches('/'))).to_owned()
}

/// The same for `:core:data-model` and its accessor, `core.dataModel`.
fn comparable(path: &str) -> String {
    path.trim_start_matches(':').replace(':', ".").replace(['-', '_'], "").to_lowercase()
}

/// Gradle builds from source whatever an included build publishes.
fn substitute_included(places: &[Place], modules: &mut [Module]) {
    let roots = places.iter().filter(|it| it.folder == it.build && !it.path.is_empty());
    let included: HashSet<&str> = roots.map(|it| &*it.build).collect();
    let mut sources = HashMap::new();
    for (index, place) in places.iter().enumerate().filter(|it| included.contains(&*it.1.build)) {
        sources
            .extend(modules[index].artifacts.iter().map(|it| (it.clone(), (index, &place.build))));
    }
    for (module, place) in modules.iter_mut().zip(places) {
        module.dependencies.retain(|dependency| {
            let source = sources.get(&dependency.artifact).filter(|it| *it.1 != place.build);
            module
                .needs
                .extend(source.filter(|_| dependency.role != Role::Unshipped).map(|it| it.0));
            source.is_none()
        });
    }
}

/// Turns a BOM's constraints, and the projects that it names, into its pins.
///
/// One that names no project as a rule loops over them, so it lists all that share its version.
fn list_pins(modules: &mut [Module], index: usize) {
    let pin = |artifact, version| Pin { entry: String::new(), artifact, version, reference: None };
    let mut pins = Vec::new();
    let bom = &modules[index];
    let mut listed = Vec::from_iter(bom.needs.iter().map(|needed| &modules[*needed]));
    if listed.is_empty() {
        listed.extend(
            modules.iter().filter(|it| it.version == bom.version && it.folder != bom.folder),
        );
    }
    for needed in listed {
        let versioned =
            needed.artifacts.iter().filter_map(|it| Some((it, needed.version.clone()?)));
        pins.extend(versioned.map(|(artifact, version)| pin(artifact.clone(), version)));
    }
    let is_pin = |it: &mut crate::Dependency| it.role == Role::Constraint && it.entry.is_none();
    let constraints = modules[index].dependencies.extract_if(.., is_pin);
    pins.extend(constraints.map(|it| pin(it.artifact, it.version)));
    modules[index].pins.extend(pins);
}
