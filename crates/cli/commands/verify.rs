use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result};
use clap::Args;
use crashlane_pipeline::{AppChoice, Subject};
use crashlane_queue::{printable, proof_text};
use crashlane_schema::{TestId, Verdict};
use serde::de::DeserializeOwned;

use super::{AppArgs, Context, status};

/// Put any branch through the five gates; exits with 0 only if it is proven to fix the crash
#[derive(Args)]
pub struct VerifyArgs {
    /// The crash report; `-` is standard input
    #[arg(required_unless_present = "crash")]
    report: Option<PathBuf>,
    /// In place of a report: the crash as a pull request's command gives it
    #[arg(long, value_name = "JSON", conflicts_with = "report")]
    crash: Option<String>,
    /// Keys of the app's `tests` table, such as {"task":"testFreeDebugUnitTest"}
    #[arg(long, value_name = "JSON", default_value = "{}", hide_default_value = true)]
    runner: String,
    /// The branch or commit that claims to fix it
    #[arg(long, value_name = "REV")]
    branch: String,
    /// The test that reproduces it: pkg.Class#method or pkg.Class
    #[arg(long, value_name = "ID")]
    test: TestId,
    #[command(flatten)]
    app: AppArgs,
}

pub async fn cmd_verify(context: &Context, args: VerifyArgs) -> Result<ExitCode> {
    let VerifyArgs { report, crash, runner, branch, test, app } = args;
    let subject = match report {
        Some(report) => Subject::Report(report),
        None => Subject::Outline(parse("--crash", &crash.unwrap_or_default())?),
    };
    let choice = AppChoice { runner: parse("--runner", &runner)?, ..app.into() };
    let verified =
        crashlane_pipeline::verify(&context.config, subject, &choice, &branch, test, context.now)
            .await?;
    context.output.print(&verified, |style| {
        format!("{}\n{}", proof_text(&verified.proof, style), printable(&verified.output))
    })?;
    Ok(status(verified.proof.verdict != Verdict::Proven))
}

fn parse<T: DeserializeOwned>(option: &str, json: &str) -> Result<T> {
    serde_json::from_str(json)
        .with_context(|| format!("cannot read {option}; copy the pull request's whole command"))
}
