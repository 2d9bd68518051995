use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{Asked, Fixed, Pipeline, Run, RunKind, RunResult};
use crashlane_queue::outcome_text;
use serde_json::json;

use super::{AppArgs, Context, status};
use crate::{
    ending::{self, ResultArgs},
    progress,
};

/// Take one crash through every stage, to a proven branch or a reason why not
#[derive(Args)]
pub struct FixArgs {
    /// A crash report (`-` is standard input), or a Crashlytics or Sentry issue's id or link
    #[arg(value_name = "REPORT|ISSUE")]
    subject: PathBuf,
    /// What you know or suspect, in your own words, for the model
    #[arg(long, value_name = "TEXT")]
    hint: Option<String>,
    /// The same as --hint
    #[arg(value_name = "HINT", conflicts_with = "hint")]
    words: Vec<String>,
    /// Start afresh on a crash that ended without a fix, or is parked
    #[arg(long)]
    retry: bool,
    #[command(flatten)]
    app: AppArgs,
    #[command(flatten)]
    pub ending: ResultArgs,
}

pub async fn cmd_fix(context: Context, args: FixArgs) -> Result<ExitCode> {
    let hint = args.hint.or(Some(args.words.join(" "))).filter(|hint| !hint.trim().is_empty());
    let pipeline = Pipeline::open(context.config, &context.assets)?;
    let (run, app) = (Run::starting_at(context.now), args.app.into());
    ending::watch(&pipeline, &run);
    let asked = Asked { hint: hint.as_deref(), retry: args.retry };
    let fixed = progress::during(pipeline.fix(&run, &args.subject, &app, asked)).await?;
    let exit_status = pipeline.has_failed().into();
    let result = RunResult::of(RunKind::Fix, &run, Some(&pipeline.store()), exit_status, None);
    if let Fixed::Before(outcome) = &fixed {
        ending::settle(result.with_known(&outcome.body));
        let way_on = match outcome.body.proposal {
            Some(_) => "it is never proposed twice",
            None => "--retry starts afresh",
        };
        let run = &outcome.run;
        tracing::info!("run {run} already finished this crash, so nothing was repeated; {way_on}");
    } else {
        ending::settle(result.with_builds(&pipeline));
    }
    match fixed {
        Fixed::Now(outcome) | Fixed::Before(outcome) => {
            context.output.print(&outcome, |style| outcome_text(&outcome.body, style))?
        }
        // Each was reported as it happened.
        Fixed::Failed(failures) => {
            context.output.print(&json!({ "failures": failures }), |_| String::new())?
        }
    }
    Ok(status(pipeline.has_failed()))
}
