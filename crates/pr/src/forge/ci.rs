//! What the jobs on a commit add up to, on any forge.

use std::sync::LazyLock;

use anyhow::Result;
use crashlane_schema::CiState;
use regex::Regex;
use serde::{Deserialize, Serialize};

const LOG_BYTES: usize = 8_000;
/// Further failures are named without a log.
pub const MOST_LOGS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Ci {
    pub state: CiState,
    pub failures: Vec<CiFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CiFailure {
    pub name: String,
    pub url: Option<String>,
    /// The telling end of the job's log or summary, where the forge gives one. At most 8 kB.
    pub log: String,
}

/// The worst of the jobs' states. A skipped job is `Absent`, so it decides nothing. One that was
/// cancelled or awaits approval is `Pending`.
pub fn overall(jobs: impl IntoIterator<Item = CiState>) -> CiState {
    let rank = |state: &CiState| match state {
        CiState::Absent => 0,
        CiState::Green => 1,
        CiState::Pending => 2,
        CiState::Red => 3,
    };
    jobs.into_iter().max_by_key(rank).unwrap_or(CiState::Absent)
}

/// CI is red whether or not its details can be had. But those that are only out of reach for now
/// are waited for, since a fix has one repair.
pub fn optional<T: Default>(details: Result<T>) -> Result<T> {
    details.or_else(|error| {
        if super::is_outage(&error) || super::is_shut_out(&error) {
            return Err(error);
        }
        tracing::warn!("cannot read why a CI job failed: {error:#}");
        Ok(T::default())
    })
}

/// The end of a log, without its colours and control characters.
pub fn log_end(log: &str) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|[\p{Cc}\x{feff}&&[^\n\t]]").expect("a valid pattern")
    });
    let log = ESCAPES.replace_all(log, "");
    let log = log.trim();
    log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES))..].to_owned()
}
