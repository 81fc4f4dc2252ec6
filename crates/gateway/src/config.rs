//! What the operator decides about a gateway.

use std::net::SocketAddr;
use std::time::Duration;

use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use drawgate_model::snapshot::Algorithm;
use drawgate_model::{Clock, HttpUrl, Name};
use drawgate_node::ClusterSecret;
use drawgate_outbound::NetworkRules;
use ipnet::IpNet;

pub struct Config {
    /// What control calls this node.
    pub node: String,
    pub environment: Name,
    pub workers: usize,
    /// For the APIs that do not say.
    pub errors: drawgate_model::dialect::ErrorStyle,
    pub dialect: drawgate_model::dialect::Dialect,
    pub trusted_proxies: Vec<IpNet>,
    pub networks: NetworkRules,
    /// With none, the system's.
    pub dns_servers: Vec<SocketAddr>,
    pub validation: Validation,
    /// How long credentials are trusted after control last vouched for the snapshot.
    pub max_stale: Option<Duration>,
    pub assertion_algorithm: Algorithm,
    pub max_connections: usize,
    pub max_in_flight: usize,
    /// For each kind of key that callers can make up.
    pub max_limit_keys: usize,
    pub counting: Counting,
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
    pub observing: Observing,
}

pub struct Counting {
    /// No other process counts the same quotas.
    pub is_alone: bool,
    /// With none, control's database.
    pub redis: Option<Arc<drawgate_counters::Redis>>,
    pub timeout: Duration,
    pub unreachable: Unreachable,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unreachable {
    Share,
    Refuse,
}

pub struct Observing {
    pub statistics: Option<StatisticsConfig>,
    /// For each worker.
    pub recent_failures: usize,
    pub access_log: Option<Arc<crate::AccessLog>>,
    pub tracing: Option<Tracing>,
}

#[derive(Clone)]
pub struct StatisticsConfig {
    pub interval: Duration,
    /// In bytes.
    pub spool: usize,
    /// How many operations have metrics of their own.
    pub most_metered: usize,
    /// Where a stop leaves what it could not store.
    pub file: Option<std::path::PathBuf>,
}

#[derive(Clone)]
pub struct Tracing {
    pub endpoint: drawgate_model::Endpoint,
    pub headers: http::HeaderMap,
    /// In PEM, the authorities to trust in the place of the system's.
    pub ca: Option<String>,
    /// Of the calls whose caller does not decide.
    pub share: f64,
    pub follows_callers: bool,
    pub service: String,
}

pub struct Validation {
    /// Opaque tokens are asked about in any case.
    pub asks_about_jwts: bool,
    /// Entries; zero turns the cache off.
    pub cache: usize,
    /// For each key manager.
    pub timeout: Duration,
    pub remote: Option<Remote>,
}

/// Key managers in other processes.
pub struct Remote {
    pub urls: Vec<HttpUrl>,
    pub secret: ClusterSecret,
    /// In PEM, the authorities to trust in the place of the system's.
    pub ca: Option<String>,
    pub transport: Transport,
    /// These two are for each key manager, and are shared out among the workers.
    pub min_idle: usize,
    pub max_idle: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Http1,
    Http2,
}

/// The key manager in this process. It answers a token as a remote one would, or with nothing if it cannot.
pub type LocalKeyManager = Arc<dyn Fn(Bytes) -> Pin<Box<dyn Future<Output = Option<Bytes>>>> + Send + Sync>;

/// The way to a key manager, for OAuth 2 calls that come to the gateway's port.
pub struct Door {
    /// Each path here, with the key manager's.
    pub paths: &'static [(&'static str, &'static str)],
    pub pass: Box<dyn Fn(http::Request<Bytes>, drawgate_model::ClientAddress) -> Passing + Send + Sync>,
}

type Passing = Pin<Box<dyn Future<Output = Option<http::Response<Bytes>>>>>;
