use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Args;
use crashlane_pipeline::{AppChoice, BacktestOptions, backtest};
use crashlane_queue::backtest_text;
use crashlane_schema::AppName;
use jiff::civil::Date;

use super::{Context, status};
use crate::progress;

/// Run the pipeline on past crashes, and score it against the fixes that they got
#[derive(Args)]
pub struct BacktestArgs {
    /// A TOML list of crashes and their fixes [default: commits whose message holds a trace]
    list: Option<PathBuf>,
    /// Only this case, by its name or its fix's hash; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// Only the cases from this day on, such as 2026-01-31
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
    /// Only the newest N cases
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Ask the model nothing more once this many US dollars are spent
    #[arg(long, value_name = "USD", default_value_t = 10.0)]
    budget: f64,
    /// Score triage alone, even if a model is set
    #[arg(long)]
    triage_only: bool,
    /// List the cases and estimate their cost, and run none
    #[arg(long)]
    dry_run: bool,
    /// Which app of crashlane.toml, where a case does not say
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    /// The app's repository [default: the app's `repo`, or the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The branch whose messages are searched [default: the default branch]
    #[arg(long, value_name = "REV", conflicts_with = "list")]
    target: Option<String>,
}

pub async fn cmd_backtest(context: Context, args: BacktestArgs) -> Result<ExitCode> {
    ensure!(args.budget.is_finite() && args.budget >= 0.0, "--budget must be 0 or more dollars");
    let options = BacktestOptions {
        list: args.list,
        app: AppChoice {
            app: args.app,
            repo: args.repo,
            target: args.target,
            ..Default::default()
        },
        cases: args.cases,
        since: args.since,
        limit: args.limit,
        budget_usd: args.budget,
        is_triage_only: args.triage_only,
        is_dry_run: args.dry_run,
    };
    let result = progress::during(backtest(context.config, &context.assets, &options)).await?;
    context.output.print(&result, |style| backtest_text(&result, style))?;
    Ok(status(!result.skipped.is_empty()))
}
