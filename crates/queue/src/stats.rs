//! How well crashlane has done: rates, times and costs over all that is stored.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use crashlane_schema::{
    AppName, ClassName, CrashKey, EffectKind, EventKind, Fate, ModelUse, ProposalStatus,
    ReproStatus,
};
use crashlane_store::{AttemptRecord, FirstSighting, ProposalRecord, Store};
use jiff::Timestamp;
use serde::Serialize;

use crate::wording::model_uses;

/// Stands for the prompt version of a fix that no model was asked about.
const NO_PROMPTS: &str = "none";

/// What each figure counts, by its name in the JSON.
pub(crate) const MEANINGS: &[(&str, &str)] = &[
    (
        "reproduction",
        "Of the crashes that a model tried to write a test for, those whose last try crashed as \
         production did, on the target or on the release. Flaky tests and proxies are misses.",
    ),
    ("acceptance", "Of the proposals that were merged or rejected, those merged, edited or not."),
    (
        "time_to_pull_request",
        "The median from the run that first saw or reopened a crash to its proposal: the wait \
         between runs, and the time that the model and the tests took.",
    ),
    (
        "usd_per_merged_fix",
        "All spending at the configured prices, failed attempts included, over the merged fixes. \
         Replies played from recordings cost nothing.",
    ),
    (
        "fates",
        "A proposal counts once, however often it was refreshed or repaired, and under one app if \
         several share it. One that this database found on the forge, and did not make, is left out.",
    ),
    ("effects", "Of the merged fixes that a release holds."),
];

/// Its JSON is the output of `crashlane stats --json`.
#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub total: Figures,
    pub by_app: BTreeMap<AppName, Figures>,
    pub by_class: BTreeMap<ClassName, Figures>,
    pub by_prompt_version: BTreeMap<String, Figures>,
    pub meanings: BTreeMap<&'static str, &'static str>,
}

#[derive(Debug, Default, Serialize)]
pub struct Figures {
    pub reproduction: Rate,
    /// How many of those tries were played from recordings.
    pub recorded: usize,
    pub acceptance: Rate,
    pub time_to_pull_request: Median,
    pub usd: f64,
    pub usd_per_merged_fix: Option<f64>,
    pub proposals: usize,
    pub fates: BTreeMap<Fate, usize>,
    pub effects: BTreeMap<EffectKind, usize>,
}

#[derive(Debug, Default, Serialize)]
pub struct Rate {
    pub count: usize,
    pub of: usize,
    /// From 0 to 1. Null when `of` is 0.
    pub rate: Option<f64>,
}

#[derive(Debug, Default, Serialize)]
pub struct Median {
    pub median_seconds: Option<f64>,
    pub of: usize,
    #[serde(skip)]
    seconds: Vec<f64>,
}

/// Adds each fact to every group that it belongs in.
struct Counter {
    stats: Stats,
    sightings: HashMap<CrashKey, FirstSighting>,
}

impl Stats {
    pub fn load(store: &Store) -> Result<Self> {
        Self::read(store).context("cannot read the statistics from the database")
    }

    fn read(store: &Store) -> Result<Self> {
        let sightings = store.first_sightings()?.into_iter().map(|it| (it.key.clone(), it));
        let stats = Self { meanings: MEANINGS.iter().copied().collect(), ..Self::default() };
        let mut counter = Counter { stats, sightings: sightings.collect() };
        let attempts = store.attempts()?;
        counter.count_tries(&attempts);
        counter.count_spending(&attempts, store.spending()?);
        counter.count_proposals(&store.proposals(None)?);

        let Self { total, by_app, by_class, by_prompt_version, .. } = &mut counter.stats;
        let groups = by_app.values_mut().chain(by_class.values_mut());
        groups.chain(by_prompt_version.values_mut()).chain([total]).for_each(Figures::conclude);
        Ok(counter.stats)
    }
}

impl Counter {
    fn count_tries(&mut self, attempts: &[AttemptRecord]) {
        // A crash that was tried under two prompt versions counts under each, and once in total.
        let (mut last, mut last_by_version) = (HashMap::new(), HashMap::new());
        for attempt in attempts.iter().filter(|it| it.status != ReproStatus::Skipped) {
            let [Some(used), ..] = &attempt.bills else { continue };
            let crash = (&attempt.key, attempt.recurrence);
            last.insert(crash, (attempt.status, used.recorded));
            last_by_version.insert((crash, &used.prompt_version), (attempt.status, used.recorded));
        }
        let add = |figures: &mut Figures, (status, recorded): (ReproStatus, bool)| {
            let is_shown = matches!(status, ReproStatus::Reproduced | ReproStatus::AlreadyFixed);
            figures.reproduction.add(is_shown);
            figures.recorded += usize::from(recorded);
        };
        for ((key, _), result) in last {
            self.groups(key, None).for_each(|figures| add(figures, result));
        }
        for ((_, version), result) in last_by_version {
            add(self.stats.by_prompt_version.entry(version.clone()).or_default(), result);
        }
    }

