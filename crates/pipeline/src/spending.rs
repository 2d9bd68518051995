//! The limits on money, and what work is likely to cost.

use anyhow::{Result, ensure};
use crashlane_schema::{CrashKey, Tokens};
use crashlane_store::{Budget, Purse, Spent};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Pipeline, Run, ci::Role};

/// What all four agents are assumed to use on one crash, until there are bills to go by.
/// Most of the output allows for hidden reasoning.
pub(crate) const USUAL_TOKENS: Tokens =
    Tokens { input: 3_000, cache_read: 10_000, cache_write: 9_000, output: 4_000 };
const BILLS_TO_GO_BY: u32 = 20;
const DAY_SECONDS: i64 = 24 * 3600;
const CRASH_WINDOW: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The most to spend, in US dollars.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spending {
    /// On one crash, in any 30 days.
    #[schemars(range(min = 0))]
    pub crash: f64,
    /// In one run.
    #[schemars(range(min = 0))]
    pub run: f64,
    /// In one day, in UTC.
    #[schemars(range(min = 0))]
    pub day: f64,
}

impl Spending {
    pub fn check(self) -> Result<()> {
        // TOML can spell `nan`, which no sum would ever reach.
        let is_amount = [self.crash, self.run, self.day].iter().all(|usd| *usd >= 0.0);
        ensure!(is_amount, "each limit must be 0 or more, in US dollars");
        Ok(())
    }
}

impl Pipeline {
    /// Read from the store each time, as the stages of one run may be several processes.
    pub(crate) fn budgets(&self, run: &Run, key: &CrashKey) -> Result<Vec<Budget>> {
        if let Some(own) = &self.budget {
            return Ok(vec![own.clone()]);
        }
        let spent = self.spent(run, key)?;
        let limits = self.config.settings.spending;
        Ok(vec![
            Budget::of(Purse::Day, limits.day, spent.in_day),
            Budget::of(Purse::Run, limits.run, spent.in_run),
            Budget::of(Purse::Crash, limits.crash, spent.on_crash),
        ])
    }

    pub(crate) fn spent(&self, run: &Run, key: &CrashKey) -> Result<Spent> {
        let window = run.time.checked_sub(CRASH_WINDOW).unwrap_or(Timestamp::MIN);
        let since = self.store.effort(key)?.retried.map_or(window, |retried| retried.max(window));
        let today = Timestamp::from_second(run.time.as_second() / DAY_SECONDS * DAY_SECONDS)?;
        let mut spent = self.store.spent((key, since), &run.id, today)?;
        if let Role::Worker { spent: elsewhere, .. } = &self.role {
            spent.on_crash += elsewhere.on_crash;
            spent.in_run += elsewhere.in_run;
            spent.in_day += elsewhere.in_day;
        }
        Ok(spent)
    }

    /// The mean of the latest bills.
    pub(crate) fn usual_cost(&self) -> Result<f64> {
        let costs = self.store.recent_costs(BILLS_TO_GO_BY)?;
        Ok(match costs.len() {
            0 => self.config.settings.model.prices.usd(USUAL_TOKENS),
            count => costs.iter().sum::<f64>() / count as f64,
        })
    }
}
