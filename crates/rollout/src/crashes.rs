//! A source's crashes, sorted by release: the fixed ones, the new ones, and all of them together.

use std::cmp::Reverse;

use crashlane_schema::{
    AppCrashes, Baseline, Crash, CrashKind, Exposure, NewCrash, ReleaseUsage, Rollout, RolloutDay,
    StoreRelease, chance_of_silence, version_order,
};

use crate::Rates;

const MOST_NEW: usize = 10;
/// Shared among all the app's crashes, any of which could look new by chance.
const MOST_CHANCE: f64 = 0.01;
/// Every release has new crashes. One stands out from this share of the release's cases.
const LEAST_SHARE: f64 = 0.1;
const LEAST_CASES: f64 = 3.0;
/// If Play counts this many users' crashes and the source has none, the source is blind.
const BLIND_FROM: f64 = 20.0;

pub struct Counted {
    pub rates: Rates,
    pub gaps: Vec<String>,
}

/// Gives a Play release the version that reports of its builds bear, or else the one in its name.
pub fn name_version(release: &mut StoreRelease, source: Option<&AppCrashes>) {
    let crashes = source.into_iter().flat_map(AppCrashes::all);
    let seen = crashes.flat_map(|it| it.samples.iter().map(|it| &it.release).chain([&it.release]));
    let reported = seen.flatten().find(|it| it.build.as_ref() == Some(&release.id));
    // The console suggests `310 (2.4.1)`.
    let words = release.name.split(|c: char| c.is_whitespace() || "(),".contains(c));
    let mut words = words.map(|word| word.trim_start_matches(['v', 'V']));
    let named = words.find(|it| it.starts_with(|c: char| c.is_ascii_digit()) && it.contains('.'));
    let known = reported.map(|it| it.version.as_str()).or(release.version.as_deref()).or(named);
    release.version = known.map(String::from);
}

/// Fills in the rollout's counts from `source`, and gives the rates to judge it by: `days` where
/// the store has them, and otherwise the source's.
pub fn count_crashes(
    rollout: &mut Rollout,
    source: Option<&AppCrashes>,
    days: Option<Vec<RolloutDay>>,
) -> Counted {
    (rollout.usage, rollout.new_crashes) = (None, Vec::new());
    rollout.fixes.iter_mut().for_each(|fix| (fix.events, fix.events_before) = (None, None));
    let crashed_on_play: f64 =
        days.iter().flatten().rev().take(3).map(|it| it.release.crashed).sum();
    let mut counted =
        Counted { rates: days.map_or(Rates::Unknown, Rates::Daily), gaps: Vec::new() };
    let gaps = &mut counted.gaps;

    let Some((source, census)) = source.and_then(|it| Some((it, it.census.as_ref()?))) else {
        gaps.push("The crash source was not read, so fixed and new crashes are unknown.".into());
        return counted;
    };
    let Some(previous) = &rollout.previous else {
        gaps.push("There is no earlier release to compare it with.".into());
        return counted;
    };
    let before = previous.version.as_deref();
    let versions = rollout.release.version.as_deref().zip(before);
    let Some((version, before)) = versions.filter(|(version, before)| version != before) else {
        gaps.push(
            "The crash source cannot tell this release from the previous one; put each one's own \
             version in its name."
                .into(),
        );
        return counted;
    };
    if let Some(gap) = &census.gap {
        gaps.push(format!("The source was not read in full: {}.", gap.trim_end_matches('.')));
    }
    let used = |version: &str| census.versions.get(version).copied().unwrap_or(0);
    let usage =
        ReleaseUsage { baseline: census.baseline, release: used(version), previous: used(before) };
    rollout.usage = Some(usage);
    let has_sessions = census.baseline == Baseline::Sessions;
    if usage.release == 0 && (has_sessions || crashed_on_play >= BLIND_FROM) {
        gaps.push(format!("The crash source shows nothing of version {version}."));
    }

    for fix in &mut rollout.fixes {
        // Shared-out counts put every bug of an issue in each of its versions.
        let counts = match source.find(&fix.crash) {
            Some(crash) if crash.impact.estimated && events_in(crash, version) > 0 => {
                gaps.push(format!("The source cannot tell crash {} from others.", fix.crash));
                None
            }
            Some(crash) => Some((events_in(crash, version), events_in(crash, before))),
            None if census.sought.contains(&fix.crash) => Some((0, 0)),
            // Only other apps have had it.
            None if fix.library.is_some() => None,
            None => {
                gaps.push(format!("The source could not be asked for crash {}.", fix.crash));
                None
            }
        };
        (fix.events, fix.events_before) = counts.unzip();
    }

    let felt = Vec::from_iter(source.all().filter(|it| it.kind != CrashKind::Nonfatal));
    let all_cases: f64 = felt.iter().map(|it| cases_in(it, version)).sum();
    for crash in felt.iter().filter(|it| is_new_in(it, version)) {
        let (events, cases) = (events_in(crash, version), cases_in(crash, version));
        let own_use = usage.release.saturating_sub(if has_sessions { 0 } else { events });
        let chance = chance_of_silence(cases as u64, own_use, usage.previous);
        rollout.new_crashes.push(NewCrash {
            crash: crash.id.clone(),
            title: crash.title(),
            events,
            users: crash.impact.users,
            stands_out: cases >= LEAST_CASES.max(LEAST_SHARE * all_cases)
                && chance * felt.len() as f64 <= MOST_CHANCE,
        });
    }
    rollout.new_crashes.sort_by_key(|it| Reverse((it.stands_out, it.events)));
    rollout.new_crashes.truncate(MOST_NEW);

    if matches!(counted.rates, Rates::Unknown) {
        if census.is_out_of_step {
            gaps.push("The source's crashes and sessions end at different times; export both to BigQuery in the same way.".into());
        } else if has_sessions && usage.release > 0 && usage.previous > 0 {
            let side = |version: &str, sessions: u64| {
                let fatal = felt.iter().filter(|it| !it.kind.is_stall());
                let shares = fatal.flat_map(|it| &it.impact.versions);
                let own = shares.filter(|it| it.name == version && it.events > 0);
                // Events would let one user's crash loop halt a release.
                let crashed: u64 = own.map(|it| it.user_days).sum::<Option<_>>()?;
                Some(Exposure { crashed: crashed as f64, of: sessions as f64 })
            };
            match side(version, usage.release).zip(side(before, usage.previous)) {
                Some(both) => counted.rates = Rates::BySession(both),
                None => gaps.push("The source does not say how many users have crashed.".into()),
            }
        } else {
            gaps.push("The source has no sessions of both releases to give a crash rate.".into());
        }
    }
    counted
}

fn events_in(crash: &Crash, version: &str) -> u64 {
    crash.impact.versions.iter().find(|it| it.name == version).map_or(0, |it| it.events)
}

/// Its events there, scaled so that one user's crash loop is one piece of evidence.
fn cases_in(crash: &Crash, version: &str) -> f64 {
    let all = crash.impact.events.max(1);
    events_in(crash, version) as f64 * crash.impact.users.unwrap_or(all).min(all) as f64
        / all as f64
}

fn is_new_in(crash: &Crash, version: &str) -> bool {
    let mut seen_in = crash.impact.versions.iter().filter(|it| it.events > 0);
    events_in(crash, version) > 0
        && seen_in.all(|it| version_order(&it.name) >= version_order(version))
}
