//! What `crashlane doctor` found.

use crashlane_schema::AppName;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Checkup {
    pub checks: Vec<Check>,
    /// What asking the model and the team's own agent cost.
    pub usd: f64,
}

#[derive(Serialize)]
pub struct Check {
    pub check: Need,
    /// Those that share it. None for a need of the whole run.
    pub apps: Vec<AppName>,
    #[serde(flatten)]
    pub finding: Finding,
}

/// A thing that a night needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Configuration,
    Pipeline,
    Prompts,
    State,
    Disk,
    Git,
    Repository,
    Rules,
    Source,
    Symbols,
    Versions,
    Model,
    Agent,
    Forge,
    Push,
    PullRequests,
    Tickets,
    Ci,
    Protection,
    FixBranches,
    Rollout,
    Slack,
    Mentions,
    Sandbox,
    Test,
    Serve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Warning,
    Failed,
    /// It was not tried, or cannot be known.
    Skipped,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Finding {
    pub status: Status,
    pub detail: String,
    /// Whose credentials it was tried with.
    pub identity: Option<String>,
    /// Every warning and failure has one.
    pub remedy: Option<String>,
    /// A runner's or a service's own lines.
    pub output: Option<String>,
}

impl Checkup {
    pub fn count(&self, status: Status) -> usize {
        self.checks.iter().filter(|check| check.finding.status == status).count()
    }
}

impl Finding {
    pub fn ok(detail: impl Into<String>) -> Self {
        Self {
            status: Status::Ok,
            detail: detail.into(),
            identity: None,
            remedy: None,
            output: None,
        }
    }

    pub fn skipped(why: impl Into<String>) -> Self {
        Self { status: Status::Skipped, ..Self::ok(why) }
    }

    pub fn warning(detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Status::Warning, remedy: Some(remedy.into()), ..Self::ok(detail) }
    }

    pub fn failed(detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Status::Failed, ..Self::warning(detail, remedy) }
    }

    /// A failure in the words of `error`, whose lines after the first become the output.
    pub fn of_error(error: &anyhow::Error, remedy: impl Into<String>) -> Self {
        let words = format!("{error:#}");
        let (first, rest) = words.trim_end().split_once('\n').unwrap_or((&words, ""));
        Self::failed(first, remedy).showing(rest)
    }

    #[must_use]
    pub fn by(self, identity: Option<String>) -> Self {
        Self { identity, ..self }
    }

    #[must_use]
    pub fn showing(self, output: &str) -> Self {
        Self { output: Some(output.to_owned()).filter(|it| !it.trim().is_empty()), ..self }
    }
}
