//! A worker: one thread, one runtime, and state that no other thread touches.
//!
//! Its supervisor looks over every connection a few times a second. That costs less than a timer for each head and
//! body, and it also sees the requests that nobody is polling.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::{Duration, Instant};

use drawgate_node::Usage;
use tokio::runtime::LocalOptions;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use crate::backend::{self, Pools};
use crate::edge::accept::{Accepted, Inbox};
use crate::edge::{Order, Peer, Turnstile, connection};
use crate::errand::Job;
use crate::request_id::RequestIds;
use crate::shared::Shared;
use crate::snapshot::Snapshot;
use crate::tokens::Connections;
use crate::wire::Outbox;

/// Asking the system for events less often than Tokio would lets a batch of requests finish first.
const TASKS_PER_POLL: u32 = 255;
pub(crate) const TICK: Duration = Duration::from_millis(200);
/// Every so many ticks, pools are trimmed and credentials are checked for having expired.
const TICKS_PER_ROUND: u64 = 5;

pub(crate) struct Worker {
    pub shared: Arc<Shared>,
    pub pools: Pools,
    pub outbox: Rc<Outbox>,
    pub turnstile: Rc<Turnstile>,
    /// In the order of `cluster.keys`.
    pub key_managers: Vec<Connections>,
    pub request_ids: RequestIds,
    /// The time of the last tick, which is good enough for noting activity.
    pub now: Cell<Instant>,
    pub index: usize,
    /// Behind an `Rc`, so that requests do not write to a count that other cores write to.
    snapshot: RefCell<Rc<Held>>,
}

pub(crate) struct Held(pub Arc<Snapshot>);

impl Worker {
    pub(crate) fn snapshot(&self) -> Rc<Held> {
        let (newest, mut held) = (self.shared.snapshot.load(), self.snapshot.borrow_mut());
        if !Arc::ptr_eq(&newest, &held.0) {
            *held = Rc::new(Held(Arc::clone(&newest)));
        }
        held.clone()
    }

    pub(crate) fn usage(&self) -> &Usage {
        &self.shared.usage[self.index]
    }

    /// Whether `limit` has surely passed since a time taken from [`Worker::now`].
    pub(crate) fn is_past(&self, since: Instant, limit: Duration) -> bool {
        self.now.get().saturating_duration_since(since) >= limit + TICK
    }
}

pub(crate) fn spawn(
    index: usize,
    shared: Arc<Shared>,
    jobs: Option<mpsc::Receiver<Job>>,
) -> io::Result<(Inbox, std::thread::JoinHandle<()>)> {
    let (tickets, jobs) = (Arc::downgrade(&shared.tickets[index]), jobs.unwrap_or_else(|| mpsc::channel(1).1));
    let ((send, inbox), (report, started)) = (mpsc::channel(1024), std::sync::mpsc::channel());
    let thread = std::thread::Builder::new().name(format!("gateway-{index}")).spawn(move || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = match builder.enable_all().event_interval(TASKS_PER_POLL).build_local(LocalOptions::default()) {
            Ok(runtime) => runtime,
            Err(error) => return drop(report.send(Err(error))),
        };
        report.send(Ok(())).ok();
        let (snapshot, now) = (RefCell::new(Rc::new(Held(shared.snapshot.load_full()))), Cell::new(Instant::now()));
        let (outbox, turnstile) = runtime.block_on(async { (Outbox::start(), Turnstile::start()) });
        let worker = Worker {
            key_managers: Connections::for_worker(index, &shared.config),
            shared,
            pools: Pools::new(outbox.clone()),
            outbox: outbox.clone(),
            turnstile,
            request_ids: RequestIds::new(),
            now,
            index,
            snapshot,
        };
        runtime.block_on(async {
            run(Rc::new(worker), inbox, jobs).await;
            outbox.send();
        });
        runtime.shutdown_background();
    })?;
    started.recv().map_err(io::Error::other)??;
    Ok((Inbox { send, tickets }, thread))
}

/// Drains when the inbox closes.
async fn run(worker: Rc<Worker>, mut inbox: mpsc::Receiver<Accepted>, mut jobs: mpsc::Receiver<Job>) {
    if worker.index == 0 {
        tokio::task::spawn_local(backend::probe_targets(worker.clone()));
    }
    for index in 0..worker.key_managers.len() {
        tokio::task::spawn_local(Connections::tend(worker.clone(), index));
    }
    let (mut connections, mut peers, mut changes) =
        (JoinSet::new(), Vec::<Weak<Peer>>::new(), worker.shared.changes.clone());
    let (mut ticks, mut count, mut draining) = (tokio::time::interval(TICK), 0, None);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while draining.is_none() || !connections.is_empty() {
        tokio::select! {
            accepted = inbox.recv(), if draining.is_none() => match accepted {
                Some(accepted) => {
                    let peer = Rc::new(Peer::connected(worker.clone(), &accepted));
                    peers.push(Rc::downgrade(&peer));
                    connections.spawn_local(connection::serve(peer, accepted));
                }
                None => {
                    draining = Some(Instant::now());
                    peers.iter().filter_map(Weak::upgrade).for_each(|peer| peer.give(Order::Finish));
                }
            },
            Some(_) = connections.join_next() => {}
            Some(job) = jobs.recv(), if draining.is_none() => {
                peers.push(Rc::downgrade(&job.start(&worker, &mut connections)));
            }
            Ok(()) = changes.changed() => supervise(&worker, &mut peers, true),
            _ = ticks.tick() => {
                count += 1;
                supervise(&worker, &mut peers, count % TICKS_PER_ROUND == 0);
                if count % TICKS_PER_ROUND == 0 {
                    worker.pools.trim();
                }
                if draining.is_some_and(|since| since.elapsed() >= worker.shared.config.drain) {
                    return tracing::warn!(connections = connections.len(), "the drain time is up; closing connections that are still in use");
                }
            }
        }
    }
}

fn supervise(worker: &Worker, peers: &mut Vec<Weak<Peer>>, check_credentials: bool) {
    worker.now.set(Instant::now());
    let (held, now) = (worker.snapshot(), worker.shared.config.clock.now());
    peers.retain(|peer| {
        let Some(peer) = peer.upgrade() else { return false };
        peer.supervise();
        for flight in peer.flights.borrow().iter().filter_map(Weak::upgrade) {
            flight.supervise();
            // A trial is brief, and a draft is in no other snapshot.
            if check_credentials && peer.trial.is_none() && peer.inquiry.is_none() {
                flight.check_again(&held.0, now);
            }
        }
        true
    });
}
