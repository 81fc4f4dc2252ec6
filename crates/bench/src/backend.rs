//! An echo backend on the load's core. Each of its ports counts its calls, and may be slow.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Runtime;

use crate::Result;
use crate::machine::Core;
use crate::wire::Inbox;

pub struct Backend {
    runtime: Runtime,
}

#[derive(Clone)]
pub struct Port {
    pub number: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    calls: AtomicU64,
    delay_ms: AtomicU64,
}

impl Port {
    pub fn calls(&self) -> u64 {
        self.state.calls.load(Relaxed)
    }

    pub fn delay(&self, milliseconds: u32) {
        self.state.delay_ms.store(milliseconds.into(), Relaxed);
    }
}

impl Backend {
    pub fn start() -> Result<Self> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        Ok(Self { runtime: runtime.worker_threads(1).enable_all().on_thread_start(|| Core::Load.take()).build()? })
    }

    pub fn open_port(&self) -> Result<Port> {
        let (_inside, socket) = (self.runtime.enter(), TcpSocket::new_v4()?);
        socket.bind(SocketAddr::from(([127, 0, 0, 1], 0)))?;
        let listener = socket.listen(8192)?;
        let port = Port { number: listener.local_addr()?.port(), state: Arc::default() };
        let state = port.state.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(echo(stream, state.clone()));
            }
        });
        Ok(port)
    }
}

async fn echo(mut stream: TcpStream, state: Arc<State>) -> std::io::Result<()> {
    let (mut inbox, mut reply) = (Inbox::default(), Vec::new());
    stream.set_nodelay(true)?;
    loop {
        let request = inbox.read(&mut stream, false).await?;
        state.calls.fetch_add(1, Relaxed);
        if let delay @ 1.. = state.delay_ms.load(Relaxed) {
            tokio::time::sleep(Duration::from_millis(delay)).await;
        }
        reply.clear();
        let head = format_args!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n",
            request.body.len()
        )
        .to_string();
        for part in [head.as_bytes(), b"date: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n", request.body] {
            reply.extend_from_slice(part);
        }
        stream.write_all(&reply).await?;
        if request.closes {
            return Ok(());
        }
    }
}
