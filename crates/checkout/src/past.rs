//! A repository as it once was: a copy that holds nothing later, and the commits worth going back to.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use crashlane_schema::CommitId;

use crate::{Repo, Snapshot};

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

impl Repo {
    /// A new bare repository at `folder` with the history of `heads`, and the tags on it. It has no
    /// other object and borrows none. What this repository lacks, it lacks too.
    ///
    /// `older` is such a copy for an ancestor of `heads`. Its packs are linked and not made again.
    pub fn cut(
        &self,
        folder: &Path,
        heads: &[&CommitId],
        older: Option<(&Self, &CommitId)>,
    ) -> Result<Self> {
        let cut = Self::init_bare(folder)?;
        let packs = cut.git_dir().join("objects/pack");
        let mut revisions: String = heads.iter().map(|head| format!("{head}\n")).collect();
        if let Some((older, head)) = older {
            revisions += &format!("^{head}\n");
            for pack in fs::read_dir(older.git_dir().join("objects/pack"))? {
                let (from, to) = pack.map(|pack| (pack.path(), packs.join(pack.file_name())))?;
                fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
            }
        }
        // Deltas are reused, and none is searched for. Git writes its pack beside the objects that
        // it reads, so it is sent to the copy's folder, with these as that folder's alternates.
        self.git("pack-objects")
            .env("GIT_OBJECT_DIRECTORY", cut.git_dir().join("objects"))
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(&self.git_path("objects")?))
            .args(["--quiet", "--revs", "--missing=allow-any", "--delta-base-offset"])
            .args(["--window=0", "--compression=1", "--non-empty"])
            .arg(packs.join("pack"))
            .input(revisions)
            .run()?;
        let shallow = self.git_path("shallow")?;
        if shallow.exists() {
            fs::copy(shallow, folder.join("shallow"))?;
        }

        // A tag's own message may be younger than its commit, so only the name is taken.
        let mut refs = String::new();
        for (name, commit) in self.tags()? {
            if cut.object_id(commit.as_str(), "commit")?.is_some() {
                refs += &format!("{commit} refs/tags/{name}\n");
            }
        }
        refs.extend(heads.iter().map(|head| format!("{head} refs/crashlane/kept/{head}\n")));
        fs::write(folder.join("packed-refs"), refs)?;
        Ok(cut)
    }

    /// The commits up to `head` whose message matches a POSIX extended expression, each with that
    /// message. The newest come first, and merges are left out.
    pub fn messages_matching(
        &self,
        head: &CommitId,
        pattern: &str,
    ) -> Result<Vec<(CommitId, String)>> {
        let log = self
            .git("log")
            .args(["-z", "--no-merges", "--no-show-signature", "--format=%H %B", "-E"])
            .args([&format!("--grep={pattern}"), head.as_str(), "--"])
            .text()?;
        let read = |record: &str| {
            let (commit, message) = record.split_once(' ').context("git log gave no message")?;
            Ok((commit.parse()?, message.to_owned()))
        };
        log.split_terminator('\0').map(read).collect()
    }
}

impl Snapshot {
    /// This tree without the files whose content a partial clone lacks, and their paths.
    pub fn without_lacking(&self) -> Result<(Self, Vec<String>)> {
        let options = ["--objects", "--quiet", "--missing=print", self.id()];
        let listing = self.repo().git("rev-list").args(options).text()?;
        let blobs: std::collections::HashSet<&str> =
            listing.lines().filter_map(|line| line.strip_prefix('?')).collect();
        if blobs.is_empty() {
            return Ok((self.clone(), Vec::new()));
        }
        let mut lacking = Vec::new();
        for path in self.paths()? {
            if self.blob_id(path)?.is_some_and(|blob| blobs.contains(blob)) {
                lacking.push(path.to_owned());
            }
        }
        let nothing = Self::new(self.repo().clone(), EMPTY_TREE.to_owned());
        Ok((self.with_paths_from(&nothing, lacking.iter().map(String::as_str))?, lacking))
    }
}

/// As git reads an entry of a list of folders, in which a colon would otherwise end it.
fn quoted(folder: &Path) -> String {
    format!("\"{}\"", folder.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}
