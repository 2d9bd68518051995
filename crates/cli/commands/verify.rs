use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::Subject;
use crashlane_queue::{printable, proof_text};
use crashlane_schema::{TestId, Verdict};

use super::{AppArgs, Context, status};

/// Put any branch through the five gates; exits with 0 only if it is proven to fix the crash
#[derive(Args)]
pub struct VerifyArgs {
    /// The crash report; `-` is standard input
    report: PathBuf,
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
    let VerifyArgs { report, branch, test, app } = args;
    let verified = crashlane_pipeline::verify(
        &context.config,
        Subject::Report(report),
        &app.into(),
        &branch,
        test,
        context.now,
    )
    .await?;
    context.output.print(&verified, |style| {
        format!("{}\n{}", proof_text(&verified.proof, style), printable(&verified.output))
    })?;
    Ok(status(verified.proof.verdict != Verdict::Proven))
}
