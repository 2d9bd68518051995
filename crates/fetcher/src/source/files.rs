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

use super::content::Content;
use crate::{
    extract::{self, Extracts},
    intake::Intake,
    report, scrub,
};

pub fn read_source(intake: &mut Intake<'_>, path: &Path) -> Result<()> {
    let mut reading = Reading::new(intake);
    if let Err(error) = reading.path(path) {
        let path = scrub(&path.to_string_lossy());
        bail!("cannot read the crash reports at {path}: {error}; check the source's `path`");
    }
    reading.finish();
    Ok(())
}

pub fn read_paths(intake: &mut Intake<'_>, paths: &[PathBuf]) {
    let mut reading = Reading::new(intake);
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
    reading.finish();
}

struct Reading<'a, 'b> {
    intake: &'a mut Intake<'b>,
    /// A file that is named twice, or reached through a link too, counts once.
    seen: HashSet<PathBuf>,
    extracts: Extracts,
    empty: Vec<PathBuf>,
}

impl<'a, 'b> Reading<'a, 'b> {
    fn new(intake: &'a mut Intake<'b>) -> Self {
        Self { intake, seen: HashSet::new(), extracts: Extracts::default(), empty: Vec::new() }
    }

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

    fn report(&mut self, path: &Path, name: &Path, content: impl Read + Send) {
        if let Err(error) = self.read(path, &name.to_string_lossy(), content) {
            self.fail(path, &scrub(&format!("{error:#}")));
        }
    }

    fn read(&mut self, path: &Path, name: &str, content: impl Read + Send) -> Result<()> {
        let mut content = Content::open(content)?;
        let head = content.peek(extract::HEAD_BYTES);
        let is_blank = head.len() < extract::HEAD_BYTES && head.trim_ascii().is_empty();
        let outcome = if is_blank && content.damage().is_none() {
            self.empty.push(path.to_owned());
            Ok(())
        } else if let Some(layout) = extract::Layout::of(&head) {
            self.extracts.read(self.intake, name, layout, &mut content)
        } else {
            self.add_events(name, &mut content)
        };
        if let Some(damage) = content.damage() {
            let why = format!("{damage}, so only what came before is read; copy the file again");
            self.fail(path, &scrub(&why));
        }
        outcome
    }

    fn add_events(&mut self, name: &str, content: impl Read) -> Result<()> {
        let too_large = |limit: TooLarge| anyhow!("{limit}; cut it down to the crash");
        let mut bytes = Vec::new();
        content.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_BYTES, too_large(TooLarge::Bytes));
        let events = report::events(&String::from_utf8_lossy(&bytes)).map_err(too_large)?;
        ensure!(!events.is_empty(), no_crash());
        events.into_iter().try_for_each(|event| self.intake.add_event(event, name))
    }

    /// BigQuery leaves empty shards among the others.
    fn finish(mut self) {
        if self.extracts.is_empty() {
            for path in std::mem::take(&mut self.empty) {
                self.fail(&path, &no_crash());
            }
        }
    }

    fn unreadable(&mut self, path: &Path, error: &io::Error) {
        self.fail(path, &format!("{error}; check the path and its permissions"));
    }

    fn fail(&mut self, path: &Path, why: &str) {
        self.intake.fail(format!("{}: {why}", scrub::file_name(&path.to_string_lossy())));
    }
}

fn no_crash() -> String {
    format!(
        "no crash found; expected {}, or rows of Crashlytics' BigQuery export",
        report::EXPECTED
    )
}
