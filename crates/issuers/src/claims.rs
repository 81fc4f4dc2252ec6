//! Reads an outside token's claims, whether from a JWT or from an introspection's answer.

use std::time::Duration;

use drawgate_model::manifest::Issuer;
use drawgate_model::{Id, ScopeName, Timestamp};
use drawgate_node::FederatedUser;
use drawgate_tokens::Rejected;
use serde_json::Value;

use crate::Use;

/// How far ahead an issuer's clock may be. An expired token gets no such allowance.
const CLOCK_SKEW: Duration = Duration::from_secs(10);
const MAX_NAME_BYTES: usize = 512;

pub enum Expected<'e> {
    AnyAudience,
    OneOf(&'e [&'e str]),
}

/// RFC 7519, 4.1.3 to 4.1.6. Gives when it expires, if it says.
pub fn check_times_and_audience(
    claims: &Value,
    audience: &Expected<'_>,
    now: Timestamp,
) -> Result<Option<Timestamp>, Rejected> {
    let expires_at = time(claims, "exp")?;
    if expires_at.is_some_and(|end| end <= now) {
        return Err(Rejected::Expired);
    }
    if time(claims, "nbf")?.max(time(claims, "iat")?).is_some_and(|start| start > now + CLOCK_SKEW) {
        return Err(Rejected::Early);
    }
    match audience {
        Expected::OneOf(ours) if !texts(&claims["aud"]).any(|named| ours.contains(&named)) => Err(Rejected::Audience),
        _ => Ok(expires_at),
    }
}

pub(crate) fn time(claims: &Value, name: &str) -> Result<Option<Timestamp>, Rejected> {
    match &claims[name] {
        Value::Null => Ok(None),
        value => Ok(Some(Timestamp((value.as_f64().ok_or(Rejected::Incomplete)? * 1000.0) as i64))),
    }
}

/// Most issuers give every JWT the same `typ`, and say in a claim what else it is (RFC 8725, 3.11).
pub(crate) fn check_type(claims: &Value, shown_as: Use<'_>) -> Result<(), Rejected> {
    let (other_kinds, their_claims): (&[&str], &[&str]) = match shown_as {
        Use::AccessToken => (&["id"], &["at_hash", "c_hash"]),
        Use::IdToken => (&["bearer", "access", "dpop"], &["scope", "scp"]),
        Use::Assertion(_) => (&[], &[]),
    };
    let says_otherwise = |name: &&str| {
        let said = claims[*name].as_str().unwrap_or_default().to_ascii_lowercase();
        other_kinds
            .iter()
            .chain(&["refresh", "offline", "logout", "apikey", "internalkey"])
            .any(|kind| *kind == said.trim_end_matches("_token"))
    };
    let has = |name: &&str| claims.get(*name).is_some();
    if ["typ", "token_use", "token_type"].iter().any(says_otherwise) || their_claims.iter().chain(&["events"]).any(has)
    {
        return Err(Rejected::Type);
    }
    // RFC 7800: without the proof, it would pass as a bearer token, which its issuer meant it not to be.
    if has(&"cnf") { Err(Rejected::Bound) } else { Ok(()) }
}

/// One text, or those of a list.
pub(crate) fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// The claim that the manifest names, or else the first of the usual ones. A name with dots may be a path.
fn find<'c>(claims: &'c Value, named: &Option<String>, usual: &[&str]) -> &'c Value {
    let found = match named {
        Some(name) => claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, key| value.get(key))),
        None => usual.iter().find_map(|name| claims.get(*name).filter(|value| !value.is_null())),
    };
    found.unwrap_or(&Value::Null)
}

fn name(value: &Value) -> Result<Option<String>, Rejected> {
    match value {
        Value::Null => Ok(None),
        Value::Number(number) => Ok(Some(number.to_string())),
        Value::String(text) if (1..=MAX_NAME_BYTES).contains(&text.len()) => Ok(Some(text.clone())),
        _ => Err(Rejected::Incomplete),
    }
}

