//! The gateway's errors in another product's format, for APIs whose clients were written against that product.

use std::time::Duration;

use drawgate_http::Body;
use drawgate_limits::{Level, Measure};
use drawgate_model::Timestamp;
use drawgate_model::dialect::{Dialect, Reason, Refused, Throttle, Worded};
use drawgate_tokens::Rejected;
use http::Response;
use http::header::ALLOW;

use super::rest::uncached_response;
use crate::active::ActiveRequest;
use crate::refusal::{Refusal, Scheme};

pub(crate) fn error_response(active: &ActiveRequest, refusal: &Refusal, dialect: &Dialect) -> Response<Body> {
    let api = active.api();
    let security = api.zip(active.operation()).map(|(api, operation)| &api.operations[operation].security);
    let names = api.map(|api| &api.credential_headers);
    let Worded { status, headers, body } = (dialect.refusal)(&Refused {
        reason: reason(refusal, active.head.received_at),
        status: refusal.status(),
        detail: &refusal.detail(),
        operation: active.operation_label().and_then(|label| label.split_once(' ')).unwrap_or_default().1,
        token_header: names.filter(|_| security.is_some_and(|it| it.takes_tokens)).map(|names| names.token()),
        key_header: names.filter(|_| security.is_some_and(|it| it.takes_keys)).map(|names| names.api_key()),
        is_soap: active.flags.is_soap,
    });
    let allow = refusal.header().filter(|(name, _)| name == ALLOW);
    uncached_response(&active.head.method, status, headers.into_iter().chain(allow), body)
}

fn reason(refusal: &Refusal, now: Timestamp) -> Reason {
    match refusal {
        Refusal::MissingCredentials { scheme: Scheme::Certificate, .. }
        | Refusal::InvalidCredentials { scheme: Scheme::Certificate, .. } => Reason::BadCertificate,
        Refusal::MissingCredentials { .. } => Reason::MissingCredentials,
        Refusal::RejectedToken(Rejected::Revoked) => Reason::RevokedToken,
        Refusal::RejectedToken(Rejected::Audience) => Reason::WrongAudience,
        Refusal::RejectedToken(_) | Refusal::InvalidCredentials { .. } => Reason::InvalidCredentials,
        Refusal::TokenUndecided(_) => Reason::Undecided,
        Refusal::NotSubscribed(held) => Reason::NotSubscribed(*held),
        Refusal::InsufficientScope(_) => Reason::InsufficientScope,
        Refusal::ConstraintViolated(_) => Reason::OutOfReach,
        Refusal::DeniedByRule(_) => Reason::DeniedByRule,
        Refusal::NoBackend(kind) => Reason::NoBackend(*kind),
        Refusal::NoSuchApi => Reason::NoSuchApi,
        Refusal::NoSuchOperation => Reason::NoSuchOperation,
        Refusal::MethodNotAllowed(_) => Reason::MethodNotAllowed,
        Refusal::Throttled(throttled) => Reason::Throttled {
            level: match (throttled.rule.level, throttled.rule.measure) {
                (Level::Plan, Measure::Burst(_)) => Throttle::PlanBurst,
                (Level::Plan | Level::Anonymous, _) => Throttle::Plan,
                (Level::Application, _) => Throttle::Application,
                (Level::Api, _) => Throttle::Api,
                (Level::Operation, _) => Throttle::Operation,
                (Level::Backend, _) => Throttle::Backend,
            },
            until: now + Duration::from_millis(throttled.wait_ms),
        },
        Refusal::Violation(_) => Reason::Violation,
        Refusal::BackendUnreachable(_) => Reason::BackendUnreachable,
        Refusal::BackendInvalid(_) => Reason::BackendInvalid,
        Refusal::BackendTimeout(_) => Reason::BackendTimeout,
        Refusal::ApiBlocked => Reason::ApiBlocked,
        _ => Reason::Other,
    }
}
