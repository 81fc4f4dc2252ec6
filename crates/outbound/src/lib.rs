//! Connections to other servers. Those that users configure go through a [`Dialer`], which keeps to the network rules.

mod certificate;
mod client;
mod connect;
mod dial;
mod dns;
mod rules;
mod stream;
mod tls;

pub use certificate::{BadPem, CertificateFacts, certified_key, provider, read_certificates, read_private_key};
pub use client::{FetchError, fetch};
pub use connect::{ConnectError, Established, Io, connect};
pub use dial::{Destination, Dialer};
pub use rules::{Forbidden, NetworkRules};
pub use stream::poll_send;
pub use tls::client_config;
