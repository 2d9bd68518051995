//! What a library's merged fix did. Each app is judged apart, by the library's versions that its
//! releases ship, since one app's calm says nothing of another's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use crashlane_classifier::{Effects, Measured};
use crashlane_fetcher::{Build, Watch};
use crashlane_schema::{
    AffectedApp, AppCrashes, AppName, Census, CommitId, Crash, CrashBatch, Effect, EffectKind,
    FollowUp, Payload, Proposed, Release, Stage, Triage,
};
use crashlane_store::ProposalRecord;
use jiff::Timestamp;
use serde_json::json;

use super::{Part, Repositories};
use crate::{
    Pipeline, Run,
    config::App,
    effects::{is_watched, updated, watch},
    pipeline::failure,
};

impl Pipeline {
    /// The libraries' crashes that `name`'s source must be asked about, by its own issues.
    pub(crate) fn library_watches(
        &self,
        name: &AppName,
        app: &App,
        now: Timestamp,
    ) -> Result<Vec<Watch>> {
        let mut watches = Vec::new();
        for library in app.cascades_to() {
            for record in self.last_proposals(library)?.into_values() {
                let mut own = self.ever_affected(&record.outcome.body.triage)?;
                own.retain(|it| it.app == *name);
                if !own.is_empty() && is_watched(&record, now) {
                    let issues = BTreeSet::from_iter(own.into_iter().flat_map(|it| it.issues));
                    let mut watch = watch(record);
                    watch.crash.issues = Vec::from_iter(issues);
                    watches.push(watch);
                }
            }
        }
        Ok(watches)
    }

    pub(crate) fn measure_library_effects(&self, crashes: &Payload<CrashBatch>) -> Result<()> {
        let run = Run::of(crashes);
        for library in self.config.library_names() {
            for (id, record) in self.last_proposals(library)? {
                let is_seen = crashes.body.apps.iter().any(|app| app.find(&id).is_some());
                let merged = record.follow_up.as_ref().filter(|story| story.fate.is_merged());
                let Some(old) = merged.filter(|_| is_seen || is_watched(&record, run.time)) else {
                    continue;
                };
                match self.measure_in_apps(&record, old, crashes) {
                    Ok(measured) => {
                        let story = measured.map(|it| updated(old.clone(), it, &run));
                        if let Some(story) = story.filter(|story| story != old) {
                            let settings = json!(self.config.app(library)?.classifier_settings());
                            self.store.follow(&run.payload(settings, story))?;
                        }
                    }
                    Err(error) => {
                        self.record(&run, &failure(Stage::Follow, Some(library), None, &error))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// When it was proposed, and when it was last seen.
    fn ever_affected(&self, proposed: &Triage) -> Result<Vec<AffectedApp>> {
        let latest = self.store.last_triage(&proposed.key())?.and_then(|triage| triage.library);
        Ok(proposed.library.clone().into_iter().chain(latest).flat_map(|it| it.apps).collect())
    }

    /// None until an app ships the fix.
    fn measure_in_apps(
        &self,
        ProposalRecord { outcome, first_run, .. }: &ProposalRecord,
        story: &FollowUp,
        now: &Payload<CrashBatch>,
    ) -> Result<Option<Measured>> {
        let (triage, repositories) = (&outcome.body.triage, self.repositories());
        let (library, id) = (&triage.app, &triage.crash.id);
        let code = repositories.code(library)?;
        let earlier = match *first_run == now.run {
            true => Vec::new(),
            false => self.store.readings(first_run)?,
        };
        let mut names =
            BTreeSet::from_iter(self.ever_affected(triage)?.into_iter().map(|it| it.app));
        // An app that has left the configuration will never ship it.
        names.retain(|name| self.config.app_names().any(|known| known == name));
        let have_it = now.body.apps.iter().filter(|app| app.find(id).is_some());
        names.extend(have_it.map(|app| app.app.clone()));

        let mut verdicts = Vec::new();
        for name in names {
            let mut commits = HashMap::new();
            let mut read = |apps: &[AppCrashes]| {
                let app = apps.iter().find(|it| it.app == name)?;
                Some(repositories.reading_for(triage, app, &mut commits))
            };
            // In another mode, its source counts the crash under other ids.
            let counts = self.config.cascades(&name, library);
            let Some(reading) = read(&now.body.apps).filter(|_| counts) else {
                verdicts.push((name, Err("was not read")));
                continue;
            };
            let then = read(&earlier);
            // The other apps' events must not pass for this one's.
            let own = then.as_ref().and_then(|then| then.find(id)).cloned();
            let crash =
                own.unwrap_or_else(|| Crash { impact: Default::default(), ..triage.crash.clone() });
            let proposed =
                Proposed { triage: Triage { crash, ..triage.clone() }, ..outcome.body.clone() };
            let mut effects = Effects::of_library(library, &code, &reading, commits);
            let measured = effects.measure(&proposed, story, then.as_ref())?;
            verdicts.push((name, measured.ok_or("is not known to ship the fix")));
        }
        Ok(combined(verdicts))
    }
}

impl Repositories<'_> {
    /// What one app's source shows, with the versions of `triage`'s library for the app's own.
    /// `commits` gets the commit of each.
    fn reading_for(
        &self,
        triage: &Triage,
        app: &AppCrashes,
        commits: &mut HashMap<String, CommitId>,
    ) -> AppCrashes {
        let part = Part::failing(&triage.app, &triage.crash);
        let (library, name) = (&triage.app, &app.app);
        let translated = |crashes: &[Crash]| {
            crashes.iter().map(|it| self.in_versions_of(part, name, it.clone())).collect()
        };
        let census = app.census.as_ref().map(|census| {
            let platform = app.all().next().unwrap_or(&triage.crash).platform;
            let mut versions = BTreeMap::<_, u64>::new();
            for (version, count) in &census.versions {
                let release = Some(Release { version: version.clone(), build: None });
                let build = Build { platform, release, revision: None };
                if let Ok(shipment) = self.shipment(name, &build, part) {
                    commits
                        .extend(shipment.commit.map(|commit| (shipment.version.clone(), commit)));
                    let sum = versions.entry(shipment.version).or_default();
                    *sum = sum.saturating_add(*count);
                }
            }
            Census { versions, set_aside: translated(&census.set_aside), ..census.clone() }
        });
        AppCrashes { app: library.clone(), crashes: translated(&app.crashes), census }
    }
}

/// One app is enough to show that a fix has failed, but only all of them that the crash is gone.
fn combined(verdicts: Vec<(AppName, Result<Measured, &str>)>) -> Option<Measured> {
    let sentences = verdicts.iter().map(|(app, verdict)| match verdict {
        Ok(measured) => format!("In {app}: {}", measured.effect.reason),
        Err(why) => format!("{app} {why}."),
    });
    let reason = Vec::from_iter(sentences).join(" ");
    let is_whole = verdicts.iter().all(|(_, verdict)| verdict.is_ok());
    let measured = verdicts.into_iter().filter_map(|(_, verdict)| verdict.ok());
    let Measured { effect, returned } = measured.min_by_key(|it| {
        let rank = match it.effect.kind {
            EffectKind::Persists => 0,
            EffectKind::Moved => 1,
            EffectKind::TooLittleData => 2,
            EffectKind::Gone => 3,
        };
        (it.returned.is_none(), rank)
    })?;
    let kind = match effect.kind {
        EffectKind::Gone if !is_whole => EffectKind::TooLittleData,
        kind => kind,
    };
    Some(Measured { effect: Effect { kind, reason, ..effect }, returned })
}
