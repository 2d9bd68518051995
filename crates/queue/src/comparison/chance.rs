//! An exact paired permutation test.
//!
//! If a change does nothing, a crash's original and its repeats are draws from one urn, and any of
//! them could as well have been the original. So the originals' summed score is set against the sum
//! of one draw picked at random from each crash. With one repeat, on outcomes, it is the sign test.

use std::cmp::Ordering;

/// How often a change that does nothing may be taken for one that does.
const FALSE_ALARMS: f64 = 0.05;
/// Sums this unlikely are dropped, so that the work does not grow with the square of the crashes.
const NEGLIGIBLE: f64 = 1e-18;
/// Amounts are rounded to this many steps across the noise of their total.
const STEPS: f64 = 500.0;

pub(super) struct Chance {
    /// How the repeats stand to the originals.
    pub direction: Ordering,
    /// Two-sided.
    pub p_value: f64,
}

impl Chance {
    pub fn is_telling(&self) -> bool {
        self.p_value <= FALSE_ALARMS
    }

    /// For draws that can only be ranked. Each crash's first is its original.
    pub fn of_ranks<T: Ord>(crashes: &[Vec<T>]) -> Self {
        let ranks = |draws: &Vec<T>| {
            // Two points for each draw that it beats, and one for each that it ties.
            let points =
                |draw: &T, other: &T| usize::from(draw > other) + usize::from(draw >= other);
            draws.iter().map(|draw| draws.iter().map(|other| points(draw, other)).sum()).collect()
        };
        Self::of_scores(crashes.iter().map(ranks))
    }

    /// For draws that add up, so that a large difference weighs more than a small one.
    pub fn of_amounts(crashes: &[Vec<f64>]) -> Self {
        let least = |draws: &[f64]| draws.iter().copied().fold(f64::INFINITY, f64::min);
        let spread = |draws: &[f64]| draws.iter().copied().fold(0.0, f64::max) - least(draws);
        let noise = crashes.iter().map(|draws| spread(draws).powi(2)).sum::<f64>().sqrt();
        // A millionth of a cent is rounding, not a difference.
        let step = (noise / STEPS).max(1e-8);
        Self::of_scores(crashes.iter().map(|draws| {
            let least = least(draws);
            draws.iter().map(|draw| ((draw - least) / step).round() as usize).collect()
        }))
    }

    fn of_scores(crashes: impl Iterator<Item = Vec<usize>>) -> Self {
        // `odds[i]` is the chance that the picks so far sum to `lowest + i`.
        let (mut odds, mut lowest, mut observed) = (vec![1.0], 0, 0);
        for scores in crashes.filter(|scores| scores.iter().any(|score| *score != scores[0])) {
            observed += scores[0];
            let mut next = vec![0.0; odds.len() + scores.iter().max().unwrap_or(&0)];
            let share = 1.0 / scores.len() as f64;
            for &score in &scores {
                next[score..].iter_mut().zip(&odds).for_each(|(sum, odds)| *sum += odds * share);
            }
            let start = next.iter().position(|odds| *odds > NEGLIGIBLE).unwrap_or(0);
            let end = next.iter().rposition(|odds| *odds > NEGLIGIBLE).unwrap_or(0);
            (odds, lowest) = (next[start..=end].to_vec(), lowest + start);
        }
        let tail = |beyond: Ordering| {
            let sums = (lowest..).zip(&odds).filter(|(sum, _)| sum.cmp(&observed) != beyond);
            sums.fold(0.0, |tail, (_, odds)| tail + odds)
        };
        let (as_high, as_low): (f64, f64) = (tail(Ordering::Less), tail(Ordering::Greater));
        Self {
            direction: as_high.total_cmp(&as_low),
            p_value: (2.0 * as_high.min(as_low)).min(1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::RngExt,
        test_runner::{RngAlgorithm, TestRng},
    };

    use super::*;

    /// The shares of simulated replays that find a difference in outcomes and in cost. Each crash
    /// has its own chance of a proof and its own price, and a bill varies fourfold. The change
    /// takes `harm` of each chance and of each bill.
    fn found(replays: u32, crashes: usize, repeats: usize, harm: f64) -> [f64; 2] {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::XorShift);
        let mut unit = || random.random::<f64>();
        let mut found = [0.0; 2];
        for _ in 0..replays {
            let (mut proofs, mut bills) = (Vec::new(), Vec::new());
            for _ in 0..crashes {
                // Lopsided, which a vote among the repeats would mistake for a difference.
                let (chance, price) = (unit().powf(1.0 / 3.0), 0.1 * 10_f64.powf(unit()));
                let kept = (0..=repeats).map(|draw| if draw == 0 { 1.0 } else { 1.0 - harm });
                proofs.push(kept.clone().map(|kept| unit() < chance * kept).collect());
                bills.push(kept.map(|kept| price * kept * 4_f64.powf(unit())).collect());
            }
            let tests = [Chance::of_ranks(&proofs), Chance::of_amounts(&bills)];
            for (found, test) in found.iter_mut().zip(tests) {
                *found += f64::from(test.is_telling()) / f64::from(replays);
            }
        }
        found
    }

    #[test]
    fn chance_is_rarely_taken_for_a_difference_and_a_large_one_is_found() {
        // The limit of 5%, and two standard errors of so short a simulation.
        assert!(found(600, 12, 3, 0.0).iter().all(|share| *share < 0.07));
        assert!(found(50, 30, 3, 0.6).iter().all(|share| *share > 0.8));
    }

    #[test]
    #[ignore = "prints the table in docs/comparison.md"]
    fn false_alarms_and_power() {
        for (crashes, repeats) in [(10, 1), (10, 3), (30, 1), (30, 3), (100, 1), (100, 3)] {
            let shares = [0.0, 0.25, 0.5].map(|harm| found(4000, crashes, repeats, harm));
            let cells = |test: usize| shares.map(|share| format!("{:.1}%", 100.0 * share[test]));
            println!("| {crashes} | {repeats} | {} |", [cells(0), cells(1)].concat().join(" | "));
        }
    }
}
