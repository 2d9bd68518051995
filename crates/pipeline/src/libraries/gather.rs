//! Makes one crash of a library from what each app has seen of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use crashlane_schema::{
    AffectedApp, AppName, Crash, CrashBatch, CrashId, CrashKey, CrashKind, DailyEvents, Impact,
    InLibrary, LibraryCrash, Share, Suspect, Triage, version_order,
};

use super::{
    Part, Repositories,
    shipped::{build_of, by_version},
};
use crate::{Pipeline, Triaged};

const AT_THE_CALL: &str = "The app calls the library here, perhaps with what it cannot take.";

/// A library's crash as one app has it.
pub(crate) struct Sighting {
    library: AppName,
    app: AppName,
    crash: Crash,
    caller: Option<Suspect>,
}

/// One library's crashes, and what their triage gains once they are classified.
#[derive(Default)]
pub(crate) struct SharedCrashes {
    pub crashes: Vec<Crash>,
    apps: HashMap<CrashId, (LibraryCrash, Vec<String>)>,
}

/// A crash that was forgotten as the app's stays that, or its new id would let it back in.
pub(crate) fn keep_forgotten(app: &AppName, crashes: &mut [Crash], forgotten: &HashSet<CrashKey>) {
    for crash in crashes {
        let own_ids = crash.library.iter().flat_map(|it| &it.own_ids);
        let mut keys = own_ids.map(|id| CrashKey { app: app.clone(), crash: id.clone() });
        if let Some(key) = keys.find(|key| forgotten.contains(key)) {
            (crash.id, crash.library) = (key.crash, None);
        }
    }
}

/// Takes out the libraries' crashes. Each leaves a stand-in that fails at the app's call, so that
/// the Classifier finds that.
pub(crate) fn set_apart(crashes: &mut Vec<Crash>) -> Vec<Crash> {
    let theirs = Vec::from_iter(crashes.extract_if(.., |crash| crash.library.is_some()));
    crashes.extend(theirs.iter().filter_map(|crash| {
        let (call, mut crash) = (crash.library.as_ref()?.caller.clone()?, crash.clone());
        for frame in crash.stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
            frame.in_app = (&frame.symbol, frame.line) == (&call.symbol, call.line);
        }
        Some(Crash { first_app_frame: Some(call), library: None, lock_holder: None, ..crash })
    }));
    theirs
}

/// Takes the stand-ins for `theirs` out of the app's triage again.
pub(crate) fn sightings(app: &AppName, theirs: Vec<Crash>, own: &mut Triaged) -> Vec<Sighting> {
    let ids = BTreeSet::from_iter(theirs.iter().map(|crash| crash.id.clone()));
    own.failures.retain(|failure| failure.crash.as_ref().is_none_or(|id| !ids.contains(id)));
    let stand_ins = own.crashes.extract_if(.., |triage| ids.contains(&triage.crash.id));
    let mut calls = HashMap::<_, _>::from_iter(stand_ins.map(|it| (it.crash.id.clone(), call(it))));
    let sighting = |crash: Crash| {
        let (library, caller) = (crash.library.as_ref()?.name.clone(), calls.remove(&crash.id));
        Some(Sighting { library, app: app.clone(), crash, caller: caller.flatten() })
    };
    theirs.into_iter().filter_map(sighting).collect()
}

fn call(stand_in: Triage) -> Option<Suspect> {
    let location = stand_in.crash_site?;
    let suspect = stand_in.suspects.into_iter().find(|it| it.location == location);
    Some(Suspect { location, code: suspect.and_then(|it| it.code), reason: AT_THE_CALL.to_owned() })
}

impl Repositories<'_> {
    pub fn gather(&self, mut all: Vec<Sighting>) -> BTreeMap<AppName, SharedCrashes> {
        all.sort_by_cached_key(|it| (it.library.clone(), it.crash.id.clone(), it.app.clone()));
        let mut libraries = BTreeMap::<AppName, SharedCrashes>::new();
        for same in all.chunk_by(|a, b| (&a.library, &a.crash.id) == (&b.library, &b.crash.id)) {
            let library = &same[0].library;
            let crashes = same.iter().map(|it| {
                self.in_versions_of(Part::failing(library, &it.crash), &it.app, it.crash.clone())
            });
            let Some(crash) = merged(&Vec::from_iter(crashes)) else { continue };
            let mut notes = Vec::new();
            let apps = same.iter().map(|it| self.affected(it, &mut notes)).collect();
            let shared = libraries.entry(library.clone()).or_default();
            shared.apps.insert(crash.id.clone(), (LibraryCrash { apps }, notes));
            shared.crashes.push(crash);
        }
        libraries
    }

    fn affected(&self, sighting: &Sighting, notes: &mut Vec<String>) -> AffectedApp {
        let Sighting { library, app, crash, caller } = sighting;
        let build = build_of(crash);
        let shipment = self.shipment(app, &build, Part::failing(library, crash)).map_err(|why| {
            let why = crate::without_secrets(&format!("{why:#}"));
            notes.push(format!("The version of {library} that {app} shipped is unknown: {why}."));
        });
        let shipment = shipment.ok();
        AffectedApp {
            app: app.clone(),
            issues: crash.issues.clone(),
            release: crash.release.clone(),
            shipped: self.builds(app, &build).into_iter().next(),
            library_commit: shipment.as_ref().and_then(|it| it.commit.clone()),
            library_version: shipment.map(|it| it.version),
            events: crash.impact.events,
            users: crash.impact.users,
            caller: caller.clone(),
        }
    }
}

