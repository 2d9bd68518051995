//! Runs one command to its end or its deadline, in bounded memory.

use std::{collections::VecDeque, process::Stdio, time::Duration};

use anyhow::{Context, Result};
use process_wrap::tokio::{CommandWrap, KillOnDrop, ProcessGroup};
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver, process::Command, time::timeout};

/// Kept from each end of the output.
const KEPT_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// With this status; -1 after a signal.
    Exited(i32),
    TimedOut {
        seconds: u64,
    },
}

/// How it ended, and its standard output and error as one text.
pub async fn run(mut command: Command, limit: Duration) -> Result<(End, String)> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let (reader, writer) = std::io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = CommandWrap::from(command)
        .wrap(ProcessGroup::leader())
        .wrap(KillOnDrop)
        .spawn()
        .with_context(|| format!("cannot start {program}"))?;

    let mut reader = Receiver::from_owned_fd(reader.into())?;
    let mut output = Ends::default();
    let end = {
        let reading = output.fill_from(&mut reader);
        let waiting = timeout(limit, child.inner_mut().wait());
        tokio::pin!(reading, waiting);
        tokio::select! {
            end = &mut waiting => end,
            () = &mut reading => waiting.await,
        }
    };
    // This fails only when nothing is left to kill.
    let _ = child.start_kill();
    let _ = timeout(Duration::from_secs(2), output.fill_from(&mut reader)).await;
    let end = match end {
        Ok(status) => End::Exited(status?.code().unwrap_or(-1)),
        Err(_) => End::TimedOut { seconds: limit.as_secs() },
    };
    Ok((end, output.into_text()))
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Ends {
    async fn fill_from(&mut self, reader: &mut Receiver) {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(count @ 1..) = reader.read(&mut buffer).await {
            let (head, tail) = buffer[..count].split_at(count.min(KEPT_BYTES - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            let excess = self.tail.len().saturating_sub(KEPT_BYTES);
            self.tail.drain(..excess);
            self.dropped += excess;
        }
    }

    fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
