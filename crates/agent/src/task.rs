//! What one agent is asked for, how its answer is judged, and how it can end.

use anyhow::Result;
use crashlane_checkout::{EditError, Snapshot};
use crashlane_schema::{Findings, Obstacle, Transcript};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Feedback, variables::Variables};

pub trait Task {
    const NAME: &'static str;
    const SUBMIT_TOOL: &'static str;
    /// The other agent's submit tool, offered too so that both read one prefix from the cache.
    const SHARED_TOOL: Option<&'static str> = None;
    const SYSTEM_PROMPT: &'static str = "system.md";
    /// Whether it is asked for words alone, about files that it must leave as they are.
    const ONLY_READS: bool = false;
    /// The submit tool's arguments that change files.
    type Code: DeserializeOwned;
    /// Its other arguments: what the model says about the change.
    type Account: DeserializeOwned;
    type Accepted;

    /// They also say which file is its prompt.
    fn variables(&self) -> impl Variables;

    /// The code that it starts from, and that its tools see.
    fn files(&self) -> &Snapshot;

    /// The conversation to go on from, if it has one with this `opening`, and the answer to that
    /// one's last call. It is asked before [`Self::variables`].
    fn go_on_from(&mut self, _opening: &str) -> Option<(&Transcript, &str)> {
        None
    }

    /// Is given its own conversation once a submission is accepted.
    fn keep(&mut self, _transcript: Transcript) {}

    fn write(&self, code: Self::Code) -> Result<Result<Snapshot, EditError>>;

    /// `files` are [`Self::files`] as the agent left them.
    fn judge(
        &mut self,
        files: Snapshot,
        account: Self::Account,
    ) -> impl Future<Output = Result<Result<Self::Accepted, Feedback>>>;
}

pub enum Ending<T> {
    Accepted(T),
    GaveUp(GiveUp),
    /// A limit or a fault of the model's ended it, for this reason.
    Stopped(String),
}

/// The arguments of the `give_up` tool.
#[derive(Deserialize)]
pub struct GiveUp {
    pub reason: String,
    cause: Option<Cause>,
    hypothesis: Option<String>,
    #[serde(default)]
    next_evidence: Vec<String>,
}

/// The obstacles that a model may name. The others are facts about the machine or the app.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cause {
    Untestable,
    LowConfidence,
    ThirdParty,
    Architectural,
    MissingSymbols,
    LikelyFixed,
}

impl GiveUp {
    /// `usual` stands in where the model named no cause.
    pub fn findings(self, usual: Obstacle) -> Findings {
        let obstacle = self.cause.map_or(usual, |cause| match cause {
            Cause::Untestable => Obstacle::Untestable,
            Cause::LowConfidence => Obstacle::LowConfidence,
            Cause::ThirdParty => Obstacle::ThirdParty,
            Cause::Architectural => Obstacle::Architectural,
            Cause::MissingSymbols => Obstacle::MissingSymbols,
            Cause::LikelyFixed => Obstacle::LikelyFixed,
        });
        Findings {
            hypothesis: self.hypothesis.filter(|text| !text.trim().is_empty()),
            next_evidence: self.next_evidence,
            ..Findings::blocked_by(obstacle)
        }
    }
}

/// The root cause, as each submit tool that states one takes it.
#[derive(Clone, Deserialize)]
pub struct Diagnosis {
    hypothesis: String,
    checks: Option<String>,
    #[serde(default)]
    next_evidence: Vec<String>,
}

impl From<Diagnosis> for Findings {
    fn from(Diagnosis { hypothesis, checks, next_evidence }: Diagnosis) -> Self {
        Self { hypothesis: Some(hypothesis), checks, obstacle: None, next_evidence }
    }
}
