//! The parameters of a request to an OAuth 2 endpoint.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{FromRequest, Request};
use axum::http::HeaderValue;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};

use crate::error::{Code, Error};

const MAX_BYTES: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(30);
const FORM: &str = "application/x-www-form-urlencoded";

pub(crate) struct Form {
    pub authorization: Option<HeaderValue>,
    parameters: HashMap<String, String>,
}

impl Form {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub(crate) fn require(&self, name: &str) -> Result<&str, Error> {
        self.get(name).ok_or_else(|| Code::InvalidRequest.because(format!("`{name}` is missing from the form")))
    }
}

impl<S: Sync> FromRequest<S> for Form {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        let (head, body) = request.into_parts();
        let media_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
        if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(FORM)) {
            return Err(Code::InvalidRequest.because(format!("the body must be {FORM}")));
        }
        let Ok(Ok(body)) = tokio::time::timeout(PATIENCE, to_bytes(body, MAX_BYTES)).await else {
            return Err(Code::InvalidRequest.because("the body is larger than 64 KiB, or did not arrive"));
        };
        let mut parameters = HashMap::new();
        // RFC 6749, 3.2: a parameter without a value counts as omitted, and none may be repeated.
        for (name, value) in form_urlencoded::parse(&body).filter(|(_, value)| !value.is_empty()) {
            if parameters.insert(name.to_string(), value.into_owned()).is_some() {
                return Err(Code::InvalidRequest.because(format!("`{name}` is given more than once")));
            }
        }
        Ok(Self { authorization: head.headers.get(AUTHORIZATION).cloned(), parameters })
    }
}
