//! The listeners other than the gateway's: the REST API, OAuth 2 and the probes.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::{Method, StatusCode};
use axum::routing::get;
use drawgate_http::Io;
use drawgate_keys::{KeyManager, TOKEN_PATH};
use drawgate_model::ClientAddress;
use drawgate_node::VALIDATION_PATH;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};

use hyper_util::service::TowerToHyperService;
use ipnet::IpNet;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::listeners::Listeners;
use super::seats::{Seat, Seats};
use crate::failure::Result;

const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
/// A gateway usually has its snapshot within this time, and until then a caller is better off waiting.
const STARTING: Duration = Duration::from_secs(2);

const MAX_STREAMS: u32 = 256;

type Reply = Pin<Box<dyn Future<Output = std::result::Result<axum::response::Response, Infallible>> + Send>>;
type Probe = Box<dyn Fn() -> std::result::Result<(), String> + Send + Sync>;

/// Each says why the node is not ready, if it is not.
#[derive(Default)]
pub struct Probes(Vec<Probe>);

impl Probes {
    pub fn add(&mut self, probe: impl Fn() -> std::result::Result<(), String> + Send + Sync + 'static) {
        self.0.push(Box::new(probe));
    }

    fn routes(self) -> Router {
        let probes = Arc::new(self);
        let ready = move || match probes.0.iter().try_for_each(|probe| probe()) {
            Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
            Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
        };
        Router::new()
            .route("/healthz", get(async || "alive\n"))
            .route("/readyz", get(move || std::future::ready(ready())))
    }
}

/// What is served.
#[derive(Default)]
pub struct Sites {
    pub control: Router,
    pub oauth: Router,
    /// The part of `oauth` that belongs below the issuer.
    pub metadata: Router,
    pub probes: Probes,
    pub metrics: Router,
    /// Whether `control` has WSO2's REST calls.
    pub serves_wso2: bool,
    pub keys: Option<Arc<KeyManager>>,
}

/// What one listener serves.
#[derive(Clone)]
pub struct Served {
    routes: Router,
    serves_wso2: bool,
    /// It is handed requests for tokens and for verdicts past the router.
    keys: Option<Arc<KeyManager>>,
}

impl From<Router> for Served {
    fn from(routes: Router) -> Self {
        Self { routes, keys: None, serves_wso2: false }
    }
}

pub struct Web {
    accepting: JoinSet<()>,
    /// Each connection holds a receiver, and is told through it to finish.
    connections: watch::Sender<bool>,
    draining: Arc<AtomicBool>,
}

impl Web {
    /// OAuth 2 and the probes share the control listeners unless they have their own.
    pub fn start(
        listeners: &mut Listeners,
        tls: &Arc<ServerConfig>,
        sites: Sites,
        proxies: Arc<[IpNet]>,
    ) -> Result<Self> {
        let Sites { control, oauth, metadata, mut probes, metrics, keys: key_manager, serves_wso2 } = sites;
        let (mut control, oauth) = (Served::from(control), Served { keys: key_manager, ..oauth.into() });
        let mut web = Self { accepting: JoinSet::new(), connections: Default::default(), draining: Arc::default() };
        let draining = web.draining.clone();
        probes.add(move || if draining.load(Ordering::Relaxed) { Err("it is stopping".into()) } else { Ok(()) });
        let (mut served, keys) = (Vec::new(), listeners.take("keys"));
        if !keys.is_empty() {
            control.routes = control.routes.merge(metadata);
        }
        for (sockets, routes) in [(keys, oauth), (listeners.take("ops"), probes.routes().merge(metrics).into())] {
            if sockets.is_empty() {
                control = Served {
                    routes: control.routes.merge(routes.routes),
                    keys: control.keys.or(routes.keys),
                    ..control
                }
            } else {
                served.push((sockets, routes))
            }
        }
        served.push((listeners.take("control"), Served { serves_wso2, ..control }));
        for (sockets, routes) in served {
            for (socket, secure) in sockets {
                let tls = secure.then(|| TlsAcceptor::from(tls.clone()));
                web.accepting.spawn(accept(
                    TcpListener::from_std(socket)?,
                    tls,
                    routes.clone(),
                    proxies.clone(),
                    web.connections.clone(),
                ));
            }
        }
        Ok(web)
    }

