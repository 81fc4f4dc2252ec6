//! Sends a request to a backend, and turns the backend's answer into a response for the caller.

use std::time::Duration;

use drawgate_http::Body;
use http::{Request, Response};

use crate::auth::{self, ASSERTION_HEADER, AssertionInput};
use crate::backend::{Backend, BackendResponse, Outgoing};
use crate::bodies;
use crate::context::RequestContext;
use crate::headers::{self, FORWARDED_HOST, FORWARDED_PROTO, Protocol, RequestFlags, is_event_stream};
use crate::location::{self, PublicBase};
use crate::protocols::{grpc, websocket};
use crate::refusal::Refusal;

/// Event streams, gRPC and WebSocket are often silent for long, so this is their idle timeout by default.
const STREAM_IDLE_TIMEOUT: Duration = Duration::from_secs(3600);

/// Where a request goes, as the policies have left it.
pub(crate) struct Upstream<'u> {
    pub backend: &'u Backend,
    /// The path below the backend's URL.
    pub path: &'u str,
    pub query: Option<&'u str>,
    pub flags: &'u RequestFlags,
    /// Whatever else the policies have changed, which the cache's key must cover.
    pub cache_variant: &'u [u8],
}

pub(crate) fn outgoing<'o>(context: &RequestContext<'o>, upstream: &Upstream<'o>) -> Outgoing<'o> {
    let active = context.active;
    Outgoing {
        path: upstream.path,
        query: upstream.query,
        flags: upstream.flags,
        keeps_case: active.connection.http.options.keeps_case,
        pool: &active.worker().backend_pool,
        progress: &active.progress,
        clock: &active.shared().config.clock,
        received_at: active.head.received_at,
    }
}

pub(crate) async fn forward(
    context: &RequestContext<'_>,
    upstream: &Upstream<'_>,
    mut request: Box<Request<Body>>,
) -> Result<Response<Body>, Refusal> {
    let active = context.active;
    let Upstream { backend, flags, .. } = *upstream;
    if backend.wants_assertion {
        add_assertion(context, &mut request)?;
    }
    let from_proxy = |name| active.connection.is_trusted_proxy.then(|| request.headers().get(name)).flatten();
    let is_tls = from_proxy(&FORWARDED_PROTO).map_or(active.connection.http.options.is_tls, |scheme| scheme == "https");
    let forwarded_host = from_proxy(&FORWARDED_HOST).cloned();

    let progress = &active.progress;
    progress.is_duplex.set(backend.passes_grpc(flags));
    progress.idle_timeout.set(backend.idle_timeout.unwrap_or(STREAM_IDLE_TIMEOUT));
    active.count_full_body();

    let record = &active.record;
    let waiting = record.time_backend();
    if let Some(trace) = &record.trace {
        trace.begin_client_span(record.elapsed(), &active.worker().request_ids, &mut request);
    }
    let sent = backend.send(&outgoing(context, upstream), request).await;
    drop(waiting);
    if let Some(trace) = &record.trace {
        trace.end_client_span(record.elapsed(), sent.as_ref().ok().map(|it| (it.url, it.response.status())));
    }
    // An abort is the cause of whatever else went wrong. It also refuses an answer that comes after a revocation.
    progress.check_not_aborted()?;
    let BackendResponse { mut response, upgraded, url, in_flight } = sent?;

    headers::sanitize_response(response.status(), response.headers_mut(), flags)?;
    let authority = forwarded_host.as_ref().or(flags.authority.as_ref());
    location::rewrite(response.headers_mut(), url, &PublicBase { is_tls, authority, path: context.base_path });
    if let Some(upgraded) = upgraded {
        websocket::tunnel_after_response(active, upgraded, in_flight);
        return Ok(response);
    }
    if !progress.is_duplex.get() && !is_event_stream(response.headers()) {
        progress.idle_timeout.set(backend.idle_timeout.unwrap_or(backend.timeout));
    }
    bodies::watch_response(active, response.body_mut(), in_flight);
    if flags.protocol == Protocol::Grpc {
        grpc::watch_status(active, &mut response);
    }
    Ok(response)
}

fn add_assertion(context: &RequestContext<'_>, request: &mut Request<Body>) -> Result<(), Refusal> {
    let Some(subscriber) = context.subscriber else { return Ok(()) };
    let shared = context.active.shared();
    let input = AssertionInput {
        snapshot: context.snapshot,
        api: context.api,
        subscriber,
        token_claims: context.claims.as_deref(),
        now: context.active.head.received_at,
    };
    request.headers_mut().insert(&ASSERTION_HEADER, auth::assertion(&shared.config, &shared.assertions, &input)?);
    Ok(())
}
