//! WSO2's classic API keys, which are JWTs that name their application.

use std::str::FromStr;

use drawgate_model::dialect::SignedKey;
use drawgate_model::manifest::KeyKind;
use serde_json::Value;

/// The external client id under which an application holds its keys. `application` is its UUID, or `OWNER/NAME`.
pub(crate) fn client_id(application: &str, kind: KeyKind) -> String {
    format!("api-key:{}:{application}", super::key_type(kind))
}

pub(super) fn read(claims: &Value) -> Option<SignedKey> {
    let is_key = match claims["token_type"].as_str() {
        Some(said) => said.eq_ignore_ascii_case("apiKey"),
        // Keys of 3.x do not say what they are. Its access tokens have the same claims, and these as well.
        None => ["scope", "azp", "client_id", "consumerKey"].iter().all(|name| claims.get(name).is_none()),
    };
    let kind = [KeyKind::Production, KeyKind::Sandbox].into_iter().find(|it| claims["keytype"] == super::key_type(*it));
    let (kind, named) = (kind.filter(|_| is_key)?, |member: &str| claims["application"][member].as_str());
    let application = match named("uuid").filter(|uuid| !uuid.is_empty()) {
        Some(uuid) => uuid.to_owned(),
        None => format!("{}/{}", super::plain_user(named("owner")?), named("name")?),
    };
    let (addresses, referrers) = (listed(&claims["permittedIP"])?, listed(&claims["permittedReferer"])?);
    Some(SignedKey { client_id: client_id(&application, kind), addresses, referrers })
}

/// An entry that cannot be read admits nobody, and so does a list of only such entries.
fn listed<T: FromStr>(claim: &Value) -> Option<Vec<T>> {
    let text = if claim.is_null() { "" } else { claim.as_str()? };
    let read: Vec<T> = text.split(',').filter_map(|entry| entry.trim().parse().ok()).collect();
    (read.is_empty() == text.trim().is_empty()).then_some(read)
}
