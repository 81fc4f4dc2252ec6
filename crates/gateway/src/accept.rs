//! Accepts connections and gives each to the worker that has the fewest.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

pub struct Listener {
    pub socket: std::net::TcpListener,
    pub tls: Option<Arc<ServerConfig>>,
}

/// A connection on its way to a worker.
pub(crate) struct Accepted {
    pub stream: std::net::TcpStream,
    pub address: SocketAddr,
    pub tls: Option<Arc<ServerConfig>>,
    /// Counts the connection against its worker for as long as it is held.
    pub ticket: Arc<()>,
}

pub(crate) struct Inbox {
    pub send: mpsc::Sender<Accepted>,
    pub tickets: Arc<()>,
}

pub(crate) fn spawn(
    listeners: Vec<Listener>,
    inboxes: Vec<Inbox>,
    mut draining: watch::Receiver<bool>,
) -> io::Result<std::thread::JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (inboxes, mut loops): (Arc<[Inbox]>, _) = (inboxes.into(), JoinSet::new());
    for Listener { socket, tls } in listeners {
        let _inside = runtime.enter();
        socket.set_nonblocking(true)?;
        loops.spawn(accept(TcpListener::from_std(socket)?, tls, inboxes.clone()));
    }
    std::thread::Builder::new().name("gateway-accept".into()).spawn(move || {
        runtime.block_on(async {
            draining.wait_for(|draining| *draining).await.map(drop).ok();
            loops.shutdown().await;
        });
    })
}

async fn accept(socket: TcpListener, tls: Option<Arc<ServerConfig>>, inboxes: Arc<[Inbox]>) {
    loop {
        match socket.accept().await.and_then(|(stream, address)| Ok((stream.into_std()?, address))) {
            Ok((stream, address)) => {
                let Some(inbox) = inboxes.iter().min_by_key(|inbox| Arc::strong_count(&inbox.tickets)) else { return };
                if inbox
                    .send
                    .send(Accepted { stream, address, tls: tls.clone(), ticket: inbox.tickets.clone() })
                    .await
                    .is_err()
                {
                    return;
                }
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset) => {
            }
            Err(error) => {
                // Most often the process is out of descriptors, and trying again at once would only spin.
                tracing::error!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
