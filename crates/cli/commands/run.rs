use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{DryRun, Pipeline, Run, RunKind, RunResult};
use crashlane_queue::{Queue, printable, run_table, terminal};
use serde::Serialize;

use super::{Context, status};
use crate::{
    ending::{self, ResultArgs},
    output::report,
    progress,
};

/// The nightly job: every app of crashlane.toml, from its crashes to the morning queue
#[derive(Args)]
pub struct RunArgs {
    /// List the crashes that would be taken up and what they may cost, and stop
    #[arg(long, conflicts_with = "result")]
    pub dry_run: bool,
    #[command(flatten)]
    pub ending: ResultArgs,
}

#[derive(Serialize)]
struct Ran<'a> {
    #[serde(flatten)]
    queue: &'a Queue,
    result: &'a RunResult,
}

pub async fn cmd_run(context: Context, args: &RunArgs) -> Result<ExitCode> {
    let pipeline = Pipeline::open(context.config, &context.assets)?;
    let run = Run::starting_at(context.now);
    if args.dry_run {
        let plan = pipeline.dry_run(&run).await?;
        context.output.print(&plan, |_| plan_text(&plan))?;
        let batch = plan.batch;
        batch.failures.iter().for_each(|failure| report(&failure.message));
        return Ok(status(!batch.failures.is_empty()));
    }
    ending::watch(&pipeline, &run);
    progress::during(pipeline.run(&run)).await?;
    let queue = pipeline.queue()?;
    let exit_status = pipeline.has_failed().into();
    let result = RunResult::of(RunKind::Run, &run, Some(&pipeline.store()), exit_status, None)
        .with_builds(&pipeline);
    let ran = Ran { queue: &queue, result: &result };
    context.output.print(&ran, |style| terminal(&queue, style) + &run_table(&queue, style))?;
    ending::settle(result);
    Ok(status(pipeline.has_failed()))
}

fn plan_text(DryRun { batch, held_back, estimated_usd, limit_usd }: &DryRun) -> String {
    let mut text = format!(
        "A run would take up {} of {} crashes.\n",
        batch.selected.len(),
        batch.crashes.len()
    );
    for triage in batch.crashes.iter().filter(|triage| batch.selected.contains(&triage.key())) {
        text += &format!(
            "{:>5}  {}: {}\n",
            triage.priority,
            triage.app,
            printable(&triage.crash.title())
        );
    }
    if *held_back > 0 {
        text +=
            &format!("If each try gives a fix, `max_new` or `max_open` holds back {held_back}.\n");
    }
    text + &format!("That should cost about ${estimated_usd:.2}, of at most ${limit_usd:.2}.")
}
