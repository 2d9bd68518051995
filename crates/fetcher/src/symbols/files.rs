//! Finds the symbol files under the configured paths, by their content.

use std::{
    collections::HashSet,
    fmt::Display,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::Result;
use crashlane_trace::paste;
use symbolic_common::ByteView;
use symbolic_debuginfo::{Archive, FileFormat};
use walkdir::WalkDir;

use super::mapping::Header;
use crate::scrub;

/// Holds a mapping's header and its first class.
const FIRST_BYTES: u64 = 8 << 10;
const UNKNOWN: &str = "it is not an R8 or ProGuard mapping, nor a Mach-O or ELF file";

#[derive(Clone)]
pub struct SymbolFile {
    path: PathBuf,
    /// The path without the current folder, whose own name says nothing of a release.
    pub label: String,
    /// Whether it was named, or lies where only symbols do. Others are passed over in silence.
    pub is_expected: bool,
}

impl SymbolFile {
    fn new(path: &Path, is_named: bool) -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let label = path.strip_prefix(here).unwrap_or(path).to_string_lossy().into_owned();
        let is_expected = is_named
            || path.ends_with("mapping.txt")
            || path.parent().is_some_and(|folder| folder.ends_with("Resources/DWARF"));
        Self { path: path.to_owned(), label, is_expected }
    }

    pub fn bytes(&self) -> Result<ByteView<'static>> {
        Ok(ByteView::open(&self.path)?)
    }

    fn first_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(&self.path)?.take(FIRST_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Display for SymbolFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Only a home folder is personal here. Masking the rest would take `dSYM/Contents/…` for a key.
        let third_slash = self.label.match_indices('/').nth(2).map_or(0, |(at, _)| at);
        let home_end = if self.label.starts_with('/') { third_slash } else { 0 };
        let (home, rest) = self.label.split_at(home_end);
        write!(f, "{}{}", scrub::file_name(home), paste::plain(rest))
    }
}

#[derive(Default)]
pub struct Problems(Vec<String>);

impl Problems {
    pub fn add(&mut self, file: &SymbolFile, cause: impl Display) {
        let problem = format!(
            "cannot use the symbols in {file}: {cause:#}. Point `symbols` or --symbols at the \
             build's own mapping file or dSYM, whole and unzipped"
        );
        if !self.0.contains(&problem) {
            self.0.push(problem);
        }
    }

    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.0)
    }
}

/// The mappings and the binaries, each once.
pub fn find(
    roots: &[PathBuf],
    problems: &mut Problems,
) -> (Vec<(SymbolFile, Header)>, Vec<SymbolFile>) {
    let (mut mappings, mut binaries) = (Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    for root in roots {
        let mut is_barren = true;
        for file in files_under(root) {
            let read = file.and_then(|file| match file.first_bytes() {
                Ok(bytes) => Ok((file, bytes)),
                Err(error) => Err((file, error.to_string())),
            });
            match read {
                Ok((file, bytes)) => {
                    let mut is_new = || seen.insert(std::path::absolute(&file.path).ok());
                    if matches!(Archive::peek(&bytes), FileFormat::MachO | FileFormat::Elf) {
                        binaries.extend(is_new().then_some(file));
                    } else if let Some(header) = Header::read(&bytes) {
                        mappings.extend(is_new().then_some((file, header)));
                    } else if file.is_expected {
                        problems.add(&file, UNKNOWN);
                    } else {
                        continue;
                    }
                }
                Err((file, cause)) => problems.add(&file, cause),
            }
            is_barren = false;
        }
        if is_barren {
            problems.add(&SymbolFile::new(root, true), "it holds no mapping file or dSYM");
        }
    }
    (mappings, binaries)
}

fn files_under(root: &Path) -> impl Iterator<Item = Result<SymbolFile, (SymbolFile, String)>> {
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    let entries =
        entries.filter_entry(move |entry| entry.depth() == 0 || !is_hidden(entry.file_name()));
    entries.filter_map(move |entry| match entry {
        Ok(entry) => {
            let file = SymbolFile::new(entry.path(), entry.depth() == 0);
            entry.file_type().is_file().then_some(Ok(file))
        }
        Err(error) => {
            let file = SymbolFile::new(error.path().unwrap_or(root), error.depth() == 0);
            // Archives are full of links, and one that loops or dangles hides no symbols.
            let cause = error.into_io_error()?;
            let matters = file.is_expected || cause.kind() != io::ErrorKind::NotFound;
            matters.then(|| Err((file, cause.to_string())))
        }
    })
}
