//! Telling a full disk from the failures that it causes.
//!
//! Words alone prove nothing, since apps crash with "No space left on device" too. So the disk is
//! measured, and words only raise what counts as full: a tool that fails may delete what it wrote.

use std::{
    env, fmt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use nix::sys::{
    statfs::statfs,
    statvfs::{FsFlags, statvfs},
};

use crate::Store;

/// With less than this, no step is started or believed.
const FULL: u64 = 1 << 20;
/// With less than this, a complaint of a full disk is believed.
const LOW: u64 = 1 << 30;
/// Where files run out before bytes, each one that is left counts as this much room.
const BYTES_PER_FILE: u64 = 32 << 10;
const COMPLAINTS: &[&str] = &["No space left on device", "disk is full", "Out of diskspace"];

#[derive(Clone, Debug)]
pub struct DiskFull {
    folder: PathBuf,
    free: u64,
    /// How many more it can hold, if that is the tighter limit.
    files: Option<u64>,
}

impl DiskFull {
    /// The full disk, if any, behind work that ended with these `words`. It looks at `state`, at the
    /// temporary folder and, after a complaint, at where downloads go.
    pub fn behind(words: &str, state: Option<&Path>) -> Option<Self> {
        let mut folders = Vec::from_iter(state.map(Path::to_owned));
        folders.push(env::temp_dir());
        let has_complained = COMPLAINTS.iter().any(|complaint| words.contains(complaint));
        if has_complained {
            let caches = ["GRADLE_USER_HOME", "XDG_CACHE_HOME"].into_iter().filter_map(env::var_os);
            folders.extend(caches.map(PathBuf::from).chain(env::home_dir()));
        }
        let fullest = folders.iter().filter_map(|it| Self::measure(it)).min_by_key(|it| it.free)?;
        (fullest.free < if has_complained { LOW } else { FULL }).then_some(fullest)
    }

    pub(crate) fn at(folder: &Path) -> Option<Self> {
        Self::measure(folder).filter(|disk| disk.free < FULL)
    }

    /// None for a disk that cannot be written or states no size.
    #[allow(clippy::useless_conversion, reason = "these are narrower on macOS")]
    fn measure(folder: &Path) -> Option<Self> {
        let disk = folder.ancestors().find_map(|folder| statvfs(folder).ok())?;
        if disk.blocks() == 0 || disk.flags().contains(FsFlags::ST_RDONLY) {
            return None;
        }
        let block = u64::from(disk.fragment_size());
        let bytes = u64::from(disk.blocks_available()).saturating_mul(block);
        let room = |files: &u64| files.saturating_mul(BYTES_PER_FILE);
        let files = Some(u64::from(disk.files_available()));
        let files = files.filter(|files| disk.files() > 0 && room(files) < bytes);
        Some(Self { folder: folder.to_owned(), free: files.as_ref().map_or(bytes, room), files })
    }
}

/// On the disk of `folder`. None if that cannot be written or states no size.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    DiskFull::measure(folder).map(|disk| disk.free)
}

impl fmt::Display for DiskFull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let left = match self.files {
            Some(files) => format!("room for {files} more files"),
            None => format!("{:.1} MB free", self.free as f64 / 1e6),
        };
        write!(
            f,
            "the disk is full: {} has {left}. Make room there (`crashlane prune` frees the \
             state folder, and TMPDIR moves the checkouts) and run again: finished work is kept",
            self.folder.display()
        )
    }
}

impl std::error::Error for DiskFull {}

impl Store {
    /// Fails with [`DiskFull`] if that is behind `words`, and from then on whatever they are.
    pub fn ensure_room(&self, words: &str) -> Result<()> {
        let known = self.database.full.get().cloned();
        match known.or_else(|| DiskFull::behind(words, self.database.folder.as_deref())) {
            Some(full) => Err(self.database.full.get_or_init(|| full).clone().into()),
            None => Ok(()),
        }
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn is_local(folder: &Path) -> bool {
    // NFS, three kinds of SMB, FUSE, 9P and Ceph.
    const SHARED: [u32; 7] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997, 0x00c3_6400];
    statfs(folder).is_ok_and(|disk| !SHARED.contains(&(disk.filesystem_type().0 as u32)))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_local(folder: &Path) -> bool {
    statfs(folder).is_ok_and(|disk| matches!(disk.filesystem_type_name(), "apfs" | "hfs"))
}
