//! A limit on what live requests may cost, shared by every journal that is given it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};

/// Clones share one account.
#[derive(Clone)]
pub struct Budget {
    limit: f64,
    account: Arc<Mutex<Account>>,
}

#[derive(Default)]
struct Account {
    spent: f64,
    dearest: f64,
    is_exhausted: bool,
}

impl Budget {
    pub fn new(usd: f64) -> Self {
        Self { limit: usd, account: Arc::default() }
    }

    pub fn spent(&self) -> f64 {
        self.account().spent
    }

    /// Whether it has refused a request, as it then refuses all. A review hides that error.
    pub fn is_exhausted(&self) -> bool {
        self.account().is_exhausted
    }

    /// A reply's length is not known beforehand, so any may cost as much as the dearest so far.
    pub(crate) fn allow(&self, estimate: f64) -> Result<()> {
        let mut account = self.account();
        account.is_exhausted |= account.spent + estimate.max(account.dearest) >= self.limit;
        ensure!(!account.is_exhausted, "the next request could pass the budget of ${}", self.limit);
        Ok(())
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
