use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;

use super::{AppArgs, Context};

/// Give an editor's agent the crashes and `verify`, over MCP on standard input and output
#[derive(Args)]
pub struct McpArgs {
    /// The folder of crashlane.toml and the state [default: the current folder]
    #[arg(value_name = "FOLDER")]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    app: AppArgs,
}

pub async fn cmd_mcp(context: Context, args: McpArgs) -> Result<ExitCode> {
    crate::mcp::serve(context.config, args.app.into()).await?;
    // After a signal a thread still reads standard input, and the runtime would wait for it.
    std::process::exit(0)
}
