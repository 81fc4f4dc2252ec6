//! Every way in which the gateway answers a call itself, and the one place where that becomes a reply.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use drawgate_limits::{Level, Measure, Rule};
use drawgate_model::Size;
use drawgate_model::manifest::{Held, KeyKind};
use drawgate_stats::Cause;
use drawgate_validation::Violation;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use serde_json::json;

use crate::api::Api;
use crate::body::Reply;
use crate::flight::Cut;
use crate::pipeline::Call;

pub(crate) struct Throttled {
    pub rule: Arc<Rule>,
    pub plan: Option<String>,
    /// In milliseconds.
    pub wait: u64,
}

impl Throttled {
    fn describe(&self) -> String {
        let Rule { name, level, measure, amount, .. } = &*self.rule;
        let who = self
            .plan
            .as_ref()
            .filter(|_| *level == Level::Plan)
            .map_or(format!("the limit {name}"), |plan| format!("the plan {plan}"));
        match measure.per() {
            Some(per) => format!("{who} allows {amount} {} per {per}", measure.unit()),
            None => format!("{who} allows {amount} calls at a time"),
        }
    }

    fn json(&self) -> serde_json::Value {
        let Rule { name, level, measure, amount, .. } = &*self.rule;
        let (plan, is_burst) = (
            self.plan.as_ref().filter(|_| *level == Level::Plan),
            matches!(measure, Measure::Burst(_)).then_some(true),
        );
        let mut json = json!({"name": name, "level": level.as_str(), "plan": plan, measure.unit(): amount, "per": measure.per(), "burst": is_burst});
        json.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        json
    }
}

