//! gRPC's statuses: those that the gateway answers with, and those of backends as statistics count them.

use std::rc::Rc;

use drawgate_http::{Body, Filter};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::active::ActiveRequest;
use crate::refusal::Refusal;

static STATUS: HeaderName = HeaderName::from_static("grpc-status");
static MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
const ESCAPED_IN_MESSAGE: &AsciiSet = &CONTROLS.add(b'%');

/// The statuses in the order of their numbers. Each has its name, and the HTTP status that `google.rpc.Code` gives it.
const STATUSES: [(&str, u16); 17] = [
    ("OK", 200),
    ("CANCELLED", 499),
    ("UNKNOWN", 500),
    ("INVALID_ARGUMENT", 400),
    ("DEADLINE_EXCEEDED", 504),
    ("NOT_FOUND", 404),
    ("ALREADY_EXISTS", 409),
    ("PERMISSION_DENIED", 403),
    ("RESOURCE_EXHAUSTED", 429),
    ("FAILED_PRECONDITION", 400),
    ("ABORTED", 409),
    ("OUT_OF_RANGE", 400),
    ("UNIMPLEMENTED", 501),
    ("INTERNAL", 500),
    ("UNAVAILABLE", 503),
    ("DATA_LOSS", 500),
    ("UNAUTHENTICATED", 401),
];
const UNKNOWN: usize = 2;

/// A gRPC client reads an error from the headers of an empty 200.
pub(crate) fn error_response(active: &ActiveRequest, refusal: &Refusal) -> Response<Body> {
    let name = match refusal.status().as_u16() {
        400 => "INVALID_ARGUMENT",
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 | 405 | 501 => "UNIMPLEMENTED",
        413 | 429 => "RESOURCE_EXHAUSTED",
        504 => "DEADLINE_EXCEEDED",
        _ => "UNAVAILABLE",
    };
    let number = STATUSES.iter().position(|(known, _)| *known == name).unwrap_or(UNKNOWN);
    let message = format!("{}: {} (request {})", refusal.cause().code(), refusal.detail(), active.head.id_text());
    let message = (MESSAGE.clone(), utf8_percent_encode(&message, ESCAPED_IN_MESSAGE).to_string());
    let mut response = Response::new(Body::default());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    headers.insert(&STATUS, number.into());
    for (name, value) in [message].into_iter().chain(refusal.header()) {
        if let Ok(value) = HeaderValue::try_from(value) {
            headers.insert(name, value);
        }
    }
    response
}

/// Has a backend's gRPC error, in the headers or in the trailers, count as the HTTP status that it stands for.
pub(crate) fn watch_status(active: &Rc<ActiveRequest>, response: &mut Response<Body>) {
    note_error(active, response.headers());
    let body = std::mem::take(response.body_mut());
    *response.body_mut() = body.filtered(StatusWatch(active.clone()));
}

struct StatusWatch(Rc<ActiveRequest>);

impl Filter for StatusWatch {
    fn on_trailers(&mut self, trailers: &mut HeaderMap) {
        note_error(&self.0, trailers);
    }
}

fn note_error(active: &ActiveRequest, fields: &HeaderMap) {
    let Some(value) = fields.get(&STATUS) else { return };
    let number = value.to_str().ok().and_then(|text| text.parse().ok()).unwrap_or(UNKNOWN);
    if number != 0 {
        let (name, status) = STATUSES.get(number).unwrap_or(&STATUSES[UNKNOWN]);
        active.record.sample.borrow_mut().status = Some(*status);
        active.record.cause.replace(Some(format!("the backend answered with the gRPC status {name}")));
    }
}
