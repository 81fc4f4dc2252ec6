//! gRPC's statuses, as statistics count them.

use http::HeaderMap;

/// Each status by its number: its name, and the HTTP status that `google.rpc.Code` gives it.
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

/// The name and the HTTP status of the error that these headers or trailers report, if they report one.
pub(super) fn error_in(fields: &HeaderMap) -> Option<(&'static str, u16)> {
    let number = fields.get("grpc-status")?.to_str().ok().and_then(|text| text.parse().ok()).unwrap_or(UNKNOWN);
    (number != 0).then(|| *STATUSES.get(number).unwrap_or(&STATUSES[UNKNOWN]))
}
