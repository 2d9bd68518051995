//! What the class table, CODEOWNERS and a team's own rules say about a crash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ClassName;

/// What kind of bug a crash is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CrashClass {
    /// `unclassified` when no rule fits.
    pub name: ClassName,
    pub title: String,
    /// What in the report fitted the rule. It may quote crash text.
    pub matched: String,
    /// Null when it is unclassified.
    pub advice: Option<Advice>,
}

impl Default for CrashClass {
    fn default() -> Self {
        Self {
            name: ClassName::unclassified(),
            title: "Unclassified".to_owned(),
            matched: "no rule fits this report".to_owned(),
            advice: None,
        }
    }
}

/// What holds for a whole class. It is not a finding about one crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    pub cause: String,
    pub fix: String,
    /// Changes that stop the crash and leave the bug.
    pub non_fixes: Vec<String>,
    pub test: TestKind,
    /// How the team has fixed one.
    pub example: Option<Example>,
}

worded_enum! {
    /// What can reproduce a class of crash.
    pub enum TestKind {
        /// A unit test on the host.
        Unit = "unit",
        /// A test with the framework, a simulator or an emulator, or a release build.
        Framework = "framework",
        /// Nothing deterministic.
        None = "none",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub before: String,
    pub after: String,
}

/// Who answers for the first suspect's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    /// As written, such as `@example/checkout`. Empty if only a channel is known.
    pub names: Vec<String>,
    pub channel: Option<String>,
    /// The lines that say so, such as `.github/CODEOWNERS:12`.
    pub evidence: Vec<String>,
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = Some(self.names.join(" ")).filter(|names| !names.is_empty());
        let parts: Vec<_> = names.iter().chain(&self.channel).map(String::as_str).collect();
        f.write_str(&parts.join(" in "))
    }
}

/// What else the team's rules say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TeamGuidance {
    /// Its note, if this is one of its known recurring crashes.
    pub known: Option<String>,
    /// Its name for this priority.
    pub level: Option<PriorityLevel>,
    /// For the agents.
    pub conventions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriorityLevel {
    /// Such as `P1`.
    pub name: String,
    pub meaning: String,
}
