//! The checkout crate against real git.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod carry;
mod claims;
mod derive;
mod history;
mod outline;
mod past;
mod remote;
mod snapshot;
mod target;

use crashlane_checkout::Repo;
use crashlane_testkit::git::TestRepo;
use tempfile::TempDir;

fn open(repo: &TestRepo) -> Repo {
    Repo::open(repo.path()).unwrap()
}

/// Clones through a URL, as git ignores `--depth` and `--filter` for a plain path.
fn clone(origin: &TestRepo, options: &[&str]) -> (TempDir, Repo) {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("file://{}", origin.path().display());
    origin
        .git(&[&["clone", "--quiet"], options, &[&url, folder.path().to_str().unwrap()]].concat());
    let repo = Repo::open(folder.path()).unwrap();
    (folder, repo)
}
