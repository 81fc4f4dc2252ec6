//! The echo backend. It counts the calls that reach it, so a call that a proxy refused never counts as work done.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustix::thread::{CpuSet, sched_setaffinity};
use tokio::runtime::Runtime;

use crate::Result;
use crate::machine::Core;

/// Stops when dropped.
pub struct Backend {
    runtime: Runtime,
}

/// One port of the backend.
#[derive(Clone)]
pub struct Port {
    pub number: u16,
    calls: Arc<AtomicU64>,
}

impl Port {
    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }
}

impl Backend {
    pub fn start() -> Result<Self> {
        let mut cores = CpuSet::new();
        cores.set(Core::Load.number()?);
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime
            .worker_threads(1)
            .enable_all()
            .on_thread_start(move || sched_setaffinity(None, &cores).unwrap_or_default());
        Ok(Self { runtime: runtime.build()? })
    }

    pub fn open_port(&self) -> Result<Port> {
        let socket = TcpListener::bind("127.0.0.1:0")?;
        socket.set_nonblocking(true)?;
        let port = Port { number: socket.local_addr()?.port(), calls: Arc::default() };
        let (_inside, calls) = (self.runtime.enter(), port.calls.clone());
        let socket = tokio::net::TcpListener::from_std(socket)?;
        tokio::spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                stream.set_nodelay(true).ok();
                let calls = calls.clone();
                let service = service_fn(move |request| {
                    calls.fetch_add(1, Ordering::Relaxed);
                    echo(request)
                });
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(port)
    }
}

async fn echo(request: Request<Incoming>) -> hyper::Result<Response<Full<bytes::Bytes>>> {
    let mut response = Response::new(Full::new(request.into_body().collect().await?.to_bytes()));
    response.headers_mut().insert("content-type", http::HeaderValue::from_static("application/json"));
    Ok(response)
}
