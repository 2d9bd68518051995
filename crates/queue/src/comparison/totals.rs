//! All the cases together, and whether their difference means anything.

use std::cmp::Ordering;

use crashlane_schema::Lane;
use serde::Serialize;

use super::{Case, Outcome, case::Change, chance::Chance, outcome::Shown};

/// Over the cases that have an `after`.
#[derive(Debug, Serialize)]
pub(crate) struct Totals {
    pub wins: usize,
    pub losses: usize,
    pub ties: usize,
    /// The most that any case has.
    pub repeats: usize,
    /// Cases whose repeats disagree. Null without repeats.
    pub noisy: Option<usize>,
    pub reproduced: Total,
    pub proven: Total,
    pub candidates: Total,
    pub requests: Total,
    pub usd: Total,
    pub outcomes: Test,
    pub cost: Test,
}

#[derive(Debug, Serialize)]
pub(crate) struct Total {
    pub before: f64,
    /// The mean over repeats.
    pub after: f64,
    /// The totals of the first repeats, the second repeats and so on lie between these.
    pub least: f64,
    pub most: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Test {
    pub finding: Finding,
    pub p_value: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Finding {
    Better,
    Worse,
    TooSmallToTell,
    Same,
}

impl Totals {
    pub fn of(cases: &[Case]) -> Self {
        let cases: Vec<_> = cases.iter().filter(|case| case.change.is_some()).collect();
        let that = |change| cases.iter().filter(|case| case.change == Some(change)).count();
        let repeats = cases.iter().map(|case| case.after.len()).max().unwrap_or(0);
        let total = |amount: fn(&Outcome) -> f64| Total::of(&cases, repeats, amount);
        let (shown, usd) = (draws(&cases, |each| each.shown), draws(&cases, |each| each.usd));
        Self {
            wins: that(Change::Win),
            losses: that(Change::Loss),
            ties: that(Change::Tie),
            repeats,
            noisy: (repeats > 1).then(|| cases.iter().filter(|case| case.is_noisy()).count()),
            reproduced: total(|each| (each.shown >= Shown::Reproduction).into()),
            proven: total(|each| each.is_proven().into()),
            candidates: total(|each| (each.lane == Some(Lane::AutoApproveCandidate)).into()),
            requests: total(|each| each.requests as f64),
            usd: total(|each| each.usd),
            outcomes: Test::new(&shown, Chance::of_ranks(&shown), Ordering::Greater),
            cost: Test::new(&usd, Chance::of_amounts(&usd), Ordering::Less),
        }
    }

    pub fn compared(&self) -> usize {
        self.wins + self.losses + self.ties
    }
}

impl Total {
    fn of(cases: &[&Case], repeats: usize, amount: fn(&Outcome) -> f64) -> Self {
        let mut rounds = vec![0.0; repeats.max(1)];
        let (mut before, mut after) = (0.0, 0.0);
        for case in cases {
            let mean = case.mean(amount);
            before += amount(&case.before);
            after += mean;
            for (repeat, round) in rounds.iter_mut().enumerate() {
                // A case that is short of repeats must not make the later rounds look smaller.
                *round += case.after.get(repeat).map_or(mean, amount);
            }
        }
        rounds.sort_by(f64::total_cmp);
        Self { before, after, least: rounds[0], most: rounds[rounds.len() - 1] }
    }
}

impl Case {
    /// Over its repeats.
    pub(super) fn mean(&self, amount: fn(&Outcome) -> f64) -> f64 {
        self.after.iter().map(amount).sum::<f64>() / self.after.len() as f64
    }
}

impl Test {
    fn new<T: PartialEq>(crashes: &[Vec<T>], chance: Chance, better: Ordering) -> Self {
        let is_same = crashes.iter().all(|draws| draws.iter().all(|draw| *draw == draws[0]));
        let finding = match chance.direction == better {
            _ if is_same => Finding::Same,
            _ if !chance.is_telling() => Finding::TooSmallToTell,
            true => Finding::Better,
            false => Finding::Worse,
        };
        Self { finding, p_value: chance.p_value }
    }
}

/// For each case, the original's and then each repeat's.
fn draws<T>(cases: &[&Case], of: fn(&Outcome) -> T) -> Vec<Vec<T>> {
    let draws = |case: &&Case| [&case.before].into_iter().chain(&case.after).map(of).collect();
    cases.iter().map(draws).collect()
}
