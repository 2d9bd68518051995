//! crashlane's own copy of one app's repository, and where that copy fetches from and pushes to.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use crashlane_checkout::{Lease, Remote, Repo, ShutOut, Snapshot};
use crashlane_classifier::Code;
use crashlane_pr::{Destination, Forge, ForgeSettings};
use crashlane_schema::{AppName, CommitId, Target, Triage};

use crate::{
    config::{App, absolute, is_url},
    env,
};

pub struct Workspace {
    pub app: App,
    /// Overrides the release's tag.
    shipped: Option<String>,
    mirror: Repo,
    _lease: Option<Lease>,
    remote: Remote,
    /// The user's repository, where that is the source of truth.
    local: Option<Repo>,
    /// The user's clone, where the forge is the source of truth.
    clone: Option<Remote>,
    descriptions: PathBuf,
    /// The other apps of its repository.
    pub neighbours: OnceCell<Vec<AppName>>,
    code: OnceCell<Code>,
    /// Kept, since hosts ban an address that goes on trying a bad password.
    refusal: OnceCell<ShutOut>,
    release: OnceCell<Result<Target, String>>,
    forge: OnceCell<Option<Box<dyn Forge>>>,
}

pub(crate) fn mirror_of(state: &Path, name: &AppName) -> PathBuf {
    state.join(format!("repos/{name}.git"))
}

impl Workspace {
    pub fn open(state: &Path, name: &AppName, app: App, shipped: Option<String>) -> Result<Self> {
        let mut local = app.path().map(Repo::open).transpose()?;
        let mut location = local
            .as_ref()
            .map_or(app.repo.clone(), |repo| repo.git_dir().to_string_lossy().into_owned());
        let mut clone = None;
        // A pull request is made against the forge's branch, which a local clone may lag behind.
        if let (Some(_), Some(repo), Some(path)) = (&app.forge, &local, app.path())
            && let Some(origin) = repo.origin()?
        {
            clone = Some(Remote { location, token: None });
            location = if is_url(&origin) {
                origin
            } else {
                absolute(path, Path::new(&origin)).to_string_lossy().into_owned()
            };
            local = None;
        }
        // The token is for the forge alone, wherever else a repository may live. A public
        // repository can be read without one, so its lack is an error only once the forge is needed.
        let host = app.forge.as_ref().filter(|forge| forge.hosts(&location));
        let token = host.and_then(|forge| forge.token(&env).ok());
        let (mirror, lease) = Repo::lease(&mirror_of(state, name))?;
        Ok(Self {
            remote: Remote { location, token },
            mirror,
            _lease: Some(lease),
            descriptions: state.join(format!("proposals/{name}")),
            neighbours: OnceCell::new(),
            code: OnceCell::new(),
            refusal: OnceCell::new(),
            release: OnceCell::new(),
            forge: OnceCell::new(),
            app,
            shipped,
            local,
            clone,
        })
    }

    /// One that has `code` and its repository, and nowhere else to fetch from or push to.
    pub fn sealed(mut app: App, code: Code) -> Self {
        (app.forge, app.release_branch) = (None, None);
        let mirror = code.files.repo().clone();
        Self {
            app,
            _lease: None,
            shipped: None,
            remote: Remote { location: mirror.git_dir().display().to_string(), token: None },
            local: None,
            clone: None,
            descriptions: mirror.git_dir().join("proposals"),
            neighbours: Vec::new().into(),
            code: code.into(),
            refusal: OnceCell::new(),
            release: OnceCell::new(),
            forge: OnceCell::new(),
            mirror,
        }
    }

    /// As [`Self::sealed`], for a worker that was told where the release branch stands.
    pub fn ordered(app: App, code: Code, release: Option<Result<Target, String>>) -> Self {
        let name = app.release_branch.clone();
        let mut workspace = Self::sealed(app, code);
        if let Some(release) = release {
            (workspace.app.release_branch, workspace.release) = (name, release.into());
        }
        workspace
    }

