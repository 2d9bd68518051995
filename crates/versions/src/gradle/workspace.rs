//! The files that configure the projects of a repository, each read once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, is_test_path, is_vendored};

use super::{
    catalog::{Catalog, Entry, accessor},
    layout::{BUILD_FILES, Layout, Place, SETTINGS_FILES, build_file_names, folders_above},
    notation::{Declared, rich_version},
    outline::{Script, Statement},
    scope::{Expression, Layer, Scope},
    script,
};
use crate::{Build, Form, Role, Version, pattern, source::Source};

pub struct Workspace<'a> {
    files: &'a Snapshot,
    /// Without the projects that only build plugins for the others.
    pub places: Vec<Place>,
    /// The classes and objects of those projects.
    pub logic: Vec<String>,
    /// The paths of their script plugins, by id.
    plugins: HashMap<String, String>,
    /// By path, each with the scripts that it applies.
    scripts: HashMap<String, (Script, Vec<String>)>,
}

impl<'a> Workspace<'a> {
    pub fn read(files: &'a Snapshot) -> Result<Self> {
        let (places, logic, plugins, scripts) = Default::default();
        let mut this = Self { files, places, logic, plugins, scripts };
        let (makers, places): (Vec<_>, Vec<_>) =
            all_places(files)?.into_iter().partition(|it| it.1);
        let is_code = pattern!(r"\.(gradle|kts|kt|groovy|java)$");
        let mut code = Vec::new();
        for (place, _) in makers {
            let sources = format!("{}src/main/", place.folder);
            code.extend(
                files.paths()?.filter(|it| it.starts_with(&sources) && is_code.is_match(it)),
            );
        }
        for path in &code {
            match file_name(path).trim_end_matches(".kts").strip_suffix(".gradle") {
                Some(id) => drop(this.plugins.insert(id.to_owned(), (*path).to_owned())),
                None => this.logic.push((*path).to_owned()),
            }
        }
        for path in this.logic.clone() {
            this.load(path, "", "")?;
        }
        for (place, _) in places {
            for name in own_files(&place.folder).into_iter().chain(SETTINGS_FILES.map(String::from))
            {
                this.load(format!("{}{name}", place.folder), &place.folder, &place.build)?;
            }
            this.places.push(place);
        }
        Ok(this)
    }

    fn load(&mut self, path: String, folder: &str, root: &str) -> Result<()> {
        let mut waiting = vec![path];
        while let Some(path) = waiting.pop() {
            if self.scripts.contains_key(&path) {
                continue;
            }
            let Some(source) = Source::read(self.files, &path)? else { continue };
            let script = Script::parse(source);
            let mut applied = Vec::new();
            for statement in &script.statements {
                let value = &script.source.text[statement.value.clone()];
                if statement.verb() == "apply" {
                    let line = script::plain(&format!("apply {value}"));
                    applied.extend(script::applied_paths(&line, folder, root));
                }
                if let Some(mut id) = plugin_in(&script, statement) {
                    // A script plugin's id may start with its package.
                    while let Some((_, rest)) =
                        id.split_once('.').filter(|_| !self.plugins.contains_key(id))
                    {
                        id = rest;
                    }
                    applied.extend(self.plugins.get(id).cloned());
                }
            }
            waiting.extend(applied.iter().cloned());
            self.scripts.insert(path, (script, applied));
        }
        Ok(())
    }

    /// The scripts at `paths`, each followed by those that it applies.
    pub fn scripts(&self, paths: impl IntoIterator<Item = String>) -> Vec<&Script> {
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        let mut waiting = Vec::from_iter(paths);
        waiting.reverse();
        while let Some(path) = waiting.pop() {
            if let Some((script, applied)) = self.scripts.get(&path).filter(|_| seen.insert(path)) {
                found.push(script);
                waiting.extend(applied.iter().cloned());
            }
        }
        found
    }

    pub fn settings(&self, build: &str) -> Vec<&Script> {
        self.scripts(SETTINGS_FILES.map(|name| format!("{build}{name}")))
    }

