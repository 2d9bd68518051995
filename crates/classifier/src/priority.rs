//! How urgent a crash is.

use std::cmp::Reverse;

use crashlane_schema::{Bucket, Impact, Triage};

use crate::{bucket::Verdict, counted, trend::Trend};

/// Chosen so that one user's regression (35) ranks under a spike that hits ten (45).
const REACH_OF_ONE: f64 = 0.5;
const REACH_PER_TENFOLD: f64 = 0.25;
/// Brings a new crash's spike level with a known one's, whose base already allows for it.
const SPIKING: f64 = 1.5;
/// Fewer users than this are a crash loop, however many events they send.
const SPIKE_USERS: u64 = 10;
const QUIET: f64 = 0.7;

pub struct Priority {
    /// From 0 to 100.
    pub score: u8,
    /// The arithmetic.
    pub reason: String,
}

impl Priority {
    pub fn new(verdict: &Verdict, weight: f64, impact: &Impact, trend: &Trend<'_>) -> Self {
        let (count, noun) = audience(impact);
        let reach = REACH_OF_ONE + REACH_PER_TENFOLD * (count.max(1) as f64).log10();
        // Rounded first, so that the sum shown is the sum done.
        let reach = (reach * 100.0).round() / 100.0;
        let is_spiking =
            verdict.bucket != Bucket::KnownOpen && count >= SPIKE_USERS && trend.spike().is_some();
        let (factor, term) = match trend.quiet_days() {
            Some(days) => (QUIET, format!(" × trend {QUIET} for {days} quiet days")),
            None if is_spiking => (SPIKING, format!(" × trend {SPIKING} for a spike")),
            None => (1.0, String::new()),
        };
        // The nudge keeps an exact half, which floats may put just under, rounding up.
        let product = (f64::from(verdict.base) * weight * reach * factor + 1e-9).round();
        let reason = format!(
            "Base {} × weight {weight} × reach {reach} for {}{term} = {product}{}.",
            verdict.base,
            counted(count, noun),
            if product > 100.0 { ", capped at 100" } else { "" },
        );
        Self { score: product.min(100.0) as u8, reason }
    }

    pub fn set(&mut self, score: u8, why: &str) {
        self.score = score;
        self.reason = format!("{} {why}", self.reason);
    }
}

/// Puts the most urgent first. The result does not depend on the order given.
pub fn rank(crashes: &mut [Triage]) {
    crashes.sort_by_cached_key(|triage| {
        let impact = &triage.crash.impact;
        let urgency = (triage.priority, audience(impact).0, impact.events);
        (Reverse(urgency), triage.app.clone(), triage.crash.id.clone())
    });
}

/// Users where the source counts them, as one user can crash a thousand times.
fn audience(impact: &Impact) -> (u64, &'static str) {
    let users = impact.users.filter(|&users| users > 0);
    users.map_or((impact.events, "event"), |users| (users, "user"))
}