pub(crate) enum Refusal {
    /// A policy cannot work on the request. Callers are not told which.
    Unprocessable {
        policy: String,
        why: String,
    },
    /// With the rule's name, for the log alone.
    DeniedByRule(String),
    InvalidRequest(Cow<'static, str>),
    Violation(Violation),
    TooLarge(usize),
    Overloaded,
    MissingCredentials {
        scheme: Scheme,
        hint: String,
    },
    InvalidCredentials {
        scheme: Scheme,
        why: Cow<'static, str>,
    },
    RejectedToken(drawgate_tokens::Rejected),
    NotSubscribed(Option<Held>),
    /// A key is not for this address or page.
    OutOfReach(&'static str),
    NoBackend(KeyKind),
    InsufficientScope(String),
    Denied(&'static str),
    NoSuchApi,
    NoSuchOperation,
    MethodNotAllowed(Vec<String>),
    Throttled(Box<Throttled>),
    /// The text of these three is for the log alone: callers learn nothing about backends.
    BackendUnreachable(String),
    BackendInvalid(String),
    BackendTimeout(String),
    ApiBlocked,
    NoExample,
    DependencyUnavailable(&'static str),
    /// Neither a key manager nor an issuer said whether the token is good. The text is for the log.
    TokenUndecided(String),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scheme {
    Bearer,
    ApiKey,
    Certificate,
}

impl From<drawgate_tokens::Rejected> for Refusal {
    fn from(why: drawgate_tokens::Rejected) -> Self {
        Self::RejectedToken(why)
    }
}

impl From<Cut> for Refusal {
    fn from(cut: Cut) -> Self {
        match cut {
            Cut::CallerStalled | Cut::CallerFailed => Self::InvalidRequest(cut.to_string().into()),
            Cut::Idle => Self::BackendTimeout(cut.to_string()),
            Cut::Revoked => Self::InvalidCredentials { scheme: Scheme::Bearer, why: cut.to_string().into() },
            Cut::Denied => Self::Denied("calls like this one are blocked"),
            Cut::Stale => Self::STALE,
            Cut::Withdrawn => Self::Denied("the API or the subscription was withdrawn during the call"),
        }
    }
}

impl Refusal {
    pub(crate) const STALE: Self =
        Self::DependencyUnavailable("the gateway has been out of touch for too long to trust a credential");
    pub(crate) const UNSERVED: Self =
        Self::DependencyUnavailable("this gateway cannot serve the API as it is now set up");

    pub(crate) fn status_and_code(&self) -> (StatusCode, &'static str) {
        let (status, cause) = self.status_and_cause();
        (status, cause.code())
    }

    fn status_and_cause(&self) -> (StatusCode, Cause) {
        match self {
            Self::InvalidRequest(_) | Self::Violation(_) | Self::Unprocessable { .. } => {
                (StatusCode::BAD_REQUEST, Cause::InvalidRequest)
            }
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, Cause::TooLarge),
            Self::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, Cause::Overloaded),
            Self::MissingCredentials { .. } => (StatusCode::UNAUTHORIZED, Cause::MissingCredentials),
            Self::InvalidCredentials { .. } | Self::RejectedToken(_) => {
                (StatusCode::UNAUTHORIZED, Cause::InvalidCredentials)
            }
            Self::NotSubscribed(_) => (StatusCode::FORBIDDEN, Cause::NotSubscribed),
            Self::InsufficientScope(_) => (StatusCode::FORBIDDEN, Cause::InsufficientScope),
            Self::Denied(_) | Self::DeniedByRule(_) | Self::OutOfReach(_) | Self::NoBackend(_) => {
                (StatusCode::FORBIDDEN, Cause::Denied)
            }
            Self::NoSuchApi => (StatusCode::NOT_FOUND, Cause::NoSuchApi),
            Self::NoSuchOperation => (StatusCode::NOT_FOUND, Cause::NoSuchOperation),
            Self::MethodNotAllowed(_) => (StatusCode::METHOD_NOT_ALLOWED, Cause::MethodNotAllowed),
            Self::Throttled(_) => (StatusCode::TOO_MANY_REQUESTS, Cause::Throttled),
            Self::BackendUnreachable(_) => (StatusCode::BAD_GATEWAY, Cause::BackendUnreachable),
            Self::BackendInvalid(_) => (StatusCode::BAD_GATEWAY, Cause::BackendInvalid),
            Self::BackendTimeout(_) => (StatusCode::GATEWAY_TIMEOUT, Cause::BackendTimeout),
            Self::NoExample => (StatusCode::NOT_IMPLEMENTED, Cause::NoExample),
            Self::ApiBlocked => (StatusCode::SERVICE_UNAVAILABLE, Cause::ApiBlocked),
            Self::DependencyUnavailable(_) | Self::TokenUndecided(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, Cause::DependencyUnavailable)
            }
        }
    }

    /// What the caller is told.
    pub(crate) fn detail(&self) -> Cow<'_, str> {
        match self {
            Self::InvalidRequest(why) | Self::InvalidCredentials { why, .. } => Cow::Borrowed(why),
            Self::MissingCredentials { hint, .. } => format!("this operation needs {hint}").into(),
            Self::Violation(Violation { location, message }) => format!("{location}: {message}").into(),
            Self::TooLarge(limit) => format!("here a body may have {}", Size(*limit as u64)).into(),
            Self::Overloaded => "the gateway has too much to do; try again shortly".into(),
            Self::RejectedToken(why) => why.to_string().into(),
            Self::NoBackend(KeyKind::Production) => "this API has no production backend".into(),
            Self::NoBackend(KeyKind::Sandbox) => "this API has no backend for sandbox credentials".into(),
            Self::NotSubscribed(_) => "the application is not subscribed to this API".into(),
            Self::InsufficientScope(scopes) => format!("this operation needs the scopes: {scopes}").into(),
            Self::Denied(why) | Self::OutOfReach(why) | Self::DependencyUnavailable(why) => Cow::Borrowed(why),
            Self::NoSuchApi => "no API is published at this path".into(),
            Self::NoSuchOperation => "the API has no operation at this path".into(),
            Self::MethodNotAllowed(_) => "the API has no operation for this method at this path".into(),
            Self::Throttled(throttled) => throttled.describe().into(),
            Self::Unprocessable { why, .. } => format!("the request cannot be processed: {why}").into(),
            Self::DeniedByRule(_) => "calls like this one are blocked".into(),
            Self::BackendUnreachable(_) => "the backend cannot be reached".into(),
            Self::BackendInvalid(_) => "the backend gave no valid answer".into(),
            Self::BackendTimeout(_) => "the backend did not answer in time".into(),
            Self::NoExample => "this API is a prototype, and its description has no reply for this operation".into(),
            Self::ApiBlocked => "the API is blocked for now".into(),
            Self::TokenUndecided(_) => "the token cannot be checked now".into(),
        }
    }

    /// What the log is told.
    pub(crate) fn cause(&self) -> Cow<'_, str> {
        match self {
            Self::BackendUnreachable(cause)
            | Self::BackendInvalid(cause)
            | Self::BackendTimeout(cause)
            | Self::TokenUndecided(cause) => Cow::Borrowed(cause),
            Self::Unprocessable { policy, why } => format!("{policy}: {why}").into(),
            Self::DeniedByRule(rule) => format!("the deny rule {rule}").into(),
            _ => self.detail(),
        }
    }

