//! Sends a request to a backend. Everything that knows about sockets and pools is behind [`Backend::send`].

mod pool;

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::{HttpUrl, manifest};
use http::header::{HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response, Uri, Version};
use hyper::body::{Body, Incoming};
use tokio::time::Instant;

pub(crate) use pool::{Checkout, Pools};

use crate::api::CompileError;
use crate::body::{Progress, Reply, Upload, Watched};
use crate::refusal::Refusal;
use crate::worker::Worker;

pub(crate) struct Backend {
    url: HttpUrl,
    /// Names the pool, so APIs on one server share connections and a redeploy keeps them.
    origin: Arc<str>,
    host: HeaderValue,
    timeout: Duration,
}

impl Backend {
    pub(crate) fn compile(backend: &manifest::Backend) -> Result<Self, CompileError> {
        let url = backend.url.clone();
        Ok(Self { origin: url.origin().into(), host: url.authority.parse()?, timeout: backend.timeout.0, url })
    }

    /// `rest` is the caller's path below the API's base.
    pub(crate) async fn send(
        &self,
        worker: &Rc<Worker>,
        request: Request<Incoming>,
        rest: &str,
        query: Option<&str>,
    ) -> Result<Response<Reply>, Refusal> {
        let (mut head, body) = request.into_parts();
        (head.uri, head.version) = (self.uri(rest, query)?, Version::HTTP_11);
        head.headers.insert(HOST, self.host.clone());
        if body.size_hint().exact().is_none() {
            head.headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        let start = Instant::now();
        let progress = (!body.is_end_stream()).then(|| Rc::new(Cell::new(Progress::Delivered(start))));
        let upload =
            Upload(progress.clone().map(|progress| (Watched::new(body, worker.shared.config.body_timeout), progress)));
        let progress = || progress.as_ref().map_or(Progress::Delivered(start), |progress| progress.get());

        let mut exchange = pin!(self.exchange(worker, Request::from_parts(head, upload)));
        let mut deadline = start + self.timeout;
        let outcome = loop {
            if let Ok(outcome) = tokio::time::timeout_at(deadline, &mut exchange).await {
                break outcome;
            }
            // A long upload is not the backend's delay: its time runs from the last byte it was given.
            deadline = match progress() {
                Progress::Delivered(last) if last + self.timeout <= deadline => {
                    break Err(Refusal::BackendTimeout(format!(
                        "{}: no answer within {:?}",
                        self.origin, self.timeout
                    )));
                }
                Progress::Delivered(last) => last + self.timeout,
                Progress::AwaitingCaller | Progress::CallerFailed => deadline + self.timeout,
            };
        };
        outcome.map_err(|refusal| match progress() {
            Progress::CallerFailed => Refusal::InvalidRequest("the request's body broke off or stalled".into()),
            _ => refusal,
        })
    }

    async fn exchange(&self, worker: &Rc<Worker>, mut request: Request<Upload>) -> Result<Response<Reply>, Refusal> {
        let pool = worker.pools.of(&self.origin);
        let mut reuse = true;
        loop {
            let idle = if reuse { pool.take() } else { None };
            let reused = idle.is_some();
            let mut connection = match idle {
                Some(connection) => connection,
                None => Box::pin(pool.open(&self.url))
                    .await
                    .map_err(|why| Refusal::BackendUnreachable(format!("{}: {why}", self.origin)))?,
            };
            // The backend may close an idle connection just as we use it. Only what is safe twice is sent again.
            let spare = (reused && request.method().is_idempotent() && request.body().is_end_stream())
                .then(|| copy_of(&request));
            let mut failure = match connection.sender.try_send_request(request).await {
                Ok(response) => {
                    return Ok(response.map(|body| Reply::streamed(Watched::new(body, self.timeout), connection)));
                }
                Err(failure) => failure,
            };
            let (unsent, error) = (failure.take_message().filter(|_| reused), failure.into_error());
            request = unsent
                .or(spare.filter(|_| !error.is_parse()))
                .ok_or_else(|| Refusal::BackendInvalid(format!("{}: {error}", self.origin)))?;
            reuse = false;
        }
    }

    fn uri(&self, rest: &str, query: Option<&str>) -> Result<Uri, Refusal> {
        let prefix = match (self.url.path.as_str(), rest) {
            ("", "") => "/",
            (path, "") => path,
            (path, _) => path.trim_end_matches('/'),
        };
        let text = [prefix, rest, if query.is_some() { "?" } else { "" }, query.unwrap_or_default()].concat();
        Uri::try_from(text).map_err(|_| Refusal::InvalidRequest("the path and query are too long".into()))
    }
}

fn copy_of(request: &Request<Upload>) -> Request<Upload> {
    let mut copy = Request::new(Upload::default());
    (*copy.method_mut(), *copy.uri_mut(), *copy.headers_mut()) =
        (request.method().clone(), request.uri().clone(), request.headers().clone());
    copy
}
