//! What a merged fix did to its crash. git says which releases hold the fix, the source's counts are
//! sorted by that, and `rule` gives the verdict.

mod change;
mod rule;
mod successor;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use crashlane_schema::{
    AppCrashes, AppName, Baseline, Census, CommitId, Crash, CrashId, CrashKind, Effect, EffectKind,
    FollowUp, Proposed, Release, Sample, version_order,
};
use jiff::Timestamp;

pub(crate) use self::change::Change;
use self::{
    rule::{Counts, Side, amount, verdict},
    successor::Vicinity,
};
use crate::{
    Code, EarlierFix, Settings,
    cache::remembered,
    earlier_fix::Traces,
    release::{Clues, Releases},
};

/// Besides the versions in use, so many of the newest tags are searched for the fix.
const MOST_TAGS: usize = 10;

/// Judges one app's merged fixes by one reading of its source.
pub struct Effects<'a> {
    code: &'a Code,
    releases: Releases<'a>,
    now: &'a AppCrashes,
    /// For a library: the commit of each version that the app is known to ship.
    in_app: Option<HashMap<String, CommitId>>,
}

pub struct Measured {
    pub effect: Effect,
    /// The crash with a stack from a release that holds the fix, if there is one.
    pub returned: Option<Crash>,
}

/// Whether a release holds a fix.
#[derive(Clone, Copy, PartialEq)]
pub enum Holding {
    Yes,
    /// The version's likeliest build has the fix, and another lacks it.
    Probably,
    No,
    /// git does not know the version.
    Unknown,
}

/// Which versions hold one fix.
struct Versions(HashMap<String, Holding>);

impl<'a> Effects<'a> {
    pub fn new(app: &AppName, settings: &Settings, code: &'a Code, now: &'a AppCrashes) -> Self {
        Self {
            code,
            releases: Releases::new(app, settings.tag_pattern.clone(), code),
            now,
            in_app: None,
        }
    }

    /// For a library's fix in one app. `now` has the library's versions in place of the app's.
    pub fn of_library(
        library: &AppName,
        code: &'a Code,
        now: &'a AppCrashes,
        commits: HashMap<String, CommitId>,
    ) -> Self {
        Self { in_app: Some(commits), ..Self::new(library, &Settings::default(), code, now) }
    }

    /// None until a release holds the fix. `then` is the reading that led to the proposal, which
    /// still has the old rate when the old releases have left the window.
    pub fn measure(
        &mut self,
        outcome: &Proposed,
        story: &FollowUp,
        then: Option<&AppCrashes>,
    ) -> Result<Option<Measured>> {
        let Some(fix) = EarlierFix::of(outcome, Some(story)) else { return Ok(None) };
        let (repo, now, id) = (self.code.files.repo(), self.now, &outcome.triage.crash.id);
        let Some(census) = &now.census else { return Ok(None) };
        let (undated, paths) = clues_of(outcome);
        let (clues, traces) = (Clues { crash: &undated, paths }, fix.traces(repo)?);

        let crash = now.find(id);
        let returned = match crash {
            Some(crash) => self.seen_with_fix(crash, &clues, &traces)?,
            None => None,
        };
        let readings = [Some(now), then].into_iter().flatten();
        let versions = self.versions(readings.flat_map(versions_of).collect(), &clues, &traces)?;
        let seen_in = returned.as_ref().map(|crash| {
            crash.release.as_ref().map_or("an unnamed build", |release| &release.version)
        });
        let Some(release) = versions.first_fixed().or(seen_in).map(String::from) else {
            return Ok(None);
        };

        let mut after = versions.side(now, id, |_, holding| holding.is_fixed());
        // Shared-out counts put every bug of an issue in each of its versions.
        let exact = crash.filter(|crash| !crash.impact.estimated);
        let certain = exact.map_or(0, |crash| versions.events(crash, |it| it == Holding::Yes));
        after.events = if returned.is_some() { after.events.max(1) } else { certain };
        let comparable = then.filter(|then| {
            then.census
                .as_ref()
                .is_some_and(|it| it.baseline == census.baseline && it.gap.is_none())
        });
        let olds = comparable.into_iter().chain([now]).map(|it| versions.before(it, id));
        let (before, users) = olds.max_by_key(|(side, _)| side.events).unwrap_or_default();
        let vicinity = Vicinity::of(outcome, &fix.change, repo)?;
        // A proposal that was found after a lost database may have shipped before `then`.
        let unfixed = then.filter(|_| outcome.patch.fix.is_some());
        let successors = now.all().filter(|other| {
            other.id != *id
                && (other.kind != CrashKind::Nonfatal || undated.kind == CrashKind::Nonfatal)
                && unfixed.is_none_or(|then| then.find(&other.id).is_none())
                && versions.is_new(other, census, story.ended)
                && vicinity.holds(other)
        });
        let successor =
            successors.map(|it| (it.id.clone(), it.impact.events)).max_by_key(|it| it.1);
        let doubt = versions.doubt(now, census, &outcome.triage.crash);

        let counts = Counts { baseline: census.baseline, before, users, after, successor, doubt };
        let (kind, reason) = verdict(&counts);
        let moved_to = counts.successor.filter(|_| kind == EffectKind::Moved).map(|(id, _)| id);
        Ok(Some(Measured { effect: Effect { kind, release, reason, moved_to }, returned }))
    }

