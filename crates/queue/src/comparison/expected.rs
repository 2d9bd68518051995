//! Holds an outcome to what a curated case expects.

use crashlane_schema::{Decided, Lane, ReproStatus, Verdict};

use super::{
    Expected,
    outcome::{Outcome, Shown},
};

impl Expected {
    /// What `work` showed, to be shown again. It does not insist on an unproven patch.
    pub fn of(work: &Decided) -> Self {
        let Outcome { bucket, repro, verdict, lane, .. } = Outcome::of(work);
        let verdict = verdict.filter(|verdict| verdict.passed());
        Self { bucket: Some(bucket), repro: Some(repro), verdict, lane: verdict.and(lane) }
    }

    pub fn is_met_by(&self, work: &Decided) -> bool {
        self.missed_by(&Outcome::of(work)).is_none()
    }

    /// The first thing that `found` falls short of, as a clause.
    pub(super) fn missed_by(&self, found: &Outcome) -> Option<String> {
        let by_repro = |repro| Shown::new(repro, None);
        let by_verdict = |verdict| Shown::new(ReproStatus::Skipped, Some(verdict));
        // A better fix than the one expected may well take another lane.
        let is_better = self.verdict.is_some()
            && found.shown > Shown::new(self.repro.unwrap_or(ReproStatus::Skipped), self.verdict);
        let miss = |key: &str, expected: &str, found: Option<&str>| {
            let found = found.map_or("no fix".to_owned(), |found| format!("`{found}`"));
            format!("expected {key} `{expected}` but got {found}")
        };

        if let Some(bucket) = self.bucket.filter(|bucket| *bucket != found.bucket) {
            return Some(miss("bucket", bucket.as_str(), Some(found.bucket.as_str())));
        }
        if let Some(repro) = self.repro.filter(|repro| by_repro(*repro) > by_repro(found.repro)) {
            return Some(miss("repro", repro.as_str(), Some(found.repro.as_str())));
        }
        if is_better {
            return None;
        }
        let is_short =
            |verdict: &Verdict| found.verdict.map(by_verdict) < Some(by_verdict(*verdict));
        if let Some(verdict) = self.verdict.filter(is_short) {
            return Some(miss("verdict", verdict.as_str(), found.verdict.map(Verdict::as_str)));
        }
        // Without a fix nothing is approved unread, which is all that the human lane asks.
        let taken = found.lane.unwrap_or(Lane::HumanReviewRequired);
        let lane = self.lane.filter(|lane| *lane != taken)?;
        Some(miss("lane", lane.as_str(), found.lane.map(Lane::as_str)))
    }
}
