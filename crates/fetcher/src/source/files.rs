//! Reports in files, folders and standard input.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail, ensure};
use crashlane_trace::{MAX_BYTES, TooLarge};
use walkdir::{DirEntry, WalkDir};

use crate::{intake::Intake, report, scrub};

pub fn read_source(intake: &mut Intake<'_>, path: &Path) -> Result<()> {
    let mut reading = Reading { intake, seen: HashSet::new() };
    if let Err(error) = reading.path(path) {
        let path = scrub(&path.to_string_lossy());
        bail!("cannot read the crash reports at {path}: {error}; check the source's `path`");
    }
    Ok(())
}

pub fn read_paths(intake: &mut Intake<'_>, paths: &[PathBuf]) {
    let mut reading = Reading { intake, seen: HashSet::new() };
    for path in paths {
        if path == Path::new("-") {
            reading.report(Path::new("standard input"), Path::new("-"), io::stdin());
            continue;
        }
        match reading.path(path) {
            Ok(0) => reading.fail(path, "the folder is empty; put crash reports in it"),
            Ok(_) => {}
            Err(error) => reading.unreadable(path, &error),
        }
    }
}

struct Reading<'a, 'b> {
    intake: &'a mut Intake<'b>,
    /// A file that is named twice, or reached through a link too, counts once.
    seen: HashSet<PathBuf>,
}

impl Reading<'_, '_> {
    /// Gives the number of files that it found. An error is about `root` itself.
    fn path(&mut self, root: &Path) -> io::Result<usize> {
        if !root.is_dir() {
            self.file(root, root.file_name().map_or(root, Path::new))?;
            return Ok(1);
        }
        fs::read_dir(root)?;
        let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name();
        let mut found = 0;
        for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
            match entry {
                // Opening a pipe or a device that lies in the folder could wait for ever.
                Ok(entry) if !entry.file_type().is_file() => continue,
                Ok(entry) => {
                    let path = entry.path();
                    if let Err(error) = self.file(path, path.strip_prefix(root).unwrap_or(path)) {
                        self.unreadable(path, &error);
                    }
                }
                // A link back to a folder above holds nothing new.
                Err(error) => match error.io_error() {
                    Some(cause) => self.unreadable(error.path().unwrap_or(root), cause),
                    None => continue,
                },
            }
            found += 1;
        }
        Ok(found)
    }

    fn file(&mut self, path: &Path, name: &Path) -> io::Result<()> {
        if self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            self.report(path, name, File::open(path)?);
        }
        Ok(())
    }

    fn report(&mut self, path: &Path, name: &Path, content: impl Read) {
        if let Err(error) = self.add_events(&name.to_string_lossy(), content) {
            self.fail(path, &scrub(&format!("{error:#}")));
        }
    }

    fn add_events(&mut self, name: &str, content: impl Read) -> Result<()> {
        let too_large = |limit: TooLarge| anyhow!("{limit}; cut it down to the crash");
        let mut bytes = Vec::new();
        content.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_BYTES, too_large(TooLarge::Bytes));
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let events = report::events(&text).map_err(too_large)?;
        ensure!(!events.is_empty(), "no crash found; expected {}", report::EXPECTED);
        events.into_iter().try_for_each(|event| self.intake.add_event(event, name))
    }

    fn unreadable(&mut self, path: &Path, error: &io::Error) {
        self.fail(path, &format!("{error}; check the path and its permissions"));
    }

    fn fail(&mut self, path: &Path, why: &str) {
        self.intake.fail(format!("{}: {why}", scrub::file_name(&path.to_string_lossy())));
    }
}
