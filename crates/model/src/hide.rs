//! Keeps secrets out of explanations, which people paste into tickets. A secret is known by its name.

use percent_encoding::percent_decode_str;
use serde_json::Value;

pub const HIDDEN: &str = "[hidden]";

const TELLING: [&str; 11] =
    ["auth", "cookie", "token", "key", "session", "secret", "passw", "pwd", "jwt", "signature", "credential"];

/// Of a header, a query parameter, a member or a variable.
pub fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name == "sig" || name == "code" || TELLING.iter().any(|word| name.contains(word))
}

pub fn value<'v>(name: &str, value: &'v str) -> &'v str {
    if is_secret(name) { HIDDEN } else { value }
}

pub fn in_query(query: &str) -> String {
    let pair = |pair: &str| match pair.split_once('=') {
        Some((name, own)) => format!("{name}={}", value(&percent_decode_str(name).decode_utf8_lossy(), own)),
        None => pair.into(),
    };
    query.split('&').map(pair).collect::<Vec<_>>().join("&")
}

pub fn in_json(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(in_json),
        Value::Object(members) => {
            members.iter_mut().for_each(|(name, it)| if is_secret(name) { *it = HIDDEN.into() } else { in_json(it) })
        }
        _ => {}
    }
}
