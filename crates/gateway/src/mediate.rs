//! Runs an API's policies around the backend, and gives them the bodies and the call-outs that they pause for.

use bytes::Bytes;
use drawgate_content::{Body, Unreadable, readable_codings};
use drawgate_expr::{Fault, Message, Source, Stage};
use drawgate_mediation::{CallOut, Exchange, Failure, Pause, Program};
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG, IF_RANGE, RANGE};
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use hyper::body::Body as _;

use crate::body::{Reply, Upload};
use crate::buffer::{Reservation, read_whole};
use crate::headers::Traits;
use crate::pipeline::Call;
use crate::refusal::Refusal;
use crate::scene::Scene;
use crate::{relay, request_id};

/// A call's policies under way. It lasts into the fault flow, which sees the variables that were set.
pub(crate) struct Mediator<'m> {
    program: &'m Program,
    exchange: Exchange<'m>,
    /// The bodies that have not been read.
    upload: Option<Upload>,
    download: Option<Reply>,
    held: Reservation<'m>,
}

impl<'m> Mediator<'m> {
    pub(crate) fn new(scene: &Scene<'m>, program: &'m Program, headers: HeaderMap) -> Box<Self> {
        let (call, shared) = (scene.call, &scene.call.worker().shared);
        let target = (scene.rest, call.uri.query().unwrap_or_default());
        let mut exchange =
            Exchange::new(program, call.method.clone(), target, headers, shared.config.max_buffered_body);
        exchange.effects = call.inquiry().map(|_| Vec::new());
        Box::new(Self { program, exchange, upload: None, download: None, held: Reservation::new(call.flight) })
    }

    /// The request flow, the backend, and the response flow.
    pub(crate) async fn serve(
        &mut self,
        scene: &Scene<'_>,
        mut request: Box<Request<Upload>>,
    ) -> Result<Response<Reply>, Refusal> {
        let (call, flows) = (scene.call, self.program.flows(Stage::Response, scene.route));
        if !self.program.secrets.is_empty() && call.method.as_str().eq_ignore_ascii_case("TRACE") {
            return Err(Refusal::Denied("TRACE is not passed on, because its echo would show a policy's secret"));
        }
        self.exchange.request.headers = std::mem::take(request.headers_mut());
        self.upload = Some(std::mem::replace(request.body_mut(), Upload::Whole(Bytes::new())));
        if self.run(scene, Stage::Request).await? {
            return Ok(self.reply(call, Response::new(()).into_parts().0));
        }
        if flows.clone().any(|flow| flow.reads_request_body) {
            self.read(call, Source::Request).await?;
        }
        let (touches_body, variant) = (flows.clone().any(|flow| flow.touches_body), self.prepare(scene, &mut request));
        if touches_body {
            ask_for_a_readable_body(request.headers_mut());
        }

        let (method, uri) = (self.exchange.method.clone(), target(&self.exchange, call.uri)?);
        let outgoing = Call { method: &method, uri: uri.as_ref().unwrap_or(call.uri), ..*call };
        let backend = scene.api.backend(scene.kind(), self.exchange.backend)?;
        let (mut head, body) =
            relay::fetch(scene, &outgoing, backend, request, &self.exchange.rest, &variant).await?.into_parts();

        self.exchange.answers_head = method == Method::HEAD;
        self.exchange.response =
            Some(Message { status: head.status, headers: std::mem::take(&mut head.headers), body: None });
        self.download = Some(body);
        // Until the flow ends, it is not the caller who keeps the reply waiting.
        call.flight.rest(crate::flight::Side::Reply);
        self.run(scene, Stage::Response).await?;
        let is_bodiless = self.exchange.has_bodiless_response();
        let mut reply = self.reply(call, head);
        // They describe a body that a GET would not get.
        for name in [CONTENT_LENGTH, ETAG].into_iter().filter(|_| touches_body && is_bodiless) {
            reply.headers_mut().remove(name);
        }
        Ok(reply)
    }

    /// Fills the request in again. Gives what tells its reply from others in the cache.
    fn prepare(&mut self, scene: &Scene<'_>, request: &mut Request<Upload>) -> Vec<u8> {
        let (exchange, mut variant) = (&mut self.exchange, Vec::new());
        let later =
            || [Stage::Response, Stage::Fault].into_iter().flat_map(|stage| self.program.flows(stage, scene.route));
        let headers = &mut exchange.request.headers;
        if let Some(body) = exchange.request.body.as_ref().filter(|body| !body.raw().is_empty() || exchange.replaced[0])
        {
            headers.insert(CONTENT_LENGTH, body.raw().len().into());
        }
        if scene.api.cache.is_some() {
            let body = exchange.request.body.as_ref().map(|body| drawgate_tokens::digest(body.raw()));
            // A header that a policy sets is meant for the backend, even one that the cache would otherwise pass over.
            let set: Vec<_> = headers
                .iter()
                .filter(|(name, _)| self.program.controls_header(scene.route, name))
                .map(|(name, value)| (name, value.as_bytes()))
                .collect();
            variant =
                format!("{:?}", (scene.call.uri.path(), &exchange.rest, exchange.backend, set, body)).into_bytes();
        }
        *request.headers_mut() =
            if later().any(|flow| flow.reads_request_headers) { headers.clone() } else { std::mem::take(headers) };
        *request.method_mut() = exchange.method.clone();
        *request.body_mut() = match (&exchange.request.body, self.upload.take()) {
            (None, Some(unread)) => unread,
            (body, _) => Upload::Whole(body.as_ref().map(|body| body.raw().clone()).unwrap_or_default()),
        };
        variant
    }

