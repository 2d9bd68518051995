use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result};
use clap::Args;
use crashlane_queue::{html, terminal};

use super::Context;

/// Show every unresolved crash, by lane
#[derive(Args)]
pub struct QueueArgs {
    /// Also write it as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn cmd_queue(context: &Context, args: &QueueArgs) -> Result<ExitCode> {
    let queue = crashlane_pipeline::stored_queue(&context.config)?;
    if let Some(path) = &args.html {
        fs::write(path, html(&queue)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    context.output.print(&queue, |style| terminal(&queue, style))?;
    Ok(ExitCode::SUCCESS)
}
