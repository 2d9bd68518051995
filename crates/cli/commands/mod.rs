//! One file for each command.

pub mod backtest;
pub mod ci;
pub mod completions;
pub mod doctor;
pub mod fix;
pub mod forget;
pub mod init;
pub mod mcp;
pub mod prompts;
pub mod prune;
pub mod queue;
pub mod replay;
pub mod rollout;
pub mod run;
pub mod schema;
pub mod serve;
pub mod show;
pub mod stage;
pub mod stats;
pub mod triage;
pub mod verify;

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use crashlane_pipeline::{AppChoice, Assets, Config};
use crashlane_schema::AppName;
use jiff::Timestamp;

use crate::output::Output;

pub struct Context {
    pub config: Config,
    pub assets: Assets,
    pub output: Output,
    pub now: Timestamp,
}

#[derive(Args)]
pub struct AppArgs {
    /// The app's repository [default: the app's `repo`, or the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The revision that the crashing release was built from [default: the release's tag]
    #[arg(long, value_name = "SHIPPED")]
    at: Option<String>,
    /// Where a fix would go [default: the default branch]
    #[arg(long, value_name = "REV")]
    target: Option<String>,
    /// The app's packages or binaries [default: worked out from the report and the repository]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    app_prefix: Vec<String>,
    /// A mapping file or dSYM, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    symbols: Vec<PathBuf>,
    /// Which app of crashlane.toml [default: the one whose frames are in the report]
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
}

impl From<AppArgs> for AppChoice {
    fn from(AppArgs { repo, at, target, app_prefix, symbols, app }: AppArgs) -> Self {
        let prefixes = app_prefix
            .iter()
            .map(|prefix| prefix.trim().to_owned())
            .filter(|prefix| !prefix.is_empty());
        Self {
            app,
            repo,
            target,
            shipped: at,
            symbols,
            prefixes: prefixes.collect(),
            ..Self::default()
        }
    }
}

fn status(has_failed: bool) -> ExitCode {
    ExitCode::from(u8::from(has_failed))
}
