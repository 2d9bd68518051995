//! Everything that configures a module: its script, and the convention plugins that it reaches.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use regex::Captures;

use super::{
    catalog::Catalog,
    layout::{Layout, Place, build_script, folders_above},
    script::{self, builds_plugins, pattern},
};

/// The build's own plugins, from `buildSrc` and included builds.
pub struct Logic {
    catalog: Catalog,
    /// By id: a precompiled script, or the name of the class that implements it.
    plugins: BTreeMap<String, String>,
    /// Top-level functions and classes, by name.
    declarations: BTreeMap<String, String>,
    /// Names that are set to a string.
    constants: BTreeMap<String, String>,
}

/// What configures one module, as plain scripts with the catalog's accessors expanded.
#[derive(Default)]
pub struct Scripts {
    /// Its own script, then all that this reaches.
    pub own: String,
    /// What the projects above it configure for all below. It is often under a condition.
    pub inherited: String,
    pub plugins: BTreeSet<String>,
    constants: BTreeMap<String, String>,
}

impl Logic {
    pub fn read(files: &Snapshot, layout: &Layout, root: &str) -> Result<Self> {
        let (plugins, declarations, constants) = Default::default();
        let mut logic =
            Self { catalog: Catalog::read(files, root)?, plugins, declarations, constants };
        let build_src = format!("{root}buildSrc/");
        let included = layout.places().filter(|place| place.build != root);
        for folder in included.map(|place| &place.folder).chain([&build_src]) {
            let text = logic.catalog.expand(&build_script(files, folder)?);
            if *folder != build_src && !builds_plugins(&text) {
                continue;
            }
            for (_, entry) in script::blocks(
                &text,
                pattern!(r#"(?:"\)|\b\w+) *\{\s*(?:id|implementationClass)\b"#),
            ) {
                logic.register(entry);
            }
            let sources = format!("{folder}src/main/");
            let is_code = pattern!(r"\.(gradle|kts|kt|groovy|java)$");
            for path in
                files.paths()?.filter(|path| path.starts_with(&sources) && is_code.is_match(path))
            {
                logic.add(path, &script::read(files, path)?.unwrap_or_default());
            }
        }
        Ok(logic)
    }

    /// `entry` is a plugin's registration after its first word, `id` or `implementationClass`.
    fn register(&mut self, entry: &str) {
        let value = |text| script::strings(text).next();
        let (id, class) =
            match (entry.split_once("implementationClass"), pattern!(r"\bid *=").find(entry)) {
                (Some((id, class)), _) => (value(id), value(class)),
                (None, Some(id)) => (value(&entry[id.end()..]), value(entry)),
                (None, None) => return,
            };
        if let (Some(id), Some(class)) = (id, class.and_then(|class| class.rsplit('.').next())) {
            self.plugins.insert(id.to_owned(), class.to_owned());
        }
    }

    fn add(&mut self, path: &str, text: &str) {
        self.constants.extend(constants(text));
        if let Some(id) = file_name(path).trim_end_matches(".kts").strip_suffix(".gradle") {
            let package = pattern!(r"(?m)^package +([\w.]+)").captures(text);
            let package = package.map(|package| format!("{}.", &package[1])).unwrap_or_default();
            self.plugins.insert(format!("{package}{id}"), text.to_owned());
            return;
        }
        let start = pattern!(
            r"(?m)^(?:[a-z]+ )*?(fun|class|object|val) +(?:<.*?> *)?(?:[\w<>*, .]+\.)?(\w+)"
        );
        let starts: Vec<_> = start.captures_iter(text).collect();
        let ends = starts.iter().skip(1).map(|next| next.get_match().start()).chain([text.len()]);
        // An object is as a rule a list of every library, most of which a module does not use.
        for (head, end) in starts.iter().zip(ends).filter(|(head, _)| &head[1] != "object") {
            let body = &text[head.get_match().start()..end];
            self.declarations.entry(head[2].to_owned()).or_default().push_str(body);
        }
    }

    pub fn scripts(&self, files: &Snapshot, place: &Place) -> Result<Scripts> {
        let mut scripts = Scripts { constants: self.constants.clone(), ..Scripts::default() };
        (scripts.own, scripts.plugins) =
            self.reach(files, place, build_script(files, &place.folder)?)?;
        let mut shared = String::new();
        let above = folders_above(&place.folder).filter(|folder| folder.len() > place.build.len());
        for folder in above.chain([place.build.as_str()]).filter(|folder| *folder != place.folder) {
            let text = build_script(files, folder)?;
            scripts.constants.extend(constants(&text));
            let opening = pattern!(r#"\b(?:(?:sub|all)projects|project\( *":?(.*?)" *\)) *\{"#);
            for (head, body) in script::blocks(&text, opening) {
                if head
                    .get(1)
                    .is_none_or(|path| place.path.ends_with(&format!(":{}", path.as_str())))
                {
                    shared = shared + body + "\n";
                }
            }
        }
        scripts.inherited = self.reach(files, place, shared)?.0;
        scripts.constants.extend(constants(&scripts.own));
        Ok(scripts)
    }

    /// `text` with the scripts, plugins and functions that it uses, and the plugins' ids.
    fn reach(
        &self,
        files: &Snapshot,
        place: &Place,
        text: String,
    ) -> Result<(String, BTreeSet<String>)> {
        let (mut all, mut plugins, mut seen) = (String::new(), BTreeSet::new(), BTreeSet::new());
        let mut waiting = vec![text];
        while let Some(text) = waiting.pop() {
            let text = self.catalog.expand(&text);
            for id in self.applied_plugins(&text) {
                if plugins.insert(id.clone()) {
                    waiting.extend(self.plugins.get(&id).cloned());
                }
            }
            for path in script::applied_paths(&text, &place.folder, &place.build) {
                if seen.insert(path.clone()) {
                    waiting.extend(script::read(files, &path)?);
                }
            }
            for (name, body) in
                script::words(&text).filter_map(|word| self.declarations.get_key_value(word))
            {
                if seen.insert(name.clone()) {
                    waiting.push(body.clone());
                }
            }
            all = all + &text + "\n";
        }
        Ok((all, plugins))
    }

    fn applied_plugins(&self, text: &str) -> Vec<String> {
        let applies = pattern!(
            r#"(?m)(?:\b(id|alias|kotlin|apply)[ (]+(?:plugin *[:=] *)?(?:"([^"]*)"|([\w.]+))|^\s*`([^`\n]+)`)"#
        );
        let is_only_declared = pattern!(r"\bapply[ (]+false");
        let lines = text.lines().filter(|line| !is_only_declared.is_match(line));
        let id = |found: Captures<'_>| {
            let id = match found.get(2).or(found.get(4)) {
                Some(id) => id.as_str(),
                None => self.constants.get(found[3].rsplit('.').next()?)?,
            };
            let is_kotlin = found.get(1).is_some_and(|how| how.as_str() == "kotlin");
            Some(if is_kotlin { format!("org.jetbrains.kotlin.{id}") } else { id.to_owned() })
        };
        lines.flat_map(|line| applies.captures_iter(line)).filter_map(id).collect()
    }
}

impl Scripts {
    /// The name that `"free"`, `Flavors.FREE` or `Dimension.store.name` stands for.
    pub fn name_in(&self, expression: &str) -> Option<String> {
        if let Some(string) = script::strings(expression).next() {
            return (!string.contains('$')).then(|| string.to_owned());
        }
        let word = script::words(expression.trim().trim_end_matches(".name")).last()?;
        Some(self.constants.get(word).map_or(word, String::as_str).to_owned())
    }
}

fn constants(text: &str) -> impl Iterator<Item = (String, String)> {
    let found = pattern!(r#"\b(?:val|def|String) +(\w+)(?: *: *String)? *= *"([^"]*)""#)
        .captures_iter(text);
    found.map(|found| (found[1].to_owned(), found[2].to_owned()))
}
