//! How a gateway speaks to the clients and backends of another product. The binary supplies the words.

use http::{HeaderName, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::manifest::{Held, KeyKind};
use crate::{Id, Network, Referrer, Timestamp};

/// The form of the gateway's own errors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ErrorStyle {
    #[default]
    Problem,
    Wso2,
}

/// An issuer whose tokens and keys depart from the standards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum IssuerDialect {
    Wso2,
}

/// Finds the dialect that a manifest names. The binary supplies this, so that the gateway knows no other product.
#[derive(Clone, Copy)]
pub struct Dialects {
    /// Returns the dialect of an API's errors and assertions, or `None` for our own.
    pub of_errors: fn(ErrorStyle) -> Option<&'static Dialect>,
    /// Returns the dialect of an issuer's API keys.
    pub of_issuer: fn(IssuerDialect) -> &'static Dialect,
}

/// The formats of one other product.
pub struct Dialect {
    pub refusal: fn(&Refused<'_>) -> Worded,
    /// Claims for a backend's assertion, which go beside our own or take their place.
    pub assertion: fn(&Calling<'_>) -> Map<String, Value>,
    pub api_key: ReadKey,
    /// A second name for the request id in replies.
    pub request_id: &'static str,
}

/// Reads the claims of an API key that is a JWT. None if they are not those of a key.
pub type ReadKey = fn(&Value) -> Option<SignedKey>;

pub struct SignedKey {
    /// What an application lists among its external clients to hold this key.
    pub client_id: String,
    pub addresses: Vec<Network>,
    pub referrers: Vec<Referrer>,
}

pub struct Refused<'r> {
    pub reason: Reason,
    /// What our own error would say.
    pub status: StatusCode,
    pub detail: &'r str,
    /// The path template, if an operation was found.
    pub operation: &'r str,
    /// The headers that carry the credentials which the operation takes.
    pub token_header: Option<&'r str>,
    pub key_header: Option<&'r str>,
    pub is_soap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    MissingCredentials,
    InvalidCredentials,
    RevokedToken,
    BadCertificate,
    WrongAudience,
    Undecided,
    NotSubscribed(Option<Held>),
    InsufficientScope,
    /// A key is used from an address or a page that it is not for.
    OutOfReach,
    DeniedByRule,
    NoBackend(KeyKind),
    NoSuchApi,
    NoSuchOperation,
    MethodNotAllowed,
    Throttled {
        level: Throttle,
        until: Timestamp,
    },
    Violation,
    BackendUnreachable,
    BackendInvalid,
    BackendTimeout,
    ApiBlocked,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Throttle {
    Api,
    Operation,
    Application,
    Plan,
    PlanBurst,
    Backend,
}

pub struct Worded {
    pub status: StatusCode,
    /// Each takes the place of ours of that name.
    pub headers: Vec<(HeaderName, String)>,
    pub body: String,
}

/// Who calls what, for an assertion.
pub struct Calling<'c> {
    pub application: &'c str,
    pub application_id: Id,
    pub owner: &'c str,
    pub user: Option<&'c str>,
    pub plan: &'c str,
    pub api: &'c str,
    pub version: &'c str,
    pub base: &'c str,
    pub kind: KeyKind,
    /// Those of the caller's token, as JSON.
    pub claims: Option<&'c str>,
}
