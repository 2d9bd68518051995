//! A limit on what live requests may cost, shared by every journal that is given it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use crashlane_schema::Halt;

/// Clones share one account.
#[derive(Clone)]
pub struct Budget {
    purse: Purse,
    limit: f64,
    account: Arc<Mutex<Account>>,
}

/// What a budget is for.
#[derive(Clone, Copy)]
pub enum Purse {
    /// All that one replay or backtest asks.
    Command,
    Crash,
    Run,
    Day,
}

/// It stops one crash, where the other budgets [`Halt`] all.
#[derive(Debug, thiserror::Error)]
#[error("its next request could pass `spending.crash`, which is ${0}")]
pub struct CrashLimit(pub f64);

#[derive(Default)]
struct Account {
    spent: f64,
    dearest: f64,
    is_exhausted: bool,
}

impl Budget {
    pub fn new(usd: f64) -> Self {
        Self::of(Purse::Command, usd, 0.0)
    }

    pub fn of(purse: Purse, limit: f64, spent: f64) -> Self {
        Self { purse, limit, account: Arc::new(Account { spent, ..Account::default() }.into()) }
    }

    pub fn spent(&self) -> f64 {
        self.account().spent
    }

    /// Whether it has refused a request, as it then refuses all. A review hides that error.
    pub fn is_exhausted(&self) -> bool {
        self.account().is_exhausted
    }

    /// A reply's length is not known beforehand, so any may cost as much as the dearest so far.
    /// `by_others` is what the run has spent on other crashes since this budget was drawn up.
    pub(crate) fn allow(&self, estimate: f64, by_others: f64) -> Result<()> {
        let mut account = self.account();
        let by_others = if matches!(self.purse, Purse::Run | Purse::Day) { by_others } else { 0.0 };
        account.is_exhausted |=
            account.spent + by_others + estimate.max(account.dearest) >= self.limit;
        let setting = match self.purse {
            _ if !account.is_exhausted => return Ok(()),
            Purse::Crash => return Err(CrashLimit(self.limit).into()),
            Purse::Command => "--budget",
            Purse::Run => "`spending.run`",
            Purse::Day => "`spending.day`",
        };
        Err(Halt(format!("the next request could pass {setting}, which is ${}", self.limit)).into())
    }

    pub(crate) fn spend(&self, usd: f64) {
        let mut account = self.account();
        account.spent += usd;
        account.dearest = account.dearest.max(usd);
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
