//! Files in a folder that untrusted code has written to, and may be changing even now.
//!
//! Each step of a path is opened from the step before, so no link is ever followed.

use std::{
    ffi::OsStr,
    fs::File,
    io::Read,
    os::fd::OwnedFd,
    path::{Component, Path},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    fcntl::{OFlag, open, openat},
    sys::stat::Mode,
    unistd::{UnlinkatFlags, unlinkat},
};

/// Opening a FIFO would otherwise wait for a writer.
const WARILY: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_NONBLOCK).union(OFlag::O_CLOEXEC);

/// The regular file at `path` below `root`, if it has at most `most` bytes.
pub fn read(root: &Path, path: &Path, most: u64) -> Result<Vec<u8>> {
    let (folder, name) = enter(root, path)?;
    let file = File::from(openat(&folder, name, WARILY, Mode::empty())?);
    let metadata = file.metadata()?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= most, "it is too large");
    let mut bytes = Vec::new();
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn remove(root: &Path, path: &Path) -> Result<()> {
    let (folder, name) = enter(root, path)?;
    Ok(unlinkat(&folder, name, UnlinkatFlags::NoRemoveDir)?)
}

/// The folder that holds `path`, and its name there.
fn enter<'a>(root: &Path, path: &'a Path) -> Result<(OwnedFd, &'a OsStr)> {
    let flags = WARILY | OFlag::O_DIRECTORY;
    let mut folder = open(root, flags, Mode::empty())?;
    for step in path.parent().into_iter().flat_map(Path::components) {
        let Component::Normal(name) = step else { bail!("it lies outside the checkout") };
        folder = openat(&folder, name, flags, Mode::empty())?;
    }
    Ok((folder, path.file_name().context("it is not a file")?))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn no_link_is_followed_no_fifo_waited_for_and_no_huge_file_read() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (root, secret) = (root.path(), outside.path().join("secret"));
        fs::write(&secret, "secret").unwrap();
        fs::write(root.join("plain"), "plain").unwrap();
        symlink(outside.path(), root.join("folder")).unwrap();
        symlink(&secret, root.join("link")).unwrap();
        nix::unistd::mkfifo(&root.join("fifo"), Mode::S_IRWXU).unwrap();
        File::create(root.join("huge")).unwrap().set_len(1 << 32).unwrap();

        assert_eq!(read(root, Path::new("plain"), 99).unwrap(), b"plain");
        for path in ["folder/secret", "link", "fifo", "fifo/x", "huge", "../x"] {
            assert!(read(root, Path::new(path), 99).is_err(), "{path}");
        }
        assert!(remove(root, Path::new("folder/secret")).is_err());
        remove(root, Path::new("link")).unwrap();
        assert!(secret.exists());
    }
}
