//! Temporary folders that untrusted code fills.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::process::Watchdog;

/// It waits for the processes that write there to be killed.
const DELETE: &str = r#"sleep 1; rm -rf "$1" || { sleep 5; chmod -R u+rwX "$1"; rm -rf "$1"; }"#;

/// Deleted when dropped, whatever was planted in it.
pub struct Scratch {
    path: PathBuf,
    _watchdog: Option<Watchdog>,
}

impl Scratch {
    /// A new one, which is deleted even if crashlane is killed.
    pub fn new() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("crashlane-").permissions(private).tempdir();
        let folder =
            folder.context("cannot make a temporary folder; set TMPDIR to a writable one")?;
        let path = folder.keep().canonicalize()?;
        let watchdog = Watchdog::start(DELETE, &[path.as_os_str()])?;
        Ok(Self { path, _watchdog: Some(watchdog) })
    }

    /// Fails if `path` exists.
    pub fn at(path: PathBuf) -> Result<Self> {
        std::fs::create_dir(&path)?;
        Ok(Self::adopt(path))
    }

    pub fn adopt(path: PathBuf) -> Self {
        Self { path, _watchdog: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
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
            let output = Command::new(program).args(options).arg(&self.path).output();
            output.is_ok_and(|output| output.status.success())
        };
        let remove = || succeeds("/bin/rm", &["-rf"]);
        if !(remove() || succeeds("/bin/chmod", &["-R", "u+rwX"]) && remove()) {
            tracing::warn!("cannot delete {}", self.path.display());
        }
    }
}
