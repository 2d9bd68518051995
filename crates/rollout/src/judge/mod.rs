//! The verdict on a release. It is a function of counts alone.

mod ratio;

use crashlane_schema::{
    CrashRates, Exposure, ExposureUnit, Judgement, NewCrash, RolloutDay, RolloutVerdict,
    ShippedFix, grouped,
};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use self::ratio::{Noise, Ratio, Stratum, threshold};

/// Early adopters may crash this much more, or less, than the rest on the very same code.
const MARGIN: f64 = 1.2;
/// `advance` must rule out a doubled rate, even among early adopters who crash less.
const TOLERATED: f64 = 2.0 / MARGIN;
/// Under this rate, a release is healthy whatever the ratio, which rounding may have made.
const NEGLIGIBLE: f64 = 0.0005;
/// The chances, over a whole rollout, of halting a harmless release by all its days and by its
/// latest ones, and of advancing one that doubles the rate.
const FALSE_HALT: f64 = 0.04;
const FALSE_LATE_HALT: f64 = 0.01;
const FALSE_ADVANCE: f64 = 0.05;
/// Harm that sets in late is looked for in so many days alone.
const LATEST_DAYS: usize = 3;
/// Play is one or two days behind.
const STALE_DAYS: i64 = 4;
const BY_DAY: Noise = Noise { clustering: 1.0, repeats: 0.2, wobble: 0.22 };
/// A source adds up its window's days, in which the same users crash again.
const WINDOW_CLUSTERING: f64 = 2.0;
/// A release that doubles each day has nearly all its sessions in so many days.
const WINDOW_DAYS: usize = 3;
/// A hold costs a day, so one day's jump needs no more than this score.
const JUMP: f64 = 1.645;

pub enum Rates {
    /// Play's, oldest first.
    Daily(Vec<RolloutDay>),
    /// A source's, over its window: in the release's sessions, and in the previous one's.
    BySession((Exposure, Exposure)),
    /// With a gap that says why.
    Unknown,
}

/// The store's days that bear on a release.
#[derive(Clone, Copy)]
pub struct Calendar {
    pub today: Date,
    /// Before it, only testers had the release. None if its start was not seen.
    pub started: Option<Date>,
    /// The day on which the present stage was first seen.
    pub staged: Date,
    pub days_per_stage: usize,
}

pub struct Evidence<'a> {
    pub calendar: Calendar,
    pub rates: Rates,
    pub fixes: &'a [ShippedFix],
    pub new_crashes: &'a [NewCrash],
    /// What could not be read or known, as sentences.
    pub gaps: Vec<String>,
}

/// The day in Los Angeles, by which both stores count.
pub fn store_day(time: Timestamp) -> Date {
    // Spelled out, since a machine may have no time zone database.
    let zone = TimeZone::posix("PST8PDT,M3.2.0,M11.1.0").expect("the rule is valid");
    zone.to_datetime(time).date()
}

/// The first that fits wins:
///
/// 1. **Halt**: the rate is clearly above what early adopters explain.
/// 2. **Hold**: it looks higher, a new crash stands out, or a fixed crash still happens.
/// 3. **Too little data**: there is a gap, or a doubled rate cannot be ruled out.
/// 4. **Hold**: the stage is too young.
/// 5. **Advance**.
pub fn judge(evidence: Evidence<'_>) -> Judgement {
    let Evidence { calendar, rates, fixes, new_crashes, gaps } = evidence;
    let mut found = Findings { gaps, ..Findings::default() };
    let (mut crash_rate, mut days) = (None, Vec::new());
    match rates {
        Rates::Daily(all) => {
            days = all;
            days.retain(|it| {
                it.release.of > 0.0 && it.previous.of > 0.0 && Some(it.day) >= calendar.started
            });
            crash_rate = found.weigh_days(&days, calendar);
        }
        Rates::BySession(both) => {
            let age = calendar.started.map_or(0, |day| days_between(day, calendar.today));
            let look = usize::try_from(age).unwrap_or(0) + 1;
            crash_rate = Some(found.weigh(&[both], ExposureUnit::Sessions, look));
        }
        Rates::Unknown => {}
    }
    for NewCrash { crash, events, .. } in new_crashes.iter().filter(|it| it.stands_out) {
        let events = grouped(*events);
        found.worries.push(format!("Crash {crash} is new in this release, with {events} events."));
    }
    for fix in fixes.iter().filter(|it| it.events > Some(0)) {
        let (crash, events) = (&fix.crash, grouped(fix.events.unwrap_or(0)));
        let outlives = if fix.is_certain { "outlives" } else { "may outlive" };
        found
            .worries
            .push(format!("Crash {crash} {outlives} its fix. Events in this release: {events}."));
    }

    let Findings { harms, worries, gaps, waits, comforts } = found;
    let ranked = [
        (RolloutVerdict::Halt, harms),
        (RolloutVerdict::Hold, worries),
        (RolloutVerdict::TooLittleData, gaps),
        (RolloutVerdict::Hold, waits),
        (RolloutVerdict::Advance, comforts),
    ];
    let first = ranked.iter().find(|(_, reasons)| !reasons.is_empty());
    let verdict = first.map_or(RolloutVerdict::TooLittleData, |(verdict, _)| *verdict);
    let reasons = ranked.into_iter().flat_map(|(_, reasons)| reasons).collect();
    Judgement { verdict, reasons, crash_rate, days }
}

