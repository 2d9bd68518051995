//! Works on a stream's lines on every core, in bounded memory, and hands them on in order.

use std::{
    io::{self, ErrorKind, Read},
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread,
};

use anyhow::Result;
use memchr::{memchr, memrchr};

/// Small enough to be still in a core's cache when that core has read it.
const CHUNK_BYTES: usize = 512 << 10;
/// More would wait for the one that is reading, or for the one thread that takes their results.
const MOST_WORKERS: usize = 6;
/// How many chunks the others may get ahead while one thread waits for a core.
const LEAD: usize = 16;

/// Whole lines, and what was made of each. Chunks are used again, since fresh pages are slow.
struct Chunk<T> {
    bytes: Vec<u8>,
    /// Each with its length.
    lines: Vec<(usize, T)>,
}

struct Stream<'a, T> {
    source: &'a mut (dyn Read + Send),
    longest_line: usize,
    /// The start of the line that the last chunk stopped in.
    carried: Vec<u8>,
    has_ended: bool,
    /// Where each chunk will arrive, in the stream's order.
    order: SyncSender<Receiver<io::Result<Chunk<T>>>>,
}

/// Calls `work` on each line, with a state `S` of its thread's own, and then `take` on this thread.
/// A line longer than `longest_line` may lose its middle, and is still longer.
pub fn for_each_line<S: Default, T: Send>(
    source: &mut (dyn Read + Send),
    longest_line: usize,
    work: impl Fn(&mut S, &[u8]) -> T + Sync,
    mut take: impl FnMut(&[u8], &T) -> Result<()>,
) -> Result<()> {
    let workers = thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS);
    let (order, arrivals) = sync_channel(LEAD);
    let stream = Stream { source, longest_line, carried: Vec::new(), has_ended: false, order };
    let (stream, spare) = (Mutex::new(Some(stream)), Mutex::new(Vec::new()));

    let worker = || -> Option<()> {
        let mut state = S::default();
        loop {
            let (done, arrival) = sync_channel(1);
            let mut guard = lock(&stream);
            let mut chunk = lock(&spare).pop().unwrap_or(Chunk { bytes: vec![], lines: vec![] });
            let open = guard.as_mut()?;
            open.order.send(arrival).ok()?;
            let filled = open.fill(&mut chunk.bytes);
            guard.take_if(|open| open.has_ended || filled.is_err());
            drop(guard);
            let chunk = filled.map(|filled| chunk.worked(filled, |line| work(&mut state, line)));
            done.send(chunk).ok()?;
        }
    };
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(worker);
        }
        // Leaving the loop drops `arrivals`, which stops the workers.
        for arrival in arrivals {
            let chunk = arrival.recv()??;
            let mut start = 0;
            for (length, made) in &chunk.lines {
                take(&chunk.bytes[start..start + length], made)?;
                start += length + 1;
            }
            if chunk.bytes.len() == CHUNK_BYTES {
                lock(&spare).push(chunk);
            }
        }
        Ok(())
    })
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Chunk<T> {
    fn worked(mut self, filled: usize, mut work: impl FnMut(&[u8]) -> T) -> Self {
        self.lines.clear();
        let mut rest = &self.bytes[..filled];
        while !rest.is_empty() {
            let length = memchr(b'\n', rest).unwrap_or(rest.len());
            self.lines.push((length, work(&rest[..length])));
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        self
    }
}

impl<T> Stream<'_, T> {
    /// Gives how much of `bytes` holds whole lines.
    fn fill(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let mut filled = self.carried.len();
        bytes.resize(CHUNK_BYTES.max(filled), 0);
        bytes[..filled].copy_from_slice(&self.carried);
        loop {
            let unsearched = filled;
            while filled < bytes.len() {
                match self.source.read(&mut bytes[filled..]) {
                    Ok(0) => {
                        self.has_ended = true;
                        return Ok(filled);
                    }
                    Ok(count) => filled += count,
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            if let Some(last) = memrchr(b'\n', &bytes[unsearched..]) {
                let end = unsearched + last + 1;
                bytes[end..].clone_into(&mut self.carried);
                return Ok(end);
            }
            filled = filled.min(self.longest_line + 1);
            bytes.resize(filled + CHUNK_BYTES, 0);
        }
    }
}
