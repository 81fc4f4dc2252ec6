//! Refusals in another product's words, and the OAuth 2 paths that it had on its gateway.

use bytes::Bytes;
use drawgate_limits::{Level, Measure};
use drawgate_model::dialect::{ErrorStyle, Reason, Refused, Throttle, Worded};
use drawgate_tokens::Rejected;
use http::header::{
    ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, CONTENT_TYPE, ORIGIN,
};
use http::{Request, Response};
use hyper::body::Body;

use crate::api::Api;
use crate::body::{Reply, Upload};
use crate::config::{Config, Door};
use crate::pipeline::Call;
use crate::refusal::{Refusal, Scheme};

const LARGEST_FORM: usize = 64 << 10;

pub(crate) fn is_spoken(config: &Config, api: Option<&Api>) -> bool {
    api.and_then(|api| api.errors).unwrap_or(config.errors) == ErrorStyle::Wso2
}

pub(crate) fn worded(refusal: &Refusal, call: &Call<'_>, api: Option<&Api>) -> Worded {
    let guard = api.zip(call.flight.route()).and_then(|(api, route)| api.guards.get(route));
    let names = api.map(|api| &api.header_names);
    (call.worker().shared.config.dialect.refusal)(&Refused {
        reason: reason(refusal, call),
        status: refusal.status_and_code().0,
        detail: &refusal.detail(),
        operation: call.flight.operation().and_then(|label| label.split_once(' ')).unwrap_or_default().1,
        token_header: names.filter(|_| guard.is_some_and(|it| it.tokens)).map(|names| names.token()),
        key_header: names.filter(|_| guard.is_some_and(|it| it.keys)).map(|names| names.api_key()),
        is_soap: call.traits.is_soap,
    })
}

fn reason(refusal: &Refusal, call: &Call<'_>) -> Reason {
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
        Refusal::OutOfReach(_) => Reason::OutOfReach,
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
            until: call.now + std::time::Duration::from_millis(throttled.wait),
        },
        Refusal::Violation(_) => Reason::Violation,
        Refusal::BackendUnreachable(_) => Reason::BackendUnreachable,
        Refusal::BackendInvalid(_) => Reason::BackendInvalid,
        Refusal::BackendTimeout(_) => Reason::BackendTimeout,
        Refusal::ApiBlocked => Reason::ApiBlocked,
        _ => Reason::Other,
    }
}

/// The door and the key manager's path, if this call is for a key manager.
pub(crate) fn door_for<'c>(call: &'c Call<'_>) -> Option<(&'c Door, &'static str)> {
    let (door, peer) = (call.worker().shared.door.as_ref()?, &call.flight.peer);
    let (_, path) = door.paths.iter().find(|(own, _)| *own == call.uri.path())?;
    let is_ordinary = !peer.is_surplus && call.traits.flaw.is_none() && peer.inquiry.is_none() && peer.trial.is_none();
    is_ordinary.then_some((door, path))
}

pub(crate) async fn pass(
    call: &Call<'_>,
    door: &Door,
    path: &str,
    mut request: Box<Request<Upload>>,
) -> Response<Reply> {
    let answered = async {
        crate::throttle::deny(call.snapshot, call.address.0, Default::default(), None)?;
        let too_large = Refusal::TooLarge(LARGEST_FORM);
        if request.body().size_hint().lower() > LARGEST_FORM as u64 {
            return Err(too_large);
        }
        let form = crate::buffer::read_upload(call, request.body_mut()).await?;
        let mut passed = Request::new(Some(form).filter(|form| form.len() <= LARGEST_FORM).ok_or(too_large)?);
        let target = call.uri.query().map_or(path.into(), |query| format!("{path}?{query}"));
        *passed.uri_mut() = target.parse().map_err(|_| Refusal::InvalidRequest("the query is too long".into()))?;
        *passed.method_mut() = call.method.clone();
        for name in [AUTHORIZATION, CONTENT_TYPE, ORIGIN, ACCESS_CONTROL_REQUEST_METHOD, ACCESS_CONTROL_REQUEST_HEADERS]
        {
            passed.headers_mut().extend(request.headers().get_all(&name).iter().map(|it| (name.clone(), it.clone())));
        }
        let reply: Option<Response<Bytes>> = (door.pass)(passed, call.address).await;
        let mut reply = reply.ok_or(Refusal::DependencyUnavailable("no key manager answers"))?;
        crate::headers::for_caller(reply.status(), reply.headers_mut(), call.traits)?;
        Ok(reply.map(Reply::Whole))
    };
    answered.await.unwrap_or_else(|refusal| refusal.reply(call, None))
}
