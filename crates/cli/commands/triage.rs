use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use crashlane_queue::triage_text;

use super::{AppArgs, Context, status};
use crate::output::report;

/// Find the code and commit behind crash reports, with no model, key or network
#[derive(Args)]
pub struct TriageArgs {
    /// Files or folders of reports; `-` is standard input
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    app: AppArgs,
}

pub fn cmd_triage(context: &Context, args: TriageArgs) -> Result<ExitCode> {
    let triaged =
        crashlane_pipeline::triage(&context.config, &args.reports, &args.app.into(), context.now)?;
    context.output.print(&triaged, |style| {
        triaged
            .crashes
            .iter()
            .map(|triage| triage_text(triage, style))
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    triaged.failures.iter().for_each(|failure| report(&failure.message));
    Ok(status(!triaged.failures.is_empty()))
}