    /// The meter also knows of conversations that ended in an error. The bills also know of work
    /// done by an older release or on another machine. Neither overstates, so the larger holds.
    fn count_spending(
        &mut self,
        attempts: &[AttemptRecord],
        metered: Vec<(CrashKey, String, f64)>,
    ) {
        let (mut seen, mut spent) = (HashSet::new(), BTreeMap::<_, f64>::new());
        for AttemptRecord { key, basis, bills, .. } in attempts {
            for (stage, used) in bills.iter().enumerate() {
                let Some(ModelUse { recorded: false, prompt_version, tokens, usd, .. }) = used
                else {
                    continue;
                };
                if seen.insert((key, basis, stage, tokens.output, usd.to_bits())) {
                    *spent.entry((key.clone(), prompt_version.clone())).or_default() += usd;
                }
            }
        }
        for (key, version, usd) in metered {
            let billed = spent.entry((key, version)).or_default();
            *billed = billed.max(usd);
        }
        for ((key, version), usd) in spent {
            self.groups(&key, Some(&version)).for_each(|figures| figures.usd += usd);
        }
    }

    fn count_proposals(&mut self, records: &[ProposalRecord]) {
        let (mut reopened, mut urls) = (HashMap::<CrashKey, Timestamp>::new(), HashSet::new());
        for ProposalRecord { opened, outcome, follow_up, .. } in records {
            let (outcome, key) = (&outcome.body, outcome.body.triage.key());
            let first_seen = || self.sightings.get(&key)?.run.time();
            let start = reopened.get(&key).copied().or_else(first_seen);
            let mut events = follow_up.iter().flat_map(|story| &story.events);
            if let Some(event) = events.find(|event| event.kind == EventKind::Reopened) {
                reopened.insert(key.clone(), event.time);
            }
            let Some(proposal) = &outcome.proposal else { continue };
            if outcome.patch.fix.is_none()
                || proposal.status == ProposalStatus::Shared
                || proposal.url.as_ref().is_some_and(|url| !urls.insert(url))
            {
                continue;
            }

            let fate = match (follow_up, proposal.status) {
                (Some(story), _) => story.fate,
                (None, ProposalStatus::Merged) => Fate::Merged,
                (None, ProposalStatus::Closed) => Fate::Rejected,
                (None, _) => Fate::Draft,
            };
            let effect = follow_up.as_ref().and_then(|story| story.effect.as_ref());
            let work: f64 = model_uses(outcome).map(|used| used.seconds).sum();
            let seconds =
                start.map(|start| opened.duration_since(start).as_secs_f64().max(0.0) + work);
            let version =
                model_uses(outcome).last().map_or(NO_PROMPTS, |used| &used.prompt_version);
            for figures in self.groups(&key, Some(version)) {
                figures.proposals += 1;
                *figures.fates.entry(fate).or_default() += 1;
                if !fate.is_open() {
                    figures.acceptance.add(fate.is_merged());
                }
                if let Some(effect) = effect {
                    *figures.effects.entry(effect.kind).or_default() += 1;
                }
                figures.time_to_pull_request.seconds.extend(seconds);
            }
        }
    }

    fn groups(
        &mut self,
        key: &CrashKey,
        version: Option<&str>,
    ) -> impl Iterator<Item = &mut Figures> {
        let Stats { total, by_app, by_class, by_prompt_version, .. } = &mut self.stats;
        let class =
            self.sightings.get(key).map_or_else(ClassName::unclassified, |it| it.class.clone());
        let groups =
            [total, by_app.entry(key.app.clone()).or_default(), by_class.entry(class).or_default()];
        groups
            .into_iter()
            .chain(version.map(|it| by_prompt_version.entry(it.to_owned()).or_default()))
    }
}

impl Figures {
    fn conclude(&mut self) {
        let merged = self.acceptance.count;
        self.usd_per_merged_fix = (merged > 0).then(|| self.usd / merged as f64);
        let Median { median_seconds, of, seconds } = &mut self.time_to_pull_request;
        seconds.sort_by(f64::total_cmp);
        *of = seconds.len();
        *median_seconds = (*of > 0).then(|| seconds[(*of - 1) / 2].midpoint(seconds[*of / 2]));
        for &fate in Fate::ALL {
            self.fates.entry(fate).or_default();
        }
        for &kind in EffectKind::ALL {
            self.effects.entry(kind).or_default();
        }
    }
}

impl Rate {
    fn add(&mut self, is_hit: bool) {
        self.count += usize::from(is_hit);
        self.of += 1;
        self.rate = Some(self.count as f64 / self.of as f64);
    }
}
