//! An exact paired permutation test.
//!
//! If a change does nothing, a crash's original and its repeats are draws from one urn, and any of
//! them could as well have been the original. So the originals' summed score is set against the sum
//! of one draw picked at random from each crash. With one repeat, on outcomes, it is the sign test.

use std::cmp::Ordering;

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
