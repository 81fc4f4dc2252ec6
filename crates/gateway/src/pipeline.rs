//! The way of one request through the gateway.

use std::rc::Rc;

use drawgate_limits::Quota;
use drawgate_model::Timestamp;
use drawgate_model::manifest::{KeyKind, Plan};
use drawgate_node::Holder;
use drawgate_router::{Match, Miss};
use http::{HeaderName, HeaderValue, Request, Response, Uri};
use hyper::body::Incoming;

use crate::api::Api;
use crate::authenticate::{authorize, credential};
use crate::body::Reply;
use crate::connection::Peer;
use crate::refusal::Refusal;
use crate::snapshot::Snapshot;
use crate::worker::Worker;
use crate::{headers, request_id};

static DEPRECATION: HeaderName = HeaderName::from_static("deprecation");

/// What every phase can see.
struct Call<'c> {
    worker: &'c Rc<Worker>,
    snapshot: &'c Snapshot,
    peer: &'c Peer,
    uri: &'c Uri,
    id: &'c HeaderValue,
    now: Timestamp,
}

pub(crate) async fn handle(peer: Rc<Peer>, mut request: Request<Incoming>) -> Response<Reply> {
    let worker = &peer.worker;
    let held = worker.snapshot();
    let snapshot = &*held.0;
    let (id, uri, method) =
        (worker.request_ids.assign(request.headers()), std::mem::take(request.uri_mut()), request.method().clone());
    let call = Call { worker, snapshot, peer: &peer, uri: &uri, id: &id, now: worker.shared.config.clock.now() };
    let (api, outcome) = match snapshot.table.route(method.as_str(), uri.path()) {
        Ok(route) => (Some(route.api), serve(&call, route, request).await),
        Err(Miss::BadPath(bad)) => (None, Err(Refusal::InvalidRequest(bad.to_string().into()))),
        Err(Miss::NoApi) => (None, Err(Refusal::NoSuchApi)),
        Err(Miss::NoOperation(api) | Miss::Method(api, _)) if api.blocked => (Some(api), Err(Refusal::ApiBlocked)),
        Err(Miss::NoOperation(api)) => (Some(api), Err(Refusal::NoSuchOperation)),
        Err(Miss::Method(api, allowed)) => (Some(api), Err(Refusal::MethodNotAllowed(allowed))),
    };
    let mut reply = outcome.unwrap_or_else(|refusal| refuse(&call, method.as_str(), api.map(|api| &**api), &refusal));
    if let Some(since) = api.and_then(|api| api.deprecation.as_ref()) {
        reply.headers_mut().insert(&DEPRECATION, since.clone());
    }
    reply.headers_mut().entry(&request_id::HEADER).or_insert(id);
    reply
}

/// The phases after routing, in order.
async fn serve(
    call: &Call<'_>,
    route: Match<'_, Api>,
    mut request: Request<Incoming>,
) -> Result<Response<Reply>, Refusal> {
    let (api, mirror, shared) = (route.api, &call.snapshot.mirror, &call.worker.shared);
    let guard = &api.guards[route.route];
    if api.blocked {
        return Err(Refusal::ApiBlocked);
    }
    let backend = if guard.open {
        api.backend(KeyKind::Production)?
    } else {
        let credential = credential(shared, mirror, api, guard, request.headers())?;
        let (holder, key) = credential.authenticate(mirror, call.now)?;
        key.inspect(|key| call.worker.usage().note(*key, call.now));
        let plan = authorize(mirror, api, guard, holder)?;
        let backend = api.backend(holder.reach.kind)?;
        throttle(call, api, holder, plan).await?;
        backend
    };
    headers::for_backend(&mut request, call.uri, api, call.peer, call.id);
    let mut response = backend.send(call.worker, request, &call.uri.path()[route.rest..], call.uri.query()).await?;
    headers::for_caller(&mut response);
    Ok(response)
}

async fn throttle(call: &Call<'_>, api: &Api, holder: Holder<'_>, plan: &Plan) -> Result<(), Refusal> {
    let shared = &*call.worker.shared;
    let quota =
        Quota { application: holder.application.id, api: api.id, limits: &plan.limits, as_of: call.snapshot.serial };
    shared.quotas.admit(&quota, call.now, shared).await.map_err(|refusal| match refusal {
        drawgate_limits::Refusal::Spent { limit, retry_after } => {
            Refusal::Throttled { plan: plan.name.to_string(), limit, retry_after }
        }
        drawgate_limits::Refusal::Unreachable => Refusal::DependencyUnavailable("the quota cannot be checked"),
    })
}

/// The query is not logged, because callers put secrets in it.
#[cold]
fn refuse(call: &Call<'_>, method: &str, api: Option<&Api>, refusal: &Refusal) -> Response<Reply> {
    let request_id = call.id.to_str().unwrap_or_default();
    let ((status, code), cause) = (refusal.status_and_code(), refusal.cause());
    let path = &call.uri.path()[..call.uri.path().floor_char_boundary(512)];
    let (method, api, peer) = (&method[..method.len().min(32)], api.map(|api| api.label.as_str()), call.peer.address);
    if status.is_server_error() {
        tracing::warn!(request_id, status = status.as_u16(), code, method, path, api, %peer, cause = &*cause, "call failed");
    } else {
        tracing::info!(request_id, status = status.as_u16(), code, method, path, api, %peer, cause = &*cause, "call refused");
    }
    refusal.reply(request_id)
}
