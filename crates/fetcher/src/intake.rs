//! Where every source hands in what it has read.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use crashlane_schema::{
    AppName, Baseline, Census, Crash, CrashId, Failure, InLibrary, Stage, digest,
};
use jiff::Timestamp;

use crate::{
    App, Fetched, Watch,
    event::Event,
    fingerprint::fingerprint,
    group::{GroupId, Groups, MOST_SAMPLES},
    ownership::{Owner, Ownership},
    report::runtime,
    scrub,
    symbols::Symbols,
    tally::{Occurrence, Spread, Tally, hash},
};

pub struct Intake<'a> {
    pub app: &'a App<'a>,
    /// Events before it count towards the trend alone.
    pub window: Option<Timestamp>,
    /// The whole app's spread, if the source has one.
    pub baseline: Option<(Baseline, Spread)>,
    /// Whether its sessions and its crashes end at different times.
    pub is_out_of_step: bool,
    /// A source takes out those whose silence it cannot vouch for.
    pub watches: Vec<Watch>,
    /// Whether the source has refused its credential, or asked to be left alone.
    pub is_halted: bool,
    /// The issues that were read for a watch alone, masked as a crash names them.
    pub side_issues: HashSet<String>,
    /// Why a watched crash could be among what was left unread, although nothing failed.
    pub gap: Option<String>,
    /// Whether a few issues are enough, and soon.
    pub is_sample: bool,
    symbols: Symbols,
    ownership: Ownership<'a>,
    groups: Groups,
    /// Each session's crashes, so that a report saved twice counts once.
    counted: HashSet<(u64, u64)>,
    /// By each library that cannot be read: why not, and the crashes that may be its.
    undecided: BTreeMap<AppName, (String, HashSet<String>)>,
    failures: Vec<Failure>,
}

impl<'a> Intake<'a> {
    pub fn new(app: &'a App<'a>, window: Option<Timestamp>) -> Self {
        Self {
            app,
            window,
            baseline: None,
            is_out_of_step: false,
            watches: Vec::new(),
            is_halted: false,
            side_issues: HashSet::new(),
            gap: None,
            is_sample: false,
            symbols: Symbols::new(app.symbols),
            ownership: Ownership::new(app),
            groups: Groups::default(),
            counted: HashSet::new(),
            undecided: BTreeMap::new(),
            failures: Vec::new(),
        }
    }

    /// One event, from the file `report`.
    pub fn add_event(&mut self, mut event: Event, report: &str) -> Result<()> {
        let fingerprint = self.prepare(&mut event)?;
        let session = event.details.session.as_deref();
        let is_copy = session
            .is_some_and(|session| !self.counted.insert((hash(session), hash(&fingerprint))));
        let tally =
            if is_copy { Tally::default() } else { Tally::of_event(&event.details, self.window) };
        self.groups.add(fingerprint, event, tally, Some(report));
        Ok(())
    }

    /// Events that a source has counted together, with a few of them. If those turn out to be
    /// different bugs, each gets its share of the counts.
    pub fn add_counted(
        &mut self,
        tally: &Tally,
        samples: Vec<Event>,
        report: Option<&str>,
    ) -> Result<()> {
        self.add_weighted(tally, samples.into_iter().map(|event| (event, 1)).collect(), report)
    }

    /// The same, where the source knows how many events each sample stands for.
    pub fn add_weighted(
        &mut self,
        tally: &Tally,
        samples: Vec<(Event, u64)>,
        report: Option<&str>,
    ) -> Result<()> {
        let mut prepared = Vec::new();
        let mut sizes: HashMap<String, u64> = HashMap::new();
        for (mut event, weight) in samples {
            let fingerprint = self.prepare(&mut event)?;
            *sizes.entry(fingerprint.clone()).or_default() += weight;
            prepared.push((fingerprint, event));
        }
        let whole = sizes.values().sum();
        for (fingerprint, event) in prepared {
            let share = sizes.remove(&fingerprint).map(|part| tally.share(part, whole));
            self.groups.add(fingerprint, event, share.unwrap_or_default(), report);
        }
        Ok(())
    }

    /// Finds the event's bug, for a reader that goes on to [`count`](Self::count) many like it.
    pub fn add_sample(&mut self, mut event: Event, report: &str) -> Result<GroupId> {
        let fingerprint = self.prepare(&mut event)?;
        Ok(self.groups.add(fingerprint, event, Tally::default(), Some(report)))
    }

