//! The files of one commit that ship: finding them by name or by word, and reading them in bulk.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_stem, is_test_path};
use memchr::memmem::Finder;

use crate::{outline::Outline, words};

const CODE_ENDINGS: &[&str] =
    &[".java", ".kt", ".swift", ".m", ".mm", ".dart", ".js", ".jsx", ".ts", ".tsx"];
/// Other people's code, kept in the repository.
const VENDOR_FOLDERS: &[&str] = &["node_modules", "Pods", "Carthage"];
/// How many files one git process reads, which bounds the memory that it takes.
const BATCH: usize = 5_000;
/// A search near a file covers the widest folder around it that has no more code files than this.
const NEIGHBOURHOOD: usize = 2_000;

/// What has been read, by blob, so that releases share the files that they have in common.
#[derive(Default)]
pub struct Shelf {
    texts: HashMap<String, Option<Rc<str>>>,
    outlines: HashMap<(String, String), Rc<Outline>>,
}

pub struct Files {
    snapshot: Snapshot,
    shelf: Rc<RefCell<Shelf>>,
    by_stem: HashMap<String, Vec<String>>,
    /// The app's own code, sorted, with its text once a search has covered it.
    code: Vec<(String, Option<Rc<str>>)>,
    searches: HashMap<(String, String), Rc<[String]>>,
    /// A file that was asked for, and that this copy of the repository has no content for.
    pub absent: Option<String>,
}

impl Files {
    pub fn new(snapshot: Snapshot, shelf: Rc<RefCell<Shelf>>) -> Result<Self> {
        let (mut by_stem, mut code) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for path in snapshot.paths()?.filter(|path| !is_test_path(path)) {
            by_stem.entry(stem(path).to_owned()).or_default().push(path.to_owned());
            if is_code(path) {
                code.push((path.to_owned(), None));
            }
        }
        Ok(Self { snapshot, shelf, by_stem, code, searches: HashMap::new(), absent: None })
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        self.snapshot.has_file(path)
    }

    /// Whether any file or folder has this name, as a binary built here usually does.
    pub fn has_name(&self, name: &str) -> bool {
        let mut paths = self.by_stem.values().flatten();
        paths.any(|path| path.split('/').any(|part| file_stem(part) == name))
    }

    /// `Cart.swift`, `Cart.xib` and `Cart+Prices.m` for `Cart`.
    pub fn with_stem(&self, stem: &str) -> impl Iterator<Item = &String> {
        self.by_stem.get(stem).into_iter().flatten()
    }

    /// The code files that are named after a type.
    pub fn of_type(&self, name: &str) -> Vec<String> {
        self.with_stem(name).filter(|path| is_code(path)).cloned().collect()
    }

    pub fn named(&self, name: &str) -> Vec<String> {
        let is_named = |path: &&String| crashlane_checkout::file_name(path) == name;
        self.with_stem(stem(name)).filter(is_named).cloned().collect()
    }

    pub fn code_count(&self) -> usize {
        self.code.len()
    }

    /// Each file's text, which is empty if there is none to read.
    pub fn texts(&self, paths: &[impl AsRef<str>]) -> Result<Vec<Rc<str>>> {
        Ok(self.read(paths)?.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Those of `paths` whose text passes a test.
    pub fn whose_text(&self, paths: &[String], test: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let files = paths.iter().zip(self.read(paths)?);
        // A file without content stays in, so that its absence is noticed.
        let kept = files.filter(|(_, text)| text.as_deref().is_none_or(&test));
        Ok(kept.map(|(path, _)| path.clone()).collect())
    }

    pub fn outline(&mut self, path: &str) -> Result<Rc<Outline>> {
        let Some(blob) = self.snapshot.blob_id(path)? else { return Ok(Rc::default()) };
        let Some(text) = self.read(&[path])?.pop().flatten() else {
            self.absent = Some(path.to_owned());
            return Ok(Rc::default());
        };
        let mut shelf = self.shelf.borrow_mut();
        let entry = shelf.outlines.entry((path.to_owned(), blob.to_owned()));
        Ok(Rc::clone(entry.or_insert_with(|| Rc::new(Outline::new(path, text)))))
    }

    /// The code files that hold `phrase` as whole words.
    pub fn mentioning(&mut self, phrase: &str) -> Result<Rc<[String]>> {
        self.search("", phrase)
    }

    /// The same in a small repository; in a large one, only around `path`.
    pub fn mentioning_near(&mut self, path: &str, phrase: &str) -> Result<Rc<[String]>> {
        let ends = [0].into_iter().chain(path.match_indices('/').map(|(at, _)| at + 1));
        match ends.map(|end| &path[..end]).find(|folder| self.under(folder).len() <= NEIGHBOURHOOD)
        {
            Some(folder) => self.search(folder, phrase),
            None => Ok(Rc::default()),
        }
    }

    fn search(&mut self, folder: &str, phrase: &str) -> Result<Rc<[String]>> {
        let key = (folder.to_owned(), phrase.to_owned());
        if let Some(found) = self.searches.get(&key) {
            return Ok(Rc::clone(found));
        }
        let range = self.under(folder);
        let unread: Vec<usize> = range.clone().filter(|&at| self.code[at].1.is_none()).collect();
        let texts = self.texts(&Vec::from_iter(unread.iter().map(|&at| &self.code[at].0)))?;
        for (at, text) in unread.into_iter().zip(texts) {
            self.code[at].1 = Some(text);
        }
        let finder = Finder::new(phrase);
        let holds = |text: &str| words::found_by(&finder, text).next().is_some();
        let files = self.code[range].iter().filter(|(_, text)| text.as_deref().is_some_and(holds));
        let found: Rc<[String]> = files.map(|(path, _)| path.clone()).collect();
        self.searches.insert(key, Rc::clone(&found));
        Ok(found)
    }

    fn under(&self, folder: &str) -> std::ops::Range<usize> {
        let start = self.code.partition_point(|(path, _)| path.as_str() < folder);
        start..start + self.code[start..].partition_point(|(path, _)| path.starts_with(folder))
    }

    fn read(&self, paths: &[impl AsRef<str>]) -> Result<Vec<Option<Rc<str>>>> {
        let blobs = paths.iter().map(|path| self.snapshot.blob_id(path.as_ref()));
        let blobs: Vec<Option<&str>> = blobs.collect::<Result<_>>()?;
        let texts = &mut self.shelf.borrow_mut().texts;
        let unread = blobs.iter().flatten().copied().filter(|&blob| !texts.contains_key(blob));
        for batch in Vec::from_iter(unread).chunks(BATCH) {
            for (&blob, text) in batch.iter().zip(self.snapshot.repo().texts(batch)?) {
                texts.insert(blob.to_owned(), text.map(Rc::from));
            }
        }
        Ok(blobs.into_iter().map(|blob| texts.get(blob?)?.clone()).collect())
    }
}

/// Extensions and categories are kept in files such as `Cart+Prices.swift`.
pub fn stem(path: &str) -> &str {
    file_stem(path).split('+').next().unwrap_or_default()
}

fn is_code(path: &str) -> bool {
    CODE_ENDINGS.iter().any(|ending| path.ends_with(ending))
        && !path.split('/').any(|folder| VENDOR_FOLDERS.contains(&folder))
}
