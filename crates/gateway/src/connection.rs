//! One caller's connection: TLS, then HTTP until it closes or the gateway drains.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::rc::Rc;

use drawgate_outbound::Io;
use http::HeaderValue;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::accept::Accepted;
use crate::pipeline;
use crate::worker::Worker;

/// What is the same for every request on a connection.
pub(crate) struct Peer {
    pub worker: Rc<Worker>,
    pub address: IpAddr,
    /// The address as a header value.
    pub text: HeaderValue,
    /// Whether it is a proxy that may say who the caller is.
    pub trusted: bool,
    pub tls: bool,
}

pub(crate) async fn serve(worker: Rc<Worker>, accepted: Accepted, draining: watch::Receiver<bool>) {
    let peer = accepted.address;
    if let Err(error) = converse(worker, accepted, draining).await {
        tracing::debug!(%peer, %error, "a connection ended badly");
    }
}

async fn converse(
    worker: Rc<Worker>,
    accepted: Accepted,
    mut draining: watch::Receiver<bool>,
) -> Result<(), Box<dyn std::error::Error>> {
    let Accepted { stream, address, tls, ticket: _ticket } = accepted;
    let (config, address) = (&worker.shared.config, address.ip().to_canonical());
    let trusted = config.trusted_proxies.iter().any(|network| network.contains(&address));
    let peer = Rc::new(Peer {
        worker: worker.clone(),
        address,
        text: address.to_string().parse()?,
        trusted,
        tls: tls.is_some(),
    });
    let stream = TcpStream::from_std(stream)?;
    stream.set_nodelay(true)?;
    let io: Box<dyn Io> = match tls {
        Some(tls) => {
            Box::new(Box::pin(tokio::time::timeout(config.head_timeout, TlsAcceptor::from(tls).accept(stream))).await??)
        }
        None => Box::new(stream),
    };
    let service = service_fn(|request| {
        let reply = pipeline::handle(peer.clone(), request);
        async { Ok::<_, Infallible>(reply.await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(config.head_timeout);
    let mut connection = pin!(http.serve_connection(TokioIo::new(io), service));
    tokio::select! {
        biased;
        ended = &mut connection => return Ok(ended?),
        _ = draining.wait_for(|draining| *draining) => connection.as_mut().graceful_shutdown(),
    }
    Ok(connection.await?)
}
