//! Has the backend answer a request, and turns that answer into the caller's reply.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, Request, Response, StatusCode, Version};

use crate::assertion;
use crate::backend::{Answer, Backend};
use crate::body::{Download, Reply, Upload};
use crate::cache::{self, Lookup};
use crate::edge::tunnel::Tunnel;
use crate::flight::Side;
use crate::headers::{self, FORWARDED_HOST, FORWARDED_PROTO};
use crate::location::{self, Public};
use crate::pipeline::Call;
use crate::refusal::Refusal;
use crate::scene::Scene;

/// Events, gRPC and WebSocket are silent for long as a matter of course.
const STREAM_IDLE: Duration = Duration::from_secs(3600);

/// From the cache, or else from the backend. `call` and `rest` are the request as policies have left it, and `variant`
/// is what else they did to it.
pub(crate) async fn fetch(
    scene: &Scene<'_>,
    call: &Call<'_>,
    backend: &Backend,
    request: Box<Request<Upload>>,
    rest: &str,
    variant: &[u8],
) -> Result<Response<Reply>, Refusal> {
    let mut miss = None;
    if let Some(settings) = &scene.api.cache {
        let lookup =
            Box::pin(call.worker().shared.cache.look_up(call, settings, rest, (request.headers(), variant))).await;
        if let Some(inquiry) = call.inquiry() {
            inquiry.reach_cache(matches!(lookup, Lookup::Hit(_))).await;
        }
        match lookup {
            Lookup::Hit(reply) => {
                call.flight.record.sample.borrow_mut().is_cache_hit = true;
                return Ok(*reply);
            }
            Lookup::Miss(found) => miss = Some(found),
        }
    }
    relay(scene, call, backend, request, rest, miss).await
}

pub(crate) async fn relay(
    scene: &Scene<'_>,
    call: &Call<'_>,
    backend: &Backend,
    mut request: Box<Request<Upload>>,
    rest: &str,
    miss: Option<Box<cache::Miss>>,
) -> Result<Response<Reply>, Refusal> {
    if let Some(inquiry) = call.inquiry() {
        return Err(Box::pin(inquiry.reach_backend(call, backend, request, rest)).await);
    }
    if let Some(admitted) = scene.admitted.filter(|_| backend.wants_assertion) {
        request.headers_mut().insert(&assertion::HEADER, assertion::assertion(scene, admitted.holder, admitted.plan)?);
    }
    let (flight, traits, base) = (call.flight, call.traits, scene.base);
    let from_proxy = |name| flight.peer.trusted.then(|| request.headers().get(name).cloned()).flatten();
    let (tls, authority) =
        (from_proxy(&FORWARDED_PROTO).map_or(flight.peer.tls, |scheme| scheme == "https"), from_proxy(&FORWARDED_HOST));
    flight.is_grpc.set(backend.takes_grpc(call));
    flight.idle_timeout.set(backend.idle_timeout.unwrap_or(STREAM_IDLE));

    let (record, wait) = (&flight.record, flight.record.wait(Side::Reply));
    if let Some(trace) = &record.trace {
        trace.pass_on(record, &call.worker().request_ids, call.method, request.headers_mut());
    }
    let answer = backend.send(call, request, rest).await;
    drop(wait);
    if let Some(trace) = &record.trace {
        trace.answered(record, answer.as_ref().ok().map(|it| (it.url, it.response.status().as_u16())));
    }
    // A cut is the cause of whatever else went wrong, and also refuses an answer that comes after a revocation.
    flight.cut().map_or(Ok(()), Err)?;
    let Answer { mut response, checkout, url } = answer?;
    headers::for_caller(response.status(), response.headers_mut(), traits)?;
    location::rewrite(
        response.headers_mut(),
        url,
        &Public { tls, authority: authority.as_ref().or(traits.authority.as_ref()), base },
    );
    *response.version_mut() = Version::HTTP_11;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        flight.peer.tunnel.set(Some(Box::new(Tunnel {
            backend: hyper::upgrade::on(&mut response),
            checkout,
            flight: flight.clone(),
        })));
        return Ok(response.map(|_| Reply::Whole(bytes::Bytes::new())));
    }
    if traits.is_grpc {
        flight.record.note_grpc_status(response.headers());
    }
    if !flight.is_grpc.get() && !is_event_stream(response.headers()) {
        flight.idle_timeout.set(backend.idle_timeout.unwrap_or(backend.timeout));
    }
    let recording = miss.and_then(|miss| miss.answered(call, response.status(), response.headers_mut()));
    Ok(response.map(|body| {
        let mut download =
            Box::new(Download { body, flight: flight.clone(), checkout: Some(checkout), recording, is_metered: true });
        download.settle_if_empty();
        Reply::Streamed(download)
    }))
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.as_bytes().get(..17))
        .is_some_and(|start| start.eq_ignore_ascii_case(b"text/event-stream"))
}
