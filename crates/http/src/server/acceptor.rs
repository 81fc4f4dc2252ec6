//! A thread that accepts connections, and gives each to the worker that has the fewest.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

/// This many connections past the limit may wait to be told so. Any more are closed at once.
const MAX_OVER_LIMIT: usize = 512;

/// A socket on which callers connect.
pub struct Listener {
    /// The socket, which is bound and listening.
    pub socket: std::net::TcpListener,
    /// How its connections are served.
    pub options: ListenerOptions,
}

/// How the connections of a listener are served.
#[derive(Clone, Copy, Default)]
pub struct ListenerOptions {
    /// Whether they begin with a TLS handshake.
    pub is_tls: bool,
    /// Whether header names keep their letter case.
    pub keeps_case: bool,
}

/// Counts open connections.
#[derive(Clone, Default)]
pub struct ConnectionCount(Arc<AtomicUsize>);

/// Counts as one connection until it is dropped.
pub(super) struct ConnectionPermit(ConnectionCount);

impl ConnectionCount {
    /// Returns the number of connections that are open.
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn add(&self) -> ConnectionPermit {
        self.0.fetch_add(1, Relaxed);
        ConnectionPermit(self.clone())
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}

/// A new connection on its way to a worker.
pub struct Accepted {
    pub(super) stream: std::net::TcpStream,
    pub(super) address: SocketAddr,
    pub(super) options: ListenerOptions,
    pub(super) is_over_limit: bool,
    pub(super) permit: ConnectionPermit,
}

/// The way to one worker. Its channel closes when the acceptor stops.
pub struct WorkerQueue {
    /// Takes the worker's new connections.
    pub sender: mpsc::Sender<Accepted>,
    /// The number of connections that the worker has.
    pub connections: ConnectionCount,
}

struct Acceptor {
    workers: Vec<WorkerQueue>,
    over_limit: ConnectionCount,
    max_connections: usize,
}

/// Starts the thread that accepts connections. It closes the listeners and ends when `stop` becomes true.
pub fn spawn_acceptor(
    listeners: Vec<Listener>,
    workers: Vec<WorkerQueue>,
    max_connections: usize,
    mut stop: watch::Receiver<bool>,
) -> io::Result<JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let acceptor = Arc::new(Acceptor { workers, over_limit: ConnectionCount::default(), max_connections });
    let mut loops = JoinSet::new();
    for Listener { socket, options } in listeners {
        let _in_runtime = runtime.enter();
        socket.set_nonblocking(true)?;
        loops.spawn(acceptor.clone().accept(TcpListener::from_std(socket)?, options));
    }
    std::thread::Builder::new().name("gateway-accept".into()).spawn(move || {
        runtime.block_on(async {
            stop.wait_for(|stop| *stop).await.map(drop).ok();
            loops.shutdown().await;
        });
    })
}

impl Acceptor {
    async fn accept(self: Arc<Self>, socket: TcpListener, options: ListenerOptions) {
        use io::ErrorKind::{ConnectionAborted, ConnectionReset};
        loop {
            match socket.accept().await.and_then(|(stream, address)| Ok((stream.into_std()?, address))) {
                Ok((stream, address)) => self.hand_over(stream, address, options).await,
                Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset) => {}
                Err(error) => {
                    // Most often the process is out of descriptors, and trying again at once would only spin.
                    tracing::error!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn hand_over(&self, stream: std::net::TcpStream, address: SocketAddr, options: ListenerOptions) {
        let Some(worker) = self.workers.iter().min_by_key(|worker| worker.connections.get()) else { return };
        let open: usize = self.workers.iter().map(|worker| worker.connections.get()).sum();
        let is_over_limit = open >= self.max_connections;
        if is_over_limit && self.over_limit.get() >= MAX_OVER_LIMIT {
            return;
        }
        let permit = if is_over_limit { self.over_limit.add() } else { worker.connections.add() };
        worker.sender.send(Accepted { stream, address, options, is_over_limit, permit }).await.ok();
    }
}