pub(crate) fn username<'c>(claims: &'c Value, issuer: &Issuer) -> &'c Value {
    find(claims, &issuer.claims.username, &["preferred_username", "username"])
}

/// The values of the claim that the manifest names, or else those of both `roles` and `groups`.
pub(crate) fn groups<'c>(claims: &'c Value, issuer: &Issuer) -> impl Iterator<Item = &'c str> {
    let found = match &issuer.claims.roles {
        named @ Some(_) => [find(claims, named, &[]), &Value::Null],
        None => [&claims["roles"], &claims["groups"]],
    };
    found.into_iter().flat_map(texts)
}

/// Whether the issuer has left the groups out, and says so (OpenID Connect Core, 5.6.2). Entra does past 200 groups.
pub(crate) fn withholds_groups(claims: &Value, issuer: &Issuer) -> bool {
    let is_withheld = |name: &str| {
        claims.get(name).is_none()
            && (claims["_claim_names"].get(name).is_some() || (name == "groups" && claims["hasgroups"] == true))
    };
    issuer.claims.roles.as_deref().map_or_else(|| is_withheld("roles") || is_withheld("groups"), is_withheld)
}

/// Whether a token that does not call itself an ID token has the marks of one: a nonce, and its own client as audience.
pub(crate) fn looks_like_an_id_token(claims: &Value, client_id: Option<&str>) -> bool {
    let has = |name: &str| claims.get(name).is_some();
    let is_for_its_client = client_id.is_some_and(|client| texts(&claims["aud"]).any(|audience| audience == client));
    has("nonce") && is_for_its_client && !has("scope") && !has("scp")
}

/// Whether an introspection's answer shows that the token is an access token. Okta calls a refresh token `Bearer` too,
/// and gives it no `aud` and no `jti`.
pub(crate) fn shows_an_access_token(answer: &Value) -> bool {
    let says_so = |name: &str| answer[name].as_str().is_some_and(|it| it.to_ascii_lowercase().starts_with("access"));
    !answer["aud"].is_null() || !answer["jti"].is_null() || says_so("token_type") || says_so("token_use")
}

pub(crate) fn client_id(claims: &Value, issuer: &Issuer) -> Result<Option<String>, Rejected> {
    name(find(claims, &issuer.claims.client_id, &["client_id", "azp", "cid", "appid"]))
}

pub(crate) fn scopes<'c>(claims: &'c Value, issuer: &Issuer) -> impl Iterator<Item = ScopeName> + use<'c> {
    let listed = texts(find(claims, &issuer.claims.scopes, &["scope", "scp"])).flat_map(|text| text.split(' '));
    listed.filter_map(|scope| scope.parse().ok())
}

/// Whom a token acts for. `is_introspected` is true for the answer about an opaque token, which may name nobody.
pub(crate) fn guest(claims: &Value, id: Id, issuer: &Issuer, is_introspected: bool) -> Result<FederatedUser, Rejected> {
    let (subject, client) = (name(find(claims, &issuer.claims.subject, &["sub"]))?, client_id(claims, issuer)?);
    let username = name(username(claims, issuer));
    // RFC 7662, 2.2 makes `sub` optional. A JWT must have it (RFC 9068, 2.2): Keycloak leaves it out of a user's
    // lightweight token, which must not count as the client's own.
    let subject = match subject {
        None if is_introspected && claims["sub"].is_null() => username.clone()?.or(client.clone()),
        subject => subject,
    };
    let subject = subject.ok_or(Rejected::Incomplete)?;
    // RFC 9068, 2.2, and how Entra and Auth0 say it.
    let is_client = Some(&subject) == client.as_ref()
        || claims["idtyp"] == "app"
        || claims["aut"] == "APPLICATION"
        || claims["gty"] == "client-credentials";
    let groups = groups(claims, issuer);
    Ok(FederatedUser {
        issuer: id,
        id: format!("{}|{subject}", issuer.name),
        name: username.ok().flatten().unwrap_or(subject),
        roles: groups.filter_map(|group| issuer.roles.get(group)).flatten().cloned().collect(),
        scopes: scopes(claims, issuer).collect(),
        is_client,
    })
}
