//! Temporary folders that untrusted code fills.

use std::{
    env,
    fs::{self, File, Permissions},
    io,
    os::{
        fd::OwnedFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, Once},
    thread::{self, JoinHandle},
};

use anyhow::{Context, Result};

use crate::process::Watchdog;

/// It waits for the processes that write there to be killed.
const DELETE: &str = r#"sleep 1; rm -rf "$1" || { sleep 5; chmod -R u+rwX "$1"; rm -rf "$1"; }"#;

const PREFIX: &str = "crashlane-scratch-";

/// Deleted when dropped, whatever was planted in it.
pub struct Scratch {
    path: PathBuf,
    /// The folder is locked for as long as its owner lives.
    _guards: Option<(Watchdog, File)>,
}

impl Scratch {
    /// A new one, which is deleted even if crashlane is killed.
    pub fn new() -> Result<Self> {
        Self::sweep();
        Self::make_in(&env::temp_dir())
            .context("cannot make a temporary folder; set TMPDIR to a writable one")
    }

    /// As [`Self::new`], but in `parent`.
    pub fn within(parent: impl AsRef<Path>) -> Result<Self> {
        let parent = parent.as_ref();
        Self::sweep_in(parent);
        Self::make_in(parent).with_context(|| format!("cannot write to {}", parent.display()))
    }

    fn make_in(parent: &Path) -> Result<Self> {
        loop {
            let private = Permissions::from_mode(0o700);
            let folder =
                tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
            // Until it is locked, another crashlane may sweep it away.
            let path = folder.keep();
            let lock = File::open(&path).inspect(|lock| drop(lock.lock()));
            if path.exists() {
                let path = path.canonicalize()?;
                let guards = (Watchdog::start(DELETE, &[path.as_os_str()])?, lock?);
                return Ok(Self { path, _guards: Some(guards) });
            }
        }
    }

    /// Sweeps the temporary folder, once in each process.
    pub fn sweep() {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| Self::sweep_in(&env::temp_dir()));
    }

    /// Deletes this user's folders whose owner is gone, as after a reboot.
    pub fn sweep_in(parent: &Path) {
        // A new pipe is this user's, and needs no room on a disk.
        let pipe = io::pipe().map(|(reader, _)| File::from(OwnedFd::from(reader)));
        let Ok(user) = pipe.and_then(|own| own.metadata()).map(|own| own.uid()) else { return };
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user)
                && let Ok(lock) = File::open(entry.path())
                && lock.try_lock().is_ok()
            {
                drop(Self::adopt(entry.path()));
            }
        }
    }

    /// Fails if `path` exists.
    pub fn at(path: PathBuf) -> Result<Self> {
        fs::create_dir(&path)?;
        Ok(Self::adopt(path))
    }

    pub fn adopt(path: PathBuf) -> Self {
        Self { path, _guards: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A folder that is being deleted on another thread. Dropping this waits until it is gone.
pub(crate) struct Discarded(Option<JoinHandle<()>>);

impl Discarded {
    /// The name of `folder` is free at once.
    pub fn start(folder: &Path) -> Result<Self> {
        let bin = Scratch::new()?;
        fs::rename(folder, bin.path().join("discarded"))?;
        Ok(Self(Some(thread::Builder::new().spawn(|| drop(bin))?)))
    }
}

impl Drop for Discarded {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

/// Where the build tools' caches go. With no home, they are private and last as long as this process.
pub(crate) fn home() -> PathBuf {
    static STAND_IN: LazyLock<Option<Scratch>> = LazyLock::new(|| Scratch::new().ok());
    let stand_in = || STAND_IN.as_ref().map(|folder| folder.path.clone());
    env::home_dir().or_else(stand_in).unwrap_or_else(|| "/dev/null".into())
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

impl Drop for Scratch {
    /// These programs follow no link, and manage any depth of folders.
    fn drop(&mut self) {
        let succeeds = |program: &str, options: &[&str]| {
            let output = Command::new(program).env_clear().args(options).arg(&self.path).output();
            output.is_ok_and(|output| output.status.success())
        };
        let remove = || succeeds("/bin/rm", &["-rf"]);
        if !(remove() || succeeds("/bin/chmod", &["-R", "u+rwX"]) && remove()) {
            tracing::warn!("cannot delete {}", self.path.display());
        }
    }
}
