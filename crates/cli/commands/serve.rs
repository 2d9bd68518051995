use std::{
    net::SocketAddr,
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{Assets, Run};
use jiff::Timestamp;
use serde_json::json;

use super::Context;
use crate::{log, output::print_line};

/// Take up issues as Firebase Alerts, Sentry, a signed call or a Slack command names them
#[derive(Args)]
pub struct ServeArgs {
    /// Where to listen; port 0 takes a free one [default: `serve.listen`, or 127.0.0.1:8377]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Do the one job on standard input, as the server's child
    #[arg(long, hide = true)]
    pub job: bool,
}

pub async fn cmd_job(folder: &Path, assets: &Assets, now: Timestamp) -> Result<ExitCode> {
    let run = Run::starting_at(now);
    log::set_run(&run.id);
    let log_result = |result| log::result(&json!(result));
    let handled = crashlane_serve::do_job(folder, assets, &run, log_result).await?;
    print_line(&serde_json::to_string(&handled)?)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn cmd_serve(context: Context, args: &ServeArgs) -> Result<ExitCode> {
    let Context { config, output, .. } = context;
    // Asked now: once an upgrade has replaced the file, Linux no longer knows its path.
    let program = std::env::current_exe()?;
    let child = move || {
        let mut command = Command::new(&program);
        // With the same arguments, it logs in the same way.
        command.args(std::env::args_os().skip(1)).arg("--job");
        command
    };
    let announce = |address| {
        let url = format!("http://{address}");
        output.print(&json!({ "listening": url }), |_| format!("Listening on {url}"))
    };
    crashlane_serve::serve(&config, args.listen, child, announce).await?;
    Ok(ExitCode::SUCCESS)
}
