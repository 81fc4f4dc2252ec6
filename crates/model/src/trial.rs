//! A call that someone tries from the console, and what came of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::snapshot::ApiEntry;
use crate::{ClientAddress, HttpUrl, Id, Method};

#[derive(Serialize, Deserialize, ToSchema)]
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

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TrialHeader {
    pub name: String,
    pub value: String,
}

#[derive(Serialize, ToSchema)]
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

pub struct Trial {
    pub api: Tried,
    /// The API's base URL.
    pub base: HttpUrl,
    pub from: ClientAddress,
    pub request: TrialRequest,
}

/// The only API that the call can reach.
pub enum Tried {
    Served(Id),
    Draft(ApiEntry),
}

#[derive(Debug)]
pub enum TrialFailure {
    /// The field at fault, and why.
    Invalid(String, String),
    /// The gateway did not take the call.
    Failed(String),
}
