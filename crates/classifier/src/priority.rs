//! How urgent a crash is.

use std::cmp::Reverse;

use crashlane_schema::{Impact, Triage};

use crate::{bucket::Verdict, counted};

/// Chosen so that one user's regression (35) ranks under a spike that hits ten (45).
const REACH_OF_ONE: f64 = 0.5;
const REACH_PER_TENFOLD: f64 = 0.25;

/// A priority from 0 to 100, and its arithmetic.
pub fn score(verdict: &Verdict, weight: f64, impact: &Impact) -> (u8, String) {
    let (count, noun) = audience(impact);
    let reach = REACH_OF_ONE + REACH_PER_TENFOLD * (count.max(1) as f64).log10();
    // Rounded first, so that the sum shown is the sum done.
    let reach = (reach * 100.0).round() / 100.0;
    let product = (f64::from(verdict.base) * weight * reach).round();
    let reason = format!(
        "Base {} for {} × weight {weight} × reach {reach} for {} = {product}{}.",
        verdict.base,
        verdict.bucket,
        counted(count, noun),
        if product > 100.0 { ", capped at 100" } else { "" },
    );
    (product.min(100.0) as u8, reason)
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