    /// The target branch, fetched afresh once in each run.
    pub fn code(&self) -> Result<&Code> {
        if let Some(code) = self.code.get() {
            return Ok(code);
        }
        let target = self.fetch_branch(self.app.target.as_deref())?;
        let shipped = self.shipped.as_deref().map(|revision| {
            self.copy(self.local.as_ref().unwrap_or(&self.mirror).require(revision)?)
        });
        let shipped = shipped.transpose()?.map(|shipped| Ok(shipped.commit));
        let files = self.mirror.snapshot(&target.commit)?;
        Ok(self.code.get_or_init(|| Code { target, files, shipped }))
    }

    /// The branch that backports go to, fetched afresh once in each run, or why it cannot be.
    pub fn release_branch(&self) -> Option<&Result<Target, String>> {
        let name = self.app.release_branch.as_deref()?;
        let explain = |error| format!("cannot use `release_branch`: {error:#}");
        Some(self.release.get_or_init(|| self.fetch_branch(Some(name)).map_err(explain)))
    }

    /// Where `known`'s branch is at this moment. A target that is no branch stays where it is.
    pub fn head_of(&self, known: &Target) -> Result<Target> {
        known.branch.as_deref().map_or(Ok(known.clone()), |name| self.fetch_branch(Some(name)))
    }

    /// As [`Self::head_of`], but the app's target is fetched only once in each run.
    pub fn head_in_this_run(&self, known: &Target) -> Result<Target> {
        let target = &self.code()?.target;
        if known.branch.is_some() && known.branch == target.branch {
            Ok(target.clone())
        } else {
            self.head_of(known)
        }
    }

    fn fetch_branch(&self, name: Option<&str>) -> Result<Target> {
        match (&self.local, self.refusal.get()) {
            (Some(repo), _) => self.copy(repo.target(name)?),
            (None, Some(refusal)) => Err(refusal.clone().into()),
            (None, None) => self.mirror.fetch_branch(&self.remote, name).map_err(|error| {
                let host = self.app.forge.as_ref().filter(|it| it.hosts(&self.remote.location));
                let error = match host.and_then(|forge| forge.token(&env).err()) {
                    Some(lack) => error.context(format!("{lack:#}")),
                    None => error,
                };
                if error.is::<ShutOut>() {
                    self.refusal.get_or_init(|| ShutOut(format!("{error:#}")));
                }
                error
            }),
        }
    }

    /// The files that a crash was located in.
    pub fn target_of(&self, triage: &Triage) -> Result<Snapshot> {
        self.files_at(&triage.target.as_ref().context("its repository could not be read")?.commit)
    }

    /// The files of a commit that a payload names, which another machine may have chosen.
    pub fn files_at(&self, commit: &CommitId) -> Result<Snapshot> {
        if let Ok(files) = self.mirror.snapshot(commit) {
            return Ok(files);
        }
        let fetch = |remote| self.mirror.fetch(remote, commit.as_str());
        if self.clone.as_ref().is_none_or(|clone| fetch(clone).is_err()) {
            fetch(&self.remote)?;
        }
        self.mirror.snapshot(commit)
    }

    /// crashlane's copy, and where that fetches from.
    pub fn origin(&self) -> (&Repo, &Remote) {
        (&self.mirror, &self.remote)
    }

    pub fn destination(&self) -> Result<Destination<'_>> {
        if self.forge.get().is_none() {
            let connect = |settings: &ForgeSettings| {
                let token = self.remote.token.clone().map_or_else(|| settings.token(&env), Ok)?;
                crashlane_pr::connect(settings, token)
            };
            let forge = self.app.forge.as_ref().map(connect).transpose()?;
            self.forge.get_or_init(|| forge);
        }
        let forge = self.forge.get().and_then(Option::as_deref);
        // Without a forge, nothing leaves this machine.
        let remote = (forge.is_some() || self.local.is_some()).then_some(&self.remote);
        Ok(Destination { mirror: &self.mirror, remote, forge, descriptions: &self.descriptions })
    }

    fn copy(&self, target: Target) -> Result<Target> {
        match (self.mirror.fetch(&self.remote, target.commit.as_str()), &self.local) {
            // A partial clone cannot hand over the history that it lacks, so it is read in place.
            (Err(_), Some(local)) => local.scratch(self.mirror.git_dir()).map(|_| target),
            (fetched, _) => fetched.map(|_| target),
        }
    }
}
