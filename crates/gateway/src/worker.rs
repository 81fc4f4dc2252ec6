//! A worker: one thread, one runtime, and state that no other thread touches.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use drawgate_node::Usage;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, LocalSet};

use crate::accept::{Accepted, Inbox};
use crate::backend::Pools;
use crate::connection;
use crate::request_id::RequestIds;
use crate::shared::Shared;
use crate::snapshot::Snapshot;

pub(crate) struct Worker {
    pub shared: Arc<Shared>,
    pub pools: Pools,
    pub request_ids: RequestIds,
    index: usize,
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
}

pub(crate) fn spawn(
    index: usize,
    shared: Arc<Shared>,
    draining: watch::Receiver<bool>,
) -> io::Result<(Inbox, std::thread::JoinHandle<()>)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (send, inbox) = mpsc::channel(1024);
    let thread = std::thread::Builder::new().name(format!("gateway-{index}")).spawn(move || {
        let snapshot = RefCell::new(Rc::new(Held(shared.snapshot.load_full())));
        let worker = Worker { shared, pools: Pools::default(), request_ids: RequestIds::new(), index, snapshot };
        LocalSet::new().block_on(&runtime, run(Rc::new(worker), inbox, draining));
        runtime.shutdown_background();
    })?;
    Ok((Inbox { send, tickets: Arc::default() }, thread))
}

async fn run(worker: Rc<Worker>, mut inbox: mpsc::Receiver<Accepted>, draining: watch::Receiver<bool>) {
    let mut connections = JoinSet::new();
    let mut upkeep = tokio::time::interval(Duration::from_secs(1));
    loop {
        tokio::select! {
            accepted = inbox.recv() => match accepted {
                Some(accepted) => drop(connections.spawn_local(connection::serve(worker.clone(), accepted, draining.clone()))),
                None => break,
            },
            Some(_) = connections.join_next() => {}
            _ = upkeep.tick() => {
                worker.pools.trim();
                // An idle worker should not keep an old snapshot alive.
                worker.snapshot();
            }
        }
    }
    let finished = async { while connections.join_next().await.is_some() {} };
    if tokio::time::timeout(worker.shared.config.drain, finished).await.is_err() {
        tracing::warn!(
            connections = connections.len(),
            "the drain time is up; closing connections that are still in use"
        );
    }
}
