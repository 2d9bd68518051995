//! What outlives one checkout: builds and test runs of the team's own commits, and which downloads
//! were tried.
//!
//! Nothing here has ever been in reach of model-written code, which only gets copies.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Result, ensure};
use crashlane_schema::{CommitId, CrashKey};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    TestRun,
    scratch::{Discarded, Scratch},
};

/// The target's and one other, since each can take gigabytes. Each further target that is
/// reserved adds one.
const KEPT_BUILDS: usize = 2;

/// Clones share their contents, which are deleted with the last of them.
#[derive(Clone, Default)]
pub struct Workshop {
    shelves: Arc<Mutex<Shelves>>,
    /// Whose work this clone counts.
    crash: Option<CrashKey>,
}

#[derive(Default)]
struct Shelves {
    /// The latest to be used comes last.
    builds: Vec<(String, Arc<KeptBuild>)>,
    /// The targets of the crashes that are at work.
    reserved: Vec<CommitId>,
    /// Runs of an unmodified commit's own tests, each with the time that it took.
    baselines: HashMap<String, (TestRun, Duration)>,
    counts: BTreeMap<Option<CrashKey>, Builds>,
    cold_starts: HashMap<String, u32>,
    /// With what went wrong, if anything did.
    downloads: HashMap<String, Option<String>>,
    last_checkout: Option<Discarded>,
}

/// The work that the machine was given. What the journal answered is not in it.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Builds {
    /// Trees that were laid out. Each is compiled once, from its target's build if there is one.
    pub checkouts: u32,
    /// Of the build tool or test command.
    pub starts: u32,
    /// Test runs that were not made, as an earlier one of the same tree held their result.
    pub reused: u32,
}

impl fmt::Display for Builds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { checkouts, starts, reused } = self;
        write!(f, "builds: {checkouts}, test starts: {starts}, runs reused: {reused}")
    }
}

/// Its commit's build stays until this is dropped.
pub struct Reserved(Workshop, CommitId);

impl Drop for Reserved {
    fn drop(&mut self) {
        let reserved = &mut lock(&self.0.shelves).reserved;
        reserved.iter().position(|it| *it == self.1).map(|index| reserved.remove(index));
    }
}

/// A checkout and private home as the tests of an unmodified commit left them.
pub(crate) struct KeptBuild {
    folder: Scratch,
    slowest_run: Mutex<Duration>,
}

impl Workshop {
    pub fn reserve(&self, commit: &CommitId) -> Reserved {
        lock(&self.shelves).reserved.push(commit.clone());
        Reserved(self.clone(), commit.clone())
    }

    /// The same workshop, with a count of its own for `crash`.
    pub fn for_crash(&self, crash: CrashKey) -> Self {
        Self { crash: Some(crash), ..self.clone() }
    }

    /// `None` if nothing was built or reused.
    pub fn builds(&self) -> Option<Builds> {
        lock(&self.shelves).counts.get(&self.crash).copied()
    }

    pub(crate) fn count(&self, add: impl FnOnce(&mut Builds)) {
        add(lock(&self.shelves).counts.entry(self.crash.clone()).or_default());
    }

    pub(crate) fn baseline(&self, key: &str) -> Option<(TestRun, Duration)> {
        lock(&self.shelves).baselines.get(key).cloned()
    }

    pub(crate) fn keep_baseline(&self, key: String, run: &TestRun, time: Duration) {
        lock(&self.shelves).baselines.insert(key, (run.clone(), time));
    }

    pub(crate) fn build(&self, key: &str) -> Option<Arc<KeptBuild>> {
        let builds = &mut lock(&self.shelves).builds;
        let index = builds.iter().position(|(known, _)| known == key)?;
        builds[index..].rotate_left(1);
        builds.last().map(|(_, build)| Arc::clone(build))
    }

    pub(crate) fn start_build(&self, key: &str) -> Result<Arc<KeptBuild>> {
        let build = Arc::new(KeptBuild { folder: Scratch::new()?, slowest_run: Mutex::default() });
        let Shelves { builds, reserved, .. } = &mut *lock(&self.shelves);
        let room = KEPT_BUILDS.max(BTreeSet::from_iter(reserved.iter()).len() + 1);
        while builds.len() >= room {
            let is_reserved = |key: &str| reserved.iter().any(|it| key.starts_with(it.as_str()));
            builds.remove(builds.iter().position(|(key, _)| !is_reserved(key)).unwrap_or(0));
        }
        builds.push((key.to_owned(), Arc::clone(&build)));
        Ok(build)
    }

    /// Deletes `place` while the next checkout is made, as on a large repository each takes seconds.
    /// The one before it goes first, so that they cannot pile up on the disk.
    pub(crate) fn discard(&self, place: &Path) {
        let earlier = lock(&self.shelves).last_checkout.take();
        drop(earlier);
        lock(&self.shelves).last_checkout = Discarded::start(place).ok();
    }

    /// Counts one more checkout that found no build to start from, and says how many there were.
    pub(crate) fn count_cold_start(&self, key: &str) -> u32 {
        *lock(&self.shelves)
            .cold_starts
            .entry(key.to_owned())
            .and_modify(|count| *count += 1)
            .or_insert(1)
    }

    pub(crate) fn download(&self, key: &str) -> Option<Option<String>> {
        lock(&self.shelves).downloads.get(key).cloned()
    }

    pub(crate) fn note_download(&self, key: String, trouble: Option<String>) {
        lock(&self.shelves).downloads.insert(key, trouble);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_discarded_checkout_frees_its_name_at_once_and_goes_before_the_workshop() {
        let (workshop, folder) = (Workshop::default(), Scratch::new().unwrap());
        let file = fs::File::create(folder.path().join("output")).unwrap();
        workshop.discard(folder.path());
        assert!(!folder.path().exists());

        drop(workshop);
        assert_eq!(std::os::unix::fs::MetadataExt::nlink(&file.metadata().unwrap()), 0);
    }

    #[test]
    fn the_targets_of_crashes_at_work_outlast_the_builds_of_other_commits() {
        let commits = ["a", "b", "c", "d", "e"].map(|digit| digit.repeat(40));
        let workshop = Workshop::default();
        let kept = || commits.each_ref().map(|commit| workshop.build(commit).is_some());
        let reserved = [0, 1].map(|index| workshop.reserve(&commits[index].parse().unwrap()));
        for commit in &commits[..4] {
            workshop.start_build(commit).unwrap();
        }
        assert_eq!(kept(), [true, true, false, true, false]);

        drop(reserved);
        workshop.start_build(&commits[4]).unwrap();
        assert_eq!(kept(), [false, false, false, true, true]);
    }
}