    /// The fault flow, on the gateway's own reply. If the flow fails too, that reply goes as it was.
    pub(crate) async fn recover(
        &mut self,
        scene: &Scene<'_>,
        refusal: &Refusal,
        reply: Response<Reply>,
    ) -> Response<Reply> {
        let (Reply::Whole(bytes), status, (_, code)) = (reply.body(), reply.status(), refusal.status_and_code()) else {
            return reply;
        };
        let body = Some(Body::received(bytes.clone(), reply.headers(), bytes.len()));
        let fault = Fault { code, status, detail: refusal.detail().into_owned() };
        (self.upload, self.download, self.exchange.request.body) = (None, None, None);
        self.exchange.failed(fault, Message { status, headers: reply.headers().clone(), body });
        match self.run(scene, Stage::Fault).await {
            Ok(_) => self.reply(scene.call, Response::new(()).into_parts().0),
            Err(failure) => {
                tracing::warn!(
                    request_id = scene.call.id.to_str().ok(),
                    api = scene.api.label,
                    cause = &*failure.cause(),
                    "a fault flow failed"
                );
                reply
            }
        }
    }

    fn reply(&mut self, call: &Call<'_>, mut head: http::response::Parts) -> Response<Reply> {
        let is_bodiless = self.exchange.has_bodiless_response();
        let Message { status, mut headers, body } = self.exchange.response.take().unwrap_or_default();
        if status != head.status {
            // The backend's reason phrase is in there.
            head.extensions.clear();
        }
        let body = match (body.filter(|_| !is_bodiless || self.exchange.replaced[1]), self.download.take()) {
            (None, Some(unread)) if call.method != Method::HEAD || self.exchange.answers_head => {
                call.flight.moved(crate::flight::Side::Reply);
                unread
            }
            (None, _) => Reply::Whole(Bytes::new()),
            (Some(body), _) => {
                let bytes = body.raw().clone();
                headers.remove(CONTENT_LENGTH);
                headers.extend(
                    (call.method == Method::HEAD && !is_bodiless).then(|| (CONTENT_LENGTH, bytes.len().into())),
                );
                Reply::Whole(if is_bodiless || call.method == Method::HEAD {
                    Bytes::new()
                } else {
                    self.held.pass_to(bytes)
                })
            }
        };
        (head.status, head.headers) = (status, headers);
        Response::from_parts(head, body)
    }

    /// Whether a policy has responded.
    async fn run(&mut self, scene: &Scene<'_>, stage: Stage) -> Result<bool, Refusal> {
        let (call, mut facts) = (scene.call, None);
        for flow in self.program.flows(stage, scene.route) {
            let mut at = 0;
            loop {
                let pause = self.exchange.run(flow, &mut at, facts.get_or_insert_with(|| scene.facts()));
                if let Some((inquiry, effects)) = call.inquiry().zip(self.exchange.effects.as_mut()) {
                    inquiry.found.borrow_mut().policies.append(effects);
                }
                let pause = pause.map_err(refusal)?;
                self.held.resize(self.exchange.weight())?;
                match pause {
                    Pause::Ended => break,
                    Pause::Responded => return Ok(true),
                    Pause::NeedsBody(source) => self.read(call, source).await?,
                    Pause::Log(_) if call.inquiry().is_some() => {}
                    Pause::Call(out) if let Some(inquiry) = call.inquiry() => {
                        inquiry.has_skipped_a_call.set(true);
                        self.exchange.answered(&out, None);
                    }
                    Pause::Log(text) => tracing::info!(
                        request_id = call.id.to_str().ok(),
                        api = scene.api.label,
                        text,
                        "a policy logged"
                    ),
                    Pause::Call(out) => match Box::pin(call_out(scene, &out)).await {
                        Err(failure) if out.is_optional && failure.status_and_code().0.is_server_error() => {
                            tracing::warn!(
                                request_id = call.id.to_str().ok(),
                                api = scene.api.label,
                                cause = &*failure.cause(),
                                "a call-out failed"
                            );
                            self.exchange.answered(&out, None)
                        }
                        reply => self.exchange.answered(&out, Some(reply?)),
                    },
                }
            }
        }
        Ok(false)
    }

