//! An API as WSO2's API object.
//!
//! The object is derived from the manifest. What that loses is kept in an annotation, each field with a fingerprint of
//! what it was translated into, and is shown for as long as nobody has changed that here.

mod derive;
mod merge;

use std::collections::BTreeMap;

use drawgate_model::manifest::Api;
use serde_json::{Map, Value, json};

pub(crate) use merge::merged;

use crate::loose::Loose;
use crate::translate::Catalog;

const KEPT: &str = "wso2";
pub(crate) const FILE_PREFIX: &str = "wso2/";
/// They are always as they are here.
const LIVE: [&str; 5] = ["name", "version", "context", "lifeCycleStatus", "scopes"];
/// They all become policies, so none is true once any policy is changed.
const MEDIATED: [&str; 6] = ["operations", "apiPolicies", "mediationPolicies", "transport", "audiences", "type"];
/// All that is kept of an `endpointConfig`. Any other field may hold a secret.
const NO_SECRETS: &str = "endpoint_type http ws production_endpoints sandbox_endpoints production_failovers sandbox_failovers url \
    template_not_supported config format optimize actionDuration actionSelect factor suspendDuration suspendMaxDuration suspendErrorCode \
    retryTimeOut retryDelay retryErroCode algoClassName algoCombo failOver sessionManagement sessionTimeOut endpoint_security production \
    sandbox enabled type username grantType tokenUrl clientId apiKeyIdentifier apiKeyIdentifierType";

/// One with operations of its own is shown as an API, since WSO2's products have none.
pub(crate) fn is_product(api: &Api) -> bool {
    api.is_product() && api.offered_operations().all(|operation| operation.from.is_some())
}

fn fingerprint(field: &str, derived: &Value) -> String {
    let mut parts: Vec<_> = match field {
        _ if MEDIATED.contains(&field) => {
            derived["operations"].list().iter().chain([&derived["apiPolicies"]]).map(Value::to_string).collect()
        }
        "endpointConfig" => vec![hidden(derived[field].clone(), &["endpoint_security"]).to_string()],
        _ => vec![derived[field].to_string()],
    };
    // Saving may reorder operations, and respell a name.
    parts.sort();
    drawgate_tokens::to_hex(&drawgate_tokens::digest(parts.concat().to_lowercase().as_bytes())[..4])
}

fn hidden(value: Value, names: &[&str]) -> Value {
    retained(value, &|name| !names.contains(&name))
}

fn retained(value: Value, stays: &dyn Fn(&str) -> bool) -> Value {
    match value {
        Value::Object(members) => {
            members.into_iter().filter(|(name, _)| stays(name)).map(|(name, it)| (name, retained(it, stays))).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| retained(item, stays)).collect(),
        other => other,
    }
}

/// Notes on the API what `data` says and the manifest does not.
pub(crate) fn keep(data: &Value, api: &mut Api, catalog: &Catalog) {
    let (derived, mut kept) = (derive::object(api, catalog), Map::new());
    for (field, value) in data.as_object().into_iter().flatten().filter(|(field, _)| !LIVE.contains(&field.as_str())) {
        let mut value = value.clone();
        if field == "endpointConfig" {
            value = retained(value, &|name| NO_SECRETS.split(' ').any(|known| known == name));
            // Only a sign-in that could not be translated needs keeping.
            let translated = |kind: &String| derived[field]["endpoint_security"].get(kind).is_some();
            if let Some(all) = value.get_mut("endpoint_security").and_then(Value::as_object_mut) {
                all.retain(|kind, own| own["enabled"].flag() && !translated(kind));
            }
            if value["endpoint_security"].as_object().is_none_or(Map::is_empty) {
                value = hidden(value, &["endpoint_security"]);
            }
        }
        if value != hidden(derived[field].clone(), &["endpoint_security"]) {
            kept.insert(field.clone(), json!([fingerprint(field, &derived), value]));
        }
    }
    api.annotations.insert(KEPT.into(), Value::from(kept).to_string());
}

pub(crate) fn of(api: &Api, catalog: &Catalog) -> Value {
    let derived = derive::object(api, catalog);
    let kept: Map<_, _> =
        api.annotations.get(KEPT).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut shown = derived.clone();
    for (field, pair) in
        kept.iter().filter(|(field, pair)| !LIVE.contains(&field.as_str()) && pair[0] == fingerprint(field, &derived))
    {
        shown[field] = pair[1].clone();
    }
    // Whatever sign-in the backends have now is the true one.
    if let (Some(own), Some(config)) =
        (derived["endpointConfig"]["endpoint_security"].as_object(), shown["endpointConfig"].as_object_mut())
    {
        let kept = config.get("endpoint_security").and_then(Value::as_object).cloned().unwrap_or_default();
        config.insert("endpoint_security".into(), kept.into_iter().chain(own.clone()).collect());
    }
    // The annotation is anyone's to write, so it is read like any other input.
    crate::project::canonical(&shown, &Value::Null).unwrap_or(derived)
}

/// The files of the policies and sequences that it was translated from.
pub(crate) fn templates(api: &Api) -> BTreeMap<String, String> {
    let is_plain = |path: &str| {
        (path.starts_with("Policies/") || path.starts_with("Sequences/"))
            && !path.split(['/', '\\']).any(|part| part.starts_with('.'))
    };
    let all = api.annotations.iter().filter_map(|(name, text)| Some((name.strip_prefix(FILE_PREFIX)?, text)));
    all.filter(|(path, _)| is_plain(path)).map(|(path, text)| (path.into(), text.clone())).collect()
}
