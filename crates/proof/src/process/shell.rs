//! A shell that runs one command after another, so that a daemon lives on between them.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result};
use crashlane_store::turn::timeout;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout, Command},
};

use super::{End, Family, LOG_BYTES, Output};

pub struct Shell {
    commands: ChildStdin,
    statuses: BufReader<ChildStdout>,
    log: Output,
    family: Option<Family>,
}

impl Shell {
    /// `command` starts a POSIX shell.
    pub fn start(mut command: Command) -> Result<Self> {
        let (log, writer) = Output::pipe(LOG_BYTES)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(writer);
        let mut family = Family::start(command)?;
        let pipes = family.child.stdin.take().zip(family.child.stdout.take());
        let (commands, statuses) = pipes.context("the shell has no pipes")?;
        Ok(Self { commands, statuses: BufReader::new(statuses), log, family: Some(family) })
    }

    /// False once a command has timed out or ended the shell. None of its processes is left then.
    pub fn is_alive(&self) -> bool {
        self.family.is_some()
    }

    /// As [`super::run`], in `folder` of the shell's own.
    pub async fn run(
        &mut self,
        folder: &str,
        words: impl Iterator<Item = &str>,
        limit: Duration,
    ) -> (End, String) {
        let words: Vec<String> = words.map(quoted).collect();
        let line = format!(
            "(cd ./{} && exec {}) </dev/null >&2; echo $?\n",
            quoted(folder),
            words.join(" ")
        );
        let status = async {
            self.commands.write_all(line.as_bytes()).await.ok()?;
            let mut status = String::new();
            (&mut self.statuses).take(8).read_line(&mut status).await.ok()?;
            status.trim_end().parse().ok()
        };
        let status = self.log.during(timeout(limit, status)).await;
        if !matches!(status, Ok(Some(_))) {
            self.family = None;
        }
        let end = match status {
            Ok(status) => End::Exited(status.unwrap_or(-1)),
            Err(_) => End::TimedOut { seconds: limit.as_secs() },
        };
        (end, self.log.take_text())
    }
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENT: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn words_stay_text_and_a_daemon_lives_until_a_command_times_out() {
        let mut shell = Shell::start(Command::new("/bin/sh")).unwrap();
        let text = "it's $(echo 1) `echo 2`;\n\"*\"";
        let echoed = shell.run("", ["printf", "%s", text].into_iter(), PATIENT).await;
        assert_eq!(echoed, (End::Exited(0), text.to_owned()));

        let script = "read -r id < <(setsid sh -c 'echo $$; exec sleep 600'); echo $id; exit 3";
        let (end, daemon) = shell.run("", ["bash", "-c", script].into_iter(), PATIENT).await;
        let is_running = || {
            let line = std::fs::read(format!("/proc/{}/cmdline", daemon.trim()));
            line.is_ok_and(|line| !line.is_empty())
        };
        assert_eq!(end, End::Exited(3));
        assert_eq!(shell.run("", ["true"].into_iter(), PATIENT).await.0, End::Exited(0));
        assert!(shell.is_alive() && is_running());

        let (end, _) = shell.run("", ["sleep", "600"].into_iter(), Duration::ZERO).await;
        assert_eq!(end, End::TimedOut { seconds: 0 });
        assert!(!shell.is_alive() && !is_running());
    }
}
