//! One crash's whole story, from its first sighting to the effect of its fix.

mod chapters;
mod transcript;

use std::collections::HashSet;

use anyhow::{Result, bail};
use crashlane_schema::{
    AppName, Cascade, CrashKey, Decided, FollowUp, Patched, Payload, Proposed, Reproduced, RunId,
    Triage,
};
use crashlane_store::{CrashRecord, Store};
use jiff::Timestamp;
use serde::Serialize;

pub(crate) use self::transcript::Exchange;
use self::{chapters::Chapter, transcript::Transcriber};
use crate::text::{clip, one_line};

const MOST_MATCHES: usize = 20;

/// Its JSON is the output of `crashlane show --json`.
#[derive(Debug, Serialize)]
pub struct Story {
    #[serde(flatten)]
    pub key: CrashKey,
    pub title: String,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// What has become of each of its proposals.
    pub follow_ups: Vec<FollowUp>,
    /// For a crash in a library, how each fix is carried to the apps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cascades: Vec<Cascade>,
    /// From the last run that saw it.
    pub triage: Triage,
    pub transcript: Vec<Exchange>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub run: RunId,
    pub time: Option<Timestamp>,
    /// `seen`, `repro`, `patch`, `proof`, `lane`, `proposal`, `held`, `failure`, or an event's kind.
    pub kind: &'static str,
    pub summary: String,
    pub details: Vec<String>,
}

/// Chapters from one payload, with its place among all payloads.
struct Entry {
    place: i64,
    run: RunId,
    time: Option<Timestamp>,
    chapters: Vec<Chapter>,
}

impl Story {
    /// Of the one crash that `name` is the id, the start of the id, a branch or an issue of.
    pub fn load(store: &Store, app: Option<&AppName>, name: &str) -> Result<Self> {
        let CrashRecord { triage, first_run, .. } = find_crash(store, app, name)?;
        let key = triage.key();
        let since = triage.crash.impact.first_seen.map(|time| time.strftime("%F %R UTC"));
        let since = since.map(|time| format!("Its source first saw it on {time}."));
        let seen = ("seen", "first seen by crashlane".to_owned(), Vec::from_iter(since));
        let mut entries = vec![Entry::of_run(0, first_run, seen)];
        entries.extend(work(store, &key)?);
        entries.extend(store.failures_of(&key)?.into_iter().map(|(run, failure)| {
            let summary = format!("{}: {}", failure.stage, failure.message);
            Entry::of_run(i64::MAX, run, ("failure", summary, Vec::new()))
        }));
        entries.sort_by(|a, b| (&a.run, a.place).cmp(&(&b.run, b.place)));

        // Each payload repeats the stages before it, and each follow-up the events before it.
        let (mut steps, mut told) = (Vec::new(), HashSet::new());
        for Entry { run, time, chapters, .. } in entries {
            for chapter in chapters.into_iter().filter(|it| told.insert((run.clone(), it.clone())))
            {
                let (kind, summary, details) = chapter;
                steps.push(Step { run: run.clone(), time, kind, summary, details });
            }
        }
        let proposals = store.proposals(Some(&key.app))?.into_iter();
        let follow_ups =
            proposals.filter_map(|it| it.follow_up).filter(|it| it.key == key).collect();
        let cascades = store.cascades()?.into_iter().map(|it| it.body);
        let cascades = cascades.filter(|it| it.key == key).collect();
        let mut transcriber = Transcriber::default();
        let transcript =
            store.read_journal(&key, |attempt, step| transcriber.read(attempt, step))?;
        Ok(Self {
            key,
            title: triage.crash.title(),
            steps,
            follow_ups,
            cascades,
            triage,
            transcript,
        })
    }
}

impl Entry {
    fn of_run(place: i64, run: RunId, chapter: Chapter) -> Self {
        Self { place, time: run.time(), run, chapters: vec![chapter] }
    }

