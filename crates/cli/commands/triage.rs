use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Args;
use crashlane_queue::{triage_list, triage_text};

use super::{AppArgs, Context, status};
use crate::output::report;

/// Find the code and commit behind crash reports, with no model, key or network
#[derive(Args)]
pub struct TriageArgs {
    /// Files or folders of reports; `-` is standard input
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    /// Show only the crash whose id starts with this
    #[arg(long, value_name = "ID")]
    crash: Option<String>,
    #[command(flatten)]
    app: AppArgs,
}

pub fn cmd_triage(context: &Context, args: TriageArgs) -> Result<ExitCode> {
    let mut triaged =
        crashlane_pipeline::triage(&context.config, &args.reports, &args.app.into(), context.now)?;
    if let Some(id) = &args.crash {
        triaged.crashes.retain(|triage| triage.crash.id.as_str().starts_with(id));
    }
    context.output.print(&triaged, |style| match triaged.crashes.as_slice() {
        [] => String::new(),
        [only] => triage_text(only, style),
        many => triage_list(many, style),
    })?;
    triaged.failures.iter().for_each(|failure| report(&failure.message));
    if let Some(id) = &args.crash {
        ensure!(
            !triaged.crashes.is_empty(),
            "no crash has the id {id:?}; drop --crash to list them"
        );
    }
    Ok(status(!triaged.failures.is_empty()))
}
