//! Edits as a model proposes them, applied to a tree and never to a disk.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use crate::Snapshot;

/// Replaces the one occurrence of `old` with `new`; with no `old`, creates the file.
#[derive(Clone, Debug, Deserialize)]
pub struct Edit {
    pub path: String,
    #[serde(default)]
    pub old: Option<String>,
    pub new: String,
}

#[derive(Debug, PartialEq, serde::Serialize)]
#[serde(tag = "problem", rename_all = "snake_case")]
pub enum EditError {
    /// It leaves the repository, passes through a link or names git's own files.
    BadPath {
        path: String,
    },
    NoSuchFile {
        path: String,
    },
    AlreadyExists {
        path: String,
    },
    NotFound {
        path: String,
    },
    Ambiguous {
        path: String,
        count: usize,
    },
}

impl Snapshot {
    /// Applies every edit in order, or none. `may_overwrite` says which files can be written anew.
    pub fn edited(
        &self,
        edits: &[Edit],
        may_overwrite: impl Fn(&str) -> bool,
    ) -> Result<Result<Self, EditError>> {
        let mut files = BTreeMap::new();
        for edit in edits {
            let path = edit.path.strip_prefix("./").unwrap_or(&edit.path).to_owned();
            let is_nested = |other: &String| is_inside(other, &path) || is_inside(&path, other);
            if !self.is_writable(&path)? || files.keys().any(is_nested) {
                return Ok(Err(EditError::BadPath { path }));
            }
            let current = match files.remove(&path) {
                Some(bytes) => Some(bytes),
                None => self.read(&path)?,
            };
            let bytes = match (current, edit.old.as_deref().filter(|old| !old.is_empty())) {
                (Some(_), None) if !may_overwrite(&path) => {
                    Err(EditError::AlreadyExists { path: path.clone() })
                }
                (_, None) => Ok(edit.new.clone().into_bytes()),
                (None, Some(_)) => Err(EditError::NoSuchFile { path: path.clone() }),
                (Some(bytes), Some(old)) => replace_once(&path, bytes, old, &edit.new),
            };
            match bytes {
                Ok(bytes) => files.insert(path, bytes),
                Err(error) => return Ok(Err(error)),
            };
        }
        self.with_files(&files).map(Ok)
    }

    fn is_writable(&self, path: &str) -> Result<bool> {
        let is_plain = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.len() <= 255
                && !name.to_ascii_lowercase().starts_with(".git")
                && !name.contains(|c: char| c.is_control() || "\\:~".contains(c))
        };
        if !path.split('/').all(is_plain) || self.has_folder(path)? {
            return Ok(false);
        }
        for (slash, _) in path.match_indices('/') {
            if self.has_entry(&path[..slash])? {
                return Ok(false);
            }
        }
        Ok(self.has_file(path)? || !self.has_entry(path)?)
    }
}

fn is_inside(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// Works on bytes, so the rest of the file keeps its encoding and line endings.
fn replace_once(path: &str, mut file: Vec<u8>, old: &str, new: &str) -> Result<Vec<u8>, EditError> {
    let with_breaks = |text: &str, end| text.replace("\r\n", "\n").replace('\n', end).into_bytes();
    // One file can hold both kinds of line ending.
    let mut spellings = vec![with_breaks(old, "\r\n"), with_breaks(old, "\n")];
    spellings.dedup();
    let mut found = Vec::new();
    for old in &spellings {
        let finder = memchr::memmem::Finder::new(old);
        let find_from = |from: usize| Some(from + finder.find(&file[from..])?);
        let starts = std::iter::successors(find_from(0), |start| find_from(start + 1));
        let splits_a_break = |start: usize| file[..=start].ends_with(b"\r\n");
        found.extend(starts.filter(|&at| !splits_a_break(at)).map(|at| at..at + old.len()));
    }
    let path = path.to_owned();
    match &found[..] {
        [] => Err(EditError::NotFound { path }),
        [range] => {
            let next_break = memchr::memchr(b'\n', &file[range.start..]).map(|at| range.start + at);
            let nearest_break = next_break.or_else(|| memchr::memrchr(b'\n', &file));
            let is_crlf = nearest_break.is_some_and(|at| file[..at].ends_with(b"\r"));
            file.splice(range.clone(), with_breaks(new, if is_crlf { "\r\n" } else { "\n" }));
            Ok(file)
        }
        _ => Err(EditError::Ambiguous { path, count: found.len() }),
    }
}
