//! The `crashlane` command. Results go to standard output and progress to standard error.
//!
//! It exits with 0 when all went well, 1 when some app, crash or proof failed, and 2 when it could
//! not do its work at all.

mod commands;
mod mcp;
mod output;
mod progress;

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser, Subcommand};
use crashlane_pipeline::{Assets, Config};
use include_dir::{Dir, include_dir};

use crate::{
    commands::{
        Context, backtest, ci, completions, doctor, fix, init,
        mcp::{McpArgs, cmd_mcp},
        prompts, queue, replay, run, show, stage, stats, triage, verify,
    },
    output::Output,
};

static PROMPTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/prompts");

/// Turns mobile crashes into proven draft pull requests. It never merges.
#[derive(Parser)]
#[command(name = "crashlane", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(init::InitArgs),
    Doctor(doctor::DoctorArgs),
    Triage(triage::TriageArgs),
    Fix(fix::FixArgs),
    Verify(verify::VerifyArgs),
    Run(run::RunArgs),
    Queue(queue::QueueArgs),
    Replay(replay::ReplayArgs),
    Stats(stats::StatsArgs),
    Show(show::ShowArgs),
    Prompts(prompts::PromptsArgs),
    Backtest(backtest::BacktestArgs),
    Stage(stage::StageArgs),
    Ci(ci::CiArgs),
    Mcp(McpArgs),
    Completions(completions::CompletionsArgs),
}

// One thread: a sandbox dies with the thread that started it.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    progress::install();
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();

    match dispatch(cli).await {
        Ok(status) => status,
        Err(error) => {
            output::report(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn dispatch(cli: Cli) -> Result<ExitCode> {
    let prompts = PROMPTS.files().filter_map(|file| {
        Some((file.path().to_str()?.to_owned(), file.contents_utf8()?.to_owned()))
    });
    let assets = Assets {
        defaults: include_str!("../../config/defaults.toml"),
        classes: include_str!("../../config/classes.toml"),
        prompts: prompts.collect(),
    };
    let folder = match &cli.command {
        // An editor starts its servers wherever it likes.
        Command::Mcp(McpArgs { folder: Some(folder), .. }) => folder
            .canonicalize()
            .with_context(|| format!("cannot open the folder {}", folder.display()))?,
        _ => std::env::current_dir()?,
    };
    let output = Output::new(cli.json);
    // These work whatever the state of the configuration.
    match &cli.command {
        Command::Init(args) => return init::cmd_init(&folder, &assets, output, args),
        Command::Doctor(args) => return doctor::cmd_doctor(&folder, &assets, output, args).await,
        Command::Completions(args) => return completions::cmd_completions(Cli::command(), args),
        _ => {}
    }
    let config = Config::load(&folder, &assets)?;
    let context = Context { config, assets, output, now: jiff::Timestamp::now() };
    match cli.command {
        Command::Init(_) | Command::Doctor(_) | Command::Completions(_) => {
            unreachable!("it has returned above")
        }
        Command::Triage(args) => triage::cmd_triage(&context, args),
        Command::Fix(args) => fix::cmd_fix(context, args).await,
        Command::Verify(args) => verify::cmd_verify(&context, args).await,
        Command::Run(args) => run::cmd_run(context, &args).await,
        Command::Queue(args) => queue::cmd_queue(&context, &args),
        Command::Replay(args) => replay::cmd_replay(&context, args).await,
        Command::Stats(_) => stats::cmd_stats(&context),
        Command::Show(args) => show::cmd_show(&context, &args),
        Command::Prompts(args) => prompts::cmd_prompts(&context, &args),
        Command::Backtest(args) => backtest::cmd_backtest(context, args).await,
        Command::Stage(args) => stage::cmd_stage(context, &args).await,
        Command::Ci(args) => ci::cmd_ci(context, args).await,
        Command::Mcp(args) => cmd_mcp(context, args).await,
    }
}
