//! Every way in which the gateway answers a call itself, and the one place where that becomes a reply.

use std::borrow::Cow;
use std::time::Duration;

use drawgate_model::manifest::Limit;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Response, StatusCode};
use serde_json::json;

use crate::body::Reply;

#[derive(Debug)]
pub(crate) enum Refusal {
    InvalidRequest(Cow<'static, str>),
    MissingCredentials {
        scheme: Scheme,
        hint: String,
    },
    InvalidCredentials {
        scheme: Scheme,
        why: Cow<'static, str>,
    },
    NotSubscribed,
    InsufficientScope(String),
    Denied(&'static str),
    NoSuchApi,
    NoSuchOperation,
    MethodNotAllowed(Vec<String>),
    Throttled {
        plan: String,
        limit: Limit,
        retry_after: Duration,
    },
    /// The text of these three is for the log alone: callers learn nothing about backends.
    BackendUnreachable(String),
    BackendInvalid(String),
    BackendTimeout(String),
    ApiBlocked,
    DependencyUnavailable(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scheme {
    Bearer,
    ApiKey,
}

impl Refusal {
    pub(crate) fn status_and_code(&self) -> (StatusCode, &'static str) {
        match self {
            Self::InvalidRequest(_) => (StatusCode::BAD_REQUEST, "invalid-request"),
            Self::MissingCredentials { .. } => (StatusCode::UNAUTHORIZED, "missing-credentials"),
            Self::InvalidCredentials { .. } => (StatusCode::UNAUTHORIZED, "invalid-credentials"),
            Self::NotSubscribed => (StatusCode::FORBIDDEN, "not-subscribed"),
            Self::InsufficientScope(_) => (StatusCode::FORBIDDEN, "insufficient-scope"),
            Self::Denied(_) => (StatusCode::FORBIDDEN, "denied"),
            Self::NoSuchApi => (StatusCode::NOT_FOUND, "no-such-api"),
            Self::NoSuchOperation => (StatusCode::NOT_FOUND, "no-such-operation"),
            Self::MethodNotAllowed(_) => (StatusCode::METHOD_NOT_ALLOWED, "method-not-allowed"),
            Self::Throttled { .. } => (StatusCode::TOO_MANY_REQUESTS, "throttled"),
            Self::BackendUnreachable(_) => (StatusCode::BAD_GATEWAY, "backend-unreachable"),
            Self::BackendInvalid(_) => (StatusCode::BAD_GATEWAY, "backend-invalid"),
            Self::BackendTimeout(_) => (StatusCode::GATEWAY_TIMEOUT, "backend-timeout"),
            Self::ApiBlocked => (StatusCode::SERVICE_UNAVAILABLE, "api-blocked"),
            Self::DependencyUnavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "dependency-unavailable"),
        }
    }

    /// What the caller is told.
    fn detail(&self) -> Cow<'_, str> {
        match self {
            Self::InvalidRequest(why) | Self::InvalidCredentials { why, .. } => Cow::Borrowed(why),
            Self::MissingCredentials { hint, .. } => format!("this operation needs {hint}").into(),
            Self::NotSubscribed => "the application is not subscribed to this API".into(),
            Self::InsufficientScope(scopes) => format!("this operation needs the scopes: {scopes}").into(),
            Self::Denied(why) | Self::DependencyUnavailable(why) => Cow::Borrowed(why),
            Self::NoSuchApi => "no API is published at this path".into(),
            Self::NoSuchOperation => "the API has no operation at this path".into(),
            Self::MethodNotAllowed(_) => "the API has no operation for this method at this path".into(),
            Self::Throttled { plan, limit, .. } => {
                format!("the plan {plan} allows {} requests per {}", limit.requests, limit.per).into()
            }
            Self::BackendUnreachable(_) => "the backend cannot be reached".into(),
            Self::BackendInvalid(_) => "the backend gave no valid answer".into(),
            Self::BackendTimeout(_) => "the backend did not answer in time".into(),
            Self::ApiBlocked => "the API is blocked for now".into(),
        }
    }

    /// What the log is told.
    pub(crate) fn cause(&self) -> Cow<'_, str> {
        match self {
            Self::BackendUnreachable(cause) | Self::BackendInvalid(cause) | Self::BackendTimeout(cause) => {
                Cow::Borrowed(cause)
            }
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
            Self::InsufficientScope(scopes) => {
                challenge(&Scheme::Bearer, &format!(", error=\"insufficient_scope\", scope=\"{scopes}\""))
            }
            Self::MethodNotAllowed(methods) => (ALLOW, methods.join(", ")),
            Self::Throttled { retry_after, .. } => {
                (RETRY_AFTER, retry_after.as_millis().div_ceil(1000).max(1).to_string())
            }
            _ => return None,
        })
    }

    /// A problem document (RFC 9457).
    pub(crate) fn reply(&self, request_id: &str) -> Response<Reply> {
        let (status, code) = self.status_and_code();
        let mut problem = json!({
            "type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(),
            "code": code, "detail": self.detail(), "request_id": request_id,
        });
        if let Self::Throttled { plan, limit, .. } = self {
            problem["limit"] = json!({"plan": plan, "requests": limit.requests, "per": limit.per});
        }
        let mut reply = Response::new(Reply::whole(problem.to_string()));
        *reply.status_mut() = status;
        let headers = reply.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.extend(self.header().and_then(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))));
        reply
    }
}
