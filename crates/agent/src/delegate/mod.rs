//! Hands a task to a headless coding agent, in place of the loop.
//!
//! The agent gets the files in a throwaway folder, and the prompt on standard input. Only its
//! changes and its closing JSON come back, and the task judges them as it would a model's.

mod checkout;
mod greeting;
mod keys;
mod presets;
mod settings;
mod tries;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use async_trait::async_trait;
use crashlane_checkout::Snapshot;
use crashlane_schema::{Halt, Outage, Stage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::tries::Refusal;
use self::{
    checkout::{Checkout, Untaken},
    keys::Keys,
    presets::{End, Report, Usage, last_object},
};
pub use self::{
    keys::SERVICE_CREDENTIALS,
    settings::{AgentKind, DelegateSettings},
    tries::Delegation,
};
use crate::provider::Prices;

/// Of an agent's own words about a failure.
const MOST_ERROR_BYTES: usize = 1500;

/// Where an agent runs. This crate starts no program itself.
#[async_trait(?Send)]
pub trait Host {
    /// An empty folder, which is deleted when dropped.
    fn folder(&self) -> Result<Box<dyn AsRef<Path>>>;

    /// When this returns, every process of the launch has ended.
    async fn run(&self, launch: Launch) -> Result<Exit>;
}

/// A command, and all that it may see.
pub struct Launch {
    pub folder: PathBuf,
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub input: String,
    pub readable: Vec<PathBuf>,
    pub limit: Duration,
}

pub struct Exit {
    /// `None` when it was stopped at the time limit.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The configured agent.
pub struct Delegate {
    kind: AgentKind,
    settings: DelegateSettings,
    variables: Vec<String>,
    keys: Keys,
    /// For an agent that reports tokens but no cost.
    prices: Prices,
    host: Box<dyn Host>,
}

/// One run of the agent, as the journal keeps it. It holds none of the agent's keys.
#[derive(Serialize, Deserialize)]
struct Try {
    result: Handed,
    usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Handed {
    Work { answer: Option<Value>, diff: Result<String, Untaken> },
    OutOfTurns,
    OutOfMoney,
    OutOfTime,
}

/// What one try is asked, and what is left for it to spend.
struct Order<'a> {
    files: &'a Snapshot,
    prompt: &'a str,
    /// The keys of its answer.
    endings: [&'static str; 2],
    time: Duration,
    usd: f64,
    is_first: bool,
}

impl Delegate {
    /// `None` when the settings name no agent.
    pub fn new(
        settings: &DelegateSettings,
        prices: Prices,
        env: &dyn Fn(&str) -> Option<String>,
        forbidden: &[&str],
        host: Box<dyn Host>,
    ) -> Result<Option<Self>> {
        let Some(kind) = settings.agent else { return Ok(None) };
        let variables = settings.variables();
        let keys = Keys::read(&variables, env, forbidden)?;
        Ok(Some(Self { kind, settings: settings.clone(), variables, keys, prices, host }))
    }

    pub fn takes(&self, stage: Stage) -> bool {
        self.settings.stages.contains(&stage)
    }

    /// The names of the variables that it is given.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    fn cost(&self, usage: &Usage) -> f64 {
        usage.usd.unwrap_or_else(|| self.prices.usd(usage.tokens))
    }

    fn program(&self) -> &str {
        self.settings.command.first().map_or(self.kind.program(), String::as_str)
    }

    /// As bills and messages call it.
    pub fn name(&self) -> String {
        let program = match self.kind {
            AgentKind::Command => crashlane_checkout::file_name(self.program()),
            preset => preset.program(),
        };
        match &self.settings.model {
            Some(model) => format!("{program} ({model})"),
            None => program.to_owned(),
        }
    }

    /// An error means that the agent could not work at all, so the crash is tried again.
    async fn run(&self, order: Order<'_>) -> Result<Try> {
        self.keys.require(&self.variables).map_err(|lack| Halt(lack.to_string()))?;
        let folder = self.host.folder()?;
        let folder = (*folder).as_ref();
        let checkout = Checkout::lay_out(order.files, folder)?;
        let exit = self.host.run(self.launch(folder, order.prompt, order.time, order.usd)?).await?;

        let Report { end, usage } = self.kind.read(&exit.stdout);
        let result = match (end, exit.status) {
            (End::OutOfTurns, _) => Handed::OutOfTurns,
            (End::OutOfMoney, _) => Handed::OutOfMoney,
            (End::Answered(message), Some(0)) => Handed::Work {
                answer: last_object(&message, &order.endings).map(|it| self.keys.hidden_in(it)),
                diff: checkout.take(&self.keys)?,
            },
            (_, None) => {
                // Silence from the start is an outage, and the crash deserves another try.
                let is_silent = order.is_first && exit.stdout.trim().is_empty();
                if is_silent && checkout.take(&self.keys)? == Ok(String::new()) {
                    bail!(Outage(format!(
                        "{} did nothing within the time limit; check that it can reach its model{}",
                        self.name(),
                        self.quote(&exit.stderr)
                    )));
                }
                Handed::OutOfTime
            }
            (end, Some(status)) => return Err(self.no_result(&end, status, &exit)),
        };
        Ok(Try { result, usage })
    }

    fn no_result(&self, end: &End, status: i32, exit: &Exit) -> anyhow::Error {
        let reason = if let End::Failed(reason) = end { reason.as_str() } else { "" };
        let words = [reason, &exit.stderr, &exit.stdout];
        let words = words.into_iter().find(|words| !words.trim().is_empty());
        let said = self.quote(words.unwrap_or_default());
        let name = self.name();
        let why = format!("{name} gave no result (exit status {status}); check [delegate]{said}");
        if crate::provider::tells_of_account(&said) {
            Halt(why).into()
        } else if crate::provider::tells_of_outage(&said) {
            Outage(why).into()
        } else {
            anyhow::anyhow!(why)
        }
    }

    fn launch(&self, folder: &Path, prompt: &str, limit: Duration, usd: f64) -> Result<Launch> {
        let DelegateSettings { command, model, readable, turns, .. } = &self.settings;
        let mut launch = Launch {
            folder: folder.to_owned(),
            program: self.program().to_owned(),
            args: command.iter().skip(1).cloned().collect(),
            env: self.keys.variables().map(|(name, value)| (name.into(), value.into())).collect(),
            input: prompt.to_owned(),
            readable: readable.clone(),
            limit,
        };
        self.kind.prepare(&mut launch, model.as_deref(), *turns, usd)?;
        Ok(launch)
    }

    /// The end of what the agent said, to close an error with.
    fn quote(&self, words: &str) -> String {
        let words = self.keys.hidden(words.trim());
        match &words[words.ceil_char_boundary(words.len().saturating_sub(MOST_ERROR_BYTES))..] {
            "" => String::new(),
            end => format!(". It said: {end}"),
        }
    }
}
