//! Swift packages: resolved on the unmodified commit into a cache, of which each tree gets a copy.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use crashlane_checkout::Snapshot;
use crashlane_schema::digest;

use crate::{TestRun, downloads::Downloads, runner::Invocation, sandbox::Walls};

/// Where SwiftPM and Xcode record what they have resolved.
const STATE: &str = "workspace-state.json";
/// In a copy: the [`STATE`] that it was made from, since the build rewrites that file.
const ORIGIN: &str = "crashlane-origin";
const SIGNS_OF_LACK: &[&str] = &[
    "Failed to clone repository",
    "Could not resolve package dependencies",
    "Couldn't fetch updates from remote repositories",
    "Couldn’t fetch updates from remote repositories",
    "failed downloading",
];

pub struct Dependencies {
    cache: PathBuf,
    /// Where the build looks for them, from the checkout's root.
    place: String,
    /// Resolves them into the folder that is given as one more argument.
    resolve: Invocation,
}

impl Dependencies {
    /// `None` on a machine with no folder for caches.
    pub fn new(files: &Snapshot, place: String, resolve: Invocation) -> Result<Option<Self>> {
        let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = configured.filter(|folder| folder.is_absolute());
        let Some(caches) = caches.or_else(|| Some(env::home_dir()?.join(".cache"))) else {
            return Ok(None);
        };
        // A scratch repository borrows the objects of the app's own.
        let repo = files.repo();
        let objects = repo.alternates()?.pop().unwrap_or_else(|| repo.git_dir().join("objects"));
        let name = digest(&format!("{} {resolve:?}", objects.display()));
        let cache = caches.join("crashlane/swift-packages").join(&name[..16]);
        Ok(Some(Self { cache, place, resolve }))
    }
}

impl Downloads for Dependencies {
    /// The tools write to their checkouts, so reading the cache would not do.
    fn provide(&self, _: &Snapshot, walls: &mut Walls) -> Result<()> {
        let Ok(state) = fs::read(self.cache.join(STATE)) else { return Ok(()) };
        // The copy refers to it by absolute paths.
        walls.readable.push(self.cache.clone());
        let copy = walls.checkout.join(&self.place);
        if fs::read(copy.join(ORIGIN)).is_ok_and(|origin| origin == state) {
            return Ok(());
        }
        if copy.symlink_metadata().is_ok() {
            fs::remove_dir_all(&copy)?;
        }
        fs::create_dir_all(&copy)?;
        let cp = Command::new("/bin/cp")
            .env_clear()
            .arg("-a")
            .args([&self.cache.join("."), &copy])
            .output()?;
        ensure!(cp.status.success(), "{}", String::from_utf8_lossy(&cp.stderr).trim());
        Ok(fs::write(copy.join(ORIGIN), state)?)
    }

    fn are_missed_by(&self, run: &TestRun) -> bool {
        run.cases.is_empty() && SIGNS_OF_LACK.iter().any(|sign| run.console.contains(sign))
    }

    fn admit(&self, _: &Snapshot, walls: &mut Walls) -> Result<()> {
        fs::create_dir_all(&self.cache)?;
        walls.writable.push(self.cache.clone());
        Ok(())
    }

    fn command_for(&self, _: Invocation) -> Invocation {
        let Invocation { folder, program, args, .. } = &self.resolve;
        let cache = self.cache.to_string_lossy().into_owned();
        super::command(folder, program, args.iter().chain([&cache]))
    }
}
