//! Joins the stages: configuration, what to work on, and carrying payloads between them.
//!
//! [`Pipeline`] keeps its state in `.crashlane/` beside the configuration. [`triage`] and
//! [`verify`] only read the user's repository, and keep nothing.

mod alerts;
mod analysis;
mod approach;
mod attempt;
mod backtest;
mod cascade;
pub mod ci;
mod config;
mod config_schema;
mod decide;
mod doctor;
mod effects;
mod follow;
mod host;
mod init;
mod intake;
mod issue;
mod job;
mod libraries;
mod local;
mod manners;
mod overlap;
mod pipeline;
mod progress;
mod propose;
mod replay;
mod result;
mod retention;
mod rework;
mod rollout;
mod run;
mod secrets;
mod selection;
mod setbacks;
mod slack;
mod spending;
mod stored;
mod tend;
mod work;
mod workspace;

use std::collections::BTreeMap;

pub use alerts::{Apps, ServeSettings};
pub use backtest::{BacktestOptions, backtest};
pub use config::{AppChoice, Config, Override};
pub use config_schema::config_schema;
pub use crashlane_agent::{PromptCheck, Prompts};
pub use crashlane_proof::Scratch;
pub use crashlane_rollout::Order;
pub use crashlane_store::{CrashRecord, DiskFull, Store};
pub use doctor::{DoctorOptions, doctor};
pub use init::{FoundApp, Initialised, init, write_new};
pub use job::{Handled, Job};
pub use local::{Subject, Triaged, Verification, triage, verify};
pub use pipeline::{Pipeline, Run, stored_queue};
pub use replay::{Estimate, Replay, ReplayChoice, ReplayOptions};
pub use result::{RunKind, RunResult, make_result_file};
pub use retention::{Forgotten, Pruned, forget, prune, readmit};
pub use rollout::{RolloutReport, rollout};
pub use run::{Asked, DryRun, Fixed};
pub use secrets::without_secrets;
pub use slack::tell_of_stop;
pub use stored::{queue_as_stored, stored_crash, stored_stats, stored_story};

/// The files that the binary embeds.
pub struct Assets {
    /// `config/defaults.toml`.
    pub defaults: &'static str,
    /// `config/classes.toml`.
    pub classes: &'static str,
    /// `prompts/`, by file name.
    pub prompts: BTreeMap<String, String>,
}

/// A variable of the environment. A blank one counts as unset.
fn env(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
