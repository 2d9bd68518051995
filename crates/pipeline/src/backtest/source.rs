//! An app's whole history, and the copies of it that end before a fix.

use std::{cell::RefCell, fs, path::PathBuf, rc::Rc};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::{Commit, Repo, Snapshot};
use crashlane_classifier::Code;
use crashlane_schema::{AppName, CommitId, Target};

use super::Backtest;
use crate::{config::App, workspace::Workspace};

/// Borrows the repository's objects, and takes the trees that scoring writes.
const WHOLE: &str = "whole.git";
/// The copy of the case in hand, if that needs a release from another branch.
const ASIDE: &str = "aside.git";

pub(super) struct Source {
    /// Only read.
    pub repo: Repo,
    /// Of a repository that had to be fetched.
    fetched_head: Option<CommitId>,
    folder: PathBuf,
    /// Each copy so far, with the commit whose history it holds.
    cuts: RefCell<Vec<(Repo, CommitId)>>,
}

/// Where a fix lies in history.
pub(super) struct Moment {
    pub fix: Commit,
    pub parent: Commit,
    shipped: Option<CommitId>,
}

/// The code on either side of a fix.
pub(super) struct Scene {
    /// For the pipeline, in a repository that holds nothing later.
    pub code: Code,
    /// For scoring, in one that holds everything.
    pub before: Snapshot,
    pub after: Snapshot,
    /// The files that are left out, as the clone lacks their content.
    pub lacking: Vec<String>,
}

impl Backtest {
    pub(super) fn source(&mut self, name: &AppName, app: &App) -> Result<Rc<Source>> {
        if let Some(source) = self.sources.get(&app.repo) {
            return Ok(Rc::clone(source));
        }
        let (repo, fetched_head) = match app.path() {
            Some(path) => (Repo::open(path)?, None),
            None => {
                let workspace = Workspace::open(&self.folder, name, app.clone(), None)?;
                let code = workspace.code()?;
                (code.files.repo().clone(), Some(code.target.commit.clone()))
            }
        };
        let folder = self.copies.join(self.sources.len().to_string());
        repo.scratch(&folder.join(WHOLE))?;
        let source = Source { repo, fetched_head, folder, cuts: RefCell::default() };
        Ok(Rc::clone(self.sources.entry(app.repo.clone()).or_insert(Rc::new(source))))
    }
}

impl Source {
    pub fn head(&self, app: &App) -> Result<CommitId> {
        let target = || Ok(self.repo.target(app.target.as_deref())?.commit);
        self.fetched_head.clone().map_or_else(target, Ok)
    }

    pub fn moment(&self, fix: &str, shipped: Option<&str>) -> Result<Moment> {
        let fix = self.repo.describe(&self.repo.require(fix)?.commit)?;
        let parent = fix.parents.first().with_context(|| {
            format!(
                "{} has no parent here; in a shallow clone, run `git fetch --unshallow`",
                fix.id.short()
            )
        })?;
        let shipped = shipped.map(|it| self.repo.require(it)).transpose()?.map(|it| it.commit);
        let moment = Moment { parent: self.repo.describe(parent)?, fix, shipped };
        if let Some(shipped) = &moment.shipped {
            ensure!(
                self.is_before(shipped, &moment)?,
                "`shipped` already holds the fix, or is younger than it; name the release that crashed"
            );
        }
        Ok(moment)
    }

    /// Whether `commit` can tell nothing of the fix. A hotfix is a copy of it, on another branch.
    fn is_before(&self, commit: &CommitId, Moment { fix, parent, .. }: &Moment) -> Result<bool> {
        let repo = &self.repo;
        if repo.is_ancestor(commit, &parent.id)? {
            return Ok(true);
        } else if repo.is_ancestor(&fix.id, commit)?
            || repo.describe(commit)?.committed > fix.authored
        {
            return Ok(false);
        }
        let (theirs, after) = (repo.snapshot(commit)?, repo.snapshot(&fix.id)?);
        for change in repo.snapshot(&parent.id)?.changes_to(&after)? {
            let fixed = after.blob_id(&change.path)?;
            if fixed.is_some() && theirs.blob_id(&change.path)? == fixed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Quickest when older moments come first, since each copy builds on an earlier one. The tags
    /// of the `versions` that crashed come too, as releases are often tagged on a branch.
    pub fn scene(&self, moment: &Moment, versions: &[String]) -> Result<Scene> {
        let Moment { fix, parent, shipped } = moment;
        // Opened for each case, so that what one reads is not kept in memory for the next.
        let whole = Repo::init_bare(&self.folder.join(WHOLE))?;
        let (before, lacking) = whole.snapshot(&parent.id)?.without_lacking()?;
        let (after, _) = whole.snapshot(&fix.id)?.without_lacking()?;
        // Git checks out no tree of which a file is missing.
        let head = if lacking.is_empty() {
            parent.id.clone()
        } else {
            let message = "Leave out the files that this clone lacks";
            whole.commit(&before, &parent.id, message, parent.committed)?
        };

        let mut cuts = self.cuts.borrow_mut();
        let mut older = None;
        for (cut, end) in cuts.iter().rev() {
            if self.repo.is_ancestor(end, &parent.id)? {
                older = Some((cut, end));
                break;
            }
        }
        let mut cut =
            whole.cut(&self.folder.join(format!("{}.git", cuts.len())), &[&head], older)?;
        cuts.push((Repo::init_bare(cut.git_dir())?, parent.id.clone()));

        let mut releases = Vec::from_iter(shipped.clone());
        for (tag, commit) in self.repo.tags()? {
            if versions.iter().any(|it| tag.contains(it)) && self.is_before(&commit, moment)? {
                releases.push(commit);
            }
        }
        releases.retain(|commit| !matches!(cut.resolve(commit.as_str()), Ok(Some(_))));
        if !releases.is_empty() {
            let aside = self.folder.join(ASIDE);
            if aside.exists() {
                fs::remove_dir_all(&aside)?;
            }
            let heads = Vec::from_iter([&head].into_iter().chain(&releases));
            cut = whole.cut(&aside, &heads, Some((&cut, &head)))?;
        }

        let code = Code {
            files: cut.snapshot(&head)?,
            target: Target { branch: None, commit: head },
            shipped: shipped.clone().map(Ok),
        };
        Ok(Scene { code, before, after, lacking })
    }
}