#[derive(Default)]
struct Findings {
    harms: Vec<String>,
    worries: Vec<String>,
    gaps: Vec<String>,
    waits: Vec<String>,
    comforts: Vec<String>,
}

impl Findings {
    fn weigh_days(&mut self, days: &[RolloutDay], calendar: Calendar) -> Option<CrashRates> {
        let Some(last) = days.last() else {
            self.gaps.push("Play has no day yet with crash rates of both releases.".to_owned());
            return None;
        };
        if days_between(last.day, calendar.today) > STALE_DAYS {
            self.gaps.push(format!("Play's crash rates of the two releases end on {}.", last.day));
        }
        let strata = Vec::from_iter(days.iter().map(|it| (it.release, it.previous)));
        let rates = self.weigh(&strata, ExposureUnit::UserDays, days.len());

        if let Some(earlier @ 1..) = days.len().checked_sub(LATEST_DAYS)
            && self.harms.is_empty()
            && let latest = Ratio::new(&strata[earlier..], BY_DAY)
            && latest.rate_at_most(threshold(FALSE_ADVANCE, days.len())) >= NEGLIGIBLE
        {
            let least = latest.at_least(threshold(FALSE_LATE_HALT, earlier));
            let lately = format!("In the last {LATEST_DAYS} days, the crash rate was at least");
            let last_day = Ratio::new(&strata[days.len() - 1..], BY_DAY);
            if least > MARGIN {
                self.harms.push(format!("{lately} {least:.2} times the previous release's."));
            } else if last_day.at_least(JUMP) > MARGIN {
                self.worries.push(format!("The crash rate jumped on {}.", last.day));
            }
        }
        let whole = days.iter().filter(|it| it.day > calendar.staged).count();
        if whole < calendar.days_per_stage {
            let Calendar { days_per_stage, staged, .. } = calendar;
            self.waits.push(format!(
                "Whole days of data since this stage was first seen, on {staged}: {whole} of {days_per_stage}."
            ));
        }
        Some(rates)
    }

    fn weigh(&mut self, strata: &[Stratum], unit: ExposureUnit, look: usize) -> CrashRates {
        let release: Exposure = strata.iter().map(|it| it.0).sum();
        let previous: Exposure = strata.iter().map(|it| it.1).sum();
        let noise = match unit {
            ExposureUnit::UserDays => BY_DAY,
            ExposureUnit::Sessions => Noise {
                clustering: WINDOW_CLUSTERING,
                repeats: 0.0,
                wobble: BY_DAY.wobble / (look.min(WINDOW_DAYS) as f64).sqrt(),
            },
        };
        let (ratio, z) = (Ratio::new(strata, noise), threshold(FALSE_ADVANCE, look));
        let (at_least, at_most) = (ratio.at_least(threshold(FALSE_HALT, look)), ratio.at_most(z));

        let times = |ratio: f64| format!("{ratio:.2} times the previous release's");
        let is_bounded = at_most.filter(|most| *most < TOLERATED);
        // A ratio above the margin is no cause for worry while chance alone would often give it.
        let looks_higher = ratio.estimate.filter(|it| *it > MARGIN && ratio.at_least(1.0) > 1.0);
        if ratio.rate_at_most(z) < NEGLIGIBLE {
            self.comforts.push(format!("The crash rate is under {}%.", NEGLIGIBLE * 100.0));
        } else if at_least > MARGIN {
            self.harms.push(format!("The crash rate is at least {}.", times(at_least)));
        } else if let Some(estimate) = looks_higher {
            self.worries.push(format!(
                "The crash rate looks {}, which chance and early adopters may yet explain.",
                times(estimate)
            ));
        } else if let Some(most) = is_bounded {
            self.comforts.push(format!("The crash rate is at most {}.", times(most)));
        } else {
            self.gaps.push(match at_most {
                Some(most) => format!(
                    "The crash rate may be up to {}; advancing needs under {TOLERATED:.2}.",
                    times(most)
                ),
                None => "There are too few crashes and users to compare the releases.".to_owned(),
            });
        }
        CrashRates { unit, release, previous, ratio: ratio.estimate, at_least, at_most }
    }
}

fn days_between(first: Date, last: Date) -> i64 {
    last.duration_since(first).as_hours() / 24
}