    fn of<B>((place, payload): (i64, Payload<B>), tell: impl Fn(&B) -> Vec<Chapter>) -> Self {
        Self { place, chapters: tell(&payload.body), run: payload.run, time: Some(payload.time) }
    }
}

fn work(store: &Store, key: &CrashKey) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for stored in store.payloads_of::<Reproduced>(key)? {
        entries.push(Entry::of(stored, |it| vec![chapters::repro(&it.triage, &it.repro)]));
    }
    for stored in store.payloads_of::<Patched>(key)? {
        entries.push(Entry::of(stored, |it| {
            [vec![chapters::repro(&it.triage, &it.repro)], chapters::patch(&it.patch)].concat()
        }));
    }
    for stored in store.payloads_of::<Decided>(key)? {
        entries.push(Entry::of(stored, |it| ending(&Proposed::new(it.clone(), None))));
    }
    for stored in store.payloads_of::<Proposed>(key)? {
        entries.push(Entry::of(stored, ending));
    }
    for (place, follow_up) in store.payloads_of::<FollowUp>(key)? {
        entries.extend(follow_up.body.events.into_iter().map(|event| {
            let chapters = vec![(event.kind.as_str(), event.detail, Vec::new())];
            Entry { place, run: event.run, time: Some(event.time), chapters }
        }));
    }
    Ok(entries)
}

fn ending(
    Proposed { triage, repro, patch, decision, proposal, held, .. }: &Proposed,
) -> Vec<Chapter> {
    let mut all = [vec![chapters::repro(triage, repro)], chapters::patch(patch)].concat();
    all.extend(patch.fix.is_some().then(|| chapters::lane(decision)));
    all.extend(proposal.as_ref().map(chapters::proposal));
    all.extend(held.clone().map(|why| ("held", why, Vec::new())));
    all
}

/// The one crash that `name` is the id, the start of the id, a branch or an issue of.
pub fn find_crash(store: &Store, app: Option<&AppName>, name: &str) -> Result<CrashRecord> {
    let on_branch = store.proposals(None)?.into_iter().map(|record| record.outcome.body);
    let on_branch: HashSet<CrashKey> = on_branch
        .filter(|outcome| outcome.proposal.as_ref().is_some_and(|it| it.branch == name))
        .map(|outcome| outcome.triage.key())
        .collect();
    let mut records = store.crashes()?;
    records.retain(|record| app.is_none_or(|app| record.triage.is_of(app)));
    let is_named = |CrashRecord { triage, .. }: &CrashRecord| {
        let mut names =
            triage.crash.issues.iter().map(String::as_str).chain([triage.crash.id.as_str()]);
        names.any(|own| own.eq_ignore_ascii_case(name)) || on_branch.contains(&triage.key())
    };
    // A short issue number is also the start of many ids.
    if records.iter().any(is_named) {
        records.retain(is_named);
    } else {
        let start = name.trim_start_matches("crash-fix/").to_ascii_lowercase();
        records.retain(|it| !start.is_empty() && it.triage.crash.id.as_str().starts_with(&start));
    }

    let name = one_line(name);
    match <[_; 1]>::try_from(records) {
        Ok([record]) => Ok(record),
        Err(none) if none.is_empty() => bail!(
            "no stored crash has the id, branch or issue \"{name}\"; `crashlane queue --json` lists the unresolved ones"
        ),
        Err(several) => {
            let lines = several.iter().take(MOST_MATCHES).map(|CrashRecord { triage, .. }| {
                format!(
                    "\n  {} --app {}  {}",
                    triage.crash.id,
                    triage.app,
                    clip(&triage.crash.title(), 60)
                )
            });
            let more = if several.len() > MOST_MATCHES { "\n  …" } else { "" };
            bail!(
                "{} crashes match \"{name}\"; name one of them:{}{more}",
                several.len(),
                String::from_iter(lines)
            )
        }
    }
}
