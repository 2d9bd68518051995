//! Both ends of the process that does one job. The pipeline blocks its thread, and may be killed.
//!
//! The child reads its order from standard input, where no other user can see the hint, and writes
//! how it went to standard output. It lives only while that input is open, so never past its parent.

use std::{
    io::{self, Seek, Write},
    os::unix::process::CommandExt,
    process::{self, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use crashlane_pipeline::{Assets, Config, Handled, Job, Pipeline, Run, RunKind, RunResult};
use serde::{Deserialize, Serialize};

use crate::senders::Sender;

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

/// The child's end. Its caller prints what this returns, as JSON. `on_result` is called only if the
/// job came to a run.
pub async fn do_job(
    config: Config,
    assets: &Assets,
    run: &Run,
    on_result: impl FnOnce(RunResult),
) -> Result<Handled> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let Order { job, given_up_for } = serde_json::from_str(&line).context("no job was given")?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(2)
    });
    let work = async {
        let pipeline = Pipeline::open(config, assets)?;
        if let Some(why) = &given_up_for {
            return pipeline.give_up(run, &job, why).await;
        }
        let handled = pipeline.handle(run, &job).await?;
        if matches!(handled, Handled::Done) {
            let status = pipeline.has_failed().into();
            on_result(RunResult::of(RunKind::Fix, run, Some(&pipeline.store()), status, None));
        }
        Ok(handled)
    };
    Ok(work.await.unwrap_or_else(|error| Handled::failed(&error)))
}
