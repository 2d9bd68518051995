//! Repositories: the user's, which is only read, and crashlane's own copies of it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use crashlane_schema::{CommitId, Target};
use jiff::Timestamp;

use crate::{Snapshot, git::Git, history::Memory};

const ADDRESS: &str = "crashlane@localhost";

/// Clones share what has been read.
#[derive(Clone, Debug)]
pub struct Repo {
    git_dir: PathBuf,
    /// Whether crashlane made it, and may keep files of its own there.
    pub(crate) is_own: bool,
    pub(crate) memory: Arc<Memory>,
}

impl Repo {
    /// The repository that holds `folder`, bare or not.
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        let git_dir = Git::as_user(None, "rev-parse")
            .arg("--absolute-git-dir")
            .in_folder(folder)
            .text()
            .with_context(|| format!("{} is not in a git repository", folder.display()))?;
        Ok(Self { git_dir: git_dir.into(), is_own: false, memory: Arc::default() })
    }

    /// The bare repository at `folder`, made if need be. It has no remote, so it holds no token.
    pub fn init_bare(folder: &Path) -> Result<Self> {
        let git_dir = std::path::absolute(folder)?;
        // A kill or a full disk may have come between the two.
        if !git_dir.join("HEAD").exists() || !git_dir.join("objects").exists() {
            std::fs::create_dir_all(&git_dir)?;
            Git::new(&git_dir, "init").args(["--quiet", "--bare", "--template="]).run()?;
        }
        Ok(Self { git_dir, is_own: true, memory: Arc::default() })
    }

    /// A bare repository at `folder` that borrows this one's objects and copies its tags.
    pub fn scratch(&self, folder: &Path) -> Result<Self> {
        let scratch = Self::init_bare(folder)?;
        let objects = self.git_path("objects")?;
        std::fs::write(folder.join("objects/info/alternates"), format!("{}\n", objects.display()))?;
        let shallow = self.git_path("shallow")?;
        if shallow.exists() {
            std::fs::copy(shallow, folder.join("shallow"))?;
        }
        let tags =
            self.git("for-each-ref").args(["--format=%(objectname) %(refname)", "refs/tags"]);
        std::fs::write(folder.join("packed-refs"), tags.bytes()?)?;
        Ok(scratch)
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The object folders that this repository borrows from.
    pub fn alternates(&self) -> Result<Vec<PathBuf>> {
        let counts = self.git("count-objects").arg("-v").text()?;
        Ok(counts
            .lines()
            .filter_map(|line| line.strip_prefix("alternate: "))
            .map(Into::into)
            .collect())
    }

    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        // A night asks this several times for each earlier fix, so a hash should cost no process.
        if revision.trim_end_matches('^').parse::<CommitId>().is_ok()
            && let Ok(Some(hash)) = self.object_id(&format!("{revision}^{{commit}}"), "commit")
        {
            return Ok(Some(hash.parse()?));
        }
        let hash = self
            .git("rev-parse")
            .args(["--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
            .optional_text()?;
        Ok(hash.and_then(|hash| hash.parse().ok()))
    }

    /// Resolves a revision that a person named. In a fresh clone, a branch is only on `origin`.
    pub fn require(&self, revision: &str) -> Result<Target> {
        for namespace in ["refs/heads", "refs/remotes/origin"] {
            if revision != "HEAD"
                && !revision.contains(['~', '^', '@', ':'])
                && let Some(commit) = self.resolve(&format!("{namespace}/{revision}"))?
            {
                return Ok(Target { branch: Some(revision.to_owned()), commit });
            }
        }
        match self.resolve(revision) {
            Ok(Some(commit)) => Ok(Target { branch: None, commit }),
            // Git fails outright on the likes of `main@{9}` when the log is shorter.
            Err(error) if !revision.contains("@{") => Err(error),
            _ => bail!(
                "{} has no revision {revision:?}; check its spelling, or fetch it first",
                self.git_dir.display()
            ),
        }
    }

    /// The named revision, or else the default branch.
    pub fn target(&self, revision: Option<&str>) -> Result<Target> {
        if let Some(revision) = revision {
            return self.require(revision);
        }
        let pointee = |name: &str, prefix: &str| -> Result<Option<String>> {
            let full = self.git("symbolic-ref").args(["--quiet", name]).optional_text()?;
            Ok(full.and_then(|full| Some(full.strip_prefix(prefix)?.to_owned())))
        };
        let usual = ["main", "master", "trunk"].map(String::from);
        let is_bare = self.git("rev-parse").arg("--is-bare-repository").text()? == "true";
        // In a working copy, HEAD is wherever its owner happens to be working.
        let head = pointee("HEAD", "refs/heads/")?;
        let trusted_head = head.clone().filter(|head| is_bare || usual.contains(head));
        pointee("refs/remotes/origin/HEAD", "refs/remotes/origin/")?
            .into_iter()
            .chain(trusted_head)
            .chain(usual.clone())
            .chain(head)
            .chain(["HEAD".to_owned()])
            .find_map(|name| self.require(&name).ok())
            .with_context(|| format!("{} has no commits yet", self.git_dir.display()))
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        let base = self.git("merge-base").args([a.as_str(), b.as_str()]).optional_text()?;
        Ok(base.map(CommitId::try_from).transpose()?)
    }

    pub fn snapshot(&self, commit: &CommitId) -> Result<Snapshot> {
        let tree = self.memory.trees.get_or(commit.clone(), || {
            let tree = self.object_id(&format!("{commit}^{{tree}}"), "tree")?;
            tree.with_context(|| format!("{} lacks commit {commit}", self.git_dir.display()))
        })?;
        Ok(Snapshot::new(self.clone(), tree))
    }

    /// What merging `branch` into `target` would give, or `None` if they conflict.
    pub fn merged(&self, target: &CommitId, branch: &CommitId) -> Result<Option<Snapshot>> {
        if self.merge_base(target, branch)?.as_ref() == Some(target) {
            return self.snapshot(branch).map(Some);
        }
        let merge = self.git("merge-tree").args(["--write-tree", target.as_str(), branch.as_str()]);
        Ok(merge.optional_text()?.map(|tree| Snapshot::new(self.clone(), tree)))
    }

    /// Commits `files` as crashlane. The same arguments give the same commit.
    pub fn commit(
        &self,
        files: &Snapshot,
        parent: &CommitId,
        message: &str,
        time: Timestamp,
    ) -> Result<CommitId> {
        self.commit_tree(files.id(), &[parent], message, time)
    }

    /// As [`Self::commit`], with any number of parents.
    pub fn commit_tree(
        &self,
        tree: &str,
        parents: &[&CommitId],
        message: &str,
        time: Timestamp,
    ) -> Result<CommitId> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        let mut git = self.git("commit-tree").arg("--no-gpg-sign").args(parents).arg(tree);
        for role in ["AUTHOR", "COMMITTER"] {
            git = git
                .env(&format!("GIT_{role}_NAME"), "crashlane")
                .env(&format!("GIT_{role}_EMAIL"), ADDRESS)
                .env(&format!("GIT_{role}_DATE"), format!("@{} +0000", time.as_second()));
        }
        Ok(git.input(message).text()?.parse()?)
    }

    /// Whether crashlane is its committer, as it no longer is of one that was amended or rebased.
    pub fn is_by_crashlane(&self, commit: &CommitId) -> Result<bool> {
        let (object, own) = (self.object(commit.as_str())?, format!("crashlane <{ADDRESS}> "));
        let text = String::from_utf8_lossy(&object);
        let committer = text.lines().find_map(|line| line.strip_prefix("committer "));
        Ok(committer.is_some_and(|committer| committer.starts_with(&own)))
    }

    /// Points a full ref name at `commit`.
    pub fn set_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        self.git("update-ref").args(["--no-deref", name, commit.as_str()]).run()
    }

    /// Makes `folder` a working copy of `files`, with a git directory of its own at `head`.
    pub fn check_out(&self, head: &CommitId, files: &Snapshot, folder: &Path) -> Result<Self> {
        let copy = self.scratch(&folder.join(".git"))?;
        copy.git("config").args(["core.bare", "false"]).run()?;
        copy.set_ref("HEAD", head)?;
        copy.write_out(files.id(), folder)?;
        Ok(copy)
    }

    pub(crate) fn git(&self, subcommand: &'static str) -> Git {
        Git::new(&self.git_dir, subcommand)
    }

    pub(crate) fn git_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self
            .git("rev-parse")
            .args(["--path-format=absolute", "--git-path", name])
            .text()?
            .into())
    }
}
