//! The callers' side: listeners, TLS, and HTTP/1 and 2. Above it, a request is just a request.

pub(crate) mod accept;
pub(crate) mod connection;
mod peer;
mod plain;
mod rewound;
mod socket;
pub(crate) mod tls;
pub(crate) mod tunnel;

pub(crate) use peer::{Order, Peer};
