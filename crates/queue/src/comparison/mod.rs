//! A replay beside the work that it repeats. All judging is done here; the views only lay it out.

mod account;
mod case;
mod chance;
mod expected;
mod outcome;
mod replayed;
mod row;
mod summary;
mod totals;

use serde::Serialize;

pub(crate) use case::{Case, Group, PromptChange};
pub(crate) use outcome::Outcome;
pub use replayed::{Attempt, Expected, Prompt, Replayed, ReplayedCase, Skipped};
pub(crate) use totals::{Finding, Totals};

/// What `crashlane replay --json` prints.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub(crate) is_live: bool,
    pub(crate) changes: Vec<String>,
    pub(crate) estimated_usd: f64,
    pub(crate) budget_usd: f64,
    pub(crate) spent_usd: f64,
    /// Why the exit status is not 0.
    pub(crate) failures: Vec<String>,
    pub(crate) totals: Totals,
    pub(crate) cases: Vec<Case>,
    pub(crate) skipped: Vec<Skipped>,
}

impl Comparison {
    pub fn new(replayed: Replayed) -> Self {
        let Replayed { is_live, changes, estimated_usd, budget_usd, spent_usd, cases, skipped } =
            replayed;
        let cases: Vec<_> = cases.into_iter().map(|case| Case::new(case, is_live)).collect();
        Self {
            is_live,
            changes,
            estimated_usd,
            budget_usd,
            spent_usd,
            failures: summary::failures(&cases, &skipped),
            totals: Totals::of(&cases),
            cases,
            skipped,
        }
    }

    /// Whether the command should exit with a failure. Both views say why.
    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The groups that hold a case, the most pressing first. Within each, failures come first.
    pub(crate) fn groups(&self) -> Vec<(Group, Vec<&Case>)> {
        let group = |case: &Case| case.group(self.is_live);
        let mut cases: Vec<_> = self.cases.iter().collect();
        cases.sort_by_key(|case| (group(case), case.failure.is_none()));
        let groups = cases.chunk_by(|a, b| group(a) == group(b));
        groups.map(|cases| (group(cases[0]), cases.to_vec())).collect()
    }
}
