//! Which version of a library went into a build of an app.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use anyhow::{Context, Result, anyhow, ensure};
use crashlane_checkout::{Repo, file_name};
use crashlane_classifier::Code;
use crashlane_fetcher::Build;
use crashlane_schema::{
    AppName, CommitId, Crash, Frame, Platform, Release, Share, Target, version_order,
};
use crashlane_versions::{Library, Shipped};

use crate::{Config, Pipeline, workspace::mirror_of};

/// In crashlane's copy of a library: its target when that was last fetched.
const LAST_TARGET: &str = "refs/crashlane/target";

type Cache<K, V> = RefCell<HashMap<K, V>>;
type Open<'a> = dyn Fn(&AppName) -> Result<Code> + 'a;

/// The code of apps and libraries, each opened when it is first needed.
#[derive(Clone)]
pub(crate) struct Repositories<'a> {
    pub config: &'a Config,
    open: Rc<Open<'a>>,
    known: Rc<Known>,
}

/// Failures are kept too, so that a host which is down is waited for once.
#[derive(Default)]
pub(crate) struct Known {
    code: Cache<AppName, Result<Code, String>>,
    builds: Cache<(AppName, Build), Vec<CommitId>>,
    shipped: Cache<(AppName, CommitId), Result<Vec<Shipped>, String>>,
}

/// A library, or that module of it which holds a frame.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub library: &'a AppName,
    pub frame: Option<&'a Frame>,
}

impl<'a> Part<'a> {
    pub fn whole(library: &'a AppName) -> Self {
        Self { library, frame: None }
    }

    pub fn failing(library: &'a AppName, crash: &'a Crash) -> Self {
        Self { library, frame: crash.first_app_frame.as_ref() }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Shipment {
    pub version: String,
    pub commit: Option<CommitId>,
}

impl Pipeline {
    pub(crate) fn repositories(&self) -> Repositories<'_> {
        let open = |name: &AppName| {
            let workspace = self.workspace(name)?;
            let code = workspace.code()?;
            if self.config.is_library(name) {
                keep_target(code)?;
            }
            Ok(code.clone())
        };
        Repositories { config: &self.config, open: Rc::new(open), known: Rc::clone(&self.known) }
    }
}

/// For the commands that fetch nothing.
pub(crate) fn keep_target(code: &Code) -> Result<()> {
    code.files.repo().set_ref(LAST_TARGET, &code.target.commit)
}

impl<'a> Repositories<'a> {
    pub fn new(config: &'a Config, open: impl Fn(&AppName) -> Result<Code> + 'a) -> Self {
        Self { config, open: Rc::new(open), known: Rc::default() }
    }

    /// Those that are on this machine, with `code` for the app. Nothing is fetched or written.
    pub fn in_place(config: &'a Config, app: &'a AppName, code: Option<&'a Code>) -> Self {
        Self::new(config, move |name| {
            if name == app {
                return code.cloned().context("the app's repository cannot be read");
            }
            let library = config.app(name)?;
            let (repo, target) = match library.path() {
                Some(path) => {
                    let repo = Repo::open(path)?;
                    let target = repo.target(library.target.as_deref())?;
                    (repo, target)
                }
                None => last_fetched(config, name).context(
                    "its `repo` is a URL that has not been fetched; `crashlane doctor` fetches it",
                )?,
            };
            Ok(Code { files: repo.snapshot(&target.commit)?, target, shipped: None })
        })
    }

    pub fn code(&self, name: &AppName) -> Result<Code> {
        let open = || (self.open)(name).map_err(|error| format!("{error:#}"));
        remembered(&self.known.code, name.clone(), open).map_err(|why| anyhow!(why))
    }

    /// The commits that a build may have been made from, the likeliest first.
    pub fn builds(&self, app: &AppName, build: &Build) -> Vec<CommitId> {
        let find = || {
            let settings = self.config.app_or_unnamed(app)?.classifier_settings();
            let Build { platform, release, revision } = build.clone();
            let crash = Crash { release, revision, ..Crash::empty(platform) };
            crashlane_classifier::shipped_commits(app, &settings, &self.code(app)?, &crash)
        };
        remembered(&self.known.builds, (app.clone(), build.clone()), || find().unwrap_or_default())
    }

    /// What a build has of `part`, or why that is unknown.
    pub fn shipment(&self, app: &AppName, build: &Build, part: Part<'_>) -> Result<Shipment> {
        let builds = self.builds(app, build);
        let mut found = builds.iter().map(|commit| self.shipment_at(app, commit, part));
        let first = found.next().context("the app's commit of that release is unknown")??;
        ensure!(
            found.all(|other| other.is_ok_and(|other| other == first)),
            "the app's commits of that release differ in it; tag the release"
        );
        Ok(first)
    }

