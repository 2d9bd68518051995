//! The findings so far, so that nothing is tried twice and no dead service is waited for twice.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use crashlane_checkout::Remote;
use crashlane_queue::{Check, Checkup, Finding, Need};
use crashlane_schema::{AppName, Outage};
use jiff::Timestamp;
use serde_json::Value;

use crate::{Config, config::App, without_secrets};

/// For one question to a forge.
pub const PATIENCE: Duration = Duration::from_secs(15);
const SHORTEST_SECRET: usize = 8;

#[derive(Default)]
pub struct Notes {
    checks: RefCell<Vec<Check>>,
    /// By all that they depend on.
    known: RefCell<BTreeMap<(Need, String), Finding>>,
    /// Services that took long to fail.
    silent: RefCell<BTreeSet<String>>,
}

/// One app under examination.
pub struct Subject<'a> {
    pub notes: &'a Notes,
    pub config: &'a Config,
    pub name: &'a AppName,
    pub app: &'a App,
    pub now: Timestamp,
}

impl Subject<'_> {
    pub fn add(&self, need: Need, finding: Finding) {
        self.notes.add(need, Some(self.name), finding);
    }

    pub fn skip(&self, needs: &[Need], why: &str) {
        needs.iter().for_each(|need| self.add(*need, Finding::skipped(why)));
    }

    /// Adds what `check` finds, unless another app has had it tried with the same `inputs`.
    pub async fn once(&self, need: Need, inputs: Value, check: impl Future<Output = Finding>) {
        let key = (need, inputs.to_string());
        let known = self.notes.known.borrow().get(&key).cloned();
        let finding = match known {
            Some(finding) => finding,
            None => check.await,
        };
        self.notes.known.borrow_mut().insert(key, finding.clone());
        self.add(need, finding);
    }
}

impl Notes {
    /// Apps of which the same is found share a check.
    pub fn add(&self, need: Need, app: Option<&AppName>, finding: Finding) {
        let mut checks = self.checks.borrow_mut();
        match checks.iter_mut().find(|it| it.check == need && it.finding == finding) {
            Some(check) => check.apps.extend(app.cloned()),
            None => checks.push(Check { check: need, apps: Vec::from_iter(app.cloned()), finding }),
        }
    }

    /// Gives `question` its `limit`, unless the service at `address` has been silent before.
    pub async fn ask<T>(
        &self,
        address: &str,
        limit: Duration,
        question: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let started = self.begin(address)?;
        let answer = tokio::time::timeout(limit, question).await;
        self.end(address, started, answer.unwrap_or_else(|_| Err(silence(address, limit))))
    }

    pub fn begin(&self, address: &str) -> Result<Instant> {
        let site = site(address);
        ensure!(
            !self.silent.borrow().contains(&site),
            Outage(format!("{site} has already failed to answer in time"))
        );
        Ok(Instant::now())
    }

    pub fn end<T>(&self, address: &str, started: Instant, answer: Result<T>) -> Result<T> {
        if answer.is_err() && started.elapsed() >= PATIENCE {
            self.silent.borrow_mut().insert(site(address));
        }
        answer
    }

    /// Each client hides its own secret. This is for a tool or a test that prints another, or one
    /// of the `given` values.
    pub fn finish(self, usd: f64, given: &[String]) -> Checkup {
        let mut checks = self.checks.into_inner();
        checks.sort_by_key(|check| check.check);
        for Check { finding: Finding { detail, identity, output, .. }, .. } in &mut checks {
            for text in [detail].into_iter().chain(identity).chain(output) {
                *text = without_secrets(text);
                for value in given.iter().filter(|value| value.len() >= SHORTEST_SECRET) {
                    *text = text.replace(value, "[tests.env]");
                }
            }
        }
        Checkup { checks, usd }
    }
}

pub fn silence(address: &str, limit: Duration) -> anyhow::Error {
    Outage(format!("{} did not answer in {} seconds", site(address), limit.as_secs())).into()
}

/// `remedy` is for a service that did answer.
pub fn failure(error: &anyhow::Error, remedy: &str) -> Finding {
    let reach = "Check the service's address, its status page, and this machine's network and \
                 proxy. If it was only slow, run this again: a night waits longer.";
    let is_down = crashlane_pr::is_outage(error);
    Finding::of_error(error, if is_down { reach } else { remedy })
}

/// The host in a URL or in `git@host:path`, without any login.
fn site(address: &str) -> String {
    let address = Remote { location: address.to_owned(), token: None }.name();
    let site = match address.split_once("://") {
        Some((_, rest)) => rest.split('/').next(),
        None => address.split(':').next(),
    };
    site.unwrap_or_default().to_owned()
}
