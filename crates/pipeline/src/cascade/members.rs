//! The repositories that a cascade may touch: the apps that name the library, and their libraries.

use std::{collections::BTreeSet, rc::Rc};

use anyhow::{Context, Result, ensure};
use crashlane_pr::bump_branch;
use crashlane_schema::{AppName, Cascade, Target};
use crashlane_versions::Repository;

use super::Pass;
use crate::{config::App, workspace::Workspace};

pub(super) struct Member {
    pub name: AppName,
    /// The branch of its bump.
    pub branch: String,
    /// With its target, or why it cannot be reached.
    pub place: Result<(Rc<Workspace>, Target), String>,
    pub is_app: bool,
}

impl Member {
    pub fn place(&self) -> Result<(&Workspace, &Target)> {
        let (workspace, target) = self.place.as_ref().map_err(|why| anyhow::anyhow!("{why}"))?;
        Ok((workspace, target))
    }

    pub fn fetch_again(&mut self) -> Result<()> {
        if let Ok((workspace, target)) = &mut self.place {
            *target = workspace.head_of(target)?;
        }
        Ok(())
    }

    /// As the planner reads it. The fix does not pass through one that is `blocked`.
    pub fn repository(&self, is_blocked: bool) -> Repository {
        let files = self.place().and_then(|(workspace, target)| {
            ensure!(!is_blocked, "it is blocked");
            workspace.files_at(&target.commit)
        });
        Repository {
            name: self.name.to_string(),
            url: self.place().map(|it| it.0.origin().1.name()).unwrap_or_default(),
            files: files.map_err(|error| format!("{error:#}")),
            is_app: self.is_app,
        }
    }
}

impl Pass<'_> {
    /// The library is first. Those that share a repository and a target are one member.
    pub(super) fn members(&self) -> Result<Vec<Member>> {
        let (config, library) = (&self.pipeline.config, &self.before.key.app);
        let apps = config.app_names().filter_map(|name| Some((name, config.app(name).ok()?)));
        let apps = Vec::from_iter(apps.filter(|(_, app)| app.cascades_to().contains(library)));
        let others = apps.iter().flat_map(|(_, app)| app.cascades_to());
        // An app whose table has a mistake is out of reach, and has not left, nor have its libraries.
        let Cascade { steps, left_to_do, .. } = &self.before;
        let earlier = steps.iter().map(|it| &it.repository);
        let earlier =
            BTreeSet::from_iter(earlier.chain(left_to_do.iter().map(|it| &it.repository)));
        let is_misread = |name: &&AppName| earlier.contains(name) && config.app(name).is_err();
        let misread = Vec::from_iter(config.app_names().filter(is_misread));
        let kept =
            earlier.iter().copied().filter(|it| !misread.is_empty() && config.is_library(it));
        let others = others.chain(kept).filter(|it| *it != library);
        let names = [library].into_iter().chain(BTreeSet::from_iter(others));
        let names = names.chain(apps.iter().map(|(name, _)| *name)).chain(misread);

        let (mut members, mut known) = (Vec::new(), Vec::<App>::new());
        for name in names {
            let mut stem = self.before.stem.clone();
            if let Ok(own) = config.app(name) {
                let mut together =
                    known.iter().filter(|it| it.shares_repository_with(&own)).peekable();
                if together.peek().is_some() {
                    stem += &format!("-{name}");
                }
                if together.any(|other| other.target == own.target) {
                    continue;
                }
                known.push(own);
            }
            let place = match self.reach(name) {
                Ok(place) => Ok(place),
                Err(error) if name == library => return Err(error),
                Err(error) => Err(self.record(name, error)?),
            };
            let (branch, is_app) = (bump_branch(&stem), !config.is_library(name));
            members.push(Member { name: name.clone(), branch, place, is_app });
        }
        // Hours may have passed since the run fetched it, and the fix may be on a newer commit.
        members.first_mut().context("a cascade has its library")?.fetch_again()?;
        Ok(members)
    }

    fn reach(&self, name: &AppName) -> Result<(Rc<Workspace>, Target)> {
        ensure!(!self.pipeline.is_halted(name, false), "its forge cannot be used in this run");
        let workspace = self.pipeline.workspace(name)?;
        let target = workspace.code()?.target.clone();
        workspace.destination()?;
        Ok((workspace, target))
    }
}
