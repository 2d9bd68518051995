//! Both ends of the process that does one job. The pipeline blocks its thread, and may be killed.
//!
//! The child reads its order from standard input, where no other user can see the hint, and writes
//! how it went to standard output. It lives only while that input is open, so never past its parent.

use std::{
    io::{self, Seek, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{self, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use crashlane_pipeline::{
    Assets, Config, Handled, Job, Pipeline, Run, RunKind, RunResult, tell_of_stop,
};
use serde::{Deserialize, Serialize};

use crate::senders::Sender;

/// The exit status of a command that could not do its work.
const STOPPED: u8 = 2;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    /// If set, the child only tells the team.
    pub given_up_for: Option<String>,
}

/// An error means that the child gave no account of itself.
pub fn run(mut command: Command, order: &Order, must_stop: impl Fn() -> bool) -> Result<Handled> {
    for sender in Sender::ALL {
        command.env_remove(sender.variable());
    }
    let (line, mut account) = (serde_json::to_string(order)? + "\n", tempfile::tempfile()?);
    // In a group of its own, so that Ctrl-C leaves it the grace period too.
    command.stdin(Stdio::piped()).stdout(account.try_clone()?).process_group(0);
    let mut child = command.spawn().context("cannot start crashlane")?;
    if let Some(input) = &mut child.stdin {
        // If it has ended already, its status says more.
        let _ = input.write_all(line.as_bytes());
    }
    while child.try_wait()?.is_none() && !must_stop() {
        thread::sleep(Duration::from_millis(50));
    }
    child.kill()?;
    let status = child.wait()?;
    account.rewind()?;
    serde_json::from_reader(account).ok().with_context(|| format!("its run ended with {status}"))
}

/// The child's end. Its caller prints what this returns, as JSON. `on_result` is called if the job
/// came to a run or stopped early.
pub async fn do_job(
    folder: &Path,
    assets: &Assets,
    run: &Run,
    on_result: impl FnOnce(RunResult),
) -> Result<Handled> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let Order { job, given_up_for } = serde_json::from_str(&line).context("no job was given")?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(STOPPED.into())
    });
    let pipeline = Config::load(folder, assets).and_then(|config| Pipeline::open(config, assets));
    if let Some(why) = given_up_for {
        let told = async { pipeline?.give_up(run, &job, &why).await };
        // What stopped the job may be the configuration or the database, which this does without.
        if told.await.is_err() {
            tell_of_stop(folder, assets, &run.id, &format!("{job}: {why}")).await?;
        }
        return Ok(Handled::Done);
    }

    let store = pipeline.as_ref().ok().map(Pipeline::store);
    let work = async {
        let pipeline = pipeline?;
        anyhow::Ok((pipeline.handle(run, &job).await?, u8::from(pipeline.has_failed())))
    };
    let (handled, status) = work.await.unwrap_or_else(|error| (Handled::failed(&error), STOPPED));
    let error = match &handled {
        Handled::Done => None,
        Handled::Failed(why) => Some(why.clone()),
        _ => return Ok(handled),
    };
    on_result(RunResult::of(RunKind::Serve, run, store.as_ref(), status, error));
    Ok(handled)
}
