//! Verdicts on made-up counts.

use crashlane_rollout::{Calendar, Evidence, Rates, judge, store_day};
use crashlane_schema::{
    Exposure, Judgement, RolloutDay,
    RolloutVerdict::{self, Advance, Halt, Hold, TooLittleData},
};
use jiff::{ToSpan, civil::Date};
use proptest::{prelude::*, test_runner::RngSeed};

const TODAY: Date = Date::constant(2026, 3, 20);
const CALENDAR: Calendar =
    Calendar { today: TODAY, started: None, staged: Date::constant(2026, 1, 1), days_per_stage: 3 };

/// The release has a tenth of the users, and the previous one a rate of 1%. They end yesterday.
fn days(users: f64, rates: &[f64]) -> Vec<RolloutDay> {
    let side = |of: f64, rate: f64| Exposure { crashed: of * rate / 100.0, of };
    let days = rates.iter().zip(-(rates.len() as i32)..).map(|(rate, back)| RolloutDay {
        day: TODAY + back.days(),
        release: side(users, *rate),
        previous: side(users * 9.0, 1.0),
    });
    days.collect()
}

fn judged(days: Vec<RolloutDay>, calendar: Calendar, gaps: &[&str]) -> Judgement {
    let (rates, gaps) = (Rates::Daily(days), gaps.iter().map(ToString::to_string).collect());
    judge(Evidence { calendar, rates, fixes: &[], new_crashes: &[], gaps })
}

fn verdict(days: Vec<RolloutDay>) -> RolloutVerdict {
    judged(days, CALENDAR, &[]).verdict
}

#[test]
fn a_rollout_is_judged_by_its_rate_its_exposure_and_its_age() {
    for (users, rates, wanted) in [
        (20_000.0, &[1.0, 1.0, 1.0][..], Advance),
        (20_000.0, &[1.0, 1.0], Hold),
        (20_000.0, &[1.35, 1.35, 1.35], Hold),
        (20_000.0, &[2.0, 2.0], Halt),
        (100.0, &[1.0, 1.0, 1.0], TooLittleData),
        (100.0, &[30.0], Halt),
        // Early adopters, however many, and one odd day.
        (5e6, &[1.15; 10], Advance),
        (5e6, &[1.0, 1.0, 1.6, 1.0, 1.0, 1.0, 1.0], Advance),
        // Harm that sets in late.
        (5e6, &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0], Hold),
        (5e6, &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0], Halt),
    ] {
        assert_eq!(verdict(days(users, rates)), wanted, "{users} {rates:?}");
    }
}

#[test]
fn the_same_few_users_halt_no_rollout_by_crashing_every_day() {
    assert_ne!(verdict(days(200.0, &[2.0; 60])), Halt);
    assert_eq!(verdict(days(6_000.0, &[2.0; 2])), Halt);
}

#[test]
fn a_day_that_hits_both_releases_is_not_held_against_the_rollout() {
    let mut days = days(20_000.0, &[1.0; 6]);
    days[0].release = Exposure { crashed: 1.0, of: 100.0 };
    days[3].release.crashed *= 4.0;
    days[3].previous.crashed *= 4.0;
    assert_eq!(verdict(days), Advance);
}

#[test]
fn a_rollout_without_crashes_advances_once_enough_users_have_it() {
    let silent = |users| {
        let mut days = days(users, &[0.0; 3]);
        days.iter_mut().for_each(|day| day.previous.crashed = 0.0);
        verdict(days)
    };
    assert_eq!([500.0, 50_000.0].map(silent), [TooLittleData, Advance]);
}

#[test]
fn a_rate_that_rounds_up_from_nothing_halts_no_rollout() {
    let mut days = days(2e6, &[0.01; 6]);
    days.iter_mut().for_each(|day| day.previous.crashed = 0.0);
    assert_eq!(verdict(days), Advance);
}

#[test]
fn late_or_missing_data_never_advances_a_rollout_and_hides_no_harm() {
    let (good, bad) = (days(20_000.0, &[1.0; 5]), days(20_000.0, &[3.0; 5]));
    let later = Calendar { today: TODAY + 4.days(), ..CALENDAR };
    assert_eq!(judged(good.clone(), later, &[]).verdict, TooLittleData);
    assert_eq!(judged(good.clone(), CALENDAR, &["A file is cut short."]).verdict, TooLittleData);
    assert_eq!(judged(bad.clone(), later, &["A file is cut short."]).verdict, Halt);
    assert_eq!(verdict(Vec::new()), TooLittleData);

    let widened = Calendar { staged: TODAY - 3.days(), ..CALENDAR };
    assert!(judged(good, widened, &[]).reasons[0].ends_with("on 2026-03-17: 2 of 3."));
    let only_testers = Calendar { started: Some(TODAY), ..CALENDAR };
    assert_eq!(judged(bad, only_testers, &[]).verdict, TooLittleData);
}

#[test]
fn a_rollouts_day_is_that_of_los_angeles() {
    let day = |time: &str| store_day(time.parse().unwrap()).to_string();
    assert_eq!(day("2026-01-10T07:30:00Z"), "2026-01-09");
    assert_eq!(day("2026-07-10T07:30:00Z"), "2026-07-10");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_rollouts_bounds_are_numbers_around_its_ratio(
        counts in prop::collection::vec((0..8_i32, 0..=10_u8, 0..8_i32, 0..=10_u8), 1..8),
    ) {
        let side = |size, tenths: u8| {
            let of = 10_f64.powi(size);
            Exposure { crashed: of * (f64::from(tenths) / 10.0).powi(3), of }
        };
        let days = counts.iter().map(|&(a, b, c, d)| RolloutDay { day: TODAY, release: side(a, b), previous: side(c, d) });
        let Judgement { crash_rate, reasons, .. } = judged(days.collect(), CALENDAR, &[]);
        let rates = crash_rate.unwrap();
        let bounds = [Some(rates.at_least), rates.ratio, rates.at_most];
        prop_assert!(bounds.iter().flatten().all(|it| it.is_finite()) && !reasons.is_empty());
        prop_assert!(bounds.iter().flatten().is_sorted(), "{bounds:?}");
    }
}