impl SharedCrashes {
    /// Adds the apps to each of these crashes' triage.
    pub fn mark(mut self, classified: &mut [Triage]) {
        for triage in classified {
            let Some((library, notes)) = self.apps.remove(&triage.crash.id) else { continue };
            triage.library = Some(library);
            triage.notes.splice(..0, notes);
        }
    }
}

impl Pipeline {
    /// An app that was not read for `batch` still has the crashes that it was last seen to have.
    pub(crate) fn add_unread_apps(
        &self,
        library: &AppName,
        shared: &mut SharedCrashes,
        batch: &CrashBatch,
    ) -> Result<()> {
        let is_unread = |name: &AppName| {
            batch.apps.iter().all(|read| read.app != *name) && self.config.cascades(name, library)
        };
        for crash in &mut shared.crashes {
            let key = CrashKey { app: library.clone(), crash: crash.id.clone() };
            let earlier = self.store.last_triage(&key)?.and_then(|triage| triage.library);
            let Some((earlier, (now, _))) = earlier.zip(shared.apps.get_mut(&crash.id)) else {
                continue;
            };
            for app in earlier.apps.into_iter().filter(|it| is_unread(&it.app)) {
                let AffectedApp { events, users, .. } = app;
                let version = app.library_version.clone();
                let versions =
                    version.map(|name| Share { name, events, of_app: None, ..Share::default() });
                let versions = Vec::from_iter(versions);
                add(&mut crash.impact, &Impact { events, users, versions, ..Impact::default() });
                crash.issues.extend(app.issues.clone());
                now.apps.push(app);
            }
            crash.issues.sort();
            crash.issues.dedup();
            now.apps.sort_by(|a, b| a.app.cmp(&b.app));
        }
        Ok(())
    }
}

/// The stack is that of the newest version of the library, whose lines are closest to its target.
fn merged(crashes: &[Crash]) -> Option<Crash> {
    let best = crashes.iter().rev().max_by_key(|crash| {
        let version = crash.release.as_ref().map(|release| version_order(&release.version));
        (crash.symbolicated, crash.revision.is_some(), version)
    })?;
    let mut whole = best.clone();
    for other in crashes.iter().filter(|other| !std::ptr::eq(*other, best)) {
        add(&mut whole.impact, &other.impact);
        whole.issues.extend(other.issues.clone());
        if whole.kind == CrashKind::Nonfatal {
            whole.kind = other.kind;
        }
    }
    whole.issues = Vec::from_iter(BTreeSet::from_iter(whole.issues));
    whole.library = whole.library.map(|it| InLibrary { own_ids: Vec::new(), caller: None, ..it });
    Some(whole)
}

/// A person who uses two of the apps counts twice, as no source could tell.
fn add(sum: &mut Impact, more: &Impact) {
    let weights = (sum.events as f64, more.events as f64);
    for (shares, more) in [(&mut sum.devices, &more.devices), (&mut sum.systems, &more.systems)] {
        for other in more {
            let Some(share) = shares.iter_mut().find(|share| share.name == other.name) else {
                shares.push(other.clone());
                continue;
            };
            share.events = share.events.saturating_add(other.events);
            let mean = |(a, b)| (a * weights.0 + b * weights.1) / (weights.0 + weights.1).max(1.0);
            share.of_app = share.of_app.zip(other.of_app).map(mean);
        }
        shares.sort_by_key(|share| std::cmp::Reverse(share.events));
    }
    let mut days = BTreeMap::<_, u64>::new();
    for DailyEvents { day, events } in sum.days.iter().chain(&more.days) {
        let count = days.entry(*day).or_default();
        *count = count.saturating_add(*events);
    }
    sum.days = days.into_iter().map(|(day, events)| DailyEvents { day, events }).collect();
    sum.versions = by_version([sum.versions.as_slice(), &more.versions].concat());
    sum.estimated |= more.estimated || sum.users.is_some() != more.users.is_some();
    sum.users = sum.users.into_iter().chain(more.users).reduce(u64::saturating_add);
    sum.events = sum.events.saturating_add(more.events);
    sum.baseline = sum.baseline.or(more.baseline);
    sum.first_seen = sum.first_seen.into_iter().chain(more.first_seen).min();
    sum.last_seen = sum.last_seen.max(more.last_seen);
    sum.reopened |= more.reopened;
}