    pub fn holds(
        &mut self,
        outcome: &Proposed,
        story: Option<&FollowUp>,
        release: &Release,
    ) -> Result<Holding> {
        let Some(fix) = EarlierFix::of(outcome, story) else { return Ok(Holding::No) };
        let (undated, paths) = clues_of(outcome);
        let traces = fix.traces(self.code.files.repo())?;
        self.holding(release, &Clues { crash: &undated, paths }, &traces)
    }

    fn versions(
        &mut self,
        mut names: BTreeSet<String>,
        clues: &Clues<'_>,
        traces: &Traces<'_>,
    ) -> Result<Versions> {
        // A library's release reaches nobody until an app has it.
        if self.in_app.is_none() {
            names.extend(self.releases.newest_tagged(clues.crash.platform, MOST_TAGS)?);
        }
        let mut versions = HashMap::new();
        for version in names {
            let release = Release { version, build: None };
            let holding = self.holding(&release, clues, traces)?;
            versions.insert(release.version, holding);
        }
        let mut versions = Versions(versions);
        // Old releases are often untagged, and one before the first with the fix cannot hold it.
        let first = versions.first_fixed().map(version_order);
        for (version, holding) in &mut versions.0 {
            if *holding == Holding::Unknown
                && Some(version_order(version).0) < first.clone().map(|it| it.0)
            {
                *holding = Holding::No;
            }
        }
        Ok(versions)
    }

    fn holding(
        &mut self,
        release: &Release,
        clues: &Clues<'_>,
        fix: &Traces<'_>,
    ) -> Result<Holding> {
        let builds = match &self.in_app {
            Some(commits) => Vec::from_iter(commits.get(&release.version).cloned()),
            None => self.releases.candidates(release, clues)?,
        };
        let Some((likeliest, others)) = builds.split_first() else { return Ok(Holding::Unknown) };
        if !fix.is_in(likeliest)? {
            return Ok(Holding::No);
        }
        for other in others {
            if !fix.is_in(other)? {
                return Ok(Holding::Probably);
            }
        }
        Ok(Holding::Yes)
    }

    /// The crash as the first of its samples shows it whose build is sure to hold the fix.
    fn seen_with_fix(
        &mut self,
        crash: &Crash,
        clues: &Clues<'_>,
        fix: &Traces<'_>,
    ) -> Result<Option<Crash>> {
        if crash.impact.events == 0 {
            return Ok(None);
        }
        let (repo, mut known) = (self.code.files.repo(), HashMap::new());
        let stamp =
            crash.revision.as_ref().map(|it| repo.resolve(it.as_str())).transpose()?.flatten();
        if let Some(stamp) = &stamp {
            if fix.is_in(stamp)? {
                return Ok(Some(crash.clone()));
            }
            known.extend(crash.release.clone().map(|release| (release, Holding::No)));
        }
        let mut holds = |release: &Option<Release>| {
            let Some(release) = release else { return anyhow::Ok(false) };
            let look = || self.holding(release, clues, fix);
            Ok(*remembered(&mut known, release.clone(), look)? == Holding::Yes)
        };
        if holds(&crash.release)? {
            return Ok(Some(crash.clone()));
        }
        for sample in &crash.samples {
            if holds(&sample.release)? {
                return Ok(Some(as_in(sample, crash.clone())));
            }
        }
        Ok(None)
    }
}

impl Holding {
    fn is_fixed(self) -> bool {
        matches!(self, Self::Yes | Self::Probably)
    }
}

impl Versions {
    fn of(&self, version: &str) -> Holding {
        self.0.get(version).copied().unwrap_or(Holding::Unknown)
    }

    fn first_fixed(&self) -> Option<&str> {
        let fixed = self.0.iter().filter(|(_, holding)| holding.is_fixed());
        fixed.map(|(version, _)| version.as_str()).min_by_key(|&it| (version_order(it), it))
    }

    fn events(&self, crash: &Crash, is_wanted: impl Fn(Holding) -> bool) -> u64 {
        let shares = crash.impact.versions.iter().filter(|share| is_wanted(self.of(&share.name)));
        shares.map(|share| share.events).fold(0, u64::saturating_add)
    }

    fn side(
        &self,
        app: &AppCrashes,
        id: &CrashId,
        is_wanted: impl Fn(&str, Holding) -> bool,
    ) -> Side {
        let is_wanted = |version: &str| is_wanted(version, self.of(version));
        let shares = app.find(id).into_iter().flat_map(|crash| &crash.impact.versions);
        let events = shares.filter(|it| is_wanted(&it.name)).map(|it| it.events);
        let events = events.fold(0, u64::saturating_add);
        let Some(census) = &app.census else { return Side { events, usage: 0 } };
        let all = census.versions.iter().filter(|(version, _)| is_wanted(version));
        let all = all.map(|(_, &count)| count).fold(0, u64::saturating_add);
        let own = if census.baseline == Baseline::Events { events } else { 0 };
        Side { events, usage: all.saturating_sub(own) }
    }

