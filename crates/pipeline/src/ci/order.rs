//! What a worker is told, and what it sends back.

use anyhow::anyhow;
use crashlane_schema::{
    CrashKey, Decided, FollowUp, Halt, Outage, Payload, Proposed, RunId, Stage, Target, Triage,
};
use crashlane_store::{CrashLimit, Entry, Expense, Spent};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Run, rework::Need, without_secrets};

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// What needs a build or a model.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Repro, Patch and the decision.
    Attempt {
        triage: Box<Triage>,
        may_propose: bool,
    },
    Rework {
        earlier: Box<Decided>,
        need: Need,
    },
}

impl Task {
    pub fn rework(earlier: &Decided, mut need: Need) -> Self {
        if let Need::Repair(jobs) = &mut need {
            jobs.iter_mut().for_each(|job| job.log = crashlane_fetcher::scrub(&job.log));
        }
        Self::Rework { earlier: Box::new(earlier.clone()), need }
    }

    pub fn triage(&self) -> &Triage {
        match self {
            Self::Attempt { triage, .. } => triage,
            Self::Rework { earlier, .. } => &earlier.triage,
        }
    }

    /// Its crash, if that may get a new pull request tonight.
    pub fn promised(&self) -> Option<&Triage> {
        let is_new = matches!(
            self,
            Self::Attempt { may_propose: true, .. } | Self::Rework { need: Need::Carry(_), .. }
        );
        is_new.then(|| self.triage())
    }

    /// The stage that a worker's silence counts against.
    pub fn stage(&self) -> Stage {
        match self {
            Self::Attempt { .. } => Stage::Repro,
            Self::Rework { need: Need::Carry(_), .. } => Stage::Pr,
            Self::Rework { .. } => Stage::Follow,
        }
    }
}

/// With the configuration and the app's code, all that a worker needs.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub crashlane: String,
    /// Such as `macos-2`.
    pub name: String,
    pub run: RunId,
    pub time: Timestamp,
    pub task: Task,
    pub basis: String,
    /// Where a backport would go, or why it cannot.
    pub release: Option<Result<Target, String>>,
    /// What counts against its limits: what is spent, and the other orders' shares.
    pub spent: Spent,
    /// The steps that are paid for already, without their requests.
    pub journal: Vec<Entry>,
    /// Earlier proposals that the runbook agent may find alike.
    pub precedents: Vec<(Payload<Proposed>, Payload<FollowUp>)>,
}

impl Order {
    pub fn run(&self) -> Run {
        Run { id: self.run.clone(), time: self.time }
    }

    pub fn key(&self) -> CrashKey {
        self.task.triage().key()
    }
}

/// The publisher's own copy of the orders, which no worker can alter.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub run: RunId,
    pub time: Timestamp,
    pub orders: Vec<Order>,
}

/// A worker writes it anew after each step, so one that dies still returns what it paid for.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Return {
    /// The digest of its order.
    pub order: String,
    /// Null while it is at work.
    pub ending: Option<Ending>,
    /// In the order of the stages.
    pub payloads: Vec<Value>,
    pub journal: Vec<Entry>,
    pub spending: Vec<Expense>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The last payload is the decision.
    Decided,
    /// Why an earlier fix could not be made anew.
    Declined(String),
    Failed {
        stage: Stage,
        cause: Cause,
        message: String,
    },
}

/// The type of a worker's error, which decides whether it counts against the crash.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Own,
    Halt,
    Outage,
    CrashLimit,
}

impl Ending {
    pub fn failed(stage: Stage, error: &anyhow::Error) -> Self {
        let cause = match error {
            _ if error.is::<CrashLimit>() => Cause::CrashLimit,
            _ if error.is::<Halt>() => Cause::Halt,
            _ if error.is::<Outage>() => Cause::Outage,
            _ => Cause::Own,
        };
        Self::Failed { stage, cause, message: without_secrets(&format!("{error:#}")) }
    }
}

impl Cause {
    pub fn error(self, message: String, crash_limit: f64) -> anyhow::Error {
        match self {
            Self::Own => anyhow!(message),
            Self::Halt => Halt(message).into(),
            Self::Outage => Outage(message).into(),
            Self::CrashLimit => CrashLimit(crash_limit).into(),
        }
    }
}
