//! The way of one request through the gateway.

use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;

use drawgate_expr::Stage;
use drawgate_model::{ClientAddress, Timestamp};
use drawgate_router::{Match, Miss};
use http::header::ACCESS_CONTROL_REQUEST_METHOD;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use hyper::body::Incoming;

use crate::api::Api;
use crate::authenticate::{Credential, Shown, authorize, check_ties, credential};
use crate::body::{Reply, Upload};
use crate::edge::{Order, Peer};
use crate::errand::Inquiry;
use crate::flight::{Flight, Head, Side};
use crate::headers::{self, Traits};
use crate::mediate::Mediator;
use crate::refusal::Refusal;
use crate::scene::Scene;
use crate::snapshot::Snapshot;
use crate::throttle::{self, deny};
use crate::worker::Worker;
use crate::{relay, request_id, validate};

static RATE_LIMIT_FIELDS: [HeaderName; 2] =
    [HeaderName::from_static("ratelimit-policy"), HeaderName::from_static("ratelimit")];

/// What every phase can see.
pub(crate) struct Call<'c> {
    pub flight: &'c Rc<Flight>,
    pub snapshot: &'c Snapshot,
    pub method: &'c Method,
    pub uri: &'c Uri,
    pub traits: &'c Traits,
    pub id: &'c HeaderValue,
    pub now: Timestamp,
    pub address: ClientAddress,
}

impl Call<'_> {
    pub(crate) fn worker(&self) -> &Worker {
        &self.flight.peer.worker
    }

    /// Set if the call is only being explained.
    pub(crate) fn inquiry(&self) -> Option<&Inquiry> {
        self.flight.peer.inquiry.as_deref()
    }

    pub(crate) fn authority(&self) -> &str {
        self.traits.authority.as_ref().and_then(|authority| authority.to_str().ok()).unwrap_or_default()
    }
}

pub(crate) fn handle(
    peer: Rc<Peer>,
    mut request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Reply>, Infallible>> {
    let traits = headers::screen(&mut request, &peer);
    let flight = Flight::begin(peer, &mut request, traits.authority.clone());
    let request = Box::new(request.map(|body| Upload::new(body, &flight)));
    respond(flight, traits, request)
}

/// For a request that has come in one piece.
pub(crate) fn handle_arrived(
    peer: Rc<Peer>,
    mut request: Box<Request<Upload>>,
) -> impl Future<Output = Result<Response<Reply>, Infallible>> {
    let traits = headers::screen(&mut request, &peer);
    let flight = Flight::begin(peer, &mut request, traits.authority.clone());
    flight.unread_upload.set(request.body().at_hand().map_or(0, <[u8]>::len));
    respond(flight, traits, request)
}

/// For a request that comes from control rather than from a socket.
pub(crate) fn handle_whole(
    peer: Rc<Peer>,
    mut request: Box<Request<Upload>>,
) -> (Rc<Flight>, impl Future<Output = Result<Response<Reply>, Infallible>>) {
    let traits = headers::screen(&mut request, &peer);
    let flight = Flight::begin(peer, &mut request, traits.authority.clone());
    flight.meter(Side::Upload, request.body().at_hand().map_or(0, <[u8]>::len));
    (flight.clone(), respond(flight, traits, request))
}

/// A request sits in one box from here to the backend, so that the futures that pass it on stay small.
async fn respond(
    flight: Rc<Flight>,
    traits: Traits,
    request: Box<Request<Upload>>,
) -> Result<Response<Reply>, Infallible> {
    let held = flight.peer.trial.clone().unwrap_or_else(|| flight.peer.worker.snapshot());
    let Head { ref method, ref uri, ref id, now, address, .. } = flight.head;
    let call = Call { flight: &flight, snapshot: &held.0, method, uri, traits: &traits, id, now, address };

    let (api, mut reply) = match route(&call, &request) {
        _ if let Some((door, path)) = crate::dialect::door_for(&call) => {
            (None, Box::pin(crate::dialect::pass(&call, door, path, request)).await)
        }
        Ok(route) => (Some(route.api), answer(&call, route, request).await),
        Err(answered) => (answered.0, Box::pin(answer_unrouted(&call, *answered, request.headers())).await),
    };
    if let Reply::Whole(bytes) = reply.body() {
        flight.meter(Side::Reply, bytes.len());
    }
    // A policy or a refusal has taken the place of the backend's 101.
    if traits.is_websocket && reply.status() != StatusCode::SWITCHING_PROTOCOLS {
        flight.peer.tunnel.take();
    }
    if api.is_some_and(|api| api.policies.is_some()) {
        headers::refuse_own_cookies(reply.headers_mut());
    }
    if let Some(cors) = api.and_then(|api| api.cors.as_ref()) {
        cors.apply(traits.origin.as_ref(), reply.headers_mut());
    }
    for (name, value) in api.iter().flat_map(|api| &api.notices) {
        reply.headers_mut().insert(name, value.clone());
    }
    reply.headers_mut().entry(&request_id::HEADER).or_insert_with(|| id.clone());
    // What follows a request that could not be read is not to be trusted.
    if traits.flaw.is_some() && !flight.peer.is_http2.get() {
        reply.headers_mut().insert(http::header::CONNECTION, HeaderValue::from_static("close"));
    }
    let config = &call.worker().shared.config;
    if crate::dialect::is_spoken(config, api.map(|api| &**api)) {
        reply.headers_mut().entry(config.dialect.request_id).or_insert_with(|| id.clone());
    }
    // gRPC has its errors in a 200, so the status that has been noted for one stays.
    let hides_error = traits.is_grpc && flight.record.sample.borrow().status.is_some();
    flight.record.stop((!hides_error).then_some(reply.status()));
    Ok(reply)
}

type Answered<'s> = Box<(Option<&'s Arc<Api>>, Result<Response<Reply>, Refusal>)>;

