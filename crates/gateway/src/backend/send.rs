//! Sends one request: picks a target, waits for its answer, and tries again where that is safe.

use std::pin::pin;

use drawgate_model::manifest::{Balance, Protocol};
use drawgate_outbound::ConnectError;
use http::header::{COOKIE, HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response, StatusCode, Version};
use hyper::body::Body;

use super::pool::{Broken, Checkout, Speech};
use super::target::{Busy, Target};
use super::{Answer, Backend, direct};
use crate::body::{Inbound, Upload};
use crate::pipeline::Call;
use crate::refusal::Refusal;

type Outgoing = Box<Request<Upload>>;

enum Failure {
    /// The backend has seen nothing, so any request may go to another.
    Unreachable(Outgoing, ConnectError),
    /// A pooled connection had been closed.
    Stale(Broken),
    Broken(Broken),
    TimedOut,
}

impl Backend {
    /// `rest` is the caller's path below the API's base.
    pub(crate) async fn send(&self, call: &Call<'_>, mut request: Outgoing, rest: &str) -> Result<Answer<'_>, Refusal> {
        self.check_method(request.method())?;
        call.flight.meter_unread_upload();
        let speech = self.speech(call, request.body_mut());
        adapt(&mut request, speech);
        self.budget.count_call();
        let (mut tried, mut retries, mut reuse) = (Vec::new(), self.retries, true);
        let mut index = self.pick(&tried, call.now).unwrap_or(0);
        loop {
            let target = &self.targets[index];
            let shown = match &self.login {
                Some(login) => Some(Box::pin(login.sign(request.headers_mut())).await?),
                None => None,
            };
            self.address(&mut request, target, call, rest, speech)?;
            let spare = request.method().is_idempotent().then(|| copy_of(&request)).flatten();
            let outcome = self.attempt(call, target, request, speech, reuse).await;
            if let Some(cut) = call.flight.cut() {
                return Err(cut.into());
            }
            self.note_health(call, target, speech, &outcome);
            let mut again =
                |spare: Option<Outgoing>| spare.filter(|_| retries > 0 && self.budget.take()).inspect(|_| retries -= 1);
            let broken = |cause: String| Refusal::BackendInvalid(format!("{}: {cause}", target.url));
            request = match outcome {
                Ok((response, checkout)) => {
                    let token_failed = response.status() == StatusCode::UNAUTHORIZED
                        && self.login.as_ref().zip(shown.as_ref()).is_some_and(|(login, shown)| login.forget(shown));
                    match (token_failed || self.retry_on.contains(&response.status().as_u16()))
                        .then(|| again(spare))
                        .flatten()
                    {
                        Some(spare) => spare,
                        None => return Ok(Answer { response, checkout, url: &target.url }),
                    }
                }
                // No fault of the target's, so it gets the request again, on a new connection.
                Err(Failure::Stale(Broken { unsent, cause, .. })) => {
                    (request, reuse) = (unsent.or(spare).ok_or_else(|| broken(cause))?, false);
                    continue;
                }
                Err(Failure::Unreachable(unsent, _)) if tried.len() + 1 < self.targets.len() => unsent,
                Err(Failure::Unreachable(_, error @ ConnectError::TimedOut)) => {
                    return Err(Refusal::BackendTimeout(format!("{}: {error}", target.url)));
                }
                Err(Failure::Unreachable(_, error)) => {
                    return Err(Refusal::BackendUnreachable(format!("{}: {error}", target.url)));
                }
                Err(Failure::Broken(Broken { answered, cause, .. })) => {
                    again(spare.filter(|_| !answered)).ok_or_else(|| broken(cause))?
                }
                Err(Failure::TimedOut) => {
                    return Err(Refusal::BackendTimeout(format!(
                        "{}: no answer within {:?}",
                        target.url, self.timeout
                    )));
                }
            };
            tried.push(index);
            index = self.pick(&tried, call.now).unwrap_or(index);
        }
    }

    /// A backend that echoes it would show the caller our credentials.
    fn check_method(&self, method: &http::Method) -> Result<(), Refusal> {
        match (self.login.is_some() || self.wants_assertion) && method.as_str().eq_ignore_ascii_case("TRACE") {
            true => Err(Refusal::Denied("TRACE is not passed to a backend that the gateway signs in to")),
            false => Ok(()),
        }
    }

    /// Readies a request as [`Backend::send`] would, but for credentials. Gives each target's URL, the likeliest first.
    pub(crate) fn rehearse(
        &self,
        call: &Call<'_>,
        request: &mut Request<Upload>,
        rest: &str,
    ) -> Result<Vec<String>, Refusal> {
        self.check_method(request.method())?;
        let mut targets: Vec<_> = self.targets.iter().collect();
        targets.sort_by_key(|target| (target.state.why_down(&self.health, call.now).is_some(), target.backup));
        let asserts = self.wants_assertion && call.flight.credential.get().is_some();
        let added =
            self.login.iter().map(|login| login.header()).chain(asserts.then(|| crate::assertion::HEADER.clone()));
        request.headers_mut().extend(added.map(|name| (name, HeaderValue::from_static(drawgate_model::hide::HIDDEN))));
        let url = |target: &Target| {
            self.address(request, target, call, rest, Speech::Direct)?;
            Ok(format!("{}{}", target.url.origin(), request.uri()))
        };
        let mut urls = targets.into_iter().rev().map(url).collect::<Result<Vec<_>, Refusal>>()?;
        urls.reverse();
        Ok(urls)
    }

    /// Whether a call is passed on as gRPC.
    pub(crate) fn takes_grpc(&self, call: &Call<'_>) -> bool {
        call.traits.is_grpc && self.protocol != Protocol::Http1
    }

    fn speech(&self, call: &Call<'_>, body: &mut Upload) -> Speech {
        let (keeps_case, upgrades) = (call.flight.peer.keeps_case, call.traits.is_websocket);
        if !upgrades && (self.protocol == Protocol::Http2 || self.takes_grpc(call)) {
            return Speech::Http2;
        }
        body.gather(direct::MAX_BODY);
        let is_small = body.at_hand().is_some_and(|bytes| bytes.len() <= direct::MAX_BODY);
        if is_small && !keeps_case && !upgrades { Speech::Direct } else { Speech::Http1 { keeps_case } }
    }

    fn address(
        &self,
        request: &mut Request<Upload>,
        target: &Target,
        call: &Call<'_>,
        rest: &str,
        speech: Speech,
    ) -> Result<(), Refusal> {
        let host = call.traits.authority.as_ref().filter(|_| self.preserve_host).unwrap_or(&target.host);
        *request.uri_mut() = target.uri((speech == Speech::Http2).then_some(host), rest, call.uri.query())?;
        if speech != Speech::Http2 {
            request.headers_mut().insert(HOST, host.clone());
        }
        Ok(())
    }

    async fn attempt(
        &self,
        call: &Call<'_>,
        target: &Target,
        request: Outgoing,
        speech: Speech,
        reuse: bool,
    ) -> Result<(Response<Inbound>, Checkout), Failure> {
        let busy = (self.balancer.method == Balance::LeastRequests).then(|| Busy::on(&target.state));
        let mut checkout = match call.worker().pools.connect(target, speech, reuse, self.connect_timeout).await {
            Ok(checkout) => checkout.counting(busy),
            Err(error) => return Err(Failure::Unreachable(request, error)),
        };
        let mut exchange = checkout.send(request);
        let mut timer = pin!(tokio::time::sleep(self.timeout));
        let sent = loop {
            tokio::select! {
                biased;
                sent = &mut exchange => break sent,
                () = &mut timer => match call.flight.time_left(self.timeout) {
                    Some(left) => timer.as_mut().reset(tokio::time::Instant::now() + left),
                    None => {
                        checkout.distrust();
                        return Err(Failure::TimedOut);
                    }
                },
            }
        };
        match sent {
            Ok(response) => Ok((response, checkout)),
            Err(broken) if checkout.is_reused && reuse && !broken.answered => Err(Failure::Stale(broken)),
            Err(broken) => Err(Failure::Broken(broken)),
        }
    }

    fn note_health(
        &self,
        call: &Call<'_>,
        target: &Target,
        speech: Speech,
        outcome: &Result<(Response<Inbound>, Checkout), Failure>,
    ) {
        // A caller must not be able to take HTTP/1 targets out by calling itself gRPC.
        let is_guess = speech == Speech::Http2 && self.protocol == Protocol::Auto;
        match outcome {
            _ if self.targets.len() == 1 => {}
            Err(Failure::Stale(_)) => {}
            Ok((response, _)) if !matches!(response.status().as_u16(), 502..=504) => target.state.succeeded(is_guess),
            _ if is_guess && !self.targets.iter().any(|target| target.state.has_spoken_http2()) => {}
            _ => target.state.failed(&target.url, &self.health, call.worker().shared.config.clock.now()),
        }
    }
}

/// Changes only what the two versions of HTTP write differently.
fn adapt(request: &mut Request<Upload>, speech: Speech) {
    if speech == Speech::Http2 {
        *request.version_mut() = Version::HTTP_2;
        request.headers_mut().remove(HOST);
        return;
    }
    // RFC 9113, 8.2.3.
    if request.version() == Version::HTTP_2 && request.headers().get_all(COOKIE).iter().nth(1).is_some() {
        let crumbs: Vec<_> = request.headers().get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
        let joined = HeaderValue::from_bytes(&crumbs.join(&b"; "[..]));
        request.headers_mut().extend(joined.map(|cookies| (Some(COOKIE), cookies)).ok());
    }
    *request.version_mut() = Version::HTTP_11;
    // Said outright, or hyper would take a GET of unknown length to have no body.
    if request.body().size_hint().exact().is_none() {
        request.headers_mut().insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
}

fn copy_of(request: &Request<Upload>) -> Option<Outgoing> {
    let mut copy = Box::new(Request::new(request.body().copy()?));
    (*copy.method_mut(), *copy.version_mut()) = (request.method().clone(), request.version());
    (*copy.headers_mut(), *copy.extensions_mut()) = (request.headers().clone(), request.extensions().clone());
    Some(copy)
}
