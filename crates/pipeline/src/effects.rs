//! What merged fixes have done among users, and taking a crash up again when its fix has failed.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use crashlane_classifier::{EarlierFix, Effects, Measured};
use crashlane_fetcher::Watch;
use crashlane_schema::{
    AppCrashes, AppName, Crash, CrashBatch, CrashId, EffectKind, EventKind, Fate, FollowUp,
    Payload, RunId, Stage,
};
use crashlane_store::ProposalRecord;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::{Pipeline, Run, pipeline::failure};

/// For so long after its merge, a fix with a verdict is still looked for beyond the thresholds.
const WATCH: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Pipeline {
    /// Gives each merged fix that has shipped its effect, and reopens the crashes that persist.
    pub(crate) fn measure_effects(&self, crashes: &Payload<CrashBatch>) -> Result<()> {
        let run = Run::of(crashes);
        let fail = |app: &AppName, crash: Option<&CrashId>, error: &anyhow::Error| {
            self.record(&run, &failure(Stage::Follow, Some(app), crash, error))
        };
        // By the run that proposed them. Its batch is of every app, so only one is held at a time.
        let mut fixes: BTreeMap<RunId, Vec<ProposalRecord>> = BTreeMap::new();
        let mut workspaces = Vec::new();
        for app in &crashes.body.apps {
            let found = self.fixes_to_measure(app, run.time).and_then(|records| {
                if !records.is_empty() {
                    let workspace = self.workspace(&app.app)?;
                    workspace.code()?;
                    workspaces.push((app, workspace));
                }
                Ok(records)
            });
            for record in found.or_else(|it| fail(&app.app, None, &it).map(|()| Vec::new()))? {
                fixes.entry(record.first_run.clone()).or_default().push(record);
            }
        }
        let mut judges = HashMap::new();
        for (app, workspace) in &workspaces {
            let settings = workspace.app.classifier_settings();
            let effects = Effects::new(&app.app, &settings, workspace.code()?, app);
            judges.insert(&app.app, (effects, json!(settings)));
        }

        for (first_run, records) in fixes {
            let readings = self.store.readings(&first_run);
            for ProposalRecord { outcome, follow_up, .. } in records {
                let (app, id) = (&outcome.body.triage.app, &outcome.body.triage.crash.id);
                let Some((old, (effects, settings))) = follow_up.zip(judges.get_mut(app)) else {
                    continue;
                };
                let readings = readings.as_ref().map_err(|error| anyhow!("{error:#}"));
                let measured = readings.and_then(|readings| {
                    let then = readings.iter().find(|it| it.app == *app);
                    effects.measure(&outcome.body, &old, then.filter(|_| first_run != run.id))
                });
                let measured = measured.or_else(|it| fail(app, Some(id), &it).map(|()| None))?;
                let story = measured.map(|measured| updated(old.clone(), measured, &run));
                if let Some(story) = story.filter(|story| *story != old) {
                    self.store.follow(&run.payload(settings.clone(), story))?;
                }
            }
        }
        self.measure_library_effects(crashes)
    }

    fn fixes_to_measure(&self, app: &AppCrashes, now: Timestamp) -> Result<Vec<ProposalRecord>> {
        let mut records = self.last_proposals(&app.app)?;
        records.retain(|id, record| {
            let is_merged = record.follow_up.as_ref().is_some_and(|story| story.fate.is_merged());
            is_merged && (is_watched(record, now) || app.find(id).is_some())
        });
        Ok(records.into_values().collect())
    }

    /// The crashes that the source must be asked about, even if they are closed or small.
    pub(crate) fn watches(&self, app: &AppName, now: Timestamp) -> Result<Vec<Watch>> {
        let records = self.last_proposals(app)?.into_values().filter(|it| is_watched(it, now));
        Ok(records.map(watch).collect())
    }

    /// Each crash's last fix. A crash that has outlived its fix gets the stack that showed this.
    pub(crate) fn earlier_fixes(
        &self,
        app: &AppName,
        crashes: &mut [Crash],
    ) -> Result<HashMap<CrashId, EarlierFix>> {
        let mut fixes = HashMap::new();
        let places: HashMap<_, _> = crashes.iter().map(|it| it.id.clone()).zip(0..).collect();
        for ProposalRecord { outcome, follow_up, .. } in self.store.proposals(Some(app))? {
            let id = &outcome.body.triage.crash.id;
            let Some(crash) = places.get(id).and_then(|&place: &usize| crashes.get_mut(place))
            else {
                continue;
            };
            let fix = EarlierFix::of(&outcome.body, follow_up.as_ref());
            match follow_up.and_then(|story| story.returned) {
                Some(returned) => *crash = Crash { impact: crash.impact.clone(), ..*returned },
                // While its next fix is open, a crash stays at the recurrence that it has reached.
                None if outcome.body.triage.recurrence > 0 => continue,
                None => {}
            }
            fixes.extend(fix.map(|fix| (id.clone(), fix)));
        }
        Ok(fixes)
    }

    pub(crate) fn last_proposals(
        &self,
        app: &AppName,
    ) -> Result<BTreeMap<CrashId, ProposalRecord>> {
        let records = self.store.proposals(Some(app))?.into_iter();
        Ok(records.map(|record| (record.outcome.body.triage.crash.id.clone(), record)).collect())
    }
}