/// Finds the operation, or else answers: a refusal, or a CORS preflight.
fn route<'s>(call: &Call<'s>, request: &Request<Upload>) -> Result<Match<'s, Api>, Answered<'s>> {
    let (table, authority, path) = (&call.snapshot.table, call.authority(), call.uri.path());
    let owner = || table.owner(authority, path);
    let refuse = |api: Option<&'s Arc<Api>>, refusal| Box::new((api, Err(refusal)));
    if call.flight.peer.is_surplus {
        call.flight.peer.give(Order::Finish);
        return Err(refuse(owner(), Refusal::Overloaded));
    }
    if let Some(flaw) = call.traits.flaw {
        call.flight.peer.give(Order::Finish);
        return Err(refuse(owner(), Refusal::InvalidRequest(flaw.into())));
    }
    // Answered for any path of the API, so that the page gets to read the refusal of the call itself.
    if call.method == Method::OPTIONS
        && let (Some(origin), Some(method)) =
            (&call.traits.origin, request.headers().get(ACCESS_CONTROL_REQUEST_METHOD))
        && let Some(cors) = owner().and_then(|api| api.cors.as_ref())
    {
        return Err(Box::new((owner(), cors.preflight(origin, method, request.headers()))));
    }
    match table.route(authority, call.method.as_str(), path) {
        Ok(Match { api, .. }) | Err(Miss::NoOperation(api) | Miss::Method(api, _)) if api.blocked => {
            let is_unserved = call.snapshot.unserved.contains_key(&api.id);
            Err(refuse(Some(api), if is_unserved { Refusal::UNSERVED } else { Refusal::ApiBlocked }))
        }
        Ok(Match { api, route, .. }) if api.guards[route].closed => Err(refuse(Some(api), Refusal::NoSuchOperation)),
        Ok(route) => Ok(route),
        Err(Miss::BadPath(bad)) => Err(refuse(owner(), Refusal::InvalidRequest(bad.to_string().into()))),
        Err(Miss::NoApi) => Err(refuse(None, Refusal::NoSuchApi)),
        Err(Miss::NoOperation(api)) => Err(refuse(Some(api), Refusal::NoSuchOperation)),
        Err(Miss::Method(api, allowed)) => Err(refuse(Some(api), Refusal::MethodNotAllowed(allowed))),
    }
}

/// What the phases leave behind for the reply.
#[derive(Default)]
struct Progress<'p> {
    rate_limit: Option<[HeaderValue; 2]>,
    mediator: Option<Box<Mediator<'p>>>,
}

async fn answer<'s>(call: &'s Call<'s>, route: Match<'s, Api>, request: Box<Request<Upload>>) -> Response<Reply> {
    let ((base, rest), api) = (call.uri.path().split_at(route.rest), route.api);
    call.flight.note_route(api, Some(route.route));
    let mut scene = Scene { call, api, route: Some(route.route), base, rest, admitted: None, claims: None };
    let mut progress = Progress { mediator: mediator(&scene, request.headers()), ..Progress::default() };
    let mut reply = match serve(&mut scene, route, request, &mut progress).await {
        Ok(reply) => reply,
        Err(refusal) => Box::pin(refuse(&scene, refusal, progress.mediator)).await,
    };
    for (name, value) in RATE_LIMIT_FIELDS.iter().zip(progress.rate_limit.into_iter().flatten()) {
        reply.headers_mut().append(name, value);
    }
    reply
}

async fn answer_unrouted(
    call: &Call<'_>,
    (api, outcome): (Option<&Arc<Api>>, Result<Response<Reply>, Refusal>),
    headers: &HeaderMap,
) -> Response<Reply> {
    api.into_iter().for_each(|api| call.flight.note_route(api, None));
    match (api, outcome) {
        (_, Ok(reply)) => reply,
        (None, Err(refusal)) => refusal.reply(call, None),
        (Some(api), Err(refusal)) => {
            let scene = Scene { call, api, route: None, base: call.uri.path(), rest: "", admitted: None, claims: None };
            refuse(&scene, refusal, mediator(&scene, headers)).await
        }
    }
}

