//! An exact replay of many cases waits for nothing but the processor, so it takes every core.

use std::{
    collections::{BTreeSet, HashMap},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use anyhow::Result;
use crashlane_queue::ReplayedCase;

use super::{Replay, choice::Source};

/// Each thread sets up a pipeline of its own, which fewer cases do not repay.
const LEAST_CASES_EACH: usize = 16;
/// As the main thread's.
const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Finished {
    /// By their place among the sources.
    pub cases: HashMap<usize, ReplayedCase>,
    pub changes: BTreeSet<String>,
}

/// Whatever fails here is left to the caller, who tries it alone and reports it.
pub(super) fn replay_on_every_core(
    sources: &[Source],
    open: impl Fn() -> Result<Replay> + Sync,
) -> Finished {
    let next = AtomicUsize::new(0);
    let work = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        let (mut replay, mut cases) = (open().ok()?, HashMap::new());
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for (place, source) in places.map_while(|place| Some((place, sources.get(place)?))) {
            let case = runtime.block_on(replay.replay(source, false));
            cases.extend(case.ok().flatten().map(|case| (place, case)));
        }
        Some(Finished { cases, changes: replay.changes })
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut finished = Finished::default();
    thread::scope(|scope| {
        let start =
            |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let count = cores.min(sources.len() / LEAST_CASES_EACH);
        let threads = Vec::from_iter((0..count).filter_map(start));
        for part in threads.into_iter().filter_map(|thread| thread.join().ok()?) {
            finished.cases.extend(part.cases);
            finished.changes.extend(part.changes);
        }
    });
    finished
}
