//! The claims of WSO2's backend JWT.

use drawgate_model::dialect::Calling;
use serde_json::{Map, Value};

const PREFIX: &str = "http://wso2.org/claims/";
/// Those of the caller's token that WSO2 leaves out, and those that a backend would take for the gateway's word.
const NOT_COPIED: &str = "iss sub aud exp nbf iat jti aut application tierInfo subscribedAPIs \
    scope user idp application_id application_owner plan api api_version key_type";

pub(super) fn claims(calling: &Calling<'_>) -> Map<String, Value> {
    let mut claims: Map<_, _> = calling.claims.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    claims.retain(|name, _| !NOT_COPIED.split(' ').any(|listed| listed == name));
    let (id, user) = (calling.application_id.to_string(), super::plain_user(calling.user.unwrap_or(calling.owner)));
    let own = [
        ("subscriber", calling.owner),
        ("applicationid", &id),
        ("applicationname", calling.application),
        ("applicationtier", "Unlimited"),
        ("applicationUUId", &id),
        ("apiname", calling.api),
        ("apicontext", calling.base),
        ("version", calling.version),
        ("tier", calling.plan),
        ("keytype", super::key_type(calling.kind)),
        ("usertype", if calling.user.is_some() { "APPLICATION_USER" } else { "APPLICATION" }),
        ("enduser", &format!("{user}@carbon.super")),
        ("enduserTenantId", "-1234"),
    ];
    claims.shift_remove(&format!("{PREFIX}applicationAttributes"));
    claims.extend(own.map(|(name, value)| (format!("{PREFIX}{name}"), value.into())));
    claims.insert("iss".into(), "wso2.org/products/am".into());
    claims
}
