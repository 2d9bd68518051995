//! One slow, costly or unrepeatable step of an attempt, as the journal keeps it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub kind: StepKind,
    pub request: Value,
    pub response: Value,
    pub milliseconds: u32,
}

worded_enum! {
    pub enum StepKind {
        /// One request to a model.
        Model = "model",
        /// One run of the team's own agent.
        Delegate = "delegate",
        Tests = "tests",
        Tool = "tool",
        /// A whole reading of one patch. Its requests are steps of their own.
        Review = "review",
        Runbook = "runbook",
    }
}

impl StepKind {
    pub fn asks_an_agent(self) -> bool {
        matches!(self, Self::Model | Self::Delegate)
    }

    /// The other kinds follow from these, the prompts and the code, so they can be done again free.
    pub fn is_costly(self) -> bool {
        self.asks_an_agent() || self == Self::Tests
    }
}