    pub fn lacks_samples(&mut self, bug: GroupId) -> bool {
        self.groups.get_mut(bug).samples.len() < MOST_SAMPLES
    }

    pub fn count(&mut self, bug: GroupId, event: Occurrence<'_>) {
        self.groups.get_mut(bug).tally.count(event, self.window);
    }

    /// Which bug the event would be, for a source that can count whole bugs once it knows them.
    pub fn fingerprint_of(&mut self, event: &Event) -> Result<String> {
        self.prepare(&mut event.clone())
    }

    /// Something that could not be read. `message` must already be free of personal data.
    pub fn fail(&mut self, message: String) {
        self.failures.push(Failure {
            stage: Stage::Fetch,
            app: Some(self.app.name.clone()),
            crash: None,
            message,
        });
    }

    pub fn take_symbol_problems(&mut self) -> Vec<String> {
        self.symbols.take_problems()
    }

    pub fn finish(mut self) -> Fetched {
        for problem in self.take_symbol_problems() {
            self.fail(problem);
        }
        let mut waiting = HashSet::new();
        for (library, (why, crashes)) in std::mem::take(&mut self.undecided) {
            self.fail(format!(
                "the library {library} cannot be read, so the crashes that may be in it wait \
                 ({}); its `prefixes` would tell without its sources: {why}",
                crashes.len()
            ));
            waiting.extend(crashes);
        }
        let mut crashes = self.groups.into_crashes(self.baseline, self.app.allow);
        crashes.retain(|crash| !waiting.contains(&crash.fingerprint));
        Fetched { crashes, failures: self.failures, census: None }
    }

    /// The crashes that reach the thresholds, and what all of them show of the app.
    pub fn finish_with_census(mut self) -> Fetched {
        let (thresholds, since, gap) = (self.app.thresholds, self.window, self.gap.take());
        let sought = Vec::from_iter(self.watches.iter().map(|watch| watch.crash.id.clone()));
        let (side_issues, is_out_of_step) =
            (std::mem::take(&mut self.side_issues), self.is_out_of_step);
        let (baseline, spread) =
            self.baseline.clone().unwrap_or_else(|| (Baseline::Events, self.groups.spread()));
        let mut versions = BTreeMap::new();
        for (version, count) in spread.versions {
            *versions.entry(scrub::label(&version)).or_default() += count;
        }

        let Fetched { crashes, failures, .. } = self.finish();
        let is_on_the_side = |crash: &Crash| {
            !crash.issues.is_empty() && crash.issues.iter().all(|it| side_issues.contains(it))
        };
        let (crashes, mut set_aside): (Vec<_>, Vec<_>) =
            crashes.into_iter().partition(|it| thresholds.admit(it) && !is_on_the_side(it));
        set_aside.retain(|crash| !sought.is_empty() && crash.impact.events > 0);
        let gap = failures.first().map(|failure| failure.message.clone()).or(gap);
        let census = Census { baseline, versions, since, gap, sought, set_aside, is_out_of_step };
        Fetched { crashes, failures, census: Some(census) }
    }

    /// Restores the event's names, marks the app's frames, and gives its fingerprint.
    fn prepare(&mut self, event: &mut Event) -> Result<String> {
        runtime::unwrap(event);
        event.platform = self.app.platform.unwrap_or(event.platform);
        let refusal = self.symbols.apply(event);
        self.ownership.mark(event)?;
        let own = self.app.libraries.map(|_| fingerprint(event)).unwrap_or_default();
        match self.ownership.assign(event)? {
            (Owner::App, _) => {}
            (Owner::Library(name), caller) => {
                let own_ids = vec![CrashId::new(&own)];
                event.details.library = Some(InLibrary { name, own_ids, caller });
            }
            // Taken for the app's, it would get a second fix once the library can be read.
            (Owner::Unknown(library, why), _) => {
                let apart = digest(&(&library, own));
                self.undecided
                    .entry(library)
                    .or_insert((why, HashSet::new()))
                    .1
                    .insert(apart.clone());
                return Ok(apart);
            }
        }
        event.details.missing_symbols = self.symbols.missing(event, refusal);
        Ok(fingerprint(event))
    }
}
