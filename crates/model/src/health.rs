//! What a node says of itself, and of the calls that went wrong on it.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Id, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

impl fmt::Display for LogLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Counts are since the process started. The roles of one process share all but `gateway`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct NodeHealth {
    #[schema(required)]
    pub version: String,
    #[schema(required)]
    pub started_at: Timestamp,
    /// Null where the system does not tell.
    pub memory_bytes: Option<u64>,
    #[schema(required)]
    pub log_level: LogLevel,
    #[schema(required)]
    pub dropped_log_lines: u64,
    pub gateway: Option<GatewayHealth>,
    /// The latest few of what it has been sent and cannot serve. A node's status shows these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(ignore)]
    pub unserved: Vec<Unserved>,
}

/// Something that a gateway has been sent, and cannot serve as it was meant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Unserved {
    /// The id of the API, or of whatever else it is.
    pub id: Id,
    pub what: String,
    pub cause: String,
    /// The change with which the gateway was last sent it.
    pub change: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct GatewayHealth {
    pub apis: usize,
    pub connections: usize,
    pub in_flight: usize,
    /// Whose statistics wait to be stored.
    pub spooled_calls: u64,
    /// Whose statistics found no room.
    pub lost_calls: u64,
    pub dropped_access_lines: u64,
    pub dropped_spans: u64,
    /// Where its quotas are counted: `database` or `redis`.
    #[serde(default)]
    pub counter: String,
    /// Whether that failed when it was last asked.
    #[serde(default)]
    pub counter_failing: bool,
}

/// A call that was answered with a status of 400 or more, or whose reply never began or was cut short on our side.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FailedCall {
    pub request_id: String,
    /// When it arrived.
    pub at: Timestamp,
    pub node: String,
    pub environment: String,
    /// What the caller asked for.
    pub host: String,
    pub method: String,
    /// Without the query, and cut at 256 characters.
    pub path: String,
    pub address: String,
    pub api_id: Option<Id>,
    /// Its name and version.
    pub api: Option<String>,
    pub operation: Option<String>,
    /// `OWNER/NAME`.
    pub application: Option<String>,
    /// Null if the caller left before the reply.
    pub status: Option<u16>,
    /// Of the gateway's own refusal.
    pub code: Option<String>,
    pub cause: String,
    pub duration_ms: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailureSearch {
    pub request_id: Option<String>,
    /// With none, all calls, also those that matched no API.
    pub apis: Option<std::collections::BTreeSet<Id>>,
    pub limit: usize,
}
