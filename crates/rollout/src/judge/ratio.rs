//! Bounds on the ratio of two crash rates.
//!
//! Within one stratum, such as a day, each crash falls on the release or on the previous one by
//! their exposure and the ratio. So whatever moves both rates together cancels out. The test is
//! the binomial's signed root deviance, with its variance widened by [`Noise`].

use crashlane_schema::Exposure;

/// The ratios that are searched. A bound beyond them is no bound.
const RANGE: (f64, f64) = (1e-3, 1e4);
const HALVINGS: u32 = 22;
/// A wider scatter is a change in the release's rate, which must not hide in its own variance.
const MOST_WOBBLE: f64 = 0.5;
/// Half of a test's chance of error is spent on this many looks, and the rest on all later ones.
const EARLY_LOOKS: f64 = 5.0;

/// The release, and the previous one. Both have some exposure.
pub type Stratum = (Exposure, Exposure);

/// How far the counts stray beyond chance.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The variance of one stratum's count, over its mean.
    pub clustering: f64,
    /// The correlation between one user's crashing in two strata.
    pub repeats: f64,
    /// The least standard deviation of a stratum's own log ratio. A larger one is estimated.
    pub wobble: f64,
}

pub struct Ratio<'a> {
    strata: &'a [Stratum],
    noise: Noise,
    /// Null when the previous release had no crash.
    pub estimate: Option<f64>,
}

impl<'a> Ratio<'a> {
    pub fn new(strata: &'a [Stratum], noise: Noise) -> Self {
        let mut ratio = Self { strata, noise, estimate: None };
        let observed = ratio.observed();
        ratio.estimate =
            solve(|it| ratio.moments(it).map(|(mean, _)| mean).sum::<f64>() > observed);
        // DerSimonian and Laird's estimate of the scatter between strata.
        let (mut scatter, mut weight, mut squares, mut count) = (0.0, 0.0, 0.0, 0.0);
        let moments = ratio.moments(ratio.estimate.unwrap_or(1.0)).zip(strata);
        for ((mean, variance), (release, _)) in moments.filter(|((_, variance), _)| *variance > 0.0)
        {
            scatter += (release.crashed - mean).powi(2) / variance;
            (weight, squares, count) = (weight + variance, squares + variance.powi(2), count + 1.0);
        }
        if count > 1.0 {
            let excess = (scatter - noise.clustering * (count - 1.0)) / (weight - squares / weight);
            ratio.noise.wobble = excess.max(0.0).sqrt().clamp(noise.wobble, MOST_WOBBLE);
        }
        ratio
    }

    pub fn at_least(&self, z: f64) -> f64 {
        match solve(|ratio| self.score(ratio) < z) {
            Some(bound) if bound < 2.0 * RANGE.0 => 0.0,
            bound => bound.unwrap_or(RANGE.1),
        }
    }

    pub fn at_most(&self, z: f64) -> Option<f64> {
        solve(|ratio| self.score(ratio) < -z)
    }

    /// A bound on the release's own rate, for when neither release has crashes to compare.
    pub fn rate_at_most(&self, z: f64) -> f64 {
        let exposure: f64 = self.strata.iter().map(|(release, _)| release.of).sum();
        let strata = self.strata.len() as f64;
        let spread = z * z * (self.noise.clustering + self.noise.repeats * (strata - 1.0));
        (self.observed() + spread + (spread * self.observed()).sqrt()) / exposure
    }

    fn observed(&self) -> f64 {
        self.strata.iter().map(|(release, _)| release.crashed).sum()
    }

    /// The mean and the variance of each stratum's crashes in the release, were `ratio` true.
    fn moments(&self, ratio: f64) -> impl Iterator<Item = (f64, f64)> + use<'a> {
        self.strata.iter().map(move |(release, previous)| {
            let share = ratio * release.of / (ratio * release.of + previous.of);
            let mean = (release.crashed + previous.crashed) * share;
            (mean, mean * (1.0 - share))
        })
    }

    /// By how many standard deviations the release has more crashes than `ratio` would give it.
    fn score(&self, ratio: f64) -> f64 {
        let (mut expected, mut variance, mut roots, mut squares) = (0.0, 0.0, 0.0, 0.0);
        for (mean, own) in self.moments(ratio) {
            (expected, variance) = (expected + mean, variance + own);
            (roots, squares) = (roots + own.sqrt(), squares + own * own);
        }
        if variance <= 0.0 {
            return 0.0;
        }
        let Noise { clustering, repeats, wobble } = self.noise;
        let widening = clustering
            + repeats * (roots * roots / variance - 1.0)
            + wobble * wobble * squares / variance;
        let observed = self.observed();
        let others: f64 = self.strata.iter().map(|(_, previous)| previous.crashed).sum();
        let term = |seen: f64, due: f64| if seen > 0.0 { seen * (seen / due).ln() } else { 0.0 };
        let deviance =
            2.0 * (term(observed, expected) + term(others, observed + others - expected));
        (deviance.max(0.0) / widening).sqrt().copysign(observed - expected)
    }
}

/// The least ratio that `is_past` the one sought.
fn solve(is_past: impl Fn(f64) -> bool) -> Option<f64> {
    let (mut low, mut high) = RANGE;
    if !is_past(high) {
        return None;
    }
    for _ in 0..HALVINGS {
        let middle = (low * high).sqrt();
        *(if is_past(middle) { &mut high } else { &mut low }) = middle;
    }
    Some(high)
}

/// The score that the `look`th day's test needs. The chances of all looks add up to `chance`, so
/// that holds however many there are, and however they depend on each other.
pub fn threshold(chance: f64, look: usize) -> f64 {
    let later = EARLY_LOOKS + look.max(1) as f64;
    let spent = chance * EARLY_LOOKS / (later * (later - 1.0));
    // The normal quantile, by Abramowitz and Stegun's 26.2.23.
    let t = (-2.0 * spent.ln()).sqrt();
    t - (2.515_517 + t * (0.802_853 + t * 0.010_328))
        / (1.0 + t * (1.432_788 + t * (0.189_269 + t * 0.001_308)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_noise_a_rollouts_bounds_are_the_textbooks() {
        let side = |crashed, of| Exposure { crashed, of };
        let strata = [(side(200.0, 10_000.0), side(900.0, 90_000.0))];
        let ratio = Ratio::new(&strata, Noise { clustering: 1.0, repeats: 0.0, wobble: 0.0 });
        // 2 × exp(±1.96 √(1/200 + 1/900))
        let found = [ratio.at_least(1.96), ratio.estimate.unwrap(), ratio.at_most(1.96).unwrap()];
        for (found, wanted) in found.into_iter().zip([1.716, 2.0, 2.331]) {
            assert!((found - wanted).abs() < 0.01, "{found}");
        }
        // The first look spends a sixth.
        assert!((threshold(0.06, 1) - 2.326).abs() < 0.001);
    }
}
