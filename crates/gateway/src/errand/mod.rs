//! What control asks of a gateway. A request that is tried or explained takes a worker's usual way, with no socket.

mod explain;
mod near;
mod quotas;
mod secrets;
mod trial;

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use drawgate_model::explain::ExplainRequest;
use drawgate_model::health::GatewayHealth;
use drawgate_model::protocol::{Errand, Finding, Undone};
use drawgate_model::trial::TrialHeader;
use drawgate_node::{Agent, Running};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};
use tokio::sync::oneshot;

pub(crate) use explain::Inquiry;

use crate::body::Upload;
use crate::edge::Peer;
use crate::observe::Failures;
use crate::shared::Shared;
use crate::worker::Worker;

pub(crate) struct Job(Work, oneshot::Sender<Result<Finding, Undone>>);

enum Work {
    Explain(Box<ExplainRequest>),
    Try(Box<trial::Prepared>),
}

impl Job {
    /// Gives the peer for the worker to supervise.
    pub(crate) fn start(self, worker: &Rc<Worker>, connections: &mut tokio::task::JoinSet<()>) -> Rc<Peer> {
        let Self(work, done) = self;
        let peer = Rc::new(match &work {
            Work::Explain(request) => explain::peer(worker, request),
            Work::Try(trial) => trial.peer(worker),
        });
        let own = peer.clone();
        connections.spawn_local(async move {
            let found = match work {
                Work::Explain(request) => explain::run(own, *request).await.map(Box::new).map(Finding::Explanation),
                Work::Try(trial) => trial.run(own).await.map(Finding::Reply),
            };
            done.send(found).ok();
        });
        peer
    }
}

impl Shared {
    async fn on_a_worker(&self, work: Work) -> Result<Finding, Undone> {
        let ((done, found), stopping) = (oneshot::channel(), || Undone::Failed("the gateway is stopping".into()));
        self.jobs.send(Job(work, done)).await.map_err(|_| stopping())?;
        found.await.map_err(|_| stopping())?
    }
}

impl Agent for Shared {
    fn run(self: Arc<Self>, errand: Errand) -> Running {
        Box::pin(async move {
            match errand {
                Errand::Explain(request) => self.on_a_worker(Work::Explain(request)).await,
                Errand::Try(trial) => self.on_a_worker(Work::Try(trial::prepare(self.clone(), *trial).await?)).await,
                Errand::Quotas(application) => Ok(Finding::Quotas(quotas::of(&self, application).await)),
                Errand::Failures(search) => {
                    Ok(Finding::Failures(Failures::search(&self.failures, &search, &self.config)))
                }
                Errand::SaveUsage => {
                    if let Some(statistics) = &self.statistics {
                        statistics.save_now(&self).await;
                    }
                    Ok(Finding::Done)
                }
                _ => Err(Undone::Failed("that is not a gateway's errand".into())),
            }
        })
    }

    fn gateway_health(&self) -> Option<GatewayHealth> {
        Some(self.health())
    }
}

fn invalid(field: &str, why: &str) -> Undone {
    Undone::Invalid(field.into(), why.into())
}

/// A request as it would have come off the wire.
fn message(
    config: &crate::Config,
    method: &str,
    uri: Uri,
    headers: &[TrialHeader],
    body: Option<String>,
) -> Result<Box<Request<Upload>>, Undone> {
    let lines = headers.iter().map(|header| header.name.len() + header.value.len() + ": \r\n".len());
    if method.len() + uri.to_string().len() + lines.sum::<usize>() > config.max_head {
        let limit = drawgate_model::Size(config.max_head as u64);
        return Err(invalid(
            "headers",
            &format!("with the URL they are over {limit}, which the gateway refuses with 431"),
        ));
    }
    let (length, body) = (body.as_ref().map(String::len), Upload::Whole(Bytes::from(body.unwrap_or_default())));
    let message =
        Request::builder().method(method).uri(uri).body(body).ok().filter(|_| !matches!(method, "*" | "CONNECT"));
    let mut message = Box::new(message.ok_or_else(|| invalid("method", "name one method, such as GET"))?);
    if headers.len() > 90 {
        return Err(invalid("headers", "at most 90"));
    }
    for (index, TrialHeader { name, value }) in headers.iter().enumerate() {
        let here = |member: &str, why: &str| invalid(&format!("headers[{index}].{member}"), why);
        let name = name.trim().parse::<HeaderName>().map_err(|_| here("name", "not a header name"))?;
        let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| here("value", "expected one line"))?;
        if name != CONTENT_LENGTH && name != TRANSFER_ENCODING {
            message.headers_mut().append(name, value);
        }
    }
    message.headers_mut().extend(length.map(|length| (CONTENT_LENGTH, length.into())));
    Ok(message)
}

fn listed(headers: &HeaderMap) -> Vec<TrialHeader> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    headers.iter().map(|(name, value)| TrialHeader { name: name.to_string(), value: text(value) }).collect()
}
