use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use crashlane_queue::stats_text;

use super::Context;

/// Show how many crashes were reproduced and fixed, how fast, and at what cost
#[derive(Args)]
pub struct StatsArgs {}

pub fn cmd_stats(context: &Context) -> Result<ExitCode> {
    let stats = crashlane_pipeline::stored_stats(&context.config)?;
    context.output.print(&stats, |style| stats_text(&stats, style))?;
    Ok(ExitCode::SUCCESS)
}
