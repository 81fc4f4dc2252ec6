//! Error replies (RFC 6749, 5.2).

use std::fmt::Display;

use axum::Json;
use axum::http::header::{CACHE_CONTROL, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

#[derive(Clone, Copy)]
pub(crate) enum Code {
    InvalidRequest,
    InvalidClient,
    UnauthorizedClient,
    UnsupportedGrantType,
    InvalidScope,
    TemporarilyUnavailable,
}

pub(crate) struct Error(Code, String);

impl Code {
    pub(crate) fn because(self, description: impl Into<String>) -> Error {
        Error(self, description.into())
    }
}

/// The cause goes to the log, and the client is only told to try again.
pub(crate) fn unavailable(cause: impl Display) -> Error {
    tracing::error!(%cause, "the key manager cannot answer");
    Code::TemporarilyUnavailable.because("the key manager cannot do this now; try again")
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, code) = match self.0 {
            Code::InvalidRequest => (StatusCode::BAD_REQUEST, "invalid_request"),
            Code::InvalidClient => (StatusCode::UNAUTHORIZED, "invalid_client"),
            Code::UnauthorizedClient => (StatusCode::BAD_REQUEST, "unauthorized_client"),
            Code::UnsupportedGrantType => (StatusCode::BAD_REQUEST, "unsupported_grant_type"),
            Code::InvalidScope => (StatusCode::BAD_REQUEST, "invalid_scope"),
            Code::TemporarilyUnavailable => (StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable"),
        };
        // The RFC allows printable ASCII, without the quote and the backslash.
        let allowed = |character: char| matches!(character, ' '..='~') && !matches!(character, '"' | '\\');
        let description: String = self.1.chars().take(400).map(|it| if allowed(it) { it } else { '?' }).collect();
        let body = Json(json!({"error": code, "error_description": description}));
        let mut response = (status, [(CACHE_CONTROL, "no-store")], body).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"drawgate\""));
        }
        response
    }
}