    pub fn shipment_at(
        &self,
        app: &AppName,
        commit: &CommitId,
        part: Part<'_>,
    ) -> Result<Shipment> {
        let read = || self.read_builds(app, commit).map_err(|error| format!("{error:#}"));
        let all = remembered(&self.known.shipped, (app.clone(), commit.clone()), read);
        let mut own = all.map_err(|why| anyhow!(why))?;
        own.retain(|it| it.library == part.library.as_str());
        ensure!(!own.is_empty(), "no build file names an artifact that it publishes");
        // Its modules may have versions of their own.
        if let Some(frame) =
            part.frame.filter(|_| own.iter().any(|it| it.version != own[0].version))
        {
            let files = self.code(part.library)?.files;
            let name = frame.file.as_deref().map(file_name);
            let paths = Vec::from_iter(files.paths()?.filter(|path| Some(file_name(path)) == name));
            own.retain(|it| paths.iter().any(|path| path.starts_with(&it.folder)));
            let innermost = own.iter().map(|it| it.folder.len()).max();
            own.retain(|it| Some(it.folder.len()) == innermost);
            ensure!(
                !own.is_empty() && own.iter().all(|it| it.version == own[0].version),
                "its modules have different versions, and the frame's module is unknown"
            );
        }
        let newest = own.into_iter().max_by_key(|it| it.version.as_deref().map(version_order));
        let (version, commit) = newest
            .and_then(|it| Some((it.version?, it.commit)))
            .context("it is computed or a range, and no lock file settles it")?;
        Ok(Shipment { version, commit })
    }

    /// Any library may raise the version of another, so all must be read.
    fn read_builds(&self, app: &AppName, commit: &CommitId) -> Result<Vec<Shipped>> {
        let mut libraries = Vec::new();
        for name in self.config.app_or_unnamed(app)?.cascades_to() {
            let code = self.code(name).with_context(|| format!("{name} cannot be read"))?;
            libraries.push(Library {
                name: name.to_string(),
                url: self.config.app(name)?.repo,
                repo: code.files.repo().clone(),
                head: code.target.commit,
            });
        }
        let files = self.code(app)?.files.repo().snapshot(commit)?;
        let mut shipped = crashlane_versions::shipped(&files, &libraries)?;
        for Shipped { library, version, commit, .. } in &mut shipped {
            let name = library.parse()?;
            if self.config.app(&name)?.tag_pattern.is_some() {
                let release = version.clone().map(|version| Release { version, build: None });
                let build = Build { platform: Platform::Jvm, release, revision: None };
                *commit = self.builds(&name, &build).into_iter().next().or(commit.take());
            }
        }
        Ok(shipped)
    }

    /// An app's crash with the library's releases in place of the app's. Events of a release whose
    /// library version is unknown then name none.
    pub fn in_versions_of(&self, part: Part<'_>, app: &AppName, mut crash: Crash) -> Crash {
        let own = self.shipment(app, &build_of(&crash), part).ok();
        let (platform, own_release) = (crash.platform, crash.release.clone());
        let version_in = |release: Release| match &own {
            // Its build number or stamp may tell what the version alone does not.
            Some(own) if own_release.as_ref() == Some(&release) => Some(own.version.clone()),
            _ => {
                let build = Build { platform, release: Some(release), revision: None };
                self.shipment(app, &build, part).ok().map(|it| it.version)
            }
        };
        let release = |version| Release { version, build: None };
        for sample in &mut crash.samples {
            sample.release = sample.release.take().and_then(version_in).map(release);
        }
        let mut versions: Vec<Share> = Vec::new();
        for Share { name, events, .. } in std::mem::take(&mut crash.impact.versions) {
            let name = version_in(release(name));
            versions.extend(name.map(|name| Share {
                name,
                events,
                of_app: None,
                ..Share::default()
            }));
        }
        crash.impact.versions = by_version(versions);
        crash.revision = own.as_ref().and_then(|own| own.commit.clone());
        crash.release = own.map(|own| release(own.version));
        crash
    }
}

/// Each version once, oldest first.
pub(super) fn by_version(mut shares: Vec<Share>) -> Vec<Share> {
    shares.sort_by_cached_key(|share| (version_order(&share.name), share.name.clone()));
    shares.dedup_by(|next, kept| {
        let is_same = next.name == kept.name;
        kept.events = kept.events.saturating_add(if is_same { next.events } else { 0 });
        is_same
    });
    shares
}

pub(super) fn build_of(crash: &Crash) -> Build {
    let (release, revision) = (crash.release.clone(), crash.revision.clone());
    Build { platform: crash.platform, release, revision }
}

fn last_fetched(config: &Config, name: &AppName) -> Option<(Repo, Target)> {
    let repo = Repo::open(&mirror_of(&config.state_folder(), name)).ok()?;
    let commit = repo.resolve(LAST_TARGET).ok()??;
    Some((repo, Target { branch: None, commit }))
}

/// `make` may itself look in `cache`.
fn remembered<K: Eq + std::hash::Hash, V: Clone>(
    cache: &Cache<K, V>,
    key: K,
    make: impl FnOnce() -> V,
) -> V {
    let known = cache.borrow().get(&key).cloned();
    known.unwrap_or_else(|| {
        let made = make();
        cache.borrow_mut().insert(key, made.clone());
        made
    })
}
