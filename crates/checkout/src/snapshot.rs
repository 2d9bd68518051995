//! One git tree: reading it, searching it, and deriving others from it.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use similar::{ChangeTag, TextDiff};

use crate::{
    Repo,
    git::Git,
    syntax::{Language, SourceFile},
    text::TextFile,
};

const PLAIN_MODE: &str = "100644";
const EXECUTABLE_MODE: &str = "100755";

/// An immutable set of files. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Snapshot {
    repo: Repo,
    tree: String,
    entries: Arc<OnceLock<BTreeMap<String, Entry>>>,
}

#[derive(Clone, Debug)]
struct Entry {
    mode: String,
    object: String,
}

impl Entry {
    fn is_file(&self) -> bool {
        self.mode == PLAIN_MODE || self.mode == EXECUTABLE_MODE
    }
}

#[derive(Debug, PartialEq)]
pub struct Match {
    pub path: String,
    pub line: u32,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    pub path: String,
    /// Lines; both are zero for a binary file.
    pub added: u32,
    pub removed: u32,
}

impl Snapshot {
    pub(crate) fn new(repo: Repo, tree: String) -> Self {
        Self { repo, tree, entries: Arc::default() }
    }

    /// The tree's hash.
    pub fn id(&self) -> &str {
        &self.tree
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Every regular file, sorted. Links and submodules are left out.
    pub fn paths(&self) -> Result<impl Iterator<Item = &str>> {
        let files = self.entries()?.iter().filter(|(_, entry)| entry.is_file());
        Ok(files.map(|(path, _)| path.as_str()))
    }

    /// The hash of a regular file's content.
    pub fn blob_id(&self, path: &str) -> Result<Option<&str>> {
        let file = self.entries()?.get(path).filter(|entry| entry.is_file());
        Ok(file.map(|entry| entry.object.as_str()))
    }

    pub fn has_file(&self, path: &str) -> Result<bool> {
        Ok(self.blob_id(path)?.is_some())
    }

    /// Whether a file, a link or a submodule stands at `path`.
    pub fn has_entry(&self, path: &str) -> Result<bool> {
        Ok(self.entries()?.contains_key(path))
    }

    pub(crate) fn submodule_commit(
        &self,
        path: &str,
    ) -> Result<Option<crashlane_schema::CommitId>> {
        let link = self.entries()?.get(path).filter(|entry| entry.mode == "160000");
        Ok(link.and_then(|entry| entry.object.parse().ok()))
    }

    pub(crate) fn has_folder(&self, path: &str) -> Result<bool> {
        let prefix = format!("{path}/");
        let next = self.entries()?.range(prefix.clone()..).next();
        Ok(next.is_some_and(|(path, _)| path.starts_with(&prefix)))
    }

    /// A regular file's bytes. A link is never followed.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.blob_id(path)?.map(|blob| self.repo.object(blob)).transpose()
    }

