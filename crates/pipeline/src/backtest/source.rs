//! An app's whole history, and the copies of it that end before a fix.

use std::{cell::RefCell, path::PathBuf, rc::Rc};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::{Commit, Repo, Snapshot};
use crashlane_classifier::Code;
use crashlane_schema::{AppName, CommitId, Target};

use super::Backtest;
use crate::{config::App, workspace::Workspace};

/// Borrows the repository's objects, and takes the trees that scoring writes.
const WHOLE: &str = "whole.git";

pub(super) struct Source {
    /// Only read.
    pub repo: Repo,
    /// Of a repository that had to be fetched.
    fetched_head: Option<CommitId>,
    folder: PathBuf,
    /// Each copy so far. One that holds nothing but a commit's history names that commit.
    cuts: RefCell<Vec<(Repo, Option<CommitId>)>>,
}

/// Where a fix lies in history.
pub(super) struct Moment {
    pub fix: CommitId,
    pub subject: String,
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
        let fix = self.repo.require(fix)?.commit;
        let Commit { parents, subject, .. } = self.repo.describe(&fix)?;
        let parent = parents.into_iter().next().with_context(|| {
            format!(
                "{} has no parent here; in a shallow clone, run `git fetch --unshallow`",
                fix.short()
            )
        })?;
        let shipped = shipped.map(|it| self.repo.require(it)).transpose()?.map(|it| it.commit);
        if let Some(shipped) = &shipped {
            ensure!(
                !self.repo.is_ancestor(&fix, shipped)?,
                "`shipped` already holds the fix; name the release that crashed"
            );
        }
        Ok(Moment { fix, subject, parent: self.repo.describe(&parent)?, shipped })
    }

    /// Quickest when older moments come first, since each copy builds on an earlier one.
    pub fn scene(&self, Moment { fix, parent, shipped, .. }: &Moment) -> Result<Scene> {
        // Opened for each case, so that what one reads is not kept in memory for the next.
        let whole = Repo::init_bare(&self.folder.join(WHOLE))?;
        let (before, lacking) = whole.snapshot(&parent.id)?.without_lacking()?;
        let (after, _) = whole.snapshot(fix)?.without_lacking()?;
        // Git checks out no tree of which a file is missing.
        let head = if lacking.is_empty() {
            parent.id.clone()
        } else {
            let message = "Leave out the files that this clone lacks";
            whole.commit(&before, &parent.id, message, parent.committed)?
        };

        let mut cuts = self.cuts.borrow_mut();
        let mut older = None;
        for (cut, end) in cuts.iter().rev().filter_map(|(cut, end)| Some((cut, end.as_ref()?))) {
            if self.repo.is_ancestor(end, &parent.id)? {
                older = Some((cut, end));
                break;
            }
        }
        let heads: Vec<&CommitId> = [&head].into_iter().chain(shipped).collect();
        let cut = whole.cut(&self.folder.join(format!("{}.git", cuts.len())), &heads, older)?;
        let is_plain = shipped.as_ref().map_or(Ok(true), |it| cut.is_ancestor(it, &parent.id))?;
        cuts.push((Repo::init_bare(cut.git_dir())?, is_plain.then(|| parent.id.clone())));

        let code = Code {
            files: cut.snapshot(&head)?,
            target: Target { branch: None, commit: head },
            shipped: shipped.clone().map(Ok),
        };
        Ok(Scene { code, before, after, lacking })
    }
}
