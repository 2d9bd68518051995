use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use crashlane_pipeline::{Config, Run, ci};
use serde_json::json;

use super::{Context, status};
use crate::{
    ending::{self, ResultArgs},
    log,
    output::Output,
};

/// The jobs of the pipeline that `crashlane init --ci` writes
///
/// Together they are `run`, on several machines. They pass sealed files in crashlane-ci/.
#[derive(Args)]
pub struct CiArgs {
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    /// Fetch, follow up and classify, and write an order for each crash that needs a worker
    Plan,
    /// Work on one slot's orders, with no forge or chat token
    Work {
        /// linux or macos
        runner: ci::Runner,
        /// Which of the workers this is, from 1
        #[arg(default_value_t = 1)]
        slot: usize,
        /// How many workers share this runner's orders
        #[arg(default_value_t = 1)]
        slots: usize,
    },
    /// Check what the workers returned, publish it, and send the queue
    Publish(ResultArgs),
    /// Unseal a pipeline's state here, for queue, show, stats and replay
    Restore {
        /// The sealed state [default: crashlane-ci/state/state]
        file: Option<PathBuf>,
    },
    /// Seal the state here as the pipeline's, as after restore and prune
    Seal,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Engine {
    Github,
    Gitlab,
}

impl CiArgs {
    /// Only the last job ends a run.
    pub fn ending(&self) -> Option<&ResultArgs> {
        if let Job::Publish(args) = &self.job { Some(args) } else { None }
    }
}

pub async fn cmd_ci(context: Context, args: CiArgs) -> Result<ExitCode> {
    let Context { config, assets, output, now } = context;
    match args.job {
        Job::Plan => {
            let run = Run::starting_at(now);
            log::set_run(&run.id);
            let planned = ci::plan(config, &assets, &run).await?;
            let count = |runner| planned.orders.get(&runner).unwrap_or(&0);
            let (linux, macos) = (count(ci::Runner::Linux), count(ci::Runner::Macos));
            output.print(&planned, |_| format!("Orders: {linux} for Linux, {macos} for macOS."))?;
            Ok(status(planned.has_failed))
        }
        Job::Work { runner, slot, slots } => {
            let worked = ci::work(&config, &assets, runner, (slot, slots)).await?;
            let (done, failed) = (worked.done.len(), worked.failed.len());
            output.print(&worked, |_| format!("Orders: {done} done, {failed} failed."))?;
            Ok(status(failed > 0))
        }
        Job::Publish(_) => {
            let published = ci::publish(config, &assets, now, ending::watch).await?;
            let ci::Published { orders, accepted, failures, .. } = published;
            output.print(&published, |_| {
                format!("Orders: {accepted} of {orders} came back finished. Failures: {failures}.")
            })?;
            ending::settle(published.result);
            Ok(status(failures > 0))
        }
        Job::Restore { file } => wrote(output, &ci::restore(&config, file)?),
        Job::Seal => wrote(output, &ci::seal(&config)?),
    }
}

fn wrote(output: Output, file: &Path) -> Result<ExitCode> {
    output.print(&json!({ "file": file }), |_| format!("Wrote {}.", file.display()))?;
    Ok(ExitCode::SUCCESS)
}

/// What `init --ci` adds to `init`: the pipeline's files, and what a person must still do.
pub fn write_pipeline(config: &Config, engine: Engine) -> Result<(ci::Written, String)> {
    let engine = match engine {
        Engine::Github => ci::Engine::Github,
        Engine::Gitlab => ci::Engine::Gitlab,
    };
    let written = ci::write_pipeline(config, engine)?;
    let mut text = format!("Wrote {}.\n\nSet these secrets:\n", written.files.join(" and "));
    for ci::Secret { name, scope, .. } in &written.secrets {
        text += format!("  {name:<32} {}", scope.unwrap_or_default()).trim_end();
        text += "\n";
    }
    text += "Make each of crashlane's two keys with `openssl rand -hex 32`. One model's key is enough, and Slack is optional.\n\nThen:\n";
    text.extend(written.steps.iter().map(|step| format!("  - {step}\n")));
    Ok((written, text))
}
