//! An app's source, and whether the releases that are crashing have symbols and commits.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    time::Duration,
};

use crashlane_classifier::Code;
use crashlane_fetcher::{Sampled, Source};
use crashlane_queue::{Finding, Need};
use crashlane_schema::{Crash, Triage};
use serde_json::json;

use super::notes::{Subject, failure};
use crate::{
    env,
    intake::{classify_app, describe},
};

/// Each request has a far shorter limit of its own.
const LONGEST_READING: Duration = Duration::from_secs(300);
const MOST_RELEASES: usize = 10;
const MOST_LINES: usize = 10;

/// What each source gave, if it could be read.
#[derive(Default)]
pub struct Samples(BTreeMap<String, (Finding, Option<Sampled>)>);

impl Samples {
    /// Gives the file that the app's most urgent crash is in.
    pub async fn examine(&mut self, subject: &Subject<'_>, code: Option<&Code>) -> Option<String> {
        let Subject { app, name, .. } = subject;
        let inputs = format!(
            "{:?}",
            (&app.source, &app.app_prefixes, &app.symbols, json!([app.thresholds, app.platform]))
        ) + code.map_or("", |code| code.files.id());
        if let Entry::Vacant(place) = self.0.entry(inputs.clone()) {
            let remedy = format!("Add [apps.{name}.source], as docs/sources.md shows.");
            let read = match &app.source {
                Some(source) => read(subject, source, code).await,
                None => (Finding::failed("The app has no source of crashes.", remedy), None),
            };
            place.insert(read);
        }
        let (finding, sampled) = &self.0[&inputs];
        subject.add(Need::Source, finding.clone());
        let Some(sampled) = sampled else {
            subject.skip(&[Need::Symbols, Need::Versions], "The source could not be read.");
            return None;
        };
        subject.add(Need::Symbols, symbols(sampled));
        if code.is_none() {
            subject.skip(&[Need::Versions], "The repository could not be read.");
            return None;
        }
        let crashes = one_of_each_release(&sampled.fetched.crashes);
        let triaged = classify_app(subject.config, name, app, code, crashes, |_| None, subject.now);
        let finding = match triaged.failures.iter().find(|failure| failure.crash.is_some()) {
            Some(it) => {
                Finding::failed(&it.message, "Give crashlane a clone with its whole history.")
            }
            None => versions(&triaged.crashes),
        };
        subject.add(Need::Versions, finding);
        triaged.crashes.iter().find_map(|it| Some(crashlane_repro::focus(it).ok()?.path.clone()))
    }
}

async fn read(
    subject: &Subject<'_>,
    source: &Source,
    code: Option<&Code>,
) -> (Finding, Option<Sampled>) {
    let app = describe(subject.name, subject.app, code);
    let reading = crashlane_fetcher::sample(&app, source, subject.now, &env);
    let (sampled, remedy) = match source.service() {
        None => {
            (reading.await, "Point the source's `path` at crash reports that this user can read.")
        }
        Some(service) => (
            subject.notes.ask(service, LONGEST_READING, reading).await,
            "Check the app's `source`, and give its account the access that docs/access.md lists.",
        ),
    };
    let finding = match &sampled {
        Err(error) => failure(error, remedy),
        Ok(Sampled { fetched, .. }) => match (fetched.crashes.len(), fetched.failures.len()) {
            (0, 0) => Finding::warning(
                "It can be read, but has no crash that counts.",
                "If the app does crash, check the source's project and the app's `thresholds`.",
            ),
            (1, 0) => Finding::ok("Read 1 crash."),
            (count, 0) => Finding::ok(format!("Read {count} distinct crashes.")),
            _ => Finding::failed(
                "Some of it could not be read.",
                "Do as each line says. Until then, each night reports them and goes on.",
            )
            .showing(&lines(fetched.failures.iter().map(|failure| failure.message.clone()))),
        },
    };
    (finding.by(source.identity(&env)), sampled.ok())
}

fn symbols(Sampled { fetched, symbol_problems }: &Sampled) -> Finding {
    let lacks = Vec::from_iter(fetched.crashes.iter().filter_map(Crash::lack_of_symbols));
    let (lacking, all) = (lacks.len(), fetched.crashes.len());
    let has_app_frames = fetched.crashes.iter().any(|crash| crash.first_app_frame.is_some());
    let output = lines(symbol_problems.iter().cloned().chain(lacks));
    let remedy = "Keep each release's mapping.txt or dSYM in the folder that the app's `symbols` \
                  names, under its version, such as 2.4.1/mapping.txt.";
    let detail = format!("Frames cannot be read in {lacking} of {all} crashes, which get no fix.");
    match lacking {
        _ if !symbol_problems.is_empty() => Finding::failed("Some cannot be used.", remedy),
        0 if !has_app_frames => Finding::skipped("No crash with the app's frames was read."),
        0 => Finding::ok("The app's frames can be read in every crash."),
        _ if lacking == all => Finding::failed(detail, remedy),
        _ => Finding::warning(detail, remedy),
    }
    .showing(&output)
}

/// The most frequent crash with readable frames, of the releases that have the most frequent.
fn one_of_each_release(crashes: &[Crash]) -> Vec<Crash> {
    let mut crashes = Vec::from_iter(crashes);
    crashes.sort_by_key(|crash| {
        let is_located = crash.symbolicated && crash.first_app_frame.is_some();
        std::cmp::Reverse((is_located, crash.impact.events))
    });
    let mut seen = BTreeSet::new();
    crashes.retain(|crash| seen.insert(version(crash)));
    crashes.into_iter().take(MOST_RELEASES).cloned().collect()
}

fn version(crash: &Crash) -> &str {
    crash.release.as_ref().map_or("a report with no version", |release| &release.version)
}

fn versions(crashes: &[Triage]) -> Finding {
    let (mut found, mut unknown) = (Vec::new(), Vec::new());
    for triage in crashes {
        let version = version(&triage.crash);
        match triage.shipped.as_ref().zip(triage.shipped_from.as_ref()) {
            Some((commit, from)) => {
                let about = if from.approximate { "about " } else { "" };
                found.push(format!("{version} is {about}{} ({})", commit.short(), from.evidence));
            }
            // No tag would help a report that names no release.
            None if triage.crash.release.is_none() => {}
            None => unknown.push(version),
        }
    }
    let detail = format!(
        "No commit is known for {}, so lines may be misplaced and the commit at fault missed.",
        unknown.join(", ")
    );
    let remedy = "Push a tag for each release, such as v2.4.1. If yours are named otherwise, set \
                  the app's `tag_pattern`.";
    match (found.as_slice(), unknown.as_slice()) {
        ([], []) => Finding::skipped("No crash that was read names a release."),
        (_, []) => Finding::ok(found.join("; ") + "."),
        ([], _) => Finding::failed(detail, remedy),
        _ => Finding::warning(detail, remedy).showing(&found.join("\n")),
    }
}

/// The first few that differ.
fn lines(all: impl Iterator<Item = String>) -> String {
    let mut all = Vec::from_iter(BTreeSet::from_iter(all));
    if let more @ 1.. = all.len().saturating_sub(MOST_LINES) {
        all.truncate(MOST_LINES);
        all.push(format!("And {more} more."));
    }
    all.join("\n")
}
