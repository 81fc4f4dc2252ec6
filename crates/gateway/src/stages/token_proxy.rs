//! Passes the OAuth 2 calls that come to the gateway's own port on to a key manager. Such a call is for no API.

use std::rc::Rc;

use drawgate_http::Body;
use drawgate_model::Id;
use http::header::{
    ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, CONTENT_TYPE, ORIGIN,
};
use http::{Request, Response};

use crate::active::ActiveRequest;
use crate::auth::check_deny_rules;
use crate::bodies::read_request_body;
use crate::config::TokenProxy;
use crate::headers;
use crate::refusal::Refusal;
use crate::snapshot::Snapshot;

const MAX_FORM: usize = 64 << 10;

pub(crate) struct Endpoint<'p> {
    proxy: &'p TokenProxy,
    /// The key manager's own path for it.
    path: &'static str,
}

/// Returns the key manager's endpoint that a request is for, if it is for one.
pub(crate) fn find_endpoint(active: &ActiveRequest) -> Option<Endpoint<'_>> {
    let proxy = active.shared().token_proxy.as_ref()?;
    let (_, path) = proxy.paths.iter().find(|(own, _)| *own == active.head.uri.path())?;
    let connection = &active.connection;
    let is_ordinary = !connection.http.is_over_limit && active.flags.flaw.is_none() && !connection.is_from_control();
    is_ordinary.then_some(Endpoint { proxy, path })
}

pub(crate) async fn forward(
    active: &Rc<ActiveRequest>,
    snapshot: &Snapshot,
    endpoint: Endpoint<'_>,
    mut request: Box<Request<Body>>,
) -> Result<Response<Body>, Refusal> {
    let head = &active.head;
    check_deny_rules(snapshot, head.address.0, Id::default(), None)?;
    if request.body().remaining().is_some_and(|length| length > MAX_FORM as u64) {
        return Err(Refusal::TooLarge(MAX_FORM));
    }
    let form = read_request_body(active, std::mem::take(request.body_mut())).await?;
    if form.len() > MAX_FORM {
        return Err(Refusal::TooLarge(MAX_FORM));
    }
    let target = head.uri.query().map_or(endpoint.path.into(), |query| format!("{}?{query}", endpoint.path));
    let mut passed = Request::new(form);
    *passed.uri_mut() = target.parse().map_err(|_| Refusal::InvalidRequest("the query is too long".into()))?;
    *passed.method_mut() = head.method.clone();
    for name in [AUTHORIZATION, CONTENT_TYPE, ORIGIN, ACCESS_CONTROL_REQUEST_METHOD, ACCESS_CONTROL_REQUEST_HEADERS] {
        for value in request.headers().get_all(&name) {
            passed.headers_mut().append(&name, value.clone());
        }
    }
    let answer = (endpoint.proxy.forward)(passed, head.address).await;
    let mut response = answer.ok_or(Refusal::DependencyUnavailable("no key manager answers"))?;
    headers::sanitize_response(response.status(), response.headers_mut(), &active.flags)?;
    Ok(response.map(Body::Full))
}
