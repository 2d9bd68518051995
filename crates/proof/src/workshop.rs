//! What outlives one checkout: builds of the team's own commits, and which downloads were tried.
//!
//! Nothing here has ever been in reach of model-written code, which only gets copies.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Result, ensure};

use crate::scratch::Scratch;

/// The target's and one other, since each can take gigabytes.
const KEPT_BUILDS: usize = 2;

/// Clones share their contents, which are deleted with the last of them.
#[derive(Clone, Default)]
pub struct Workshop(Arc<Mutex<Shelves>>);

#[derive(Default)]
struct Shelves {
    /// The latest to be used comes last.
    builds: Vec<(String, Arc<KeptBuild>)>,
    cold_starts: HashMap<String, u32>,
    /// With what went wrong, if anything did.
    downloads: HashMap<String, Option<String>>,
}

/// A checkout and private home as the tests of an unmodified commit left them.
pub(crate) struct KeptBuild {
    folder: Scratch,
    slowest_run: Mutex<Duration>,
}

impl Workshop {
    pub(crate) fn build(&self, key: &str) -> Option<Arc<KeptBuild>> {
        let builds = &mut lock(&self.0).builds;
        let index = builds.iter().position(|(known, _)| known == key)?;
        builds[index..].rotate_left(1);
        builds.last().map(|(_, build)| Arc::clone(build))
    }

    pub(crate) fn start_build(&self, key: &str) -> Result<Arc<KeptBuild>> {
        let build = Arc::new(KeptBuild { folder: Scratch::new()?, slowest_run: Mutex::default() });
        let builds = &mut lock(&self.0).builds;
        builds.push((key.to_owned(), Arc::clone(&build)));
        builds.drain(..builds.len().saturating_sub(KEPT_BUILDS));
        Ok(build)
    }

    /// Counts one more checkout that found no build to start from, and says how many there were.
    pub(crate) fn count_cold_start(&self, key: &str) -> u32 {
        *lock(&self.0)
            .cold_starts
            .entry(key.to_owned())
            .and_modify(|count| *count += 1)
            .or_insert(1)
    }

    pub(crate) fn download(&self, key: &str) -> Option<Option<String>> {
        lock(&self.0).downloads.get(key).cloned()
    }

    pub(crate) fn note_download(&self, key: String, trouble: Option<String>) {
        lock(&self.0).downloads.insert(key, trouble);
    }
}

impl KeptBuild {
    /// A folder for a site. Build tools record absolute paths, so it is the same one every time,
    /// and `None` while another site has it.
    pub fn claim_place(&self) -> Option<Scratch> {
        Scratch::at(self.folder.path().join("site")).ok()
    }

    pub fn exists(&self) -> bool {
        self.kept().exists()
    }

    /// Fills `place` with a copy that has the same times, which tell a build what is up to date.
    pub fn copy_to(&self, place: &Path) -> Result<()> {
        let copy = Command::new("/bin/cp")
            .env_clear()
            .arg("-a")
            .args([&self.kept().join("."), place])
            .output()?;
        ensure!(copy.status.success(), "{}", String::from_utf8_lossy(&copy.stderr).trim());
        Ok(())
    }

    /// Takes over `place`, where only an unmodified commit has run.
    pub fn keep(&self, place: &Path, slowest_run: Duration) -> Result<()> {
        drop(Scratch::adopt(self.kept()));
        fs::rename(place, self.kept())?;
        let mut known = lock(&self.slowest_run);
        *known = slowest_run.max(*known);
        Ok(())
    }

    /// How long building it all again might take.
    pub fn slowest_run(&self) -> Duration {
        *lock(&self.slowest_run)
    }

    fn kept(&self) -> PathBuf {
        self.folder.path().join("kept")
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
