//! What the operator decides about a gateway.

use std::time::Duration;

use drawgate_model::{Clock, Name};
use ipnet::IpNet;

pub struct Config {
    /// What control calls this node.
    pub node: String,
    pub environment: Name,
    pub workers: usize,
    pub trusted_proxies: Vec<IpNet>,
    /// Entries; zero turns the cache off.
    pub token_cache: usize,
    /// For a TLS handshake, and for each request's head. It also ends an idle connection.
    pub head_timeout: Duration,
    /// For a client that stops sending a body it has begun.
    pub body_timeout: Duration,
    pub drain: Duration,
    pub clock: Clock,
}
