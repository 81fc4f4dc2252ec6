//! Checks a request against its API's description. The body is read only if there is a schema to hold it to.

use drawgate_validation::{Head, Validator};
use http::header::CONTENT_LENGTH;
use http::{HeaderValue, Request};
use http_body_util::BodyExt;
use hyper::body::Body;

use crate::body::Upload;
use crate::buffer::Buffer;
use crate::flight::Cut;
use crate::pipeline::Call;
use crate::refusal::Refusal;

pub(crate) async fn validate(
    call: &Call<'_>,
    validator: &Validator,
    route: usize,
    rest: &str,
    request: &mut Request<Upload>,
) -> Result<(), Refusal> {
    let head = Head {
        path: rest,
        query: call.uri.query().unwrap_or_default(),
        headers: request.headers(),
        has_body: !request.body().is_end_stream(),
    };
    let Some(expected) = validator.check_head(route, &head).map_err(Refusal::Violation)? else { return Ok(()) };
    let shared = &call.worker().shared;
    let limit = shared.config.max_buffered_body;
    if request.body().size_hint().lower() > limit as u64 {
        return Err(Refusal::TooLarge(limit));
    }
    let mut buffer = Buffer::new(shared, limit);
    while let Some(frame) = request.body_mut().frame().await {
        let frame = frame.map_err(|_| call.flight.cut().unwrap_or(Cut::CallerFailed))?;
        frame.data_ref().map_or(Ok(()), |data| buffer.add(data))?;
    }
    expected.check(buffer.as_ref()).map_err(Refusal::Violation)?;
    request.headers_mut().insert(CONTENT_LENGTH, HeaderValue::from(buffer.as_ref().len()));
    *request.body_mut() = Upload::Whole(buffer.into_bytes());
    Ok(())
}
