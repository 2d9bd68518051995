//! The files that the agent works in, and what is taken from them afterwards.
//!
//! The folder is no git repository, and no program is run in it once the agent has been there.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::Read,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::Result;
use crashlane_checkout::{Snapshot, syntax::Language};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::keys::Keys;

const MOST_FILES: usize = 50;
const MOST_BYTES: u64 = 1 << 20;
/// Agents keep their hooks, servers and settings in hidden files, and in these.
const AGENT_FILES: &[&str] = &[
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.local.md",
    "CLAUDE.md",
    "GEMINI.md",
    "opencode.json",
    "opencode.jsonc",
];
const BUILD_FOLDERS: &[&str] =
    &["bin", "build", "Carthage", "DerivedData", "node_modules", "out", "Pods", "target"];

/// Why the agent's files were not taken. The words are in `prompts/delegate.md`.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Untaken {
    /// Deleted, unreadable, or no longer a regular file.
    Gone {
        path: String,
    },
    BadPath {
        path: String,
    },
    TooLarge {
        path: String,
        most: u64,
    },
    TooMany {
        most: usize,
    },
    Secret {
        path: String,
        name: String,
    },
}

pub struct Checkout<'a> {
    folder: &'a Path,
    files: &'a Snapshot,
    /// The size and hash of each file as it was laid out.
    laid_out: BTreeMap<String, (u64, u64)>,
    hasher: RandomState,
}

impl<'a> Checkout<'a> {
    /// Writes the regular files byte for byte, but for those that could configure an agent.
    pub fn lay_out(files: &'a Snapshot, folder: &'a Path) -> Result<Self> {
        for path in files.paths()?.filter(|path| !path.split('/').any(is_withheld)) {
            let (bytes, file) = (files.read(path)?.unwrap_or_default(), folder.join(path));
            fs::create_dir_all(file.parent().unwrap_or(folder))?;
            fs::write(&file, &bytes)?;
            if bytes.starts_with(b"#!") {
                fs::set_permissions(&file, fs::Permissions::from_mode(0o755))?;
            }
        }
        // Read back, as a file system that ignores case may have merged some names.
        let (mut laid_out, hasher) = (BTreeMap::new(), RandomState::new());
        for (path, _) in regular_files(folder) {
            let bytes = fs::read(folder.join(&path))?;
            laid_out.insert(path, (bytes.len() as u64, hasher.hash_one(&bytes)));
        }
        Ok(Self { folder, files, laid_out, hasher })
    }

    /// The changed files and the new source files, as a diff.
    pub fn take(mut self, keys: &Keys) -> Result<Result<String, Untaken>> {
        let mut changed = BTreeMap::new();
        for (path, size) in regular_files(self.folder) {
            let before = self.laid_out.remove(&path);
            let is_source = Language::of_source_or_header(&path).is_some();
            if before.is_none() && (!is_source || is_build_output(&path)) {
                continue;
            }
            let shown = || keys.hidden(&path);
            let too_large = || Ok(Err(Untaken::TooLarge { path: shown(), most: MOST_BYTES }));
            if size > MOST_BYTES && before.is_none_or(|(old_size, _)| old_size != size) {
                return too_large();
            }
            let mut bytes = Vec::new();
            let file = File::open(self.folder.join(&path));
            if file.and_then(|file| file.take(size).read_to_end(&mut bytes)).is_err() {
                return Ok(Err(Untaken::Gone { path: shown() }));
            } else if before == Some((size, self.hasher.hash_one(&bytes))) {
                continue;
            } else if size > MOST_BYTES {
                return too_large();
            } else if !self.files.is_writable(&path)? {
                return Ok(Err(Untaken::BadPath { path: shown() }));
            } else if changed.len() == MOST_FILES {
                return Ok(Err(Untaken::TooMany { most: MOST_FILES }));
            }
            let old = self.files.read(&path)?.unwrap_or_default();
            let in_name = || keys.added(b"", path.as_bytes()).filter(|_| before.is_none());
            if let Some(name) = keys.added(&old, &bytes).or_else(in_name) {
                return Ok(Err(Untaken::Secret { path: shown(), name: name.to_owned() }));
            }
            changed.insert(path, bytes);
        }
        Ok(match self.laid_out.into_keys().next() {
            Some(path) => Err(Untaken::Gone { path }),
            None if changed.is_empty() => Ok(String::new()),
            None => Ok(self.files.diff_to(&self.files.with_files(&changed)?)?),
        })
    }
}

/// Each with its size. No link is followed, and no pipe or device is listed.
fn regular_files(folder: &Path) -> impl Iterator<Item = (String, u64)> {
    let is_shown = |entry: &DirEntry| entry.file_name().to_str().is_some_and(|it| !is_withheld(it));
    let walk = WalkDir::new(folder).follow_root_links(false).min_depth(1).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(is_shown).flatten();
    entries.filter(|entry| entry.file_type().is_file()).filter_map(move |entry| {
        let path = entry.path().strip_prefix(folder).ok()?.to_str()?;
        Some((path.to_owned(), entry.metadata().ok()?.len()))
    })
}

fn is_withheld(name: &str) -> bool {
    name.starts_with('.') || AGENT_FILES.iter().any(|file| name.eq_ignore_ascii_case(file))
}

/// Below `src`, a folder named `build` is a package.
fn is_build_output(path: &str) -> bool {
    path.split('/').take_while(|name| *name != "src").any(|name| BUILD_FOLDERS.contains(&name))
}
