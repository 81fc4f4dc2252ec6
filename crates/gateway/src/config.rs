//! What the operator decides about a gateway.

use std::net::SocketAddr;
use std::time::Duration;

use drawgate_model::{Clock, Name};
use drawgate_outbound::NetworkRules;
use ipnet::IpNet;

pub struct Config {
    /// What control calls this node.
    pub node: String,
    pub environment: Name,
    pub workers: usize,
    pub trusted_proxies: Vec<IpNet>,
    pub networks: NetworkRules,
    /// With none, the system's.
    pub dns_servers: Vec<SocketAddr>,
    /// Entries; zero turns the cache off.
    pub token_cache: usize,
    pub max_connections: usize,
    pub max_in_flight: usize,
    /// This and the next four are in bytes.
    pub max_head: usize,
    /// One body that is read whole, and all of them together.
    pub max_buffered_body: usize,
    pub max_buffered_total: usize,
    pub cache_size: usize,
    pub max_cached_reply: usize,
    /// For a TLS handshake and the first head, and for each later head from its first byte.
    pub head_timeout: Duration,
    /// Between requests.
    pub idle_timeout: Duration,
    /// For a caller that stops sending, or stops reading, in the middle of a body.
    pub body_timeout: Duration,
    pub drain: Duration,
    pub clock: Clock,
}
