//! Runs commands to their end or their deadline, in bounded memory, and leaves no process behind.

mod family;
mod output;
mod shell;
mod watchdog;

use std::{process::Stdio, time::Duration};

use anyhow::Result;
use crashlane_store::turn::timeout;
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncWriteExt, process::Command};

use family::Family;
use output::Output;
pub use shell::Shell;
pub use watchdog::Watchdog;

/// Kept from each end of a log.
const LOG_BYTES: usize = 64 << 10;
/// Kept from each end of an answer that is to be parsed.
const ANSWER_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// With this status; -1 after a signal.
    Exited(i32),
    TimedOut {
        seconds: u64,
    },
}

/// A command that has ended. The middle of a very long output is left out.
#[derive(Debug)]
pub struct Finished {
    pub end: End,
    /// Whole up to 16 MiB.
    pub stdout: String,
    pub stderr: String,
}

/// How it ended, and its standard output and error as one text.
pub async fn run(command: Command, limit: Duration) -> Result<(End, String)> {
    run_keeping(LOG_BYTES, command, limit).await
}

/// As [`run`], but the text is whole up to 16 MiB.
pub async fn run_in_full(command: Command, limit: Duration) -> Result<(End, String)> {
    run_keeping(ANSWER_BYTES, command, limit).await
}

async fn run_keeping(bytes: usize, mut command: Command, limit: Duration) -> Result<(End, String)> {
    let (mut log, writer) = Output::pipe(bytes)?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let end = log.during(finish(Family::start(command)?, limit)).await?;
    Ok((end, log.take_text()))
}

/// As [`run`], for a command that reads `input` and answers on its standard output.
pub async fn ask(mut command: Command, input: Vec<u8>, limit: Duration) -> Result<Finished> {
    let (mut answer, stdout) = Output::pipe(ANSWER_BYTES)?;
    let (mut log, stderr) = Output::pipe(LOG_BYTES)?;
    command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr);
    let mut family = Family::start(command)?;
    if let Some(mut stdin) = family.child.stdin.take() {
        // If the command stops reading, its own output says why.
        tokio::spawn(async move { stdin.write_all(&input).await });
    }
    let end = answer.during(log.during(finish(family, limit))).await?;
    Ok(Finished { end, stdout: answer.take_text(), stderr: log.take_text() })
}

async fn finish(mut family: Family, limit: Duration) -> Result<End> {
    Ok(match timeout(limit, family.child.wait()).await {
        Ok(status) => End::Exited(status?.code().unwrap_or(-1)),
        Err(_) => End::TimedOut { seconds: limit.as_secs() },
    })
}