    pub fn report_draining(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    pub async fn drain(mut self, patience: Duration) {
        self.accepting.shutdown().await;
        self.connections.send_replace(true);
        tokio::time::timeout(patience, self.connections.closed()).await.ok();
    }
}

/// Answers 503 on a gateway's listeners while it has nothing to serve. That goes on until the future is dropped.
pub fn turn_away(
    sockets: &[(std::net::TcpListener, bool)],
    tls: Arc<ServerConfig>,
) -> Result<impl Future<Output = ()> + use<>> {
    let copy =
        |(socket, secure): &(std::net::TcpListener, bool)| Ok((TcpListener::from_std(socket.try_clone()?)?, *secure));
    let sockets = sockets.iter().map(copy).collect::<Result<Vec<_>>>()?;
    let problem = serde_json::json!({
        "type": "about:blank",
        "title": "Service Unavailable",
        "status": 503,
        "code": "dependency-unavailable",
        "detail": "the gateway has not been told yet what to serve",
    });
    let headers = [("content-type", "application/problem+json"), ("retry-after", "1"), ("cache-control", "no-store")];
    let reply = (StatusCode::SERVICE_UNAVAILABLE, headers, problem.to_string());
    let routes = Served::from(Router::new().fallback(move || std::future::ready(reply.clone())));
    Ok(async move {
        tokio::time::sleep(STARTING).await;
        let (mut accepting, connections) = (JoinSet::new(), Closer(watch::Sender::default()));
        for (socket, secure) in sockets {
            let tls = secure.then(|| TlsAcceptor::from(tls.clone()));
            accepting.spawn(accept(socket, tls, routes.clone(), Arc::default(), connections.0.clone()));
        }
        std::future::pending().await
    })
}

/// Tells connections to finish when it is dropped.
struct Closer(watch::Sender<bool>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.send_replace(true);
    }
}

pub async fn accept(
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Served,
    proxies: Arc<[IpNet]>,
    connections: watch::Sender<bool>,
) {
    let mut seats = Seats::default();
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                let seat = seats.take(peer.ip());
                let conversation = converse(
                    stream,
                    seat.clone(),
                    tls.clone(),
                    routes.clone(),
                    proxies.clone(),
                    connections.subscribe(),
                );
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        ended = conversation => if let Err(failure) = ended {
                            tracing::debug!(%peer, error = failure.message, "a connection ended badly");
                        },
                        () = seat.evicted.notified() => tracing::debug!(%peer, "a connection gave way to a new one"),
                    }
                });
            }
            Err(error) => {
                tracing::error!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn converse(
    stream: TcpStream,
    seat: Arc<Seat>,
    tls: Option<TlsAcceptor>,
    Served { routes, keys, serves_wso2 }: Served,
    proxies: Arc<[IpNet]>,
    mut stopping: watch::Receiver<bool>,
) -> Result<()> {
    stream.set_nodelay(true)?;
    // The kernel ends a connection whose reader has taken nothing for this long.
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(HEAD_TIMEOUT))?;
    let peer = stream.peer_addr()?.ip();
    let greeting = async {
        Ok::<(Box<dyn Io>, bool), std::io::Error>(match tls {
            Some(tls) => {
                let stream = tokio::time::timeout(Duration::from_secs(10), tls.accept(stream)).await??;
                let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                (Box::new(stream), is_http2)
            }
            None => {
                let mut start = [0; 4];
                let length = stream.peek(&mut start).await?;
                (Box::new(stream), start[..length] == *b"PRI ")
            }
        })
    };
    let (io, is_http2) = tokio::time::timeout(HEAD_TIMEOUT, greeting).await??;
    let stop = async { stopping.wait_for(|is_stopping| *is_stopping).await.is_ok() };
    let (io, routes) = (TokioIo::new(io), TowerToHyperService::new(routes));
    let noted = seat.clone();
    let service = service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
        let address = ClientAddress::of(peer, request.headers(), &proxies);
        let under_way = noted.begin_request();
        if serves_wso2 {
            drawgate_wso2::redirect(&mut request);
        }
        let reply: Reply = match (keys.clone().filter(|_| request.method() == Method::POST), request.uri().path()) {
            (Some(keys), TOKEN_PATH) => Box::pin(async move { Ok(keys.issue(request, address).await) }),
            (Some(keys), VALIDATION_PATH) => Box::pin(async move { Ok(keys.answer_gateway(request).await) }),
            _ => {
                request.extensions_mut().insert(address);
                Box::pin(routes.call(request))
            }
        };
        async move { (reply.await, under_way).0 }
    });
    if is_http2 {
        let mut http = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        http.max_concurrent_streams(MAX_STREAMS);
        // HTTP/2 has no timeout for a head, and a silent connection must not keep its seat.
        let idle = async {
            loop {
                let before = seat.last_event();
                tokio::time::sleep(HEAD_TIMEOUT).await;
                if !seat.is_busy() && seat.last_event() == before {
                    return;
                }
            }
        };
        let mut connection = pin!(http.serve_connection(io, service));
        tokio::select! {
            ended = connection.as_mut() => return Ok(ended?),
            () = idle => return Ok(()),
            true = stop => connection.as_mut().graceful_shutdown(),
        }
        return Ok(connection.await?);
    }
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).writev(false);
    let mut connection = pin!(http.serve_connection(io, service).with_upgrades());
    tokio::select! {
        ended = connection.as_mut() => return Ok(ended?),
        true = stop => connection.as_mut().graceful_shutdown(),
    }
    Ok(connection.await?)
}
