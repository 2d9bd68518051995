//! Temporary folders that untrusted code fills.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

/// Deleted when dropped, whatever was planted in it.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("crashlane-").permissions(private).tempdir()?;
        Ok(Self(folder.keep().canonicalize()?))
    }

    /// Fails if `path` exists.
    pub fn at(path: PathBuf) -> Result<Self> {
        std::fs::create_dir(&path)?;
        Ok(Self(path))
    }

    pub fn adopt(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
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
            let output = Command::new(program).args(options).arg(&self.0).output();
            output.is_ok_and(|output| output.status.success())
        };
        let remove = || succeeds("/bin/rm", &["-rf"]);
        if !(remove() || succeeds("/bin/chmod", &["-R", "u+rwX"]) && remove()) {
            tracing::warn!("cannot delete {}", self.0.display());
        }
    }
}
