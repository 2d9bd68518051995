use std::{path::Path, process::ExitCode};

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{Assets, Config, DoctorOptions, doctor, without_secrets};
use crashlane_queue::{Check, Finding, Need, Status, checkup_text};
use crashlane_schema::AppName;
use jiff::Timestamp;

use super::status;
use crate::{output::Output, progress};

/// Try each thing that a night needs, with the night's own credentials, and change nothing
#[derive(Args)]
pub struct DoctorArgs {
    /// Check this app alone, besides what the whole run needs
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    /// Post one line to each Slack channel
    #[arg(long)]
    post: bool,
}

/// It reads the configuration itself, since a mistake there is one of its findings.
pub async fn cmd_doctor(
    folder: &Path,
    assets: &Assets,
    output: Output,
    args: &DoctorArgs,
) -> Result<ExitCode> {
    let options = DoctorOptions { app: args.app.clone(), may_post: args.post };
    let mut checkup = progress::during(doctor(folder, assets, &options, Timestamp::now())).await?;
    checkup.checks.extend(Config::load(folder, assets).ok().as_ref().and_then(serve));
    output.print(&checkup, |style| checkup_text(&checkup, style))?;
    Ok(status(checkup.count(Status::Failed) > 0))
}

fn serve(config: &Config) -> Option<Check> {
    let remedy = "Do as that says; docs/serve.md has each secret and setting.";
    let finding = match crashlane_serve::examine(config)? {
        Err(error) => Finding::failed(without_secrets(&format!("{error:#}")), remedy),
        Ok(gaps) if gaps.is_empty() => Finding::ok("Its secrets and settings are valid."),
        Ok(gaps) => Finding::warning(gaps.join(". ") + ".", remedy),
    };
    Some(Check { check: Need::Serve, apps: Vec::new(), finding })
}
