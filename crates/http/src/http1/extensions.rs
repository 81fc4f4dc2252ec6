//! What only HTTP/1 can say about a message. It travels in the message's extensions.

use bytes::Bytes;
use http::HeaderMap;

/// A response's reason phrase, if it is not the usual one for its status.
#[derive(Clone)]
pub struct ReasonPhrase(pub(super) Bytes);

/// The header names of a message as its sender spelled them.
#[derive(Clone, Default)]
pub struct HeaderCase(pub(super) HeaderMap<Bytes>);
