//! Checks a request against its API's OpenAPI description. The body is read only if there is a schema to hold it to.

use drawgate_http::Body;
use drawgate_validation::{Head, Validator};
use http::header::CONTENT_LENGTH;
use http::{HeaderValue, Request};

use crate::bodies::read_request_body;
use crate::context::RequestContext;
use crate::refusal::Refusal;

pub(crate) async fn validate(
    context: &RequestContext<'_>,
    validator: &Validator,
    operation: usize,
    request: &mut Request<Body>,
) -> Result<(), Refusal> {
    let head = Head {
        path: context.path,
        query: context.query().unwrap_or_default(),
        headers: request.headers(),
        has_body: !request.body().is_end(),
    };
    let Some(expected) = validator.check_head(operation, &head).map_err(Refusal::Violation)? else { return Ok(()) };
    let body = read_request_body(context.active, std::mem::take(request.body_mut())).await?;
    expected.check(&body).map_err(Refusal::Violation)?;
    request.headers_mut().insert(CONTENT_LENGTH, HeaderValue::from(body.len()));
    *request.body_mut() = Body::Full(body);
    Ok(())
}
