//! Real git repositories in temporary folders.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use crashlane_schema::CommitId;
use tempfile::TempDir;

pub struct TestRepo {
    folder: TempDir,
}

impl Default for TestRepo {
    fn default() -> Self {
        let repo = Self { folder: tempfile::tempdir().unwrap() };
        repo.git(&["init", "--quiet", "--initial-branch=main"]);
        repo
    }
}

impl TestRepo {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file, executable if it starts with `#!`.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let full = self.path().join(path);
        fs::create_dir_all(full.parent().unwrap()).unwrap();
        fs::write(&full, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(full, fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path().join(path)).unwrap()
    }

    /// Replaces text that stands exactly once in a file.
    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert_eq!(text.matches(old).count(), 1, "{old:?} in {path}");
        self.write(path, text.replace(old, new))
    }

    pub fn commit(&self, message: &str) -> CommitId {
        self.commit_at(message, "2026-01-05T09:00:00Z")
    }

    /// Commits everything, dated in RFC 3339.
    pub fn commit_at(&self, message: &str, date: &str) -> CommitId {
        self.git(&["add", "--all"]);
        self.git_at(&["commit", "--quiet", "--allow-empty", "--message", message], date);
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    /// Runs git here, and gives its trimmed output.
    pub fn git(&self, args: &[&str]) -> String {
        self.git_at(args, "2026-01-05T09:00:00Z")
    }

    fn git_at(&self, args: &[&str], date: &str) -> String {
        let output = Command::new("git")
            .current_dir(self.path())
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .envs([("GIT_AUTHOR_DATE", date), ("GIT_COMMITTER_DATE", date)])
            .args(["-c", "user.name=Shop team", "-c", "user.email=shop@example.com"])
            .args(args)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}
