//! Answers a prototype's calls from the examples in its description.

use std::collections::HashMap;

use bytes::Bytes;
use drawgate_model::manifest::Operation;
use drawgate_openapi::{Example, examples, path_shape};
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use http::{HeaderValue, Method, Response, StatusCode};

use crate::body::Reply;
use crate::refusal::Refusal;

/// By route.
pub(crate) struct Prototype(Vec<Option<(StatusCode, Option<HeaderValue>, Bytes)>>);

impl Prototype {
    pub(crate) fn compile(definition: Option<&str>, operations: &[Operation]) -> serde_json::Result<Self> {
        let mut all: HashMap<_, _> = examples(&serde_json::from_str(definition.unwrap_or("{}"))?);
        let reply = |operation: &Operation| {
            let Example { status, media_type, body } = all.remove(&path_shape(&operation.label()))?;
            Some((StatusCode::from_u16(status).ok()?, media_type.and_then(|it| it.parse().ok()), body.into()))
        };
        Ok(Self(operations.iter().map(reply).collect()))
    }

    #[cold]
    pub(crate) fn reply(&self, route: usize, method: &Method) -> Result<Response<Reply>, Refusal> {
        let (status, media_type, body) = self.0[route].clone().ok_or(Refusal::NoExample)?;
        let mut reply = Response::new(Reply::Whole(if method == Method::HEAD { Bytes::new() } else { body }));
        *reply.status_mut() = status;
        reply.headers_mut().extend(media_type.map(|media_type| (CONTENT_TYPE, media_type)));
        // An example may be a page, and a description must not run script.
        reply.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
        Ok(reply)
    }
}
