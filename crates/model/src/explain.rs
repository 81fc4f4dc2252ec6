//! What a gateway would do with a request, and why.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::trial::TrialHeader;
use crate::{Id, Method, Name, Period, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainRequest {
    pub method: Method,
    /// A whole URL, or a path with its query.
    pub url: String,
    #[serde(default)]
    pub headers: Vec<TrialHeader>,
    pub body: Option<String>,
    /// The caller's address. The default is your own.
    #[schema(value_type = Option<String>)]
    pub address: Option<IpAddr>,
    /// Whose gateway is asked. The default is the Store's.
    pub environment: Option<Name>,
}

/// The phases in order. Those after a refusal are empty.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// The gateway that was asked.
    pub node: String,
    pub api: Option<MatchedApi>,
    pub operation: Option<String>,
    /// If no API or no operation matched, the most alike first.
    pub near_misses: Vec<NearMiss>,
    pub credential: Option<CredentialVerdict>,
    pub limits: Vec<LimitState>,
    pub policies: Vec<PolicyEffect>,
    /// Whether the cache holds a reply. Null if it would not be asked.
    pub cached: Option<bool>,
    pub backend: Option<BackendCall>,
    pub outcome: ExplainedOutcome,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MatchedApi {
    pub id: Id,
    pub name: String,
    pub version: String,
    pub revision: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NearMiss {
    pub api_id: Id,
    /// Its name and version.
    pub api: String,
    /// A base path, or a method and a path.
    pub route: String,
    pub why: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CredentialVerdict {
    pub verdict: CredentialStanding,
    /// `token`, `api-key` or `certificate`, once it has been recognised.
    pub kind: Option<String>,
    /// `OWNER/NAME`.
    pub application: Option<String>,
    pub user: Option<String>,
    pub sandbox: bool,
    pub scopes: Vec<String>,
    pub expires_at: Option<Timestamp>,
    /// Of its subscription.
    pub plan: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CredentialStanding {
    NotNeeded,
    Missing,
    #[default]
    Invalid,
    /// It is valid, but not for this call.
    NotAllowed,
    Accepted,
    /// Its issuer could not be asked.
    Undecided,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LimitState {
    pub name: String,
    /// `plan`, `application`, `api`, `operation`, `backend` or `anonymous`.
    pub level: String,
    pub amount: u64,
    /// `requests`, `bytes` or `concurrent`.
    pub unit: String,
    pub per: Option<Period>,
    pub burst: bool,
    pub soft: bool,
    /// Null if that depends on the request, or the count cannot be read now.
    pub remaining: Option<u64>,
    /// Of a quota's window.
    pub resets_at: Option<Timestamp>,
}

/// The limits on one subscription.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Quota {
    pub api_id: Id,
    /// Its name and version.
    pub api: String,
    pub plan: String,
    /// Whether these are the counts of sandbox credentials, which are kept apart from production's.
    #[serde(default)]
    pub sandbox: bool,
    pub limits: Vec<LimitState>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PolicyEffect {
    /// Where it is written, such as `policies.request[0].set-header`.
    pub place: String,
    pub effect: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BackendCall {
    pub method: String,
    pub url: String,
    /// The other targets that could get it.
    pub alternatives: Vec<String>,
    pub headers: Vec<TrialHeader>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ExplainedOutcome {
    pub result: Fate,
    /// Of a reply that the gateway makes itself.
    pub status: Option<u16>,
    /// Of a refusal.
    pub code: Option<String>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Forwarded,
    /// By a policy, the cache, a prototype's example, or as a CORS preflight.
    #[default]
    Answered,
    Refused,
    /// It depends on the reply to a call-out.
    Undecided,
}