    fn header(&self) -> Option<(HeaderName, String)> {
        // RFC 6750, 3: a request without credentials gets no error code.
        let challenge =
            |scheme: &Scheme, more: &str| (WWW_AUTHENTICATE, format!("{scheme:?} realm=\"drawgate\"{more}"));
        Some(match self {
            Self::MissingCredentials { scheme, .. } => challenge(scheme, ""),
            Self::InvalidCredentials { scheme, .. } => challenge(scheme, ", error=\"invalid_token\""),
            Self::RejectedToken(_) => challenge(&Scheme::Bearer, ", error=\"invalid_token\""),
            Self::InsufficientScope(scopes) => {
                challenge(&Scheme::Bearer, &format!(", error=\"insufficient_scope\", scope=\"{scopes}\""))
            }
            Self::Overloaded => (RETRY_AFTER, "1".into()),
            Self::MethodNotAllowed(methods) => (ALLOW, methods.join(", ")),
            Self::Throttled(throttled) => (RETRY_AFTER, throttled.wait.div_ceil(1000).max(1).to_string()),
            _ => return None,
        })
    }

    /// Logs the refusal, and gives its reply. The query is not logged, because callers put secrets in it.
    #[cold]
    pub(crate) fn reply(&self, call: &Call<'_>, api: Option<&Api>) -> Response<Reply> {
        let (request_id, (status, code), cause) =
            (call.id.to_str().unwrap_or_default(), self.status_and_code(), self.cause());
        let is_foreign = !call.traits.is_grpc && crate::dialect::is_spoken(&call.worker().shared.config, api);
        let worded = is_foreign.then(|| crate::dialect::worded(self, call, api));
        let status = worded.as_ref().map_or(status, |worded| worded.status);
        let (method, path) = (format!("{:.32}", call.method.as_str()), format!("{:.512}", call.uri.path()));
        let (api, peer) = (api.map(|api| api.label.as_str()), call.flight.peer.address);
        call.flight.record.refused(status, self.status_and_cause().1, &cause);
        if call.inquiry().is_some() {
            tracing::debug!(request_id, code, method, path, api, "a refusal was explained");
        } else if status.is_server_error() {
            tracing::warn!(request_id, status = status.as_u16(), code, method, path, api, %peer, cause = &*cause, "call failed");
        } else {
            tracing::info!(request_id, status = status.as_u16(), code, method, path, api, %peer, cause = &*cause, "call refused");
        }
        if let Some(drawgate_model::dialect::Worded { status, headers, body }) = worded {
            let allow = self.header().filter(|(name, _)| name == ALLOW);
            return error_reply(status, call.method, body, headers.into_iter().chain(allow));
        }
        let mut reply =
            if call.traits.is_grpc { self.as_grpc(request_id) } else { self.as_problem(request_id, call.method) };
        reply
            .headers_mut()
            .extend(self.header().and_then(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))));
        reply
    }

    /// RFC 9457.
    fn as_problem(&self, request_id: &str, method: &Method) -> Response<Reply> {
        let (status, code) = self.status_and_code();
        let mut problem = json!({
            "type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(),
            "code": code, "detail": self.detail(), "request_id": request_id,
        });
        match self {
            Self::Throttled(throttled) => problem["limit"] = throttled.json(),
            Self::Violation(violation) => problem["location"] = violation.location.as_str().into(),
            _ => {}
        }
        error_reply(status, method, problem.to_string(), [(CONTENT_TYPE, "application/problem+json".into())])
    }

    /// A gRPC client reads its status from the headers of an empty 200.
    fn as_grpc(&self, request_id: &str) -> Response<Reply> {
        let (status, code) = self.status_and_code();
        let grpc_status: u16 = match status.as_u16() {
            400 => 3,
            401 => 16,
            403 => 7,
            404 | 405 | 501 => 12,
            413 | 429 => 8,
            504 => 4,
            _ => 14,
        };
        const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'%');
        let message = format!("{code}: {} (request {request_id})", self.detail());
        let message = HeaderValue::try_from(percent_encoding::utf8_percent_encode(&message, ESCAPED).to_string());
        let mut reply = Response::new(Reply::Whole(Bytes::new()));
        reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        reply.headers_mut().insert("grpc-status", grpc_status.into());
        reply.headers_mut().extend(message.ok().map(|message| (HeaderName::from_static("grpc-message"), message)));
        reply
    }
}

fn error_reply(
    status: StatusCode,
    method: &Method,
    body: String,
    headers: impl IntoIterator<Item = (HeaderName, String)>,
) -> Response<Reply> {
    let mut reply = Response::new(Reply::Whole(if method == Method::HEAD { Bytes::new() } else { body.into() }));
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .extend(headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))));
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}