/// A fault can come before the request flow has the headers, so a fault flow that reads them gets a copy now.
fn mediator<'s>(scene: &Scene<'s>, headers: &HeaderMap) -> Option<Box<Mediator<'s>>> {
    let program = scene.api.policies.as_deref()?;
    let mut copy = HeaderMap::new();
    if program.flows(Stage::Fault, scene.route).any(|flow| flow.reads_request_headers) {
        copy.clone_from(headers);
        [&scene.api.token_header, &scene.api.key_header].into_iter().for_each(|name| drop(copy.remove(name)));
    }
    Some(Mediator::new(scene, program, copy))
}

async fn refuse(scene: &Scene<'_>, refusal: Refusal, mediator: Option<Box<Mediator<'_>>>) -> Response<Reply> {
    let reply = refusal.reply(scene.call, Some(scene.api));
    let has_flow =
        scene.api.policies.as_ref().is_some_and(|program| program.flows(Stage::Fault, scene.route).next().is_some());
    match mediator.filter(|_| has_flow && !scene.call.traits.is_grpc) {
        Some(mut mediator) => mediator.recover(scene, &refusal, reply).await,
        None => reply,
    }
}

/// The phases after routing, in order. One that an API does not use costs a branch.
async fn serve<'s>(
    scene: &mut Scene<'s>,
    route: Match<'s, Api>,
    mut request: Box<Request<Upload>>,
    progress: &mut Progress<'s>,
) -> Result<Response<Reply>, Refusal> {
    let (call, api) = (scene.call, scene.api);
    let (guard, mirror, flight) = (&api.guards[route.route], &call.snapshot.mirror, call.flight);

    // Deny by address and API; take the credential, and a seat.
    deny(call.snapshot, call.address.0, api.id, None)?;
    if !guard.open && call.worker().shared.is_stale(call.now) {
        return Err(Refusal::STALE);
    }
    let shown = (!guard.open).then(|| credential(call, api, guard, request.headers())).transpose()?;
    flight.admit(api)?;

    // Authenticate, deny by caller, authorize.
    if let Some(shown) = shown {
        let credential = match shown {
            Shown::Known(credential) => credential,
            Shown::Unknown(question) => {
                Credential::Token(Box::pin(call.worker().shared.tokens.ask(call, api, question, call.address)).await?)
            }
        };
        let credential = flight.credential.get_or_init(|| credential);
        let (holder, stored) = credential.authenticate(mirror, call.now)?;
        flight.record.identify(holder);
        check_ties(call, holder.reach, request.headers())?;
        if let Some(stored) = stored.filter(|_| call.inquiry().is_none()) {
            call.worker().usage().note(stored, call.now);
        }
        deny(call.snapshot, call.address.0, api.id, Some(holder))?;
        scene.admitted = Some(authorize(mirror, api, guard, holder)?);
        call.inquiry().inspect(|inquiry| inquiry.is_admitted.set(true));
    }
    // With policies it is not yet known whether the call needs one.
    if api.policies.is_none() && api.prototype.is_none() {
        api.backend(scene.kind(), None)?;
    }

    // Throttle.
    let limits = throttle::limits(scene);
    if api.policies.as_ref().is_some_and(|program| program.reads_claims)
        || limits.iter().flatten().any(|rules| rules.reads_claims)
        || (crate::dialect::is_spoken(&call.worker().shared.config, Some(api))
            && api.backends().any(|it| it.wants_assertion))
    {
        scene.claims = flight.credential.get().and_then(|credential| credential.claims(api, request.headers()));
    }
    if limits.iter().any(Option::is_some) {
        throttle::throttle(scene, &limits, request.headers(), &mut progress.rate_limit).await?;
    }

    // Validate.
    if let Some(validator) = &api.validator {
        Box::pin(validate::validate(call, validator, route.route, scene.rest, &mut request)).await?;
    }
    if let Some(prototype) = &api.prototype {
        return prototype.reply(route.route, call.method);
    }
    headers::for_backend(request.headers_mut(), call, api, scene.base);

    // Request policies, cache, backend, response policies.
    match &mut progress.mediator {
        // Not boxed: it is little larger than the relay within it, whose room the connection has anyway.
        Some(mediator) => mediator.serve(scene, request).await,
        None if api.cache.is_some() => {
            Box::pin(relay::fetch(scene, call, api.backend(scene.kind(), None)?, request, scene.rest, &[])).await
        }
        None => relay::relay(scene, call, api.backend(scene.kind(), None)?, request, scene.rest, None).await,
    }
}
