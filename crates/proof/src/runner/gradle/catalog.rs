//! Version catalogs, which stand between a script and the plugins and libraries that it uses.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_versions::gradle::catalog::{self, accessor};
use regex::Captures;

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
            let text = files.text(path)?.unwrap_or_default();
            let Ok(file) = catalog::Catalog::parse(path, text) else { continue };
            for (bundle, members) in &file.bundles {
                let names = members.iter().filter_map(|it| Some(&*file.entries.get(it)?.name));
                values.insert(bundle.clone(), names.collect::<Vec<_>>().join(" "));
            }
            values.extend(file.entries.into_iter().map(|(alias, entry)| (alias, entry.name)));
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
