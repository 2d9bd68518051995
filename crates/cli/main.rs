//! The `crashlane` command. Results go to standard output and progress to standard error.
//!
//! docs/operations.md lists its exit statuses.

mod commands;
mod ending;
mod log;
mod mcp;
mod output;
mod progress;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    process::ExitCode,
};

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser, Subcommand};
use crashlane_pipeline::{Assets, Config, Run, RunKind};
use crashlane_schema::Stage;
use include_dir::{Dir, include_dir};
use jiff::Timestamp;

use crate::{
    commands::{
        Context, backtest, ci, completions, doctor, fix, forget, init,
        mcp::{McpArgs, cmd_mcp},
        prompts, prune, queue, replay, rollout, run, schema, serve, show, stage, stats, triage,
        verify,
    },
    ending::{Ending, ResultArgs, Stop},
    log::LogFormat,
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
    /// How to write the log on standard error
    #[arg(long, global = true, value_name = "FORMAT", env = "CRASHLANE_LOG_FORMAT")]
    #[arg(default_value = "text", ignore_case = true)]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    Init(init::InitArgs),
    Doctor(doctor::DoctorArgs),
    Triage(triage::TriageArgs),
    Fix(fix::FixArgs),
    Verify(verify::VerifyArgs),
    Run(run::RunArgs),
    Serve(serve::ServeArgs),
    Queue(queue::QueueArgs),
    Rollout(rollout::RolloutArgs),
    Replay(replay::ReplayArgs),
    Stats(stats::StatsArgs),
    Show(show::ShowArgs),
    Prune(prune::PruneArgs),
    Forget(forget::ForgetArgs),
    Prompts(prompts::PromptsArgs),
    Backtest(backtest::BacktestArgs),
    Stage(stage::StageArgs),
    Ci(ci::CiArgs),
    Mcp(McpArgs),
    Schema(schema::SchemaArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// The kind of run that it ends, if any, and where else that run's result is wanted.
    fn ending(&self) -> Option<(RunKind, &ResultArgs)> {
        match self {
            Self::Run(args) if !args.dry_run => Some((RunKind::Run, &args.ending)),
            Self::Fix(args) => Some((RunKind::Fix, &args.ending)),
            Self::Stage(args) if args.stage == Stage::Queue => {
                Some((RunKind::StageQueue, &args.ending))
            }
            Self::Ci(args) => args.ending().map(|args| (RunKind::CiPublish, args)),
            _ => None,
        }
    }

    fn is_unattended(&self) -> bool {
        self.ending().is_some() || matches!(self, Self::Stage(_) | Self::Ci(_) | Self::Serve(_))
    }
}

fn main() -> ExitCode {
    let (cli, now) = (Cli::parse(), Timestamp::now());
    log::install(cli.log_format, cli.command.is_unattended());
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();

    let ended = catch_unwind(AssertUnwindSafe(|| execute(cli, now))).unwrap_or_else(|_| {
        let cause = "crashlane panicked, which is a bug; its log says where".to_owned();
        Err(Stop { status: ending::PANICKED, cause })
    });
    ending::finish(ended).into()
}

fn execute(cli: Cli, now: Timestamp) -> Result<u8, Stop> {
    if let Some((kind, ResultArgs { result })) = cli.command.ending() {
        let folder = std::env::current_dir().context("cannot open the current folder")?;
        let ending = Ending { kind, folder, copy: result.clone(), output: Output::new(cli.json) };
        ending::begin(ending, Run::starting_at(now))?;
    }
    tracing::debug!("crashlane {}", env!("CARGO_PKG_VERSION"));
    let work = async {
        let code = dispatch(cli, now).await?;
        Ok((0..=u8::MAX).find(|status| ExitCode::from(*status) == code).unwrap_or(1))
    };
    // One thread: a sandbox dies with the thread that started it.
    let runtime = ending::runtime()?;
    let ended = runtime.block_on(ending::unless_signalled(work));
    runtime.shutdown_background();
    ended
}

fn assets() -> Assets {
    let prompts = PROMPTS.files().filter_map(|file| {
        Some((file.path().to_str()?.to_owned(), file.contents_utf8()?.to_owned()))
    });
    Assets {
        defaults: include_str!("../../config/defaults.toml"),
        classes: include_str!("../../config/classes.toml"),
        prompts: prompts.collect(),
    }
}

async fn dispatch(cli: Cli, now: Timestamp) -> Result<ExitCode> {
    let assets = assets();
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
        Command::Serve(args) if args.job => return serve::cmd_job(&folder, &assets, now).await,
        Command::Schema(_) => return schema::cmd_schema(&assets),
        Command::Completions(args) => return completions::cmd_completions(Cli::command(), args),
        _ => {}
    }
    let config = Config::load(&folder, &assets)?;
    let context = Context { config, assets, output, now };
    match cli.command {
        Command::Init(_) | Command::Doctor(_) | Command::Schema(_) | Command::Completions(_) => {
            unreachable!("it has returned above")
        }
        Command::Triage(args) => triage::cmd_triage(&context, args),
        Command::Fix(args) => fix::cmd_fix(context, args).await,
        Command::Verify(args) => verify::cmd_verify(&context, args).await,
        Command::Run(args) => run::cmd_run(context, &args).await,
        Command::Serve(args) => serve::cmd_serve(context, &args).await,
        Command::Queue(args) => queue::cmd_queue(&context, &args),
        Command::Rollout(args) => rollout::cmd_rollout(context, args).await,
        Command::Replay(args) => replay::cmd_replay(&context, args).await,
        Command::Stats(_) => stats::cmd_stats(&context),
        Command::Show(args) => show::cmd_show(&context, &args),
        Command::Prune(args) => prune::cmd_prune(&context, &args),
        Command::Forget(args) => forget::cmd_forget(&context, &args),
        Command::Prompts(args) => prompts::cmd_prompts(&context, &args),
        Command::Backtest(args) => backtest::cmd_backtest(context, args).await,
        Command::Stage(args) => stage::cmd_stage(context, &args).await,
        Command::Ci(args) => ci::cmd_ci(context, args).await,
        Command::Mcp(args) => cmd_mcp(context, args).await,
    }
}
