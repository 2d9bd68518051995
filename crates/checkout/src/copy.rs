//! Working copies that [`Repo::check_out`] made, before any untrusted code has run in them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use crashlane_schema::CommitId;

use crate::{Repo, Snapshot, git::Git};

impl Snapshot {
    /// Turns the working copy in `folder` into one of these files. Files that are the same keep
    /// their times and ignored ones stay, so that a build goes on from where it was.
    pub fn switch_copy(&self, folder: &Path) -> Result<Repo> {
        let copy = Repo::init_bare(&folder.join(".git"))?;
        let objects = self.repo().git_path("objects")?;
        std::fs::write(
            folder.join(".git/objects/info/alternates"),
            format!("{}\n", objects.display()),
        )?;
        copy.git_in(folder, "update-index").args(["-q", "--refresh"]).optional_bytes()?;
        copy.write_out(self.id(), folder)?;
        copy.git_in(folder, "clean").args(["-d", "--force", "--quiet"]).run()?;
        Ok(copy)
    }

    /// Fills in the submodules of the working copy in `folder`, as plain files, from those that the
    /// repository in `clone` has. Returns a sentence for each thing that the copy still lacks.
    pub fn complete_copy(&self, folder: &Path, clone: Option<&Path>) -> Result<Vec<String>> {
        let mut gaps = Vec::new();
        if self.has_file(".gitmodules")? {
            let clone = clone.and_then(|clone| Repo::open(clone).ok());
            let spare = folder.join(".git/submodules");
            for path in self.add_submodules(folder, clone.as_ref(), &spare)? {
                gaps.push(format!(
                    "The checkout lacks the submodule {}. If the build needs it, make the app's \
                     `repo` a clone in which `git submodule update --init --recursive` has run.",
                    path.strip_prefix(folder)?.display()
                ));
            }
        }
        if self.text(".gitattributes")?.is_some_and(|text| text.contains("filter=lfs")) {
            gaps.push("The checkout holds pointers in place of the files in Git LFS.".to_owned());
        }
        Ok(gaps)
    }

    /// Returns the folders that stay empty. `spare` is a place for git directories.
    fn add_submodules(
        &self,
        folder: &Path,
        clone: Option<&Repo>,
        spare: &Path,
    ) -> Result<Vec<PathBuf>> {
        let mut missing = Vec::new();
        for (number, (name, path, commit)) in self.submodules()?.into_iter().enumerate() {
            let (folder, spare) = (folder.join(path), spare.join(number.to_string()));
            let add = || {
                ensure!(!name.split('/').any(|step| step == ".."), "the name leads elsewhere");
                let source =
                    clone.context("there is no clone")?.git_path(&format!("modules/{name}"))?;
                ensure!(source.join("HEAD").is_file(), "the clone lacks it");
                let source = Repo::init_bare(&source)?;
                // A git directory of our own, so that the clone's index and filters play no part.
                let files = source.scratch(&spare)?.snapshot(&commit)?;
                files
                    .repo()
                    .git_in(&folder, "update-index")
                    .args(["-q", "--refresh"])
                    .optional_bytes()?;
                files.repo().write_out(files.id(), &folder)?;
                files.add_submodules(&folder, Some(&source), &spare.join("submodules"))
            };
            missing.extend(add().unwrap_or_else(|_| vec![folder.clone()]));
        }
        Ok(missing)
    }

    /// The name, path and commit of each.
    fn submodules(&self) -> Result<Vec<(String, String, CommitId)>> {
        let blob = format!("--blob={}:.gitmodules", self.id());
        let git =
            self.repo().git("config").args([&blob, "-z", "--get-regexp", r"^submodule\..*\.path$"]);
        let mut found = Vec::new();
        for record in git.optional_text()?.unwrap_or_default().split('\0') {
            let Some((key, path)) = record.split_once('\n') else { continue };
            let name = key.strip_prefix("submodule.").and_then(|key| key.strip_suffix(".path"));
            if let (Some(name), Some(commit)) = (name, self.submodule_commit(path)?) {
                found.push((name.to_owned(), path.to_owned(), commit));
            }
        }
        Ok(found)
    }
}

impl Repo {
    pub(crate) fn write_out(&self, tree: &str, folder: &Path) -> Result<()> {
        self.git_in(folder, "read-tree").args(["--reset", "-u", tree]).run()
    }

    fn git_in(&self, folder: &Path, subcommand: &'static str) -> Git {
        self.git(subcommand).env("GIT_WORK_TREE", folder).in_folder(folder)
    }
}
