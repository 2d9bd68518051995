//! Taking turns, where several crashes are at work on one thread.
//!
//! Work says what it needs with [`take`], and whoever gave it its [`Seat`] decides when. Work that
//! has no seat never waits. Time that is lost to other work counts on no [`Stopwatch`], and so
//! toward no limit.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
    time::{Duration, Instant},
};

use tokio::time::error::Elapsed;

tokio::task_local!(static SEAT: Seat);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// To send one request.
    Model,
    /// That every more urgent crash has ended.
    Front,
    /// A moment between builds, for talking to a forge. A checkout would hold up the thread that
    /// awaits the forge's answer, and git the one that watches a build.
    Pause,
    /// To make a checkout, and build and test in it.
    Machine,
}

impl Need {
    pub fn is_of_the_machine(self) -> bool {
        matches!(self, Self::Pause | Self::Machine)
    }

    /// Whether the two cannot be given to different crashes at once.
    pub fn rivals(self, other: Self) -> bool {
        self == other || (self.is_of_the_machine() && other.is_of_the_machine())
    }
}

/// What one crash has and waits for. Clones share it.
#[derive(Clone, Default)]
pub struct Seat(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// And since when.
    wanted: Option<(Need, Instant)>,
    held: Vec<Need>,
    lost: Duration,
}

/// It ends when it is dropped.
#[must_use]
pub struct Turn(Option<(Seat, Need)>);

/// Waits for `need`, unless this work has it already.
pub async fn take(need: Need) -> Turn {
    let Ok(seat) = SEAT.try_with(Seat::clone) else { return Turn(None) };
    if !seat.holds(|held| held.rivals(need)) {
        seat.state().wanted = Some((need, Instant::now()));
        // Whoever grants it polls next, so no waker is kept.
        poll_fn(|_| if seat.wants().is_some() { Poll::Pending } else { Poll::Ready(()) }).await;
    }
    seat.state().held.push(need);
    Turn(Some((seat, need)))
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some((seat, need)) = &self.0 {
            let held = &mut seat.state().held;
            held.iter().position(|it| it == need).map(|index| held.remove(index));
        }
    }
}

impl Seat {
    pub fn seat<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        SEAT.scope(self.clone(), work)
    }

    pub fn wants(&self) -> Option<Need> {
        self.state().wanted.map(|(need, _)| need)
    }

    pub fn holds(&self, is_it: impl Fn(Need) -> bool) -> bool {
        self.state().held.iter().copied().any(is_it)
    }

    /// Ends its wait. Its work must be polled before anything else is granted.
    pub fn grant(&self) {
        let mut state = self.state();
        if let Some((_, since)) = state.wanted.take() {
            state.lost += since.elapsed();
        }
    }

    /// Other work has had the thread for so long.
    pub fn held_up(&self, time: Duration) {
        let mut state = self.state();
        if state.wanted.is_none() {
            state.lost += time;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Measures the time that the work in hand has had to itself.
pub struct Stopwatch {
    started: Instant,
    lost_before: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { started: Instant::now(), lost_before: lost() }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed().saturating_sub(lost().saturating_sub(self.lost_before))
    }
}

fn lost() -> Duration {
    SEAT.try_with(|seat| seat.state().lost).unwrap_or_default()
}

/// As tokio's, by a [`Stopwatch`].
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Elapsed> {
    let (watch, mut work) = (Stopwatch::start(), pin!(work));
    loop {
        let result = tokio::time::timeout(limit.saturating_sub(watch.elapsed()), &mut work).await;
        if result.is_ok() || watch.elapsed() >= limit {
            return result;
        }
    }
}