pub(crate) fn watch(record: ProposalRecord) -> Watch {
    let story = record.follow_up.filter(|story| story.fate.is_merged());
    let merged = story.map(|story| story.ended.unwrap_or(record.opened));
    Watch { crash: record.outcome.body.triage.crash, merged }
}

pub(crate) fn is_watched(record: &ProposalRecord, now: Timestamp) -> bool {
    let Some(story) = &record.follow_up else { return true };
    let is_settled = story.effect.as_ref().is_some_and(|it| it.kind != EffectKind::TooLittleData);
    let is_old = now.duration_since(story.ended.unwrap_or(record.opened)) > WATCH;
    story.fate != Fate::Rejected && !(is_settled && is_old)
}

/// Evidence leaves the window, and sources break. So only stronger evidence replaces a verdict.
pub(crate) fn updated(
    mut story: FollowUp,
    Measured { effect, returned }: Measured,
    run: &Run,
) -> FollowUp {
    let strength = |kind| match kind {
        EffectKind::TooLittleData => 0,
        EffectKind::Gone => 1,
        EffectKind::Moved => 2,
        EffectKind::Persists => 3,
    };
    let known = story.effect.as_ref().map(|known| known.kind);
    if known.map(strength) < Some(strength(effect.kind)) {
        let verdict = match effect.kind {
            EffectKind::Gone => "The crash is gone",
            EffectKind::Persists => "The crash persists",
            EffectKind::Moved => "The crash has moved",
            EffectKind::TooLittleData => "There is too little data",
        };
        let detail =
            format!("{verdict} since the fix shipped in {}. {}", effect.release, effect.reason);
        run.note(&mut story, EventKind::Effect, detail);
        story.effect = Some(effect);
    } else if known == Some(EffectKind::TooLittleData) {
        story.effect = Some(effect);
    }
    let is_news =
        |crash: &Crash| story.returned.as_ref().is_none_or(|it| it.release != crash.release);
    if let Some(crash) = returned.filter(is_news) {
        if story.returned.is_none() {
            let release = crash.release.as_ref().map_or("a build", |release| &release.version);
            let detail = format!(
                "It crashes in {release}, which holds the fix, so it is reopened as a regression."
            );
            run.note(&mut story, EventKind::Reopened, detail);
        }
        // Its counts change every night, and are taken from the source.
        story.returned = Some(Box::new(Crash { impact: Default::default(), ..crash }));
    }
    story
}
