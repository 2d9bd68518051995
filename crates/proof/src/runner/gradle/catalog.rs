//! Version catalogs, which stand between a script and the plugins and libraries that it uses.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use regex::Captures;
use toml::{Table, Value};

use super::script::pattern;

/// From an accessor without its catalog's name, such as `plugins.android.library`, to its value.
pub struct Catalog(BTreeMap<String, String>);

impl Catalog {
    /// Every catalog in the repository; those of the build at `root` have the last word.
    pub fn read(files: &Snapshot, root: &str) -> Result<Self> {
        let mut paths: Vec<_> =
            files.paths()?.filter(|path| path.ends_with("versions.toml")).collect();
        paths.sort_by_key(|path| path.starts_with(&format!("{root}gradle/")));
        let mut values = BTreeMap::new();
        for path in paths {
            // Gradle itself reports a catalog that it cannot read.
            let Ok(table) = files.text(path)?.unwrap_or_default().parse::<Table>() else {
                continue;
            };
            for (section, prefix) in
                [("libraries", ""), ("plugins", "plugins."), ("bundles", "bundles.")]
            {
                for (alias, entry) in
                    table.get(section).and_then(Value::as_table).into_iter().flatten()
                {
                    let field = |name| entry.get(name).and_then(Value::as_str);
                    let value = match entry {
                        Value::String(text) if section == "plugins" => {
                            text.split(':').next().unwrap_or_default().to_owned()
                        }
                        Value::String(text) => text.clone(),
                        Value::Array(aliases) => {
                            let aliases = aliases.iter().filter_map(Value::as_str);
                            let libraries =
                                aliases.filter_map(|alias| values.get(&accessor(alias)));
                            libraries.cloned().collect::<Vec<String>>().join(" ")
                        }
                        _ => {
                            let parts =
                                ["id", "module", "group", "name"].into_iter().filter_map(field);
                            parts.collect::<Vec<_>>().join(":")
                        }
                    };
                    values.insert(format!("{prefix}{}", accessor(alias)), value);
                }
            }
        }
        Ok(Self(values))
    }

    /// A plain script with each accessor replaced by the string that it stands for.
    pub fn expand(&self, text: &str) -> String {
        let uses = pattern!(
            r#""[^"]*"|\b[\w.]*find(Plugin|Library|Bundle)\( *"([^"]*)" *\)|\b(\w+)\.(\w+(?:\.\w+)*)"#
        );
        let expand = |found: &Captures<'_>| {
            let key = match (found.get(1).map(|kind| kind.as_str()), found.get(4)) {
                (Some("Plugin"), _) => format!("plugins.{}", accessor(&found[2])),
                (Some("Bundle"), _) => format!("bundles.{}", accessor(&found[2])),
                (Some(_), _) => accessor(&found[2]),
                (None, Some(key)) if &found[3] != "projects" => {
                    key.as_str().trim_end_matches(".get").trim_end_matches(".asProvider").to_owned()
                }
                _ => String::new(),
            };
            self.0.get(&key).map_or_else(|| found[0].to_owned(), |value| format!("\"{value}\""))
        };
        uses.replace_all(text, expand).into_owned()
    }
}

fn accessor(alias: &str) -> String {
    alias.replace(['-', '_'], ".")
}
