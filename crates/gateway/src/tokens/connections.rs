//! One worker's connections to one key manager: a single one on HTTP/2, or a pool on HTTP/1.1.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use drawgate_node::Verdict;
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};

use super::key_managers::KeyManager;
use crate::config::{Config, Remote, Transport};
use crate::worker::Worker;

/// Shorter than a key manager keeps an idle connection, so that it is always the gateway that closes one.
const IDLE_FOR: Duration = Duration::from_secs(45);
const MAX_ANSWER: usize = 64 << 10;

type Error = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Connections {
    /// This worker's shares of the settings.
    min_idle: usize,
    max_idle: usize,
    /// Oldest first.
    idle: RefCell<Vec<(http1::SendRequest<Full<Bytes>>, Instant)>>,
    multiplexed: tokio::sync::Mutex<Option<http2::SendRequest<Full<Bytes>>>>,
}

impl Connections {
    pub(crate) fn for_worker(index: usize, config: &Config) -> Vec<Self> {
        let share = |all: usize| all / config.workers + usize::from(index < all % config.workers);
        let each = |remote: &Remote| Self {
            min_idle: if remote.transport == Transport::Http1 { share(remote.min_idle) } else { 0 },
            max_idle: remote.max_idle.map_or(usize::MAX, share),
            idle: RefCell::default(),
            multiplexed: Default::default(),
        };
        config.validation.remote.iter().flat_map(|remote| remote.urls.iter().map(|_| each(remote))).collect()
    }

    pub(super) async fn ask(
        &self,
        manager: &KeyManager,
        remote: &Remote,
        patience: Duration,
        token: Bytes,
    ) -> Result<Verdict, Error> {
        let mut authorization = HeaderValue::from_str(remote.secret.first().validation.header())?;
        authorization.set_sensitive(true);
        let request = || {
            let mut request = Request::new(Full::new(token.clone()));
            (*request.method_mut(), *request.uri_mut()) = (Method::POST, manager.uri.clone());
            request.headers_mut().insert(AUTHORIZATION, authorization.clone());
            request.headers_mut().extend((remote.transport == Transport::Http1).then(|| (HOST, manager.host.clone())));
            request
        };
        let exchange = async {
            match remote.transport {
                Transport::Http1 => self.over_http1(manager, patience, request).await,
                Transport::Http2 => self.over_http2(manager, patience, request).await,
            }
        };
        tokio::time::timeout(patience, pin!(exchange)).await.unwrap_or_else(|late| {
            // A host that has vanished closes nothing.
            self.idle.take();
            self.multiplexed.try_lock().map(|mut sender| sender.take()).ok();
            Err(late.into())
        })
    }

    /// Asking changes nothing, so a question that an old connection loses is asked again on a new one.
    async fn over_http1(
        &self,
        manager: &KeyManager,
        patience: Duration,
        request: impl Fn() -> Request<Full<Bytes>>,
    ) -> Result<Verdict, Error> {
        let kept = std::iter::from_fn(|| self.idle.borrow_mut().pop()).find(|(sender, _)| !sender.is_closed());
        let mut answered = None;
        if let Some((mut sender, _)) = kept
            && sender.ready().await.is_ok()
        {
            answered = sender.send_request(request()).await.ok().map(|response| (sender, response));
        }
        let (sender, response) = match answered {
            Some(answered) => answered,
            None => {
                let mut sender = Box::pin(open_http1(manager, patience)).await?;
                let response = sender.send_request(request()).await?;
                (sender, response)
            }
        };
        read(response).await.inspect(|_| self.keep(sender))
    }

    fn keep(&self, sender: http1::SendRequest<Full<Bytes>>) {
        let mut idle = self.idle.borrow_mut();
        if idle.len() < self.max_idle {
            idle.push((sender, Instant::now()));
        }
    }

    async fn over_http2(
        &self,
        manager: &KeyManager,
        patience: Duration,
        request: impl Fn() -> Request<Full<Bytes>>,
    ) -> Result<Verdict, Error> {
        let mut may_retry = true;
        loop {
            let mut current = self.multiplexed.lock().await;
            let mut sender = match current.as_ref().filter(|sender| !sender.is_closed()) {
                Some(sender) => sender.clone(),
                None => {
                    may_retry = false;
                    current.insert(Box::pin(open_http2(manager, patience)).await?).clone()
                }
            };
            drop(current);
            match sender.send_request(request()).await {
                Ok(response) => return read(response).await,
                Err(_) if std::mem::take(&mut may_retry) => *self.multiplexed.lock().await = None,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Lets unused connections go, and opens those that `validation.min_idle` asks for. Runs until dropped.
    pub(crate) async fn tend(worker: Rc<Worker>, index: usize) {
        let (pool, manager) = (&worker.key_managers[index], &worker.shared.tokens.key_managers.listed[index]);
        loop {
            pool.idle.borrow_mut().retain(|(sender, since)| !sender.is_closed() && since.elapsed() < IDLE_FOR);
            let missing = pool.min_idle.saturating_sub(pool.idle.borrow().len());
            for _ in 0..missing {
                let Ok(sender) = open_http1(manager, worker.shared.config.validation.timeout).await else { break };
                pool.keep(sender);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

async fn open_http1(manager: &KeyManager, patience: Duration) -> Result<http1::SendRequest<Full<Bytes>>, Error> {
    let (sender, connection) = http1::handshake(TokioIo::new(manager.destination.dial(patience).await?.0)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

async fn open_http2(manager: &KeyManager, patience: Duration) -> Result<http2::SendRequest<Full<Bytes>>, Error> {
    let io = TokioIo::new(manager.destination.dial(patience).await?.0);
    let (sender, connection) = http2::handshake(TokioExecutor::new(), io).await?;
    tokio::spawn(connection);
    Ok(sender)
}

async fn read(response: Response<Incoming>) -> Result<Verdict, Error> {
    match response.status() {
        StatusCode::OK => {
            let body = Limited::new(response.into_body(), MAX_ANSWER).collect().await?.to_bytes();
            serde_json::from_slice(&body).map_err(|_| "its answer is no verdict".into())
        }
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Err("it is no key manager with this `cluster.secret`".into()),
        status => Err(format!("it answered {status}").into()),
    }
}
