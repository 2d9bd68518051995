//! Groups events into crashes. Each group holds counts and a few samples, however many events it has.

use std::collections::{BTreeSet, HashMap};

use crashlane_schema::{Baseline, Crash, CrashId, CrashKind, release_order};

use crate::{
    Allow,
    event::Event,
    ownership::is_symbolicated,
    redact,
    tally::{Spread, Tally},
};

pub const MOST_SAMPLES: usize = 4;

#[derive(Default)]
pub struct Groups {
    groups: Vec<Group>,
    places: HashMap<String, usize>,
}

/// Where a bug is among the [`Groups`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GroupId(usize);

pub struct Group {
    pub fingerprint: String,
    pub issues: BTreeSet<String>,
    /// Where it is a library's, the ids that its events would have in the app.
    pub own_ids: BTreeSet<CrashId>,
    /// The best first. Never empty.
    pub samples: Vec<Event>,
    /// The file that the best came from.
    pub report: Option<String>,
    pub was_fatal: bool,
    pub tally: Tally,
}

impl Groups {
    /// Adds `event` as a sample of its bug, and `tally` to that bug's counts.
    pub fn add(
        &mut self,
        fingerprint: String,
        event: Event,
        tally: Tally,
        report: Option<&str>,
    ) -> GroupId {
        let place = *self.places.entry(fingerprint).or_insert_with_key(|fingerprint| {
            let (fingerprint, issues, samples) = (fingerprint.clone(), BTreeSet::new(), Vec::new());
            self.groups.push(Group {
                fingerprint,
                issues,
                own_ids: BTreeSet::new(),
                samples,
                report: None,
                was_fatal: false,
                tally: Tally::default(),
            });
            self.groups.len() - 1
        });
        let group = &mut self.groups[place];
        group.tally.merge(tally);
        group.was_fatal |= event.kind != CrashKind::Nonfatal;
        group.issues.extend(event.details.issue.clone());
        group.own_ids.extend(event.details.library.iter().flat_map(|it| it.own_ids.clone()));

        if group.samples.first().is_none_or(|best| merit(&event) > merit(best)) {
            group.samples.retain(|sample| !is_alike(sample, &event));
            group.samples.insert(0, event);
            group.samples.truncate(MOST_SAMPLES);
            group.report = report.map(String::from);
        } else if group.samples.len() < MOST_SAMPLES
            && !group.samples.iter().any(|sample| is_alike(sample, &event))
        {
            group.samples.push(event);
        }
        GroupId(place)
    }

    pub fn get_mut(&mut self, id: GroupId) -> &mut Group {
        &mut self.groups[id.0]
    }

    /// Of all their events together.
    pub fn spread(&self) -> Spread {
        let mut all = Spread::default();
        self.groups.iter().for_each(|group| all.merge(&group.tally.spread));
        all
    }

    /// `app` is the whole app's spread, if the source knows better than the sum of its crashes.
    pub fn into_crashes(self, app: Option<(Baseline, Spread)>, allow: &Allow) -> Vec<Crash> {
        // A lone crash is no baseline for itself.
        let app =
            app.or_else(|| (self.groups.len() > 1).then(|| (Baseline::Events, self.spread())));
        let app = app.as_ref().map(|(baseline, spread)| (*baseline, spread));
        self.groups.into_iter().filter_map(|group| redact::crash(group, app, allow)).collect()
    }
}

/// The newest release's lines are the closest to today's code. Among its events, the best sample
/// is whole and recent.
fn merit(event: &Event) -> impl Ord + use<> {
    let release = event.details.release.as_ref().map(release_order);
    (release, is_symbolicated(&event.stacks), event.stacks.len(), event.details.time)
}

/// Whether the second would show a reader nothing new.
fn is_alike(a: &Event, b: &Event) -> bool {
    let message = |event: &Event| event.stacks.last().map(|root| root.message.clone());
    let (ours, theirs) = (&a.details, &b.details);
    (&ours.release, &ours.device, &ours.system) == (&theirs.release, &theirs.device, &theirs.system)
        && message(a) == message(b)
        && a.app_frames().eq(b.app_frames())
}
