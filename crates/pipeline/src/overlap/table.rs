//! The scheduler: several pieces of work on one thread, which take turns, the most urgent first.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
    time::Instant,
};

use anyhow::Result;
use crashlane_store::turn::{Need, Seat};

/// The pause goes before the machine, since it is short and a request often waits behind it.
const GRANTED_FIRST: [Need; 4] = [Need::Model, Need::Front, Need::Pause, Need::Machine];

/// The work, numbered from the most urgent, and what only its owner knows of it.
pub(super) trait Agenda {
    async fn work(&self, item: usize) -> Result<()>;

    /// `ahead` is not empty.
    fn may_start(&self, item: usize, ahead: &[usize]) -> bool;

    /// Whether it may send a request while more urgent work is unfinished.
    fn may_ask(&self, item: usize, ahead: &[usize]) -> Result<bool>;

    fn must_stop(&self, item: usize, seat: &Seat) -> bool;

    /// Its work was dropped before its end.
    fn set_aside(&self, item: usize) -> Result<()>;
}

struct Seated<'a> {
    item: usize,
    seat: Seat,
    work: Pin<Box<dyn Future<Output = Result<()>> + 'a>>,
}

struct Table<'a, A> {
    agenda: &'a A,
    unstarted: std::ops::Range<usize>,
    /// The most urgent first.
    seated: Vec<Seated<'a>>,
}

/// Does the first `count` items. An error ends them all.
pub(super) async fn work_through(agenda: &impl Agenda, count: usize) -> Result<()> {
    let mut table = Table { agenda, unstarted: 0..count, seated: Vec::new() };
    let ended = poll_fn(|context| match table.advance(context) {
        Ok(()) if !table.seated.is_empty() => Poll::Pending,
        ended => Poll::Ready(ended),
    })
    .await;
    while !table.seated.is_empty() {
        // Only after an error, which says more than this one would.
        let _ = table.stop(0);
    }
    ended
}

