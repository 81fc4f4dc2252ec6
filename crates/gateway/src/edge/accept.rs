//! Accepts connections and gives each to the worker that has the fewest.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

/// How many connections past the limit may wait for their 503. The rest are closed at once.
const MAX_SURPLUS: usize = 512;

pub struct Listener {
    pub socket: std::net::TcpListener,
    pub kind: ListenerKind,
}

#[derive(Clone, Copy)]
pub struct ListenerKind {
    pub tls: bool,
    /// Whether header names keep their letter case.
    pub keeps_case: bool,
}

/// A connection on its way to a worker.
pub(crate) struct Accepted {
    pub stream: std::net::TcpStream,
    pub address: SocketAddr,
    pub kind: ListenerKind,
    pub is_surplus: bool,
    /// Counts the connection for as long as it is held.
    pub ticket: Arc<()>,
}

pub(crate) struct Inbox {
    pub send: mpsc::Sender<Accepted>,
    pub tickets: std::sync::Weak<()>,
}

struct Door {
    inboxes: Vec<Inbox>,
    surplus: Arc<()>,
    max_connections: usize,
}

pub(crate) fn spawn(
    listeners: Vec<Listener>,
    inboxes: Vec<Inbox>,
    max_connections: usize,
    mut draining: watch::Receiver<bool>,
) -> io::Result<std::thread::JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (door, mut loops) = (Arc::new(Door { inboxes, surplus: Arc::default(), max_connections }), JoinSet::new());
    for Listener { socket, kind } in listeners {
        let _inside = runtime.enter();
        socket.set_nonblocking(true)?;
        loops.spawn(door.clone().accept(TcpListener::from_std(socket)?, kind));
    }
    std::thread::Builder::new().name("gateway-accept".into()).spawn(move || {
        runtime.block_on(async {
            draining.wait_for(|draining| *draining).await.map(drop).ok();
            loops.shutdown().await;
        });
    })
}

impl Door {
    async fn accept(self: Arc<Self>, socket: TcpListener, kind: ListenerKind) {
        loop {
            match socket.accept().await.and_then(|(stream, address)| Ok((stream.into_std()?, address))) {
                Ok((stream, address)) => self.let_in(stream, address, kind).await,
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset) => {}
                Err(error) => {
                    // Most often the process is out of descriptors, and trying again at once would only spin.
                    tracing::error!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn let_in(&self, stream: std::net::TcpStream, address: SocketAddr, kind: ListenerKind) {
        let held = |inbox: &Inbox| inbox.tickets.strong_count().saturating_sub(1);
        let is_surplus = self.inboxes.iter().map(held).sum::<usize>() >= self.max_connections;
        let inbox = self.inboxes.iter().min_by_key(|inbox| held(inbox));
        if let Some(inbox) = inbox.filter(|_| !is_surplus || Arc::strong_count(&self.surplus) <= MAX_SURPLUS) {
            let ticket = if is_surplus { self.surplus.clone() } else { inbox.tickets.upgrade().unwrap_or_default() };
            inbox.send.send(Accepted { stream, address, kind, is_surplus, ticket }).await.ok();
        }
    }
}
