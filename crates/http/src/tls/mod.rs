//! TLS on both sides: certificates, what a client trusts, and the server's stream.

mod certificate;
mod client;
mod records;
mod server;

pub use certificate::{BadPem, CertificateFacts, certified_key, provider, read_certificates, read_private_key};
pub use client::client_config;
pub use server::TlsStream;
