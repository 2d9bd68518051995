//! What a command prints, in bounded memory.

use std::{collections::VecDeque, io::PipeWriter};

use anyhow::Result;
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver};

/// More than any pipe holds.
const PIPE_BYTES: usize = 1 << 20;

/// A pipe's reading end, which keeps the first and the last bytes that come through it.
pub struct Output {
    pipe: Receiver,
    /// From each end.
    kept_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Output {
    pub fn pipe(kept_bytes: usize) -> Result<(Self, PipeWriter)> {
        let (reader, writer) = std::io::pipe()?;
        let pipe = Receiver::from_owned_fd(reader.into())?;
        Ok((Self { pipe, kept_bytes, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }, writer))
    }

    /// Keeps reading until `work` is done.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let reading = async {
            let mut buffer = vec![0; 16 << 10];
            while let Ok(count @ 1..) = self.pipe.read(&mut buffer).await {
                self.keep(&buffer[..count]);
            }
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = reading => never,
        }
    }

    /// All that was written since the last call. It waits for no writer that is still there.
    pub fn take_text(&mut self) -> String {
        let mut rest = vec![0; PIPE_BYTES];
        let count = nix::unistd::read(&self.pipe, &mut rest).unwrap_or(0);
        self.keep(&rest[..count]);

        let mut text = std::mem::take(&mut self.head);
        if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
            text.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        text.extend(self.tail.drain(..));
        String::from_utf8_lossy(&text).into_owned()
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.kept_bytes - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.kept_bytes);
        self.tail.drain(..excess);
        self.dropped += excess;
    }
}