impl<A: Agenda> Table<'_, A> {
    /// Until all that is left waits for the outside.
    fn advance(&mut self, context: &mut Context<'_>) -> Result<()> {
        for item in self.items(self.seated.len()) {
            self.poll(item, context)?;
        }
        loop {
            let must_stop = |it: &Seated<'_>| self.agenda.must_stop(it.item, &it.seat);
            if let Some(place) = self.seated.iter().position(must_stop) {
                self.stop(place)?;
            } else if let Some(item) = self.next()? {
                self.poll(item, context)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Grants one turn or starts one item. New work gets to say what it needs before a build begins.
    fn next(&mut self) -> Result<Option<usize>> {
        for need in GRANTED_FIRST {
            if need == Need::Machine
                && let Some(item) = self.start()
            {
                return Ok(Some(item));
            }
            for (place, Seated { item, seat, .. }) in self.seated.iter().enumerate() {
                if seat.wants() == Some(need) && self.may_have(place, need)? {
                    seat.grant();
                    return Ok(Some(*item));
                }
            }
        }
        Ok(None)
    }

    fn may_have(&self, place: usize, need: Need) -> Result<bool> {
        let is_taken = self.seated.iter().any(|it| it.seat.holds(|held| held.rivals(need)));
        Ok(match need {
            _ if is_taken => false,
            Need::Front => place == 0,
            Need::Model if place > 0 => {
                self.agenda.may_ask(self.seated[place].item, &self.items(place))?
            }
            _ => true,
        })
    }

    fn start(&mut self) -> Option<usize> {
        let (item, ahead) = (self.unstarted.start, self.items(self.seated.len()));
        if self.unstarted.is_empty() || !(ahead.is_empty() || self.agenda.may_start(item, &ahead)) {
            return None;
        }
        let seat = Seat::default();
        self.seated.push(Seated { item, work: Box::pin(seat.seat(self.agenda.work(item))), seat });
        self.unstarted.next()
    }

    fn poll(&mut self, item: usize, context: &mut Context<'_>) -> Result<()> {
        let Some(place) = self.seated.iter().position(|it| it.item == item) else { return Ok(()) };
        let started = Instant::now();
        let polled = self.seated[place].work.as_mut().poll(context);
        self.hold_up_all_but(item, started);
        match polled {
            Poll::Ready(ended) => {
                self.seated.remove(place);
                ended
            }
            Poll::Pending => Ok(()),
        }
    }

    fn stop(&mut self, place: usize) -> Result<()> {
        let started = Instant::now();
        // This ends its processes and deletes its checkout.
        let item = self.seated.remove(place).item;
        self.hold_up_all_but(item, started);
        self.agenda.set_aside(item)
    }

    fn hold_up_all_but(&self, item: usize, since: Instant) {
        let others = self.seated.iter().filter(|it| it.item != item);
        others.for_each(|it| it.seat.held_up(since.elapsed()));
    }

    fn items(&self, count: usize) -> Vec<usize> {
        self.seated[..count].iter().map(|it| it.item).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, time::Duration};

    use crashlane_store::turn::{Stopwatch, take, timeout};
    use tokio::{sync::Notify, task::yield_now};

    use super::*;

    /// All at once, with no rules.
    struct Free<F>(F);

    impl<F: AsyncFn(usize)> Agenda for Free<F> {
        async fn work(&self, item: usize) -> Result<()> {
            self.0(item).await;
            Ok(())
        }

        fn may_start(&self, _: usize, _: &[usize]) -> bool {
            true
        }

        fn may_ask(&self, _: usize, _: &[usize]) -> Result<bool> {
            Ok(true)
        }

        fn must_stop(&self, _: usize, _: &Seat) -> bool {
            false
        }

        fn set_aside(&self, _: usize) -> Result<()> {
            unreachable!("nothing stops")
        }
    }

    #[tokio::test]
    async fn any_mix_of_turns_overlaps_without_sharing_one_and_ends_in_order() {
        let mut has_overlapped = false;
        for seed in 1..200_u64 {
            let (busy, ended) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
            let most = RefCell::new(0);
            let use_for = async |need: Need, polls| {
                let _turn = take(need).await;
                assert!(!busy.borrow().iter().any(|it| need.rivals(*it)), "seed {seed}");
                busy.borrow_mut().push(need);
                most.replace_with(|most| busy.borrow().len().max(*most));
                let _again = take(need).await;
                for _ in 0..polls {
                    yield_now().await;
                }
                busy.borrow_mut().retain(|it| *it != need);
            };
            let work = async |item: usize| {
                let bits = (seed * 4 + item as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                for byte in bits.to_le_bytes() {
                    let need = [Need::Model, Need::Machine, Need::Pause][usize::from(byte % 3)];
                    use_for(need, byte / 64).await;
                }
                // As publishing does, when it must check a fix again.
                let _turns = (take(Need::Front).await, take(Need::Pause).await);
                use_for(Need::Machine, 1).await;
                use_for(Need::Model, 1).await;
                ended.borrow_mut().push(item);
            };
            work_through(&Free(work), 4).await.unwrap();
            assert_eq!(ended.into_inner(), [0, 1, 2, 3], "seed {seed}");
            has_overlapped |= most.into_inner() == 2;
        }
        assert!(has_overlapped);
    }

    #[tokio::test]
    async fn neither_waiting_for_a_turn_nor_a_blocked_thread_counts_as_time() {
        const BLOCK: Duration = Duration::from_millis(600);
        let done = Notify::new();
        let work = async |item| {
            let watch = Stopwatch::start();
            match item {
                0 => timeout(BLOCK / 2, done.notified()).await.unwrap(),
                1 => {
                    let _turn = take(Need::Machine).await;
                    std::thread::sleep(BLOCK);
                    // By now the other's deadline has come and gone.
                    tokio::time::sleep(Duration::from_millis(5)).await;
                    done.notify_one();
                }
                _ => drop(take(Need::Machine).await),
            }
            assert_eq!(watch.elapsed() >= BLOCK, item == 1);
        };
        work_through(&Free(work), 3).await.unwrap();
    }
}
