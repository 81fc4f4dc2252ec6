//! Connections to other servers.

mod client;
mod connect;
mod tls;

pub use client::{FetchError, fetch};
pub use connect::{ConnectError, Io, connect};
pub use tls::{BadPem, client_config, provider, read_certificates, read_private_key};
