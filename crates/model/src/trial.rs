//! A call that someone tries from the console, and what came of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::snapshot::{ApiEntry, VaultEntry};
use crate::{HttpUrl, Id, Method};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TrialRequest {
    pub method: Method,
    /// What follows the API's base URL, with the query, percent-encoded.
    #[serde(default)]
    pub path: String,
    #[serde(default)]
    pub headers: Vec<TrialHeader>,
    pub body: Option<String>,
    /// For a draft: call its sandbox backend.
    #[serde(default)]
    pub sandbox: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TrialHeader {
    pub name: String,
    pub value: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TrialReply {
    pub status: u16,
    pub headers: Vec<TrialHeader>,
    /// Empty if it is binary.
    pub body: String,
    pub binary: bool,
    /// It was over 1 MiB, went on for more than 5 seconds, or broke off.
    pub truncated: bool,
    /// Until the reply began.
    pub milliseconds: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub api: Tried,
    /// The API's base URL.
    pub base: HttpUrl,
    pub from: std::net::IpAddr,
    pub request: TrialRequest,
    /// The secrets and keys that a draft needs, which the gateway may not have.
    #[serde(default)]
    pub vault: Vec<VaultEntry>,
}

/// The only API that the call can reach.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tried {
    Served(Id),
    Draft(ApiEntry),
}
