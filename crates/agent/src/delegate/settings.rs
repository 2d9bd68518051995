//! The `[delegate]` table of the configuration. It names variables, and never holds their values.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use crashlane_schema::Stage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DelegateSettings {
    /// The headless coding agent. When absent, nothing is handed over.
    pub agent: Option<AgentKind>,
    /// The stages that it does.
    #[schemars(extend("items" = { "enum": [Stage::Repro, Stage::Patch] }))]
    pub stages: Vec<Stage>,
    /// The program and its first arguments. A preset's own follow them.
    #[serde(default)]
    pub command: Vec<String>,
    /// A preset's `--model`.
    pub model: Option<String>,
    /// The names of the variables that it is given, in place of the preset's key.
    #[schemars(inner(pattern("^[A-Za-z0-9_]+$")))]
    pub env: Option<Vec<String>>,
    /// Files and folders that it needs besides its program.
    #[serde(default)]
    pub readable: Vec<PathBuf>,
    /// The most turns in each try.
    #[schemars(range(min = 1))]
    pub turns: u32,
    /// How often it may be run for one stage.
    #[schemars(range(min = 1))]
    pub tries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentKind {
    ClaudeCode,
    Codex,
    Gemini,
    Command,
}

impl DelegateSettings {
    /// The variables that the agent is given.
    pub fn variables(&self) -> Vec<String> {
        let own_key = || Vec::from_iter(self.agent.and_then(AgentKind::key).map(String::from));
        self.env.clone().unwrap_or_else(own_key)
    }

    pub fn check(&self) -> Result<()> {
        let is_agents = |stage: &Stage| matches!(stage, Stage::Repro | Stage::Patch);
        ensure!(
            self.stages.iter().all(is_agents),
            "`stages` may hold \"repro\" and \"patch\" only"
        );
        ensure!(self.turns > 0 && self.tries > 0, "`turns` and `tries` must be at least 1");
        let is_described = !self.command.is_empty() || self.model.is_some() || self.env.is_some();
        ensure!(
            self.agent.is_some() || !is_described,
            "set `agent` to \"claude-code\", \"codex\", \"gemini\" or \"command\""
        );
        ensure!(
            self.agent != Some(AgentKind::Command) || !self.command.is_empty(),
            "`agent` is \"command\", so set `command` to the program and its arguments"
        );
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        // The entry is not quoted, as it may well be a key.
        ensure!(
            self.env.iter().flatten().all(is_name),
            "`env` lists the names of variables; set their values in the environment"
        );
        Ok(())
    }
}