    async fn read(&mut self, call: &Call<'_>, source: Source) -> Result<(), Refusal> {
        let is_bodiless = self.exchange.has_bodiless_response();
        match (source, &mut self.exchange.response) {
            (Source::Request, _) if self.exchange.request.body.is_some() => {}
            (Source::Request, _) if call.traits.is_grpc => {
                return Err(Refusal::InvalidRequest("a policy needs the body, and gRPC is a stream".into()));
            }
            (Source::Request, _) => {
                let bytes =
                    crate::buffer::read_upload(call, &mut self.upload.take().unwrap_or(Upload::Whole(Bytes::new())))
                        .await?;
                let request = &mut self.exchange.request;
                request.body =
                    Some(Body::received(bytes, &request.headers, call.worker().shared.config.max_buffered_body));
            }
            (_, Some(response)) if is_bodiless => response.body = Some(Body::default()),
            (_, Some(response)) => {
                let download = self.download.take().unwrap_or(Reply::Whole(Bytes::new()));
                response.body = Some(read_reply(call, response.status, &response.headers, download).await?)
            }
            (_, None) => return Err(Refusal::BackendInvalid("a policy reads a reply that there is not".into())),
        }
        Ok(())
    }
}

fn refusal(Failure { policy, source, why }: Failure<'_>) -> Refusal {
    match (source, why) {
        (Source::Request, Unreadable::TooLarge(limit)) => Refusal::TooLarge(limit),
        (Source::Request, Unreadable::Malformed(why)) => Refusal::Unprocessable { policy: policy.into(), why },
        (_, why) => Refusal::BackendInvalid(format!("{policy}: {why}")),
    }
}

/// A part of a body cannot be transformed, and must not pass as it is.
fn ask_for_a_readable_body(headers: &mut HeaderMap) {
    headers.remove(RANGE);
    headers.remove(IF_RANGE);
    if let Some(accepted) = headers.get(ACCEPT_ENCODING) {
        headers.extend(
            readable_codings(accepted.to_str().unwrap_or_default())
                .parse()
                .ok()
                .map(|kept| (Some(ACCEPT_ENCODING), kept)),
        );
    }
}

/// Only its query is read. Nothing if that is still the caller's.
fn target(exchange: &Exchange<'_>, own: &Uri) -> Result<Option<Uri>, Refusal> {
    let is_same = exchange.query == own.query().unwrap_or_default();
    (!is_same).then(|| with_query(&exchange.query)).transpose()
}

fn with_query(query: &str) -> Result<Uri, Refusal> {
    Uri::try_from(["/", if query.is_empty() { "" } else { "?" }, query].concat())
        .map_err(|_| Refusal::InvalidRequest("the query is too long".into()))
}

async fn read_reply(
    call: &Call<'_>,
    status: StatusCode,
    headers: &HeaderMap,
    mut body: Reply,
) -> Result<Body, Refusal> {
    let is_grpc = headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"));
    if is_grpc || relay::is_event_stream(headers) || status == StatusCode::PARTIAL_CONTENT {
        return Err(Refusal::BackendInvalid("a policy needs the whole body, and this is a stream or a part".into()));
    }
    let bytes = match &mut body {
        Reply::Whole(bytes) => Ok(std::mem::take(bytes)),
        Reply::Streamed(download) => {
            download.is_metered = false;
            let _wait = call.flight.record.wait(crate::flight::Side::Reply);
            read_whole(call, &mut body, |cause| Refusal::BackendInvalid(cause.to_string())).await
        }
    };
    let bytes = bytes.map_err(|refusal| match refusal {
        Refusal::TooLarge(limit) => {
            Refusal::BackendInvalid(format!("a policy needs the body, which is over {limit} bytes"))
        }
        other => other,
    })?;
    Ok(Body::received(bytes, headers, call.worker().shared.config.max_buffered_body))
}

/// It carries nothing of the caller's but what the policy puts in, and the request id.
async fn call_out(scene: &Scene<'_>, out: &CallOut) -> Result<Message, Refusal> {
    let (uri, traits) = (with_query(&out.query)?, Traits::default());
    let call = Call { method: &out.method, uri: &uri, traits: &traits, ..*scene.call };
    let body = Upload::Whole(out.message.body.as_ref().map(|body| body.raw().clone()).unwrap_or_default());
    let length = body.size_hint().lower();
    let mut request = Box::new(Request::new(body));
    (*request.method_mut(), *request.headers_mut()) = (out.method.clone(), out.message.headers.clone());
    request.headers_mut().extend((length > 0 || out.method == Method::POST).then(|| (CONTENT_LENGTH, length.into())));
    request.headers_mut().insert(&request_id::HEADER, call.id.clone());

    // The reply that is on its way to the caller keeps its own supervision.
    let (flight, backend) = (call.flight, scene.api.backend(scene.kind(), Some(out.backend))?);
    let before = (flight.idle_timeout.get(), flight.is_grpc.get(), flight.unread_upload.take());
    let reply = async {
        let (head, body) = relay::relay(scene, &call, backend, request, &out.path, None).await?.into_parts();
        Ok(Message {
            body: Some(read_reply(&call, head.status, &head.headers, body).await?),
            status: head.status,
            headers: head.headers,
        })
    };
    let reply = reply.await;
    flight.idle_timeout.set(before.0);
    flight.is_grpc.set(before.1);
    flight.unread_upload.set(before.2);
    reply
}
