//! Edits as a model proposes them, applied to a tree and never to a disk.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range, path::Path};

use anyhow::Result;
use serde::Deserialize;

use crate::{
    Snapshot,
    syntax::{Language, SourceFile},
    text::{TextFile, plain},
};

/// How many nearby files decide a new file's line endings.
const NEIGHBOURS: usize = 5;

/// Replaces the one occurrence of `old` with `new`; with no `old`, creates the file.
#[derive(Clone, Debug, Deserialize)]
pub struct Edit {
    pub path: String,
    #[serde(default)]
    pub old: Option<String>,
    pub new: String,
}

#[derive(Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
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
    /// It is binary, or UTF-16 that is damaged or has no byte order mark.
    NotText {
        path: String,
    },
    /// The file is not Unicode, and the edit has characters whose bytes there are unknown.
    LegacyEncoding {
        path: String,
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
                (_, None) => Ok(self.like_neighbours(&path, &edit.new)?),
                (None, Some(_)) => Err(EditError::NoSuchFile { path: path.clone() }),
                (Some(bytes), Some(old)) => rewrite(&path, &bytes, |shown| {
                    Ok((only_place(&path, shown, old, |_| true)?, plain(&edit.new)))
                }),
            };
            match bytes {
                Ok(bytes) => files.insert(path, bytes),
                Err(error) => return Ok(Err(error)),
            };
        }
        self.with_files(&files).map(Ok)
    }

    /// Adds `text` on a new line at the end of an existing file, in its encoding and line endings.
    pub fn appended(&self, path: &str, text: &str) -> Result<Result<Self, EditError>> {
        self.rewritten(path, |shown| {
            let opening = if shown.is_empty() || shown.ends_with('\n') { "" } else { "\n" };
            Ok((shown.len()..shown.len(), format!("{opening}{}", plain(text))))
        })
    }

    /// Replaces the one occurrence of `old`, or of several, the one that ends in `function`.
    pub fn edited_within(
        &self,
        path: &str,
        function: &str,
        (old, new): (&str, &str),
    ) -> Result<Result<Self, EditError>> {
        let name = function.split('(').next().and_then(|it| it.rsplit('.').next());
        self.rewritten(path, |shown| {
            let source = SourceFile::parse(path, shown.to_owned());
            let functions = source.iter().flat_map(SourceFile::functions);
            let functions = functions.filter(|it| Some(it.name) == name).map(|it| it.lines);
            let functions = Vec::from_iter(functions);
            let breaks = Vec::from_iter(memchr::memchr_iter(b'\n', shown.as_bytes()));
            let is_within = |end: usize| {
                let line = 1 + breaks.partition_point(|&at| at + 1 < end) as u32;
                functions.iter().any(|lines| lines.contains(&line))
            };
            Ok((only_place(path, shown, old, is_within)?, plain(new)))
        })
    }

    /// Adds text to a source file. `place` sees the file, and answers with an offset and the text.
    pub fn inserted(
        &self,
        path: &str,
        place: impl FnOnce(&SourceFile) -> Option<(usize, String)>,
    ) -> Result<Result<Self, EditError>> {
        self.rewritten(path, |shown| {
            let placed = SourceFile::parse(path, shown.to_owned()).as_ref().and_then(place);
            let (at, text) = placed.ok_or_else(|| EditError::NotFound { path: path.to_owned() })?;
            Ok((at..at, plain(&text)))
        })
    }

    fn rewritten(
        &self,
        path: &str,
        choose: impl FnOnce(&str) -> Result<(Range<usize>, String), EditError>,
    ) -> Result<Result<Self, EditError>> {
        let path = path.strip_prefix("./").unwrap_or(path).to_owned();
        if !self.is_writable(&path)? {
            return Ok(Err(EditError::BadPath { path }));
        }
        let Some(bytes) = self.read(&path)? else { return Ok(Err(EditError::NoSuchFile { path })) };
        match rewrite(&path, &bytes, choose) {
            Ok(bytes) => self.with_files(&BTreeMap::from([(path, bytes)])).map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }

    /// `text` with the line endings of the nearest files of its kind.
    fn like_neighbours(&self, path: &str, text: &str) -> Result<Vec<u8>> {
        let extension = |path| Path::extension(Path::new::<str>(path));
        let is_source = |path| Language::of(path).is_some();
        let is_alike =
            |other| extension(other) == extension(path) || (is_source(other) && is_source(path));
        let mut alike: Vec<&str> = self.paths()?.filter(|&other| is_alike(other)).collect();
        let nearness = |other: &str| {
            path.split('/').zip(other.split('/')).take_while(|(ours, its)| ours == its).count()
        };
        alike.sort_by_cached_key(|other| Reverse(nearness(other)));
        let nearest = alike.iter().take_while(|other| nearness(other) == nearness(alike[0]));
        let mut votes = 0;
        for other in nearest.take(NEIGHBOURS) {
            let file = self.read(other)?.and_then(|bytes| TextFile::open(&bytes));
            votes += file.map_or(0, |file| file.crlf_lead().signum());
        }
        Ok(plain(text).replace('\n', if votes > 0 { "\r\n" } else { "\n" }).into_bytes())
    }

    /// Whether a regular file can stand at `path`, on every system.
    pub fn is_writable(&self, path: &str) -> Result<bool> {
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

/// Where `old` stands in `shown`. Of several places, only those count whose end `is_meant`.
fn only_place(
    path: &str,
    shown: &str,
    old: &str,
    is_meant: impl Fn(usize) -> bool,
) -> Result<Range<usize>, EditError> {
    let old = plain(old);
    let finder = memchr::memmem::Finder::new(&old);
    let find_from = |from: usize| Some(from + finder.find(shown.as_bytes().get(from..)?)?);
    let all = Vec::from_iter(std::iter::successors(find_from(0), |start| find_from(start + 1)));
    let meant = Vec::from_iter(all.iter().filter(|&start| is_meant(start + old.len())));
    let path = path.to_owned();
    match (&all[..], &meant[..]) {
        ([], _) => Err(EditError::NotFound { path }),
        ([start], _) | (_, &[start]) => Ok(*start..start + old.len()),
        _ => Err(EditError::Ambiguous { path, count: all.len() }),
    }
}

/// `choose` sees the file's text, and answers with a part of it and what goes there instead.
fn rewrite(
    path: &str,
    bytes: &[u8],
    choose: impl FnOnce(&str) -> Result<(Range<usize>, String), EditError>,
) -> Result<Vec<u8>, EditError> {
    let file = TextFile::open(bytes).ok_or_else(|| EditError::NotText { path: path.to_owned() })?;
    let (range, text) = choose(&file.shown())?;
    file.replaced(range, &text).ok_or_else(|| EditError::LegacyEncoding { path: path.to_owned() })
}
