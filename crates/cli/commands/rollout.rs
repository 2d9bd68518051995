use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use crashlane_pipeline::{Order, Run, rollout};
use crashlane_queue::rollout_text;
use crashlane_schema::AppName;

use super::{Context, status};
use crate::output::report;

/// Judge the releases that are rolling out, or start, advance, halt or resume one
#[derive(Args)]
pub struct RolloutArgs {
    #[command(subcommand)]
    order: Option<Command>,
    /// Which app of crashlane.toml [default: those that have a `rollout` table]
    #[arg(long, value_name = "NAME", global = true)]
    app: Option<AppName>,
}

#[derive(Clone, Copy, Subcommand)]
enum Command {
    /// Give the track's draft release to the first stage's users (Play only)
    Start,
    /// Take the release to its next stage, if the verdict is `advance` (Play only)
    Advance {
        /// Go to this percentage instead
        #[arg(long, value_name = "PERCENT", value_parser = percent)]
        to: Option<f64>,
        /// Whatever the verdict. It needs --to
        #[arg(long, requires = "to")]
        force: bool,
    },
    /// Stop handing the release out. Those who have it keep it
    Halt,
    /// Hand a halted release out again. If it was halted for its crashes, no run halts it again
    Resume,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%').parse().map_err(|_| "give a number, such as 25")
}

pub async fn cmd_rollout(context: Context, args: RolloutArgs) -> Result<ExitCode> {
    let order = args.order.map(|command| match command {
        Command::Start => Order::Start,
        Command::Advance { to, force } => Order::Advance { to, force },
        Command::Halt => Order::Halt,
        Command::Resume => Order::Resume,
    });
    let run = Run::starting_at(context.now);
    let found = rollout(context.config, &context.assets, (args.app, order), &run).await?;
    context.output.print(&found, |style| match found.rollouts.is_empty() {
        true if found.failures.is_empty() => "No release is rolling out.".to_owned(),
        _ => rollout_text(&found.rollouts, style),
    })?;
    for failure in &found.failures {
        let app = failure.app.as_ref().map_or_else(String::new, |app| format!("{app}: "));
        report(&format!("{app}{}", failure.message));
    }
    Ok(status(!found.failures.is_empty()))
}
