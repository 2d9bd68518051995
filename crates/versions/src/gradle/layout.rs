//! What settings scripts say: which build holds a file, and the project path of each folder.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};

use super::script::{self, pattern};

pub const SETTINGS_FILES: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
pub const BUILD_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];

/// A build and the builds that it includes. Every folder is empty or ends in `/`.
#[derive(Default)]
pub struct Layout {
    places: BTreeMap<String, Place>,
    /// Whether some `include` is computed, so that there are projects which only folders show.
    pub(super) is_computed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub folder: String,
    /// Such as `:core:model`; empty for the root project.
    pub path: String,
    /// The folder of the build whose settings declare it.
    pub build: String,
}

/// The folder to start Gradle in for the file at `path`.
pub fn build_root(files: &Snapshot, path: &str) -> Result<Option<String>> {
    let holds = |root: &str, within: &str| -> Result<bool> {
        let layout = Layout::read(files, root)?;
        Ok(layout.declared(path).is_some_and(|place| place.folder.len() >= within.len()))
    };
    let above = holding(files, path, SETTINGS_FILES)?;
    if let Some((nearest, outer)) = above.split_first() {
        // An included build is tested from the outside, where its wrapper and its users are.
        for root in outer.iter().rev() {
            if holds(root, nearest)? {
                return Ok(Some((*root).to_owned()));
            }
        }
        return Ok(Some((*nearest).to_owned()));
    }
    let roots = files.paths()?.filter(|path| SETTINGS_FILES.contains(&file_name(path)));
    for root in roots.filter_map(|path| folders_above(path).next()) {
        if holds(root, "")? {
            return Ok(Some(root.to_owned()));
        }
    }
    Ok(holding(files, path, BUILD_FILES)?.first().map(|root| (*root).to_owned()))
}

impl Layout {
    pub fn read(files: &Snapshot, root: &str) -> Result<Self> {
        let mut layout = Self::default();
        let mut builds = vec![(root.to_owned(), String::new())];
        while let Some((build, prefix)) = builds.pop() {
            if layout.places.contains_key(&build) {
                continue;
            }
            let mut text = first_script(files, &build, &SETTINGS_FILES)?;
            for path in script::applied_paths(&text, &build, &build) {
                text = text + "\n" + &script::read(files, &path)?.unwrap_or_default();
            }
            for (folder, path) in layout.projects(&text, &build) {
                let place = Place { folder, path: format!("{prefix}{path}"), build: build.clone() };
                layout.places.entry(place.folder.clone()).or_insert(place);
            }
            for (_, rest) in script::statements(&text, pattern!(r"\bincludeBuild\b")) {
                let (call, options) = rest.split_once('{').unwrap_or((rest, ""));
                let Some(folder) = script::folder_in(call, &build, &build) else { continue };
                let name = pattern!(r#"\bname *= *"(.*?)""#).captures(options);
                let name = name.as_ref().map_or(last_name(&folder), |name| &name[1]);
                builds.push((folder.clone(), format!("{prefix}:{name}")));
            }
        }
        Ok(layout)
    }

    /// The folder and path of each project of one settings script, the root's first.
    fn projects(&mut self, text: &str, build: &str) -> Vec<(String, String)> {
        let mut folders = BTreeMap::from([(String::new(), build.to_owned())]);
        let mut names = BTreeMap::<String, &str>::new();
        // After a renaming, the script may use either path.
        let mut first_paths = BTreeMap::<String, String>::new();
        let opening =
            pattern!(r#"\binclude\b|\b(?:findP|p)roject\( *":?(.*?)" *\)[?!]*\.(\w+) *="#);
        for (head, rest) in script::statements(text, opening) {
            let Some(path) = head.get(1).map(|path| format!(":{}", path.as_str())) else {
                self.is_computed |= rest.contains('$') || !rest.contains('"');
                for declared in script::strings(rest).filter(|path| !path.contains('$')) {
                    let (mut path, mut folder) = (String::new(), build.to_owned());
                    for name in declared.split(':').filter(|name| !name.is_empty()) {
                        path = format!("{path}:{name}");
                        folder = folders
                            .entry(path.clone())
                            .or_insert(format!("{folder}{name}/"))
                            .clone();
                    }
                }
                continue;
            };
            let path = first_paths.get(&path).cloned().unwrap_or(path);
            match (&head[2], script::strings(rest).next()) {
                ("projectDir", _) if !path.contains('$') => {
                    folders
                        .extend(script::folder_in(rest, build, build).map(|folder| (path, folder)));
                }
                ("name", Some(name)) => {
                    let parent = path.rsplit_once(':').map_or("", |(parent, _)| parent);
                    first_paths.insert(format!("{parent}:{name}"), path.clone());
                    names.insert(path, name);
                }
                _ => {}
            }
        }
        let renamed = |path: &str| -> String {
            let mut declared = String::new();
            let rename = |name| {
                declared = format!("{declared}:{name}");
                format!(":{}", names.get(&declared).copied().unwrap_or(name))
            };
            path.split(':').skip(1).map(rename).collect()
        };
        folders.iter().map(|(path, folder)| (folder.clone(), renamed(path))).collect()
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.places.values()
    }

    fn declared(&self, path: &str) -> Option<&Place> {
        folders_above(path).find_map(|folder| self.places.get(folder))
    }

    /// The project that holds the file at `path`, if it is in this build.
    pub fn place_of(&self, files: &Snapshot, path: &str) -> Result<Option<Place>> {
        let Some(declared) = self.declared(path) else { return Ok(None) };
        // A module that the root build configures has no build file of its own.
        let by_sources = format!("/{path}").find("/src/").map(|end| &path[..end]);
        let by_build_file = holding(files, path, BUILD_FILES)?.first().copied();
        let shown = by_sources.filter(|_| self.is_computed).max(by_build_file);
        Ok(Some(match shown.and_then(|folder| folder.strip_prefix(&declared.folder)) {
            None | Some("") => declared.clone(),
            Some(below) => Place {
                folder: format!("{}{below}", declared.folder),
                path: format!(
                    "{}:{}",
                    declared.path,
                    below.trim_end_matches('/').replace('/', ":")
                ),
                build: declared.build.clone(),
            },
        }))
    }
}

pub fn build_script(files: &Snapshot, folder: &str) -> Result<String> {
    first_script(files, folder, &build_file_names(folder).each_ref().map(String::as_str))
}

/// Some builds name a project's script after the project.
pub(super) fn build_file_names(folder: &str) -> [String; 4] {
    let own = |kind| format!("{}.{kind}", last_name(folder));
    [BUILD_FILES[0].to_owned(), BUILD_FILES[1].to_owned(), own("gradle"), own("gradle.kts")]
}

fn first_script(files: &Snapshot, folder: &str, names: &[&str]) -> Result<String> {
    let mut scripts = names.iter().map(|name| script::read(files, &format!("{folder}{name}")));
    scripts.find_map(Result::transpose).unwrap_or(Ok(String::new()))
}

fn last_name(folder: &str) -> &str {
    file_name(folder.trim_end_matches('/'))
}

/// Nearest first.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""])
}

/// The folders above `path` that hold one of `names`, nearest first.
fn holding<'a>(files: &Snapshot, path: &'a str, names: [&str; 2]) -> Result<Vec<&'a str>> {
    let mut found = Vec::new();
    for folder in folders_above(path) {
        let has = |name| files.has_file(&format!("{folder}{name}"));
        if has(names[0])? || has(names[1])? {
            found.push(folder);
        }
    }
    Ok(found)
}
