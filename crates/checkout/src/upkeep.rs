//! Keeps a mirror from growing, and clears what a killed git has left in it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::Repo;

const MOST_PACKS: usize = 30;
/// In one of 256 folders, as git itself samples them: about 1,000 objects, and 10,000 answers.
const MOST_LOOSE: usize = 4;
const MOST_ANSWERS: usize = 40;

/// While any is held, nothing tidies that mirror.
pub struct Lease {
    _lock: File,
}

impl Repo {
    /// The mirror at `folder`, made if need be, and tidied first if no one else is using it.
    pub fn lease(folder: &Path) -> Result<(Self, Lease)> {
        Self::lease_as(folder, true)
    }

    /// As [`Self::lease`], for work that is quick only while git's answers are kept.
    pub fn lease_untidied(folder: &Path) -> Result<(Self, Lease)> {
        Self::lease_as(folder, false)
    }

    fn lease_as(folder: &Path, may_tidy: bool) -> Result<(Self, Lease)> {
        let cannot = || format!("cannot write to {}", folder.display());
        fs::create_dir_all(folder).with_context(cannot)?;
        let lock = File::create(folder.join("in-use")).with_context(cannot)?;
        let is_alone = lock.try_lock().is_ok();
        if is_alone {
            clear_leftovers(folder);
        } else {
            lock.lock_shared()?;
        }
        let mirror = Self::init_bare(folder)?;
        if is_alone {
            // Whatever is wrong with the mirror or its disk shows in the work that follows.
            let _ = (may_tidy && mirror.is_untidy()).then(|| mirror.tidy());
            lock.unlock()?;
            lock.lock_shared()?;
        }
        Ok((mirror, Lease { _lock: lock }))
    }

    /// Tidies the mirror at `folder` now, unless it is in use.
    pub fn tidy_unless_leased(folder: &Path) -> Result<()> {
        let lock = File::create(folder.join("in-use"))?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        clear_leftovers(folder);
        Self::init_bare(folder)?.tidy()
    }

    fn is_untidy(&self) -> bool {
        let inside = |folder| entries(&self.git_dir().join(folder));
        let is_pack = |path: &PathBuf| path.extension().is_some_and(|end| end == "pack");
        inside("objects/pack").filter(is_pack).count() > MOST_PACKS
            || inside("objects/17").count() > MOST_LOOSE
            || inside("answers/17").count() > MOST_ANSWERS
    }

    /// Drops the answers, and the trees and files that no commit holds. Every commit stays, since
    /// a payload may name one that no branch or tag does.
    fn tidy(&self) -> Result<()> {
        let _ = fs::remove_dir_all(self.git_dir().join("answers"));
        // It borrows from a partial clone, and git cannot walk what that lacks.
        if self.git_dir().join("objects/info/alternates").exists() {
            return Ok(());
        }
        let tips = self.git("fsck").args(["--connectivity-only", "--dangling"]).text()?;
        for (kind, name) in
            tips.lines().filter_map(|line| line.strip_prefix("dangling ")?.split_once(' '))
        {
            // A release's tag that has been moved may be all that holds its old commit.
            let commit = if matches!(kind, "commit" | "tag") { self.resolve(name)? } else { None };
            let Some(commit) = commit else { continue };
            // A fetch that was cut short leaves commits without their files.
            let walk = ["--quiet", "--objects", commit.as_str(), "--not", "--all"];
            if self.git("rev-list").args(walk).run().is_ok() {
                self.set_ref(&format!("refs/crashlane/kept/{commit}"), &commit)?;
            }
        }
        let collected = self.git("gc").args(["--quiet", "--force", "--prune=now"]).run();
        clear_leftovers(self.git_dir());
        collected
    }
}

/// Git's locks, which would fail every later fetch, and its half-written files.
fn clear_leftovers(git_dir: &Path) {
    let _ = fs::remove_dir_all(git_dir.join("refs/crashlane/fetching"));
    let mut paths = Vec::new();
    for folder in ["", "objects/pack", "objects/info"] {
        paths.extend(entries(&git_dir.join(folder)));
    }
    while let Some(path) = paths.pop() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".lock") || name == "packed-refs.new" {
            let _ = fs::remove_file(&path);
        } else if path.starts_with(git_dir.join("refs")) {
            paths.extend(entries(&path));
        } else if name.starts_with("tmp_") || name.starts_with(".tmp-") {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
