//! Lets a crowd of new calls begin in groups, between which the calls under way go on.
//!
//! If thousands began at once, each would be out of the processor's caches by the time its reply was read, and would hold
//! a backend connection meanwhile. Nothing waits here for a call to end, so a slow backend sees no limit.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

const GROUP: usize = 96;
/// A long pass begins one group for each of these, so that work which never waits here cannot starve those who do.
const PACE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Turnstile {
    /// Since the worker last ran out of tasks with nobody waiting here.
    arrivals: Cell<usize>,
    waiting: RefCell<VecDeque<Waker>>,
    /// How many have ever been let out of `waiting`.
    released: Cell<u64>,
    keeper: Cell<Option<Waker>>,
}

impl Turnstile {
    /// With the task that keeps it. Being woken puts that behind every task that is ready.
    pub(crate) fn start() -> Rc<Self> {
        Self::paced(PACE)
    }

    fn paced(pace: Duration) -> Rc<Self> {
        let turnstile = Rc::<Self>::default();
        tokio::task::spawn_local(turnstile.clone().keep(pace));
        turnstile
    }

    async fn keep(self: Rc<Self>, pace: Duration) {
        loop {
            poll_fn(|cx| match self.arrivals.get() {
                0 => (self.keeper.set(Some(cx.waker().clone())), Poll::Pending).1,
                _ => Poll::Ready(()),
            })
            .await;
            while !self.waiting.borrow().is_empty() {
                let began = Instant::now();
                // Until the system has been asked for events, and their tasks have run.
                tokio::task::yield_now().await;
                let groups = (began.elapsed().div_duration_f32(pace) as usize).max(1);
                let waiting = &mut *self.waiting.borrow_mut();
                let count = waiting.len().min(groups * GROUP);
                self.released.set(self.released.get() + count as u64);
                waiting.drain(..count).for_each(Waker::wake);
            }
            self.arrivals.set(0);
        }
    }

    pub(super) async fn pass(&self) {
        self.keeper.take().into_iter().for_each(Waker::wake);
        if self.arrivals.replace(self.arrivals.get() + 1) < GROUP {
            return;
        }
        let mut place = None;
        poll_fn(|cx| {
            let place = place.get_or_insert_with(|| {
                let waiting = &mut *self.waiting.borrow_mut();
                waiting.push_back(cx.waker().clone());
                self.released.get() + waiting.len() as u64
            });
            if *place <= self.released.get() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::{JoinSet, yield_now};

    use super::*;

    #[test]
    fn a_crowd_begins_in_order_with_turns_for_others_though_some_leave_and_no_call_ends() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default());
        runtime.expect("a runtime").block_on(async {
            let (turnstile, mut tasks) = (Turnstile::paced(Duration::MAX), JoinSet::new());
            for _ in 0..2 {
                let begun = Rc::new(RefCell::new(Vec::new()));
                let call = |number| {
                    let (turnstile, begun) = (turnstile.clone(), begun.clone());
                    tasks.spawn_local(async move {
                        turnstile.pass().await;
                        begun.borrow_mut().push(number);
                        std::future::pending::<()>().await
                    })
                };
                let (calls, mut seen) = ((0..1000).map(call).collect::<Vec<_>>(), vec![0]);
                while seen.len() < 500 {
                    yield_now().await;
                    seen.push(begun.borrow().len());
                    if !turnstile.waiting.borrow().is_empty() {
                        calls[GROUP * 3..GROUP * 5].iter().for_each(|call| call.abort());
                    }
                }
                assert_eq!(*begun.borrow(), (0..GROUP * 3).chain(GROUP * 5..1000).collect::<Vec<_>>());
                assert!(seen.windows(2).all(|pair| pair[1] - pair[0] <= 2 * GROUP), "{seen:?}");
            }
        });
    }

    #[test]
    fn other_work_that_takes_long_turns_does_not_hold_a_crowd_to_one_group_for_each() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default());
        runtime.expect("a runtime").block_on(async {
            let (turnstile, mut calls) = (Turnstile::start(), JoinSet::new());
            for turnstile in std::iter::repeat_n(turnstile, GROUP * 40) {
                calls.spawn_local(async move { turnstile.pass().await });
            }
            let other = tokio::task::spawn_local(async {
                for _ in 0..12 {
                    std::thread::sleep(PACE * 10);
                    yield_now().await;
                }
            });
            calls.join_all().await;
            assert!(!other.is_finished());
        });
    }
}