    /// The files in which the project in `folder` looks a name up.
    pub fn layers(&self, folder: &str, build: &str) -> Vec<(&Script, Layer)> {
        let mut layers = Vec::new();
        for above in folders_above(folder).filter(|above| above.len() >= build.len()) {
            let layer = match above {
                _ if above == folder => Layer::Own,
                _ if above == build => Layer::Root,
                _ => Layer::Outer,
            };
            let paths = own_files(above).into_iter().map(|name| format!("{above}{name}"));
            layers.extend(self.scripts(paths).into_iter().map(|script| (script, layer)));
        }
        let shared =
            self.settings(build).into_iter().chain(self.scripts(self.logic.iter().cloned()));
        layers.extend(shared.map(|script| (script, Layer::Outer)));
        layers
    }

    /// The catalogs of the build in `root`, by name.
    pub fn catalogs(&self, root: &str, build: &mut Build) -> Result<BTreeMap<String, Catalog>> {
        let (mut catalogs, none) = (BTreeMap::new(), BTreeMap::new());
        let usual = self.catalog_file(&format!("{root}gradle/libs.versions.toml"), build)?;
        catalogs.extend(usual.map(|catalog| ("libs".to_owned(), catalog)));
        let scope = Scope::new(self.layers(root, root), &none, "", "");
        for script in self.settings(root) {
            for block in &script.statements {
                let parent = script.around(block).next().map_or("", Statement::verb);
                if parent == "versionCatalogs" || block.name.contains("versionCatalogs.") {
                    let named = script.arguments(block.value.clone()).pop();
                    let name = named.and_then(|it| script.literal(it)).unwrap_or(block.verb());
                    let catalog = catalogs.entry(name.to_owned()).or_default();
                    self.fill(catalog, &scope, (script, block), (root, root), build)?;
                }
            }
        }
        for catalog in catalogs.values() {
            let pins = catalog.all_pins();
            build.mentions.extend(pins.map(|pin| (pin.artifact.name, pin.version.span)));
            let Some((imported, _)) = &catalog.import else { continue };
            for (name, versions) in &catalog.versions {
                let each = versions.iter().map(|it| (imported.clone(), name.clone(), it.clone()));
                build.overrides.extend(each);
            }
        }
        Ok(catalogs)
    }

    fn catalog_file(&self, path: &str, build: &mut Build) -> Result<Option<Catalog>> {
        let Some(source) = Source::read(self.files, path)? else { return Ok(None) };
        let parsed = Catalog::parse(path, source.text);
        Ok(parsed.map_err(|cause| build.unreadable.push((path.to_owned(), cause))).ok())
    }

