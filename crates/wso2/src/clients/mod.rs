//! What WSO2's clients and backends expect of a gateway.

mod assertion;
pub(crate) mod errors;
pub(crate) mod keys;

use drawgate_model::dialect::{Dialect, Dialects, ErrorStyle, IssuerDialect};

/// Finds WSO2's formats for the APIs and the issuers that ask for them.
pub const DIALECTS: Dialects = Dialects {
    of_errors: |style| (style == ErrorStyle::Wso2).then_some(&WSO2),
    of_issuer: |IssuerDialect::Wso2| &WSO2,
};

static WSO2: Dialect =
    Dialect { refusal: errors::word, assertion: assertion::claims, api_key: keys::read, request_id: "activityid" };

/// The paths on WSO2's gateway port, each with our key manager's.
pub const GATEWAY_PATHS: &[(&str, &str)] = &[
    ("/token", "/oauth2/token"),
    ("/revoke", "/oauth2/revoke"),
    ("/userinfo", "/oauth2/userinfo"),
    ("/jwks", "/oauth2/jwks/assertions"),
];

pub(crate) fn key_type(kind: drawgate_model::manifest::KeyKind) -> &'static str {
    ["PRODUCTION", "SANDBOX"][kind as usize]
}

/// A user's name without the tenant that everyone has by default.
pub(crate) fn plain_user(name: &str) -> &str {
    name.strip_suffix("@carbon.super").unwrap_or(name)
}