    /// A file as UTF-8, or as what its byte order mark says. Other bytes show as U+FFFD.
    pub fn text(&self, path: &str) -> Result<Option<String>> {
        Ok(self.read(path)?.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    /// A file's syntax tree, if it exists and is Java, Kotlin, Swift, Objective-C or a header.
    pub fn source(&self, path: &str) -> Result<Option<SourceFile>> {
        let Some(language) = Language::of_source_or_header(path) else { return Ok(None) };
        Ok(self.text(path)?.and_then(|text| SourceFile::parse_as(language, text)))
    }

    /// Lines that match a POSIX extended expression, in paths that match a git pathspec pattern.
    pub fn search(&self, pattern: &str, paths: &str, most_per_file: u32) -> Result<Vec<Match>> {
        let found = self
            .repo
            .git("grep")
            .args(["-z", "-n", "-I", "-E", "--no-color", "--no-column", "--no-textconv"])
            .args([&format!("--max-count={most_per_file}"), "-e", pattern, &self.tree])
            .args(["--", &format!(":(top){paths}")])
            .optional_text()?;
        let parse = |line: &str| {
            let mut fields = line.get(self.tree.len() + 1..)?.splitn(3, '\0');
            let (path, line, text) = (fields.next()?, fields.next()?, fields.next()?);
            let text = text.trim_end_matches('\r').to_owned();
            Some(Match { path: path.to_owned(), line: line.parse().ok()?, text })
        };
        Ok(found.unwrap_or_default().lines().filter_map(parse).collect())
    }

    /// Every path that differs in `other`. A rename is a removal and an addition.
    pub fn changes_to(&self, other: &Self) -> Result<Vec<FileChange>> {
        let listing = self.diff_tree(other).args(["--numstat", "-z"]).text()?;
        let parse = |record: &str| {
            let mut fields = record.splitn(3, '\t');
            let mut count = || Some(fields.next()?.parse().unwrap_or(0));
            let (added, removed) = (count()?, count()?);
            Some(FileChange { path: fields.next()?.to_owned(), added, removed })
        };
        let mut changes: Vec<FileChange> = listing.split('\0').filter_map(parse).collect();
        // Git takes UTF-16 for binary, and counts no lines in it.
        for change in changes.iter_mut().filter(|change| change.added + change.removed == 0) {
            let shown = |files: &Self| {
                let bytes = files.read(&change.path)?.unwrap_or_default();
                anyhow::Ok(TextFile::open(&bytes).map(|file| file.shown()))
            };
            if let (Some(old), Some(new)) = (shown(self)?, shown(other)?) {
                for line in TextDiff::from_lines(&old, &new).iter_all_changes() {
                    change.added += u32::from(line.tag() == ChangeTag::Insert);
                    change.removed += u32::from(line.tag() == ChangeTag::Delete);
                }
            }
        }
        Ok(changes)
    }

    /// A patch that [`Self::apply`] turns into exactly `other`.
    pub fn diff_to(&self, other: &Self) -> Result<String> {
        let diff = || self.diff_tree(other).args(["--patch", "--binary"]);
        match String::from_utf8(diff().bytes()?) {
            Ok(text) => Ok(text),
            // Payloads are JSON, so other encodings travel in git's binary form.
            Err(_) => Ok(String::from_utf8(diff().config("diff.default.binary", "true").bytes()?)?),
        }
    }

    pub fn apply(&self, diff: &str) -> Result<Self> {
        if diff.is_empty() {
            return Ok(self.clone());
        }
        let apply = self.repo.git("apply").args(["--cached", "--whitespace=nowarn"]).input(diff);
        self.derive(apply).context("the diff does not apply to the target commit")
    }

    /// This tree with each of `paths` as it stands in `other`, present or not.
    pub fn with_paths_from<'a>(
        &self,
        other: &Self,
        paths: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let theirs = other.entries()?;
        self.with_entries(paths.into_iter().map(|path| (path, theirs.get(path).cloned())))
    }

    /// This tree with the given contents. An existing file keeps its mode.
    pub fn with_files(&self, files: &BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let mut entries = Vec::new();
        for (path, bytes) in files {
            let write = self.repo.git("hash-object").args(["-w", "--no-filters", "--stdin"]);
            let object = write.input(bytes.as_slice()).text()?;
            let old = self.entries()?.get(path).filter(|entry| entry.is_file());
            let mode = old.map_or(PLAIN_MODE, |entry| &entry.mode).to_owned();
            entries.push((path.as_str(), Some(Entry { mode, object })));
        }
        let derived = self.with_entries(entries.into_iter())?;
        for path in files.keys() {
            // Git skips a path that it refuses, and still reports success.
            ensure!(derived.has_file(path)?, "{path:?} is not a path inside the repository");
        }
        Ok(derived)
    }

    fn with_entries<'a>(
        &self,
        entries: impl Iterator<Item = (&'a str, Option<Entry>)>,
    ) -> Result<Self> {
        let records: String = entries
            .map(|(path, entry)| match entry {
                Some(Entry { mode, object }) => format!("{mode} {object}\t{path}\0"),
                None => format!("0 {}\t{path}\0", "0".repeat(self.tree.len())),
            })
            .collect();
        self.derive(self.repo.git("update-index").args(["-z", "--index-info"]).input(records))
    }

    /// Runs `change` on a private index that holds this tree.
    fn derive(&self, change: Git) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let indexed = |git: Git| git.env("GIT_INDEX_FILE", folder.path().join("index"));
        indexed(self.repo.git("read-tree").arg(&self.tree)).run()?;
        indexed(change).run()?;
        Ok(Self::new(self.repo.clone(), indexed(self.repo.git("write-tree")).text()?))
    }

    fn diff_tree(&self, other: &Self) -> Git {
        let options = ["-r", "--no-renames", "--no-ext-diff", "--no-textconv"];
        self.repo.git("diff-tree").args(options).args([&self.tree, &other.tree])
    }

    fn entries(&self) -> Result<&BTreeMap<String, Entry>> {
        if let Some(entries) = self.entries.get() {
            return Ok(entries);
        }
        let listing =
            self.repo.git("ls-tree").args(["-r", "-z", "--full-tree", &self.tree]).text()?;
        let parse = |record: &str| {
            let (details, path) = record.split_once('\t')?;
            let (mode, object) = (details.split(' ').next()?, details.rsplit(' ').next()?);
            Some((path.to_owned(), Entry { mode: mode.to_owned(), object: object.to_owned() }))
        };
        Ok(self.entries.get_or_init(|| listing.split('\0').filter_map(parse).collect()))
    }
}
