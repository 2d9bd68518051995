//! One git tree: reading it, searching it, and deriving others from it.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use similar::{ChangeTag, TextDiff};

use crate::{
    Repo,
    entries::{Changes, Entries, Entry, PLAIN_MODE, SUBMODULE_MODE},
    git::Git,
    syntax::{Language, SourceFile},
    text::TextFile,
};

/// An immutable set of files. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Snapshot {
    repo: Repo,
    tree: String,
    entries: Arc<OnceLock<Entries>>,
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
        let files = self.entries()?.starting_at("").filter(|(_, entry)| entry.is_file());
        Ok(files.map(|(path, _)| path))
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
        Ok(self.entries()?.get(path).is_some())
    }

    pub(crate) fn submodule_commit(
        &self,
        path: &str,
    ) -> Result<Option<crashlane_schema::CommitId>> {
        let link = self.entries()?.get(path).filter(|entry| entry.mode == SUBMODULE_MODE);
        Ok(link.and_then(|entry| entry.object.parse().ok()))
    }

    pub(crate) fn has_folder(&self, path: &str) -> Result<bool> {
        Ok(self.entries()?.has_folder(path))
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
        let (most, paths) = (format!("--max-count={most_per_file}"), format!(":(top){paths}"));
        let asked = [&most, "-e", pattern, &self.tree, "--", &paths];
        let options = ["-z", "-n", "-I", "-E", "--no-color", "--no-column", "--no-textconv"];
        let grep = || self.repo.git("grep").args(options).args(asked).findings();
        let found = self.repo.remembered(&asked, |_| true, grep)?;
        let parse = |line: &str| {
            let mut fields = line.get(self.tree.len() + 1..)?.splitn(3, '\0');
            let (path, line, text) = (fields.next()?, fields.next()?, fields.next()?);
            let text = text.trim_end_matches('\r').to_owned();
            Some(Match { path: path.to_owned(), line: line.parse().ok()?, text })
        };
        Ok(found.lines().filter_map(parse).collect())
    }

    /// Every path that differs in `other`. A rename is a removal and an addition.
    pub fn changes_to(&self, other: &Self) -> Result<Vec<FileChange>> {
        let listing = self.compared(other, "--numstat", |git| git.arg("-z").text())?;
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
        self.compared(other, "--patch", |git| {
            match String::from_utf8(git.arg("--binary").bytes()?) {
                Ok(text) => Ok(text),
                // Payloads are JSON, so other encodings travel in git's binary form.
                Err(_) => {
                    let git = self.diff_tree(other).args(["--patch", "--binary"]);
                    Ok(String::from_utf8(git.config("diff.default.binary", "true").bytes()?)?)
                }
            }
        })
    }

    pub fn apply(&self, diff: &str) -> Result<Self> {
        if diff.is_empty() {
            return Ok(self.clone());
        }
        let apply = || {
            let git = self.repo.git("apply").args(["--cached", "--whitespace=nowarn"]).input(diff);
            Ok((self.through_index(git)?, true))
        };
        // `git gc` may have pruned it since.
        let exists = |tree: &str| self.repo.object(tree).is_ok();
        let tree = self.repo.remembered(&["apply", &self.tree, diff], exists, apply);
        let tree = tree.context("the diff does not apply to the target commit")?;
        let applied = Self::new(self.repo.clone(), tree);

        let raw = self.compared(&applied, "--raw", |git| git.arg("-z").text())?;
        let fields = Vec::from_iter(raw.split('\0'));
        let change = |[details, path]: &[&str; 2]| match Vec::from_iter(details.split(' '))[..] {
            [_, mode, _, object, _] => Some((path.to_string(), Entry::parse(mode, object))),
            _ => None,
        };
        let entries =
            self.entries()?.with(fields.as_chunks().0.iter().filter_map(change).collect());
        Ok(self.derived(applied.tree, entries))
    }

    /// This tree with each of `paths` as it stands in `other`, present or not.
    pub fn with_paths_from<'a>(
        &self,
        other: &Self,
        paths: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let theirs = other.entries()?;
        let change = |path: &str| (path.to_owned(), theirs.get(path).cloned());
        self.with_entries(paths.into_iter().map(change).collect())
    }

    /// This tree with the given contents. An existing file keeps its mode.
    pub fn with_files(&self, files: &BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let mut changes = Changes::new();
        for (path, bytes) in files {
            let object = self.repo.write_object("blob", bytes, &self.tree)?;
            let old = self.entries()?.get(path).filter(|entry| entry.is_file());
            let mode = old.map_or(PLAIN_MODE, |entry| entry.mode);
            changes.insert(path.clone(), Some(Entry { mode, object }));
        }
        let derived = self.with_entries(changes)?;
        for path in files.keys() {
            // Git skips a path that it refuses, and still reports success.
            ensure!(derived.has_file(path)?, "{path:?} is not a path inside the repository");
        }
        Ok(derived)
    }

    fn with_entries(&self, changes: Changes) -> Result<Self> {
        let entries = self.entries()?.with(changes.clone());
        let paths = Vec::from_iter(changes.keys().map(String::as_str));
        let mut are_ordinary = true;
        for path in &paths {
            are_ordinary &= path.is_ascii() && self.is_writable(path)? && !entries.has_folder(path);
        }
        if are_ordinary {
            return Ok(self.derived(self.repo.write_tree(&self.tree, &paths, &entries)?, entries));
        }
        // Git judges a name that some system may take for `.git`, and a file that meets a folder.
        let records = changes.iter().map(|(path, entry)| match entry {
            Some(Entry { mode, object }) => format!("{mode:o} {object}\t{path}\0"),
            None => format!("0 {}\t{path}\0", "0".repeat(self.tree.len())),
        });
        let update = self.repo.git("update-index").args(["-z", "--index-info"]);
        let tree = self.through_index(update.input(String::from_iter(records)))?;
        Ok(Self::new(self.repo.clone(), tree))
    }

    fn derived(&self, tree: String, entries: Entries) -> Self {
        Self { repo: self.repo.clone(), tree, entries: Arc::new(entries.into()) }
    }

    /// The tree that `change` leaves in a private index that holds this one.
    fn through_index(&self, change: Git) -> Result<String> {
        let folder =
            tempfile::Builder::new().prefix("tmp_index_").tempdir_in(self.repo.git_dir())?;
        let indexed = |git: Git| git.env("GIT_INDEX_FILE", folder.path().join("index"));
        indexed(self.repo.git("read-tree").arg(&self.tree)).run()?;
        indexed(change).run()?;
        indexed(self.repo.git("write-tree")).text()
    }

    /// The difference from `other` in one of git's formats, which `run` gets from git if need be.
    fn compared(
        &self,
        other: &Self,
        format: &str,
        run: impl FnOnce(Git) -> Result<String>,
    ) -> Result<String> {
        let ask = || Ok((run(self.diff_tree(other).arg(format))?, true));
        self.repo.remembered(&[format, &self.tree, &other.tree], |_| true, ask)
    }

    fn diff_tree(&self, other: &Self) -> Git {
        let options = ["-r", "--no-renames", "--no-ext-diff", "--no-textconv"];
        self.repo.git("diff-tree").args(options).args([&self.tree, &other.tree])
    }

    fn entries(&self) -> Result<&Entries> {
        if let Some(entries) = self.entries.get() {
            return Ok(entries);
        }
        let entries = self.repo.memory.listings.get_or(self.tree.clone(), || {
            let list = self.repo.git("ls-tree").args(["-r", "-z", "--full-tree", &self.tree]);
            Ok(Entries::parse(&list.text()?))
        })?;
        Ok(self.entries.get_or_init(|| entries))
    }
}