    /// Adds what a block of `from`, `version`, `library` and `bundle` declares.
    pub fn fill<'s>(
        &self,
        catalog: &mut Catalog,
        scope: &Scope<'s>,
        (script, block): (&'s Script, &Statement),
        (folder, root): (&str, &str),
        build: &mut Build,
    ) -> Result<()> {
        for statement in script.inside(block) {
            let expressions = |range| {
                Vec::from_iter(
                    script.arguments(range).into_iter().map(|it| Expression::new(script, it)),
                )
            };
            let name = |expression| accessor(&scope.text(expression).text);
            let coordinates = |arguments| {
                let mut declared = Declared::default();
                declared.add_all(scope, arguments, Role::Ships, 0);
                declared.dependencies.pop()
            };
            let arguments = expressions(statement.value.clone());
            match (statement.verb(), &arguments[..]) {
                ("from", [origin]) if origin.raw().contains("files(") => {
                    let path = script::path_in(&script::plain(origin.raw()), folder, root);
                    let file = self.catalog_file(&path.unwrap_or_default(), build)?;
                    *catalog = file.unwrap_or_default();
                }
                ("from", origin) => {
                    catalog.import = coordinates(origin).map(|it| (it.artifact, it.version));
                }
                ("version", [alias, number @ ..]) => {
                    let mut versions = rich_version(scope, script, statement);
                    versions.extend(number.iter().map(|number| scope.version(number)));
                    catalog.versions.insert(name(alias), versions);
                }
                ("library", [alias, rest @ ..]) => {
                    let Some(library) = coordinates(rest) else { continue };
                    let tail = pattern!(r"\.\s*version(Ref)?\s*(\(.*)")
                        .captures(&script.mask[statement.value.clone()]);
                    let given = tail
                        .as_ref()
                        .and_then(|it| expressions(script.range_of(it.get(2)?.as_str())).pop());
                    let is_reference = tail.is_some_and(|it| it.get(1).is_some());
                    let reference = given
                        .as_ref()
                        .filter(|_| is_reference)
                        .map(|it| accessor(&scope.text(it).text));
                    let mut versions = rich_version(scope, script, statement);
                    if versions.is_empty() {
                        versions.push(match given {
                            Some(it) if is_reference => {
                                Version { form: Form::Computed, span: it.span() }
                            }
                            Some(it) => scope.version(&it),
                            None => library.version,
                        });
                    }
                    catalog.entries.insert(
                        name(alias),
                        Entry { name: library.artifact.name, versions, reference },
                    );
                }
                ("bundle", [alias, list]) => {
                    let members = script.members(list.range.clone()).unwrap_or_default();
                    let members =
                        members.into_iter().filter_map(|it| script.literal(it)).map(accessor);
                    catalog.bundles.insert(format!("bundles.{}", name(alias)), members.collect());
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The id or the accessor of the plugin that `statement` applies.
pub fn plugin_in<'a>(script: &'a Script, statement: &'a Statement) -> Option<&'a str> {
    let value = &script.source.text[statement.value.clone()];
    let is_listed = script.around(statement).next().is_some_and(|it| it.name == "plugins");
    if !(is_listed || statement.verb() == "apply")
        || value.ends_with("false")
        || value.ends_with("false)")
    {
        return None;
    }
    match value.split(['"', '\'']).nth(1) {
        Some(id) => Some(id),
        None if value.is_empty() => Some(&statement.name),
        None => Some(value.trim_matches(['(', ')'])),
    }
}

fn own_files(folder: &str) -> Vec<String> {
    build_file_names(folder).into_iter().chain(["gradle.properties".to_owned()]).collect()
}

/// Every project of every build, with whether it only builds plugins for the others.
fn all_places(files: &Snapshot) -> Result<Vec<(Place, bool)>> {
    let named = |names: [&'static str; 2]| -> Result<Vec<&str>> {
        let is_own = |path: &&str| !is_test_path(path) && !is_vendored(path);
        Ok(files.paths()?.filter(|path| names.contains(&file_name(path))).filter(is_own).collect())
    };
    let folder_of = |path| folders_above(path).next().unwrap_or_default();
    let (settings, scripts) = (named(SETTINGS_FILES)?, named(BUILD_FILES)?);
    let mut roots: Vec<&str> =
        settings.iter().chain(&scripts).map(|path| folder_of(path)).collect();
    // A build comes before those that it includes, and settings before a script that has none.
    roots[..settings.len()].sort_by_key(|root| root.len());
    let mut places = BTreeMap::<String, Place>::new();
    for (index, root) in roots.into_iter().enumerate() {
        let is_inside = |above| places.contains_key(above);
        let is_taken = index >= settings.len()
            && !root.ends_with("buildSrc/")
            && folders_above(root).any(is_inside);
        if is_taken || places.contains_key(root) {
            continue;
        }
        let layout = Layout::read(files, root)?;
        let mut found = Vec::from_iter(layout.places().cloned());
        for path in scripts.iter().filter(|path| {
            layout.is_computed && !path.contains("buildSrc/") && path.starts_with(root)
        }) {
            found.extend(layout.place_of(files, path)?);
        }
        for place in found {
            places.entry(place.folder.clone()).or_insert(place);
        }
    }
    let with_kind = |place: Place| {
        let is_maker = place.build.ends_with("buildSrc/")
            || (!place.build.is_empty()
                && place.path.starts_with(':')
                && script::builds_plugins(&super::layout::build_script(files, &place.folder)?));
        Ok((place, is_maker))
    };
    places.into_values().map(with_kind).collect()
}
