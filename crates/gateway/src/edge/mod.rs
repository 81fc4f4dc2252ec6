//! The callers' side: listeners, TLS, and HTTP/1 and 2. Above it, a request is just a request.

pub(crate) mod accept;
pub(crate) mod connection;
mod peer;
mod plain;
mod rewound;
mod secure;
mod socket;
pub(crate) mod tls;
pub(crate) mod tunnel;
mod turnstile;

pub(crate) use peer::{Order, Peer};
pub(crate) use turnstile::Turnstile;
