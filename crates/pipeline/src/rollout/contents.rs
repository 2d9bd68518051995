//! Which of crashlane's fixes a release brings, in the app's own code and in its libraries.

use std::{collections::HashSet, sync::LazyLock};

use anyhow::{Context, Result};
use crashlane_checkout::Repo;
use crashlane_classifier::{Effects, Holding, tagged_commit};
use crashlane_fetcher::Build;
use crashlane_rollout::ensure_mild;
use crashlane_schema::{
    AppCrashes, AppName, AppStore, CommitId, CrashId, Platform, Release, Risk, Rollout, ShippedFix,
    StoreRelease, version_order,
};
use crashlane_store::ProposalRecord;
use jiff::Timestamp;
use regex::Regex;

use crate::{Pipeline, effects::is_watched, libraries::Part};

/// In the message of each fix's commit.
const FIX_MARK: &str = ", seen in ";
static FIX_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"Crash ([0-9a-f]+) of \S+{FIX_MARK}")).expect("it is valid")
});

impl Pipeline {
    /// Those that the release holds and the previous one lacks. None if git cannot tell.
    pub(super) fn fixes_in(
        &self,
        rollout: &Rollout,
        now: Timestamp,
    ) -> Result<Option<Vec<ShippedFix>>> {
        let (app, mut fixes) = (self.config.app(&rollout.app)?, Vec::new());
        // Even with no fix to look for, a repository that is out of reach is reported.
        self.repositories().code(&rollout.app)?;
        for owner in [&rollout.app].into_iter().chain(app.cascades_to()) {
            let library = (*owner != rollout.app).then(|| owner.clone());
            for record in self.store.proposals(Some(owner))?.iter().filter(|it| is_watched(it, now))
            {
                let (outcome, story) = (&record.outcome.body, record.follow_up.as_ref());
                let holding = |release| self.holding(&rollout.app, release, record);
                let held = match holding(&rollout.release)? {
                    Holding::Unknown if story.is_some_and(|it| it.fate.is_merged()) => {
                        return Ok(None);
                    }
                    Holding::Unknown | Holding::No => continue,
                    held => held,
                };
                let has_shipped = match rollout.previous.as_ref().map(holding).transpose()? {
                    Some(Holding::Unknown) if library.is_none() => {
                        let first = story.and_then(|it| it.effect.as_ref());
                        let before = rollout.previous.as_ref().and_then(|it| it.version.as_ref());
                        first.zip(before).is_some_and(|(first, before)| {
                            version_order(&first.release) <= version_order(before)
                        })
                    }
                    held_before => held_before == Some(Holding::Yes),
                };
                fixes.extend((!has_shipped).then(|| ShippedFix {
                    crash: outcome.triage.crash.id.clone(),
                    library: library.clone(),
                    title: outcome.triage.crash.title(),
                    risk: outcome.patch.fix.as_ref().map(|fix| fix.risk),
                    is_certain: held == Holding::Yes,
                    events: None,
                    events_before: None,
                }));
            }
        }
        Ok(Some(fixes))
    }

    fn holding(&self, app: &AppName, of: &StoreRelease, fix: &ProposalRecord) -> Result<Holding> {
        let (outcome, story) = (&fix.outcome.body, fix.follow_up.as_ref());
        let (owner, crash) = (&outcome.triage.app, &outcome.triage.crash);
        let (repositories, release) = (self.repositories(), as_reported(of));
        let code = repositories.code(owner)?;
        let blank = AppCrashes { app: owner.clone(), crashes: Vec::new(), census: None };
        if owner == app {
            let settings = self.config.app(app)?.classifier_settings();
            return Effects::new(app, &settings, &code, &blank).holds(outcome, story, &release);
        }
        let build = Build { platform: crash.platform, release: Some(release), revision: None };
        let Ok(shipped) = repositories.shipment(app, &build, Part::failing(owner, crash)) else {
            return Ok(Holding::Unknown);
        };
        let commits = shipped.commit.map(|commit| (shipped.version.clone(), commit));
        let release = Release { version: shipped.version, build: None };
        Effects::of_library(owner, &code, &blank, commits.into_iter().collect())
            .holds(outcome, story, &release)
    }

    /// Before a run starts a draft. A version file does not say where a build was cut, and the
    /// ledger lacks the fixes that were forgotten or lost, so tags and the history are asked too.
    pub(super) fn vouch_for(&self, rollout: &Rollout) -> Result<()> {
        let (name, repositories) = (&rollout.app, self.repositories());
        let (app, code) = (self.config.app(name)?, repositories.code(name)?);
        let platform = app.platform.unwrap_or(match rollout.store {
            AppStore::Play => Platform::Android,
            AppStore::Apple => Platform::Ios,
        });
        let tagged = |it: &StoreRelease| {
            tagged_commit(name, &app.classifier_settings(), &code, &as_reported(it), platform)?
                .with_context(|| format!("no tag says which commit {:?} was built from", it.name))
        };
        let previous = rollout.previous.as_ref().context("it has no previous release")?;
        let (old, new) = (tagged(previous)?, tagged(&rollout.release)?);
        let mut crashes = fixed_between(code.files.repo(), &old, &new)?;
        for library in app.cascades_to() {
            let shipped = |commit| {
                let shipment = repositories.shipment_at(name, commit, Part::whole(library));
                shipment
                    .and_then(|it| it.commit.context("no commit is known to be that version"))
                    .with_context(|| format!("what it ships of {library} is unknown"))
            };
            let files = repositories.code(library)?.files;
            crashes.extend(fixed_between(files.repo(), &shipped(&old)?, &shipped(&new)?)?);
        }
        let records = self.store.proposals(None)?;
        for crash in &crashes {
            let own = records.iter().filter(|it| it.outcome.body.triage.crash.id == *crash);
            let risks = own.filter_map(|it| Some(it.outcome.body.patch.fix.as_ref()?.risk));
            ensure_mild(crash, risks.max_by_key(|risk| *risk == Risk::High))?;
        }
        Ok(())
    }
}

/// The crashes that the messages of crashlane's commits name, whichever app they were made for.
fn fixed_between(repo: &Repo, old: &CommitId, new: &CommitId) -> Result<Vec<CrashId>> {
    let commits = repo.commits_between(old, new, &[])?;
    let added = HashSet::<_>::from_iter(commits.iter().map(|commit| &commit.id));
    let mut crashes = Vec::new();
    for commit in repo.commits_saying(new, FIX_MARK, i32::MAX as usize)? {
        if added.contains(&commit.id) {
            let message = repo.message(&commit.id)?;
            crashes.extend(FIX_LINE.captures_iter(&message).flat_map(|it| it[1].parse()));
        }
    }
    Ok(crashes)
}

fn as_reported(release: &StoreRelease) -> Release {
    let build = (!release.builds.is_empty()).then(|| release.id.clone());
    Release { version: release.version.clone().unwrap_or_default(), build }
}
