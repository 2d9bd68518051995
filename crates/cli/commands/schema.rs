use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{Assets, config_schema};

use crate::output::print_line;

/// Print the JSON Schema of crashlane.toml, for an editor
#[derive(Args)]
pub struct SchemaArgs {}

pub fn cmd_schema(assets: &Assets) -> Result<ExitCode> {
    print_line(&serde_json::to_string_pretty(&config_schema(assets.defaults)?)?)?;
    Ok(ExitCode::SUCCESS)
}
