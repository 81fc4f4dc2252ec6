//! What the clients of the soak test did and saw, and when.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::cluster::GATEWAYS;
use super::faults::Fault;

/// The times count from the start of the run, on a clock that never steps.
#[derive(Debug)]
pub struct Timed<T> {
    pub began: Duration,
    pub ended: Duration,
    pub what: T,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// A secured API, called with an API key that is always good.
    Secured,
    /// The secured API is called with the token that has this number.
    Token(usize),
    /// An API with a quota for each number.
    Metered(u64),
    /// One of the two APIs that this control node's writer changes together. Each answers with the writer's turn.
    Turn { control: usize },
}

#[derive(Debug)]
pub struct Call {
    pub target: Target,
    /// A call that got no answer has none.
    pub status: Option<u16>,
    pub turn: Option<u64>,
}

/// An apply that was acknowledged.
#[derive(Debug)]
pub struct Apply {
    pub control: usize,
    pub turn: u64,
    /// A gateway has confirmed unless the reply names it as unconfirmed or lost.
    pub confirmed_by: [bool; GATEWAYS],
}

/// Each list is in the order in which its events ended.
#[derive(Default)]
pub struct Events {
    pub calls: [Vec<Timed<Call>>; GATEWAYS],
    pub applies: Vec<Timed<Apply>>,
    /// The numbers of the tokens whose revocation was acknowledged.
    pub revocations: Vec<Timed<usize>>,
    pub faults: Vec<Timed<Fault>>,
}

#[derive(Clone)]
pub struct History {
    start: Instant,
    events: Arc<Mutex<Events>>,
}

impl History {
    pub fn new() -> Self {
        Self { start: Instant::now(), events: Arc::default() }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn timed<T>(&self, began: Duration, what: T) -> Timed<T> {
        Timed { began, ended: self.now(), what }
    }

    /// The clients go on recording while a failed check unwinds.
    pub fn lock(&self) -> MutexGuard<'_, Events> {
        self.events.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
