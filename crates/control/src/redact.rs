//! Keeps credentials out of the audit trail, which is exported and kept for years, and out of printed differences.

use drawgate_model::Endpoint;
use drawgate_model::hide::is_secret;
use serde_json::Value;

use crate::FieldChange;

const HIDDEN: &str = "(hidden)";

/// Hides what may be a credential in the changes of one audit entry.
pub(crate) fn redact(kind: &str, changes: &mut Value) {
    for change in changes.as_array_mut().into_iter().flatten() {
        let field = change["field"].as_str().unwrap_or_default().to_owned();
        for side in ["before", "after"] {
            let Some(value) = change.get_mut(side) else { continue };
            match kind {
                "Webhook" if field == "url" => hide_path(value),
                "Sequence" if field.strip_prefix("parameters.").is_some_and(is_secret) => hide(value),
                "Api" | "Sequence" => in_policies(value),
                _ => {}
            }
        }
    }
}

/// Hides the value that a secret takes the place of. A difference is printed, and often into a pipeline's log.
pub(crate) fn redact_replaced(changes: &mut [FieldChange]) {
    for FieldChange { before, after, .. } in changes {
        let [was_secret, is_secret] = [&*before, &*after].map(|side| side.to_string().matches(r#"{"secret":"#).count());
        if was_secret != is_secret {
            [before, after].into_iter().for_each(in_policies);
        }
    }
}

/// The path of a chat service's webhook is its password.
fn hide_path(url: &mut Value) {
    let Some(endpoint) = url.as_str().and_then(|text| text.parse::<Endpoint>().ok()) else { return };
    if !matches!(&*endpoint.target(), "" | "/") {
        *url = format!("{}/{HIDDEN}", endpoint.url.origin()).into();
    }
}

/// The name of a `Secret` is a map, and stays.
fn hide(value: &mut Value) {
    if value.is_string() || value.is_number() {
        *value = HIDDEN.into();
    }
}

fn in_policies(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(in_policies),
        Value::Object(members) => {
            if members.get("name").and_then(Value::as_str).is_some_and(is_secret) {
                members.get_mut("value").into_iter().for_each(hide);
            }
            for (name, member) in members {
                match member {
                    Value::Object(fields) if ["headers", "query", "with"].contains(&name.as_str()) => {
                        fields.iter_mut().filter(|(name, _)| is_secret(name)).for_each(|(_, value)| hide(value))
                    }
                    _ => in_policies(member),
                }
            }
        }
        _ => {}
    }
}