    /// With its users. Releases from before the crash began say nothing of its rate.
    fn before(&self, app: &AppCrashes, id: &CrashId) -> (Side, Option<u64>) {
        let impact = app.find(id).map(|crash| &crash.impact);
        let first = impact.and_then(|it| it.versions.first()).map(|it| version_order(&it.name));
        let is_old = |version: &str, holding| {
            holding == Holding::No && Some(version_order(version)) >= first
        };
        (self.side(app, id, is_old), impact.and_then(|impact| impact.users))
    }

    /// Whether only the releases with the fix have ever had this crash.
    fn is_new(&self, crash: &Crash, census: &Census, merged: Option<Timestamp>) -> bool {
        let impact = &crash.impact;
        let is_all_counted = impact.first_seen.is_none_or(|seen| {
            census.since.is_none_or(|since| seen >= since) || merged.is_some_and(|it| seen >= it)
        });
        is_all_counted
            && impact.events > 0
            && self.events(crash, Holding::is_fixed) >= impact.events
    }

    /// Why the crash that was `proposed` may be happening in the fixed releases unseen.
    fn doubt(&self, app: &AppCrashes, census: &Census, proposed: &Crash) -> Option<String> {
        if let Some(gap) = &census.gap {
            return Some(format!(
                "The source was not read in full: {}.",
                gap.trim_end_matches('.')
            ));
        }
        if !census.sought.contains(&proposed.id) {
            return Some("The source could not be asked for this crash's own issues.".to_owned());
        }
        if let Some(other) = app.all().find(|other| is_recounted(other, proposed)) {
            return Some(format!(
                "Its events are now counted under {}, as the app's mode or libraries have changed.",
                other.id
            ));
        }
        let unplaced = |crash: &Crash| {
            crash.impact.events.saturating_sub(self.events(crash, |it| it == Holding::No))
        };
        // With no window, the reports that the fix was made from are still counted.
        let earlier = if census.since.is_none() { unplaced(proposed) } else { 0 };
        if let count @ 1.. = app.find(&proposed.id).map_or(0, unplaced).saturating_sub(earlier) {
            let events = amount(count, "event", "events");
            return Some(format!("It has {events} from builds that may or may not hold the fix."));
        }
        let could_be_it = |other: &&Crash| {
            let name = other.exception_type.as_deref().and_then(|name| name.rsplit('.').next());
            let is_obfuscated = name.is_some_and(|name| name.len() <= 3);
            !other.symbolicated
                && other.kind == proposed.kind
                && (other.exception_type == proposed.exception_type || is_obfuscated)
                && self.events(other, Holding::is_fixed) > 0
        };
        let masked = app.all().find(could_be_it)?;
        Some(format!("{} lacks symbols, and could be the same crash.", masked.id))
    }
}

/// Whether `other` has the events of `proposed`, which was the app's and is now a library's, or the
/// other way round.
fn is_recounted(other: &Crash, proposed: &Crash) -> bool {
    let was = |crash: &Crash, id| crash.library.as_ref().is_some_and(|it| it.own_ids.contains(id));
    other.id != proposed.id
        && ((proposed.library.is_none() && was(other, &proposed.id))
            || (other.library.is_none() && was(proposed, &other.id)))
}

/// The crash and its files. Its dates would rule out every release that was made since.
fn clues_of(outcome: &Proposed) -> (Crash, Vec<String>) {
    let undated = Crash { impact: Default::default(), ..outcome.triage.crash.clone() };
    (undated, outcome.triage.on_stack().map(|place| place.path.clone()).collect())
}

fn versions_of(app: &AppCrashes) -> impl Iterator<Item = String> {
    let shares = app.all().flat_map(|crash| &crash.impact.versions).map(|share| &share.name);
    app.census.iter().flat_map(|census| census.versions.keys()).chain(shares).cloned()
}

/// The newest release need not hold the fix, as when it went out in a hotfix. Of its other samples
/// a crash keeps only the app's frames.
fn as_in(sample: &Sample, mut crash: Crash) -> Crash {
    let own = crash.app_stack().cloned().unwrap_or_default();
    let frames = match sample.app_frames.as_slice() {
        [] => own.app_frames().cloned().collect(),
        frames => frames.to_vec(),
    };
    crash.first_app_frame = frames.first().cloned();
    crash.top_frames.clone_from(&frames);
    crash.stacks = vec![crashlane_schema::Stack {
        exception_type: crash.exception_type.clone(),
        message: sample.message.clone(),
        frames,
        ..Default::default()
    }];
    Crash {
        message: sample.message.clone(),
        release: sample.release.clone(),
        samples: vec![Sample { app_frames: Vec::new(), ..sample.clone() }],
        lock_holder: None,
        revision: None,
        report: None,
        ..crash
    }
}
