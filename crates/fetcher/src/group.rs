//! Groups events into crashes. Each group holds counts and one sample, however many events it has.

use std::collections::{BTreeMap, HashMap, HashSet};

use crashlane_schema::{Crash, CrashId, CrashKind, DailyEvents, Impact, Release, Share};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::{event::Event, fingerprint::fingerprint, ownership::is_symbolicated, scrub};

#[derive(Default)]
pub struct Groups {
    groups: Vec<Group>,
    places: HashMap<CrashId, usize>,
}

struct Group {
    id: CrashId,
    fingerprint: String,
    sample: Event,
    report: String,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    events: u64,
    was_fatal: bool,
    sessions: HashSet<String>,
    versions: BTreeMap<String, u64>,
    days: BTreeMap<Date, u64>,
    first_seen: Option<Timestamp>,
    last_seen: Option<Timestamp>,
}

impl Groups {
    pub fn add(&mut self, event: Event, report: &str) {
        let fingerprint = fingerprint(&event);
        let id = CrashId::new(event.details.issue.as_deref(), &fingerprint);
        if let Some(&place) = self.places.get(&id) {
            let group = &mut self.groups[place];
            group.tally.count(&event);
            if merit(&event) > merit(&group.sample) {
                (group.sample, group.report) = (event, report.to_owned());
            }
        } else {
            let mut tally = Tally::default();
            tally.count(&event);
            self.places.insert(id.clone(), self.groups.len());
            self.groups.push(Group {
                id,
                fingerprint,
                sample: event,
                report: report.into(),
                tally,
            });
        }
    }

    pub fn into_crashes(self) -> Vec<Crash> {
        self.groups.into_iter().map(Group::into_crash).collect()
    }
}

/// The newest release's lines are the closest to today's code. Among its events, the best sample
/// is readable, whole and recent.
fn merit(event: &Event) -> impl Ord + use<> {
    let order = |release: &Release| {
        (version_order(&release.version), release.build.as_deref().map(version_order))
    };
    let release = event.details.release.as_ref().map(order);
    (release, is_symbolicated(&event.stacks), event.stacks.len(), event.details.time)
}

/// Puts `2.9` before `2.10-beta2`, that before `2.10-beta10`, and that before `2.10`.
fn version_order(version: &str) -> (Vec<u64>, bool, String, Vec<u64>) {
    let numbers = |text: &str| -> Vec<u64> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
    };
    let version = version.trim_start_matches(|c: char| !c.is_ascii_digit());
    let suffix = version.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let stage = suffix.chars().filter(char::is_ascii_alphabetic).collect();
    (numbers(&version[..version.len() - suffix.len()]), suffix.is_empty(), stage, numbers(suffix))
}

impl Tally {
    fn count(&mut self, event: &Event) {
        let details = &event.details;
        if details.session.clone().is_some_and(|session| !self.sessions.insert(session)) {
            return;
        }
        self.events += 1;
        self.was_fatal |= event.kind != CrashKind::Nonfatal;
        if let Some(release) = &details.release {
            *self.versions.entry(release.version.clone()).or_default() += 1;
        }
        if let Some(time) = details.time {
            *self.days.entry(TimeZone::UTC.to_datetime(time).date()).or_default() += 1;
            self.first_seen = Some(self.first_seen.map_or(time, |first| first.min(time)));
            self.last_seen = self.last_seen.max(Some(time));
        }
    }

    fn into_impact(self) -> Impact {
        let mut versions: Vec<Share> =
            self.versions.into_iter().map(|(name, events)| Share { name, events }).collect();
        versions.sort_by_cached_key(|share| version_order(&share.name));
        Impact {
            events: self.events,
            users: None,
            versions,
            days: self.days.into_iter().map(|(day, events)| DailyEvents { day, events }).collect(),
            first_seen: self.first_seen,
            last_seen: self.last_seen,
        }
    }
}

impl Group {
    fn into_crash(self) -> Crash {
        let Self { id, fingerprint, mut sample, mut report, tally } = self;
        for stack in &mut sample.stacks {
            stack.message = stack.message.as_deref().map(scrub::message);
            stack.exception_type = stack.exception_type.as_deref().map(scrub::exception_type);
        }
        // Crashlytics names a download after its session.
        if let Some(session) = sample.details.session.as_deref().filter(|id| id.len() >= 8) {
            report = report.replace(session, "<id>");
        }
        Crash {
            id,
            fingerprint,
            platform: sample.platform,
            kind: match sample.kind {
                CrashKind::Nonfatal if tally.was_fatal => CrashKind::Crash,
                kind => kind,
            },
            exception_type: sample.exception_type().map(str::to_owned),
            message: sample.stacks.last().and_then(|root| root.message.clone()),
            symbolicated: is_symbolicated(&sample.stacks),
            first_app_frame: sample.telling_stack().and_then(|s| s.app_frames().next().cloned()),
            stacks: sample.stacks,
            issue: sample.details.issue,
            release: sample.details.release,
            impact: tally.into_impact(),
            report: Some(scrub::file_name(&report)),
            link: None,
        }
    }
}
